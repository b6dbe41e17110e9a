"""A forest of labelled spans, pruned by the posteriors of its edges.

The forest is acyclic. A label over a span has a node for each length of unary chain beneath it
and, if there are several, one above them that its parents use. Edges are sorted children first.
"""

from typing import NamedTuple

import numpy as np

from ...core.kernels import inline_kernel, int64, kernel, record
from .device_tables import Tables
from .passes import Layout
from .rules import Fanout, Lexical, Rules, fanout
from .semirings import SumProduct
from .sweep import SparseChart

MAX_CHAIN = 6  # unary rules over one span
WORD, SAME = -1, -2  # the rules of the edges that apply none

NODE = record([("label", "i4"), ("start", "i4"), ("end", "i4"), ("scale", "f8")])
# `rule` is a row among the labels' binary rules followed by their unary ones.
EDGE = record([("rule", "i4"), ("parent", "i4"), ("left", "i4"), ("right", "i4")])


class Forest(NamedTuple):
    nodes: np.ndarray  # NODE; the last is the root. `scale` is a guess at the log inside weight.
    edges: np.ndarray  # EDGE; a missing child is -1


class Sums(NamedTuple):
    """Where one sentence's inside and outside weights are, with `shift` taken from each word."""

    layout: Layout
    lane: int
    charts: tuple[np.ndarray, np.ndarray]
    is_log: bool
    total: float  # a log either way
    words: Lexical
    shift: np.ndarray
    items: int

    @classmethod
    def of_chart(cls, chart: SparseChart, lane: int) -> "Sums":
        is_log = not isinstance(chart.sweep.semiring, SumProduct)
        total = float(chart.sweep.logs(np.array(chart.root(lane))))
        own = chart.sentences[lane], chart.shifts[lane], int(chart.found[lane])
        return cls(chart.layout, lane, (chart.inside, chart.outside), is_log, total, *own)

    @classmethod
    def of_tables(cls, tables: Tables, words: Lexical) -> "Sums":
        length, _, labels = tables.inside.shape
        layout = Layout(
            length, (length + 2) * labels, np.arange(labels), labels * np.arange(length + 2)
        )
        inside, outside = (table.astype(np.float64).ravel() for table in tables[1:])
        own = words, np.zeros(length), int(np.isfinite(inside).sum())
        return cls(layout, 0, (inside, outside), True, tables.total, *own)

    def log_posteriors(self, longest: np.ndarray) -> np.ndarray:
        """(n, n + 1, labels)."""
        length, (_, group, base, row) = len(self.shift), self.layout
        starts, ends = np.triu_indices(length, 1, length + 1)
        fits = (ends - starts)[:, None] <= longest
        slots = fits * ((row[ends - starts] + starts * group + self.lane)[:, None] + base)
        table = np.full((length, length + 1, len(base)), -np.inf)
        with np.errstate(divide="ignore", invalid="ignore"):
            inside, outside = (
                chart[slots] if self.is_log else np.log(chart[slots]) for chart in self.charts
            )
            table[starts, ends] = np.where(fits, inside + outside - self.total, -np.inf)
        return table


class LabelRules(NamedTuple):
    """The grammar of labels, indexed by children."""

    start: int
    longest: np.ndarray
    pair_at: np.ndarray  # int32 (labels, labels), or -1
    binary: Fanout
    upward: Fanout
    first_unary: int

    @classmethod
    def of(cls, rules: Rules) -> "LabelRules":
        pair_at = np.full((rules.symbols, rules.symbols), -1, np.int32)
        pair_at[rules.pairs[:, 0], rules.pairs[:, 1]] = np.arange(len(rules.pairs))
        binary = fanout(rules.pair_of, len(rules.pairs), rules.binary[:, 0], rules.binary_logp)
        upward = rules.parents_of_child
        return cls(rules.start, rules.longest, pair_at, binary, upward, len(rules.binary))


class _Scratch(NamedTuple):
    bounds: np.ndarray  # (n, n + 1, 2): each span's rows of the next two
    tops: np.ndarray  # the nodes that parents use, and their labels
    weights: np.ndarray  # and their log inside weights
    # By label, for the span in hand.
    needed: np.ndarray  # the log inside weight that an edge must pass
    within: np.ndarray  # the label's own
    node_of: np.ndarray  # in the layer in hand, or -1
    layers: np.ndarray
    sizes: np.ndarray  # of nodes, edges and tops


def prune(rules: LabelRules, sums: Sums, threshold: float) -> Forest | None:
    """The edges whose posterior is above `threshold`, if they hold a parse."""
    length, words, total = len(sums.shift), sums.words, sums.total
    if total == -np.inf:
        return None
    positions = np.repeat(np.arange(length), np.diff(words.offsets))
    labels = len(rules.longest)
    leaves = np.full((length, labels), -np.inf)
    leaves[positions, words.symbols] = words.logp - sums.shift[positions]
    least = total + (np.log(threshold) if threshold else -np.inf)
    room, counts = 64 * length, (-1, -1)
    while counts[0] < 0:
        room *= 4
        forest = Forest(np.empty(room, NODE), np.empty(room, EDGE))
        scratch = _Scratch(
            np.zeros((length, length + 1, 2), np.int64),
            np.empty((room, 2), np.int32),
            np.empty(room),
            np.empty(labels),
            np.empty(labels),
            np.empty(labels, np.int64),
            np.empty(labels, np.int64),
            np.zeros(3, np.int64),
        )
        counts = _fill(rules, *sums[:4], leaves, least, forest, scratch)
    return Forest(forest.nodes[: counts[0]], forest.edges[: counts[1]]) if counts[0] else None


@inline_kernel
def _add(
    forest: Forest,
    sizes: np.ndarray,
    node_of: np.ndarray,
    item: tuple[int, int, int],
    edge: tuple[int, int, int],
    score: float,
) -> None:
    """Add an edge, and its parent if `node_of` has none for its label."""
    label = item[0]
    if sizes[1] == len(forest.edges):
        return
    if node_of[label] < 0:
        node_of[label] = sizes[0]
        node = forest.nodes[sizes[0]]
        node.label, node.start, node.end, node.scale = label, item[1], item[2], score
        sizes[0] += 1
    parent, added = forest.nodes[node_of[label]], forest.edges[sizes[1]]
    parent.scale = max(parent.scale, score)
    added.rule, added.parent, added.left, added.right = edge[0], node_of[label], edge[1], edge[2]
    sizes[1] += 1


@kernel
def _fill(
    rules: LabelRules,
    layout: Layout,
    lane: int,
    charts: tuple[np.ndarray, np.ndarray],
    is_log: bool,
    leaves: np.ndarray,
    least: float,
    forest: Forest,
    scratch: _Scratch,
) -> tuple[int, int]:
    """The counts of nodes and edges: -1 if out of room, 0 if there is no parse."""
    bounds, tops, weights, needed, within, node_of, layers, sizes = scratch
    (length, labels), binary, upward, nodes = leaves.shape, rules.binary, rules.upward, forest.nodes
    least_product = least if is_log else np.exp(least)
    for width in range(1, length + 1):
        for start in range(length - width + 1):
            end, at = start + width, layout.row[width] + start * layout.group + lane
            is_open = False
            for label in range(labels):
                needed[label], node_of[label], layers[label] = np.inf, -1, 0
                if width <= rules.longest[label]:
                    slot = layout.base[label] + at
                    below, above = charts[0][slot], charts[1][slot]
                    if (below + above if is_log else below * above) > least_product:
                        within[label] = below if is_log else np.log(below)
                        needed[label], is_open = least - (above if is_log else np.log(above)), True
            if not is_open:
                continue

            first = sizes[0]
            for label in range(labels if width == 1 else 0):
                if leaves[start, label] > needed[label]:
                    item = (label, start, end)
                    _add(forest, sizes, node_of, item, (WORD, -1, -1), leaves[start, label])
            for split in range(start + 1, end):
                for left in range(bounds[start, split, 0], bounds[start, split, 1]):
                    for right in range(bounds[split, end, 0], bounds[split, end, 1]):
                        pair = rules.pair_at[tops[left, 1], tops[right, 1]]
                        if pair < 0:
                            continue
                        for entry in range(binary.first[pair], binary.first[pair + 1]):
                            label = int64(binary.target[entry])
                            score = weights[left] + weights[right] + binary.weight[entry]
                            if score > needed[label]:
                                rule = int64(binary.rule[entry])
                                edge = (rule, int64(tops[left, 0]), int64(tops[right, 0]))
                                _add(forest, sizes, node_of, (label, start, end), edge, score)

            low = first
            for _ in range(MAX_CHAIN):
                high = sizes[0]
                for child in range(low, high):
                    node_of[nodes[child].label] = -1
                for child in range(low, high):
                    source = nodes[child].label
                    for entry in range(upward.first[source], upward.first[source + 1]):
                        label = int64(upward.target[entry])
                        score = nodes[child].scale + upward.weight[entry]
                        if score > needed[label]:
                            edge = (rules.first_unary + int64(upward.rule[entry]), child, -1)
                            _add(forest, sizes, node_of, (label, start, end), edge, score)
                low = high

            last = sizes[0]
            for node in range(first, last):
                layers[nodes[node].label] += 1
                node_of[nodes[node].label] = -1
            is_whole = width == length
            bounds[start, end, 0] = sizes[2]
            for node in range(first, last):
                label, top = int64(nodes[node].label), node
                if is_whole and label != rules.start:
                    continue
                is_new = node_of[label] < 0
                if layers[label] > 1 or is_whole:
                    edge = (SAME, node, -1)
                    _add(forest, sizes, node_of, (label, start, end), edge, nodes[node].scale)
                    top = node_of[label]
                if is_new and sizes[1] < len(forest.edges):
                    tops[sizes[2], 0], tops[sizes[2], 1], weights[sizes[2]] = (
                        top,
                        label,
                        within[label],
                    )
                    sizes[2] += 1
            bounds[start, end, 1] = sizes[2]
            if sizes[1] == len(forest.edges):
                return -1, -1
    return (sizes[0], sizes[1]) if bounds[0, length, 1] > bounds[0, length, 0] else (0, 0)
