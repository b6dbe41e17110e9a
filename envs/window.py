"""The window: the best few waiting items, kept in order beside the heap, and what agents see."""

from typing import NamedTuple

import numpy as np

from ..core.kernels import float32, inline_kernel, int32, int64, kernel, record, uint32, uint64
from ..core.numba_compat import IS_INTERPRETED
from ..core.simd.vectors import VECTOR_BYTES, load, store
from ..engine.agenda import best_waiting, insert, outranks, remove_top
from ..engine.batch import Batch
from ..engine.chart import Chart
from ..engine.features import item_features
from ..engine.rules import RuleIndex
from ..engine.steps import pop
from ..engine.weights import FEATURES

LIMIT = 10.0  # observations are clipped to this size

# The priority's own features that a candidate shows, and what each is divided by.
# They are written out, since `-v0` must not change when the engine gains a feature.
_ITEM = ("inside", "below", "span", "prior", "previous_tag", "next_tag", "bound")
DIVISORS = dict.fromkeys(_ITEM, 5.0) | {"width": 20.0, "log_width": 2.0}
SHOWN = (
    *_ITEM, "touches_beginning", "touches_end", "width", "relative_width", "log_width", "one_word",
    "starts_with_punctuation", "ends_with_punctuation", "holds_comma", "holds_other_punctuation",
    "unbalanced_brackets",
    *(
        f"{word}_is_{case}" for word in ("first", "previous", "next")
        for case in ("lower", "title", "upper", "digit", "symbol")
    ),
)  # fmt: skip
CANDIDATE_FEATURES = (
    "behind_first",  # its priority, less the first candidate's
    "behind_span",  # less the best that was pushed over its span
    "age",
    "priority",
    "reopens",  # its item has been popped before
    "improvement",  # over the item's previous push
    "is_unary",
    *SHOWN,
)
PROGRESS_FEATURES = (
    "log_length",
    "log_pops_a_word",
    "log_pushes_a_word",
    "budget_spent",
    "spans_touched",
    "widest_popped",
    "first_priority",
    "has_parse",
    "log_overtime",
    "parse_ahead",  # the best parse's priority, less the first candidate's
)
_OWN = len(CANDIDATE_FEATURES) - len(SHOWN)
_LANES = VECTOR_BYTES // 4
# Where the vectors that cover a row begin. The compiler would copy it one number at a time.
_VECTORS = (*range(0, len(CANDIDATE_FEATURES) - _LANES, _LANES), len(CANDIDATE_FEATURES) - _LANES)
_SOURCES = np.array([FEATURES.index(name) for name in SHOWN], np.uint64)
_SCALES = np.array([1 / DIVISORS.get(name, 1.0) for name in SHOWN], np.float32)

PLACE = record([("priority", "f8"), ("push", "i4"), ("row", "i4"), ("cell", "i4"), ("born", "i4")])
TALLY = record(
    [
        ("size", "i8"),  # of the window
        ("budget", "i8"),  # in pops
        ("counted", "i8"),  # the pops behind `widest`
        ("widest", "i8"),
    ]
)


class Window(NamedTuple):
    tally: np.ndarray  # TALLY (1,)
    places: np.ndarray  # PLACE (size,), best first. Those not in use hold the free rows.
    rows: np.ndarray  # float32 (size, features): what does not change while an item waits


class View(NamedTuple):
    """An observation's arrays."""

    candidates: np.ndarray  # float32 (size, features)
    progress: np.ndarray  # float32
    action_mask: np.ndarray  # int8 (size + 1,)


def new_window(size: int, features: int = len(CANDIDATE_FEATURES)) -> Window:
    places = np.zeros(size, PLACE)
    places["row"] = np.arange(size)
    return Window(np.zeros(1, TALLY), places, np.zeros((size, features), np.float32))


def new_view(size: int, *batch: int) -> View:
    return View(
        np.empty((*batch, size, len(CANDIDATE_FEATURES)), np.float32),
        np.empty((*batch, len(PROGRESS_FEATURES)), np.float32),
        np.empty((*batch, size + 1), np.int8),
    )


@inline_kernel
def _clip(value: float) -> float:
    return min(max(float32(value), float32(-LIMIT)), float32(LIMIT))


@inline_kernel
def _describe(chart: Chart, rules: RuleIndex, batch: Batch, push: int, row: np.ndarray) -> None:
    item = chart.pushes[push]
    item_features(chart, rules, batch, push, chart.scratch)
    for column in range(len(_SOURCES)):
        row[_OWN + column] = _clip(chart.scratch[_SOURCES[column]] * _SCALES[column])
    row[3] = _clip(item.priority / 10)
    row[4] = max(item.entry[0], item.entry[1]) >= 0
    row[5] = _clip(item.inside - chart.pushes[item.replaces].inside) if item.replaces >= 0 else 0.0
    row[6] = item.left >= 0 and item.right < 0


@inline_kernel
def take_out(window: Window, push: int) -> None:
    """Take a push out of the window, if it is there."""
    places, tally = window.places, window.tally[0]
    for place in range(uint64(tally.size)):
        if places[place].push == push:
            row = places[place].row
            tally.size -= 1
            for later in range(place, uint64(tally.size)):
                places[later] = places[later + uint64(1)]
            places[tally.size].row = row
            return


@inline_kernel
def take_out_replaced(chart: Chart, window: Window) -> None:
    for new in range(chart.status[0].admitted, chart.status[0].pushes):
        if chart.pushes[new].replaces >= 0:
            take_out(window, chart.pushes[new].replaces)


@inline_kernel
def requeue(chart: Chart, push: int, rank: float) -> None:
    """Put a push back on the heap, as if its priority were `rank`."""
    item = chart.pushes[push]
    priority, item.priority = item.priority, rank
    insert(chart, push)
    item.priority = priority


@inline_kernel
def admit(chart: Chart, window: Window) -> tuple[int, int]:
    """Move the heap's best to the window if it belongs there. Returns its push and row, or -1s."""
    tally, places = window.tally[0], window.places
    push = best_waiting(chart)
    if push < 0:
        return -1, -1
    item, rank = chart.pushes[push], chart.heap[0].priority
    if tally.size == len(places) and not outranks(rank, push, places[tally.size - 1]):
        return -1, -1
    remove_top(chart)
    if tally.size == len(places):
        tally.size -= 1
        requeue(chart, int64(places[tally.size].push), places[tally.size].priority)
    place, row = tally.size, places[tally.size].row
    while place and outranks(rank, push, places[place - 1]):
        places[place] = places[place - 1]
        place -= 1
    entry = places[place]
    entry.priority, entry.push, entry.row = rank, push, row
    entry.cell, entry.born = item.cell, item.born
    tally.size += 1
    return int64(push), int64(row)


@kernel
def refill(chart: Chart, rules: RuleIndex, batch: Batch, window: Window) -> None:
    """Drop what was replaced, and trade with the heap until the window has the best."""
    take_out_replaced(chart, window)
    while True:
        push, row = admit(chart, window)
        if push < 0:
            break
        _describe(chart, rules, batch, push, window.rows[row])


@kernel
def write_progress(chart: Chart, window: Window, first: int, out: np.ndarray) -> None:
    """`first` is the best waiting push, or -1."""
    status, tally = chart.status[0], window.tally[0]
    for step in range(tally.counted, status.pops):
        popped = chart.pushes[chart.popped[step]]
        tally.widest = max(tally.widest, popped.end - popped.start)
    tally.counted = status.pops
    length, pops = float32(status.length), float32(status.pops)
    top = chart.pushes[first].priority if first >= 0 else -10 * LIMIT
    out[0] = np.log(length) / 2
    out[1] = _clip(np.log(1 + pops / length) / 2)
    out[2] = _clip(np.log(1 + float32(status.pushes) / length) / 3)
    out[3] = pops / tally.budget
    out[4] = 2 * status.cells / (length * (length + 1))
    out[5] = tally.widest / length
    out[6] = _clip(top / 10)
    out[7] = out[8] = out[9] = 0.0
    if status.goal >= 0:
        out[7] = 1.0
        out[8] = _clip(np.log((pops + 1) / float32(status.pops_at_first_parse + 1)))
        out[9] = _clip((chart.pushes[status.goal].priority - top) / 5)


@kernel
def write_view(chart: Chart, window: Window, view: View) -> None:
    size, places, pops = window.tally[0].size, window.places, chart.status[0].pops
    for place in range(uint64(len(places))):
        out, entry = view.candidates[place], places[place]
        view.action_mask[place] = place < size
        if place >= size:
            for column in range(len(CANDIDATE_FEATURES)):
                out[column] = 0.0
            continue
        row = window.rows[uint32(entry.row)]
        if IS_INTERPRETED:
            np.copyto(out, row)
        else:
            for column in _VECTORS:
                store(out, column, load(row, column))
        out[0] = _clip((entry.priority - places[0].priority) * 0.5)
        out[1] = _clip((entry.priority - chart.cells[uint32(entry.cell)].top) * 0.5)
        age = float32(pops - entry.born)
        out[2] = age / (age + float32(32))
    view.action_mask[len(places)] = chart.status[0].goal >= 0 or size == 0
    write_progress(chart, window, int64(places[0].push) if size else -1, view.progress)


# What a step comes to.
GOING, ENDED, NEEDS_ROOM = range(3)
LOOK = -1  # an action that does nothing; -2 - p pops push p


@kernel
def act(
    chart: Chart, rules: RuleIndex, batch: Batch, weights: np.ndarray, window: Window, action: int
) -> int:
    """Take an action. A masked one pops the first candidate."""
    status, tally = chart.status[0], window.tally[0]
    if action != LOOK:
        if tally.size == 0 or (action == len(window.places) and status.goal >= 0):
            return ENDED
        push = -2 - action
        if action >= 0:
            push = int64(window.places[action if action < tally.size else 0].push)
        take_out(window, int32(push))
        pop(chart, rules, batch, weights, push)
        if status.full:
            return NEEDS_ROOM
    refill(chart, rules, batch, window)
    return ENDED if tally.size == 0 or status.pops >= tally.budget else GOING
