"""Lining up a file of parses with a file of gold trees."""

from collections.abc import Iterable, Iterator
from os import PathLike, fspath
from typing import NamedTuple

from nltk import Tree

from ..core import InputError
from ..core.saving import StrPath
from ..corpus.conventions import Conventions
from ..corpus.lines import STDIN, name_of
from ..corpus.penn import parse_trees
from ..corpus.readers import tree_parts
from ..corpus.trees import collector_paused, format_tree

Trees = StrPath | Iterable[Tree | None]


class Entry(NamedTuple):
    """A tree with its outer bracket as written, or None for a blank line."""

    place: str
    tree: Tree | None


def paired(gold: Trees, test: Trees, conventions: Conventions) -> list[tuple[Tree, Entry]]:
    """A blank line among the parses is a failed parse, unless the trees pair off without it."""
    if all(isinstance(each, str | PathLike) and fspath(each) == STDIN for each in (gold, test)):
        raise InputError("only one of the two files can be standard input")
    with collector_paused():
        gold_entries, tests = list(_entries(gold, conventions)), list(_entries(test, conventions))
    golds = [entry.tree for entry in gold_entries if entry.tree is not None]
    if not golds:
        raise InputError("there are no gold trees", _name(gold))
    parses = [entry for entry in tests if entry.tree is not None]
    if len(parses) == len(golds):
        return list(zip(golds, parses, strict=True))
    worded = [tree for tree in golds if tree]
    if len(parses) < len(golds):
        # First as parses of the gold file's own lines, blank ones and all; then of its trees.
        if _fits(tests, len(gold_entries)):
            pairs = list(zip(gold_entries, tests, strict=False))
            if all(wanted.tree is not None or found.tree is None for wanted, found in pairs):
                return [(wanted.tree, found) for wanted, found in pairs if wanted.tree is not None]
        if _fits(tests, len(golds)):
            return list(zip(golds, tests, strict=False))
        if len(parses) == len(worded):  # `load_treebank` drops the trees without words
            return list(zip(worded, parses, strict=True))
    raise InputError(
        f"found {len(parses):,} parses for {len(golds):,} gold trees; give one for each, "
        "with (()) or a blank line where parsing failed",
        _name(test),
    )


def _fits(entries: list[Entry], count: int) -> bool:
    return len(entries) >= count and all(entry.tree is None for entry in entries[count:])


def _name(trees: Trees) -> StrPath | None:
    return name_of(trees) if isinstance(trees, str | PathLike) else None


def _entries(trees: Trees, conventions: Conventions) -> Iterator[Entry]:
    if not isinstance(trees, str | PathLike):
        lines = ("(())" if tree is None else format_tree(tree) for tree in trees)
        for number, tree in parse_trees(enumerate(lines, 1), "the trees given", conventions):
            yield Entry(f"tree {number}", tree)
        return
    for part in tree_parts(trees):
        lines_read = list(part.lines)
        found = [(number, None) for number in _blank_lines_between_trees(lines_read)]
        parsed = list(parse_trees(lines_read, part.name, conventions))
        for number, each in sorted([*found, *parsed], key=lambda entry: entry[0]):
            yield Entry(f"{part.name}:{number}", each)


def _blank_lines_between_trees(lines: Iterable[tuple[int, str]]) -> Iterator[int]:
    depth = 0
    for number, text in lines:
        if depth or not text.startswith("*x*"):
            depth += text.count("(") - text.count(")")
        if not depth and not text.strip():
            yield number
