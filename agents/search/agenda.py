"""Best-first search by a priority."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING

from ...corpus.trees import Sentences
from ...engine.batch import Batch, Preprocessor
from ...engine.chart import Decoded, Workspace
from ...engine.constraints import Brackets, constrained
from ...engine.greedy import search_all
from ...engine.rules import rule_index
from ...engine.weights import user_features, weight_vector
from ...grammar import Grammar
from ...grammar.hierarchy import sentence_axioms
from ..priority import Priority

if TYPE_CHECKING:
    from .kbest import KBest

_BATCH_WORDS, _BATCH_CELLS = 4096, 1 << 22


class AgendaSearch:
    """Greedy best-first search on the compiled engine. It is not for two threads at once."""

    def __init__(self, grammar: Grammar, priority: Priority, device: str = "cpu") -> None:
        self.grammar = grammar
        self.priority = priority
        self.space = Workspace(rule_index(grammar))
        self._weights = weight_vector(priority.weights)
        self.prepare = Preprocessor(
            grammar, priority.weights, priority.scorer, priority.bounds, device
        )

    def decode(self, sentences: Sentences, tags: Sentences | None = None) -> list[Decoded]:
        decoded = []
        for _, batch in self._prepared(sentences, tags):
            decoded += self.decode_batch(batch)
        return decoded

    def decode_constrained(
        self, sentences: Sentences, tags: Sentences | None, brackets: Brackets
    ) -> list[Decoded]:
        decoded = []
        for part, batch in self._prepared(sentences, tags):
            decoded += self.decode_batch(constrained(batch, self.grammar, brackets[part]))
        return decoded

    def decode_kbest(
        self, sentences: Sentences, tags: Sentences | None, k: int
    ) -> list[list[Decoded]]:
        if self.priority.scorer is None:
            self._kbest.require_charts(sentences, k)
            axioms = sentence_axioms(self.grammar, sentences, tags)
            pairs = zip(axioms, self.decode(sentences, tags), strict=True)
            return [self._kbest.by_grammar(words, best, k) for words, best in pairs]
        return [kbest(k) for _, kbest in self.decode_deferring(sentences, tags)]

    def decode_deferring(
        self, sentences: Sentences, tags: Sentences | None
    ) -> Iterator[tuple[Decoded, Callable[[int], list[Decoded]]]]:
        """With a span scorer: each best tree, and what gives the k best from the same scores."""
        weight = float(self.priority.weights.get("accumulate", 0.0))
        for _, batch in self._prepared(sentences, tags):
            for index, best in enumerate(self.decode_batch(batch)):
                yield best, partial(self._kbest.by_span_scores, batch, index, weight, best)

    @cached_property
    def _kbest(self) -> "KBest":
        from .kbest import KBest

        return KBest(self.grammar)

    def decode_batch(self, batch: Batch) -> list[Decoded]:
        return search_all(self.space, batch, self._weights, self.priority.budget)

    def _prepared(
        self, sentences: Sentences, tags: Sentences | None
    ) -> Iterator[tuple[slice, Batch]]:
        for part in self._batches(sentences):
            yield part, self.prepare(sentences[part], None if tags is None else tags[part])

    def _batches(self, sentences: Sentences) -> Iterator[slice]:
        # Bounds, users' features and users' scorers take a row for every span.
        columns = len(
            self.grammar.symbols if self.priority.bounds == "context" else self.grammar.labels
        )
        is_own = self.priority.kind not in ("paper", "linear", "neural")
        has_rows = is_own or self.priority.bounds or user_features(self.priority.weights)
        first = words = cells = 0
        for index, sentence in enumerate(sentences):
            words += len(sentence)
            cells += len(sentence) ** 2 * columns if has_rows else 0
            if words >= _BATCH_WORDS or cells >= _BATCH_CELLS or index + 1 == len(sentences):
                yield slice(first, index + 1)
                first, words, cells = index + 1, 0, 0
