"""Any agent of the environments, made to look like a parser."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector.utils import concatenate, create_empty_array

from ..agents import Analysis
from ..core import InputError
from ..envs.base import AgendaEnv
from ..grammar import Grammar

_AT_ONCE = 64  # episodes that share each call of a network


class Player:
    """Plays an episode for each sentence. The environment is given its words, and no gold tree.

    Args:
        agent: a function from observation to action, or a Stable-Baselines3 model.
        env: where it plays. By default a model's own, or else one with no arguments.
    """

    def __init__(self, agent: Any, env: gymnasium.Env | None) -> None:
        self._is_model = hasattr(agent, "predict") and hasattr(agent, "get_env")
        if not (self._is_model or callable(agent)):
            raise TypeError(
                f"cannot evaluate a {type(agent).__name__}; pass a Parser, a function from "
                "observation to action, or a Stable-Baselines3 model"
            )
        if env is None and self._is_model:
            if agent.get_env() is None:
                raise InputError(
                    "the model has no environment; pass the one it was trained on as env"
                )
            env = agent.get_env().get_attr("unwrapped", [0])[0].clone()
        self._agent, self._envs = agent, [env or gymnasium.make("AgendaParse-v0")]
        self._base: Any = getattr(self._envs[0], "unwrapped", None)
        if not isinstance(self._base, AgendaEnv):
            raise InputError(f"env is {env!r}; give one AgendaParse-v0 or AgendaPriority-v0")
        if self._is_model and agent.observation_space != self._envs[0].observation_space:
            raise InputError("the model has other observations; pass env, wrapped as in training")

    def grammar(self) -> Grammar:
        return self._base.grammar

    def analyse(self, sentences: Sequence[Sequence[str]]) -> list[Analysis]:
        # A function may keep state, or look into the one environment that it knows.
        can_copy = self._is_model and self._envs[0] is self._base
        while can_copy and len(self._envs) < min(_AT_ONCE, len(sentences)):
            self._envs.append(self._base.clone())
        waiting, idle = list(enumerate(sentences))[::-1], list(self._envs)
        playing: list[tuple[int, Any, Any]] = []
        found: dict[int, Analysis] = {}
        while waiting or playing:
            while waiting and idle:
                (index, words), env = waiting.pop(), idle.pop()
                playing.append((index, env, env.reset(options={"words": words})[0]))
            stepping, playing = playing, []
            for (index, env, _), action in zip(stepping, self._act(stepping), strict=True):
                seen, _, has_ended, is_cut, _ = env.step(action)
                if has_ended or is_cut:
                    found[index] = _analysis(env.unwrapped.episode)
                    idle.append(env)
                else:
                    playing.append((index, env, seen))
        return [found[index] for index in range(len(sentences))]

    def _act(self, playing: list[tuple[int, Any, Any]]) -> Any:
        if not self._is_model:
            return [self._agent(seen) for _, _, seen in playing]
        space = self._agent.observation_space
        batch: Any = create_empty_array(space, len(playing))
        batch = concatenate(space, [seen for _, _, seen in playing], batch)
        if (normalizer := self._agent.get_vec_normalize_env()) is not None:
            batch = normalizer.normalize_obs(batch)
        masks = {}
        if "action_masks" in self._agent.predict.__code__.co_varnames:
            masks["action_masks"] = np.stack(
                [env.unwrapped.action_masks() for _, env, _ in playing]
            )
        return self._agent.predict(batch, deterministic=True, **masks)[0]


def _analysis(episode: Any) -> Analysis:
    status: Any = "ok" if episode.has_parse else "fallback"
    return Analysis(episode.tree(), status, episode.logprob, *episode.costs[:2])
