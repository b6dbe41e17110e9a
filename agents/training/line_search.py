"""A line search over effort, where α has its largest effect and small steps would take long."""

import numpy as np

from ...engine.weights import EFFORT, NAMES
from .dataset import Dataset
from .pruning import within_bounds

_STEP, _MOST_STEPS = 0.7, 6


def best_effort(dataset: Dataset, weights: np.ndarray, is_free: np.ndarray) -> np.ndarray:
    direction = _STEP * is_free * np.array([EFFORT.get(name, 0.0) for name in NAMES])
    best = dataset.evaluate(weights).reward
    for step in (-direction, direction):
        before = best
        for _ in range(_MOST_STEPS):
            moved = within_bounds(weights + step)
            if (reward := dataset.evaluate(moved).reward) <= best:
                break
            weights, best = moved, reward
        if best > before:
            break
    return weights
