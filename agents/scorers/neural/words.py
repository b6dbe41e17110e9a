"""What the built-in encoder sees of a word: its form, its affixes and its shape."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain

import numpy as np

from ....corpus.trees import Sentences, escape_word

TEMPLATES = 9
_DIGITS = str.maketrans("123456789", "000000000")
_RUNS = re.compile(r"(.)\1\1+")
_SHAPE_LENGTH = 8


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


class FeatureVocabulary:
    """Numbers the values of each template. Row t stands for any unknown value of template t."""

    def __init__(self, values: Sequence[Sequence[str]]) -> None:
        self.values = [list(known) for known in values]
        self.size = TEMPLATES
        self._rows = []
        for known in self.values:
            self._rows.append({value: row for row, value in enumerate(known, self.size)})
            self.size += len(known)

    @classmethod
    def of(cls, words: Iterable[str]) -> "FeatureVocabulary":
        """Keep the forms seen twice, and the affixes and shapes of three different words."""
        counts = [Counter[str]() for _ in range(TEMPLATES)]
        for word, count in Counter(words).items():
            for template, value in enumerate(describe(word)):
                counts[template][value] += 1 if template else count
        least = [2] + [3] * (TEMPLATES - 1)
        return cls(
            [
                sorted(value for value, count in seen.items() if count >= needed)
                for seen, needed in zip(counts, least, strict=True)
            ]
        )

    def encode(self, sentences: Sentences) -> tuple[np.ndarray, np.ndarray]:
        """The rows of each distinct word, (distinct, TEMPLATES), and which of them each word is."""
        numbers: dict[str, int] = {}
        which = [numbers.setdefault(word, len(numbers)) for word in chain.from_iterable(sentences)]
        rows = np.empty((len(numbers), TEMPLATES), np.int64)
        for template, values in enumerate(zip(*map(describe, numbers), strict=True)):
            find = self._rows[template].get
            rows[:, template] = [find(value, template) for value in values]
        return rows, np.array(which, np.int64)
