"""The agenda's rival: the same span scores, decoded by exhaustive CKY with no grammar rules."""

from typing import NamedTuple

import numpy as np

from ...core.kernels import float32, int64, kernel, vector_kernel
from ...corpus.trees import Sentences
from ...engine.chart import Decoded
from ...engine.spans import checked_tables, require_labels
from ...grammar import Grammar
from ..scorers.all_spans import SpanBuffers, largest, one_word_scores, score_spans
from ..scorers.base import SpanScorer

_BATCH_WORDS = 1024
_CHAIN = 3  # the most phrase labels over one span


class _Chart(NamedTuple):
    by_start: np.ndarray  # float32 [i, j], the best total of a subtree over words[i:j]
    by_end: np.ndarray  # the same as [j, i], so that both children are read along rows
    sums: np.ndarray  # float32 (longest,), one span's total at each split
    chains: np.ndarray  # int32 [i, j, _CHAIN], the span's labels from the top, ended by -1
    stack: np.ndarray  # int32 (longest + 1, 2)
    above: np.ndarray  # bool [a, b], whether a goes above b in a unary chain
    root: int  # a label that no span chooses


@kernel
def _choose_labels(chart: _Chart, scores: np.ndarray, chain: np.ndarray) -> float:
    """Take the labels that are more likely than not, and return their total."""
    total = float32(0)
    for count in range(_CHAIN):
        label = np.argmax(scores)
        chain[count] = -1
        if scores[label] <= 0:
            break
        total += scores[label]
        scores[label] = -np.inf
        place = count
        while place and chart.above[label, chain[place - 1]]:
            chain[place] = chain[place - 1]
            place -= 1
        chain[place] = label
    return total


@vector_kernel
def _split_totals(chart: _Chart, start: int, end: int) -> int:
    left, right = chart.by_start[start][start + 1 : end], chart.by_end[end][start + 1 : end]
    for k in range(len(left)):
        chart.sums[k] = left[k] + right[k]
    return len(left)


@kernel
def _fill(chart: _Chart, buffers: SpanBuffers, first: int, dense_row: int, words: int) -> None:
    for start in range(words - 1, -1, -1):
        score_spans(buffers, first, dense_row, start, words)
        for end in range(start + 1, words + 1):
            scores, chain = (
                buffers.scores[end - start - 1][: buffers.phrases],
                chart.chains[start, end],
            )
            scores[chart.root] = -np.inf
            total, chain[0] = float32(largest(scores)), -1
            if total > 0:
                total = _choose_labels(chart, scores, chain)
            elif end == start + 1:
                total = float32(0)
            if end > start + 1:
                total += float32(largest(chart.sums[: _split_totals(chart, start, end)]))
            chart.by_start[start, end] = chart.by_end[end, start] = total


@kernel
def _trace(chart: _Chart, tags: np.ndarray, nodes: np.ndarray) -> int:
    """Write the best tree's label, start and end rows in pre-order, and return their number."""
    nodes[0] = chart.root, 0, len(tags)
    chart.stack[0] = 0, len(tags)
    count = depth = 1
    while depth:
        depth -= 1
        start, end = int64(chart.stack[depth, 0]), int64(chart.stack[depth, 1])
        for label in chart.chains[start, end]:
            if label < 0:
                break
            nodes[count, 0], nodes[count, 1], nodes[count, 2] = label, start, end
            count += 1
        if end == start + 1:
            nodes[count, 0], nodes[count, 1], nodes[count, 2] = tags[start], start, end
            count += 1
        else:
            split = start + 1 + np.argmax(chart.sums[: _split_totals(chart, start, end)])
            chart.stack[depth] = split, end
            chart.stack[depth + 1] = start, split
            depth += 2
    return count


class SpanCky:
    """Finds the binary bracketing with the largest total score, in cubic time.

    A span counts the sum of its positive label scores or, if it has none, its best one, and shows
    only the positive labels. The grammar supplies names, and the order within a unary chain.
    """

    def __init__(self, grammar: Grammar, scorer: SpanScorer) -> None:
        require_labels(scorer, grammar)
        self._grammar, self._scorer = grammar, scorer
        labels = len(grammar.labels)
        parent, child = grammar.unary.T
        uses = np.zeros((labels, labels))
        weight = grammar.counts[parent] * np.exp(grammar.unary_logp)
        np.add.at(uses, (grammar.label_of[parent], grammar.label_of[child]), weight)
        self._above = uses > uses.T
        self._tag_ids = {
            grammar.labels[tag]: tag for tag in np.unique(grammar.label_of[grammar.lexicon.symbols])
        }

    def decode(self, sentences: Sentences, tags: Sentences | None = None) -> list[Decoded]:
        order = np.argsort([len(words) for words in sentences], kind="stable")
        batch_of = np.cumsum([len(sentences[k]) for k in order]) // _BATCH_WORDS
        decoded: dict[int, Decoded] = {}
        for batch in np.split(order, np.flatnonzero(np.diff(batch_of)) + 1) if len(order) else ():
            given = None if tags is None else [tags[k] for k in batch]
            decoded.update(
                zip(batch, self._batch([sentences[k] for k in batch], given), strict=True)
            )
        return [decoded[k] for k in range(len(sentences))]

    def _batch(self, sentences: Sentences, tags: Sentences | None) -> list[Decoded]:
        grammar, tables = self._grammar, checked_tables(self._scorer, self._grammar, sentences)
        lengths = np.array([len(words) for words in sentences])
        size, phrases = int(lengths.max()) + 1, grammar.phrase_count
        buffers = SpanBuffers.of(tables, phrases, size)
        chart = _Chart(
            np.empty((size, size), np.float32),
            np.empty((size, size), np.float32),
            np.empty(size, np.float32),
            np.empty((size, size, _CHAIN), np.int32),
            np.empty((size, 2), np.int32),
            self._above,
            int(grammar.label_of[grammar.start]),
        )
        best_tags = phrases + one_word_scores(tables, lengths)[:, phrases:].argmax(axis=1)
        if tags is not None:
            wanted = np.array([self._tag_ids.get(tag, -1) for row in tags for tag in row])
            best_tags = np.where(wanted < 0, best_tags, wanted)
        nodes = np.empty(((2 * _CHAIN + 1) * size, 3), np.int32)
        decoded, word, dense_row = [], 0, 0
        for index, n in enumerate(map(len, sentences)):
            _fill(chart, buffers, word + index, dense_row, n)
            found = nodes[: _trace(chart, best_tags[word : word + n], nodes)].copy()
            found[:, 0] = grammar.first_symbol[found[:, 0]]
            found[0, 0] = grammar.start
            decoded.append(Decoded(found, np.nan, n * (n + 1) // 2, n * (n + 1) // 2))
            word, dense_row = word + n, dense_row + n * (n + 1)
        return decoded
