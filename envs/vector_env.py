"""Many charts at a time."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array

from ..core.checks import whole
from ..core.errors import InputError
from .base import HAS_ENDED, WORDS
from .parse_env import AgendaParseEnv
from .reward import accrued, choose_reward
from .stepping import Slots
from .window import ENDED, GOING, NEEDS_ROOM


class AgendaVectorEnv(VectorEnv):
    """One compiled call steps every chart. It matches `SyncVectorEnv` step for step.

    Other keywords are those of the single environment. `envs` holds those.

    Args:
        max_episode_steps: truncates episodes, as `TimeLimit` does.
    """

    _single: ClassVar[Any]
    _waits: ClassVar[bool] = False  # whether, with autoreset disabled, an ended episode just waits

    def __init__(
        self,
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        **keywords: Any,
    ) -> None:
        self.num_envs = whole("num_envs", num_envs, 1, 2**16)
        if autoreset_mode not in (*AutoresetMode, *(mode.value for mode in AutoresetMode)):
            choices = "NextStep, SameStep or Disabled"
            raise InputError(f"autoreset_mode is {autoreset_mode!r}; choose {choices}")
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self._most_steps = None
        if max_episode_steps not in (None, -1):  # -1 is no limit for `gymnasium.make` too
            self._most_steps = whole("max_episode_steps", max_episode_steps)
        first = self._single(**keywords)
        self.envs = [first, *(first.clone() for _ in range(num_envs - 1))]
        self.metadata = first.metadata | {"autoreset_mode": self.autoreset_mode}
        self.render_mode = first.render_mode
        self.single_action_space = first.action_space
        self.single_observation_space = first.observation_space
        self.action_space = batch_space(first.action_space, num_envs)
        self.observation_space = batch_space(first.observation_space, num_envs)
        self._adopt_envs()

    def _adopt_envs(self) -> None:
        self._slots = Slots(self.num_envs)
        self._ledger = np.stack([env._ledger for env in self.envs], axis=1)
        for index, env in enumerate(self.envs):
            env._ledger = self._ledger[:, index]
            env.episode._attach(self._slots, index)
        self._note_changes()

    def _note_changes(self) -> None:
        self._masks: np.ndarray | None = None
        self._pay_alike = all(env.reward is self.envs[0].reward for env in self.envs)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Any, dict[str, Any]]:
        """A whole-number seed gives the environments seed, seed + 1 and so on.

        With the option `reset_mask`, only those that it marks are reset. The option `index` may
        have a value for each environment.
        """
        options = dict(options or {})
        chosen = np.asarray(options.pop("reset_mask", np.ones(self.num_envs, bool)))
        if isinstance(seed, int | np.integer):
            super().reset(seed=int(seed))
            seed = range(seed, seed + self.num_envs)
        seeds = [None] * self.num_envs if seed is None else list(seed)
        each = [options] * self.num_envs
        if np.ndim(options.get("index", 0)):
            each = [options | {"index": index} for index in np.asarray(options["index"]).tolist()]
        if {len(seeds), len(each)} != {self.num_envs} or chosen.shape != (self.num_envs,):
            raise InputError(
                f"seed, index and reset_mask need one value for each of {self.num_envs}"
            )
        rows = np.flatnonzero(chosen).tolist()
        for row in rows if "index" in options else ():  # so that a refusal resets none of them
            self.envs[row]._check_index(each[row]["index"])
        return self._reset({row: (seeds[row], each[row]) for row in rows})

    def _reset(self, chosen: dict[int, tuple[int | None, Any]]) -> tuple[Any, dict[str, Any]]:
        """Reset some of the environments, each with a seed and options of its own."""
        if len(chosen) < self.num_envs and not self._ledger[WORDS].all():
            raise ResetNeeded("The first reset must be of all the environments.")
        infos: dict[str, Any] = {}
        self._masks = None
        for index, (seed, options) in chosen.items():
            self._add_info(infos, self.envs[index]._begin(seed, options), index)
        first = self.envs[0]
        looks = np.full((self.num_envs, *first.action_space.shape), first.episode._LOOK)
        return self._observe(self._act(looks)[0]), infos

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        first, infos = self.envs[0], self._step_infos()
        codes = first._codes(actions, self.num_envs)
        paid, words, has_ended, steps, _ = self._ledger
        if idle := has_ended.nonzero()[0].tolist():
            self._wake(idle, infos)
            codes[idle] = first.episode._LOOK
        view, events, pops, pushes, potentials = self._act(codes)
        if self._pay_alike:
            totals = accrued(first.reward, pops, pushes, words.astype(np.int64)) + potentials
        else:
            costs = zip(self.envs, pops, pushes, words.astype(np.int64), strict=True)
            totals = np.array([accrued(env.reward, *rest) for env, *rest in costs]) + potentials
        steps += 1
        if idle:
            totals[idle], events[idle], steps[idle] = paid[idle], GOING, 0
        rewards, terminated = totals - paid, events == ENDED
        truncated = np.zeros(self.num_envs, bool)
        if self._most_steps is not None:
            truncated = steps >= self._most_steps
        np.copyto(paid, totals, where=~terminated)
        for index in (terminated | truncated).nonzero()[0].tolist():
            info = self.envs[index]._step_info()
            if terminated[index]:
                rewards[index], last = self.envs[index]._settle()
                info |= last
            self._end(index, view, info, infos)
        if idle and self.autoreset_mode == AutoresetMode.DISABLED:
            terminated[idle] = True
        return self._observe(view), rewards, terminated, truncated, infos

    def action_masks(self) -> np.ndarray:
        """bool, with a row for each environment."""
        if self._masks is None:
            return np.stack([env.action_masks() for env in self.envs])
        return self._masks.copy()

    def call(self, name: str, *arguments: Any, **keywords: Any) -> tuple[Any, ...]:
        """Each environment's attribute, called if it is a method."""
        self._masks, found = None, self.get_attr(name)
        return tuple(each(*arguments, **keywords) if callable(each) else each for each in found)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return tuple(getattr(env, name) for env in self.envs)

    def set_attr(self, name: str, values: Any) -> None:
        """A list or tuple has a value for each environment; anything else is for them all."""
        if not isinstance(values, list | tuple):
            values = [values] * self.num_envs
        if len(values) != self.num_envs:
            raise InputError(f"there are {len(values)} values for {self.num_envs} environments")
        found = getattr(type(self.envs[0]), name, None)
        if not hasattr(self.envs[0], name) or (isinstance(found, property) and not found.fset):
            raise InputError(
                f"{name!r} cannot be set. Set 'reward', as to Reward(alpha), or call "
                "'set_lengths'; the other keywords are fixed once the environments are made"
            )
        if name == "reward":
            values = [choose_reward(None, value) for value in values]
        for env, value in zip(self.envs, values, strict=True):
            setattr(env, name, value)
        self._note_changes()

    def render(self) -> tuple[Any, ...]:
        return tuple(env.render() for env in self.envs)

    def _step_infos(self) -> dict[str, Any]:
        return {}

    def _wake(self, idle: list[int], infos: dict[str, Any]) -> None:
        may_wait = self._waits and self.autoreset_mode == AutoresetMode.DISABLED
        is_automatic = self.autoreset_mode == AutoresetMode.NEXT_STEP
        if not ((is_automatic or may_wait) and self._ledger[WORDS].all()):
            raise ResetNeeded(f"Environment {idle[0]} has no episode under way; reset it first.")
        for index in idle if is_automatic else ():
            self._add_info(infos, self.envs[index]._begin(None, None), index)

    def _act(self, codes: np.ndarray) -> tuple[Any, Any, Any, Any, Any]:
        """Step every chart. One that runs out of room is grown and stepped by itself."""
        self._masks = None
        view, events, pops, pushes, potentials = self.envs[0].episode._act_all(self._slots, codes)
        for index in (events == NEEDS_ROOM).nonzero()[0].tolist():
            own, has_ended, pops[index], pushes[index], *rest = self.envs[index].episode._recover()
            events[index] = ENDED if has_ended else GOING
            if rest:
                (potentials[index],) = rest
            _write_row(view, index, own)
        return view, events, pops, pushes, potentials

    def _end(self, index: int, view: Any, info: dict[str, Any], infos: dict[str, Any]) -> None:
        self._ledger[HAS_ENDED, index] = True
        if self.autoreset_mode == AutoresetMode.SAME_STEP:
            env = self.envs[index]
            last = env._observe(view._make([array[index].copy() for array in view]))
            self._add_info(infos, {"final_obs": last, "final_info": info}, index)
            info = env._begin(None, None)
            _write_row(view, index, env.episode._act(env.episode._LOOK)[0])
        self._add_info(infos, info, index)

    def _observe(self, view: Any) -> Any:
        self._masks = view.action_mask.astype(bool)
        if self.envs[0]._observation is None:
            return view._asdict()
        seen = [env._observe(view._make(own)) for env, *own in zip(self.envs, *view, strict=True)]
        space = self.single_observation_space
        out: Any = create_empty_array(space, self.num_envs)
        return concatenate(space, seen, out)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_slots": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._adopt_envs()


class AgendaParseVectorEnv(AgendaVectorEnv):
    """`AgendaParse-v0`, many at a time."""

    _single = AgendaParseEnv


def _write_row(view: Any, index: int, own: Any) -> None:
    for array, row in zip(view, own, strict=True):
        array[index] = row
