"""Bootstrap intervals and paired permutation tests, with the sentence as the unit.

Both draw one set of resamples for all the systems and reduce it with a matrix product, so
comparing every pair costs little more than comparing one.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .measurement import Measurement, percent, require_same_sentences

RESAMPLES = 2_000
PERMUTATIONS = 9_999
CONFIDENCE = 0.95
_CELLS_AT_ONCE = 1 << 20

Interval = tuple[float, float]


class Comparison(NamedTuple):
    """The first system's quality less the second's, in points."""

    difference: float
    interval: Interval  # 95%, by the paired bootstrap
    p_value: float  # two-sided, by the paired permutation test


class Significance:
    """Intervals and tests for systems that were measured on the same sentences."""

    def __init__(self, systems: Sequence[Measurement], seed: int = 0) -> None:
        require_same_sentences(systems)
        self._systems = systems
        self._earned = np.array([each.earned for each in systems], float).T
        self._possible = np.array([each.possible for each in systems], float).T
        sentences = len(self._earned)
        rng = np.random.default_rng(seed)

        work = {
            (index, name): cost
            for index, each in enumerate(systems)
            for name, cost in each.work.items()
        }
        table = np.column_stack([self._earned, self._possible, *work.values()])
        sums = np.vstack(
            [_draws(rng, rows, sentences) @ table for rows in _chunks(RESAMPLES, table)]
        )
        earned, possible, costs = np.split(sums, [len(systems), 2 * len(systems)], axis=1)
        self._resampled_quality = percent(earned, possible)
        self._resampled_work = dict(zip(work, costs.T, strict=True))

        table = np.hstack([self._earned, self._possible])
        swaps = (
            rng.integers(0, 2, (rows, sentences), bool) for rows in _chunks(PERMUTATIONS, table)
        )
        sums = np.vstack([swapped.astype(float) @ table for swapped in swaps])
        self._swapped_earned, self._swapped_possible = np.split(sums.T.copy(), 2)

    def quality_interval(self, system: int) -> Interval:
        return _interval(self._resampled_quality[:, system])

    def work_interval(self, system: int, cost: str) -> Interval:
        """For the total of a cost. It covers the choice of sentences, not the machine's noise."""
        return _interval(self._resampled_work[system, cost])

    def compare(self, first: int, second: int) -> Comparison:
        difference = self._systems[first].quality - self._systems[second].quality
        earned = self._swapped_earned[second] - self._swapped_earned[first]
        possible = self._swapped_possible[second] - self._swapped_possible[first]
        shuffled = percent(
            self._earned[:, first].sum() + earned, self._possible[:, first].sum() + possible
        ) - percent(
            self._earned[:, second].sum() - earned, self._possible[:, second].sum() - possible
        )
        as_extreme = int(np.count_nonzero(np.abs(shuffled) >= abs(difference) - 1e-10))
        resampled = self._resampled_quality[:, first] - self._resampled_quality[:, second]
        return Comparison(difference, _interval(resampled), (as_extreme + 1) / (PERMUTATIONS + 1))


def _chunks(total: int, table: np.ndarray) -> Iterator[int]:
    step = max(1, _CELLS_AT_ONCE // len(table))
    return (min(step, total - start) for start in range(0, total, step))


def _draws(rng: np.random.Generator, rows: int, sentences: int) -> np.ndarray:
    """(rows, sentences): how often each sentence is drawn in each resample."""
    cells = rng.integers(0, sentences, (rows, sentences)) + sentences * np.arange(rows)[:, None]
    return np.bincount(cells.ravel(), minlength=cells.size).reshape(cells.shape).astype(float)


def _interval(values: np.ndarray) -> Interval:
    low, high = np.quantile(values, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return float(low), float(high)
