"""What a span scorer, linear or neural, owes the priority and the trainer."""

from typing import Protocol

import numpy as np

from ...core.saving import Saved
from ...corpus.trees import Sentences
from ...engine.spans import SpanTables


class SpanScorer(Protocol):
    kind: str

    @property
    def labels(self) -> list[str]:
        """The grammar labels that the tables' columns stand for."""

    def tables(self, sentences: Sentences) -> SpanTables:
        """Everything that is computed once a sentence, for a batch."""

    def update(self, sentences: Sentences, spans: np.ndarray, gradient: np.ndarray) -> None:
        """Take one small step up an objective, given its derivatives by span scores.

        Args:
            spans: int32 (k, 4): index into `sentences`, label, start, end.
            gradient: float32 (k,): the derivative by each span's score z.
        """

    def snapshot(self) -> "SpanScorer":
        """An independent copy, which scores exactly as it will once saved and loaded."""

    def to_saved(self) -> Saved:
        """The weights, as a copy that later steps do not change."""
