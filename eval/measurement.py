"""One system's quality and costs, sentence by sentence: what curves and tests are made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..core import InputError

_LENGTH_EDGES = np.array([0, 5, 10, 15, 20, 25, 30, 35, 40, 50, 60, 80, 100, 150, 200, 300, 500])


@dataclass(frozen=True, eq=False)
class Measurement:
    """Quality is 100 × the sum of `earned` over the sum of `possible`.

    For accuracy those are the correct tokens and all tokens. For F1 they are twice the matches,
    and the gold and test brackets (or entities) together.

    Attributes:
        earned, possible, lengths: (sentences,).
        costs: By name: (sentences,) for work done, such as seconds, or one number for a size of
            the model, such as arcs.
        setting: A short label for the point, such as "α=0.01".
        details: Further figures to keep in curve.json.
    """

    earned: np.ndarray
    possible: np.ndarray
    lengths: np.ndarray
    costs: Mapping[str, np.ndarray | float]
    setting: str = ""
    details: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        shapes = {np.shape(column) for column in (self.earned, self.possible, self.lengths)}
        shapes |= {np.shape(cost) for cost in self.work.values()}
        if shapes != {(np.size(self.lengths),)} or not np.size(self.lengths):
            raise InputError(f"a measurement needs one value a sentence, but has shapes {shapes}")

    @property
    def quality(self) -> float:
        """In percent."""
        return float(percent(np.sum(self.earned), np.sum(self.possible)))

    @property
    def work(self) -> dict[str, np.ndarray]:
        """The costs that are paid sentence by sentence."""
        return {name: np.asarray(cost) for name, cost in self.costs.items() if np.ndim(cost)}

    def total(self, cost: str) -> float:
        """The sum of one of the `costs`."""
        return np.sum(self.costs[cost]).item()


def percent(earned: np.ndarray, possible: np.ndarray) -> np.ndarray:
    """Where there is nothing to get right, nothing is wrong."""
    return np.where(possible > 0, 100 * earned / np.where(possible > 0, possible, 1), 100.0)


def by_length(measurement: Measurement) -> dict[str, list[float]]:
    """For each band of lengths that has sentences: their number, mean length and mean costs."""
    bands = np.searchsorted(_LENGTH_EDGES, measurement.lengths)
    _, band_of, sizes = np.unique(bands, return_inverse=True, return_counts=True)
    columns = {"length": measurement.lengths} | measurement.work
    means = {name: np.bincount(band_of, column) / sizes for name, column in columns.items()}
    return {"sentences": sizes.tolist()} | {name: mean.tolist() for name, mean in means.items()}


def require_same_sentences(measurements: Sequence[Measurement]) -> None:
    if not all(np.array_equal(each.lengths, measurements[0].lengths) for each in measurements):
        raise InputError(
            "the results to compare are not over the same sentences; "
            "use one corpus, max_length and limit for all of them"
        )
