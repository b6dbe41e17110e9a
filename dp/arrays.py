"""Passing CPU tensors to Numba kernels."""

import numpy as np
from torch import Tensor


def as_array(tensor: Tensor, dtype: type | None = None) -> np.ndarray:
    """A C-ordered array, sharing the tensor's memory where it can."""
    return np.ascontiguousarray(tensor.numpy(force=True), dtype)


def poison(scores: np.ndarray, lengths: np.ndarray, *shared: np.ndarray) -> np.ndarray:
    """NaN for each sentence with a NaN or +inf among its (batch, n, labels) scores, else 0.

    The kernels assume there are none, but a model that has diverged must not go unnoticed.
    """
    if not all(part.max(initial=0) < np.inf for part in shared):
        return np.full(len(lengths), np.nan)
    if scores.max() < np.inf:
        return np.zeros(len(lengths))
    inside = np.arange(scores.shape[1]) < lengths[:, None]
    return np.where((inside & ~(scores.max(-1) < np.inf)).any(1), np.nan, 0.0)


def expectation(scores: np.ndarray, counts: np.ndarray) -> float:
    """The sum of scores times their expected counts, where -inf times 0 is 0."""
    return float(np.vdot(np.where(counts > 0, scores, 0), counts))
