"""A whole greedy search, from a prepared sentence to its nodes."""

from itertools import pairwise

import numpy as np

from ..core.kernels import inline_kernel, kernel, record
from .agenda import pop_greedily
from .batch import Batch
from .chart import Chart, Decoded, Ending, Workspace
from .derivation import finish
from .restarts import first_attempt, restart
from .rules import RuleIndex

UNLIMITED = 2**30
_UNSCORED = -20.0  # the span score of a fallback's node that the search never met
_OUTPUT_FULL = -1
# A sentence's nodes end where the next one's begin.
_RESULT = record([("first", "i8"), ("logprob", "f8"), ("pops", "i8"), ("pushes", "i8")])


@inline_kernel
def _play(
    chart: Chart, rules: RuleIndex, batch: Batch, weights: np.ndarray, sentence: int, budget: int
) -> Ending:
    first_attempt(chart, rules, batch, weights, sentence, budget)
    while True:
        ending = pop_greedily(chart, rules, batch, weights, chart.status[0].max_pops)
        if not restart(chart, rules, batch, weights, budget, ending):
            return finish(chart, rules, batch)


@kernel
def _search(
    chart: Chart, rules: RuleIndex, batch: Batch, weights: np.ndarray, sentence: int, budget: int
) -> Ending:
    return _play(chart, rules, batch, weights, sentence, budget)


@kernel
def _search_from(
    chart: Chart,
    rules: RuleIndex,
    batch: Batch,
    weights: np.ndarray,
    first: int,
    budget: int,
    out: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> tuple[int, int]:
    """Search until something is full. Returns the sentence that was reached, and what it was."""
    results, nodes, scores = out
    for sentence in range(first, len(batch.sentences)):
        full, count, logprob, pops, pushes = _play(chart, rules, batch, weights, sentence, budget)
        result = results[sentence]
        if result.first + count > len(nodes):
            return sentence, _OUTPUT_FULL
        result.logprob, result.pops, result.pushes = logprob, pops, pushes
        results[sentence + 1].first = result.first + count
        for node in range(count):
            symbol, start, end = chart.nodes[node, 0], chart.nodes[node, 1], chart.nodes[node, 2]
            row, cell = (
                result.first + node,
                chart.cell_at[start * (chart.status[0].length + 1) + end],
            )
            nodes[row, 0], nodes[row, 1], nodes[row, 2] = symbol, start, end
            scores[row] = (
                chart.span_scores[cell, rules.label_of[symbol]] if cell >= 0 else _UNSCORED
            )
        if full:
            return sentence, full
    return len(batch.sentences), 0


def search_all(
    space: Workspace, batch: Batch, weights: np.ndarray, budget: int = UNLIMITED
) -> list[Decoded]:
    """As `search` for each sentence, but in one call that leaves the GIL to other threads."""
    space.fit(batch.sentences["length"].max(), batch.spans.left.shape[1])
    results = np.zeros(len(batch.sentences) + 1, _RESULT)
    nodes = np.empty((3 * len(batch.boundaries), 3), np.int32)
    scores, done = np.empty(len(nodes), np.float32), 0
    while done < len(batch.sentences):
        out = results, nodes, scores
        done, full = _search_from(space.chart, space.rules, batch, weights, done, budget, out)
        if full == _OUTPUT_FULL:
            nodes, scores = np.concatenate([nodes, nodes]), np.concatenate([scores, scores])
        elif full and not space.grow(full):
            done += 1
    has_scores = any(map(len, batch.spans))
    return [
        Decoded(
            nodes[first:last], logprob, pops, pushes, scores[first:last] if has_scores else None
        )
        for (first, logprob, pops, pushes), (last, *_) in pairwise(results.tolist())
    ]


def search(
    space: Workspace, batch: Batch, weights: np.ndarray, sentence: int, budget: int = UNLIMITED
) -> Decoded:
    """Parse one sentence of a batch with at most `budget` pops a word."""
    rest = space.rules, batch, weights, sentence, budget
    return space.run(batch, sentence, lambda chart: _search(chart, *rest))
