"""A priority function, and the agenda search that follows it."""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..core.errors import InputError
from ..core.saving import Saved, require
from ..envs.batch import BOUNDS, Batch, bounds_function, prepare
from ..envs.chart import Workspace
from ..envs.greedy import UNLIMITED, search
from ..envs.rules import rule_index
from ..envs.weights import EFFORT, LOWEST, weight_vector
from ..grammar import Grammar
from .chooser import Chooser
from .scorer import SpanScorer
from .search import Decoded, Sentences

_BATCH_WORDS, _BATCH_CELLS = 4096, 1 << 22


@dataclass(frozen=True)
class Priority:
    """What orders an agenda, prunes it and says when to stop.

    Attributes:
        weights: by name; docs/priorities.md lists them.
        scorer: the linear or neural model behind the features `span` and `below`.
        bounds: the outside estimate behind the feature `bound`: context, projected or posterior.
        budget: the most pops a word.
        origin: how it was trained.
        chooser: a MaskablePPO policy, which picks each pop from the best few by the weights.
    """

    weights: Mapping[str, float]
    scorer: SpanScorer | None = None
    bounds: str | None = None
    budget: int = UNLIMITED
    origin: dict[str, Any] = field(default_factory=dict, repr=False)
    chooser: Chooser | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        weight_vector(self.weights)
        if self.bounds is not None and self.bounds not in BOUNDS:
            raise InputError(f"bounds is {self.bounds!r}; choose from {', '.join(BOUNDS)}")
        if not 1 <= self.budget <= UNLIMITED:
            raise InputError(f"the budget is {self.budget}, but must be from 1 to {UNLIMITED}")

    @property
    def kind(self) -> str:
        """`neural` or `linear` by its span scorer, `paper` with none, or `ppo` with a chooser."""
        if self.chooser is not None:
            return "ppo"
        return "paper" if self.scorer is None else self.scorer.kind

    def with_effort(self, effort: float) -> "Priority":
        """Stop later and prune less, by `effort` units of priority; or the reverse if negative."""
        if not np.isfinite(effort):
            raise InputError(f"effort is {effort}, but must be a finite number")
        if self.chooser is not None:
            stop = self.chooser.stop.copy()
            stop[-1] -= effort
            return replace(self, chooser=self.chooser._replace(stop=stop))
        weights = {"stop_bias": 0.0, **self.weights}
        for name, sign in EFFORT.items():
            if name in weights:
                weights[name] += sign * effort
                if effort < 0 and name in LOWEST:
                    weights[name] = max(weights[name], LOWEST[name])
        return replace(self, weights=weights)

    def to_saved(self) -> Saved:
        finite = {name: float(value) for name, value in self.weights.items() if np.isfinite(value)}
        fields = {"weights": finite, "bounds": self.bounds, "budget": self.budget}
        saved = Saved("priority", fields | {"origin": self.origin}, {})
        if self.chooser is not None:
            saved = saved.with_part("chooser", self.chooser.to_saved())
        return saved if self.scorer is None else saved.with_part("scorer", self.scorer.to_saved())

    @classmethod
    def from_saved(cls, saved: Saved, grammar: Grammar, encoder: Any = None) -> "Priority":
        fields, scorer = saved.fields, None
        if "scorer" in fields:
            scorer = _scorer_from_saved(saved.part("scorer"), grammar, encoder)
        return cls(
            dict(fields["weights"]),
            scorer,
            fields["bounds"],
            int(fields["budget"]),
            fields["origin"],
            Chooser.from_saved(saved.part("chooser")) if "chooser" in fields else None,
        )


def _scorer_from_saved(saved: Saved, grammar: Grammar, encoder: Any) -> SpanScorer:
    require(saved.kind in ("linear", "neural"), f"there is no span scorer of kind {saved.kind!r}")
    if saved.kind == "linear":
        from .linear import LinearScorer

        return LinearScorer.from_saved(saved, grammar)
    from .neural import NeuralScorer

    return NeuralScorer.from_saved(saved, copy.deepcopy(encoder))


class AgendaSearch:
    """Greedy best-first search on the compiled engine. It is not for two threads at once."""

    def __init__(self, grammar: Grammar, priority: Priority, device: str = "cpu") -> None:
        if priority.scorer is not None and priority.scorer.labels != grammar.labels:
            raise InputError("the priority was trained for a grammar with other labels")
        self.grammar = grammar
        self.priority = priority
        self.space = Workspace(rule_index(grammar))
        self._weights = weight_vector(priority.weights)
        self._bounds = bounds_function(grammar, priority.bounds, device)

    def prepare(
        self, sentences: Sentences, tags: Sentences | None = None, forget: int = 0
    ) -> Batch:
        scorer = self.priority.scorer
        spans = None if scorer is None else scorer.tables(sentences)
        return prepare(
            self.grammar, sentences, tags, spans=spans, bounds=self._bounds, forget=forget
        )

    def decode(self, sentences: Sentences, tags: Sentences | None = None) -> list[Decoded]:
        decoded = []
        for part in self._batches(sentences):
            batch = self.prepare(sentences[part], None if tags is None else tags[part])
            for sentence in range(len(batch.sentences)):
                found = search(self.space, batch, self._weights, sentence, self.priority.budget)
                decoded.append(Decoded(found.nodes.copy(), *found[1:]))
        return decoded

    def _batches(self, sentences: Sentences) -> Iterator[slice]:
        # Bounds take a row for every span.
        columns = len(
            self.grammar.symbols if self.priority.bounds == "context" else self.grammar.labels
        )
        first = words = cells = 0
        for index, sentence in enumerate(sentences):
            words += len(sentence)
            cells += 0 if self._bounds is None else len(sentence) ** 2 * columns
            if words >= _BATCH_WORDS or cells >= _BATCH_CELLS or index + 1 == len(sentences):
                yield slice(first, index + 1)
                first, words, cells = index + 1, 0, 0
