"""δ-mixed Boltzmann rollouts.

At each step the oracle chooses with probability δ, and otherwise the model. Both choose in
proportion to exp(priority / temperature): the model among all waiting items and stopping, the
oracle among the gold ones. With its own agenda empty, the oracle stops if there is a parse and
otherwise leaves the step to the model. A rollout starts again, and pays for it, as the parser does.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..core.kernels import inline_kernel, int64, kernel, record, uint64
from ..engine.agenda import EMPTIED, OUT_OF_POPS, OUT_OF_ROOM, STOPPED, stop_priority
from ..engine.batch import Batch
from ..engine.chart import WAITING, Chart, Decoded, Ending, Workspace
from ..engine.derivation import finish
from ..engine.greedy import UNLIMITED
from ..engine.restarts import first_attempt, restart
from ..engine.rules import RuleIndex
from ..engine.steps import pop
from .agenda import push_pruned
from .gold import gold_agenda

STOP = -1
_NOT_BEGUN = -1
MAX_LOGIT = 600.0  # weights and their sums then stay well inside the range of float64

STEP = record(
    [
        ("total", "f8"),  # the weight of all choices
        ("stop_weight", "f8"),
        ("goal", "i4"),  # the best parse before this step, or -1
        ("choice", "i4"),  # a push, or STOP
        ("by_oracle", "?"),
        ("counts", "?"),  # False where the oracle did what the model should not imitate
    ]
)


class Mixture(NamedTuple):
    delta: float
    temperature: float
    budget: int = UNLIMITED  # pops a word


class Rollout(NamedTuple):
    outcome: Decoded
    attempts: list[Any]  # what was read off each


@inline_kernel
def boltzmann_weight(priority: float, temperature: float) -> float:
    return np.exp(min(max(priority / temperature, -MAX_LOGIT), MAX_LOGIT))


@inline_kernel
def _uniform(state: np.ndarray) -> float:
    """SplitMix64. Passing a NumPy generator to a kernel would cost more than a short rollout."""
    state[0] += uint64(0x9E3779B97F4A7C15)
    bits = (state[0] ^ state[0] >> uint64(30)) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> uint64(27)) * uint64(0x94D049BB133111EB)
    return ((bits ^ bits >> uint64(31)) >> uint64(11)) / 2.0**53


@inline_kernel
def resum(tree: np.ndarray, first: int, last: int) -> None:
    """Recompute a sum tree above leaves first <= k < last. Subtracting instead would cancel."""
    low, high = len(tree) // 2 + first, len(tree) // 2 + last - 1
    while low > 1 and first < last:
        low, high = low >> 1, high >> 1
        for node in range(low, high + 1):
            tree[node] = tree[2 * node] + tree[2 * node + 1]


@inline_kernel
def _retire(tree: np.ndarray, push: int) -> None:
    if tree[len(tree) // 2 + push] > 0:
        tree[len(tree) // 2 + push] = 0.0
        resum(tree, push, push + 1)


@inline_kernel
def _admit(chart: Chart, tree: np.ndarray, temperature: float) -> None:
    status = chart.status[0]
    for index in range(status.admitted, status.pushes):
        push = chart.pushes[index]
        if push.replaces >= 0:
            _retire(tree, push.replaces)
        if push.died == WAITING:
            tree[len(tree) // 2 + index] = boltzmann_weight(push.priority, temperature)
    resum(tree, status.admitted, status.pushes)
    status.admitted = status.pushes


@inline_kernel
def _draw(tree: np.ndarray, target: float) -> int:
    node = 1
    while node < len(tree) // 2:
        node *= 2
        if target >= tree[node] and tree[node + 1] > 0:
            target -= tree[node]
            node += 1
    return node - len(tree) // 2


@inline_kernel
def _draw_among(tree: np.ndarray, pushes: np.ndarray, uniform: float) -> int:
    total = 0.0
    for push in pushes:
        total += tree[len(tree) // 2 + push]
    target = uniform * total
    for push in pushes:
        target -= tree[len(tree) // 2 + push]
        if target < 0:
            break
    return push


class _Buffers(NamedTuple):
    tree: np.ndarray  # a sum tree over the pushes' weights; all zero between attempts
    steps: np.ndarray
    gold_waiting: np.ndarray
    random: np.ndarray


@inline_kernel
def _oracle_agenda(
    chart: Chart,
    rules: RuleIndex,
    batch: Batch,
    weights: np.ndarray,
    gold: np.ndarray,
    out: np.ndarray,
) -> tuple[int, bool]:
    """Write the oracle's choices to `out`. Returns how many, and whether the grammar has them."""
    waiting, is_derivable = gold_agenda(chart, rules, gold, out), True
    while not waiting:
        push, is_derivable = push_pruned(chart, rules, batch, weights, gold)
        if push < 0:
            break
        waiting = gold_agenda(chart, rules, gold, out)  # none, if that was the full parse
    return waiting, is_derivable


@inline_kernel
def _take_steps(
    chart: Chart,
    rules: RuleIndex,
    batch: Batch,
    weights: np.ndarray,
    gold: np.ndarray,
    mixture: Mixture,
    buffers: _Buffers,
) -> int:
    status, tree = chart.status[0], buffers.tree
    while status.pops < status.max_pops and status.work >= 0:
        asks_oracle, waiting, is_derivable = _uniform(buffers.random) < mixture.delta, 0, False
        if asks_oracle:
            waiting, is_derivable = _oracle_agenda(
                chart, rules, batch, weights, gold, buffers.gold_waiting
            )
        if status.full:
            return OUT_OF_ROOM
        _admit(chart, tree, mixture.temperature)
        if tree[1] == 0:
            return EMPTIED
        step = buffers.steps[status.pops]
        step.goal, step.stop_weight = status.goal, 0.0
        if status.goal >= 0:
            step.stop_weight = boltzmann_weight(stop_priority(chart, weights), mixture.temperature)
        step.total = tree[1] + step.stop_weight
        step.by_oracle = asks_oracle and (waiting > 0 or status.goal >= 0)
        # The oracle stops as soon as it has its tree, which says nothing of when the model should.
        step.counts = not step.by_oracle or (waiting > 0 and is_derivable)
        uniform = _uniform(buffers.random)
        if waiting:
            step.choice = _draw_among(tree, buffers.gold_waiting[:waiting], uniform)
        elif step.by_oracle or uniform * step.total < step.stop_weight:
            step.choice = STOP
            return STOPPED
        else:
            step.choice = _draw(tree, uniform * step.total - step.stop_weight)
        _retire(tree, step.choice)
        pop(chart, rules, batch, weights, int64(step.choice))
    return OUT_OF_POPS


@kernel
def _attempt(
    chart: Chart,
    rules: RuleIndex,
    batch: Batch,
    weights: np.ndarray,
    sentence: int,
    gold: np.ndarray,
    mixture: Mixture,
    buffers: _Buffers,
    previous: int,
) -> tuple[int, int, Ending]:
    """Follow an attempt that ended in the `previous` way with another, if the parser would.

    Returns how it ended, its number of steps or else -1, and the result so far.
    """
    status, tree, ending, count = chart.status[0], buffers.tree, previous, -1
    if previous == _NOT_BEGUN:
        first_attempt(chart, rules, batch, weights, sentence, mixture.budget)
    if previous == _NOT_BEGUN or restart(chart, rules, batch, weights, mixture.budget, previous):
        ending = _take_steps(chart, rules, batch, weights, gold, mixture, buffers)
        count = status.pops + (ending == STOPPED)
        for push in range(status.pushes):
            tree[len(tree) // 2 + push] = 0.0
        resum(tree, 0, status.pushes)
    return ending, count, finish(chart, rules, batch)


class Sampler:
    """Draws rollouts in a workspace."""

    def __init__(self, space: Workspace) -> None:
        self.space = space
        self._tree = np.zeros(0)
        self._steps = np.zeros(0, STEP)

    def roll_out(
        self,
        batch: Batch,
        weights: np.ndarray,
        sentence: int,
        gold: np.ndarray,
        mixture: Mixture,
        seed: int,
        read: Callable[[np.ndarray], Any] = np.copy,
    ) -> Rollout:
        """One trajectory. `gold` is the sentence's `Grammar.gold_items`.

        `read` gets each attempt's `STEP`s while the workspace still holds its pushes.
        """
        mixture = Mixture(float(mixture.delta), float(mixture.temperature), int(mixture.budget))
        task, attempts = (self.space.rules, batch, weights, sentence, gold, mixture), list[Any]()

        def play(chart: Chart) -> Ending:
            if len(self._steps) != len(chart.pushes):
                self._tree = np.zeros(2 * len(chart.pushes))
                self._steps = np.zeros(len(chart.pushes), STEP)
            waiting, random = np.empty(len(gold), np.int64), np.array([seed], np.uint64)
            buffers, ending = _Buffers(self._tree, self._steps, waiting, random), _NOT_BEGUN
            attempts.clear()
            while True:
                ending, count, result = _attempt(chart, *task, buffers, ending)
                if count < 0 or result[0]:
                    return result
                attempts.append(read(self._steps[:count]))
                if ending == STOPPED:
                    return result

        return Rollout(self.space.run(batch, sentence, play), attempts)
