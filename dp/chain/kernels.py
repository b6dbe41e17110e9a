"""Forward-backward and Viterbi for a linear chain, on NumPy arrays.

``emissions`` is (n, labels) with n >= 1 and ``transitions`` is (from, to); -inf forbids. Add start
and end scores to the first and last emissions. Nothing here checks shapes.

The backward pass carries marginals, not backward scores, so it needs no exponential or logarithm.
"""

from typing import NamedTuple

import numpy as np

from ...core.kernels import kernel, vector_kernel
from ..max_plus import best_source, first_largest, max_product
from ..rescaling import TRUSTED, fast_log, floored_exp, normalize, rescale, shift_for


class ChainWork(NamedTuple):
    """Scratch space, all float64. A row is a position, or in a batch a position of a sentence."""

    weights: np.ndarray  # (from, to), exp(transitions - column_shift)
    column_shift: np.ndarray  # (labels,)
    alpha: np.ndarray  # (rows, labels), forward scores
    scaled: np.ndarray  # (rows, labels), exp(alpha - shift)
    shift: np.ndarray  # (rows,)
    sums: np.ndarray  # (rows, labels), the previous position's scaled @ weights
    spare: np.ndarray  # (2, labels)


def chain_work(rows: int, labels: int) -> ChainWork:
    """Scratch space for sentences of up to ``rows`` words. Each thread needs its own."""
    alpha, scaled, sums = np.empty((3, rows, labels))
    weights, spare = np.empty((labels, labels)), np.empty((2, labels))
    return ChainWork(weights, np.empty(labels), alpha, scaled, np.empty(rows), sums, spare)


@vector_kernel
def prepare_chain(transitions: np.ndarray, work: ChainWork) -> None:
    """Exponentiate the transitions. Call it again whenever they change."""
    labels, shift, weights = len(transitions), work.column_shift, work.weights
    for j in range(labels):
        shift[j] = -np.inf
    for i in range(labels):
        for j in range(labels):
            shift[j] = max(shift[j], transitions[i, j])
    for j in range(labels):
        shift[j] = shift_for(shift[j])
    for i in range(labels):
        for j in range(labels):
            weights[i, j] = floored_exp(transitions[i, j] - shift[j])


@kernel
def _exact_column(
    transitions: np.ndarray, work: ChainWork, before: int, j: int, weight: float
) -> float:
    """Log of all ways into label j, leaving each way's share of ``weight`` in spare[1]."""
    for i in range(len(transitions)):
        work.spare[0, i] = work.alpha[before, i] + transitions[i, j]
    return normalize(work.spare[0], work.spare[1], weight)


@kernel
def begin(emission: np.ndarray, work: ChainWork, row: int) -> None:
    for j in range(len(emission)):
        work.alpha[row, j] = emission[j]
    work.shift[row] = rescale(work.alpha[row], work.scaled[row])


@vector_kernel
def advance(
    emission: np.ndarray, transitions: np.ndarray, work: ChainWork, before: int, row: int
) -> None:
    """Turn a row's sums into its forward scores."""
    sums, alpha, shift = work.sums[row], work.alpha[row], work.shift[before]
    doubtful = 0
    for j in range(len(sums)):
        alpha[j] = fast_log(sums[j]) + shift + work.column_shift[j] + emission[j]
        doubtful += sums[j] < TRUSTED
    if doubtful:
        for j in range(len(sums)):
            if sums[j] < TRUSTED and alpha[j] > -np.inf:
                alpha[j] = _exact_column(transitions, work, before, j, 1.0) + emission[j]
    work.shift[row] = rescale(alpha, work.scaled[row])


@vector_kernel
def divide(marginal: np.ndarray, sums: np.ndarray, ratio: np.ndarray) -> None:
    for j in range(len(sums)):
        ratio[j] = marginal[j] / sums[j] if sums[j] >= TRUSTED else 0.0


@vector_kernel
def retreat(
    transitions: np.ndarray,
    work: ChainWork,
    before: int,
    row: int,
    marginals: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Finish marginals[before], which holds weights @ ratio, and add what ``divide`` left out."""
    earlier, sums, scaled = marginals[before], work.sums[row], work.scaled[before]
    doubtful = 0
    for i in range(len(earlier)):
        earlier[i] *= scaled[i]
        doubtful += sums[i] < TRUSTED
    if doubtful:
        for j in range(len(earlier)):
            if sums[j] < TRUSTED and marginals[row, j] != 0:
                _exact_column(transitions, work, before, j, marginals[row, j])
                for i in range(len(earlier)):
                    earlier[i] += work.spare[1, i]
                    counts[i, j] += work.spare[1, i]


@vector_kernel
def chain_forward(emissions: np.ndarray, transitions: np.ndarray, work: ChainWork) -> float:
    """The log-partition of one sentence, after ``prepare_chain``."""
    n, labels = emissions.shape
    begin(emissions[0], work, 0)
    for t in range(1, n):
        sums = work.sums[t]
        for j in range(labels):
            sums[j] = 0.0
        for i in range(labels):
            scaled, weights = work.scaled[t - 1, i], work.weights[i]
            for j in range(labels):
                sums[j] += scaled * weights[j]
        advance(emissions[t], transitions, work, t - 1, t)
    return normalize(work.alpha[n - 1], work.spare[0], 1.0)


@vector_kernel
def chain_forward_backward(
    emissions: np.ndarray,
    transitions: np.ndarray,
    work: ChainWork,
    marginals: np.ndarray,
    counts: np.ndarray,
) -> float:
    """The log-partition of one sentence and its gradient, after ``prepare_chain``.

    Writes the first n rows of ``marginals`` and adds the expected transitions to ``counts``. Both
    are float64. Where no tagging is allowed the result is -inf and the gradient 0.
    """
    n, labels = emissions.shape
    log_z = chain_forward(emissions, transitions, work)
    normalize(work.alpha[n - 1], marginals[n - 1], 1.0)
    ratio = work.spare[0]
    for t in range(n - 1, 0, -1):
        divide(marginals[t], work.sums[t], ratio)
        for i in range(labels):
            scaled, weights, count = work.scaled[t - 1, i], work.weights[i], counts[i]
            total = 0.0
            for j in range(labels):
                flow = weights[j] * ratio[j]
                total += flow
                count[j] += scaled * flow
            marginals[t - 1, i] = total
        retreat(transitions, work, t - 1, t, marginals, counts)
    return log_z


@vector_kernel
def chain_viterbi(
    emissions: np.ndarray, transitions: np.ndarray, best: np.ndarray, tags: np.ndarray
) -> float:
    """Write the best tagging to tags[:n] and return its score; -1s and -inf if there is none.

    ``best`` is scratch space, (at least n, labels), of the emissions' type.
    """
    n, labels = emissions.shape
    for j in range(labels):
        best[0, j] = emissions[0, j]
    for t in range(1, n):
        now = best[t]
        max_product(best[t - 1], transitions, now)
        for j in range(labels):
            now[j] += emissions[t, j]
    tag = first_largest(best[n - 1])
    score = best[n - 1, tag]
    for t in range(n - 1, 0, -1):
        tags[t] = tag if score > -np.inf else -1
        tag = best_source(best[t - 1], transitions, tag)
    tags[0] = tag if score > -np.inf else -1
    return float(score)
