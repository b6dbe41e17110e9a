"""Sentences, with everything that is computed once a sentence, as flat arrays."""

import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ..core.kernels import record
from ..corpus.trees import Sentences
from ..grammar import Grammar
from ..grammar.lexicon import Axioms
from .spans import NO_TABLE, SpanTables, checked_tables, require_labels
from .user_features import feature_table
from .weights import CASES, user_features

# The outside estimates that can fill the feature `bound`, and their classes in grammar.bounds.
BOUNDS = {"context": "ContextBounds", "projected": "ProjectedBounds", "posterior": "Posteriors"}

_NO_FEATURES = NO_TABLE, np.zeros((0, 0), np.int32)

NO_MARK, COMMA, OPENING, CLOSING, OTHER_MARK = range(5)
_MARKS = {",": COMMA, ";": COMMA}
_MARKS |= dict.fromkeys(["(", "[", "{", "-LRB-", "-LSB-", "-LCB-"], OPENING)
_MARKS |= dict.fromkeys([")", "]", "}", "-RRB-", "-RSB-", "-RCB-"], CLOSING)

SENTENCE = record([("first", "i8"), ("length", "i8"), ("first_span", "i8")])
# One record for each boundary: the word after it, and running totals over the words before it.
BOUNDARY = record(
    [
        ("unigram", "f8"),
        ("first_axiom", "i4"),
        ("tag", "i4"),
        ("commas", "i4"),
        ("other_marks", "i4"),
        ("depth", "i4"),
        ("case", "i2"),
        ("mark", "i2"),
        ("first_required", "i4"),  # these three are for `constraints`
        ("min_start", "i2"),
        ("max_end", "i2"),
    ]
)


class Batch(NamedTuple):
    sentences: np.ndarray  # SENTENCE
    boundaries: np.ndarray  # BOUNDARY
    axiom_symbols: np.ndarray  # int32
    axiom_logp: np.ndarray  # float64
    spans: SpanTables  # with `output` transposed
    bounds: np.ndarray  # float32, with rows like `SpanTables.dense`; or NO_TABLE
    bound_column: np.ndarray  # int32 (symbols,)
    user_values: np.ndarray  # float32, with the same rows; or NO_TABLE
    user_column: np.ndarray  # int32 (registered features, labels)
    # int32 (required spans, labels + 1), by start. 1 for each label that will do, -1 for those that
    # binarization added, and then the span's end.
    required: np.ndarray = np.zeros((0, 0), np.int32)


@lru_cache(maxsize=1 << 16)
def word_traits(word: str) -> int:
    """A word's case pattern, plus eight times its kind of punctuation."""
    if word in _MARKS or all(unicodedata.category(c)[0] == "P" or c == "`" for c in word):
        return CASES.index("symbol") + 8 * _MARKS.get(word, OTHER_MARK)
    if any(map(str.isdigit, word)):
        return CASES.index("digit")
    if any(map(str.isupper, word[1:])):
        return CASES.index("upper")
    if word[0].isupper():
        return CASES.index("title")
    return CASES.index("lower" if word[0].isalpha() else "symbol")


class Preprocessor:
    """Makes batches for a grammar, with what weights of these names need, a span scorer's tables
    and a named outside estimate.
    """

    def __init__(
        self,
        grammar: Grammar,
        weights: Iterable[str],
        scorer: Any = None,
        bounds: str | None = None,
        device: str = "cpu",
    ) -> None:
        if scorer is not None:
            require_labels(scorer, grammar)
        self._features = user_features(weights)
        self.grammar, self.scorer, self._bounds = grammar, scorer, None
        if bounds is not None:
            from ..grammar import bounds as estimates

            self._bounds = getattr(estimates, BOUNDS[bounds])(grammar, device)

    def __call__(
        self,
        sentences: Sentences,
        tags: Sentences | None = None,
        unk_threshold: int = 0,
        scorer_forgets: bool = False,
    ) -> Batch:
        """Look up non-empty sentences. Words seen at most `unk_threshold` times are unknown
        to the lexicon, and if `scorer_forgets`, to the scorer too.
        """
        grammar = self.grammar
        words = list(chain.from_iterable(sentences))
        axioms = grammar.axioms(words, None if tags is None else list(chain(*tags)), unk_threshold)
        lengths = np.fromiter(map(len, sentences), np.int64, len(sentences))
        index = np.empty(len(sentences), SENTENCE)
        index["first"] = (lengths + 1).cumsum() - (lengths + 1)
        index["length"] = lengths
        span_counts = lengths * (lengths + 1)
        index["first_span"] = span_counts.cumsum() - span_counts

        spans = SpanTables()
        if self.scorer is not None:
            spans = checked_tables(self.scorer, grammar, sentences, unk_threshold * scorer_forgets)
        spans = spans._replace(output=np.ascontiguousarray(spans.output.T))
        table, column = NO_TABLE, np.zeros(0, np.int32)
        if self._bounds is not None:
            found = self._bounds(axioms.split(lengths))
            table, column = np.concatenate([rows for rows, _ in found]), found[0][1]
        return Batch(
            index,
            _boundaries(grammar, words, axioms, lengths),
            np.array(axioms.symbols, np.int32),
            np.array(axioms.logp, np.float64),
            spans,
            np.require(table, np.float32, ["C", "W"]),
            np.array(column, np.int32),
            *(
                feature_table(self._features, grammar, sentences)
                if self._features
                else _NO_FEATURES
            ),
        )


def _boundaries(
    grammar: Grammar, words: list[str], axioms: Axioms, lengths: np.ndarray
) -> np.ndarray:
    sentence_of = np.repeat(np.arange(len(lengths)), lengths + 1)
    words_before = np.arange(len(sentence_of)) - sentence_of
    has_word = np.ones(len(sentence_of), bool)
    has_word[(lengths + 1).cumsum() - 1] = False
    marks, cases = np.divmod(np.fromiter(map(word_traits, words), np.int32, len(words)), 8)

    def running_total(values: np.ndarray) -> np.ndarray:
        return np.concatenate([[0], values.cumsum()])[words_before]

    boundaries = np.zeros(len(sentence_of), BOUNDARY)
    # On a grid of 2^-20 the totals are exact, so a sentence scores the same in any batch.
    unigram = np.round(np.maximum(axioms.unigram, -1e3) * 2**20) / 2**20
    boundaries["unigram"] = running_total(unigram)
    boundaries["first_axiom"] = axioms.offsets[words_before]
    boundaries["commas"] = running_total(marks == COMMA)
    boundaries["other_marks"] = running_total(marks > COMMA)
    boundaries["depth"] = running_total((marks == OPENING).astype(np.int32) - (marks == CLOSING))
    boundaries["tag"] = len(grammar.labels)
    boundaries["tag"][has_word] = axioms.best_tag
    boundaries["case"][has_word] = cases
    boundaries["mark"][has_word] = marks
    return boundaries
