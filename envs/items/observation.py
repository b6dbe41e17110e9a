"""What an agent sees. The order of every list here is part of the environments' versions."""

import numpy as np
from gymnasium import spaces

from ...core.kernels import float32, inline_kernel, uint32, uint64
from ...core.numba_compat import IS_INTERPRETED
from ...core.simd.vectors import VECTOR_BYTES, load, store
from ...engine.agenda import effort_features, stop_priority
from ...engine.batch import Batch
from ...engine.features import item_features
from ...engine.weights import FEATURES
from ...grammar import Grammar
from ..window import DIVISORS, SHOWN
from .state import ItemState, ItemView, Sentence

LIMIT = 100.0  # features are clipped to this size
PASSED = -1e12  # items that were passed over rank below this, in the order of their passing

ITEM_FIELDS = ("label", "symbol", "start", "split", "end", "left_label", "right_label")
# Each feature, and what it is divided by.
_OWN = {
    "priority": 10.0,  # under the order
    "span_score": 5.0,  # the model's log-odds for the labelled span
    "reopens": 1.0,  # the item has been popped before, with a worse derivation
    "behind_span": 5.0,  # its priority, less the best that was pushed over its span
    "behind_label": 5.0,  # less the best with its span and label
    "was_passed": 1.0,
    "span_pops": 1.0,  # count / (count + 2) of the pops over its span
    "crossings": 1.0,  # the same of the popped spans that cross it
}
_WEIGHED = {name: DIVISORS.get(name, 1.0) for name in SHOWN} | {"unigram": 100.0}
ITEM_FEATURES = (*_OWN, *_WEIGHED)
ITEM_UNITS = (*_OWN.values(), *_WEIGHED.values())
SEARCH_FEATURES = (
    "log_length",
    "budget_spent",
    "log_pops_a_word",
    "log_pushes_a_word",
    "widest_popped",
    "has_more",
    "last_priority",  # of the last pop, in `AgendaScore-v0` as the agent gave it
    "has_parse",
    "log_overtime",
    "parse_priority",  # these two are the order's, over 10
    "stop_priority",
)

_COLUMNS, _FIELDS, _FIRST_WEIGHED = len(ITEM_FEATURES), len(ITEM_FIELDS), len(_OWN)
_LANES = VECTOR_BYTES // 4
_VECTORS = (*range(0, _COLUMNS - _LANES, _LANES), _COLUMNS - _LANES)
_SOURCES = np.array([FEATURES.index(name) for name in _WEIGHED], np.uint64)
_SCALES = np.array([1 / unit for unit in _WEIGHED.values()], np.float32)


def observation_space(grammar: Grammar, length: int, window: int, actions: int) -> spaces.Dict:
    def ids(most: int | np.ndarray, *shape: int, dtype: type = np.int32) -> spaces.Box:
        return spaces.Box(0, np.broadcast_to(most, shape), shape, dtype)

    labels = len(grammar.labels)
    most = np.array([labels, len(grammar.symbols), length, length, length, labels, labels])
    return spaces.Dict(
        words=ids(len(grammar.lexicon.vocabulary), length),
        tags=ids(labels, length),
        items=ids(most, window, _FIELDS),
        features=spaces.Box(-LIMIT, LIMIT, (window, _COLUMNS), np.float32),
        chart=ids(labels, length, length + 1, dtype=np.int16),
        progress=spaces.Box(-LIMIT, LIMIT, (len(SEARCH_FEATURES),), np.float32),
        action_mask=spaces.MultiBinary(actions),
    )


def new_view(count: int, length: int, window: int, actions: int) -> ItemView:
    return ItemView(
        np.empty((count, length), np.int32),
        np.empty((count, length), np.int32),
        np.empty((count, window, _FIELDS), np.int32),
        np.empty((count, window, _COLUMNS), np.float32),
        np.empty((count, length, length + 1), np.int16),
        np.empty((count, len(SEARCH_FEATURES)), np.float32),
        np.empty((count, actions), np.int8),
    )


@inline_kernel
def _clip(value: float) -> float:
    return min(max(float32(value), float32(-LIMIT)), float32(LIMIT))


@inline_kernel
def _saturated(count: int) -> float:
    return float32(count) / float32(count + 2)


@inline_kernel
def describe(state: ItemState, batch: Batch, push: int, row: int) -> None:
    """Write what does not change while an item waits."""
    chart, label_of = state.chart, state.rules.label_of
    item, features, fields = chart.pushes[push], state.window.rows[row], state.fields[row]
    label = label_of[item.symbol]
    fields[0], fields[1], fields[2] = label + 1, item.symbol + 1, item.start
    fields[3], fields[4], fields[5], fields[6] = item.end, item.end, 0, 0
    if item.left >= 0:
        fields[3] = chart.pushes[item.left].end
        fields[5] = label_of[chart.pushes[item.left].symbol] + 1
    if item.right >= 0:
        fields[6] = label_of[chart.pushes[item.right].symbol] + 1
    item_features(chart, state.rules, batch, push, chart.scratch)
    for column in range(len(_SOURCES)):
        features[_FIRST_WEIGHED + column] = _clip(chart.scratch[_SOURCES[column]] * _SCALES[column])
    features[0] = _clip(item.priority / 10)
    features[1] = _clip(chart.span_scores[item.cell, label] / 5)
    features[2] = max(item.entry[0], item.entry[1]) >= 0


@inline_kernel
def _write_items(state: ItemState, items: np.ndarray, features: np.ndarray) -> None:
    chart, window = state.chart, state.window
    size = window.tally[0].size
    for place in range(uint64(size)):
        entry, out = window.places[place], features[place]
        row, fields = window.rows[uint32(entry.row)], state.fields[uint32(entry.row)]
        for column in range(_FIELDS):
            items[place, column] = fields[column]
        if IS_INTERPRETED:
            np.copyto(out, row)
        else:
            for column in _VECTORS:
                store(out, column, load(row, column))
        priority, cell = 10 * row[0], uint32(entry.cell)
        span = state.spans[uint32(fields[2] * state.stride + fields[4])]
        out[3] = _clip((priority - chart.cells[cell].top) * 0.2)
        out[4] = _clip((priority - chart.blocks[cell, uint32(fields[0] - 1)].top) * 0.2)
        out[5] = entry.priority < PASSED
        out[6], out[7] = _saturated(span.pops), _saturated(span.crossings)
    for place in range(uint64(size), uint64(len(items))):
        for column in range(_FIELDS):
            items[place, column] = 0
        for column in range(_COLUMNS):
            features[place, column] = 0.0


@inline_kernel
def _write_progress(state: ItemState, out: np.ndarray) -> None:
    chart, tally = state.chart, state.tally[0]
    status = chart.status[0]
    length, spent = float32(status.length), tally.pops if tally.is_scoring else tally.steps
    out[0] = np.log(length) / 2
    out[1] = _clip(spent / (tally.budget * length))
    out[2] = np.log(1 + float32(tally.pops) / length) / 2
    out[3] = np.log(1 + float32(tally.pushes) / length) / 3
    out[4] = tally.widest / length
    out[5] = tally.has_more
    out[6] = _clip(tally.last_priority)
    out[7] = out[8] = out[9] = out[10] = 0.0
    if status.goal >= 0:
        out[7] = 1.0
        out[8] = effort_features(status.pops, status.pops_at_first_parse, status.length)[0]
        out[9] = _clip(chart.pushes[status.goal].priority / 10)
        out[10] = _clip(stop_priority(chart, state.weights) / 10)


@inline_kernel
def _write_mask(state: ItemState, mask: np.ndarray) -> None:
    size, window = state.window.tally[0].size, len(state.window.places)
    tally, has_parse = state.tally[0], state.chart.status[0].goal >= 0
    for place in range(window):
        mask[place] = place < size
    if not tally.is_scoring:
        for place in range(window):
            mask[window + place] = place < size
        mask[2 * window] = tally.has_more
    mask[len(mask) - 1] = has_parse or size == 0


@inline_kernel
def write_view(state: ItemState, sentence: Sentence, view: ItemView, index: int) -> None:
    """Write row `index` of a view whose charts are flat."""
    words, tags, chart = view.words[index], view.tags[index], view.chart[index]
    for position in range(len(words)):
        words[position] = tags[position] = 0
    for position in range(len(sentence.words)):
        words[position] = sentence.words[position] + 1
        tags[position] = sentence.batch.boundaries[position].tag + 1
    top_label = state.top_label
    for span in range(uint64(len(chart))):
        chart[span] = top_label[span]
    _write_items(state, view.items[index], view.features[index])
    _write_progress(state, view.progress[index])
    _write_mask(state, view.action_mask[index])
