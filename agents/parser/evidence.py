"""The model's own log-odds for each node of some trees, where the search did not keep them."""

from collections.abc import Sequence

import numpy as np

from ...core.kernels import kernel
from ...corpus.trees import Sentences
from ...dp.sparse.forest import Sums
from ...dp.sparse.semirings import LogSumExp, SumProduct
from ...dp.sparse.sweep import SparseChart, Sweep
from ...engine.features import score_span
from ...engine.spans import SpanTables, checked_tables
from ...grammar.hierarchy import rules_of
from ...grammar.lexicon import gather_runs
from ...grammar.pcfg import MAX_CHART_CELLS, Grammar
from ..scorers.base import SpanScorer

_TINY = 1e-9


@kernel
def _score_nodes(
    spans: SpanTables,
    length: int,
    nodes: np.ndarray,
    hidden: np.ndarray,
    row: np.ndarray,
    out: np.ndarray,
) -> None:
    for node in range(len(nodes)):
        label, start, end = nodes[node, 0], nodes[node, 1], nodes[node, 2]
        score_span(spans, start, end, start * (length + 1) + end, len(row), hidden, row)
        out[node] = row[label]


class SpanEvidence:
    """A span scorer's scores."""

    def __init__(self, grammar: Grammar, scorer: SpanScorer) -> None:
        self._grammar, self._scorer = grammar, scorer

    def __call__(
        self, words: Sequence[str], _: Sequence[str] | None, nodes: np.ndarray
    ) -> np.ndarray | None:
        sentences: Sentences = [words]
        spans = checked_tables(self._scorer, self._grammar, sentences)
        spans = spans._replace(output=np.ascontiguousarray(spans.output.T))
        labelled = nodes.astype(np.int64)
        labelled[:, 0] = self._grammar.label_of[nodes[:, 0]]
        sizes = spans.left.shape[1], len(self._grammar.labels), len(nodes)
        hidden, row, out = (np.empty(size, np.float32) for size in sizes)
        _score_nodes(spans, len(words), labelled, hidden, row, out)
        return out


class PosteriorEvidence:
    """Each labelled span's posterior under the grammar, by the inside-outside algorithm."""

    def __init__(self, grammar: Grammar) -> None:
        self._grammar, rules = grammar, rules_of(grammar)
        self._sweep = Sweep(rules, SumProduct(negligible=1e-6), np.float64)
        self._log_sweep = Sweep(rules, LogSumExp(negligible=-14.0), np.float64)

    def __call__(
        self, words: Sequence[str], tags: Sequence[str] | None, nodes: np.ndarray
    ) -> np.ndarray | None:
        grammar = self._grammar
        if len(words) ** 2 * len(grammar.symbols) > MAX_CHART_CELLS:
            return None
        axioms = grammar.axioms(words, tags)
        # A word's unigram probability is close to what it costs a parse.
        shift = np.maximum(axioms.unigram, -100.0)
        chart = SparseChart(self._sweep, [axioms], [shift])
        if not 1e-120 < chart.root(0) < 1e120:
            chart = SparseChart(self._log_sweep, [axioms], [shift])
        sums = Sums.of_chart(chart, 0)
        if sums.total == -np.inf:
            return np.zeros(len(nodes))  # with no parse, the grammar cannot tell
        offsets, symbols = gather_runs(grammar.first_symbol, grammar.label_of[nodes[:, 0]])
        node = np.repeat(np.arange(len(nodes)), np.diff(offsets))
        starts, widths = nodes[node, 1], nodes[node, 2] - nodes[node, 1]
        fits = widths <= self._sweep.rules.longest[symbols]
        slots = (chart.layout.base[symbols] + chart.layout.row[widths] + starts)[fits]
        inside, outside = (chart.sweep.logs(table[slots]) for table in sums.charts)
        posteriors = np.bincount(node[fits], np.exp(inside + outside - sums.total), len(nodes))
        posteriors = posteriors.clip(_TINY, 1 - _TINY)
        return np.log(posteriors / (1 - posteriors))
