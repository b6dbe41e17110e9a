"""What a span scorer owes the priority and the trainer."""

from typing import Protocol

from ...corpus.trees import Sentences
from ...engine.spans import SpanTables


class SpanScorer(Protocol):
    """To be saved, it adds a `kind` that is registered, and `to_saved()`: a `Saved` of that kind,
    which later steps do not change.

    To be trained, it adds two methods. `update(sentences, spans, gradient)` takes one small step up
    an objective: `spans` is int32 (k, 4), with an index into `sentences`, label, start and end, and
    `gradient` is float32 (k,), the derivative by each span's score. `snapshot()` gives an
    independent copy, which scores exactly as it will once saved and loaded.

    If it reads the grammar's lexicon, `tables` should take `unk_threshold=0`: in training, words
    seen at most so often must count as unknown, or they give their gold tags away.
    """

    @property
    def labels(self) -> list[str]:
        """The grammar labels that the tables' columns stand for."""

    def tables(self, sentences: Sentences) -> SpanTables:
        """Everything that is computed once a sentence, for a batch."""
