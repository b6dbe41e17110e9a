"""Batches of linear and semi-Markov chains, with one matrix product a position.

Scores are (batch, n, widths, labels); a linear chain has one width. Position t of sentence b is row
t * batch + b of the work arrays, and its forward scores are those of the segments that end there.
"""

from typing import NamedTuple

import numpy as np

from ...core.kernels import allocating_kernel, kernel, vector_kernel
from ..max_plus import best_source, first_largest, max_product
from ..rescaling import fast_log, floored_exp, normalize, rescale, shift_for
from .kernels import ChainWork, advance, begin, chain_viterbi, divide, prepare_chain, retreat


class SegmentWork(NamedTuple):
    """What more widths need, all float64."""

    entering: np.ndarray  # (rows, labels), forward scores just before a segment starts here
    shares: np.ndarray  # (rows, widths * labels), each width's share of the segments that end here
    zeros: np.ndarray  # (labels,)


def segment_work(rows: int, widths: int, labels: int) -> SegmentWork:
    rows *= widths > 1
    return SegmentWork(
        np.empty((rows, labels)), np.empty((rows, widths * labels)), np.zeros(labels)
    )


@vector_kernel
def _end_segments(
    scores: np.ndarray, work: ChainWork, segments: SegmentWork, b: int, t: int
) -> None:
    """Turn the scores of entering at t, which the row of alpha holds, into those of ending."""
    batch, _, widths, labels = scores.shape
    row, reach = t * batch + b, min(widths, t + 1)
    alpha, shares, total = work.alpha[row], segments.shares[row], work.spare[0]
    for j in range(labels):
        segments.entering[row, j] = alpha[j]
        alpha[j], total[j] = -np.inf, 0.0
    for w in range(reach):
        terms, entering = shares[w * labels :], segments.entering[row - w * batch]
        for j in range(labels):
            terms[j] = entering[j] + scores[b, t - w, w, j]
            alpha[j] = max(alpha[j], terms[j])
    for w in range(reach):
        terms = shares[w * labels :]
        for j in range(labels):
            terms[j] -= shift_for(alpha[j])
    for index in range(reach * labels):
        shares[index] = floored_exp(shares[index])
    for w in range(reach):
        terms = shares[w * labels :]
        for j in range(labels):
            total[j] += terms[j]
    for j in range(labels):
        alpha[j] += fast_log(total[j])
        total[j] = 1.0 / max(total[j], 1.0)
    for w in range(reach):
        terms = shares[w * labels :]
        for j in range(labels):
            terms[j] *= total[j]
    work.shift[row] = rescale(alpha, work.scaled[row])


@vector_kernel
def _start_segments(
    marginal: np.ndarray, shares: np.ndarray, gradient: np.ndarray, t: int, has_widths: bool
) -> None:
    """Share out the marginal of ending at t, and put that of starting there in its place."""
    _, widths, labels = gradient.shape
    if not has_widths:
        for j in range(labels):
            gradient[t, 0, j] = marginal[j]
        return
    for w in range(min(widths, t + 1)):
        share = shares[w * labels :]
        for j in range(labels):
            gradient[t - w, w, j] = marginal[j] * share[j]
    for j in range(labels):
        marginal[j] = 0.0
    for w in range(widths):
        for j in range(labels):
            marginal[j] += gradient[t, w, j]


@allocating_kernel
def batch_forward(
    scores: np.ndarray,
    transitions: np.ndarray,
    lengths: np.ndarray,
    work: ChainWork,
    segments: SegmentWork,
) -> np.ndarray:
    """The log-partitions."""
    batch, has_widths = len(lengths), scores.shape[2] > 1
    prepare_chain(transitions, work)
    for t in range(lengths.max()):
        first = t * batch
        if t > 0:
            before, sums = work.scaled[first - batch : first], work.sums[first : first + batch]
            np.dot(before, work.weights, sums)
        for b in range(batch):
            if t >= lengths[b]:
                work.scaled[first + b] = 0.0
                continue
            emission = segments.zeros if has_widths else scores[b, t, 0]
            if t == 0:
                begin(emission, work, b)
            else:
                advance(emission, transitions, work, first - batch + b, first + b)
            if has_widths:
                _end_segments(scores, work, segments, b, t)
    log_z = np.empty(batch)
    for b in range(batch):
        log_z[b] = normalize(work.alpha[(lengths[b] - 1) * batch + b], work.spare[0], 1.0)
    return log_z


@allocating_kernel
def batch_backward(
    transitions: np.ndarray,
    lengths: np.ndarray,
    work: ChainWork,
    segments: SegmentWork,
    upstream: np.ndarray,
    gradient: np.ndarray,
    ratios: np.ndarray,
    counts: np.ndarray,
) -> None:
    """The gradient of ``upstream @ log_z``, into zeroed arrays; ``ratios`` has the work's rows.

    ``counts`` gets only the doubtful sums' part; the rest is weights * (scaled.T @ ratios).
    """
    batch, has_widths = len(lengths), gradient.shape[2] > 1
    marginals = np.empty_like(ratios)
    for t in range(lengths.max() - 1, -1, -1):
        first = t * batch
        for b in range(batch):
            row = first + b
            if t == lengths[b] - 1:
                normalize(work.alpha[row], marginals[row], upstream[b])
            if t < lengths[b]:
                shares = segments.shares[row] if has_widths else segments.zeros
                _start_segments(marginals[row], shares, gradient[b], t, has_widths)
            if 0 < t < lengths[b]:
                divide(marginals[row], work.sums[row], ratios[row])
        if t > 0:
            np.dot(ratios[first : first + batch], work.weights.T, marginals[first - batch : first])
            for b in range(batch):
                if t < lengths[b]:
                    retreat(transitions, work, first - batch + b, first + b, marginals, counts)


@kernel
def batch_viterbi(
    emissions: np.ndarray,
    transitions: np.ndarray,
    lengths: np.ndarray,
    best: np.ndarray,
    tags: np.ndarray,
) -> None:
    """For (batch, n, labels) emissions. ``best`` is like them, and gets the Viterbi scores."""
    for b in range(len(lengths)):
        chain_viterbi(emissions[b, : lengths[b]], transitions, best[b], tags[b])


@vector_kernel
def best_segments(
    scores: np.ndarray,
    transitions: np.ndarray,
    lengths: np.ndarray,
    entering: np.ndarray,
    best: np.ndarray,
    found: np.ndarray,
) -> None:
    """Label the best segments in ``found``, which holds -1. The scratch is zeroed (n, labels)."""
    batch, _, widths, labels = scores.shape
    for b in range(batch):
        own = scores[b]
        for t in range(lengths[b]):
            if t > 0:
                max_product(best[t - 1], transitions, entering[t])
            now = best[t]
            for j in range(labels):
                now[j] = -np.inf
            for w in range(min(widths, t + 1)):
                for j in range(labels):
                    now[j] = max(now[j], entering[t - w, j] + own[t - w, w, j])
        t = lengths[b] - 1
        label = first_largest(best[t])
        while t >= 0 and best[t, label] > -np.inf:
            width, top = 0, -np.inf
            for w in range(min(widths, t + 1)):
                through = entering[t - w, label] + own[t - w, w, label]
                if through > top:
                    width, top = w, through
            found[b, t - width, width] = label
            t -= width + 1
            if t >= 0:
                label = best_source(best[t], transitions, label)
