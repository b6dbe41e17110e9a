"""Labelled brackets and their F1, as the rewards and the default scores count them."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from nltk import Tree

from .conventions import PENN
from .penn import ROOT, bare_label
from .walking import tagged_words

Bracket = tuple[str, int, int]


class Matches(NamedTuple):
    """Bracket counts. Where neither side has a bracket nothing is wrong, so every score is 1."""

    matched: int
    gold: int
    test: int

    @property
    def recall(self) -> float:
        return self.matched / self.gold if self.gold else float(not self.test)

    @property
    def precision(self) -> float:
        return self.matched / self.test if self.test else float(not self.gold)

    @property
    def f1(self) -> float:
        return 2 * self.matched / (self.gold + self.test) if self.gold + self.test else 1.0


def scored_positions(gold: Tree, punctuation: Collection[str] = PENN.punctuation) -> list[int]:
    """For each of the n + 1 word boundaries, how many words before it are not punctuation."""
    return list(accumulate((tag not in punctuation for _, tag in tagged_words(gold)), initial=0))


def scored_label(label: str) -> str | None:
    """The label that a phrase is scored under, or None for the root, which is not scored."""
    label = bare_label(label)
    return None if label == ROOT else "ADVP" if label == "PRT" else label


def phrases(tree: Tree) -> Iterator[Bracket]:
    """Label, start and end of every node above the tags, children first."""
    position = 0
    stack = [(tree, iter(tree), 0)]
    while stack:
        node, children, start = stack[-1]
        for child in children:
            if isinstance(child, str) or _is_tag(child):
                position += 1
            else:
                stack.append((child, iter(child), position))
                break
        else:
            stack.pop()
            if stack or not _is_tag(node):
                yield node.label(), start, position


def _is_tag(node: Tree) -> bool:
    return len(node) == 1 and isinstance(next(iter(node)), str)


def brackets(tree: Tree, positions: Sequence[int]) -> Counter[Bracket]:
    """The scored brackets, in `positions`. Those over punctuation alone are left out."""
    return Counter(
        (scored, positions[start], positions[end])
        for label, start, end in phrases(tree)
        if positions[start] < positions[end] and (scored := scored_label(label)) is not None
    )


def match(
    test: Tree | None, gold: Tree, punctuation: Collection[str] = PENN.punctuation
) -> Matches:
    """Compare two trees over the same words. None, a failed parse, has no brackets.

    The gold tags say what is punctuation, so a tagging slip cannot shift the spans.
    """
    positions = scored_positions(gold, punctuation)
    wanted = brackets(gold, positions)
    found = brackets(test, positions) if test else Counter()
    return Matches((wanted & found).total(), wanted.total(), found.total())
