"""One sentence's parse in `AgendaParse-v1` or `AgendaScore-v0`."""

from typing import Any

import numpy as np

from ...engine.chart import Capacity, Chart, Workspace
from ..episode import EpisodeReader, Item
from ..reward import Costs
from ..stepping import Slots, repeated
from ..window import ENDED, NEEDS_ROOM, new_window
from .config import ItemConfig, Prepared
from .dynamics import LOOK, copy_first, step
from .observation import ITEM_FEATURES, ITEM_FIELDS, new_view
from .oracle import oracle_actions
from .state import SPAN, TALLY, ItemState, ItemView

_LOGGED_STEPS = 256  # to begin with
_KEPT_PUSHES = 1 << 16  # a chart that has grown past this is dropped, to give its pages back

Turn = tuple[ItemView, bool, int, int, float]


class ItemEpisode(EpisodeReader):
    _LOOK = LOOK
    _config: ItemConfig

    def __init__(self, config: ItemConfig) -> None:
        self._config, self.words = config, []
        self._space = self._new_space()
        self._window = new_window(config.window, len(ITEM_FEATURES))
        self._tally = np.zeros(1, TALLY)
        self._counts = self._tally.view(np.recarray)[0]
        self._tally[["is_scoring", "prunes", "budget"]] = (
            config.is_scoring,
            config.prunes,
            config.budget,
        )
        stride = config.max_length + 1
        self._state = ItemState(
            self._space.chart,
            config.rules,
            config.weights,
            self._window,
            np.zeros((config.window, len(ITEM_FIELDS)), np.int32),
            self._tally,
            np.zeros(_LOGGED_STEPS * config.action_size),
            np.zeros(config.max_length * stride, np.int16),
            np.zeros(config.max_length * stride, SPAN),
            stride,
            np.zeros(4 * stride, bool),
            np.zeros((4 * stride, 3), np.int32),
        )
        self._prepared: Any = None
        self._slots: Any = None
        self._index, self._knows_target = 0, False

    def _new_space(self) -> Workspace:
        """No larger than the longest sentence can fill."""
        usual, length = Capacity(), self._config.max_length
        cells = length * (length + 1) // 2
        slots = min(usual.slots, cells * len(self._config.grammar.symbols))
        capacity = Capacity(words=length, cells=min(usual.cells, cells), slots=slots)
        return Workspace(self._config.rules, capacity)

    @property
    def nbytes(self) -> int:
        """All that is allocated for this chart, used or not."""
        arrays = *self._window, *self._state[4:]
        return self._space.nbytes + sum(getattr(array, "nbytes", 0) for array in arrays)

    @property
    def _chart(self) -> Chart:
        self._catch_up()
        return self._space.chart

    @property
    def costs(self) -> Costs:
        self._catch_up()
        return Costs(int(self._counts["pops"]), int(self._counts["pushes"]), len(self.words))

    def candidates(self) -> list[Item]:
        self._catch_up()
        return super().candidates()

    def _catch_up(self) -> None:
        """A copy plays its log only once it is used."""
        if self._counts["played"] < 0:
            self._act(LOOK)

    def _attach(self, slots: Slots, index: int) -> None:
        self._slots, self._index = slots, index
        self._is_linked = False
        if self._prepared is not None:
            self._link()
            self._put_sentence()

    def _link(self, **arrays: Any) -> None:
        self._state = self._state._replace(chart=self._space.chart, **arrays)
        self._slots.put(self._index, self._state)
        self._is_linked = True

    def _put_sentence(self) -> None:
        if self._slots.sentences is None:
            self._slots.sentences = repeated(self._prepared.arrays, self._slots.count)
        copy_first(self._prepared.packed, self._slots.sentences, self._index)

    def _begin(self, prepared: Prepared) -> None:
        if self._slots is None:
            self._attach(Slots(1), 0)
        if self._space.capacity.pushes > _KEPT_PUSHES:
            self._space = self._new_space()
        self._prepared, self.words, self._knows_target = prepared, list(prepared.words), False
        self._batch, counts = prepared.arrays.batch, self._counts
        counts["logged"], counts["played"], counts["is_cramped"] = 0, -1, False
        self._space.fit(len(self.words), self._batch.spans.left.shape[1])
        if len(prepared.arrays.gold_spans) > len(self._state.is_found):
            self._link(is_found=np.zeros(len(prepared.arrays.gold_spans), bool))
        if not self._is_linked or self._space.chart is not self._state.chart:
            self._link()
        self._put_sentence()

    def _act(self, action: Any) -> Turn:
        """The view after an action, whether it ended the episode, the costs and the potential."""
        actions = np.full((1, self._config.action_size), action, np.float64)
        view, events, pops, pushes, potentials = self._step(self._slots, self._index, actions)
        if (event := events.item()) == NEEDS_ROOM:
            return self._recover()
        own = ItemView(*[array[0] for array in view])
        return own, event == ENDED, pops.item(), pushes.item(), potentials.item()

    def _act_all(self, slots: Slots, actions: np.ndarray) -> tuple[ItemView, Any, Any, Any, Any]:
        return self._step(slots, 0, actions.reshape(slots.count, -1))

    def _step(self, slots: Slots, first: int, actions: np.ndarray) -> tuple[Any, ...]:
        config, count = self._config, len(actions)
        view = new_view(count, config.max_length, config.window, config.choices)
        flat = ItemView(*view[:4], view.chart.reshape(count, -1), *view[5:])
        out = np.empty((5, count), np.int64)
        step(slots.states, slots.sentences, first, actions, flat, out)
        return view, out[0], out[1], out[2], out[3] / out[4]

    def _recover(self) -> Turn:
        log = self._state.log
        if self._counts["logged"] + self._config.action_size > len(log):
            log = np.concatenate([log, np.zeros_like(log)])
        if full := self._space.chart.status["full"].item():
            self._counts["is_cramped"] |= not self._space.grow(full)
            self._counts["played"] = -1
        self._link(log=log)
        return self._act(LOOK)

    def _mask(self) -> np.ndarray:
        self._catch_up()
        window, size = self._config.window, self._window.tally["size"].item()
        mask = np.zeros(self._config.choices, bool)
        if not self._config.is_scoring:
            mask[window : window + size], mask[-2] = True, self._counts["has_more"]
        mask[:size], mask[-1] = True, size == 0 or self.has_parse
        return mask

    def _learn_target(self) -> None:
        self._catch_up()
        target = self._prepared.target
        if len(target) > len(self._state.target):
            self._link(target=np.zeros_like(target))
        self._state.target[: len(target)] = target
        self._counts["targets"], self._knows_target = len(target), True

    def _oracle_actions(self, count: int) -> np.ndarray:
        """For this chart and those after it, all of which must know their targets."""
        out = np.empty((count, self._config.action_size), np.float32)
        oracle_actions(self._slots.states, self._index, out)
        return out if self._config.is_scoring else out[:, 0].astype(np.int64)

    def __getstate__(self) -> tuple[Any, ...]:
        return self._config, self._prepared, self._state.log[: self._counts["logged"]]

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        config, prepared, log = state
        ItemEpisode.__init__(self, config)
        self._state = self._state._replace(log=np.concatenate([log, self._state.log]))
        if prepared is not None:
            self._begin(prepared)
            self._counts["logged"] = len(log)
