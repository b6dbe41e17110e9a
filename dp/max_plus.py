"""A vector times a matrix in the max-plus semiring, for Viterbi kernels."""

import numpy as np

from ..core.kernels import vector_kernel


@vector_kernel
def max_product(before: np.ndarray, matrix: np.ndarray, now: np.ndarray) -> None:
    """now[j] = the largest before[i] + matrix[i, j]. The matrix may have further rows."""
    last = len(before) - 1
    for j in range(len(now)):
        now[j] = before[0] + matrix[0, j]
    # Four rows at a time, so that loads and stores of `now` do not dominate.
    for i in range(1, len(before), 4):
        k, m, p = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        a, b, c, d = before[i], before[k], before[m], before[p]
        for j in range(len(now)):
            first = max(a + matrix[i, j], b + matrix[k, j])
            second = max(c + matrix[m, j], d + matrix[p, j])
            now[j] = max(now[j], max(first, second))


@vector_kernel
def best_source(before: np.ndarray, matrix: np.ndarray, j: int) -> int:
    """The first i that gives now[j]. Finding it again is cheaper than recording it for every j."""
    source, top = 0, before[0] + matrix[0, j]
    for i in range(1, len(before)):
        through = before[i] + matrix[i, j]
        if through > top:
            source, top = i, through
    return source


@vector_kernel
def first_largest(scores: np.ndarray) -> int:
    place = 0
    for i in range(1, len(scores)):
        if scores[i] > scores[place]:
            place = i
    return place
