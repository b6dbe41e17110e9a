"""The search that a `WindowPolicy` makes."""

import numpy as np

from ...core.kernels import int64, kernel
from ...corpus.trees import Sentences
from ...engine.batch import Batch
from ...engine.chart import Chart, Decoded, Workspace
from ...engine.derivation import read_nodes
from ...engine.rules import RuleIndex
from ...engine.steps import start_parse
from ...envs.config import EnvConfig
from ...envs.window import (
    GOING,
    LOOK,
    View,
    Window,
    act,
    new_view,
    new_window,
    write_view,
)
from ..window_policy import WindowPolicy, _choose


@kernel
def _play(
    chart: Chart,
    rules: RuleIndex,
    batch: Batch,
    weights: np.ndarray,
    window: Window,
    view: View,
    chooser: WindowPolicy,
    scratch: np.ndarray,
) -> None:
    start_parse(chart, rules, batch, weights, int64(0), 0.0)
    action = int64(LOOK)
    while not chart.status[0].full and act(chart, rules, batch, weights, window, action) == GOING:
        write_view(chart, window, view)
        action = _choose(chooser, view, scratch)
    read_nodes(chart, rules, batch)


class WindowSearch:
    """Plays `AgendaParse-v0` with a chooser's best action at every step."""

    def __init__(self, config: EnvConfig, chooser: WindowPolicy) -> None:
        self._config, self._chooser = config, chooser
        self.space, self._window = Workspace(config.rules), new_window(config.window)
        self._view, self._scratch = (
            new_view(config.window),
            np.empty((2, len(chooser.output)), "f4"),
        )

    def decode(self, sentences: Sentences, tags: Sentences | None = None) -> list[Decoded]:
        return [
            self._decode(self._config.prepare(words, None if tags is None else tags[index]))
            for index, words in enumerate(sentences)
        ]

    def _decode(self, batch: Batch) -> Decoded:
        config, space, length = self._config, self.space, batch.sentences["length"].item()
        space.fit(length, batch.spans.left.shape[1])
        while True:
            self._window.tally[0] = 0, config.budget * length, 0, 0
            chart, seen = space.chart, (self._window, self._view)
            _play(chart, config.rules, batch, config.weights, *seen, self._chooser, self._scratch)
            status = chart.status[0]
            if not (status["full"] and space.grow(int(status["full"]))):
                break
        logprob = chart.pushes["inside"][status["goal"]] if status["goal"] >= 0 else -np.inf
        nodes = chart.nodes[: status["nodes"]].copy()
        return Decoded(nodes, float(logprob), int(status["pops"]), int(status["pushes"]))
