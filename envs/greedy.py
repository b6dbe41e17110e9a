"""A whole greedy search, from a prepared sentence to its nodes."""

from typing import NamedTuple

import numpy as np

from ..core.kernels import kernel
from .agenda import EMPTIED, pop_greedily
from .batch import Batch
from .chart import Chart, Workspace
from .derivation import read_nodes
from .engine import start_parse
from .rules import RuleIndex
from .weights import BEAM, FLOOR, LABEL_BEAM, SPAN_FLOOR

# Where pruning leaves no parse, the search starts again with its thresholds this much looser.
_SLACKS = (0.0, 3.0, 9.0, 27.0, np.inf)
UNLIMITED = 2**30


class Outcome(NamedTuple):
    nodes: np.ndarray  # a view of the chart, good until its workspace is used again
    logprob: float  # -inf for a fallback
    pops: int
    pushes: int


@kernel
def _search(
    chart: Chart, rules: RuleIndex, batch: Batch, weights: np.ndarray, sentence: int, budget: int
) -> tuple[int, int, float, int, int]:
    status = chart.status[0]
    prunes = (
        max(weights[FLOOR], weights[SPAN_FLOOR], -weights[BEAM], -weights[LABEL_BEAM]) > -np.inf
    )
    pops = pushes = 0
    for slack in _SLACKS:
        start_parse(chart, rules, batch, weights, sentence, slack)
        ending = pop_greedily(chart, rules, batch, weights, budget * status.length - pops)
        pops, pushes = pops + status.pops, pushes + status.pushes
        if ending != EMPTIED or status.goal >= 0 or not prunes:
            break
    read_nodes(chart, rules, batch)
    logprob = chart.pushes[status.goal].inside if status.goal >= 0 else -np.inf
    return status.full, status.nodes, logprob, pops, pushes


def search(
    space: Workspace, batch: Batch, weights: np.ndarray, sentence: int, budget: int = UNLIMITED
) -> Outcome:
    """Parse one sentence of a batch with at most `budget` pops a word."""
    space.fit(batch.sentences["length"][sentence], batch.spans.left.shape[1])
    while True:
        full, count, logprob, pops, pushes = _search(
            space.chart, space.rules, batch, weights, sentence, budget
        )
        if not (full and space.grow(full)):
            return Outcome(space.chart.nodes[:count], logprob, pops, pushes)
