"""Coarser grammars made by merging symbols: averaged for pruning, or optimistic for bounds."""

from typing import NamedTuple

import numpy as np

from ..dp.sparse.rules import Lexical, Rules, Words, starts


class Merge(NamedTuple):
    """How the scores of one grammar's items carry over to a coarser one's."""

    image: np.ndarray  # int32 (fine symbols,), the coarse symbol
    potential: np.ndarray  # float64 (fine symbols,), added to an inside score before merging
    add: np.ufunc  # merges log weights

    def words(self, words: Lexical) -> Words:
        """The coarse lexical items."""
        length, count = len(words.offsets) - 1, len(self.image)
        positions = np.repeat(np.arange(length), words.offsets[1:] - words.offsets[:-1])
        keys = positions * count + self.image[words.symbols]
        keys, logp = _merged(keys, words.logp + self.potential[words.symbols], self.add)
        offsets = starts(keys // count, length).astype(np.int32)
        return Words(offsets, (keys % count).astype(np.int32), logp)


def average(rules: Rules, counts: np.ndarray, image: np.ndarray) -> tuple[Rules, Merge]:
    """The grammar whose rules are the means, by their parents' counts, of those that they cover."""
    merge = Merge(image, _log_shares(counts, image), np.logaddexp)
    return _project(rules, merge, np.zeros(rules.symbols)), merge


def relax(
    rules: Rules, counts: np.ndarray, image: np.ndarray, tilt: float = 0.0
) -> tuple[Rules, Merge]:
    """The grammar whose rules take the best score of those that they cover.

    An item's outside score is at most its image's, plus its potential.

    Args:
        tilt: a symbol's potential is this times its log share of its image's count. It is added
            to the symbol's own rules, and taken from those where it is a child. That changes no
            tree's score, but stops rare symbols with few rules from setting the maxima.
    """
    potential = tilt * _log_shares(counts, image)
    potential[image == image[rules.start]] -= potential[rules.start]
    merge = Merge(image, potential, np.maximum)
    coarse = _project(rules, merge, potential)
    if tilt and coarse.has_gaining_cycle():  # only if the counts are not the grammar's own
        return relax(rules, counts, image)
    return coarse, merge


def _log_shares(counts: np.ndarray, image: np.ndarray) -> np.ndarray:
    counts = np.maximum(counts, 1e-6)
    return np.log(counts / np.bincount(image, counts)[image])


def _project(fine: Rules, merge: Merge, child_cost: np.ndarray) -> Rules:
    count = int(merge.image.max()) + 1
    merged: list[np.ndarray] = []
    for rules, logp in (fine.binary, fine.binary_logp), (fine.unary, fine.unary_logp):
        logp = logp + merge.potential[rules[:, 0]] - child_cost[rules[:, 1:]].sum(1)
        shape = (count,) * rules.shape[1]
        keys = np.ravel_multi_index(tuple(merge.image[rules].T), shape)
        keys, logp = _merged(keys, logp, merge.add)
        merged += np.column_stack(np.unravel_index(keys, shape)), logp
    return Rules(count, merge.image[fine.start], *merged)


def _merged(keys: np.ndarray, logp: np.ndarray, add: np.ufunc) -> tuple[np.ndarray, np.ndarray]:
    """The distinct keys, rising, each with its log weights merged."""
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    first = np.flatnonzero(keys != np.concatenate([[-1], keys[:-1]]))
    return keys[first], add.reduceat(logp[order], first)
