"""Stepping one chart or many in a single compiled call.

Numba takes microseconds to unpack a tuple of thirty arrays, so each chart's is unpacked once, into
a typed list. Only these kernels touch the list, since its own methods compile in every process.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.typed import List
from numba.typed.listobject import _list_getitem_borrowed

from ..core.kernels import IS_INTERPRETED, allocating_kernel, inline_kernel, int64
from ..engine.batch import Batch
from ..engine.chart import Chart
from ..engine.rules import RuleIndex
from .window import NEEDS_ROOM, View, Window, act, write_view

Lanes = Any  # a typed list of `Lane`
# Gives a status and the item. Plain indexing would count a reference to each of its arrays.
_borrow: Any = (lambda items, k: (0, items[k])) if IS_INTERPRETED else _list_getitem_borrowed


class Lane(NamedTuple):
    chart: Chart
    rules: RuleIndex
    batch: Batch
    weights: np.ndarray
    window: Window


@allocating_kernel
def repeated(item: Any, count: int) -> Any:
    """A typed list."""
    items = List()
    for _ in range(count):
        items.append(item)
    return items


@allocating_kernel
def put(lanes: Lanes, index: int, lane: Lane) -> None:
    lanes[index] = lane


@inline_kernel
def _step(lanes: Lanes, index: int, action: int, view: View) -> tuple[int, int, int]:
    lane = _borrow(lanes, index)[1]
    event = act(lane.chart, lane.rules, lane.batch, lane.weights, lane.window, action)
    if event != NEEDS_ROOM:
        write_view(lane.chart, lane.window, view)
    return event, lane.chart.status[0].pops, lane.chart.status[0].pushes


@allocating_kernel
def step_one(
    lanes: Lanes, action: int, candidates: np.ndarray, progress: np.ndarray, mask: np.ndarray
) -> tuple[int, int, int]:
    """Act in the first lane, and write its view. Returns the event, and all pops and pushes."""
    return _step(lanes, int64(0), action, View(candidates, progress, mask))


@allocating_kernel
def step_all(lanes: Lanes, actions: np.ndarray, view: View, out: np.ndarray) -> None:
    """The same for every lane, into the rows of `view` and the columns of `out`."""
    for index in range(len(actions)):
        own = View(view.candidates[index], view.progress[index], view.action_mask[index])
        out[0, index], out[1, index], out[2, index] = _step(lanes, index, actions[index], own)
