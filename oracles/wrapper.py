"""The δ-oracle for any agent of `AgendaParse-v0`."""

from typing import Any

import gymnasium
import numpy as np

from ..core.errors import InputError
from ..envs import AgendaParseEnv, Item
from .gold import gold_agenda
from .schedule import DeltaSchedule


class DeltaOracle(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """With probability δ, a step takes the oracle's action in place of the agent's.

    The oracle pops the best waiting item of the gold derivation, in the window or not. With none
    waiting it stops if there is a parse, and otherwise leaves the step to the agent. Each step's
    info says who chose, as `by_oracle`.

    Args:
        delta: from 0 to 1, or a `DeltaSchedule`, which is read at the attribute `epoch`.
    """

    def __init__(self, env: gymnasium.Env, delta: float | DeltaSchedule) -> None:
        if not isinstance(getattr(env, "unwrapped", None), AgendaParseEnv):
            raise InputError(f"the oracle chooses pops, so it wraps one AgendaParse-v0, not {env}")
        gymnasium.utils.RecordConstructorArgs.__init__(self, delta=delta)
        super().__init__(env)
        self.epoch = 0
        self.delta = delta
        self._coin = np.random.default_rng()
        self._gold: tuple[Any, np.ndarray] = None, np.zeros((0, 3), np.int32)

    @property
    def delta(self) -> float:
        return self._schedule(self.epoch)

    @delta.setter
    def delta(self, delta: float | DeltaSchedule) -> None:
        self._schedule = delta if isinstance(delta, DeltaSchedule) else DeltaSchedule(delta, 1.0)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            # A stream of its own, so that δ does not change which sentences come.
            self._coin = np.random.default_rng([seed, 1])
        return super().reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        choice = self.oracle_action() if self._coin.random() < self.delta else None
        *result, info = self.env.step(action if choice is None else choice)
        return *result, info | {"by_oracle": choice is not None}  # type: ignore[return-value]

    def gold_agenda(self) -> list[Item]:
        """The waiting items of the gold derivation, best first."""
        env: Any = self.unwrapped
        if env.gold is None:
            return []
        if self._gold[0] is not env.gold:
            items = env.grammar.gold_items(env.gold, env._config.unk_threshold)
            self._gold = env.gold, np.ascontiguousarray(items, np.int32)
        waiting = np.empty(len(self._gold[1]), np.int64)
        count = gold_agenda(env.episode._space.chart, env._config.rules, self._gold[1], waiting)
        items = env.episode._items(np.unique(waiting[:count]))
        return sorted(items, key=lambda item: -item.priority)

    def oracle_action(self) -> int | Item | None:
        """A number if it is to stop or pop a candidate, an `Item` beyond the window, or None."""
        env: Any = self.unwrapped
        if not (waiting := self.gold_agenda()):
            return env.window if env.episode.has_parse and env.gold is not None else None
        window = env.episode._window
        place = np.flatnonzero(
            window.places["push"][: window.tally["size"].item()] == waiting[0].id
        )
        return int(place[0]) if len(place) else waiting[0]
