"""Forward-backward and Viterbi for a linear chain, on NumPy arrays.

``emissions`` is (n, labels) with n >= 1 and ``transitions`` is (from, to); -inf forbids. Add start
and end scores to the first and last emissions. Nothing here checks shapes.

The backward pass carries marginals, not backward scores, so it needs no exponential or logarithm.
"""

from typing import NamedTuple

import numpy as np

from ...core.kernels import allocating_kernel, kernel, vector_kernel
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
def _begin(emission: np.ndarray, work: ChainWork, row: int) -> None:
    for j in range(len(emission)):
        work.alpha[row, j] = emission[j]
    work.shift[row] = rescale(work.alpha[row], work.scaled[row])


@vector_kernel
def _advance(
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
def _divide(marginal: np.ndarray, sums: np.ndarray, ratio: np.ndarray) -> None:
    for j in range(len(sums)):
        ratio[j] = marginal[j] / sums[j] if sums[j] >= TRUSTED else 0.0


@vector_kernel
def _retreat(
    transitions: np.ndarray,
    work: ChainWork,
    before: int,
    row: int,
    marginals: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Finish marginals[before], which holds weights @ ratio, and add what ``_divide`` left out."""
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
    _begin(emissions[0], work, 0)
    for t in range(1, n):
        sums = work.sums[t]
        for j in range(labels):
            sums[j] = 0.0
        for i in range(labels):
            scaled, weights = work.scaled[t - 1, i], work.weights[i]
            for j in range(labels):
                sums[j] += scaled * weights[j]
        _advance(emissions[t], transitions, work, t - 1, t)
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
        _divide(marginals[t], work.sums[t], ratio)
        for i in range(labels):
            scaled, weights, count = work.scaled[t - 1, i], work.weights[i], counts[i]
            total = 0.0
            for j in range(labels):
                flow = weights[j] * ratio[j]
                total += flow
                count[j] += scaled * flow
            marginals[t - 1, i] = total
        _retreat(transitions, work, t - 1, t, marginals, counts)
    return log_z


@allocating_kernel
def batch_forward(
    emissions: np.ndarray, transitions: np.ndarray, lengths: np.ndarray, work: ChainWork
) -> np.ndarray:
    """Log-partitions of (batch, n, labels) emissions, with one matrix product a position.

    ``work`` has batch * n rows; position t of sentence b is row t * batch + b.
    """
    batch = len(lengths)
    prepare_chain(transitions, work)
    for b in range(batch):
        _begin(emissions[b, 0], work, b)
    for t in range(1, lengths.max()):
        first = t * batch
        np.dot(work.scaled[first - batch : first], work.weights, work.sums[first : first + batch])
        for b in range(batch):
            if t < lengths[b]:
                _advance(emissions[b, t], transitions, work, first - batch + b, first + b)
            else:
                work.scaled[first + b] = 0.0
    log_z = np.empty(batch)
    for b in range(batch):
        log_z[b] = normalize(work.alpha[(lengths[b] - 1) * batch + b], work.spare[0], 1.0)
    return log_z


@allocating_kernel
def batch_backward(
    transitions: np.ndarray,
    lengths: np.ndarray,
    work: ChainWork,
    upstream: np.ndarray,
    marginals: np.ndarray,
    ratios: np.ndarray,
    counts: np.ndarray,
) -> None:
    """The gradient of ``upstream @ log_z``, into zeroed arrays with rows as in ``work``.

    ``counts`` gets only the doubtful sums' part; the rest is weights * (scaled.T @ ratios).
    """
    batch = len(lengths)
    for t in range(lengths.max() - 1, -1, -1):
        first = t * batch
        for b in range(batch):
            row = first + b
            if t == lengths[b] - 1:
                normalize(work.alpha[row], marginals[row], upstream[b])
            if 0 < t < lengths[b]:
                _divide(marginals[row], work.sums[row], ratios[row])
        if t > 0:
            np.dot(ratios[first : first + batch], work.weights.T, marginals[first - batch : first])
            for b in range(batch):
                if t < lengths[b]:
                    _retreat(transitions, work, first - batch + b, first + b, marginals, counts)


@vector_kernel
def chain_viterbi(
    emissions: np.ndarray, transitions: np.ndarray, best: np.ndarray, tags: np.ndarray
) -> float:
    """Write the best tagging to tags[:n] and return its score; -1s and -inf if there is none.

    ``best`` is scratch space, (at least n, labels), of the emissions' type.
    """
    n, labels = emissions.shape
    last = labels - 1
    for j in range(labels):
        best[0, j] = emissions[0, j]
    for t in range(1, n):
        before, now = best[t - 1], best[t]
        for j in range(labels):
            now[j] = before[0] + transitions[0, j]
        # Four rows at a time, so that loads and stores of `now` do not dominate.
        for i in range(1, labels, 4):
            k, m, p = min(i + 1, last), min(i + 2, last), min(i + 3, last)
            a, b, c, d = before[i], before[k], before[m], before[p]
            for j in range(labels):
                first = max(a + transitions[i, j], b + transitions[k, j])
                second = max(c + transitions[m, j], d + transitions[p, j])
                now[j] = max(now[j], max(first, second))
        for j in range(labels):
            now[j] += emissions[t, j]
    # Finding each predecessor again is cheaper than recording every label's.
    tag = 0
    for j in range(labels):
        if best[n - 1, j] > best[n - 1, tag]:
            tag = j
    score = best[n - 1, tag]
    for t in range(n - 1, 0, -1):
        tags[t] = tag if score > -np.inf else -1
        source, top = 0, best[t - 1, 0] + transitions[0, tag]
        for i in range(1, labels):
            through = best[t - 1, i] + transitions[i, tag]
            if through > top:
                source, top = i, through
        tag = source
    tags[0] = tag if score > -np.inf else -1
    return float(score)


@kernel
def batch_viterbi(
    emissions: np.ndarray,
    transitions: np.ndarray,
    lengths: np.ndarray,
    best: np.ndarray,
    tags: np.ndarray,
) -> None:
    for b in range(len(lengths)):
        chain_viterbi(emissions[b, : lengths[b]], transitions, best, tags[b])
