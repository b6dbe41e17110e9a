"""Reading a result off the chart: the best parse, or fragments joined into a fallback tree."""

import numpy as np

from ..core.kernels import inline_kernel, kernel
from .batch import Batch
from .chart import NODES_FULL, Chart, Ending
from .rules import RuleIndex


@inline_kernel
def _cover(chart: Chart, least_score: float) -> None:
    """Cover the sentence with the fewest spans that have a push and a span score this good.

    Until nodes are written, their first rows hold each prefix's count and last boundary.
    """
    length, nodes = chart.status[0].length, chart.nodes
    nodes[0, 0] = 0
    for end in range(1, length + 1):
        nodes[end, 0], nodes[end, 1] = nodes[end - 1, 0] + 1, end - 1
        for start in range(end - 1):
            at = chart.cell_at[start * (length + 1) + end]
            if at >= 0 and nodes[start, 0] + 1 < nodes[end, 0]:
                cell = chart.cells[at]
                if cell.top_push >= 0 and cell.best_score >= least_score:
                    nodes[end, 0], nodes[end, 1] = nodes[start, 0] + 1, start


@kernel
def mark_pieces(chart: Chart) -> None:
    """Set `chart.piece` to the fragments that are more likely right than wrong."""
    _cover(chart, 0.0)
    end = chart.piece[chart.status[0].length] = chart.status[0].length
    while end > 0:
        start = chart.nodes[end, 1]
        for boundary in range(start, end):
            chart.piece[boundary] = start
        end = start


@inline_kernel
def _choose_fragments(chart: Chart, stack_top: int) -> int:
    """Stack the fewest fragments that cover the sentence, leftmost on top. Returns the new top.

    Each span offers its push of highest priority. A word with none is stacked as -1 - position.
    """
    length, nodes = chart.status[0].length, chart.nodes
    _cover(chart, -np.inf)
    end = length
    while end > 0:
        start = nodes[end, 1]
        cell = chart.cell_at[start * (length + 1) + end]
        push = chart.cells[cell].top_push if cell >= 0 else -1
        stack_top -= 1
        nodes[stack_top, 0] = push if push >= 0 else -1 - start
        end = start
    return stack_top


@kernel
def read_nodes(chart: Chart, rules: RuleIndex, batch: Batch) -> bool:
    """Write the result to `chart.nodes` in pre-order. False, with `full` set, if out of room."""
    status, nodes = chart.status[0], chart.nodes
    # The pushes still to be written are stacked from the far end of the same array.
    count, stack_top = 0, len(nodes)
    if len(nodes) < 2 * status.length + 4:
        status.full |= NODES_FULL
        return False
    if status.goal >= 0:
        stack_top -= 1
        nodes[stack_top, 0] = status.goal
    else:
        stack_top = _choose_fragments(chart, stack_top)
        nodes[0, 0], nodes[0, 1], nodes[0, 2] = rules.start, 0, status.length
        count = 1
    while stack_top < len(nodes):
        if count + 2 > stack_top:
            status.full |= NODES_FULL
            return False
        push = nodes[stack_top, 0]
        stack_top += 1
        if push < 0:
            word = -1 - push
            tag = rules.first_symbol[batch.boundaries[status.first + word].tag]
            nodes[count, 0], nodes[count, 1], nodes[count, 2] = tag, word, word + 1
        else:
            item = chart.pushes[push]
            nodes[count, 0], nodes[count, 1], nodes[count, 2] = item.symbol, item.start, item.end
            for child in (item.right, item.left):
                if child >= 0:
                    stack_top -= 1
                    nodes[stack_top, 0] = child
        count += 1
    status.nodes = count
    return True


@inline_kernel
def finish(chart: Chart, rules: RuleIndex, batch: Batch) -> Ending:
    """End a search, as `Workspace.run` wants it ended."""
    read_nodes(chart, rules, batch)
    status = chart.status[0]
    logprob = chart.pushes[status.goal].inside if status.goal >= 0 else -np.inf
    pops, pushes = status.earlier_pops + status.pops, status.earlier_pushes + status.pushes
    return status.full, status.nodes, logprob, pops, pushes
