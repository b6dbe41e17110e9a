"""Function tags, such as the SBJ of NP-SBJ, put on the phrases of a finished tree.

As in Blaheta and Charniak (2000), a classifier looks at each phrase's place in the tree and at head
words. It is an averaged perceptron over the combinations of tags that the treebank has. The grammar
and the search know nothing of it, so they stay as small and fast as they were.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from nltk import Tree

from ...core.errors import InputError
from ...core.kernels import kernel
from ...core.saving import Saved, require, require_indices
from ...corpus.conventions import Conventions
from ...corpus.heads import COLLINS
from ...corpus.penn import bare_label
from ...corpus.trees import Treebank, stream_treebank
from ...grammar.lexicon import gather_runs, offsets_of
from .phrases import Sentence

_EPOCHS = 5
_MAX_CLASSES = 128
_BATCH = 1024  # trees


def with_whole_labels(treebank: Treebank, conventions: Conventions) -> Iterator[Tree]:
    if not conventions.function_marks:
        raise InputError("the grammar was made with no function marks, so its labels are whole")
    return stream_treebank(treebank, replace(conventions, function_marks=""))


def _features(sentence: Sentence) -> Iterator[list[str]]:
    """A list for each phrase. Saved models depend on these staying as they are."""
    sentence.find_heads()
    words, tags = [word.lower() for word in sentence.words], sentence.tags
    places: dict[int, tuple[str, str, str, int]] = {}
    for phrase in sentence.phrases:
        labels, heads = sentence.parts(phrase)
        padded = ["", "", *labels, ""]
        for child in phrase.children:
            at = heads.index(child.head)
            side = (child.head > phrase.head) - (child.head < phrase.head)
            places[id(child)] = padded[at], padded[at + 1], padded[at + 3], side
        second, before, after, side = places.get(id(phrase), ("", "", "", 0))
        parent = phrase.parent or phrase
        above = f"{parent.label if phrase.parent else ''} {side}"
        head, governor, last = words[phrase.head], words[parent.head], words[heads[-1]]
        values = (
            "",
            above,
            f"{above} {parent.parent.label if parent.parent else ''}",
            f"{above} {second} {before}",
            f"{above} {before} {after}",
            f"{above} {tags[phrase.head]}",
            f"{above} {' '.join(labels[:4])}",
            f"{above} {head}",
            f"{above} {governor}",
            f"{above} {words[phrase.start]}",
            head,
            head[-3:],
            f"{governor} {head}",
            last,
            f"{head} {last}",
            f"{head} {tags[heads[-1]]}",
        )
        yield [f"{template} {phrase.label} {value}" for template, value in enumerate(values)]


@kernel
def _epoch(
    rows: np.ndarray,
    golds: np.ndarray,
    order: np.ndarray,
    step: int,
    weights: np.ndarray,
    delays: np.ndarray,
    scores: np.ndarray,
) -> None:
    """`delays` sums each update times its step, from which the average follows."""
    for example in order:
        step += 1
        for label in range(len(scores)):
            scores[label] = 0
        for row in rows[example]:
            for label in range(len(scores) if row >= 0 else 0):
                scores[label] += weights[row, label]
        gold = golds[example]
        scores[gold] -= 1  # it must win by a margin
        guess = np.argmax(scores)
        for row in rows[example]:
            if guess != gold and row >= 0:
                weights[row, gold] += 1
                weights[row, guess] -= 1
                delays[row, gold] += step
                delays[row, guess] -= step


@dataclass(frozen=True, eq=False, repr=False)
class FunctionTagger:
    """Feature f has the weights ``offsets[f]:offsets[f + 1]``, each for a class."""

    mark: str  # what comes before each tag
    classes: list[str]  # what is added to a label; the first is nothing
    features: list[str]
    offsets: np.ndarray
    class_of: np.ndarray
    weights: np.ndarray

    @classmethod
    def fit(cls, trees: Iterable[Tree], conventions: Conventions) -> "FunctionTagger":
        """From trees with whole labels. Indices, as in NP-SBJ-1, are not tags."""
        ids: dict[str, int] = {}
        marks = conventions.function_marks
        rows, suffixes, splitter = [], [], re.compile(f"[{re.escape(marks)}]")
        for tree in trees:
            sentence = Sentence(tree, COLLINS)
            for phrase in sentence.phrases:
                whole, phrase.label = phrase.label, bare_label(phrase.label, marks)
                tags = splitter.split(whole[len(phrase.label) :])
                suffixes.append("".join(marks[0] + t for t in tags if t and not t.isdecimal()))
            numbers = [ids.setdefault(f, len(ids)) for own in _features(sentence) for f in own]
            rows.append(np.array(numbers, np.int32))
        counts = Counter(filter(None, suffixes))
        if not counts:
            raise InputError(
                f"no phrase of the treebank has a function tag after any of {marks!r}. "
                "If the trees came from read_trees, which drops them, give the file itself."
            )
        classes = ["", *(suffix for suffix, _ in counts.most_common(_MAX_CLASSES - 1))]
        class_ids = {suffix: index for index, suffix in enumerate(classes)}
        golds = np.array([class_ids.get(suffix, -1) for suffix in suffixes])
        table = np.concatenate(rows).reshape(len(golds), -1)
        is_kept = np.bincount(table.ravel()) > 1
        table = np.where(is_kept, is_kept.cumsum() - 1, -1).astype(np.int32)[table]
        weights = _averaged(table, golds, int(is_kept.sum()), len(classes))
        is_used = weights.any(1)
        names = np.array([*ids], object)[is_kept][is_used].tolist()
        feature, class_of = np.nonzero(weights := weights[is_used])
        offsets = offsets_of(np.bincount(feature, minlength=len(names)))
        values = weights[feature, class_of].astype(np.float16)
        return cls(marks[0], classes, names, offsets, class_of.astype(np.uint8), values)

    def add_to(self, trees: Sequence[Tree]) -> None:
        """Change the trees' labels in place."""
        find, size = self._ids.get, len(self.classes)
        for first in range(0, len(trees), _BATCH):
            sentences = [Sentence(tree, COLLINS) for tree in trees[first : first + _BATCH]]
            phrases = [phrase for sentence in sentences for phrase in sentence.phrases]
            if not phrases:
                continue
            rows = np.array([[find(f, -1) for f in own] for s in sentences for own in _features(s)])
            offsets, entries = gather_runs(self.offsets, rows[rows >= 0])
            cells = np.repeat(np.nonzero(rows >= 0)[0], np.diff(offsets)) * size
            scores = np.bincount(
                cells + self.class_of[entries], self.weights[entries], len(phrases) * size
            )
            for phrase, best in zip(phrases, scores.reshape(-1, size).argmax(1), strict=True):
                if best:
                    phrase.tree.set_label(phrase.label + self.classes[best])

    def to_saved(self) -> Saved:
        fields = {"mark": self.mark, "classes": self.classes, "features": self.features}
        arrays = {"offsets": self.offsets, "class_of": self.class_of, "weights": self.weights}
        return Saved("function tags", fields, arrays)

    @classmethod
    def from_saved(cls, saved: Saved) -> "FunctionTagger":
        parts: dict[str, Any] = saved.fields | saved.arrays
        found = cls(**parts)
        require_indices(found.class_of, len(found.classes), "the function tags' classes")
        require_indices(found.offsets, len(found.weights) + 1, "the function tags' offsets")
        fits = len(found.offsets) == len(found.features) + 1 and np.all(np.diff(found.offsets) >= 0)
        require(fits and found.class_of.shape == found.weights.shape, "the function tags misfit")
        return found

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.features)}


def _averaged(rows: np.ndarray, golds: np.ndarray, features: int, classes: int) -> np.ndarray:
    weights, delays = np.zeros((2, features, classes), np.float32)
    rng, known, step = np.random.default_rng(0), np.flatnonzero(golds >= 0), 0
    for _ in range(_EPOCHS):
        scores = np.empty(classes, np.float32)
        _epoch(rows, golds, rng.permutation(known), step, weights, delays, scores)
        step += len(known)
    delays /= step + 1
    weights -= delays
    return weights
