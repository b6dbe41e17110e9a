"""Methods that discount the pairs seen and give what is freed to the unseen alone."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from .counts import Counts
from .discounts import (
    FIXED_DISCOUNT,
    good_turing_counts,
    katz_counts,
    share_with_unseen,
    three_discounts,
    warn_fixed,
)
from .method import Method
from .models import Backoff, Model


@dataclass(frozen=True)
class GoodTuring(Method):
    """Simple Good–Turing over the whole table.

    The n₁ counts set aside go to contexts in proportion to their distinct outcomes, and each
    context is then normalized.
    """

    name = "good-turing"

    def _estimate(self, counts: Counts, lower: Model, heldout: Counts | None) -> Model:
        counts.require_whole(self.name)
        adjusted = good_turing_counts(counts.values)
        if adjusted is None:
            warn_fixed(self.name, "the counts of counts do not fall off steeply enough")
            seen, totals = counts.values - FIXED_DISCOUNT, counts.totals
        else:
            seen, unseen = share_with_unseen(counts.values, adjusted)
            totals = counts.sum_rows(seen) + unseen * counts.distinct / len(seen)
        return Backoff.normalized(counts, lower, seen / totals[counts.rows])


@dataclass(frozen=True)
class Katz(Method):
    """Good–Turing discounts for counts up to `threshold`; higher counts are trusted."""

    _: KW_ONLY
    threshold: int = 7
    name = "katz"

    def _check(self) -> None:
        whole = isinstance(self.threshold, int) and 1 <= self.threshold <= 1000
        self._require(whole, "threshold", "it must be a whole number from 1 to 1,000")

    def _estimate(self, counts: Counts, lower: Model, heldout: Counts | None) -> Model:
        counts.require_whole(self.name)
        seen = katz_counts(counts.values, self.threshold)
        frees_nothing = counts.sum_rows(counts.values - seen) < 1e-9
        totals = counts.totals + frees_nothing
        return Backoff.normalized(counts, lower, seen / totals[counts.rows])


@dataclass(frozen=True)
class MooreQuirk(Method):
    """Three discounts on ordinary counts, interpolated with weight delta·T/C and backed off.

    By default `delta` is tuned on held-out events.
    """

    _: KW_ONLY
    delta: float | None = None
    name = "moore-quirk"

    def _check(self) -> None:
        valid = self.delta is None or 0 <= self.delta < 1
        self._require(valid, "delta", "it must be at least 0 and below 1")

    def _estimate(self, counts: Counts, lower: Model, heldout: Counts | None) -> Model:
        counts.require_whole(self.name)
        delta = self._tune(counts, lower, heldout) if self.delta is None else self.delta
        return self._with_delta(counts, lower, three_discounts(counts.values, self.name), delta)

    def _tune(self, counts: Counts, lower: Model, heldout: Counts | None) -> float:
        if (tuning := self._tuning_data(counts, lower, heldout)) is None:
            return 0.5
        kept, kept_lower, held = tuning
        discounts = three_discounts(kept.values, self.name)

        def loss(delta: float) -> float:
            return self._with_delta(kept, kept_lower, discounts, delta).cross_entropy(held)

        return min((tenths / 10 for tenths in range(1, 10)), key=loss)

    @staticmethod
    def _with_delta(counts: Counts, lower: Model, discounts: np.ndarray, delta: float) -> Model:
        mixed = (delta * counts.distinct / counts.totals)[counts.rows]
        own = (counts.values - discounts) / counts.totals[counts.rows]
        seen = (1 - mixed) * own + mixed * lower.at_entries(counts)
        return Backoff.normalized(counts, lower, seen)
