"""Tree-structured group lasso over (states, tags + 1) weights.

A state's group holds its own row and those of every history that it begins, so a zero group is a
state that can go. `parent` lists parents before children. The root is not penalized.
"""

import numpy as np

from ...core.kernels import allocating_kernel

_HALVINGS = 50


def proximal_step(weights: np.ndarray, parent: np.ndarray, threshold: float) -> np.ndarray:
    """The x that minimizes ½‖x − weights‖² + threshold · Σ ‖group of x‖."""
    return weights * _scales(_row_squares(weights), parent, threshold)[:, None]


def budget_step(weights: np.ndarray, parent: np.ndarray, states: int) -> np.ndarray:
    """The proximal step with a threshold that leaves as many groups as it can, up to `states`.

    A threshold read off the ranked norms would leave too few, since shrinking a group lowers its
    parent's norm, so this one is found by bisection.
    """
    return weights * _budget_scales(_row_squares(weights), parent, states)[:, None]


def nonzero_groups(weights: np.ndarray, parent: np.ndarray) -> np.ndarray:
    """(states,) booleans; the root counts always."""
    return _scales(_row_squares(weights), parent, 0.0) > 0


def _row_squares(weights: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", weights, weights)


@allocating_kernel
def _scales(row_squares: np.ndarray, parent: np.ndarray, threshold: float) -> np.ndarray:
    """What each row is multiplied by when groups are shrunk, deepest first."""
    squares, scale = row_squares.copy(), np.ones(len(parent))
    for state in range(len(parent) - 1, 0, -1):
        norm = np.sqrt(squares[state])
        scale[state] = 1 - threshold / norm if norm > threshold else 0.0
        squares[parent[state]] += squares[state] * scale[state] * scale[state]
    for state in range(1, len(parent)):
        scale[state] *= scale[parent[state]]
    return scale


@allocating_kernel
def _budget_scales(row_squares: np.ndarray, parent: np.ndarray, states: int) -> np.ndarray:
    low, high, threshold = 0.0, 2 * np.sqrt(row_squares.sum()), 0.0
    for _ in range(_HALVINGS):
        left = 0
        for scale in _scales(row_squares, parent, threshold):
            left += scale > 0
        low, high = (threshold, high) if left > states else (low, threshold)
        if left == states or high == 0:
            break
        threshold = (low + high) / 2
    return _scales(row_squares, parent, high)
