"""δ-mixed Boltzmann rollouts.

At each step the oracle chooses with probability δ, and otherwise the model. Both choose in
proportion to exp(priority / temperature): the model among all waiting items and stopping, the
oracle among the gold ones. With no gold item waiting, the oracle stops if there is a parse and
otherwise leaves the step to the model.
"""

from typing import NamedTuple

import numpy as np

from ..core.kernels import inline_kernel, int64, kernel, record, uint64
from ..engine.agenda import stop_priority
from ..engine.batch import Batch
from ..engine.chart import WAITING, Chart, Decoded, Ending, Workspace
from ..engine.derivation import finish
from ..engine.greedy import UNLIMITED
from ..engine.rules import RuleIndex
from ..engine.steps import pop, start_parse
from .gold import gold_agenda

STOP = -1
MAX_LOGIT = 600.0  # weights and their sums then stay well inside the range of float64

STEP = record(
    [
        ("total", "f8"),  # the weight of all choices
        ("stop_weight", "f8"),
        ("goal", "i4"),  # the best parse before this step, or -1
        ("choice", "i4"),  # a push, or STOP
        ("by_oracle", "?"),
    ]
)


class Mixture(NamedTuple):
    delta: float
    temperature: float
    budget: int = UNLIMITED  # pops a word


class Rollout(NamedTuple):
    outcome: Decoded
    steps: np.ndarray  # STEP; like the outcome's nodes, good until the next rollout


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
    tree: np.ndarray  # a sum tree over the pushes' weights; all zero between rollouts
    steps: np.ndarray
    gold_waiting: np.ndarray
    random: np.ndarray
    length: np.ndarray  # (1,): the steps taken


@kernel
def _roll_out(
    chart: Chart,
    rules: RuleIndex,
    batch: Batch,
    weights: np.ndarray,
    sentence: int,
    gold: np.ndarray,
    mixture: Mixture,
    buffers: _Buffers,
) -> Ending:
    status, tree = chart.status[0], buffers.tree
    start_parse(chart, rules, batch, weights, sentence, 0.0)
    count = 0
    while not status.full and status.pops < mixture.budget * status.length:
        _admit(chart, tree, mixture.temperature)
        if tree[1] == 0:
            break
        step = buffers.steps[count]
        count += 1
        step.goal, step.stop_weight, step.by_oracle = status.goal, 0.0, False
        if status.goal >= 0:
            step.stop_weight = boltzmann_weight(stop_priority(chart, weights), mixture.temperature)
        step.total = tree[1] + step.stop_weight
        waiting = 0
        if _uniform(buffers.random) < mixture.delta:
            waiting = gold_agenda(chart, rules, gold, buffers.gold_waiting)
            step.by_oracle = waiting > 0 or status.goal >= 0
        uniform = _uniform(buffers.random)
        if waiting:
            step.choice = _draw_among(tree, buffers.gold_waiting[:waiting], uniform)
        elif step.by_oracle or uniform * step.total < step.stop_weight:
            step.choice = STOP
            break
        else:
            step.choice = _draw(tree, uniform * step.total - step.stop_weight)
        _retire(tree, step.choice)
        pop(chart, rules, batch, weights, int64(step.choice))
    for push in range(status.pushes):
        tree[len(tree) // 2 + push] = 0.0
    resum(tree, 0, status.pushes)
    buffers.length[0] = count
    return finish(chart, rules, batch)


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
    ) -> Rollout:
        """One trajectory. `gold` is the sentence's `Grammar.gold_items`."""
        mixture = Mixture(float(mixture.delta), float(mixture.temperature), int(mixture.budget))
        rules, count = self.space.rules, np.zeros(1, np.int64)

        def play(chart: Chart) -> Ending:
            if len(self._steps) != len(chart.pushes):
                self._tree = np.zeros(2 * len(chart.pushes))
                self._steps = np.zeros(len(chart.pushes), STEP)
            waiting, random = np.empty(len(gold), np.int64), np.array([seed], np.uint64)
            buffers = _Buffers(self._tree, self._steps, waiting, random, count)
            return _roll_out(chart, rules, batch, weights, sentence, gold, mixture, buffers)

        return Rollout(self.space.run(batch, sentence, play), self._steps[: count[0]])
