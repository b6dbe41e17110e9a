"""The greedy agenda: a heap over the engine's log of pushes, and the loop that empties it."""

from typing import Any

import numpy as np

from ..core.kernels import float32, inline_kernel, kernel, uint64
from .batch import Batch
from .chart import WAITING, Chart
from .rules import RuleIndex
from .steps import pop
from .weights import STOP_BIAS, STOP_EFFORT, STOP_OVERTIME, STOP_PARSE

# Why a search ended.
STOPPED, EMPTIED, OUT_OF_POPS, OUT_OF_ROOM = range(4)


@inline_kernel
def outranks(priority: float, push: int, entry: Any) -> bool:
    """Ties go to the earlier push, so that every agenda over the engine pops in one order."""
    return (priority > entry.priority) | (priority == entry.priority) & (push < entry.push)


@inline_kernel
def insert(chart: Chart, push: int) -> None:
    heap, priority = chart.heap, chart.pushes[push].priority
    hole = chart.status[0].heap_size
    chart.status[0].heap_size += 1
    while hole > 0 and outranks(priority, push, heap[uint64(hole - 1 >> 1)]):
        heap[uint64(hole)] = heap[uint64(hole - 1 >> 1)]
        hole = hole - 1 >> 1
    heap[hole].priority, heap[hole].push = priority, push


@inline_kernel
def remove_top(chart: Chart) -> None:
    heap = chart.heap
    chart.status[0].heap_size -= 1
    size = chart.status[0].heap_size
    hole, child = 0, 1
    while child < size:
        sibling = heap[uint64(child + 1)]
        child += outranks(sibling.priority, sibling.push, heap[uint64(child)])
        if outranks(heap[size].priority, heap[size].push, heap[uint64(child)]):
            break
        heap[uint64(hole)] = heap[uint64(child)]
        hole, child = child, 2 * child + 1
    heap[hole] = heap[size]


@inline_kernel
def best_waiting(chart: Chart) -> int:
    """The waiting push of highest priority, or -1. It stays on the heap.

    Pushes that were popped or replaced are dropped only when they surface, which is cheaper
    than tracking where each one is.
    """
    status = chart.status[0]
    for push in range(status.admitted, status.pushes):
        if chart.pushes[push].died == WAITING:
            insert(chart, push)
    status.admitted = status.pushes
    while status.heap_size > 0:
        if chart.pushes[chart.heap[0].push].died == WAITING:
            return chart.heap[0].push
        remove_top(chart)
    return -1


@inline_kernel
def effort_features(pops: int, pops_at_first_parse: int, length: int) -> tuple[float, float]:
    """The features `stop_overtime` and `stop_effort`."""
    spent = float32(pops + 1)
    return np.log(spent / float32(pops_at_first_parse + 1)), np.log(spent / float32(length))


@inline_kernel
def stop_priority(chart: Chart, weights: np.ndarray) -> float:
    """The priority of stopping now; -inf until a parse exists."""
    status = chart.status[0]
    if status.goal < 0:
        return -np.inf
    overtime, effort = effort_features(status.pops, status.pops_at_first_parse, status.length)
    return (
        weights[STOP_PARSE] * chart.pushes[status.goal].priority
        + weights[STOP_BIAS]
        + weights[STOP_OVERTIME] * overtime
        + weights[STOP_EFFORT] * effort
    )


@kernel
def pop_greedily(
    chart: Chart, rules: RuleIndex, batch: Batch, weights: np.ndarray, max_pops: int
) -> int:
    """Pop by priority until stopping ranks highest or `max_pops` is reached. Returns why."""
    status = chart.status[0]
    while not status.full:
        push = best_waiting(chart)
        if push < 0:
            return EMPTIED
        stop = stop_priority(chart, weights)
        if status.goal >= 0 and chart.pushes[push].priority <= stop:
            return STOPPED
        if status.pops >= max_pops or status.work < 0:
            return OUT_OF_POPS
        # What ranks below stopping would not be popped, so it need not be pushed.
        status.floor = max(status.floor, stop)
        remove_top(chart)
        pop(chart, rules, batch, weights, push)
    return OUT_OF_ROOM
