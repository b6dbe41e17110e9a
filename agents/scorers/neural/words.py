"""What the built-in encoder sees of a word: its form, its affixes and its shape."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain, count
from struct import Struct
from typing import Any

import numpy as np

from ....corpus.trees import Sentences, escape_word

TEMPLATES = 9
_DIGITS = str.maketrans("123456789", "000000000")
_RUNS = re.compile(r"(.)\1\1+")
_SHAPE_LENGTH = 8
_PACK_ROWS = Struct(f"{TEMPLATES}i").pack
_REMEMBERED_WORDS, _REMEMBERED_LENGTH = 1 << 16, 64


class _Shapes(dict[int, str]):
    def __missing__(self, code: int) -> str:
        character = chr(code)
        kinds = (character.isupper(), "A"), (character.isalpha(), "a"), (character.isdigit(), "0")
        self[code] = next((kind for fits, kind in kinds if fits), character)
        return self[code]


_SHAPES = _Shapes()


@lru_cache(maxsize=4096)
def _shorten(shape: str) -> str:
    return _RUNS.sub(r"\1\1", shape)[:_SHAPE_LENGTH]


def describe(word: str) -> tuple[str, ...]:
    """A word's value under each template. Saved models depend on this staying as it is."""
    word = escape_word(word)
    form = word.lower().translate(_DIGITS)
    shape = _shorten(word[:64].translate(_SHAPES))
    return form, shape, form[-1:], form[-2:], form[-3:], form[-4:], form[:1], form[:2], form[:3]


class _RowsByWord(dict[str, bytes]):
    """Remembers words' rows, since describing a word costs as much as a small network does."""

    def __init__(self, rows: list[dict[str, int]]) -> None:
        self._rows = rows

    def __missing__(self, word: str) -> bytes:
        rows = _PACK_ROWS(*map(dict.get, self._rows, describe(word), range(TEMPLATES)))
        if len(self) >= _REMEMBERED_WORDS:
            self.clear()
        if len(word) <= _REMEMBERED_LENGTH:
            self[word] = rows
        return rows


class FeatureVocabulary:
    """Numbers the values of each template. Row t stands for any unknown value of template t."""

    def __init__(self, values: Sequence[Sequence[str]]) -> None:
        self.values = [list(known) for known in values]
        self.size = TEMPLATES
        rows = []
        for known in self.values:
            rows.append(dict(zip(known, count(self.size))))
            self.size += len(known)
        self._rows = _RowsByWord(rows)

    def __reduce__(self) -> tuple[Any, ...]:
        return FeatureVocabulary, (self.values,)

    @classmethod
    def of(cls, words: Iterable[str]) -> "FeatureVocabulary":
        """Keep the forms seen twice, and the affixes and shapes of three different words."""
        counts = [Counter[str]() for _ in range(TEMPLATES)]
        for word, uses in Counter(words).items():
            for template, value in enumerate(describe(word)):
                counts[template][value] += 1 if template else uses
        least = [2] + [3] * (TEMPLATES - 1)
        return cls(
            [
                sorted(value for value, uses in seen.items() if uses >= needed)
                for seen, needed in zip(counts, least, strict=True)
            ]
        )

    def encode(self, sentences: Sentences) -> tuple[np.ndarray, np.ndarray]:
        """The rows of each distinct word, (distinct, TEMPLATES), and which of them each word is."""
        words = list(chain.from_iterable(sentences))
        numbers = dict(zip(dict.fromkeys(words), count()))
        rows = np.frombuffer(b"".join(map(self._rows.__getitem__, numbers)), np.intc)
        which = np.fromiter(map(numbers.__getitem__, words), np.int64, len(words))
        return rows.reshape(-1, TEMPLATES).astype(np.int64), which
