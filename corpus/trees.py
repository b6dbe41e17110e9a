"""Writing and gathering trees. Nothing here recurses, so depth does not matter."""

import gc
import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import count, islice, repeat
from os import PathLike
from pathlib import Path

from nltk import Tree

from ..core import InputError
from ..core.saving import StrPath
from .conventions import PENN, Conventions
from .formats.graphs import writable
from .lines import name_of, writing
from .penn import ROOT as ROOT
from .penn import parse_trees, rooted
from .readers import tree_parts
from .summary import LOG, Summary
from .tree_files import numbered_trees
from .walking import tagged_words as tagged_words
from .walking import words_of as words_of

Treebank = StrPath | Iterable[Tree]
Sentences = Sequence[Sequence[str]]


def escape_word(word: str) -> str:
    """Spell round brackets as -LRB- and -RRB-, wherever they are in the word."""
    return word.replace("(", "-LRB-").replace(")", "-RRB-")


def format_tree(tree: Tree) -> str:
    """Penn brackets on one line, which read back as a tree of the same shape.

    Round brackets in a word or label become -LRB- and -RRB-, and white space a no-break space.
    """
    parts = ["(", writable(tree.label())]
    stack = [iter(tree)]
    while stack:
        for child in stack[-1]:
            if isinstance(child, str):
                parts += " ", writable(child)
            else:
                parts += " (", writable(child.label())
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
        source, trees = name_of(treebank), _read(treebank, conventions)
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


def _read(source: StrPath, conventions: Conventions) -> Iterator[Tree]:
    summary, is_logged = Summary(), LOG.isEnabledFor(logging.INFO)
    for part in tree_parts(source):
        for _, written in numbered_trees(part.lines, part.name, conventions, summary.dropped):
            tree = rooted(written, conventions)
            if is_logged:
                summary.add(tree, in_full=False)
            yield tree
    if summary.lengths:
        LOG.info("Read %s: %s", name_of(source), summary.line())


def _adopt(tree: Tree, number: int, conventions: Conventions) -> Tree:
    if not isinstance(tree, Tree):
        raise InputError(f"item {number} of the treebank is a {type(tree).__name__}, not a Tree")
    empty_tags = conventions.empty_tags
    if tree.label() == ROOT:
        # It may have been read already, and a second cut would take part of a word for a lemma.
        conventions = replace(conventions, lemma_mark="") if conventions.lemma_mark else conventions
        has_empties = any(tag in empty_tags for _, tag in tagged_words(tree))
        if not (has_empties or conventions.empty_words or conventions.drop_labels):
            return tree
    try:
        [(_, cleaned)] = parse_trees([(1, format_tree(tree))], None, conventions)
    except InputError as error:
        raise InputError(f"tree {number} of the treebank: {error.cause}") from error
    return rooted(cleaned, conventions)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Trees hold no cycles, yet the cyclic garbage collector would walk them again and again."""
    if was_enabled := gc.isenabled():  # or a thread might disable it just as another enables it
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def name_of_treebank(treebank: Treebank) -> str | None:
    """What to record of a treebank: never the folders above it."""
    return Path(treebank).name if isinstance(treebank, str | PathLike) else None
