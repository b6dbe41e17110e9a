"""Tagged sentences as flat arrays."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain, repeat
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..core.errors import InputError
from ..core.saving import StrPath
from ..corpus import read_tagged
from .entities import scheme_to_keep

Tagged = Sequence[tuple[str, str]]
Corpus = StrPath | Iterable[Iterable[tuple[Any, str]]]
Progress = Callable[[int, int], None]  # done, total

MAX_TABLE_BYTES = 8 * 10**9
_ESCAPES = {"(": "-LRB-", ")": "-RRB-"}


class Text(NamedTuple):
    """Sentences laid end to end. Sentence i is ``words[offsets[i] : offsets[i + 1]]``."""

    words: list[str]
    offsets: np.ndarray  # int64 (sentences + 1,)

    @classmethod
    def of(cls, sentences: Sequence[Sequence[str]]) -> "Text":
        offsets = np.zeros(len(sentences) + 1, np.int64)
        np.cumsum(np.fromiter(map(len, sentences), np.int64, len(sentences)), out=offsets[1:])
        return cls(list(chain.from_iterable(sentences)), offsets)


class Examples(NamedTuple):
    """A training corpus."""

    text: Text
    gold: np.ndarray  # int32 (tokens,), indices of `tags`
    tags: list[str]
    origin: dict[str, Any]  # for a saved tagger's record of how it was made
    scheme: str | None  # of its entities

    @classmethod
    def of(cls, corpus: Corpus, only_words: bool = True) -> "Examples":
        sentences = load_tagged(corpus, only_words)
        text = Text.of([[word for word, _ in sentence] for sentence in sentences])
        sequences = [[tag for _, tag in sentence] for sentence in sentences]
        labels = list(chain.from_iterable(sequences))
        tags = sorted(set(labels))
        origin: dict[str, Any] = {"sentences": len(sentences), "tokens": len(labels)}
        if isinstance(corpus, str | PathLike):
            origin["corpus"] = corpus_name(corpus)
        return cls(text, Index(tags).known(labels), tags, origin, scheme_to_keep(sequences, tags))

    def tag_sequences(self) -> list[np.ndarray]:
        return np.split(self.gold, self.text.offsets[1:-1])


def require_table(rows: int, tags: int, dtype: type) -> None:
    """Refuses a table with a column for each tag, before it is built, if it is past the limit."""
    if (size := rows * tags * np.dtype(dtype).itemsize) > MAX_TABLE_BYTES:
        raise InputError(
            f"With {tags:,} tags this tagger needs a table of {size / 1e9:,.1f} GB, past the limit "
            f"of {MAX_TABLE_BYTES / 1e9:g} GB. Is the tags' column the right one?"
        )


def corpus_name(source: StrPath) -> str:
    """A name such as ud/en:train, or a file's name without its folders."""
    return Path(source).name if Path(source).exists() else str(source)


def load_tagged(corpus: Corpus, only_words: bool = True) -> list[Tagged]:
    """The sentences that have tokens, which are words or else features. None is an error."""
    source = corpus if isinstance(corpus, str | PathLike) else None
    given: Any = corpus if source is None else read_tagged(source)
    listed = (each if isinstance(each, list) else list(each) for each in given)
    sentences: list[Tagged] = [sentence for sentence in listed if sentence]
    if not sentences:
        raise InputError("there are no tagged sentences", source)
    for number, sentence in enumerate(sentences if source is None else (), 1):
        for pair in sentence:
            match pair:
                case (token, str()) if isinstance(token, str) or not only_words:
                    continue
            wanted = (
                "a (word, tag) of strings" if only_words else "a (word, tag) or (features, tag)"
            )
            raise InputError(f"Sentence {number} holds {pair!r:.200}, not {wanted}.")
    return sentences


class Index:
    """Numbers strings. Treebanks' -LRB- and -RRB- also answer to the brackets that people type."""

    def __init__(self, items: Iterable[str], escapes: dict[str, str] = _ESCAPES) -> None:
        self.items = list(dict.fromkeys(items))
        self.ids = {item: i for i, item in enumerate(self.items)}
        for bracket, escape in escapes.items():
            if escape in self.ids:
                self.ids.setdefault(bracket, self.ids[escape])

    def __len__(self) -> int:
        return len(self.items)

    def known(self, items: Sequence[str]) -> np.ndarray:
        """Each item's id, or -1."""
        return np.fromiter(map(self.ids.get, items, repeat(-1)), np.int32, len(items))

    def extended(self, items: Sequence[str]) -> tuple[np.ndarray, list[str]]:
        """Each item's id, numbering strangers on from the last id, and those strangers."""
        try:
            ids, size = self.known(items), len(self.items)
        except TypeError as error:
            cause = f"A word is a string ({error}). For your own features, use FeatureCRFTagger."
            raise InputError(cause) from error
        places = np.flatnonzero(ids < 0)
        strangers: dict[str, int] = {}
        ids[places] = [
            strangers.setdefault(items[place], size + len(strangers)) for place in places.tolist()
        ]
        for stranger in strangers:
            if not isinstance(stranger, str):
                raise InputError(f"A word is a string, unlike {stranger!r}.")
        return ids, list(strangers)
