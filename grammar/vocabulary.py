"""Words and unknown-word classes, numbered as the entries of a lexicon."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat

import numpy as np

from ..corpus.trees import escape_word

ANY_WORD = ""  # the class at the root of the hierarchy
# Words seen this rarely count as unknown. The lexicon has seen the training sentences, which would
# otherwise look easier than new ones are.
RARE = 2
_LONGEST_SUFFIX = 4


def word_shape(word: str) -> str:
    """Letter case, digits, hyphens and script, as a short code."""
    if word.islower():
        case = "a"
    elif word.isupper():
        case = "A" if len(word) > 1 else "I"
    elif word.lower() == word:
        case = "x" if any(map(str.isalpha, word)) else "_"
    else:
        case = "T" if word[1:].islower() else "M"
    if word.isalpha() and word.isascii():
        return case
    digits = "9" if any(map(str.isdigit, word)) else ""
    marks = "-" if "-" in word else "" if word.isalnum() else "."
    return case + digits + marks + ("" if word.isascii() else "u")


def class_chain(word: str, usual_tag: Mapping[str, int]) -> list[str]:
    """A word's classes, from the widest to the narrowest.

    Saved grammars hold these names, so their meaning must not change.
    """
    shape, lower = word_shape(word), word.lower()
    if lower != word and lower in usual_tag:
        return [ANY_WORD, shape, f"{shape}={usual_tag[lower]}"]
    lengths = range(1, min(_LONGEST_SUFFIX, len(lower) - 1) + 1)
    return [ANY_WORD, shape, *(f"{shape} {lower[-length:]}" for length in lengths)]


def wider_classes(name: str) -> list[str]:
    """A class, and then the rest of its chain, from the narrowest to the widest."""
    shape, _, suffix = name.partition(" ")
    shorter = [f"{shape} {suffix[start:]}" for start in range(1, len(suffix))]
    return [name, *shorter, shape.partition("=")[0], ANY_WORD]


@dataclass(frozen=True, eq=False, repr=False)
class Vocabulary:
    """Entries are the known words and then the classes, of which the first is `ANY_WORD`."""

    words: list[str]
    classes: list[str]
    frequency: np.ndarray  # int32 (words,), in the treebank
    class_of: np.ndarray  # int32 (words,), the entry that a word would have if it were unknown
    unigram: np.ndarray  # float64 (entries,), log probability
    best_tag: np.ndarray  # int32 (entries,), a label

    def __len__(self) -> int:
        return len(self.words) + len(self.classes)

    def encode(self, words: Sequence[str], unk_threshold: int = 0) -> np.ndarray:
        entries = np.fromiter(map(self._word_ids.get, words, repeat(-1)), np.int32, len(words))
        places = np.flatnonzero(entries < 0)
        unknown = [words[place] for place in places.tolist()]
        classes = {word: self._encode_unknown(word) for word in set(unknown)}
        entries[places] = [classes[word] for word in unknown]
        if unk_threshold > 0:
            places = np.flatnonzero(entries < len(self.words))
            places = places[self.frequency[entries[places]] <= unk_threshold]
            entries[places] = self.class_of[entries[places]]
        return entries

    @cached_property
    def terminals(self) -> list[str]:
        """A name for each entry. Those of classes hold a space, which no treebank's words do."""
        return self.words + [f"<unknown {name}>" for name in self.classes]

    def _encode_unknown(self, word: str) -> int:
        escaped = escape_word(word)
        if escaped in self._word_ids:
            return self._word_ids[escaped]
        classes = self._class_ids
        chain = class_chain(escaped, self._usual_tag)
        return next(classes[name] for name in reversed(chain) if name in classes)

    @cached_property
    def _word_ids(self) -> dict[str, int]:
        return {word: entry for entry, word in enumerate(self.words)}

    @cached_property
    def _class_ids(self) -> dict[str, int]:
        return {name: entry for entry, name in enumerate(self.classes, len(self.words))}

    @cached_property
    def _usual_tag(self) -> dict[str, int]:
        return dict(zip(self.words, self.best_tag.tolist(), strict=False))
