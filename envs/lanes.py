"""Stepping one chart or many in a single compiled call.

Numba takes microseconds to unpack a tuple of thirty arrays, so each chart's is unpacked once, into
a typed list. Only these kernels touch the list, since its own methods compile in every process.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import config
from numba.typed import List
from numba.typed.listobject import _list_getitem_borrowed

from ..core.kernels import allocating_kernel, kernel
from .batch import Batch
from .chart import Chart
from .rules import RuleIndex
from .window import NEEDS_ROOM, View, Window, act, write_view

Lanes = Any  # a typed list of `Lane`
# Gives a status and the item. Plain indexing would count a reference to each of its arrays.
_borrow: Any = (lambda items, k: (0, items[k])) if config.DISABLE_JIT else _list_getitem_borrowed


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


@kernel
def step_one(
    lanes: Lanes,
    action: int,
    candidates: np.ndarray,
    progress: np.ndarray,
    mask: np.ndarray,
) -> tuple[int, int, int]:
    """Returns the event, and all pops and pushes."""
    lane = _borrow(lanes, np.int64(0))[1]
    chart, window = lane.chart, lane.window
    event = act(chart, lane.rules, lane.batch, lane.weights, window, action)
    if event != NEEDS_ROOM:
        write_view(chart, window, View(candidates, progress, mask))
    return event, chart.status[0].pops, chart.status[0].pushes


@kernel
def step_all(
    lanes: Lanes, actions: np.ndarray, view: View, out: np.ndarray
) -> None:
    """The same for every lane, into the rows of `view` and the columns of `out`."""
    for index in range(len(actions)):
        lane = _borrow(lanes, index)[1]
        chart, window = lane.chart, lane.window
        out[0, index] = act(chart, lane.rules, lane.batch, lane.weights, window, actions[index])
        out[1, index], out[2, index] = chart.status[0].pops, chart.status[0].pushes
        if out[0, index] != NEEDS_ROOM:
            own = View(view.candidates[index], view.progress[index], view.action_mask[index])
            write_view(chart, window, own)
