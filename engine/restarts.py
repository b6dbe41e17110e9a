"""Where pruning leaves no parse, a search starts again.

First it joins the likely fragments, which keeps a long sentence cheap; then all its thresholds are
looser and looser. The attempts share one budget, and each may pop until `status.max_pops`.
"""

import numpy as np

from ..core.kernels import inline_kernel
from .agenda import EMPTIED, OUT_OF_POPS
from .batch import Batch
from .chart import Chart
from .derivation import mark_pieces
from .rules import RuleIndex
from .steps import JOINING, start_parse
from .weights import BEAM, FLOOR, LABEL_BEAM, SPAN_FLOOR

_SLACKS = (0.0, JOINING, 3.0, 9.0, 27.0, np.inf)
_WORK_A_POP = 32  # a pop's time grows with its neighbours, so those have a budget too
_SHORT = 40  # words; up to here, looser thresholds are cheap and more accurate than joining


@inline_kernel
def _prunes(weights: np.ndarray) -> bool:
    return max(weights[FLOOR], weights[SPAN_FLOOR], -weights[BEAM], -weights[LABEL_BEAM]) > -np.inf


@inline_kernel
def _can_join(chart: Chart, weights: np.ndarray) -> bool:
    return weights[SPAN_FLOOR] > -np.inf and chart.status[0].length > _SHORT


@inline_kernel
def first_attempt(
    chart: Chart, rules: RuleIndex, batch: Batch, weights: np.ndarray, sentence: int, budget: int
) -> None:
    """`budget` is in pops a word. Half is left for joining, in case this finds no parse."""
    start_parse(chart, rules, batch, weights, sentence, 0.0)
    status, share = chart.status[0], 2 if _can_join(chart, weights) else 1
    work = budget * status.length * _WORK_A_POP if _prunes(weights) else 1 << 62
    status.attempt, status.max_pops = 0, budget * status.length // share
    status.work, status.spare_work = work // share, work - work // share


@inline_kernel
def restart(
    chart: Chart, rules: RuleIndex, batch: Batch, weights: np.ndarray, budget: int, ending: int
) -> bool:
    """Begin the next attempt, if one that ended in this way calls for it."""
    status = chart.status[0]
    joins = status.attempt == 0 and _can_join(chart, weights)
    can_go_on = ending == EMPTIED or (ending == OUT_OF_POPS and joins)
    if (
        status.goal >= 0
        or not (can_go_on and _prunes(weights))
        or status.attempt + 1 == len(_SLACKS)
    ):
        return False
    if joins:
        mark_pieces(chart)
    status.attempt += 2 if status.attempt == 0 and not joins else 1
    pops, pushes = status.earlier_pops + status.pops, status.earlier_pushes + status.pushes
    work = status.work + status.spare_work
    start_parse(chart, rules, batch, weights, status.sentence, _SLACKS[status.attempt])
    status.earlier_pops, status.earlier_pushes = pops, pushes
    status.work, status.spare_work, status.max_pops = work, 0, budget * status.length - pops
    return True
