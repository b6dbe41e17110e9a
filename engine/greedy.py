"""A whole greedy search, from a prepared sentence to its nodes."""

import numpy as np

from ..core.kernels import kernel
from .agenda import pop_greedily
from .batch import Batch
from .chart import Chart, Decoded, Ending, Workspace
from .derivation import finish
from .restarts import first_attempt, restart
from .rules import RuleIndex

UNLIMITED = 2**30


@kernel
def _search(
    chart: Chart, rules: RuleIndex, batch: Batch, weights: np.ndarray, sentence: int, budget: int
) -> Ending:
    first_attempt(chart, rules, batch, weights, sentence, budget)
    while True:
        ending = pop_greedily(chart, rules, batch, weights, chart.status[0].max_pops)
        if not restart(chart, rules, batch, weights, budget, ending):
            return finish(chart, rules, batch)


def search(
    space: Workspace, batch: Batch, weights: np.ndarray, sentence: int, budget: int = UNLIMITED
) -> Decoded:
    """Parse one sentence of a batch with at most `budget` pops a word."""
    rest = space.rules, batch, weights, sentence, budget
    return space.run(batch, sentence, lambda chart: _search(chart, *rest))
