"""The rules that rewrite a symbol as one word."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from .vocabulary import Vocabulary


class Axioms(NamedTuple):
    """Lexical items. Word i has ``symbols[offsets[i]:offsets[i + 1]]``, in rising order."""

    offsets: np.ndarray  # int32 (words + 1,)
    symbols: np.ndarray  # int32 (items,)
    logp: np.ndarray  # float64 (items,), log p(word | symbol)
    unigram: np.ndarray  # float64 (words,), log p(word)
    best_tag: np.ndarray  # int32 (words,), a label

    def split(self, lengths: Iterable[int]) -> list["Axioms"]:
        """Those of each of some consecutive sentences."""
        parts = []
        for start, end in pairwise(accumulate(lengths, initial=0)):
            offsets, words = self.offsets[start : end + 1], slice(start, end)
            items = slice(offsets[0], offsets[-1])
            own = self.symbols[items], self.logp[items], self.unigram[words], self.best_tag[words]
            parts.append(Axioms(offsets - offsets[0], *own))
        return parts


def offsets_of(sizes: np.ndarray) -> np.ndarray:
    """Where each of some consecutive runs begins, and where the last ends."""
    offsets = np.zeros(len(sizes) + 1, np.int32)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def gather_runs(offsets: np.ndarray, runs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lay the chosen runs end to end. Returns their new offsets and each element's old index."""
    starts = offsets[runs]
    sizes = offsets[runs + 1] - starts
    gathered = offsets_of(sizes)
    return gathered, np.arange(gathered[-1]) + np.repeat(starts - gathered[:-1], sizes)


@dataclass(frozen=True, eq=False, repr=False)
class Lexicon:
    """Entry e, a word or a class of unknown words, has the rules ``offsets[e]:offsets[e + 1]``."""

    vocabulary: Vocabulary
    offsets: np.ndarray  # int32 (entries + 1,)
    symbols: np.ndarray  # int32 (rules,), rising within an entry
    logp: np.ndarray  # float64 (rules,)

    @classmethod
    def from_rules(
        cls, vocabulary: Vocabulary, entries: np.ndarray, symbols: np.ndarray, logp: np.ndarray
    ) -> "Lexicon":
        order = np.lexsort((symbols, entries))
        offsets = offsets_of(np.bincount(entries, minlength=len(vocabulary)))
        return cls(vocabulary, offsets, symbols[order].astype(np.int32), logp[order])

    @property
    def unigram(self) -> np.ndarray:
        return self.vocabulary.unigram

    @property
    def best_tag(self) -> np.ndarray:
        return self.vocabulary.best_tag

    @property
    def entries(self) -> np.ndarray:
        """The entry of each rule."""
        return np.repeat(np.arange(len(self.vocabulary)), np.diff(self.offsets))

    def encode(self, words: Sequence[str], unk_threshold: int = 0) -> np.ndarray:
        """Each word's entry. Words seen at most `unk_threshold` times count as unknown."""
        return self.vocabulary.encode(words, unk_threshold)

    def axioms(self, entries: np.ndarray) -> Axioms:
        offsets, rules = gather_runs(self.offsets, entries)
        symbols, logp = self.symbols[rules], self.logp[rules]
        return Axioms(offsets, symbols, logp, self.unigram[entries], self.best_tag[entries])
