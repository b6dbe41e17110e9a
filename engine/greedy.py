"""A whole greedy search, from a prepared sentence to its nodes."""

from typing import NamedTuple

import numpy as np

from ..core.kernels import kernel
from .agenda import EMPTIED, OUT_OF_POPS, pop_greedily
from .batch import Batch
from .chart import Chart, Workspace
from .derivation import mark_pieces, read_nodes
from .rules import RuleIndex
from .steps import JOINING, start_parse
from .weights import BEAM, FLOOR, LABEL_BEAM, SPAN_FLOOR

# Where pruning leaves no parse, the search starts again: first to join the likely fragments, which
# keeps a long sentence cheap, and then with all its thresholds this much looser.
_SLACKS = (0.0, JOINING, 3.0, 9.0, 27.0, np.inf)
# A pop's time grows with its neighbours, so a search that prunes has a budget of those too.
_WORK_A_POP = 32
_SHORT = 40  # words; up to here, looser thresholds are cheap and more accurate than joining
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
    status, length = chart.status[0], batch.sentences[sentence].length
    prunes = (
        max(weights[FLOOR], weights[SPAN_FLOOR], -weights[BEAM], -weights[LABEL_BEAM]) > -np.inf
    )
    can_join = weights[SPAN_FLOOR] > -np.inf and length > _SHORT
    pops = pushes = 0
    work = budget * length * _WORK_A_POP if prunes else 1 << 62
    for attempt in range(len(_SLACKS)):
        if _SLACKS[attempt] == JOINING:
            if not can_join:
                continue
            mark_pieces(chart)
        start_parse(chart, rules, batch, weights, sentence, _SLACKS[attempt])
        # The first attempt leaves half for joining, in case it finds no parse.
        share = 2 if attempt == 0 and can_join else 1
        status.work = work // share
        ending = pop_greedily(chart, rules, batch, weights, (budget * length - pops) // share)
        pops, pushes = pops + status.pops, pushes + status.pushes
        work -= work // share - status.work
        can_go_on = ending == EMPTIED or (ending == OUT_OF_POPS and share == 2)
        if status.goal >= 0 or not prunes or not can_go_on:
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
