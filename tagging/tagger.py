"""What every tagger offers."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from nltk.tag import TaggerI

from ..core.errors import InputError
from ..core.saving import Saved, StrPath, require, save
from ..corpus.trees import collector_paused
from .data import Index, Text

_CELLS_PER_BATCH = 300_000  # tokens × tags: a batch's scores stay in the cache


class Tagger(TaggerI):
    """An NLTK tagger that can be saved.

    Attributes:
        tags: The tags that it can give.
        made: The data and settings that it was trained with.
    """

    def __init__(self, tags: Sequence[str], words: Index, made: dict[str, Any]) -> None:
        self.tags = list(tags)
        self.made = made
        self._words = words
        self._tag_names = np.array(self.tags, object)

    def tag(self, tokens: Iterable[str]) -> list[tuple[str, str]]:
        return self.tag_sents([tokens])[0]

    def tag_sents(self, sentences: Iterable[Iterable[str]]) -> list[list[tuple[str, str]]]:
        """Tag many sentences, which is much quicker than one at a time."""
        tagged: list[list[tuple[str, str]]] = []
        with collector_paused():
            for text in self._batches(sentences):
                names = self._tag_names[self._decode(text)].tolist() if text.words else []
                pairs = list(zip(text.words, names, strict=True))
                tagged += [pairs[start:end] for start, end in pairwise(text.offsets.tolist())]
        return tagged

    def knows(self, word: str) -> bool:
        """Whether the word was in the training corpus."""
        return word in self._words.ids

    def save(self, path: StrPath) -> None:
        kind, fields, arrays = self._to_saved()
        shared = {"tags": self.tags, "words": self._words.items, "made": self.made}
        save(path, Saved(kind, shared | fields, arrays))

    @abstractmethod
    def _decode(self, text: Text) -> np.ndarray:
        """An index of `tags` for each word. There is at least one, but sentences may be empty."""

    @abstractmethod
    def _to_saved(self) -> Saved: ...

    def _batch_tokens(self) -> int:
        return _CELLS_PER_BATCH // len(self.tags)

    def _batches(self, sentences: Iterable[Iterable[str]]) -> Iterator[Text]:
        batch: list[Sequence[str]] = []
        size = room = self._batch_tokens()
        for sentence in sentences:
            words = sentence if isinstance(sentence, list) else as_words(sentence)
            batch.append(words)
            room -= len(words)
            if room <= 0:
                yield Text.of(batch)
                batch, room = [], size
        if batch:
            yield Text.of(batch)

    def _tag_ids(self, tagged: Sequence[tuple[str, str]]) -> np.ndarray:
        ids = Index(self.tags).known([tag for _, tag in tagged])
        if (ids < 0).any():
            raise InputError(f"This tagger has no tag {tagged[int(ids.argmin())][1]!r}.")
        return ids


def as_words(sentence: Iterable[str]) -> list[str]:
    if isinstance(sentence, str):
        raise InputError(f"A sentence is a list of words, not the string {sentence[:40]!r}.")
    return list(sentence)


def saved_strings(saved: Saved, name: str) -> list[str]:
    items = saved.fields[name]
    strings = isinstance(items, list) and all(isinstance(item, str) for item in items)
    require(strings and 0 < len(items) == len(set(items)), f"{name} must be distinct strings")
    return items


def saved_scores(saved: Saved, name: str, *shape: int, forbidding: bool = False) -> np.ndarray:
    """A float array of a given shape: finite, or also -inf if `forbidding`."""
    array = saved.arrays[name]
    require(array.shape == shape and array.dtype.kind == "f", f"{name} must be {shape} floats")
    valid = array < np.inf if forbidding else np.isfinite(array)
    require(valid.all(), f"{name} holds a value that is no score")
    return array
