"""Pruning and stopping as one action an episode, drawn from a Gaussian about their weights.

No pop's probability depends on a threshold, and a coin for each push would share one reward among
a thousand choices. So the thresholds are drawn once, and the episode then runs greedily, as the
finished parser will. The gradient of the action's log-probability is its noise. Actions come in
mirrored pairs, each the other's baseline.
"""

from collections.abc import Collection

import numpy as np

from ...engine.weights import CUE_WEIGHTS, FLOOR, LOWEST, NAMES, RETRY_WEIGHTS, THRESHOLDS
from .dataset import Dataset
from .pretraining import RETRIES

# The action's standard deviations.
_SPREADS = {"stop_parse": 0.04, "stop_bias": 0.6, "stop_overtime": 0.5, "stop_effort": 0.15}
_SPREADS |= {"floor": 0.7, "span_floor": 0.4, "margin": 0.3, "accumulate": 0.15}
_CUE_SPREADS = {"floor": 0.3, "span_floor": 0.15, "beam": 0.05, "label_beam": 0.08}
_SHARES = {"beam": 0.1, "label_beam": 0.15} | dict.fromkeys(RETRY_WEIGHTS, 0.2)  # of their values
_WIDE = {"beam": 10.0, "label_beam": 4.0, "margin": 0.3, "stop_parse": 0.0} | RETRIES
_LOWER_BOUNDS = np.array([LOWEST.get(name, -np.inf) for name in NAMES])


def within_bounds(weights: np.ndarray) -> np.ndarray:
    return np.maximum(weights, _LOWER_BOUNDS)


def action_basis(weights: np.ndarray, has_scorer: bool, fixed: Collection[str]) -> np.ndarray:
    """(weights, dimensions): a standard deviation of each. A threshold that is off stays off."""
    values = dict(zip(NAMES, weights, strict=True))
    spreads = _SPREADS | {name: share * max(values[name], 0.2) for name, share in _SHARES.items()}
    spreads |= {name: _CUE_SPREADS[name.partition("_by_")[0]] for name in CUE_WEIGHTS}
    off = {*fixed, *(name for name in THRESHOLDS if np.isinf(values[name]))}
    if not has_scorer:
        off |= {"accumulate", "span_floor", *(f"{name}_by_score" for name in THRESHOLDS)}
    free = [
        name
        for name in spreads
        if not off & {name, name.partition("_by_")[0], name.removeprefix("retry_")}
    ]
    basis = np.zeros((len(NAMES), len(free)))
    for column, name in enumerate(free):
        basis[NAMES.index(name), column] = spreads[name]
    return basis


def mirrored_gain(dataset: Dataset, weights: np.ndarray, shift: np.ndarray, index: int) -> float:
    """What an episode earns with the weights moved by `shift`, less what it earns with -`shift`."""
    up, down = (
        dataset.episode_return(dataset.run(within_bounds(moved), index), index)
        for moved in (weights + shift, weights - shift)
    )
    return up - down


def action_gradient(gains: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The gradient in the basis, scaled so that pure noise is about 1 in each dimension."""
    size = np.linalg.norm(gains)
    return gains @ noise / size if size > 0 else np.zeros(noise.shape[1])


def start_pruning(dataset: Dataset, weights: np.ndarray, fixed: Collection[str]) -> np.ndarray:
    """Set thresholds that prune little, on the scale of these priorities, to learn from."""

    unpruned = weights.copy()
    unpruned[FLOOR] = -np.inf

    def lowest_popped(index: int) -> float:
        dataset.run(unpruned, index)
        chart = dataset.agenda.space.chart
        popped = chart.popped[: max(1, chart.status["pops_at_first_parse"][0])]
        return float(chart.pushes["priority"][popped].min())

    lowest, weights = dataset.map(lowest_popped), weights.copy()
    wide = _WIDE | {"stop_bias": np.median(lowest), "floor": np.quantile(lowest, 0.05) - 2}
    if dataset.agenda.priority.scorer is not None:
        wide["span_floor"] = -12.0
    for name in wide.keys() - {*fixed}:
        weights[NAMES.index(name)] = wide[name]
    return weights
