"""Reads the best derivation from a Viterbi chart, which keeps scores but no back-pointers.

The step that made an item is found again by repeating the chart's own arithmetic until the result
is equal, bit for bit. Rules are tried from the heaviest, so that is soon.
"""

from typing import NamedTuple

import numpy as np

from ...core.kernels import inline_kernel, kernel
from .passes import Layout
from .rules import Fanout

LEXICAL = -1


class Trace(NamedTuple):
    nodes: np.ndarray  # int32 (capacity, 4): symbol, start, end, rule
    stack: np.ndarray  # int32 (words + 1, 3): symbol, start, end
    # int32 (symbols, 3): a symbol that unary rules reach, the row it came from, and the rule
    chain: np.ndarray


@inline_kernel
def _score(
    chart: np.ndarray, layout: Layout, lane: int, symbol: int, start: int, end: int
) -> float:
    return chart[layout.base[symbol] + layout.row[end - start] + start * layout.group + lane]


@kernel
def trace_best(
    longest: np.ndarray,
    unary: Fanout,
    pairs: np.ndarray,
    expansions: Fanout,
    layout: Layout,
    leaves: np.ndarray,
    chart: np.ndarray,
    lane: int,
    trace: Trace,
    unary_offset: int,
) -> int:
    """Write the derivation of ``trace.stack[0]`` in pre-order; return its size, or -1 if no room.

    A node's rule is `LEXICAL`, a binary rule's row, or `unary_offset` plus a unary rule's row.
    """
    nodes, stack, chain = trace
    size, depth = 0, 1
    while depth:
        depth -= 1
        start, end = stack[depth, 1], stack[depth, 2]
        width = end - start

        # Breadth first and visiting nothing twice, as a cycle of unary rules may cost nothing.
        chain[0, 0], chain[0, 1] = stack[depth, 0], -1
        reached, visited = 1, 0
        while visited < reached:
            parent = chain[visited, 0]
            score = _score(chart, layout, lane, parent, start, end)
            for entry in range(unary.first[parent], unary.first[parent + 1]):
                child = unary.target[entry]
                if width > longest[child]:
                    continue
                if _score(chart, layout, lane, child, start, end) + unary.weight[entry] == score:
                    fresh = True
                    for earlier in range(reached):
                        fresh &= chain[earlier, 0] != child
                    if fresh:
                        chain[reached, 0], chain[reached, 1] = child, visited
                        chain[reached, 2] = unary_offset + unary.rule[entry]
                        reached += 1
            visited += 1

        rule, foot = -2, reached
        while rule < LEXICAL and foot:
            foot -= 1
            parent = chain[foot, 0]
            score = _score(chart, layout, lane, parent, start, end)
            if width == 1:
                if leaves[parent, start * layout.group + lane] == score:
                    rule = LEXICAL
                continue
            for entry in range(expansions.first[parent], expansions.first[parent + 1]):
                pair = expansions.target[entry]
                left, right = pairs[pair, 0], pairs[pair, 1]
                lowest = max(start + 1, end - longest[right])
                for split in range(lowest, min(end - 1, start + longest[left]) + 1):
                    joined = _score(chart, layout, lane, left, start, split)
                    joined += _score(chart, layout, lane, right, split, end)
                    if joined + expansions.weight[entry] == score:
                        rule = expansions.rule[entry]
                        stack[depth, 0], stack[depth, 1], stack[depth, 2] = right, split, end
                        depth += 1
                        stack[depth, 0], stack[depth, 1], stack[depth, 2] = left, start, split
                        depth += 1
                        break
                if rule >= 0:
                    break

        link = foot
        while link >= 0:
            link = chain[link, 1]
            size += 1
        if size > len(nodes):
            return -1
        link, slot = foot, size
        while link >= 0:
            slot -= 1
            nodes[slot, 0], nodes[slot, 1], nodes[slot, 2] = chain[link, 0], start, end
            nodes[slot, 3] = rule
            link, rule = chain[link, 1], chain[link, 2]
    return size
