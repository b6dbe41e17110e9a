"""Writing and gathering trees. Nothing here recurses, so depth does not matter."""

import gc
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count, islice, repeat
from os import PathLike
from pathlib import Path

from nltk import Tree

from ..core import InputError
from ..core.saving import StrPath
from .conventions import PENN, Conventions
from .lines import name_of, writing
from .penn import ROOT as ROOT
from .penn import parse_trees, rooted
from .readers import read_trees
from .walking import tagged_words as tagged_words
from .walking import words_of as words_of

Treebank = StrPath | Iterable[Tree]
Sentences = Sequence[Sequence[str]]

_UNWRITABLE = re.compile(r"[()\s]", re.ASCII)
_ESCAPES = {"(": "-LRB-", ")": "-RRB-"}


def escape_word(word: str) -> str:
    """Spell round brackets as -LRB- and -RRB-, wherever they are in the word."""
    return word.replace("(", "-LRB-").replace(")", "-RRB-")


def format_tree(tree: Tree) -> str:
    """Penn brackets on one line, which read back as a tree of the same shape.

    Round brackets in a word or label become -LRB- and -RRB-, and white space a no-break space.
    """
    parts = ["(", _writable(tree.label())]
    stack = [iter(tree)]
    while stack:
        for child in stack[-1]:
            if isinstance(child, str):
                parts += " ", _writable(child)
            else:
                parts += " (", _writable(child.label())
                stack.append(iter(child))
                break
        else:
            parts.append(")")
            stack.pop()
    return "".join(parts)


def write_trees(trees: Iterable[Tree], path: StrPath) -> None:
    """Write one tree a line, gzipped if `path` ends in `.gz`. An error leaves `path` as it was."""
    with writing(path) as stream:
        for tree in trees:
            stream.write(f"{format_tree(tree)}\n".encode())


def _writable(text: str) -> str:
    if text.isalnum():
        return text
    return _UNWRITABLE.sub(lambda found: _ESCAPES.get(found[0], "\xa0"), text)


def load_treebank(
    treebank: Treebank,
    max_length: int | None = None,
    limit: int | None = None,
    conventions: Conventions = PENN,
) -> list[Tree]:
    """The first `limit` trees that have from 1 to `max_length` words.

    Trees given as objects are cleaned as `read_trees` would clean them, unless they are already
    rooted in TOP and free of empty elements.
    """
    for name, value in (("max_length", max_length), ("limit", limit)):
        if value is not None and value < 1:
            raise InputError(f"{name} is {value}, but must be at least 1")
    with collector_paused():
        return list(islice(stream_treebank(treebank, conventions, max_length), limit))


def stream_treebank(
    treebank: Treebank, conventions: Conventions, max_length: int | None = None
) -> Iterator[Tree]:
    """The trees of `load_treebank`, one at a time."""
    if isinstance(treebank, Tree):
        treebank = [treebank]
    if isinstance(treebank, str | PathLike):
        source, trees = name_of(treebank), read_trees(treebank, conventions)
    else:
        source, trees = None, map(_adopt, treebank, count(1), repeat(conventions))
    is_empty = True
    for tree in trees:
        if tree and (max_length is None or len(tagged_words(tree)) <= max_length):
            is_empty = False
            yield tree
    if is_empty:
        wanted = "with words" if max_length is None else f"of at most {max_length} words"
        raise InputError(f"the treebank has no trees {wanted}", source)


def _adopt(tree: Tree, number: int, conventions: Conventions) -> Tree:
    if not isinstance(tree, Tree):
        raise InputError(f"item {number} of the treebank is a {type(tree).__name__}, not a Tree")
    empty_tags = conventions.empty_tags
    if tree.label() == ROOT and not any(tag in empty_tags for _, tag in tagged_words(tree)):
        return tree
    try:
        [(_, cleaned)] = parse_trees([(1, format_tree(tree))], None, conventions)
    except InputError as error:
        raise InputError(f"tree {number} of the treebank: {error.cause}") from error
    return rooted(cleaned, conventions)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Trees hold no cycles, yet the cyclic garbage collector would walk them again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def name_of_treebank(treebank: Treebank) -> str | None:
    """What to record of a treebank: never the folders above it."""
    return Path(treebank).name if isinstance(treebank, str | PathLike) else None
