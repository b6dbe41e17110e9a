"""The model, the order, and sentences made ready once, so that an episode is cheap to start."""

import os
from collections.abc import Sequence
from functools import cached_property
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from nltk import Tree

from ...core.errors import InputError
from ...corpus.trees import words_of
from ...engine.weights import THRESHOLDS
from ...grammar import Grammar
from ..config import EnvConfig
from ..reward import answers_for
from ..stepping import repeated
from ..treebanks import TreeTexts, load_once
from .oracle import Targets
from .state import Sentence

MAX_LENGTH = 500  # an observation holds a chart of this many words squared
_KEPT_BYTES = 1 << 28
_OVERHEAD_BYTES = 6000  # of the Python objects behind one sentence


class Model:
    """A grammar, with its priority if it has one. Copies of an environment share it."""

    def __init__(self, grammar: Grammar, priority: Any) -> None:
        self._grammar, self.priority = grammar, priority

    def grammar(self) -> Grammar:
        return self._grammar

    def __deepcopy__(self, memo: dict[int, Any]) -> "Model":
        return self


def with_priority(model: Any) -> Any:
    """A `Model` for a file, a bundled name or a parser. Anything else stays as it is."""
    if isinstance(model, str | os.PathLike):
        # Scorers lie in a higher layer. Like an entry point, they are reached by their public name.
        parser = import_module("parsegym").Parser
        return load_once(model, "model", lambda: with_priority(parser.load(model, "fom")))
    if hasattr(model, "priority") and not isinstance(model, Model):
        return Model(model.grammar(), model.priority)
    return model


class _Unpruned(NamedTuple):
    weights: dict[str, float]
    scorer: Any
    bounds: str | None


class ItemConfig(EnvConfig):
    """With no `order`, the model's priority ranks the items, and pruning is left to the agent."""

    def __init__(
        self,
        grammar: Grammar,
        order: Any,
        window: int,
        budget: int,
        unk_threshold: int,
        priority: Any,
        max_length: int,
        is_scoring: bool,
        is_shaped: bool,
    ) -> None:
        arguments = grammar, order, window, budget, unk_threshold, priority, max_length
        self.prunes = hasattr(order, "weights")
        if order is None and priority is not None:
            weights = {k: value for k, value in priority.weights.items() if k not in THRESHOLDS}
            order = _Unpruned(weights, priority.scorer, priority.bounds)
        scorer = None if priority is None else priority.scorer
        order = "fom" if order is None else order
        super().__init__(grammar, order, window, budget, unk_threshold, scorer)
        self._arguments = *arguments, is_scoring, is_shaped
        self.max_length = int(max_length)
        self.is_scoring, self.is_shaped = is_scoring, is_shaped
        self.choices = self.window + 1 if is_scoring else 2 * self.window + 2
        self.action_size = self.choices if is_scoring else 1
        self._kept: dict[int, Prepared] = {}
        self._kept_bytes = 0

    @cached_property
    def targets(self) -> Targets:
        return Targets(self.grammar, self.unk_threshold)

    def require_length(self, name: str, length: int) -> None:
        if length > self.max_length:
            raise InputError(
                f"{name} {length} words, but observations hold {self.max_length}; make the "
                "environment with a larger max_length, or leave out longer sentences"
            )

    def prepared(self, trees: TreeTexts, index: int) -> "Prepared":
        if (found := self._kept.get(index)) is None:
            gold = trees[index]
            found = Prepared(self, words_of(gold), gold)
            if self._kept_bytes < _KEPT_BYTES:
                self._kept[index], found._source = found, (trees, index)
                self._kept_bytes += found.nbytes
        return found


class Prepared:
    """A sentence with all that its episodes read. They never change it."""

    def __init__(self, config: ItemConfig, words: Sequence[str], gold: Tree | None) -> None:
        config.require_length("the sentence has", len(words))
        self._config, self.words, self.has_gold = config, tuple(words), gold is not None
        self._source: tuple[Any, int] = [gold], 0  # a kept tree would outweigh all the rest
        grammar, spans = config.grammar, np.zeros((0, 3), np.int32)
        if gold is not None and config.is_shaped:
            spans = grammar.labelled_spans(gold)[1:].copy()  # a full parse is never popped
        scored = grammar.tree(grammar.flat_nodes(words), words) if gold is None else gold
        entries = grammar.lexicon.encode(words, config.unk_threshold)
        self.arrays = Sentence(
            config.prepare(words), entries, answers_for(grammar, [scored]), spans
        )
        self.packed = repeated(self.arrays, 1)

    @property
    def gold(self) -> Tree | None:
        return self._source[0][self._source[1]]

    @property
    def nbytes(self) -> int:
        batch = self.arrays.batch
        arrays = *batch, *batch.spans, *self.arrays.answers
        return _OVERHEAD_BYTES + sum(getattr(array, "nbytes", 0) for array in arrays)

    @cached_property
    def target(self) -> np.ndarray:
        """The oracle's items."""
        if not self.has_gold:
            return np.zeros((0, 3), np.int32)
        return self._config.targets(self.gold, self.arrays.batch)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Prepared":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Prepared, (self._config, self.words, self.gold)
