"""The oracle: the derivation that it aims for, and its action in any state."""

from typing import Any

import numpy as np
from nltk import Tree

from ...core.kernels import allocating_kernel, inline_kernel
from ...core.numba_compat import borrow
from ...engine.batch import Batch
from ...engine.chart import WAITING, Chart, Workspace
from ...engine.greedy import search
from ...engine.rules import RuleIndex, rule_index
from ...engine.spans import SpanTables
from ...engine.weights import weight_vector
from ...grammar import Grammar
from .dynamics import DROP
from .observation import LIMIT
from .state import ItemState

# The search for the nearest derivable tree, whose span scores come from the gold tree.
_GOLD_BRACKET, _GOLD_NODE, _NOT_GOLD, _CROSSING = 4.0, 2.0, -2.0, -6.0
_NEAREST = {"span": 1.0, "inside": 0.05, "prior": 0.05, "accumulate": 5.0}
_NEAREST |= {"stop_parse": 0.0, "stop_bias": -3.5, "beam": 9.0, "label_beam": 1.0, "margin": 0.5}
_NEAREST_BUDGET = 300


class Targets:
    """Finds the items of a gold tree's best derivation. Where the grammar has none, they are those
    of a derivable tree close to it, so that the oracle always has a way to a parse.
    """

    def __init__(self, grammar: Grammar, unk_threshold: int) -> None:
        self._grammar, self._unk_threshold = grammar, unk_threshold
        self._rules = {*map(tuple, grammar.binary.tolist()), *map(tuple, grammar.unary.tolist())}
        self._space = Workspace(rule_index(grammar))

    def __call__(self, gold: Tree, batch: Batch) -> np.ndarray:
        items = self._grammar.gold_items(gold, self._unk_threshold)
        if not self._is_derivation(items, batch):
            batch = batch._replace(spans=SpanTables(dense=self._scores(gold, batch)))
            items = search(self._space, batch, weight_vector(_NEAREST), 0, _NEAREST_BUDGET).nodes
        return np.array(items, np.int32)

    def _is_derivation(self, items: np.ndarray, batch: Batch) -> bool:
        first = batch.boundaries["first_axiom"].tolist()
        done: list[list[int]] = []
        for symbol, start, end in items[::-1].tolist():
            children = []
            while done and done[-1][2] <= end:
                children.append(done.pop())
            if children:
                is_tiled = sum(child[2] - child[1] for child in children) == end - start
                is_rule = is_tiled and (symbol, *(child[0] for child in children)) in self._rules
            else:
                tags = batch.axiom_symbols[first[start] : first[start + 1]].tolist()
                is_rule = end - start == 1 and symbol in tags
            if not is_rule:
                return False
            done.append([symbol, start, end])
        return done == [[self._grammar.start, 0, len(first) - 1]]

    def _scores(self, gold: Tree, batch: Batch) -> np.ndarray:
        grammar, length = self._grammar, len(batch.boundaries) - 1
        scores = np.full((length, length + 1, len(grammar.labels)), _NOT_GOLD, np.float32)
        labels, starts, ends = grammar.labelled_spans(gold).T
        is_bracket = ~grammar.hidden[labels] & (labels < grammar.phrase_count)
        for start, end in zip(starts[is_bracket], ends[is_bracket], strict=True):
            scores[:start, start + 1 : end] = scores[start + 1 : end, end + 1 :] = _CROSSING
        scores[starts, ends, labels] = np.where(is_bracket, _GOLD_BRACKET, _GOLD_NODE)
        return scores.reshape(length * (length + 1), -1)


@inline_kernel
def _wanted_push(chart: Chart, rules: RuleIndex, item: np.ndarray) -> int:
    """An item's push, if it waits and the item has never been popped; or else -1."""
    symbol, start, end = item[0], item[1], item[2]
    cell, label = chart.cell_at[start * (chart.status[0].length + 1) + end], rules.label_of[symbol]
    if cell < 0 or (label >= rules.phrase_count and end - start > 1):
        return -1
    slot = chart.blocks[cell, label].first_slot
    push = chart.current[slot + symbol - rules.first_symbol[label]] if slot >= 0 else -1
    if push < 0 or chart.pushes[push].died != WAITING:
        return -1
    earlier = chart.pushes[push].replaces
    while earlier >= 0:
        died = chart.pushes[earlier].died
        if died > 0 and chart.popped[died - 1] == earlier:
            return -1
        earlier = chart.pushes[earlier].replaces
    return push


@inline_kernel
def _crosses_target(state: ItemState, row: int) -> bool:
    start, end = state.fields[row, 2], state.fields[row, 4]
    for item in state.target[: state.tally[0].targets]:
        if item[1] < start < item[2] < end or start < item[1] < end < item[2]:
            return True
    return False


@inline_kernel
def _choose(state: ItemState) -> int:
    """Pop a wanted item, or pass until one shows. With none left, stop or do least harm."""
    places, size = state.window.places, state.window.tally[0].size
    best, is_any_waiting = size, False
    for item in state.target[: state.tally[0].targets]:
        push = _wanted_push(state.chart, state.rules, item)
        is_any_waiting |= push >= 0
        for place in range(best if push >= 0 else 0):
            if places[place].push == push:
                best = place
    if best < size:
        return best
    if is_any_waiting:
        return 2 * len(places)
    if size == 0 or state.chart.status[0].goal >= 0:
        return 2 * len(places) + 1
    for place in range(size):
        if not _crosses_target(state, places[place].row):
            return place
    return 0


@inline_kernel
def _score(state: ItemState, out: np.ndarray) -> None:
    """Keep the wanted items, and stop when none is left. With no gold tree, follow the order."""
    places, size, targets = state.window.places, state.window.tally[0].size, state.tally[0].targets
    for place in range(len(places)):
        out[place] = DROP if targets or place >= size else state.window.rows[place, 0] / LIMIT
    out[len(places)] = 0.0 if targets else 1.0
    for item in state.target[: targets if size else 0]:
        push = _wanted_push(state.chart, state.rules, item)
        for place in range(size if push >= places[0].push else 0):
            if places[place].push == push:
                out[place] = 1.0


@inline_kernel
def _act(states: Any, first: int, out: np.ndarray) -> None:
    for row in range(len(out)):
        state = borrow(states, first + row)[1]
        if state.tally[0].is_scoring:
            _score(state, out[row])
        else:
            out[row, 0] = _choose(state)


@allocating_kernel
def oracle_actions(states: Any, first: int, out: np.ndarray) -> None:
    """Write a row for each chart from `first` on."""
    _act(states, first, out)
