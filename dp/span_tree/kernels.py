"""Inside-outside and the best tree for span scores (batch, n, n + 1, labels), on NumPy arrays.

A chart here is float64 (n + 1, n * batch): span (i, j) of sentence b is at [j - i, i * batch + b].
All spans of one width, and all their children at one split, are then contiguous.
"""

from typing import NamedTuple

import numpy as np

from ...core.kernels import kernel, vector_kernel
from ..rescaling import fast_log, floored_exp, shift_for


class SpanCharts(NamedTuple):
    inside: np.ndarray
    label_shift: np.ndarray  # a span's labels sum to exp(label_shift) * label_sum
    label_sum: np.ndarray
    split_shift: np.ndarray  # and its splits to exp(split_shift) * split_sum
    split_sum: np.ndarray
    spare: np.ndarray  # (n * max(batch, labels),)


def span_charts(batch: int, n: int, labels: int) -> SpanCharts:
    inside, label_shift, label_sum, split_shift, split_sum = np.zeros((5, n + 1, n * batch))
    spare = np.empty(n * max(batch, labels))
    return SpanCharts(inside, label_shift, label_sum, split_shift, split_sum, spare)


@kernel
def _longest(lengths: np.ndarray) -> int:
    longest = 0
    for length in lengths:
        longest = max(longest, length)
    return longest


@vector_kernel
def _largest(scores: np.ndarray) -> float:
    largest = scores[0]
    for a in range(len(scores)):
        largest = max(largest, scores[a])
    return float(largest)


@vector_kernel
def _scaled_labels(row: np.ndarray, shifts: np.ndarray, scaled: np.ndarray) -> None:
    """exp(row - shifts) for (spans, labels) scores, flat, so that one long loop takes the exps."""
    spans, labels = row.shape
    for span in range(spans):
        shift, shifted = shifts[span], scaled[span * labels :]
        for a in range(labels):
            shifted[a] = row[span, a] - shift
    for index in range(spans * labels):
        scaled[index] = floored_exp(scaled[index])


@vector_kernel
def _sum_labels(scores: np.ndarray, lengths: np.ndarray, charts: SpanCharts) -> None:
    batch, _, _, labels = scores.shape
    for b in range(batch):
        for i in range(lengths[b]):
            row, lane = scores[b, i, i + 1 : lengths[b] + 1], i * batch + b
            for span in range(len(row)):
                charts.label_shift[span + 1, lane] = shift_for(_largest(row[span]))
            _scaled_labels(row, charts.label_shift[1:, lane], charts.spare)
            for span in range(len(row)):
                total, scaled = 0.0, charts.spare[span * labels :]
                for a in range(labels):
                    total += scaled[a]
                charts.label_sum[span + 1, lane] = total


@vector_kernel
def _best_splits(chart: np.ndarray, width: int, batch: int, best: np.ndarray) -> None:
    for lane in range(len(best)):
        best[lane] = -np.inf
    for k in range(1, width):
        left, right = chart[k], chart[width - k, k * batch :]
        for lane in range(len(best)):
            best[lane] = max(best[lane], left[lane] + right[lane])


@vector_kernel
def _scaled_split(charts: SpanCharts, width: int, k: int, batch: int, scaled: np.ndarray) -> None:
    left, right = charts.inside[k], charts.inside[width - k, k * batch :]
    shift = charts.split_shift[width]
    # Two loops, lest the sum be reordered and round differently from the shift.
    for lane in range(len(scaled)):
        scaled[lane] = left[lane] + right[lane]
    for lane in range(len(scaled)):
        scaled[lane] = floored_exp(scaled[lane] - shift[lane])


@vector_kernel
def span_inside(scores: np.ndarray, lengths: np.ndarray, charts: SpanCharts) -> None:
    """Fill zeroed charts; sentence b's log-partition is then inside[lengths[b], b]."""
    batch, n = len(lengths), _longest(lengths)
    _sum_labels(scores, lengths, charts)
    for width in range(1, n + 1):
        lanes = (n - width + 1) * batch
        inside, scaled = charts.inside[width], charts.spare[:lanes]
        label_shift, label_sum = charts.label_shift[width], charts.label_sum[width]
        for lane in range(lanes):
            inside[lane] = label_shift[lane] + fast_log(label_sum[lane])
        if width == 1:
            continue
        shift, total = charts.split_shift[width, :lanes], charts.split_sum[width]
        _best_splits(charts.inside, width, batch, shift)
        for lane in range(lanes):
            shift[lane] = shift_for(shift[lane])
        for k in range(1, width):
            _scaled_split(charts, width, k, batch, scaled)
            for lane in range(lanes):
                total[lane] += scaled[lane]
        for lane in range(lanes):
            inside[lane] += shift[lane] + fast_log(total[lane])


@vector_kernel
def span_outside(lengths: np.ndarray, charts: SpanCharts, marginals: np.ndarray) -> None:
    """Pass a chart of marginals, 0 but for the roots, down to every span."""
    batch, n = len(lengths), _longest(lengths)
    for width in range(n, 1, -1):
        lanes = (n - width + 1) * batch
        flow, total, parent = charts.spare[:lanes], charts.split_sum[width], marginals[width]
        for k in range(1, width):
            _scaled_split(charts, width, k, batch, flow)
            left, right = marginals[k], marginals[width - k, k * batch :]
            for lane in range(lanes):
                flow[lane] *= parent[lane] / max(total[lane], 1.0)
                left[lane] += flow[lane]
            for lane in range(lanes):
                right[lane] += flow[lane]


@vector_kernel
def label_marginals(
    scores: np.ndarray,
    lengths: np.ndarray,
    charts: SpanCharts,
    marginals: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """Share each span's marginal among its labels, into a zeroed array like ``scores``."""
    batch, _, _, labels = scores.shape
    for b in range(batch):
        for i in range(lengths[b]):
            row, lane = scores[b, i, i + 1 : lengths[b] + 1], i * batch + b
            _scaled_labels(row, charts.label_shift[1:, lane], charts.spare)
            for span in range(len(row)):
                factor = marginals[span + 1, lane] / max(charts.label_sum[span + 1, lane], 1.0)
                scaled, shares = charts.spare[span * labels :], gradient[b, i, i + 1 + span]
                for a in range(labels):
                    shares[a] = scaled[a] * factor


@kernel
def _mark_tree(scores: np.ndarray, chart: np.ndarray, batch: int, b: int, tree: np.ndarray) -> None:
    """Label the descendants of the one span that is marked in ``tree``, parents first."""
    for i in range(len(tree)):
        for j in range(len(tree), i, -1):
            if tree[i, j] < 0:
                continue
            for a in range(scores.shape[2]):
                if scores[i, j, a] > scores[i, j, tree[i, j]]:
                    tree[i, j] = a
            split, top = i + 1, -np.inf
            for k in range(i + 1, j):
                through = chart[k - i, i * batch + b] + chart[j - k, k * batch + b]
                if through > top:
                    split, top = k, through
            if j > i + 1:
                tree[i, split] = tree[split, j] = 0


@kernel
def best_trees(
    scores: np.ndarray, lengths: np.ndarray, chart: np.ndarray, trees: np.ndarray
) -> None:
    """Label the best trees' spans in ``trees``, which holds -1. ``chart`` is zeroed scratch."""
    batch, n = len(lengths), _longest(lengths)
    best = chart[0]  # no span has width 0
    for b in range(batch):
        for i in range(lengths[b]):
            for j in range(i + 1, lengths[b] + 1):
                chart[j - i, i * batch + b] = _largest(scores[b, i, j])
    for width in range(2, n + 1):
        lanes = (n - width + 1) * batch
        _best_splits(chart, width, batch, best[:lanes])
        for lane in range(lanes):
            chart[width, lane] += best[lane]
    for b in range(batch):
        if chart[lengths[b], b] > -np.inf:
            trees[b, 0, lengths[b]] = 0
            _mark_tree(scores[b], chart, batch, b, trees[b])
