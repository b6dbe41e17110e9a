"""Any agent of the environments, made to look like a parser."""

import copy
import inspect
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector.utils import concatenate, create_empty_array
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker
from nltk import Tree

from ..agents import Analysis
from ..core import InputError
from ..corpus import format_tree
from ..envs import AgendaParseEnv
from ..envs.base import AgendaEnv
from ..envs.reward import RewardFunction
from ..grammar import Grammar
from ..oracles import DeltaOracle

_AT_ONCE = 64  # episodes that share each call of a network


class _Game:
    """An episode under way."""

    def __init__(self, index: int, env: Any, seen: Any) -> None:
        self.index, self.env, self.seen = index, env, seen
        self.state: Any = None  # a recurrent policy's


class Player:
    """Plays an episode for each sentence. The environment is given its words and no gold tree,
    unless a `DeltaOracle` wraps it.

    Args:
        agent: a function from observation to action, or a Stable-Baselines3 model. If a function
            has a method `reset`, that is called before each episode.
        env: where it plays. By default a model's own, less any oracle; or else `AgendaParse-v0`.
    """

    def __init__(self, agent: Any, env: gymnasium.Env | None) -> None:
        self._is_model = hasattr(agent, "predict") and hasattr(agent, "get_env")
        if not (self._is_model or callable(agent)):
            raise TypeError(
                f"cannot evaluate a {type(agent).__name__}; pass a Parser, a function from "
                "observation to action, or a Stable-Baselines3 model"
            )
        if env is None:
            env = _own_environment(agent) if self._is_model else AgendaParseEnv()
        self._agent, self._envs = agent, [env]
        self._base: Any = getattr(env, "unwrapped", None)
        if not isinstance(self._base, AgendaEnv):
            raise InputError(f"env is {env!r}; give one of parsegym's, and not a vector of them")
        if self._is_model and agent.observation_space != env.observation_space:
            raise InputError("the model has other observations; pass env, wrapped as in training")
        self._oracles = [each for each in _wrappers(env) if isinstance(each, DeltaOracle)]
        # A function may keep state, or look into the one environment that it knows.
        self._can_copy = self._is_model and all(
            isinstance(each, OrderEnforcing | PassiveEnvChecker) for each in _wrappers(env)
        )
        self._takes = inspect.signature(agent.predict).parameters if self._is_model else {}

    @property
    def wants_gold(self) -> bool:
        return any(oracle.delta > 0 for oracle in self._oracles)

    @property
    def setting(self) -> str:
        return f"δ={self._oracles[0].delta:g}" if self.wants_gold else ""

    @property
    def reward(self) -> RewardFunction:
        return self._base.reward

    def grammar(self) -> Grammar:
        return self._base.grammar

    def analyse(self, sentences: Sequence[Sequence[str] | Tree]) -> list[Analysis]:
        while self._can_copy and len(self._envs) < min(_AT_ONCE, len(sentences)):
            self._envs.append(self._base.clone())
        waiting, idle = list(enumerate(sentences))[::-1], list(self._envs)
        games: list[_Game] = []
        found: dict[int, Analysis] = {}
        while waiting or games:
            while waiting and idle:
                games.append(self._begin(*waiting.pop(), idle.pop()))
            for game, action in zip(games, self._act(games), strict=True):
                game.seen, _, has_ended, is_cut, _ = game.env.step(action)
                if has_ended or is_cut:
                    found[game.index] = _analysis(game.env.unwrapped.episode)
                    idle.append(game.env)
            games = [game for game in games if game.index not in found]
        return [found[index] for index in range(len(sentences))]

    def _begin(self, index: int, sentence: Sequence[str] | Tree, env: Any) -> _Game:
        is_gold = isinstance(sentence, Tree)
        # Not as an argument, since wrappers may convert or drop the options.
        env.unwrapped._next_options = {"tree" if is_gold else "words": sentence}
        # The sentence seeds the oracle's coin, so that it fares alike in any batch.
        seed = zlib.crc32(format_tree(sentence).encode(errors="replace")) if is_gold else None
        if not self._is_model and hasattr(self._agent, "reset"):
            self._agent.reset()
        return _Game(index, env, env.reset(seed=seed)[0])

    def _act(self, games: list[_Game]) -> Any:
        if not self._is_model:
            return [self._agent(game.seen) for game in games]
        space, given = self._agent.observation_space, dict[str, Any]()
        batch: Any = create_empty_array(space, len(games))
        batch = concatenate(space, [game.seen for game in games], batch)
        if (normalizer := self._agent.get_vec_normalize_env()) is not None:
            batch = normalizer.normalize_obs(batch)
        if "action_masks" in self._takes:
            masks = [game.env.get_wrapper_attr("action_masks")() for game in games]
            given["action_masks"] = np.stack(masks)
        if known := [game.state for game in games if game.state is not None]:
            blank = [np.zeros_like(part) for part in known[0]]
            parts = zip(*(game.state or blank for game in games), strict=True)
            given["state"] = tuple(np.stack(part, axis=1) for part in parts)
            given["episode_start"] = np.array([game.state is None for game in games])
        actions, state = self._agent.predict(batch, deterministic=True, **given)
        for row, game in enumerate(games if state is not None else ()):
            game.state = [part[:, row] for part in state]
        return actions


def _wrappers(env: Any) -> Iterator[gymnasium.Wrapper]:
    """Outermost first."""
    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env


def _own_environment(model: Any) -> gymnasium.Env:
    """A copy, with those of its wrappers that change what the model sees or may do."""
    if (envs := model.get_env()) is None:
        raise InputError("the model has no environment; pass the one it was trained on as env")
    env = envs.get_attr("unwrapped", [0])[0].clone()
    for wrapper in reversed([*_wrappers(getattr(envs.unwrapped, "envs", [None])[0])]):
        changes = isinstance(wrapper, gymnasium.ObservationWrapper | gymnasium.ActionWrapper)
        if changes or hasattr(wrapper, "action_masks"):
            env = copy.deepcopy(wrapper, {id(wrapper.env): env})
    return env


def _analysis(episode: Any) -> Analysis:
    status: Any = "ok" if episode.has_parse else "fallback"
    return Analysis(episode.tree(), status, episode.logprob, *episode.costs[:2])
