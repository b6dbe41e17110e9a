"""Stepping one chart or many in a single compiled call.

Numba takes microseconds to unpack a tuple of thirty arrays, so each chart's is unpacked once, into
a typed list. Only these kernels touch the list, since its own methods compile in every process.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.typed import List

from ..core.kernels import allocating_kernel
from .batch import Batch
from .chart import Chart
from .rules import RuleIndex
from .window import NEEDS_ROOM, View, Window, act, write_view

Lanes = Any  # a typed list of `Lane`


class Lane(NamedTuple):
    chart: Chart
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


@allocating_kernel
def step_one(
    lanes: Lanes,
    rules: Any,
    action: int,
    candidates: np.ndarray,
    progress: np.ndarray,
    mask: np.ndarray,
) -> tuple[int, int, int]:
    """`rules` is a typed list of one `RuleIndex`. Returns the event, and all pops and pushes."""
    chart, batch, weights, window = lanes[0]
    event = act(chart, rules[0], batch, weights, window, action)
    if event != NEEDS_ROOM:
        write_view(chart, window, View(candidates, progress, mask))
    return event, chart.status[0].pops, chart.status[0].pushes


@allocating_kernel
def step_all(
    lanes: Lanes, rules: RuleIndex, actions: np.ndarray, view: View, out: np.ndarray
) -> None:
    """The same for every lane, into the rows of `view` and the columns of `out`."""
    for index in range(len(lanes)):
        chart, batch, weights, window = lanes[index]
        out[0, index] = act(chart, rules, batch, weights, window, actions[index])
        out[1, index], out[2, index] = chart.status[0].pops, chart.status[0].pushes
        if out[0, index] != NEEDS_ROOM:
            own = View(view.candidates[index], view.progress[index], view.action_mask[index])
            write_view(chart, window, own)
