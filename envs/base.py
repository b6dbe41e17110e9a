"""What the two environments share: choosing sentences, paying rewards, copying and rendering."""

import copy
import os
from collections.abc import Mapping, Sequence
from typing import Any, Protocol, Self

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from nltk import Tree

from ..core.checks import whole
from ..core.errors import InputError
from ..corpus.brackets import match
from ..corpus.trees import Treebank, words_of
from ..engine.chart import MAX_WORDS
from .config import EnvConfig
from .episode import Episode
from .reward import RewardFunction, accrued, choose_reward, pay
from .treebanks import load_sources

Step = tuple[Any, float, bool, bool, dict[str, Any]]
_RESET_OPTIONS = ("index", "min_length", "max_length", "words")


class Observation(Protocol):
    """Replaces what an agent sees."""

    space: gymnasium.Space

    def __call__(self, episode: Episode, default: Any, /) -> Any:
        """A fresh element of `space`. `default` is what the agent would otherwise have seen."""


class AgendaEnv(gymnasium.Env):
    """docs/environments.md describes the arguments."""

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(
        self,
        treebank: Treebank = "sample",
        model: Any = None,
        *,
        alpha: float | None = None,
        window: int = 32,
        reward: RewardFunction | None = None,
        observation: Observation | None = None,
        order: Any = "fom",
        budget: int = 500,
        min_length: int = 1,
        max_length: int = 40,
        forget: int = 0,
        render_mode: str | None = None,
    ) -> None:
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise InputError(f"render_mode is {render_mode!r}; choose ansi, rgb_array or None")
        is_usable = callable(observation) and hasattr(observation, "space")
        if observation is not None and not is_usable:
            raise InputError(
                f"observation is {observation!r}; give an object with a Gymnasium `space`, "
                "which is called with the episode and the default observation"
            )
        self.render_mode, self._observation = render_mode, observation
        self.reward = choose_reward(alpha, reward)
        self._sentences, self.grammar = load_sources(treebank, model)
        self._config = EnvConfig(self.grammar, order, window, budget, forget)
        self.set_lengths(min_length, max_length)
        self.episode = Episode(self._config)
        self._spec: EnvSpec | None = None
        self.gold: Tree | None = None
        self._paid, self._has_ended = 0.0, True

    @property
    def spec(self) -> EnvSpec | None:
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        """Gymnasium deep-copies a spec's arguments, so large ones become shared objects."""
        shared = {"treebank": self._sentences, "model": self.grammar}
        for name, given in [] if spec is None else spec.kwargs.items():
            if spec and name in shared and not isinstance(given, str | os.PathLike | None):
                spec.kwargs[name] = shared[name]
        self._spec = spec

    def set_lengths(self, min_length: int, max_length: int) -> None:
        """Draw later sentences from this range of lengths, as a curriculum does."""
        self._pool = self._sentences.within(min_length, max_length)
        self._lengths = min_length, max_length

    def clone(self) -> Self:
        """An independent environment in the same state. It shares the grammar and the treebank."""
        twin = copy.copy(self)
        twin.episode = copy.deepcopy(self.episode)
        twin._observation = copy.deepcopy(self._observation)
        twin._np_random = copy.deepcopy(self._np_random)
        return twin

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        from . import rendering

        draw = rendering.as_text if self.render_mode == "ansi" else rendering.as_image
        return draw(rendering.Scene.of(self.episode, self.gold, self.grammar))

    def _begin(self, seed: int | None, options: Mapping[str, Any] | None) -> dict[str, Any]:
        """Start an episode, and return its info."""
        gymnasium.Env.reset(self, seed=seed)
        options = options or {}
        if unknown := [name for name in options if name not in _RESET_OPTIONS]:
            raise InputError(f"there is no option {unknown[0]!r}; use {', '.join(_RESET_OPTIONS)}")
        if "words" in options:
            index, gold, words = -1, None, _checked(options["words"])
        else:
            index = self._choose(options)
            gold = self._sentences[index]
            words = words_of(gold)
        self.episode._begin(words)
        self.gold, self._paid, self._has_ended = gold, 0.0, False
        return {"sentence": index}

    def _choose(self, options: Mapping[str, Any]) -> int:
        if "index" in options:
            return whole("index", options["index"], 0, len(self._sentences) - 1)
        pool = self._pool
        if options:
            least = options.get("min_length", self._lengths[0])
            pool = self._sentences.within(least, options.get("max_length", self._lengths[1]))
        return int(pool[self.np_random.integers(len(pool))])

    def _require_episode(self) -> None:
        if self._has_ended:
            raise gymnasium.error.ResetNeeded("There is no episode under way; call reset() first.")

    def _seen(self, default: Any) -> Any:
        return default if self._observation is None else self._observation(self.episode, default)

    def _charge(self, pops: int, pushes: int) -> float:
        """The reward of a step that does not end the episode."""
        total = float(accrued(self.reward, pops, pushes, len(self.episode.words)))
        reward, self._paid = total - self._paid, total
        return reward

    def _settle(self) -> tuple[float, dict[str, Any]]:
        """The last step's reward and info."""
        self._has_ended = True
        tree, costs = self.episode.tree(), self.episode.costs
        info = {"tree": tree, "parsed": self.episode.has_parse, **costs._asdict()}
        if self.gold is None:
            return self._charge(costs.pops, costs.pushes), info
        f1 = match(tree, self.gold, self.grammar.conventions.punctuation).f1
        return pay(self.reward, tree, self.gold, costs, self.grammar) - self._paid, info | {
            "f1": f1
        }


def bounded_box(shape: tuple[int, ...], limit: float) -> gymnasium.spaces.Box:
    return gymnasium.spaces.Box(-limit, limit, shape, np.float32)


def _checked(words: Sequence[str]) -> Sequence[str]:
    is_words = not isinstance(words, str) and all(isinstance(w, str) and w for w in words)
    if not is_words or not 0 < len(words) <= MAX_WORDS:
        raise InputError(f"words is {words!r:.60}; give a list of 1 to {MAX_WORDS:,} words")
    return words
