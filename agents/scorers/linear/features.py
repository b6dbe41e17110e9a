"""The features of a boundary between words, for the linear span scorer."""

from itertools import chain

import numpy as np

from ....corpus.trees import Sentences
from ....grammar import Grammar

WORD, CLASS, TAG = range(3)
# Each template joins what it names at offsets from the word after the boundary. Saved models hold
# keys made from these, so their order and meaning must not change.
_TEMPLATES: list[tuple[tuple[int, int], ...]] = [
    *(((WORD, offset),) for offset in (-2, -1, 0, 1)),
    *(((CLASS, offset),) for offset in (-1, 0)),
    *(((TAG, offset),) for offset in range(-4, 4)),
    *(((TAG, first), (TAG, first + 1)) for first in (-2, -1, 0)),
    *(((TAG, first), (TAG, first + 1), (TAG, first + 2)) for first in (-3, -2, -1, 0)),
    ((WORD, -1), (TAG, 0)),
    ((WORD, 0), (TAG, -1)),
]
_MARGIN = 4


def feature_keys(grammar: Grammar, sentences: Sentences, unk_threshold: int = 0) -> np.ndarray:
    """int64 (boundaries, templates). Tags are the lexicon's best."""
    vocabulary = grammar.lexicon.vocabulary
    entries = vocabulary.encode(list(chain.from_iterable(sentences)), unk_threshold)
    lengths = np.fromiter(map(len, sentences), np.int64, len(sentences))
    order = np.arange(len(sentences))
    word_at = np.arange(len(entries)) + _MARGIN * np.repeat(order + 1, lengths)
    boundary_at = np.arange(len(entries) + len(order))
    boundary_at += _MARGIN + (_MARGIN - 1) * np.repeat(order, lengths + 1)

    known = np.flatnonzero(entries < len(vocabulary.words))
    classes = entries.copy()
    classes[known] = vocabulary.class_of[entries[known]]
    padded = np.zeros((3, len(entries) + _MARGIN * (len(order) + 1)), np.int64)
    padded[:, word_at] = 1 + np.stack([entries, classes, vocabulary.best_tag[entries]])
    sizes = len(vocabulary) + 1, len(vocabulary) + 1, len(grammar.labels) + 1
    keys = np.zeros((len(_TEMPLATES), len(boundary_at)), np.int64)
    for number, (key, template) in enumerate(zip(keys, _TEMPLATES, strict=True)):
        for kind, offset in template:
            key[:] = key * sizes[kind] + padded[kind][boundary_at + offset]
        key[:] = key * 64 + number
    return np.ascontiguousarray(keys.T)
