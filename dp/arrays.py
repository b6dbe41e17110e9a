"""Passing CPU tensors to Numba kernels."""

import numpy as np
from torch import Tensor

from .structure import Structure


def as_array(tensor: Tensor, dtype: type | None = None) -> np.ndarray:
    """A C-ordered array, sharing the tensor's memory where it can."""
    return np.ascontiguousarray(tensor.numpy(force=True), dtype)


def poison(structure: Structure, scores: np.ndarray, *shared: np.ndarray) -> np.ndarray:
    """NaN for each sentence with a NaN or +inf among its parts' or the shared scores, else 0.

    The kernels assume there are none, but a model that has diverged must not go unnoticed.
    """
    if not all(part.max(initial=0) < np.inf for part in shared):
        return np.full(len(scores), np.nan)
    if scores.max() < np.inf:
        return np.zeros(len(scores))
    bad = as_array(structure._in_sentence()) & ~(scores.max(-1) < np.inf)
    return np.where(bad.reshape(len(scores), -1).any(1), np.nan, 0.0)


def expectation(scores: np.ndarray, counts: np.ndarray) -> float:
    """The sum of scores times their expected counts."""
    # A tiny count may be only the kernels' floor, and its score a mask such as -1e300.
    return float(np.vdot(np.where(counts > 1e-20, scores, 0), counts))
