"""Trees whose branches may cross, to Penn brackets.

A phrase with gaps keeps the unbroken stretch that holds its head, and its other children are
raised to its parent. First, words that hang from the root, as punctuation does in NEGRA and TIGER,
are lowered to the smallest phrase that covers the words on both sides, so that they make no gaps.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ...core import InputError
from ...core.saving import StrPath
from ..conventions import MAX_DEPTH, MAX_NODES, ROOT

RAISED = "crossing branches"
_ESCAPES = {"(": "-LRB-", ")": "-RRB-"}
_UNWRITABLE = re.compile(r"[()\s]", re.ASCII)


class Node(NamedTuple):
    label: str
    word: str | None  # None for a phrase
    function: str = ""
    parent: str | None = None  # None under the root


class Graph(NamedTuple):
    line: int
    nodes: dict[str, Node]  # by id, with the words in order


class _Piece(NamedTuple):
    start: int
    end: int
    text: str
    is_head: bool


def require_room(graph: Graph, file: StrPath) -> None:
    """Call it before adding a node."""
    if len(graph.nodes) >= MAX_NODES:
        cause = f"the tree has more nodes than the limit of {MAX_NODES:,}"
        raise InputError(cause, file, graph.line)


def writable(text: str) -> str:
    """Round brackets become -LRB- and -RRB-, and white space a no-break space."""
    if text.isalnum():
        return text
    return _UNWRITABLE.sub(lambda found: _ESCAPES.get(found[0], "\xa0"), text)


def to_brackets(graph: Graph, file: StrPath, functions: bool, changed: Counter[str]) -> str:
    """With `functions`, a phrase's label ends in that of its edge, as in NP-SB."""
    nodes = graph.nodes
    parents = {name: node.parent for name, node in nodes.items()}
    depths = _depths(graph, file)
    words = [name for name, node in nodes.items() if node.word is not None]
    parents |= _lowered(words, parents, depths)
    under: dict[str | None, list[_Piece]] = {name: [] for name in (None, *nodes)}
    for at, name in enumerate(words):
        label, word, function, _ = nodes[name]
        text = f"({writable(label)} {writable(word or '')})"
        under[parents[name]].append(_Piece(at, at + 1, text, function.upper() == "HD"))
    for name in sorted(nodes, key=depths.__getitem__, reverse=True):
        if stretches := list(_stretches(sorted(under.pop(name)))):
            label, _, function, parent = nodes[name]
            kept = max(stretches, key=_claim)
            raised = [piece for stretch in stretches if stretch is not kept for piece in stretch]
            if raised:
                changed[RAISED] += len(raised)
            label += f"-{function}" if functions and function.strip("-") else ""
            text = f"({writable(label)} {' '.join(piece.text for piece in kept)})"
            under[parent].append(
                _Piece(kept[0].start, kept[-1].end, text, function.upper() == "HD")
            )
            under[parent] += [piece._replace(is_head=False) for piece in raised]
    return f"({ROOT} {' '.join(piece.text for piece in sorted(under[None]))})"


def _claim(stretch: list[_Piece]) -> tuple[bool, int]:
    """With no head marked, the longest stretch stays."""
    return any(piece.is_head for piece in stretch), stretch[-1].end - stretch[0].start


def _stretches(pieces: list[_Piece]) -> Iterator[list[_Piece]]:
    first = 0
    for at in range(1, len(pieces) + 1):
        if at == len(pieces) or pieces[at].start != pieces[at - 1].end:
            yield pieces[first:at]
            first = at


def _depths(graph: Graph, file: StrPath) -> dict[str | None, int]:
    children: dict[str | None, list[str]] = {}
    for name, node in graph.nodes.items():
        parent = graph.nodes.get(node.parent or "")
        if node.parent is not None and (parent is None or parent.word is not None):
            cause = f"the sentence has no phrase {node.parent}, the parent of {node.label}"
            raise InputError(cause, file, graph.line)
        children.setdefault(node.parent, []).append(name)
    depths: dict[str | None, int] = {None: 0}
    waiting: list[str | None] = [None]
    while waiting:
        above = waiting.pop()
        depths |= dict.fromkeys(children.get(above, ()), depths[above] + 1)
        waiting += children.get(above, ())
    if len(depths) <= len(graph.nodes):
        raise InputError("a phrase of the sentence is inside itself", file, graph.line)
    if max(depths.values()) > MAX_DEPTH:
        cause = f"the tree is nested deeper than the limit of {MAX_DEPTH:,} phrases"
        raise InputError(cause, file, graph.line)
    return depths


def _lowered(
    words: list[str], parents: dict[str, str | None], depths: dict[str | None, int]
) -> dict[str, str | None]:
    lowered: dict[str, str | None] = {}
    previous: str | None = None
    loose: list[str] = []
    for name in words:
        if parents[name] is None:
            loose.append(name)
            continue
        left, right = previous, parents[name]
        while loose and left and right and left != right:
            deeper_left = depths[left] >= depths[right]
            left, right = (parents[left], right) if deeper_left else (left, parents[right])
        lowered |= dict.fromkeys(loose, left if left == right else None)
        previous, loose = parents[name], []
    return lowered
