"""What was read from a treebank, so that a misreading shows."""

import logging
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from nltk import Tree

from .brackets import phrases
from .formats.graphs import RAISED
from .walking import tagged_words

# At level INFO, each treebank that is loaded from a file gets a line.
LOG = logging.getLogger("parsegym.corpus")

_NO_WORDS = "trees with no words"
_EXAMPLE_WORDS = 12


@dataclass
class Summary:
    lengths: list[int] = field(default_factory=list)
    roots: Counter[str] = field(default_factory=Counter)  # the labels just under TOP
    labels: Counter[str] = field(default_factory=Counter)
    tags: Counter[str] = field(default_factory=Counter)
    words: Counter[str] = field(default_factory=Counter)
    dropped: Counter[str] = field(default_factory=Counter)
    example: Tree | None = None
    _example_length: int = 0

    def add(self, tree: Tree, in_full: bool = True) -> None:
        """Count a tree that is rooted in TOP. A line needs no labels, words or example."""
        if not (tagged := tagged_words(tree)):
            self.dropped[_NO_WORDS] += 1
            return
        self.lengths.append(len(tagged))
        self.roots.update([child.label() for child in tree])
        self.tags.update([tag for _, tag in tagged])
        if in_full:
            self.labels.update([label for label, _, _ in phrases(tree)][:-1])
            self.words.update([word for word, _ in tagged])
            if self.example is None or _distance(len(tagged)) < _distance(self._example_length):
                self.example, self._example_length = tree, len(tagged)

    def line(self) -> str:
        """Such as "2 trees, 9 words; roots S 100%; tags NN 56%  DT 44%; dropped nothing"."""
        return (
            f"{len(self.lengths):,} trees, {sum(self.lengths):,} words; "
            f"roots {shares(self.roots, 3)}; tags {shares(self.tags, 3)}; dropped {self.changes()}"
        )

    def changes(self) -> str:
        gone = [f"{count:,} {what}" for what, count in self.dropped.most_common() if what != RAISED]
        raised = f"; raised {self.dropped[RAISED]:,} {RAISED}" if self.dropped[RAISED] else ""
        return (", ".join(gone) or "nothing") + raised

    def to_dict(self) -> dict[str, Any]:
        lengths = np.array(self.lengths)
        return {
            "trees": len(lengths),
            "words": int(lengths.sum()),
            "distinct_words": len(self.words),
            "lengths": {
                "shortest": int(lengths.min()),
                "median": float(np.median(lengths)),
                "mean": float(lengths.mean()),
                "longest": int(lengths.max()),
                "at_most_40": int((lengths <= 40).sum()),
            },
            "roots": dict(self.roots.most_common()),
            "labels": dict(self.labels.most_common()),
            "tags": dict(self.tags.most_common()),
            "dropped": {what: count for what, count in self.dropped.items() if what != RAISED},
            "raised": self.dropped[RAISED],
        }


def shares(counts: Counter[str], most: int) -> str:
    total = counts.total()
    return "  ".join(f"{name} {count / total:.0%}" for name, count in counts.most_common(most))


def _distance(length: int) -> int:
    return abs(length - _EXAMPLE_WORDS)
