"""Scoring all of a sentence's spans, which training and `SpanCky` need and the agenda avoids."""

from typing import NamedTuple

import numpy as np

from ...core.kernels import kernel, vector_kernel
from ...core.simd.matmul import multiply_add, pack, padded
from ...core.simd.vectors import aligned_empty
from ...engine.spans import NO_TABLE, SpanTables


class SpanBuffers(NamedTuple):
    """A batch's tables, with room to score the spans that start at one boundary."""

    tables: SpanTables
    packed: np.ndarray
    hidden: np.ndarray
    scores: np.ndarray  # (longest, at least the phrase labels); row k is the span of k + 1 words
    phrases: int

    @classmethod
    def of(cls, tables: SpanTables, phrases: int, longest: int) -> "SpanBuffers":
        hidden = aligned_empty(longest, len(tables.output))
        scores = aligned_empty(longest, padded(phrases))
        return cls(tables, pack(tables.output), hidden, scores, phrases)


@vector_kernel
def _add(total: np.ndarray, more: np.ndarray) -> None:
    for k in range(len(total)):
        total[k] += more[k]


@vector_kernel
def score_spans(buffers: SpanBuffers, first: int, dense_row: int, start: int, words: int) -> None:
    """Fill `buffers.scores` for a sentence whose boundaries begin at row `first`."""
    tables, count = buffers.tables, words - start
    for k in range(count):
        row = buffers.scores[k]
        for label in range(len(row)):
            row[label] = 0
        row = row[: buffers.phrases]
        end = start + k + 1
        if len(tables.width):
            _add(row, tables.width[min(k + 1, len(tables.width) - 1)])
        if len(tables.begin):
            _add(row, tables.begin[first + start])
        if len(tables.end):
            _add(row, tables.end[first + end])
        if len(tables.dense):
            _add(row, tables.dense[dense_row + start * (words + 1) + end])
        if len(tables.output):
            left, right, hidden = (
                tables.left[first + start],
                tables.right[first + end],
                buffers.hidden[k],
            )
            for unit in range(len(hidden)):
                hidden[unit] = max(left[unit] + right[unit], np.float32(0))
    if len(tables.output):
        size = (count, buffers.scores.shape[1])
        multiply_add(buffers.hidden, (0, 0), buffers.packed, buffers.scores, (0, 0), size)


@kernel
def _fill_best(buffers: SpanBuffers, lengths: np.ndarray, best: np.ndarray) -> None:
    first = span = 0
    for words in lengths:
        for start in range(words):
            score_spans(buffers, first, 0, start, words)
            for k in range(words - start):
                best[span] = largest(buffers.scores[k][: buffers.phrases])
                span += 1
        first += words + 1


@vector_kernel
def largest(scores: np.ndarray) -> np.float32:
    best = scores[0]
    for k in range(len(scores)):
        best = np.fmax(best, scores[k])
    return best


def best_scores(
    left: np.ndarray, right: np.ndarray, output: np.ndarray, width: np.ndarray, lengths: np.ndarray
) -> np.ndarray:
    """Each span's highest phrase score, in the order of sentence, start and end."""
    tables = SpanTables(NO_TABLE, NO_TABLE, width, left, right, output)
    best = np.empty((lengths * (lengths + 1) // 2).sum(), np.float32)
    _fill_best(SpanBuffers.of(tables, output.shape[1], int(lengths.max())), lengths, best)
    return best


def one_word_scores(tables: SpanTables, lengths: np.ndarray) -> np.ndarray:
    """(words, labels): the scores over each word, less the part that only phrase labels have."""
    sentence = np.repeat(np.arange(len(lengths)), lengths)
    word = np.arange(len(sentence))
    position = word - (np.cumsum(lengths) - lengths)[sentence]
    cells = lengths * (lengths + 1)
    dense_row = (np.cumsum(cells) - cells)[sentence] + position * (lengths[sentence] + 2) + 1
    parts = (
        (tables.begin, word + sentence),
        (tables.end, word + sentence + 1),
        (tables.width, np.full(len(word), min(1, len(tables.width) - 1))),
        (tables.dense, dense_row),
    )
    return np.sum([table[rows] for table, rows in parts if len(table)], axis=0)
