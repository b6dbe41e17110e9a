"""One sentence's parse, as it stands between two actions. It knows nothing of the gold tree."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium.error import ResetNeeded
from nltk import Tree

from ..core.errors import InputError
from ..core.kernels import int64, kernel
from ..engine.agenda import OUT_OF_POPS, OUT_OF_ROOM, best_waiting, pop_greedily
from ..engine.batch import Batch
from ..engine.chart import NODES_FULL, WAITING, Capacity, Chart, Ending, Workspace
from ..engine.derivation import read_nodes
from ..engine.rules import RuleIndex
from ..engine.steps import pop, reweigh, start_parse
from .config import EnvConfig
from .reward import Costs
from .stepping import EnvState, Slots, step_all, step_one
from .window import (
    ENDED,
    LOOK,
    NEEDS_ROOM,
    PROGRESS_FEATURES,
    View,
    Window,
    new_view,
    new_window,
    write_progress,
)

# Enough for nearly all sentences under a treebank grammar. Untouched pages cost nothing.
_USUAL = Capacity(pushes=1 << 16, cells=1 << 10, slots=1 << 19, entries=1 << 16)
_KEPT_SLOTS = 1 << 16  # a chart that has used more is dropped, to give its pages back
_FLOAT, _BYTE = np.dtype(np.float32), np.dtype(np.int8)
# The status field that counts the rows in use, for the arrays that have one.
_IN_USE = {
    "pushes": "pushes", "popped": "pops", "heap": "heap_size", "cells": "cells",
    "span_scores": "cells", "blocks": "cells", "viterbi_score": "slots", "heuristic": "slots",
    "current": "slots", "entries": "entries", "nodes": "nodes",
}  # fmt: skip


class Item(NamedTuple):
    """A symbol over words[start:end], with one derivation."""

    id: int  # numbers the derivations in the order that they were pushed
    label: str
    symbol: str
    start: int
    end: int
    inside: float
    priority: float


@kernel
def _pop_all(
    chart: Chart, rules: RuleIndex, batch: Batch, weights: np.ndarray, pushes: np.ndarray
) -> None:
    for push in pushes:
        if not chart.status[0].full:
            pop(chart, rules, batch, weights, int64(push))


@kernel
def _progress(chart: Chart, window: Window, out: np.ndarray) -> None:
    write_progress(chart, window, best_waiting(chart), out)


class EpisodeReader:
    """What can be read of a parse under way, in any of the environments."""

    _config: EnvConfig
    _space: Workspace
    _window: Window
    _batch: Batch
    words: list[str]

    @property
    def _chart(self) -> Chart:
        return self._space.chart

    @property
    def costs(self) -> Costs:
        status = self._chart.status
        return Costs(status["pops"].item(), status["pushes"].item(), len(self.words))

    @property
    def has_parse(self) -> bool:
        return self._chart.status["goal"].item() >= 0

    @property
    def logprob(self) -> float:
        """Of the best parse so far; -inf if there is none."""
        chart = self._chart
        return chart.pushes["inside"][chart.status["goal"]].item() if self.has_parse else -np.inf

    def tree(self) -> Tree:
        """The best parse so far, or else the best fragments joined."""
        if not self.words:
            raise ResetNeeded("There is no sentence yet; call reset() first.")
        return self._config.grammar.tree(self._nodes(), self.words)

    def agenda(self) -> list[Item]:
        """Every waiting item, best first."""
        chart = self._chart
        pushes = chart.pushes[: chart.status["pushes"].item()]
        waiting = np.flatnonzero(pushes["died"] == WAITING)
        return self._items(waiting[np.argsort(-pushes["priority"][waiting], kind="stable")])

    def candidates(self) -> list[Item]:
        """The items in the window, in the order of the observation's rows."""
        return self._items(self._window.places["push"][: self._window.tally["size"].item()])

    def chart(self) -> list[Item]:
        """The items popped so far, in that order."""
        chart = self._chart
        return self._items(chart.popped[: chart.status["pops"].item()])

    def _items(self, ids: np.ndarray) -> list[Item]:
        grammar, pushes = self._config.grammar, self._chart.pushes[ids]
        symbols = pushes["symbol"]
        labels = [grammar.labels[label] for label in grammar.label_of[symbols]]
        names = [grammar.symbols[symbol] for symbol in symbols]
        rest = (pushes[field].tolist() for field in ("start", "end", "inside", "priority"))
        return list(map(Item, ids.tolist(), labels, names, *rest))

    def _require_waiting(self, item: Item) -> None:
        """All its fields must agree, since every episode numbers its items from 0."""
        chart = self._chart
        is_known = isinstance(item, Item) and 0 <= item.id < chart.status["pushes"].item()
        if not (
            is_known
            and chart.pushes["died"][item.id] == WAITING
            and self._items(np.array([item.id])) == [item]
        ):
            raise InputError(f"{item} is not on the agenda; take one from episode.agenda()")

    def _nodes(self) -> np.ndarray:
        chart = self._chart
        while not read_nodes(chart, self._config.rules, self._batch):
            chart.status["full"] &= ~NODES_FULL
            chart = chart._replace(nodes=np.empty((2 * len(chart.nodes), 3), np.int32))
        nodes = chart.nodes[: chart.status["nodes"].item()]
        chart.status["nodes"] = 0
        return nodes


class Episode(EpisodeReader):
    """What an observation object is given, and what an environment's `episode` is."""

    _LOOK = LOOK

    def __init__(self, task: EnvConfig) -> None:
        self._config = task
        self._space = Workspace(task.rules, _USUAL)
        self._window = new_window(task.window)
        self._shapes = [array.shape for array in new_view(task.window)]
        self._slots: Slots | None = None
        self.words = []

    def _attach(self, slots: Slots, index: int) -> None:
        self._slots, self._index = slots, index
        if self.words:
            slots.put(index, self._state)

    def _begin(self, words: Sequence[str]) -> None:
        batch = self._config.prepare(words)
        if self._space.capacity != _USUAL or self._space.chart.status["slots"] > _KEPT_SLOTS:
            self._space = Workspace(self._config.rules, _USUAL)
        self.words, self._batch = list(words), batch
        # The weights that have been in force, and the pop at which each took over.
        self._stages = [(self._config.weights, 0)]
        self._replay(np.zeros(0, np.int32))

    def _replay(self, popped: np.ndarray) -> None:
        """Parse afresh as far as these pops, in a chart that grows until they fit or it cannot."""
        rules, ends = self._config.rules, [first for _, first in self._stages[1:]]

        def play(chart: Chart) -> Ending:
            start_parse(chart, rules, self._batch, self._config.weights, 0, 0.0)
            for (weights, first), end in zip(self._stages, [*ends, len(popped)], strict=True):
                if weights is not self._config.weights:
                    reweigh(chart, rules, self._batch, weights)
                if end > first:
                    _pop_all(chart, rules, self._batch, weights, popped[first:end])
            return chart.status["full"].item(), 0, 0.0, 0, 0

        self._space.run(self._batch, 0, play)
        self._window.tally[0] = 0, self._config.budget * len(self.words), 0, 0
        self._link()

    def _link(self) -> None:
        self._state = EnvState(
            self._space.chart, self._config.rules, self._batch, self._config.weights, self._window
        )
        if self._slots is not None:
            self._slots.put(self._index, self._state)

    def _make_room(self) -> bool:
        """False if the chart is at its limit, so that the episode must end."""
        chart = self._space.chart
        if self._space.grow(chart.status["full"].item()):
            self._replay(chart.popped[: chart.status["pops"].item()])
        return not self._space.chart.status["full"].item() & ~NODES_FULL

    def _act(self, action: int) -> tuple[View, bool, int, int]:
        """The view after an action, whether that ended the episode, and all pops and pushes."""
        rows, progress, mask = self._shapes  # a plain tuple is quicker to make than a `View`
        view: Any = np.empty(rows, _FLOAT), np.empty(progress, _FLOAT), np.empty(mask, _BYTE)
        if (slots := self._slots) is None:
            self._attach(slots := Slots(1), 0)
        event, pops, pushes = step_one(slots.states, self._index, action, *view)
        if event == NEEDS_ROOM:
            return self._recover()
        return view, event == ENDED, pops, pushes

    def _act_all(self, slots: Slots, actions: np.ndarray) -> tuple[View, Any, Any, Any, Any]:
        """Step all of `slots`. Returns the view, events, pops, pushes and shaping potentials."""
        view, out = new_view(self._config.window, slots.count), np.empty((3, slots.count), np.int64)
        step_all(slots.states, actions, view, out)
        return view, out[0], out[1], out[2], 0.0

    def _recover(self) -> tuple[View, bool, int, int]:
        has_room = self._make_room()
        view, has_ended, pops, pushes = self._act(LOOK)
        return view, has_ended or not has_room, pops, pushes

    def _follow(self, weights: np.ndarray, pops: int) -> bool:
        """Pop greedily by new weights, at most so many times. True if the episode has ended."""
        rules, done = self._config.rules, self.costs.pops
        budget = self._window.tally["budget"].item()
        self._stages.append((weights, done))
        reweigh(self._space.chart, rules, self._batch, weights)
        while True:
            chart = self._space.chart
            ending = pop_greedily(chart, rules, self._batch, weights, min(done + pops, budget))
            if ending != OUT_OF_ROOM or not self._make_room():
                return ending != OUT_OF_POPS or self.costs.pops >= budget

    def _progress(self) -> np.ndarray:
        out = np.empty(len(PROGRESS_FEATURES), np.float32)
        _progress(self._space.chart, self._window, out)
        return out

    def __getstate__(self) -> dict[str, Any]:
        """Only the rows in use, so a copy costs what the parse has cost so far."""
        state = {key: value for key, value in vars(self).items() if key != "_state"}
        chart, status = self._space.chart, self._space.chart.status[0]
        used = [
            array[: status[_IN_USE[name]]] if name in _IN_USE else array
            for name, array in chart._asdict().items()
        ]
        state["_stages"] = state.get("_stages", [])[1:]
        return state | {"_space": (self._space.capacity, used), "_slots": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        capacity, used = state["_space"]
        self._space = Workspace(self._config.rules, capacity)
        for array, rows in zip(self._space.chart, used, strict=True):
            array[: len(rows)] = rows
        self._stages = [(self._config.weights, 0), *self._stages]
        if self.words:
            self._link()

    def __deepcopy__(self, memo: dict[int, Any]) -> "Episode":
        copy = Episode.__new__(Episode)
        window = Window(*(array.copy() for array in self._window))
        copy.__setstate__(self.__getstate__() | {"_window": window})
        return copy
