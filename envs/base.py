"""What the environments share: choosing sentences, paying rewards, copying and rendering."""

import copy
import os
from collections.abc import Collection, Mapping, Sequence
from operator import index as as_index
from typing import Any, ClassVar, Protocol, Self

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from nltk import Tree

from ..core.checks import whole
from ..core.errors import InputError
from ..corpus.brackets import match
from ..corpus.trees import Treebank, load_treebank, words_of
from ..engine.chart import MAX_WORDS
from ..engine.weights import weight_vector
from .config import EnvConfig, checked_limits, read_order
from .episode import Episode
from .reward import Reward, RewardFunction, accrued, choose_reward, pay
from .treebanks import load_sources

Step = tuple[Any, float, bool, bool, dict[str, Any]]
_RESET_OPTIONS = ("index", "min_length", "max_length", "words", "tree")
# An environment's ledger, which a vector environment reads and writes for all of them at once.
PAID, WORDS, HAS_ENDED, STEPS, SENTENCE = range(5)


class Observation(Protocol):
    """Replaces what an agent sees."""

    space: gymnasium.Space

    def __call__(self, episode: Episode, default: Any, /) -> Any:
        """A fresh element of `space`. `default` is what the agent would otherwise have seen."""


class AgendaEnv(gymnasium.Env):
    """Every environment takes `treebank`, `model`, `alpha`, `reward`, `window`, `order`, `budget`,
    `observation`, `min_length`, `max_length`, `forget`, `tree_in_info` and `render_mode`.
    docs/environments.md describes them.
    """

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 10}  # noqa: RUF012
    _longest: ClassVar[float] = np.inf  # the most that `max_length` may be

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
        tree_in_info: bool = True,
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
        self._tree_in_info = flag("tree_in_info", tree_in_info)
        # Reading a treebank takes long, so whatever can be refused is refused first.
        checked_limits(window, budget, forget)
        whole("min_length", min_length, 1)
        whole("max_length", max_length, 1, self._longest)
        if order is not None:
            weight_vector(read_order(order)[0])
        self._sentences, self.grammar = load_sources(treebank, model)
        self._model: Any = self.grammar
        self._set_up(order, window, budget, forget, max_length)
        self.set_lengths(min_length, max_length)
        self._spec: EnvSpec | None = None
        self._gold: Tree | None = None
        self._next_options: Mapping[str, Any] | None = None  # for one reset, from `evaluate`
        self._ledger = np.zeros(5)
        self._ledger[HAS_ENDED] = True

    def _set_up(self, order: Any, window: int, budget: int, forget: int, max_length: int) -> None:
        self._config: Any = EnvConfig(self.grammar, order, window, budget, forget)
        self.episode: Any = Episode(self._config)

    @property
    def window(self) -> int:
        return self._config.window

    @property
    def gold(self) -> Tree | None:
        """The episode's gold tree, if it has one."""
        return self._gold

    @gold.setter
    def gold(self, tree: Tree | None) -> None:
        self._gold = tree

    @property
    def sentence_lengths(self) -> np.ndarray:
        """Of every sentence in the treebank, by the `index` that `reset` takes."""
        return self._sentences.lengths.copy()

    @property
    def spec(self) -> EnvSpec | None:
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        """Gymnasium deep-copies a spec's arguments, so large ones become shared objects."""
        shared = {"treebank": self._sentences, "model": self._model}
        for name, given in [] if spec is None else spec.kwargs.items():
            if spec and name in shared and not isinstance(given, str | os.PathLike | None):
                spec.kwargs[name] = shared[name]
        self._spec = spec

    def set_lengths(self, min_length: int, max_length: int) -> None:
        """Draw later sentences from this range of lengths, as a curriculum does."""
        self._pool = self._within(min_length, max_length)
        self._lengths = min_length, max_length

    def _within(self, min_length: int, max_length: int) -> np.ndarray:
        return self._sentences.within(min_length, max_length)

    def clone(self) -> Self:
        """An independent environment in the same state. It shares the grammar and the treebank."""
        twin = copy.copy(self)
        twin.episode = copy.deepcopy(self.episode)
        twin._ledger = self._ledger.copy()
        twin._observation = copy.deepcopy(self._observation)
        twin._np_random = copy.deepcopy(self._np_random)
        return twin

    def render(self) -> Any:
        """The chart, the agenda and the gold spans: text or a picture, by `render_mode`."""
        if self.render_mode is None:
            return None
        from . import rendering

        draw = rendering.as_text if self.render_mode == "ansi" else rendering.as_image
        return draw(rendering.Scene.of(self.episode, self.gold, self.grammar))

    def _begin(self, seed: int | None, options: Mapping[str, Any] | None) -> dict[str, Any]:
        """Start an episode, and return its info."""
        gymnasium.Env.reset(self, seed=seed)
        options, self._next_options = self._next_options or options or {}, None
        if unknown := [name for name in options if name not in _RESET_OPTIONS]:
            raise InputError(f"there is no option {unknown[0]!r}; use {', '.join(_RESET_OPTIONS)}")
        if len(named := [name for name in ("index", "words", "tree") if name in options]) > 1:
            raise InputError(
                f"the options {named[0]} and {named[1]} each name a sentence; give one"
            )
        index = -1
        if "words" in options:
            self._load(_checked(options["words"]), None)
        elif "tree" in options:
            (gold,) = load_treebank([options["tree"]], conventions=self.grammar.conventions)
            self._load(words_of(gold), gold)
        else:
            self._load_index(index := self._choose(options))
        self._ledger[:] = 0.0, len(self.episode.words), 0.0, 0.0, index
        return {"sentence": index}

    def _load_index(self, index: int) -> None:
        gold = self._sentences[index]
        self._load(words_of(gold), gold)

    def _load(self, words: Sequence[str], gold: Tree | None) -> None:
        self.episode._begin(words)
        self._gold = gold

    def _choose(self, options: Mapping[str, Any]) -> int:
        if "index" in options:
            return self._check_index(options["index"])
        pool = self._pool
        if options:
            least = _scalar(options.get("min_length", self._lengths[0]))
            pool = self._within(least, _scalar(options.get("max_length", self._lengths[1])))
        return int(pool[self.np_random.integers(len(pool))])

    def _check_index(self, index: Any) -> int:
        return whole("index", _scalar(index), 0, len(self._sentences) - 1)

    def _require_episode(self) -> None:
        if self._ledger.item(HAS_ENDED):
            raise gymnasium.error.ResetNeeded("There is no episode under way; call reset() first.")

    def _step_info(self) -> dict[str, Any]:
        return {}

    def _seen(self, default: Any) -> Any:
        return default if self._observation is None else self._observation(self.episode, default)

    def _charge(self, pops: int, pushes: int, potential: float = 0.0) -> float:
        """The reward of a step that does not end the episode."""
        reward, ledger, words = self.reward, self._ledger, len(self.episode.words)
        if type(reward) is Reward:  # the usual case of `accrued`, at a third of its time
            total = -reward.alpha * (pops + reward.push_cost * pushes) / words + potential
        else:
            total = float(accrued(reward, pops, pushes, words)) + potential
        paid, ledger[PAID] = ledger.item(PAID), total
        return total - paid

    def _settle(self) -> tuple[float, dict[str, Any]]:
        """The last step's reward and info."""
        self._ledger[HAS_ENDED] = True
        tree, costs, gold = self.episode.tree(), self.episode.costs, self.gold
        info = {"tree": tree} if self._tree_in_info else {}
        info |= {"parsed": self.episode.has_parse, **costs._asdict()}
        if gold is None:
            return self._charge(costs.pops, costs.pushes), info
        info["f1"] = match(tree, gold, self.grammar.conventions.punctuation).f1
        return pay(self.reward, tree, gold, costs, self.grammar) - self._ledger.item(PAID), info


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} is {value!r}, but must be True or False")
    return bool(value)


def whole_action(action: Any, last: int) -> int:
    try:
        if 0 <= (code := as_index(action)) <= last:
            return code
    except TypeError:
        pass
    raise InputError(f"the action is {action!r}; give a whole number from 0 to {last}")


def whole_actions(actions: Any, count: int, last: int) -> np.ndarray:
    given = np.asarray(actions)
    if given.shape == (count,) and given.dtype.kind in "iu":
        codes = given.astype(np.int64)
        if codes.view(np.uint64).max() <= last:
            return codes
    raise InputError(f"the actions are {actions!r}; give {count} whole numbers from 0 to {last}")


def numbers(actions: Any) -> np.ndarray:
    """A float64 copy, or a lone NaN for what is not an array of numbers."""
    try:
        return np.array(actions, np.float64, order="C")
    except (TypeError, ValueError):
        return np.array(np.nan)


def _scalar(value: Any) -> Any:
    """Wrappers such as `NumpyToTorch` turn an option's number into an array."""
    return value.item() if isinstance(value, np.ndarray) and value.ndim == 0 else value


def bounded_box(shape: tuple[int, ...], limit: float) -> gymnasium.spaces.Box:
    return gymnasium.spaces.Box(-limit, limit, shape, np.float32)


def _checked(words: Sequence[str]) -> Sequence[str]:
    is_list = isinstance(words, Collection) and not isinstance(words, str)
    is_words = is_list and all(isinstance(word, str) and word for word in words)
    if not is_words or not 0 < len(words) <= MAX_WORDS:
        raise InputError(f"words is {words!r:.60}; give a list of 1 to {MAX_WORDS:,} words")
    return words
