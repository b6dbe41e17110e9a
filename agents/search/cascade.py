"""Agenda search under a cascade: each sentence goes on to a larger network while that pays."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from ...corpus.trees import Sentences
from ...engine.chart import Decoded
from ...engine.constraints import Brackets
from ...grammar import Grammar
from ..priority import Priority
from ..scorers.cascade import EFFORTS, CascadeScorer, choose
from ..scorers.ensemble import Ensemble, Remembering
from .agenda import AgendaSearch

_PART_WORDS = 16_384  # bounds what the members of an ensemble remember


def word_features(sentences: Sentences) -> np.ndarray:
    """(sentences, `WORD_FEATURES`)."""
    words = np.fromiter(map(len, sentences), np.float64, len(sentences))
    return np.column_stack([np.ones(len(words)), np.log(words), 1 / words])


def parse_features(grammar: Grammar, sentences: Sentences, found: Sequence[Decoded]) -> np.ndarray:
    """(sentences, `PARSE_FEATURES`), from the agenda's results."""
    words = np.fromiter(map(len, sentences), np.float64, len(sentences))
    nodes, logprob, pops, _, scores = zip(*found, strict=True)
    sizes = np.fromiter(map(len, nodes), np.int64, len(nodes))
    labels = grammar.label_of[np.concatenate(nodes)[:, 0]]
    doubt = np.exp(-np.logaddexp(0, np.concatenate(scores)))
    kind = np.where(labels < grammar.phrase_count, grammar.hidden[labels], 2)
    places = np.repeat(3 * np.arange(len(sizes)), sizes) + kind
    rates = np.bincount(places, doubt, 3 * len(sizes)).reshape(-1, 3) / words[:, None]
    most = np.maximum.reduceat(doubt, sizes.cumsum() - sizes)
    root = np.sqrt(rates[:, 0] + rates[:, 1])
    return np.column_stack([rates, root, most, np.log1p(pops / words), np.isinf(logprob)])


def _some(rows: Any, chosen: np.ndarray) -> Any:
    return None if rows is None else [rows[k] for k in chosen.tolist()]


def _after(earlier: Decoded | None, found: Decoded) -> Decoded:
    if earlier is None:
        return found
    return found._replace(pops=earlier.pops + found.pops, pushes=earlier.pushes + found.pushes)


class CascadeSearch:
    """Pops and pushes count all of a sentence's passes. It is not for two threads at once."""

    def __init__(
        self,
        grammar: Grammar,
        priority: Priority,
        scorer: CascadeScorer,
        effort: float,
        device: str = "cpu",
    ) -> None:
        # Below 0, a smaller network saves far more for each mistake than tighter pruning does.
        patience = effort - float(np.clip(effort, EFFORTS[0], 0))
        self.grammar, self.priority = (
            grammar,
            priority.with_effort(patience) if patience else priority,
        )
        self._weights = scorer.policy.at(effort)
        networks = (scorer if device == "cpu" else scorer.to(device)).networks
        # What a sentence has had from a member, the ensemble does not work out again.
        self._members = {k: Remembering(networks[k]) for k in scorer.ensemble}
        levels: list[Any] = [self._members.get(k, network) for k, network in enumerate(networks)]
        levels += [Ensemble([*self._members.values()])] if self._members else []
        self.searches = [
            AgendaSearch(grammar, replace(self.priority, scorer=level), device) for level in levels
        ]
        self.space = self.searches[0].space
        for search in self.searches:
            search.space = self.space

    def route(
        self, sentences: Sentences, tags: Sentences | None = None, brackets: Brackets | None = None
    ) -> tuple[np.ndarray, list[Decoded]]:
        """The network that has the last word on each sentence, and its result."""

        def decode(search: AgendaSearch, chosen: np.ndarray) -> Sequence[Decoded]:
            given = _some(sentences, chosen), _some(tags, chosen)
            if brackets is None:
                return search.decode(*given)
            # Required spans leave little doubt, so fewer sentences go on.
            return search.decode_constrained(*given, _some(brackets, chosen))

        return self._route(sentences, decode)

    def _route(
        self, sentences: Sentences, decode: Callable[[AgendaSearch, np.ndarray], Sequence[Decoded]]
    ) -> tuple[np.ndarray, list[Decoded]]:
        seen = word_features(sentences)
        network = choose(self._weights, 0, seen)
        results: list[Any] = [None] * len(sentences)
        part = np.cumsum([*map(len, sentences)]) // _PART_WORDS
        parts = np.split(np.arange(len(sentences)), np.flatnonzero(np.diff(part)) + 1)
        for some, (index, search) in product(parts, enumerate(self.searches)):
            if index == 0:
                for member in self._members.values():
                    member.rows.clear()
            if not len(chosen := some[network[some] == index]):
                continue
            words, found = _some(sentences, chosen), decode(search, chosen)
            for k, decoded in zip(chosen.tolist(), found, strict=True):
                results[k] = _after(results[k], decoded)
            if index + 1 < len(self.searches):
                features = np.hstack([seen[chosen], parse_features(self.grammar, words, found)])
                network[chosen] = choose(self._weights, index + 1, features)
        return network, results

    def decode(self, sentences: Sentences, tags: Sentences | None = None) -> list[Decoded]:
        return self.route(sentences, tags)[1]

    def decode_constrained(
        self, sentences: Sentences, tags: Sentences | None, brackets: Brackets
    ) -> list[Decoded]:
        return self.route(sentences, tags, brackets)[1]

    def decode_kbest(
        self, sentences: Sentences, tags: Sentences | None, k: int
    ) -> list[list[Decoded]]:
        kbest: dict[int, Callable[[int], list[Decoded]]] = {}

        def decode(search: AgendaSearch, chosen: np.ndarray) -> Sequence[Decoded]:
            deferred = search.decode_deferring(_some(sentences, chosen), _some(tags, chosen))
            found, rest = zip(*deferred, strict=True)
            kbest.update(zip(chosen.tolist(), rest, strict=True))
            return found

        _, found = self._route(sentences, decode)
        return [[best, *kbest[index](k)[1:]] for index, best in enumerate(found)]
