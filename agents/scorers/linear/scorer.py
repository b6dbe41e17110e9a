"""A linear span scorer: tables from the words and tags around a boundary to every label."""

import numpy as np

from ....core.kernels import vector_kernel
from ....core.key_table import find_rows, key_table
from ....core.saving import Saved, require
from ....corpus.trees import Sentences
from ....engine.spans import SpanTables
from ....grammar import Grammar
from .features import feature_keys

_WIDTHS = 32
_UPDATE_RATE = 1e-4


@vector_kernel
def _sum_rows(weights: np.ndarray, rows: np.ndarray, begin: np.ndarray, end: np.ndarray) -> None:
    labels = begin.shape[1]
    for boundary in range(len(rows)):
        opening, closing = begin[boundary], end[boundary]
        for label in range(labels):
            opening[label] = closing[label] = 0.0
        for row in rows[boundary]:
            if row >= 0:
                to_open, to_close = weights[row][:labels], weights[row][labels:]
                for label in range(labels):
                    opening[label] += to_open[label]
                for label in range(len(to_close)):
                    closing[label] += to_close[label]


class LinearScorer:
    """z(label, i, j) is a sum of weights for the features of boundaries i and j, and the width."""

    kind = "linear"

    def __init__(
        self, grammar: Grammar, keys: np.ndarray, weights: np.ndarray, width: np.ndarray
    ) -> None:
        self.grammar = grammar
        self.keys = keys  # the feature of each row of `weights`
        self.weights = weights  # (features, labels + phrase labels): to begin here, then to end
        self.width = width
        self._table = key_table(keys)

    @property
    def labels(self) -> list[str]:
        return self.grammar.labels

    def rows(self, sentences: Sentences, unk_threshold: int = 0) -> np.ndarray:
        return find_rows(self._table, feature_keys(self.grammar, sentences, unk_threshold))

    def tables(self, sentences: Sentences) -> SpanTables:
        rows = self.rows(sentences)
        begin, end = np.empty((2, len(rows), len(self.grammar.labels)), np.float32)
        _sum_rows(self.weights, rows, begin, end)
        return SpanTables(begin, end, self.width)

    def update(self, sentences: Sentences, spans: np.ndarray, gradient: np.ndarray) -> None:
        rows, labels = self.rows(sentences), len(self.grammar.labels)
        first = np.cumsum([0] + [len(words) + 1 for words in sentences])[spans[:, 0]]
        step = np.float32(_UPDATE_RATE) * np.clip(gradient, -1, 1)
        for boundary, column in ((spans[:, 2], spans[:, 1]), (spans[:, 3], labels + spans[:, 1])):
            touched = rows[first + boundary]
            span, template = np.nonzero((touched >= 0) & (column < self.weights.shape[1])[:, None])
            np.add.at(self.weights, (touched[span, template], column[span]), step[span])

    def snapshot(self) -> "LinearScorer":
        weights = self.weights.astype(np.float16).astype(np.float32)
        return LinearScorer(self.grammar, self.keys, weights, self.width.copy())

    def to_saved(self) -> Saved:
        weights = self.weights.astype(np.float16)
        return Saved(
            self.kind, {}, {"keys": self.keys, "weights": weights, "width": self.width.copy()}
        )

    @classmethod
    def from_saved(cls, saved: Saved, grammar: Grammar) -> "LinearScorer":
        keys, weights, width = (saved.arrays[name] for name in ("keys", "weights", "width"))
        labels = len(grammar.labels)
        require(keys.dtype == np.int64 and keys.ndim == 1, "the features are not a list of keys")
        fits = weights.shape == (len(keys), labels + grammar.phrase_count)
        require(
            fits and width.shape == (_WIDTHS, labels), "the span scorer does not fit the grammar"
        )
        require(np.isfinite(weights).all() and np.isfinite(width).all(), "a weight is not finite")
        return cls(grammar, keys, weights.astype(np.float32), width.astype(np.float32))
