"""The oracle's own agenda, which no threshold of the model touches.

It holds the gold items that wait on the model's agenda, and after them those that the model never
pushed though their children are popped. Where the grammar lacks a gold rule, the oracle bridges the
gap at a penalty. Where it lacks a label, the oracle builds what lies under it and no more.
"""

import numpy as np

from ..core.kernels import inline_kernel, int64, kernel
from ..engine.batch import Batch
from ..engine.chart import WAITING, Chart
from ..engine.rules import LEFT, ONLY, RIGHT, RuleIndex
from ..engine.steps import force_push
from .gold import current_push

_BRIDGE = -10.0  # the log-probability of a missing rule


@inline_kernel
def _popped(chart: Chart, rules: RuleIndex, gold: np.ndarray, node: int) -> int:
    push = current_push(chart, rules, gold[node, 0], gold[node, 1], gold[node, 2])
    return push if push >= 0 and chart.pushes[push].died != WAITING else -1


@inline_kernel
def _children(chart: Chart, rules: RuleIndex, gold: np.ndarray, node: int) -> tuple[bool, int, int]:
    """Whether all a node's children are popped, and their pushes."""
    start, end, none = gold[node, 1], gold[node, 2], int64(-1)
    if node + 1 == len(gold) or gold[node + 1, 1] != start:
        return end - start == 1, none, none
    left, middle = int64(_popped(chart, rules, gold, node + 1)), gold[node + 1, 2]
    if left < 0 or middle == end:
        return left >= 0, left, none
    for other in range(node + 2, len(gold)):
        if gold[other, 1] == middle and gold[other, 2] == end:
            right = int64(_popped(chart, rules, gold, other))
            return right >= 0, left, right
    return False, none, none


@inline_kernel
def _word_logp(chart: Chart, batch: Batch, symbol: int, word: int) -> float:
    at = chart.status[0].first + word
    for axiom in range(batch.boundaries[at].first_axiom, batch.boundaries[at + 1].first_axiom):
        if batch.axiom_symbols[axiom] == symbol:
            return batch.axiom_logp[axiom]
    return -np.inf


@inline_kernel
def _rule_logp(chart: Chart, rules: RuleIndex, parent: int, left: int, right: int) -> float:
    position = rules.row[ONLY if right < 0 else LEFT, chart.pushes[left].symbol]
    if right >= 0 and position >= 0:
        column = rules.column[RIGHT, chart.pushes[right].symbol]
        position = rules.pairs[position + column] if column >= 0 else column
    if position >= 0:
        for run in rules.runs[position:]:
            for rule in rules.rules[run.first : run.first + run.count]:
                if rule.parent == parent:
                    return rule.logp
            if run.last:
                break
    return -np.inf


@kernel
def push_pruned(
    chart: Chart, rules: RuleIndex, batch: Batch, weights: np.ndarray, gold: np.ndarray
) -> tuple[int, bool]:
    """Push one of the pre-order `gold` items that the model has left out.

    Returns its push, or -1 if there is none; and whether the grammar could have derived it.
    """
    for node in range(len(gold) - 1, -1, -1):
        symbol, start, end = int64(gold[node, 0]), int64(gold[node, 1]), int64(gold[node, 2])
        is_wide_tag = rules.label_of[symbol] >= rules.phrase_count and end - start > 1
        if is_wide_tag or current_push(chart, rules, symbol, start, end) >= 0:
            continue
        is_ready, left, right = _children(chart, rules, gold, node)
        if is_ready:
            if left < 0:
                logp = _word_logp(chart, batch, symbol, start)
            else:
                logp = _rule_logp(chart, rules, symbol, left, right)
            is_derivable = logp > -np.inf
            item, logp = (symbol, start, end), logp if is_derivable else _BRIDGE
            push = force_push(chart, rules, batch, weights, item, (left, right), logp)
            if push >= 0:
                return push, is_derivable
    return -1, False
