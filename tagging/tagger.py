"""What every tagger offers."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from itertools import pairwise
from typing import Any, Self

import numpy as np
from nltk.tag import TaggerI

from ..core.entity_schemes import named_scheme
from ..core.errors import InputError
from ..core.saving import Saved, StrPath, require, save
from ..corpus.trees import collector_paused
from .automaton import Automaton
from .data import Index, Text
from .entities import allowed_steps, breaking_sentences

_CELLS_PER_BATCH = 300_000  # tokens × tags: a batch's scores stay in the cache


class Tagger(TaggerI):
    """An NLTK tagger that can be saved. Several threads may use one at once.

    Attributes:
        tags: The tags that it can give.
        made: The data and settings that it was trained with.
        scheme: The entity scheme that its taggings never break: that of its training data, if any.
    """

    def __init__(self, tags: Sequence[str], words: Index, made: dict[str, Any]) -> None:
        self.tags = list(tags)
        self.made = made
        self.scheme: str | None = None
        self._allowed: np.ndarray | None = None
        self._words = words
        self._tag_names = np.array(self.tags, object)

    def tag(self, tokens: Iterable[str]) -> list[tuple[str, str]]:
        """One sentence's (word, tag) pairs. `tag_sents` is faster for many."""
        return self.tag_sents([tokens])[0]

    def tag_sents(self, sentences: Iterable[Iterable[str]]) -> list[list[tuple[str, str]]]:
        """Tag many sentences, which is much quicker than one at a time."""
        tagged: list[list[tuple[str, str]]] = []
        with collector_paused():
            for text in self._batches(sentences):
                names = self._tag_names[self._well_formed(text)].tolist() if text.words else []
                pairs = list(zip(text.words, names, strict=True))
                tagged += [pairs[start:end] for start, end in pairwise(text.offsets.tolist())]
        return tagged

    def marginals(self, sentences: Iterable[Iterable[str]]) -> list[np.ndarray]:
        """For each sentence, the (words, tags) probability of each of `tags` at each word.

        They are exact, whatever the beam, and count only taggings that keep the scheme.
        """
        found: list[np.ndarray] = []
        for text in self._batches(sentences):
            if text.words:
                emissions, automaton = self._constrained_scores(text)
                found += automaton.marginals(emissions, text.offsets)
            else:
                found += [np.zeros((0, len(self.tags))) for _ in text.offsets[1:]]
        return found

    def accuracy(self, gold: Iterable[Iterable[tuple[str, str]]]) -> float:
        """The share of tokens tagged right, from 0 to 1."""
        return super().accuracy([list(sentence) for sentence in gold])

    def with_scheme(self, scheme: str | None) -> Self:
        """The same model, keeping to IOB1, IOB2, IOE1, IOE2, BIOES, BILOU or BMES; or to none."""
        tagger = copy(self)
        tagger._allowed = None if scheme is None else allowed_steps(self.tags, scheme)
        tagger.scheme = None if scheme is None else named_scheme(scheme, {}).name
        return tagger

    def knows(self, word: str) -> bool:
        """Whether the word was in the training corpus."""
        return word in self._words.ids

    def save(self, path: StrPath) -> None:
        """Write one file, which `load_tagger` opens."""
        kind, fields, arrays = self._to_saved()
        shared: dict[str, Any] = {"tags": self.tags, "words": self._words.items, "made": self.made}
        shared |= {} if self.scheme is None else {"scheme": self.scheme}
        save(path, Saved(kind, shared | fields, arrays))

    @abstractmethod
    def _decode(self, text: Text) -> np.ndarray:
        """An index of `tags` for each word. There is at least one, but sentences may be empty."""

    @abstractmethod
    def _to_saved(self) -> Saved: ...

    def _scores(self, text: Text) -> tuple[np.ndarray, Automaton]:
        """float32 (tokens, tags) emissions, and the scores of the steps between tags."""
        raise InputError(f"A {type(self).__name__} has no scores, so no marginals or scheme.")

    def _constrained_scores(self, text: Text) -> tuple[np.ndarray, Automaton]:
        emissions, automaton = self._scores(text)
        return emissions, automaton if self._allowed is None else automaton.constrained(
            self._allowed
        )

    def _well_formed(self, text: Text) -> np.ndarray:
        """Any search may run unconstrained: the few sentences that break the scheme are redone."""
        tags, offsets = self._decode(text), text.offsets
        if self._allowed is None:
            return tags
        if broken := [
            slice(*offsets[i : i + 2]) for i in breaking_sentences(tags, offsets, self._allowed)
        ]:
            again = Text.of([text.words[span] for span in broken])
            emissions, automaton = self._constrained_scores(again)
            tags[np.r_[*broken]] = automaton.best(emissions, again.offsets, None)
        return tags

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
