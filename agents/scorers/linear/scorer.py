"""A linear span scorer: tables from the words and tags around a boundary to every label."""

import copy

import numpy as np

from ....core.kernels import kernel, vector_kernel
from ....core.key_table import find_rows, key_table
from ....core.saving import Saved, require
from ....corpus.trees import Sentences
from ....engine.spans import SpanTables
from ....grammar import Grammar
from ....grammar.vocabulary import RARE
from .features import feature_keys

_WIDTHS = 32
_UPDATE_RATE, _LARGEST_STEP = 1e-4, 0.05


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


@kernel
def _add_to_rows(
    weights: np.ndarray, rows: np.ndarray, at: np.ndarray, columns: np.ndarray, steps: np.ndarray
) -> None:
    for k in range(len(steps)):
        if columns[k] < weights.shape[1]:
            for row in rows[at[k]]:
                if row >= 0:
                    weights[row, columns[k]] += steps[k]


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
        self._is_rounded = False

    @property
    def labels(self) -> list[str]:
        return self.grammar.labels

    def find(self, keys: np.ndarray) -> np.ndarray:
        """Each feature's row of `weights`, or -1."""
        return find_rows(self._table, keys)

    def rows(self, sentences: Sentences, unk_threshold: int = 0) -> np.ndarray:
        return self.find(feature_keys(self.grammar, sentences, unk_threshold))

    def tables(self, sentences: Sentences, unk_threshold: int = 0) -> SpanTables:
        rows = self.rows(sentences, unk_threshold)
        begin, end = np.empty((2, len(rows), len(self.grammar.labels)), np.float32)
        _sum_rows(self.weights, rows, begin, end)
        return SpanTables(begin, end, self.width)

    def update(self, sentences: Sentences, spans: np.ndarray, gradient: np.ndarray) -> None:
        self._is_rounded = False
        rows, (sentence, label, start, end) = self.rows(sentences, RARE), spans.T.astype(np.int64)
        first = np.cumsum([0] + [len(words) + 1 for words in sentences])[sentence]
        steps = np.clip(_UPDATE_RATE * gradient, -_LARGEST_STEP, _LARGEST_STEP)
        _add_to_rows(self.weights, rows, first + start, label.copy(), steps)
        _add_to_rows(self.weights, rows, first + end, len(self.labels) + label, steps)

    def snapshot(self) -> "LinearScorer":
        other = copy.copy(self)
        rounded = self.weights if self._is_rounded else self.weights.astype(np.float16)
        other.weights, other.width = rounded.astype(np.float32), self.width.copy()
        other._is_rounded = True
        return other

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
