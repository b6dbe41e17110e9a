"""Church and Gale's enhanced Good–Turing: one estimate for each band of expected frequency."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np

from .counts import Context, Counts
from .discounts import FIXED_DISCOUNT, good_turing_counts, share_with_unseen
from .method import Method
from .models import Bound, Model


@dataclass(frozen=True)
class ChurchGale(Method):
    """Bucket all pairs, unseen ones too, by C × b, and apply Good–Turing within each bucket.

    Buckets are a third of a decade wide, merged until each holds `smallest` seen pairs. One whose
    counts of counts are too flat for Good–Turing takes a fixed discount. The method was defined
    for bigrams; at higher orders b is the lower model in the shorter context.
    """

    _: KW_ONLY
    smallest: int = 50
    name = "church-gale"

    def _check(self) -> None:
        self._require(self.smallest >= 1, "smallest", "a bucket needs at least one pair")

    def _estimate(self, counts: Counts, lower: Model, heldout: Counts | None) -> Model:
        counts.require_whole(self.name)
        below = lower.at_entries(counts)
        edges = self._edges(counts.totals[counts.rows] * below)
        bucket = _bucket(edges, counts.totals[counts.rows], below)
        unseen = _pairs_in_buckets(counts, lower, edges)
        np.subtract.at(unseen, (counts.rows, bucket), 1)

        seen, unseen_count = counts.values.copy(), np.zeros(len(edges) + 1)
        for index, empty_cells in enumerate(unseen.sum(axis=0)):
            values = counts.values[bucket == index]
            if not empty_cells:
                continue
            if (adjusted := good_turing_counts(values)) is None:
                adjusted, freed = values - FIXED_DISCOUNT, FIXED_DISCOUNT * max(len(values), 1)
            else:
                adjusted, freed = share_with_unseen(values, adjusted)
            seen[bucket == index], unseen_count[index] = adjusted, freed / empty_cells
        totals = counts.sum_rows(seen) + unseen @ unseen_count
        return Bucketed(counts, lower, edges, seen, unseen_count, totals)

    def _edges(self, expected: np.ndarray) -> np.ndarray:
        bands, sizes = np.unique(np.floor(3 * np.log10(expected.clip(1e-300))), return_counts=True)
        edges, filled, left = [], 0, len(expected)
        for band, size in zip(bands, sizes, strict=True):
            filled, left = filled + size, left - size
            if filled >= self.smallest and left >= self.smallest:
                # Off the round numbers, where rounding could put one pair on either side.
                edges.append(10 ** ((band + 1) / 3) * (1 - 1e-9))
                filled = 0
        return np.array(edges)


def _bucket(edges: np.ndarray, totals: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.searchsorted(edges, totals * below)


def _pairs_in_buckets(counts: Counts, lower: Model, edges: np.ndarray) -> np.ndarray:
    """(contexts, buckets), without visiting every pair: one sort for each lower context."""
    sharing = defaultdict(list)
    for row, context in enumerate(counts.contexts):
        sharing[context[1:]].append(row)
    up_to_edge = np.zeros((len(counts.contexts), len(edges)), np.int64)
    for rows in sharing.values():
        below = np.sort(lower.table([counts.contexts[rows[0]]])[0])
        up_to_edge[rows] = np.searchsorted(below, edges / counts.totals[rows, None], "right")
    return np.diff(up_to_edge, prepend=0, append=len(counts.vocabulary))


class Bucketed(Model):
    """An unseen pair has its bucket's adjusted count; each context is normalized."""

    lower: Model

    def __init__(
        self,
        counts: Counts,
        lower: Model,
        edges: np.ndarray,
        seen: np.ndarray,
        unseen: np.ndarray,
        totals: np.ndarray,
    ) -> None:
        super().__init__(counts, lower)
        self.edges, self.seen, self.unseen, self.totals = edges, seen, unseen, totals

    def at(self, contexts: Sequence[Context], which: np.ndarray, columns: np.ndarray) -> np.ndarray:
        below = self.lower.at(contexts, which, columns)
        rows = self.counts.find_rows(contexts)[which]
        entries = self.counts.find_entries(rows, columns)
        unseen = self.unseen[_bucket(self.edges, self.counts.totals[rows], below)]
        adjusted = np.where(entries >= 0, self.seen[entries], unseen)
        return np.where(rows >= 0, adjusted / self.totals[rows], below)

    def bind(self, context: Context) -> Bound:
        return self.table([context])[0].item
