"""The gold agenda: the part of the real agenda that belongs to the gold tree."""

import numpy as np

from ..core.kernels import inline_kernel, kernel
from ..engine.chart import WAITING, Chart
from ..engine.rules import RuleIndex


@inline_kernel
def current_push(chart: Chart, rules: RuleIndex, symbol: int, start: int, end: int) -> int:
    """The push of an item's best derivation, or -1."""
    cell = chart.cell_at[start * (chart.status[0].length + 1) + end]
    label = rules.label_of[symbol]
    if cell < 0 or (label >= rules.phrase_count and end - start > 1):
        return -1
    first_slot = chart.blocks[cell, label].first_slot
    return chart.current[first_slot + symbol - rules.first_symbol[label]] if first_slot >= 0 else -1


@inline_kernel
def waiting_push(chart: Chart, rules: RuleIndex, symbol: int, start: int, end: int) -> int:
    """An item's push if it is on the agenda, or else -1."""
    push = current_push(chart, rules, symbol, start, end)
    return push if push >= 0 and chart.pushes[push].died == WAITING else -1


@kernel
def gold_agenda(chart: Chart, rules: RuleIndex, gold: np.ndarray, out: np.ndarray) -> int:
    """Write the waiting pushes of the `gold` items to `out`, and return how many there are.

    Looking the few gold items up, rather than mirroring every push, costs the engine nothing.
    """
    count = 0
    for item in range(len(gold)):
        push = waiting_push(chart, rules, gold[item, 0], gold[item, 1], gold[item, 2])
        if push >= 0:
            out[count] = push
            count += 1
    return count
