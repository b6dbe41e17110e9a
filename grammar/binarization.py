"""Left-branching binarization, from trees to arrays of nodes and back.

``(A b c d)`` becomes ``(A (@A b c) d)``, and unary chains stay as they are. The added labels are
known by a flag and never by their spelling, so a treebank's own labels may hold any character.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from nltk import Tree

from ..core.errors import InputError
from ..core.kernels import kernel

# A label before it has a name: its text, and whether binarization added it.
LabelKey = tuple[str, bool]
# Stands over a word that has siblings but no tag, as in ``(E (E one) plus (E one))``.
WRAPPER: LabelKey = ("", True)


class Nodes(NamedTuple):
    """Binarized trees in pre-order, one after another. All are int32 (nodes,).

    A node's first child is the next node. Spans count words from the first tree's beginning.
    """

    label: np.ndarray  # -1 for a label that the grammar lacks
    arity: np.ndarray  # 0 over a word, else 1 or 2
    right: np.ndarray  # the second child, or -1
    parent: np.ndarray  # -1 at a root
    start: np.ndarray
    end: np.ndarray


class Binarized(NamedTuple):
    """A treebank, ready for counting."""

    labels: list[str]
    phrase_count: int
    hidden: np.ndarray  # bool (labels,)
    nodes: Nodes
    words: list[str]


def hidden_marker(visible_labels: Iterable[str]) -> str:
    """The shortest run of @ that starts no visible label; added labels begin with it."""
    longest = max((len(label) - len(label.lstrip("@")) for label in visible_labels), default=0)
    return "@" * (longest + 1)


def name_labels(keys: Sequence[LabelKey]) -> list[str]:
    marker = hidden_marker(text for text, added in keys if not added)
    return [marker + text if added else text for text, added in keys]


def label_ids(labels: Sequence[str], hidden: np.ndarray) -> dict[LabelKey, int]:
    """The inverse of `name_labels`."""
    flagged = list(zip(labels, hidden.tolist(), strict=True))
    marker = hidden_marker(label for label, added in flagged if not added)
    return {
        (label.removeprefix(marker) if added else label, added): index
        for index, (label, added) in enumerate(flagged)
    }


def distinct(names: list[str]) -> list[str]:
    """Prime repeated names, which arise when labels hold the marks that names are joined with."""
    taken: dict[str, None] = {}
    for name in names:
        while name in taken:
            name += "`"
        taken[name] = None
    return list(taken)


def binarize_treebank(trees: Iterable[Tree]) -> Binarized:
    keys, arities, words = _flatten(trees)
    phrases = {key for key, arity in zip(keys, arities, strict=True) if arity}
    ordered = sorted(set(keys), key=lambda key: (key not in phrases, key))
    ids = {key: index for index, key in enumerate(ordered)}
    nodes = _nodes([ids[key] for key in keys], arities)
    hidden = np.array([added for _, added in ordered])
    return Binarized(name_labels(ordered), len(phrases), hidden, nodes, words)


def binarize(tree: Tree, ids: dict[LabelKey, int]) -> tuple[Nodes, list[str]]:
    """One tree's nodes under known labels, and its words."""
    keys, arities, words = _flatten([tree])
    return _nodes([ids.get(key, -1) for key in keys], arities), words


def unbinarize(nodes: np.ndarray, names: Sequence[str | None], words: Sequence[str]) -> Tree:
    """Build the tree for pre-order rows of symbol, start and end. A name of None is spliced out."""
    new = Tree.__new__
    outside: list = []
    current, limit = outside, len(words) + 1
    waiting: list[tuple[list, int]] = []
    position = 0
    for symbol, start, end in zip(*nodes.T.tolist(), strict=True):
        if start > position:
            if start - position == 1:  # as good as always, and much quicker than a slice
                current.append(words[position])
            else:
                current += words[position:start]
            position = start
            while start >= limit:
                current, limit = waiting.pop()
        name = names[symbol]
        if name is not None:
            child = new(Tree)  # half the cost of the constructor, which only checks its arguments
            child._label = name
            current.append(child)
            waiting.append((current, limit))
            current, limit = child, end
    current += words[position:]
    return outside[0]


def _flatten(trees: Iterable[Tree]) -> tuple[list[LabelKey], list[int], list[str]]:
    keys: list[LabelKey] = []
    arities: list[int] = []
    words: list[str] = []
    for tree in trees:
        waiting = [tree]
        while waiting:
            node = waiting.pop()
            if isinstance(node, str):
                keys.append(WRAPPER)
                arities.append(0)
                words.append(node)
                continue
            if not isinstance(node, Tree) or not node:
                raise InputError(f"a tree holds {node!r}, which is neither a word nor a phrase")
            label, width = node.label(), len(node)
            keys.append((label, False))
            if width > 1:
                keys += [(label, True)] * (width - 2)
                arities += [2] * (width - 1)
                waiting += reversed(node)
            elif isinstance(first := next(iter(node)), str):
                arities.append(0)
                words.append(first)
            else:
                arities.append(1)
                waiting.append(first)
    return keys, arities, words


def _nodes(labels: list[int], arities: list[int]) -> Nodes:
    links = np.full((5, len(labels)), -1, np.int32)
    nodes = Nodes(np.array(labels, np.int32), np.array(arities, np.int32), *links[:4])
    _link(nodes, links[4])
    return nodes


@kernel
def _link(nodes: Nodes, after: np.ndarray) -> None:
    """Fill in children, parents and spans from the arities. `after` is scratch space."""
    position = 0
    for node in range(len(after)):
        nodes.start[node] = position
        position += nodes.arity[node] == 0
    for node in range(len(after) - 1, -1, -1):
        if nodes.arity[node] == 0:
            nodes.end[node] = nodes.start[node] + 1
            after[node] = node + 1
            continue
        last = node + 1
        nodes.parent[last] = node
        if nodes.arity[node] == 2:
            last = after[last]
            nodes.parent[last] = node
            nodes.right[node] = last
        nodes.end[node] = nodes.end[last]
        after[node] = after[last]
