"""Stepping one chart or many in a single compiled call.

Numba takes microseconds to unpack a tuple of thirty arrays, so each chart's is unpacked once, into
a typed list. Only these kernels touch the list, since its own methods compile in every process.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.typed import List

from ..core.kernels import allocating_kernel, inline_kernel
from ..core.numba_compat import borrow
from ..engine.batch import Batch
from ..engine.chart import Chart
from ..engine.rules import RuleIndex
from .window import NEEDS_ROOM, View, Window, act, write_view

EnvStates = Any  # a typed list of `EnvState`


class EnvState(NamedTuple):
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
def _put(items: Any, index: int, item: Any) -> None:
    items[index] = item


class Slots:
    """The typed lists that one kernel call steps. Each episode keeps its own place up to date,
    so that no call on a single environment can leave a vector environment with stale arrays.
    """

    def __init__(self, count: int) -> None:
        self.count = count
        self.states: Any = None
        self.sentences: Any = None  # for the environments that keep them apart from their charts

    def put(self, index: int, state: Any) -> None:
        if self.states is None:
            self.states = repeated(state, self.count)
        else:
            _put(self.states, index, state)


@inline_kernel
def _step(states: EnvStates, index: int, action: int, view: View) -> tuple[int, int, int]:
    state = borrow(states, index)[1]
    event = act(state.chart, state.rules, state.batch, state.weights, state.window, action)
    if event != NEEDS_ROOM:
        write_view(state.chart, state.window, view)
    return event, state.chart.status[0].pops, state.chart.status[0].pushes


@allocating_kernel
def step_one(
    states: EnvStates,
    index: int,
    action: int,
    candidates: np.ndarray,
    progress: np.ndarray,
    mask: np.ndarray,
) -> tuple[int, int, int]:
    """Act in one chart, and write its view. Returns the event, and all pops and pushes."""
    return _step(states, index, action, View(candidates, progress, mask))


@allocating_kernel
def step_all(states: EnvStates, actions: np.ndarray, view: View, out: np.ndarray) -> None:
    """The same for every chart, into the rows of `view` and the columns of `out`."""
    for index in range(len(actions)):
        own = View(view.candidates[index], view.progress[index], view.action_mask[index])
        out[0, index], out[1, index], out[2, index] = _step(states, index, actions[index], own)
