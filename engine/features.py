"""Kernels for the features of an item, and for the scores of a span's labels."""

import numpy as np

from ..core.kernels import inline_kernel, vector_kernel
from ..core.simd.matvec import multiply_vector
from .batch import NO_MARK, Batch
from .chart import Chart
from .rules import RuleIndex
from .spans import SpanTables
from .weights import (
    BELOW,
    BIAS,
    BOUND,
    CASE_COUNT,
    FEATURE_COUNT,
    FIRST_CASE,
    FIRST_USER,
    INSIDE,
    NEXT_TAG,
    PREVIOUS_TAG,
    PRIOR,
    SPAN,
)

_HOPELESS = -100.0  # stands for the bound of an item that no parse can hold
_KNEE = (2 * np.log(2)) ** 2


@inline_kernel
def squash(score: float) -> float:
    """Like log σ, with which it agrees at 0 and far from it, but needing only a square root."""
    return 0.5 * (score - np.sqrt(score * score + _KNEE))


@inline_kernel
def squash_slope(score: float) -> float:
    return 0.5 * (1.0 - score / np.sqrt(score * score + _KNEE))


@inline_kernel
def unigram(batch: Batch, first: int, start: int, end: int) -> float:
    return batch.boundaries[first + end].unigram - batch.boundaries[first + start].unigram


@inline_kernel
def span_features(
    batch: Batch, first: int, length: int, start: int, end: int, out: np.ndarray
) -> None:
    """Write the features that depend on the span alone, at their places in `out`."""
    opening, closing = batch.boundaries[first + start], batch.boundaries[first + end]
    width = end - start
    out[BIAS] = 1.0
    out[BIAS + 1] = closing.unigram - opening.unigram
    out[BIAS + 2] = start == 0
    out[BIAS + 3] = end == length
    out[BIAS + 4] = width
    out[BIAS + 5] = width / length
    out[BIAS + 6] = np.log(np.float32(width))
    out[BIAS + 7] = width == 1
    out[BIAS + 8] = opening.mark != NO_MARK
    out[BIAS + 9] = batch.boundaries[first + end - 1].mark != NO_MARK
    out[BIAS + 10] = closing.commas > opening.commas
    out[BIAS + 11] = closing.other_marks > opening.other_marks
    out[BIAS + 12] = closing.depth != opening.depth
    for feature in range(FIRST_CASE, FIRST_USER):
        out[feature] = 0.0
    out[FIRST_CASE + opening.case] = 1.0
    if start > 0:
        out[FIRST_CASE + CASE_COUNT + batch.boundaries[first + start - 1].case] = 1.0
    if end < length:
        out[FIRST_CASE + 2 * CASE_COUNT + closing.case] = 1.0


@inline_kernel
def context_rows(
    rules: RuleIndex, batch: Batch, first: int, start: int, end: int
) -> tuple[int, int]:
    """The rows of `rules.context` for the tags before and after a span."""
    edge = len(rules.first_symbol) - 1
    previous = batch.boundaries[first + start - 1].tag if start > 0 else edge
    return 1 + previous, 2 + edge + batch.boundaries[first + end].tag


@inline_kernel
def item_features(chart: Chart, rules: RuleIndex, batch: Batch, push: int, out: np.ndarray) -> None:
    """Write all the features of a push. Their dot product with the weights is its priority."""
    status, item = chart.status[0], chart.pushes[push]
    first, start, end, symbol = status.first, item.start, item.end, item.symbol
    span_features(batch, first, status.length, start, end, out)
    covered = unigram(batch, first, start, end)
    previous, following = context_rows(rules, batch, first, start, end)
    out[INSIDE] = item.inside - covered
    out[BELOW] = item.below
    out[SPAN] = squash(chart.span_scores[item.cell, rules.label_of[symbol]])
    out[PRIOR] = rules.context[0, symbol]
    out[PREVIOUS_TAG] = rules.context[previous, symbol]
    out[NEXT_TAG] = rules.context[following, symbol]
    out[BOUND] = 0.0
    for slot in range(FIRST_USER, FEATURE_COUNT):
        out[slot] = 0.0
    row = batch.sentences[status.sentence].first_span + chart.cells[item.cell].at
    for slot in range(len(batch.user_column)):
        column = batch.user_column[slot, rules.label_of[symbol]]
        out[FIRST_USER + slot] = batch.user_values[row, column]
    if len(batch.bounds):
        outside = unigram(batch, first, 0, status.length) - covered
        out[BOUND] = max(batch.bounds[row, batch.bound_column[symbol]] - outside, _HOPELESS)


@inline_kernel
def _add_row(out: np.ndarray, table: np.ndarray, row: int, count: int) -> None:
    if len(table):
        values = table[row]
        for label in range(count):
            out[label] += values[label]


@vector_kernel
def score_span(
    spans: SpanTables,
    start: int,
    end: int,
    dense_row: int,
    count: int,
    hidden: np.ndarray,
    out: np.ndarray,
) -> tuple[float, float]:
    """Score the first `count` labels between two of a batch's boundaries, as `SpanTables` says.

    Returns the sum of the positive scores, and the best score.
    """
    for label in range(len(out)):
        out[label] = 0.0
    labels, size = spans.output.shape
    if labels:
        left, right = spans.left[start], spans.right[end]
        for unit in range(size):
            hidden[unit] = max(left[unit] + right[unit], np.float32(0))
        multiply_vector(spans.output, hidden, out)
    _add_row(out, spans.begin, start, count)
    _add_row(out, spans.end, end, count)
    _add_row(out, spans.width, min(end - start, len(spans.width) - 1), count)
    _add_row(out, spans.dense, dense_row, count)
    on_offer, best = np.float32(0), out[0]
    for label in range(count):
        on_offer += max(out[label], np.float32(0))
        best = np.fmax(best, out[label])
    return float(on_offer), float(best)
