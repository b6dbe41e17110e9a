"""The search that a `WindowPolicy` makes."""

import numpy as np

from ...core.kernels import int64, kernel
from ...corpus.trees import Sentences
from ...engine.batch import Batch
from ...engine.chart import Chart, Decoded, Ending, Workspace
from ...engine.derivation import finish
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
from ..window_policy import WindowPolicy, choose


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
) -> Ending:
    start_parse(chart, rules, batch, weights, int64(0), 0.0)
    action = int64(LOOK)
    while not chart.status[0].full and act(chart, rules, batch, weights, window, action) == GOING:
        write_view(chart, window, view)
        action = choose(chooser, view, scratch)
    return finish(chart, rules, batch)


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
        config, seen = self._config, (self._window, self._view)
        rest = config.rules, batch, config.weights, *seen, self._chooser, self._scratch

        def play(chart: Chart) -> Ending:
            self._window.tally[0] = 0, config.budget * batch.sentences["length"].item(), 0, 0
            return _play(chart, *rest)

        return self.space.run(batch, 0, play).copy()
