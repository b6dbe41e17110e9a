"""`AgendaParse-v1` and `AgendaScore-v0`, singly and many at a time."""

import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from nltk import Tree

from ...core.checks import whole
from ...core.errors import InputError
from ...corpus.trees import Treebank
from ..base import (
    HAS_ENDED,
    PAID,
    SENTENCE,
    WORDS,
    AgendaEnv,
    Step,
    bounded_box,
    flag,
    numbers,
    whole_action,
    whole_actions,
)
from ..episode import Item
from ..reward import inherits
from ..vector_env import AgendaVectorEnv
from .config import MAX_LENGTH, ItemConfig, Model, Prepared, with_priority
from .dynamics import DROP
from .episode import ItemEpisode
from .observation import observation_space
from .state import ItemView

_PADDING = "<padding>"


class ItemEnv(AgendaEnv):
    """`AgendaParse-v1` and `AgendaScore-v0` have the same observations, rewards and oracle.

    ## Observation space
    A dict of the sentence's `words` and `tags`, the window's `items` and their `features`, the
    `chart` so far, `progress` and `action_mask`. `ITEM_FIELDS`, `ITEM_FEATURES` and
    `SEARCH_FEATURES` name the columns. Ids count from 1, and index the three vocabularies.

    ## Rewards
    As in `AgendaParse-v0`. With `shaped`, a step also earns the share of the gold tree's nodes that
    it pops, and the last step gives all that back, so the return is the same.
    """

    _is_scoring: ClassVar[bool]
    _longest = MAX_LENGTH
    _config: ItemConfig
    episode: ItemEpisode

    def __init__(
        self,
        treebank: Treebank = "sample",
        model: Any = None,
        *,
        order: Any = None,
        budget: int = 25,
        shaped: bool = False,
        tree_in_info: bool = False,
        **keywords: Any,
    ) -> None:
        model = with_priority(model)
        self._priority = model.priority if isinstance(model, Model) else None
        self._is_shaped = flag("shaped", shaped)
        super().__init__(
            treebank, model, order=order, budget=budget, tree_in_info=tree_in_info, **keywords
        )
        self._model, config = model, self._config
        self.action_space = (
            bounded_box((config.choices,), 1.0)
            if self._is_scoring
            else spaces.Discrete(config.choices)
        )
        self.observation_space = (
            observation_space(self.grammar, config.max_length, config.window, config.choices)
            if self._observation is None
            else self._observation.space
        )

    def _set_up(self, order: Any, window: int, budget: int, forget: int, max_length: int) -> None:
        own = self._priority, max_length, self._is_scoring, self._is_shaped
        self._config = ItemConfig(self.grammar, order, window, budget, forget, *own)
        self.episode = ItemEpisode(self._config)

    @cached_property
    def word_vocabulary(self) -> list[str]:
        """The known words, and then the classes that stand for the others."""
        return [_PADDING, *self.grammar.lexicon.vocabulary.terminals]

    @cached_property
    def label_vocabulary(self) -> list[str]:
        """Phrase labels, and then tags."""
        return [_PADDING, *self.grammar.labels]

    @cached_property
    def symbol_vocabulary(self) -> list[str]:
        return [_PADDING, *self.grammar.symbols]

    @property  # type: ignore[misc]
    def gold(self) -> Tree | None:
        return self.episode._prepared and self.episode._prepared.gold

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        info = self._begin(seed, options)
        return self._observe(self.episode._act(self.episode._LOOK)[0]), info

    def step(self, action: Any) -> Step:
        self._require_episode()
        view, has_ended, *earned = self.episode._act(self._code(action))
        reward, info = self._settle() if has_ended else (self._charge(*earned), {})  # type: ignore[arg-type]
        return self._observe(view), reward, has_ended, False, self._step_info() | info

    def action_masks(self) -> np.ndarray:
        """The observation's `action_mask`, as bool. It is never all false."""
        return self.episode._mask()

    def oracle_action(self) -> Any:
        """The action that leads to the gold tree, or to the nearest that the grammar derives.

        With no gold tree it warns, and gives the order's own, which stops at the first parse.
        """
        action = self._oracle_action()
        if not self.episode._prepared.has_gold:
            warnings.warn(
                "This episode has no gold tree, so the oracle only follows the order. To evaluate "
                "the oracle, pass env=DeltaOracle(env, 1.0).",
                stacklevel=2,
            )
        return action

    def _oracle_action(self) -> Any:
        if not self.episode.words:
            raise ResetNeeded("There is no sentence yet; call reset() first.")
        if not self.episode._knows_target:
            self.episode._learn_target()
        (action,) = self.episode._oracle_actions(1)
        return action if self._is_scoring else int(action)

    def _code(self, action: Any) -> Any:
        raise NotImplementedError

    def _step_info(self) -> dict[str, Any]:
        """TorchRL needs every step to have the keys that a reset has."""
        return {"sentence": int(self._ledger.item(SENTENCE))}

    def _check_index(self, index: Any) -> int:
        index = super()._check_index(index)
        self._config.require_length(f"sentence {index} has", self._sentences.lengths[index])
        return index

    def _within(self, min_length: int, max_length: int) -> np.ndarray:
        self._config.require_length("max_length is", whole("max_length", max_length))
        return super()._within(min_length, max_length)

    def _load_index(self, index: int) -> None:
        self.episode._begin(self._config.prepared(self._sentences, index))

    def _load(self, words: Sequence[str], gold: Tree | None) -> None:
        self.episode._begin(Prepared(self._config, words, gold))

    def _observe(self, view: ItemView) -> Any:
        return self._seen(view._asdict())

    def _settle(self) -> tuple[float, dict[str, Any]]:
        """The built-in reward needs no trees, which would cost more than a short episode."""
        reward, episode = self.reward, self.episode
        is_plain = episode._prepared.has_gold and not self._tree_in_info
        if not (is_plain and inherits(reward, "__call__", "of")):
            return super()._settle()
        self._ledger[HAS_ENDED], costs = True, episode.costs
        total = episode._counts[reward.accuracy] + reward.alpha * reward.speed(costs)
        info = {"parsed": episode.has_parse, **costs._asdict(), "f1": float(episode._counts["f1"])}
        return float(total - self._ledger[PAID]), info


class AgendaPopEnv(ItemEnv):
    """`AgendaParse-v1`: parse a sentence by choosing what to pop.

    ## Action space
    `Discrete(2 * window + 2)`. Action k pops item k, and `window + k` drops it. `2 * window`
    passes: the items on show go to the back of the agenda and the next come forward, so every one
    can be reached. The last action stops once a parse exists. A masked action pops item 0.

    ## Episode end
    Termination, when the agent stops, the agenda empties, or `budget` steps a word are spent.
    """

    _is_scoring = False

    def action_for(self, item: Item) -> int:
        """The action that pops an item of `episode.agenda()`, or passes if it is not on show."""
        self.episode._require_waiting(item)
        shown = [each.id for each in self.episode.candidates()]
        return shown.index(item.id) if item.id in shown else 2 * self.window

    def _code(self, action: Any) -> int:
        return whole_action(action, self._config.choices - 1)

    def _codes(self, actions: Any, count: int) -> np.ndarray:
        return whole_actions(actions, count, self._config.choices - 1).astype(np.float64)


class AgendaScoreEnv(ItemEnv):
    """`AgendaScore-v0`: be the priority function.

    ## Action space
    `Box(-1, 1, (window + 1,))`. A step shows items that were just pushed. Entry k is item k's
    priority, and -1 drops it. When all have been scored, the engine pops the best that waits. The
    last entry is the priority of stopping, which competes with the items once a parse exists.

    ## Episode end
    Termination, when stopping ranks first, the agenda empties, or `budget` pops a word are spent.
    """

    _is_scoring = True

    def _code(self, action: Any) -> np.ndarray:
        return self._priorities(action, (self._config.choices,))

    def _codes(self, actions: Any, count: int) -> np.ndarray:
        return self._priorities(actions, (count, self._config.choices))

    def _priorities(self, actions: Any, shape: tuple[int, ...]) -> np.ndarray:
        values = numbers(actions)
        if values.shape != shape:
            raise InputError(f"the action is {actions!r:.200}; give numbers of shape {shape}")
        values[values == -np.inf] = DROP  # as masks are usually written
        if not (sizes := np.abs(values)).max() <= 1:
            raise InputError(
                f"the action holds {values.flat[sizes.argmax()]}; give priorities from -1 to 1, "
                "by scaling them or with tanh. -1 drops an item."
            )
        return values


class ItemVectorEnv(AgendaVectorEnv):
    """With autoreset disabled, an episode that has ended waits, terminated, until it is reset."""

    _waits = True

    def oracle_action(self) -> np.ndarray:
        """Each environment's, as `step` takes them."""
        if not self._ledger[WORDS].all():
            raise ResetNeeded("There are no sentences yet; call reset() first.")
        for env in self.envs:
            if not env.episode._knows_target:
                env.episode._learn_target()
        return self.envs[0].episode._oracle_actions(self.num_envs)

    def _step_infos(self) -> dict[str, Any]:
        sentences = self._ledger[SENTENCE].astype(np.int64)
        return {"sentence": sentences, "_sentence": np.ones(self.num_envs, bool)}


class AgendaPopVectorEnv(ItemVectorEnv):
    """`AgendaParse-v1`, many at a time."""

    _single = AgendaPopEnv


class AgendaScoreVectorEnv(ItemVectorEnv):
    """`AgendaScore-v0`, many at a time."""

    _single = AgendaScoreEnv
