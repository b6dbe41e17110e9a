"""The symbols that the HMM emits: common words, classes of rare ones, and a sentence's end."""

from collections import Counter

import numpy as np

from ..data import Index, Text
from ..hmm.suffixes import WORD_KINDS, word_kind

# Symbols that are not words begin with a space, as no word of a text file does.
RESERVED = [" end", *(f" {kind}" for kind in WORD_KINDS)]
END = 0
_CLASS_SHARE = 0.1


def _classes(word: str) -> list[str]:
    """By kind and ending, finest first."""
    kind = word_kind(word)
    return [f" {kind} {word[-2:]}", f" {kind}"]


def choose_symbols(words: list[str], size: int) -> Index:
    ranked = Counter(words).most_common()
    room = size - len(RESERVED)
    common = Index(word for word, _ in ranked[: round(room * (1 - _CLASS_SHARE))])
    endings = Counter[str]()
    for word, count in ranked[len(common) :]:
        if word.lower() not in common.ids:
            endings[_classes(word)[0]] += count
    classes = [name for name, _ in endings.most_common(room - len(common))]
    return Index([*RESERVED, *common.items, *classes])


def encode(text: Text, symbols: Index) -> tuple[np.ndarray, np.ndarray]:
    """Symbols and offsets. Each sentence gains the end symbol."""
    ids, strangers = symbols.extended(text.words)
    nearest = [
        next(symbols.ids[name] for name in (word.lower(), *_classes(word)) if name in symbols.ids)
        for word in strangers
    ]
    ids = np.concatenate([np.arange(len(symbols)), np.array(nearest, int)])[ids]
    return np.insert(ids, text.offsets[1:], END), text.offsets + np.arange(len(text.offsets))
