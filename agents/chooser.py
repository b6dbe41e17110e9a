"""A small network that chooses among the window's candidates, in compiled form.

MaskablePPO trains it (see `ppo`), but parsing with it needs neither PyTorch nor Stable-Baselines3.
"""

from typing import NamedTuple

import numpy as np

from ..core.kernels import float32, int64, kernel, vector_kernel
from ..core.saving import Saved, require
from ..envs.batch import Batch
from ..envs.chart import Chart, Workspace
from ..envs.derivation import read_nodes
from ..envs.engine import start_parse
from ..envs.rules import RuleIndex
from ..envs.task import MAX_WINDOW, Task
from ..envs.window import (
    CANDIDATE_FEATURES,
    GOING,
    LOOK,
    PROGRESS_FEATURES,
    View,
    Window,
    act,
    new_view,
    new_window,
    write_view,
)
from .search import Decoded, Sentences


class Chooser(NamedTuple):
    """A candidate x scores x @ direct + relu(x @ hidden + context) @ output.

    With the progress features p and a final 1, context is p @ context and stopping scores p @ stop.
    """

    window: int
    direct: np.ndarray  # float32 (candidate features,)
    hidden: np.ndarray  # (candidate features, units)
    context: np.ndarray  # (progress features + 1, units)
    output: np.ndarray  # (units,)
    stop: np.ndarray  # (progress features + 1,)

    def to_saved(self) -> Saved:
        arrays = self._asdict()
        return Saved("chooser", {"window": arrays.pop("window")}, arrays)

    @classmethod
    def from_saved(cls, saved: Saved) -> "Chooser":
        arrays = [saved.arrays[name].astype(np.float32) for name in cls._fields[1:]]
        own, shared, units = len(CANDIDATE_FEATURES), len(PROGRESS_FEATURES) + 1, len(arrays[3])
        shapes = [(own,), (own, units), (shared, units), (units,), (shared,)]
        require([array.shape for array in arrays] == shapes, "the policy has the wrong shape")
        require(all(np.isfinite(array).all() for array in arrays), "a weight is not finite")
        require(1 <= saved.fields["window"] <= MAX_WINDOW, "the window has an impossible size")
        return cls(int(saved.fields["window"]), *arrays)


@vector_kernel
def _choose(chooser: Chooser, view: View, scratch: np.ndarray) -> int:
    context, units = scratch[0], scratch[1]
    best, best_score = len(view.candidates), chooser.stop[-1]
    for unit in range(len(units)):
        context[unit] = chooser.context[-1, unit]
    for feature in range(len(view.progress)):
        best_score += view.progress[feature] * chooser.stop[feature]
        for unit in range(len(units)):
            context[unit] += view.progress[feature] * chooser.context[feature, unit]
    is_first = not view.action_mask[best]
    for place in range(len(view.candidates)):
        if not view.action_mask[place]:
            break
        features, score = view.candidates[place], float32(0)
        for unit in range(len(units)):
            units[unit] = context[unit]
        for feature in range(len(features)):
            value, row = features[feature], chooser.hidden[feature]
            if value != 0:
                score += value * chooser.direct[feature]
                for unit in range(len(units)):
                    units[unit] += value * row[unit]
        for unit in range(len(units)):
            score += max(units[unit], float32(0)) * chooser.output[unit]
        if is_first or score > best_score:
            best, best_score, is_first = place, score, False
    return best


@kernel
def _play(
    chart: Chart,
    rules: RuleIndex,
    batch: Batch,
    weights: np.ndarray,
    window: Window,
    view: View,
    chooser: Chooser,
    scratch: np.ndarray,
) -> None:
    start_parse(chart, rules, batch, weights, int64(0), 0.0)
    action = int64(LOOK)
    while not chart.status[0].full and act(chart, rules, batch, weights, window, action) == GOING:
        write_view(chart, window, view)
        action = _choose(chooser, view, scratch)
    read_nodes(chart, rules, batch)


class ChooserSearch:
    """Plays `AgendaParse-v0` with a chooser's best action at every step."""

    def __init__(self, task: Task, chooser: Chooser) -> None:
        self._task, self._chooser = task, chooser
        self.space, self._window = Workspace(task.rules), new_window(task.window)
        self._view, self._scratch = new_view(task.window), np.empty((2, len(chooser.output)), "f4")

    def decode(self, sentences: Sentences, tags: Sentences | None = None) -> list[Decoded]:
        return [
            self._decode(self._task.prepare(words, None if tags is None else tags[index]))
            for index, words in enumerate(sentences)
        ]

    def _decode(self, batch: Batch) -> Decoded:
        task, space, length = self._task, self.space, batch.sentences["length"].item()
        space.fit(length, batch.spans.left.shape[1])
        while True:
            self._window.tally[0] = 0, task.budget * length, 0, 0
            chart, seen = space.chart, (self._window, self._view)
            _play(chart, task.rules, batch, task.weights, *seen, self._chooser, self._scratch)
            status = chart.status[0]
            if not (status["full"] and space.grow(int(status["full"]))):
                break
        logprob = chart.pushes["inside"][status["goal"]] if status["goal"] >= 0 else -np.inf
        nodes = chart.nodes[: status["nodes"]].copy()
        return Decoded(nodes, float(logprob), int(status["pops"]), int(status["pushes"]))
