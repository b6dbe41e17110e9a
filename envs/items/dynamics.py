"""What actions do, and the one compiled call that steps any number of charts."""

from typing import Any

import numpy as np

from ...core.kernels import allocating_kernel, inline_kernel, int32, int64
from ...core.numba_compat import borrow
from ...engine.agenda import (
    EMPTIED,
    OUT_OF_POPS,
    STOPPED,
    best_waiting,
    remove_top,
    stop_priority,
)
from ...engine.chart import NODES_FULL, WAITING
from ...engine.derivation import read_nodes
from ...engine.restarts import first_attempt, restart
from ...engine.steps import pop
from ..reward import node_accuracy
from ..window import ENDED, GOING, NEEDS_ROOM, admit, requeue, take_out, take_out_replaced
from .observation import PASSED, describe, write_view
from .state import ItemState, ItemView, Sentence

DROP = -1.0  # as a priority in `AgendaScore-v0`
LOOK = np.nan  # as the first number of an action: do nothing

# The engine's next move: a push to pop, one of these, or `_END - ending`. Only `_step_all` makes
# moves, since every function that calls the engine compiles all of it again.
_WAIT, _SHOW, _SHOW_FIRST, _END = -1, -2, -3, -4


@inline_kernel
def _clear(state: ItemState, sentence: Sentence) -> None:
    """Forget the pops, as the engine does at the start of every attempt."""
    tally = state.tally[0]
    state.window.tally[0].size = tally.scored = tally.shown = tally.widest = tally.found = 0
    for span in range(len(state.top_label)):
        state.top_label[span] = 0
    for span in range(len(sentence.words) * state.stride):
        state.spans[span].pops = state.spans[span].crossings = 0
    for span in range(len(sentence.gold_spans)):
        state.is_found[span] = False


@inline_kernel
def _note_pop(state: ItemState, sentence: Sentence, push: int) -> None:
    chart, tally, stride, gold = state.chart, state.tally[0], state.stride, sentence.gold_spans
    item = chart.pushes[push]
    start, end, label = int64(item.start), int64(item.end), state.rules.label_of[item.symbol]
    tally.widest = max(tally.widest, end - start)
    tally.last_priority = item.priority if tally.is_scoring else item.priority / 10
    state.top_label[start * stride + end] = label + 1
    state.spans[start * stride + end].pops += 1
    if state.spans[start * stride + end].pops == 1:
        for inner in range(start + 1, end):
            for before in range(start):
                state.spans[before * stride + inner].crossings += 1
            for after in range(end + 1, len(sentence.words) + 1):
                state.spans[inner * stride + after].crossings += 1
    for span in range(len(gold)):
        if gold[span, 1] == start and gold[span, 2] == end and gold[span, 0] == label:
            tally.found += not state.is_found[span]
            state.is_found[span] = True


@inline_kernel
def _show(state: ItemState, sentence: Sentence) -> None:
    """Fill the window: with the next pushes to score, or with the head of the agenda."""
    chart, window, tally = state.chart, state.window, state.tally[0]
    status, count = chart.status[0], window.tally[0]
    if tally.is_scoring:
        count.size, tally.scored = 0, tally.shown
    else:
        take_out_replaced(chart, window)
        for new in range(status.admitted, status.pushes):
            chart.pushes[new].priority = max(chart.pushes[new].priority, PASSED)
    while True:
        if tally.is_scoring:
            while tally.shown < status.pushes and chart.pushes[tally.shown].died != WAITING:
                tally.shown += 1
            if tally.shown == status.pushes or count.size == len(window.places):
                break
            push, row, entry = tally.shown, count.size, window.places[count.size]
            entry.priority, entry.push, entry.row = 0.0, push, row
            entry.cell = chart.pushes[push].cell
            count.size, tally.shown = row + 1, push + 1
        else:
            push, row = admit(chart, window)
            if push < 0:
                break
        describe(state, sentence.batch, push, row)
    tally.has_more = tally.shown < status.pushes if tally.is_scoring else best_waiting(chart) >= 0
    if count.size == 0 or not tally.is_scoring:
        tally.scored = status.pushes


@inline_kernel
def _choose(state: ItemState, action: int) -> int:
    """The move for an action of `AgendaParse-v1`."""
    chart, window, tally = state.chart, state.window, state.tally[0]
    status, size, width = chart.status[0], window.tally[0].size, len(window.places)
    if size == 0 or (action == 2 * width + 1 and status.goal >= 0):
        return _END - STOPPED
    if action == 2 * width and tally.has_more:
        for place in range(size):
            tally.passed += 1
            requeue(chart, int64(window.places[place].push), PASSED - tally.passed)
        window.tally[0].size = 0
        return _SHOW
    is_drop = width <= action < width + size
    push = window.places[action - width if is_drop else action if action < size else 0].push
    take_out(window, int32(push))
    if is_drop:
        chart.pushes[push].died = status.pops
    return _SHOW if is_drop else int64(push)


@inline_kernel
def _score(state: ItemState, action: np.ndarray) -> int:
    """The same for `AgendaScore-v0`."""
    chart, window = state.chart, state.window
    for place in range(window.tally[0].size):
        item = chart.pushes[window.places[place].push]
        item.priority = action[place]
        if action[place] <= DROP:
            item.died = chart.status[0].pops
            state.tally[0].dropped += 1
    return _SHOW


@inline_kernel
def _next_move(state: ItemState, last_move: int) -> int:
    """With nothing to score, it pops and ends just as `pop_greedily` does."""
    chart, tally, size = state.chart, state.tally[0], state.window.tally[0].size
    status = chart.status[0]
    if last_move == _SHOW_FIRST:
        return _WAIT
    if not tally.is_scoring:
        if tally.steps >= tally.budget * status.length:
            return _END - STOPPED
        return _WAIT if size else _END - EMPTIED
    # Once there is a parse, the agent may think anew about stopping after every pop.
    if size or (last_move != _SHOW and status.goal >= 0):
        return _WAIT
    push = best_waiting(chart)
    if push < 0:
        return _END - EMPTIED
    if status.goal >= 0 and chart.pushes[push].priority <= state.log[tally.played - 1]:
        return _END - STOPPED
    if status.pops >= status.max_pops or status.work < 0:
        return _END - OUT_OF_POPS
    if tally.prunes:
        status.floor = max(status.floor, stop_priority(chart, state.weights))
    remove_top(chart)
    return push


@inline_kernel
def _conclude(state: ItemState, sentence: Sentence, action_size: int) -> int:
    """Count the costs, score the tree if the episode has ended, and say what the step came to."""
    chart, tally = state.chart, state.tally[0]
    status = chart.status[0]
    if tally.is_cramped and status.full & ~NODES_FULL:
        tally.has_ended, status.full = True, 0
    tally.pops = status.earlier_pops + status.pops
    tally.pushes = status.earlier_pushes + tally.scored - tally.dropped
    if tally.has_ended and not status.full and read_nodes(chart, state.rules, sentence.batch):
        for by_recall in (False, True):
            accuracy = node_accuracy(
                chart.nodes[: status.nodes], sentence.answers, int64(0), by_recall
            )
            tally.f1, tally.recall = tally.f1 if by_recall else accuracy, accuracy
    if status.full or tally.logged + action_size > len(state.log):
        return NEEDS_ROOM
    return ENDED if tally.has_ended else GOING


@inline_kernel
def _step_all(
    states: Any, sentences: Any, first: int, actions: np.ndarray, view: ItemView, out: np.ndarray
) -> None:
    """For each chart, log the action, and then play all that is logged and not yet played."""
    size = actions.shape[1]
    for row in range(len(actions)):
        state, sentence = borrow(states, first + row)[1], borrow(sentences, first + row)[1]
        chart, rules, batch, weights = state.chart, state.rules, sentence.batch, state.weights
        tally, move = state.tally[0], int64(_WAIT)
        if not np.isnan(actions[row, 0]):
            for number in range(size):
                state.log[tally.logged + number] = actions[row, number]
            tally.logged += size
        if tally.played < 0:
            first_attempt(chart, rules, batch, weights, int64(0), tally.budget)
            tally.played = tally.has_ended = tally.steps = tally.passed = tally.dropped = 0
            tally.last_priority, move = 0.0, int64(_SHOW_FIRST)
            _clear(state, sentence)
        while not (chart.status[0].full or tally.has_ended):
            if move == _WAIT:
                if tally.played == tally.logged:
                    break
                action = state.log[tally.played : tally.played + size]
                tally.played, tally.steps = tally.played + size, tally.steps + 1
                move = (
                    _score(state, action) if tally.is_scoring else _choose(state, int64(action[0]))
                )
            if move >= 0:
                _note_pop(state, sentence, move)
                pop(chart, rules, batch, weights, move)
            elif move <= _END:
                # Where the order's own thresholds left no parse, begin again as the parser would.
                if not restart(chart, rules, batch, weights, tally.budget, _END - move):
                    tally.has_ended = True
                    break
                _clear(state, sentence)
            _show(state, sentence)
            move = int64(_next_move(state, move))
        event = _conclude(state, sentence, size)
        if event != NEEDS_ROOM:
            write_view(state, sentence, view, row)
        out[0, row], out[1, row], out[2, row] = event, tally.pops, tally.pushes
        out[3, row], out[4, row] = tally.found, max(len(sentence.gold_spans), 1)


@allocating_kernel
def step(
    states: Any, sentences: Any, first: int, actions: np.ndarray, view: ItemView, out: np.ndarray
) -> None:
    """Act in the charts from `first` on. The rows of `out` get the events, pops and pushes, the
    gold spans found, and all the gold spans.
    """
    _step_all(states, sentences, first, actions, view, out)


@allocating_kernel
def copy_first(source: Any, items: Any, index: int) -> None:
    """From one typed list to another, which spares unpacking the item again."""
    items[index] = source[0]
