"""`AgendaParse-v0`, many at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array

from ..core.checks import whole
from ..core.errors import InputError
from .parse_env import AgendaParseEnv
from .reward import accrued
from .stepping import put, repeated, step_all
from .window import ENDED, LOOK, NEEDS_ROOM, View, new_view


class AgendaParseVectorEnv(VectorEnv):
    """One compiled call steps every chart. It matches `SyncVectorEnv` step for step.

    Other keywords are those of `AgendaParse-v0`. `envs` holds the single environments, to be read
    and configured but not stepped.
    """

    def __init__(
        self,
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **keywords: Any,
    ) -> None:
        self.num_envs = whole("num_envs", num_envs, 1, 2**16)
        if autoreset_mode not in (*AutoresetMode, *(mode.value for mode in AutoresetMode)):
            choices = "NextStep, SameStep or Disabled"
            raise InputError(f"autoreset_mode is {autoreset_mode!r}; choose {choices}")
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        first = AgendaParseEnv(**keywords)
        self.envs = [first, *(first.clone() for _ in range(num_envs - 1))]
        self.metadata = first.metadata | {"autoreset_mode": self.autoreset_mode}
        self.render_mode = first.render_mode
        self.single_action_space = first.action_space
        self.single_observation_space = first.observation_space
        self.action_space = batch_space(first.action_space, num_envs)
        self.observation_space = batch_space(first.observation_space, num_envs)
        self._states: Any = None
        self._ended = np.ones(num_envs, bool)
        self._paid, self._lengths = np.zeros(num_envs), np.ones(num_envs, int)
        self._masks = np.ones((num_envs, first.window + 1), bool)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Any, dict[str, Any]]:
        """A whole-number seed gives the environments seed, seed + 1 and so on.

        With the option `reset_mask`, only those that it marks are reset.
        """
        options = dict(options or {})
        chosen = np.asarray(options.pop("reset_mask", np.ones(self.num_envs, bool)))
        if isinstance(seed, int | np.integer):
            super().reset(seed=int(seed))
            seed = range(seed, seed + self.num_envs)
        seeds = [None] * self.num_envs if seed is None else list(seed)
        if len(seeds) != self.num_envs or chosen.shape != (self.num_envs,):
            raise InputError(f"seed and reset_mask need one value for each of {self.num_envs}")
        return self._reset({k: (seeds[k], options) for k in np.flatnonzero(chosen).tolist()})

    def _reset(self, chosen: dict[int, tuple[int | None, Any]]) -> tuple[Any, dict[str, Any]]:
        """Reset some of the environments, each with a seed and options of its own."""
        if len(chosen) < self.num_envs and not all(env.episode.words for env in self.envs):
            raise ResetNeeded("The first reset must be of all the environments.")
        infos: dict[str, Any] = {}
        for index, (seed, options) in chosen.items():
            self._add_info(infos, self._begin(index, seed, options), index)
        return self._observe(self._step_all(np.full(self.num_envs, LOOK))[0]), infos

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        codes, first, infos = self._codes(actions), self.envs[0], dict[str, Any]()
        fresh = self._ended.nonzero()[0].tolist()
        if fresh and (self.autoreset_mode != AutoresetMode.NEXT_STEP or not first.episode.words):
            raise ResetNeeded(f"Environment {fresh[0]} has no episode under way; reset it first.")
        for index in fresh:
            codes[index] = LOOK
            self._add_info(infos, self._begin(index), index)
        view, (events, pops, pushes) = self._step_all(codes)
        totals = accrued(first.reward, pops, pushes, self._lengths)
        if fresh:
            totals[fresh] = events[fresh] = 0
        rewards, paid, self._paid = totals - self._paid, self._paid, totals
        for index in events.nonzero()[0].tolist():
            env = self.envs[index]
            if events[index] == NEEDS_ROOM:
                own, has_ended, *costs = env.episode._recover()
                self._adopt(index, view, own)
                events[index], env._paid = ENDED * has_ended, paid[index]
                rewards[index], totals[index] = env._charge(*costs), env._paid
            if events[index] == ENDED:
                env._paid = paid[index]
                rewards[index], info = env._settle()
                self._end(index, view, info, infos)
        return self._observe(view), rewards, events == ENDED, np.zeros(self.num_envs, bool), infos

    def action_masks(self) -> np.ndarray:
        """bool (environments, window + 1)."""
        return self._masks.copy()

    def call(self, name: str, *arguments: Any, **keywords: Any) -> tuple[Any, ...]:
        """Each environment's attribute, called if it is a method."""
        found = [getattr(env, name) for env in self.envs]
        return tuple(each(*arguments, **keywords) if callable(each) else each for each in found)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return tuple(getattr(env, name) for env in self.envs)

    def render(self) -> tuple[Any, ...]:
        return self.call("render")

    def _codes(self, actions: Any) -> np.ndarray:
        given, window = np.asarray(actions), self.envs[0].window
        if given.shape == (self.num_envs,) and given.dtype.kind in "iu":
            codes = given.astype(np.int64)
            if codes.view(np.uint64).max() <= window:
                return codes
        raise InputError(
            f"the actions are {actions!r}; give {self.num_envs} whole numbers from 0 to {window}"
        )

    def _step_all(self, codes: np.ndarray) -> tuple[View, np.ndarray]:
        if self._states is None:
            self._states = repeated(self.envs[0].episode._state, self.num_envs)
            for index, env in enumerate(self.envs):
                put(self._states, index, env.episode._state)
        view = new_view(self.envs[0].window, self.num_envs)
        out = np.empty((3, self.num_envs), np.int64)
        step_all(self._states, codes, view, out)
        return view, out

    def _begin(self, index: int, seed: int | None = None, options: Any = None) -> dict[str, Any]:
        env = self.envs[index]
        info = env._begin(seed, options)
        self._ended[index], self._paid[index] = False, 0.0
        self._lengths[index] = len(env.episode.words)
        if self._states is not None:
            put(self._states, index, env.episode._state)
        return info

    def _end(self, index: int, view: View, info: dict[str, Any], infos: dict[str, Any]) -> None:
        self._ended[index] = True
        if self.autoreset_mode == AutoresetMode.SAME_STEP:
            env = self.envs[index]
            last = env._observe(View(*(array[index].copy() for array in view)))
            self._add_info(infos, {"final_obs": last, "final_info": info}, index)
            info = self._begin(index)
            self._adopt(index, view, env.episode._act(LOOK)[0])
        self._add_info(infos, info, index)

    def _adopt(self, index: int, view: View, own: View) -> None:
        """Take in what an environment did by itself."""
        put(self._states, index, self.envs[index].episode._state)
        for array, rows in zip(view, own, strict=True):
            array[index] = rows

    def _observe(self, view: View) -> Any:
        self._masks = view.action_mask.astype(bool)
        if self.envs[0]._observation is None:
            return view._asdict()
        seen = [env._observe(View(*own)) for env, *own in zip(self.envs, *view, strict=True)]
        space = self.single_observation_space
        out: Any = create_empty_array(space, self.num_envs)
        return concatenate(space, seen, out)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_states": None}
