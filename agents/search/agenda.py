"""Best-first search by a priority."""

from collections.abc import Iterator

from ...corpus.trees import Sentences
from ...engine.batch import Preprocessor
from ...engine.chart import Decoded, Workspace
from ...engine.greedy import search
from ...engine.rules import rule_index
from ...engine.weights import user_features, weight_vector
from ...grammar import Grammar
from ..priority import Priority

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
        for part in self._batches(sentences):
            batch = self.prepare(sentences[part], None if tags is None else tags[part])
            for sentence in range(len(batch.sentences)):
                found = search(self.space, batch, self._weights, sentence, self.priority.budget)
                decoded.append(found.copy())
        return decoded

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
