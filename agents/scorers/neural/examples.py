"""Training data as flat arrays, so that cutting a batch runs no Python for each word."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ....corpus.trees import Sentences
from ....grammar.lexicon import gather_runs, offsets_of
from .lstm import Packing


@dataclass(frozen=True, eq=False)
class IndexedSentences(Sequence[list[str]]):
    """Sentences as indices into `types`. Encoders look the types up once, for all its batches."""

    types: list[str]
    ids: np.ndarray  # (words,)
    offsets: np.ndarray  # (sentences + 1,)

    @classmethod
    def of(cls, sentences: Sentences) -> "IndexedSentences":
        if isinstance(sentences, IndexedSentences):
            return sentences
        numbers: dict[str, int] = {}
        ids = [numbers.setdefault(word, len(numbers)) for word in chain.from_iterable(sentences)]
        lengths = np.fromiter(map(len, sentences), np.int64)
        return cls(list(numbers), np.array(ids, np.int32), offsets_of(lengths))

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets).astype(np.int64)

    @cached_property
    def packing(self) -> Packing:
        return Packing.of(self.lengths)

    def take(self, indices: np.ndarray) -> "IndexedSentences":
        offsets, words = gather_runs(self.offsets, indices)
        return IndexedSentences(self.types, self.ids[words], offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return [self[k] for k in chosen]
        ids = self.ids[self.offsets[chosen] : self.offsets[chosen + 1]]
        return [self.types[k] for k in ids.tolist()]

    def __iter__(self) -> Iterator[list[str]]:
        return map(self.__getitem__, range(len(self)))


class Targets(NamedTuple):
    """The labelled spans of some sentences that have a chance of being in the tree."""

    spans: np.ndarray  # int16 (rows, 3): label, start and end
    probabilities: np.ndarray  # float16 (rows,); 1 for the spans of a gold tree
    offsets: np.ndarray  # (sentences + 1,)

    @classmethod
    def of(cls, gold: Sequence[np.ndarray]) -> "Targets":
        """From each sentence's `Grammar.labelled_spans`."""
        sentence = np.repeat(np.arange(len(gold)), [len(spans) for spans in gold])
        rows = np.column_stack([sentence, np.concatenate(gold)])
        # A unary chain may repeat a label.
        keys = np.ravel_multi_index(tuple(rows.T), rows.max(0, initial=0) + 1)
        rows = rows[np.unique(keys, return_index=True)[1]]
        offsets = offsets_of(np.bincount(rows[:, 0], minlength=len(gold)))
        return cls(rows[:, 1:].astype(np.int16), np.ones(len(rows), np.float16), offsets)

    @classmethod
    def joined(cls, parts: Sequence["Targets"]) -> "Targets":
        spans, probabilities, offsets = zip(*parts, strict=True)
        counts = np.concatenate([np.diff(each) for each in offsets])
        return cls(np.concatenate(spans), np.concatenate(probabilities), offsets_of(counts))

    @property
    def sentence(self) -> np.ndarray:
        """(rows,) the sentence of each span."""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    def take(self, indices: np.ndarray) -> "Targets":
        offsets, rows = gather_runs(self.offsets, indices)
        return Targets(self.spans.take(rows, 0), self.probabilities.take(rows), offsets)
