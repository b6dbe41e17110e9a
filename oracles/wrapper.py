"""The δ-oracle for any agent."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper

from ..core.errors import InputError
from ..envs import AgendaParseEnv, Item
from ..envs.items.dynamics import DROP
from ..envs.items.environments import ItemEnv, ItemVectorEnv
from .gold import gold_agenda
from .schedule import DeltaSchedule


class _Mixture:
    """δ, and the coin that it weighs."""

    def _set_up(self, delta: float | DeltaSchedule) -> None:
        self.epoch = 0
        self.delta = delta
        self._coin = np.random.default_rng()

    @property
    def delta(self) -> float:
        return self._schedule(self.epoch)

    @delta.setter
    def delta(self, delta: float | DeltaSchedule) -> None:
        self._schedule = delta if isinstance(delta, DeltaSchedule) else DeltaSchedule(delta, 1.0)

    def _seed(self, seed: Any) -> None:
        if seed is not None:
            # A stream of its own, so that δ does not change which sentences come.
            seeds = [int(each) for each in np.ravel(seed) if each is not None]
            self._coin = np.random.default_rng([*seeds, 1])


class DeltaOracle(_Mixture, gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """With probability δ, a step takes the oracle's action in place of the agent's.

    Each step's info has `by_oracle`, the `oracle_action` for the state that the step began in, and
    the `action` that was carried out. Given a vector environment, this returns a vector wrapper.

    In `AgendaParse-v0` the info has `by_oracle` alone. There the oracle pops the best waiting item
    of the gold derivation, in the window or not. With none waiting it stops if there is a parse,
    and otherwise leaves the step to the agent.

    Args:
        delta: from 0 to 1, or a `DeltaSchedule`, which is read at the attribute `epoch`.
    """

    def __new__(cls, env: Any = None, delta: Any = None, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(env, VectorEnv):
            return VectorDeltaOracle(env, delta, *arguments, **keywords)
        return super().__new__(cls)

    def __init__(self, env: gymnasium.Env, delta: float | DeltaSchedule) -> None:
        base = getattr(env, "unwrapped", None)
        if not isinstance(base, AgendaParseEnv | ItemEnv):
            raise InputError(
                f"the oracle wraps AgendaParse-v1, AgendaScore-v0 or AgendaParse-v0, not {env}"
            )
        self._has_own_oracle = isinstance(base, ItemEnv)
        if self._has_own_oracle:
            _require_same_actions(env.action_space, base.action_space)
        gymnasium.utils.RecordConstructorArgs.__init__(self, delta=delta)
        super().__init__(env)
        self._set_up(delta)
        self._gold: tuple[Any, np.ndarray] = None, np.zeros((0, 3), np.int32)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._seed(seed)
        return super().reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        env: Any = self.unwrapped
        is_forced = self._coin.random() < self.delta
        if self._has_own_oracle:
            own, best = env._code(action), env._oracle_action()
            action = best if is_forced else own
            if isinstance(action, np.ndarray):
                done: Any = action.astype(np.float32)
            else:
                done = action if is_forced or env.action_masks()[action] else 0
            said = {"by_oracle": is_forced, "oracle_action": best, "action": done}
        else:
            best = self.oracle_action() if is_forced else None
            action, said = action if best is None else best, {"by_oracle": best is not None}
        *result, info = self.env.step(action)
        return *result, info | said  # type: ignore[return-value]

    def gold_agenda(self) -> list[Item]:
        """The waiting items of the gold derivation, best first."""
        env: Any = self.unwrapped
        if (gold := env.gold) is None:
            return []
        if self._gold[0] is not gold:
            items = env.grammar.gold_items(gold, env._config.unk_threshold)
            self._gold = gold, np.ascontiguousarray(items, np.int32)
        waiting = np.empty(len(self._gold[1]), np.int64)
        count = gold_agenda(env.episode._chart, env._config.rules, self._gold[1], waiting)
        items = env.episode._items(np.unique(waiting[:count]))
        return sorted(items, key=lambda item: -item.priority)

    def oracle_action(self) -> Any:
        """What the oracle would do now.

        In `AgendaParse-v0` it may also be an `Item` beyond the window, or None.
        """
        env: Any = self.unwrapped
        if self._has_own_oracle:
            return env.oracle_action()
        if not (waiting := self.gold_agenda()):
            return env.window if env.episode.has_parse and env.gold is not None else None
        window = env.episode._window
        place = np.flatnonzero(
            window.places["push"][: window.tally["size"].item()] == waiting[0].id
        )
        return int(place[0]) if len(place) else waiting[0]


class VectorDeltaOracle(_Mixture, VectorWrapper):
    """`DeltaOracle` over a vector environment, native or not, with a coin for each of its rows.

    The masks `_by_oracle`, `_oracle_action` and `_action` are false where no action was taken.
    """

    def __init__(self, env: VectorEnv, delta: float | DeltaSchedule) -> None:
        base: Any = env.unwrapped
        self._is_native = isinstance(base, ItemVectorEnv)
        if not (self._is_native or _answer_for_themselves(base)):
            raise InputError(f"the oracle wraps many AgendaParse-v1 or AgendaScore-v0, not {env}")
        _require_same_actions(env.action_space, base.action_space)
        super().__init__(env)
        self._set_up(delta)
        self._is_acting = np.ones(self.num_envs, bool)

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        chosen = (options or {}).get("reset_mask", True)
        self._seed(seed)
        result = super().reset(seed=seed, options=options)
        self._is_acting |= np.asarray(chosen, bool)
        return result

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        best, own, is_acting = self.oracle_action(), np.asarray(actions), self._is_acting
        space = self.action_space
        if own.shape != best.shape or not _is_within(own, space):
            raise InputError(f"the actions are {actions!r:.200}; give some from {space!r:.80}")
        is_forced = (self._coin.random(self.num_envs) < self.delta) & is_acting
        done = np.where(is_forced, best.T, np.maximum(own, DROP).T if own.ndim > 1 else own).T
        if best.ndim == 1:
            done *= self.action_masks()[np.arange(self.num_envs), done]
        *result, terminated, truncated, infos = self.env.step(done)
        said = {"by_oracle": is_forced, "oracle_action": best, "action": done.astype(best.dtype)}
        infos = infos | said | {f"_{name}": is_acting.copy() for name in said}
        if self.metadata["autoreset_mode"] != AutoresetMode.SAME_STEP:
            self._is_acting = ~(terminated | truncated)
        return *result, terminated, truncated, infos  # type: ignore[return-value]

    def oracle_action(self) -> np.ndarray:
        """What the oracle would do now, in each environment."""
        return self._ask("oracle_action")

    def action_masks(self) -> np.ndarray:
        return self._ask("action_masks")

    def _ask(self, method: str) -> np.ndarray:
        base: Any = self.unwrapped
        return getattr(base, method)() if self._is_native else np.array(base.call(method))


def _answer_for_themselves(envs: VectorEnv) -> bool:
    """Whether it is one of Gymnasium's own, over environments that have an oracle."""
    is_stock = isinstance(envs, gymnasium.vector.SyncVectorEnv | gymnasium.vector.AsyncVectorEnv)
    return is_stock and all(envs.call("has_wrapper_attr", "word_vocabulary"))  # type: ignore[attr-defined]


def _is_within(actions: np.ndarray, space: Any) -> bool:
    """Checked here, since the oracle's action would hide a bad one."""
    if isinstance(space, gymnasium.spaces.MultiDiscrete):
        return actions.dtype.kind in "iu" and 0 <= actions.min() <= actions.max() < space.nvec[0]
    return actions.dtype.kind in "iuf" and ((np.abs(actions) <= 1) | np.isneginf(actions)).all()


def _require_same_actions(outer: gymnasium.Space, inner: gymnasium.Space) -> None:
    if outer is not inner and outer != inner:
        raise InputError("a wrapper changes the actions; put DeltaOracle inside that wrapper")
