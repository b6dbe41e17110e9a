"""Lining up a file of parses with a file of gold trees."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from os import PathLike, fspath
from typing import Any, NamedTuple

from nltk import Tree

from ..core import InputError
from ..core.saving import StrPath
from ..corpus.conventions import Conventions
from ..corpus.formats.markup import Markup
from ..corpus.lines import STDIN, name_of
from ..corpus.penn import MAX_DEPTH, parse_trees
from ..corpus.readers import tree_parts
from ..corpus.tree_files import format_of, numbered_trees
from ..corpus.trees import collector_paused, format_tree

Trees = StrPath | Iterable[Tree | None]
_Lines = list[tuple[int, str]]


class Entry(NamedTuple):
    """A tree with its outer bracket as written, or its text; None for a blank line."""

    place: str
    tree: Any


def paired(
    gold: Trees, test: Trees, conventions: Conventions, test_encoding: str | None
) -> list[tuple[Tree, Entry]]:
    """A blank line among the parses is a failed parse, unless the trees pair off without it."""
    _require_two_sources(gold, test)
    with collector_paused():
        golds = list(_entries(gold, conventions, None))
        tests = list(_entries(test, replace(conventions, lemma_mark=""), test_encoding))
    return _line_up(golds, tests, gold, test)


def paired_texts(
    gold: Trees, test: Trees, conventions: Conventions, test_encoding: str | None
) -> list[tuple[str, Entry]]:
    """For EVALB, which takes each line as it is, and pairs lines whatever they hold."""
    _require_two_sources(gold, test)
    as_written = replace(conventions, empty_tags=(), function_marks="")
    with collector_paused():
        golds, gold_is_lines = _texts(gold, as_written, None)
        tests, test_is_lines = _texts(test, replace(as_written, lemma_mark=""), test_encoding)
    if gold_is_lines and test_is_lines and len(golds) == len(tests) and any(e.tree for e in golds):
        return [(wanted.tree or "", found) for wanted, found in zip(golds, tests, strict=True)]
    return _line_up(golds, tests, gold, test)


def _require_two_sources(gold: Trees, test: Trees) -> None:
    if all(isinstance(each, str | PathLike) and fspath(each) == STDIN for each in (gold, test)):
        raise InputError("only one of the two files can be standard input")


def _line_up(
    gold_entries: list[Entry], tests: list[Entry], gold: Trees, test: Trees
) -> list[tuple[Any, Entry]]:
    golds = [entry.tree for entry in gold_entries if entry.tree is not None]
    if not golds:
        raise InputError("there are no gold trees", _name(gold))
    parses = [entry for entry in tests if entry.tree is not None]
    if len(parses) == len(golds):
        return list(zip(golds, parses, strict=True))
    if len(parses) < len(golds):
        # First as parses of the gold file's own lines, blank ones and all; then of its trees.
        if _fits(tests, len(gold_entries)):
            pairs = list(zip(gold_entries, tests, strict=False))
            if all(wanted.tree is not None or found.tree is None for wanted, found in pairs):
                return [(wanted.tree, found) for wanted, found in pairs if wanted.tree is not None]
        if _fits(tests, len(golds)):
            return list(zip(golds, tests, strict=False))
        worded = [tree for tree in golds if _has_words(tree)]
        if len(parses) == len(worded):  # `load_treebank` drops the trees without words
            return list(zip(worded, parses, strict=True))
    raise InputError(
        f"found {len(parses):,} parses for {len(golds):,} gold trees; give one for each, "
        "with (()) or a blank line where parsing failed",
        _name(test),
    )


def _has_words(tree: Tree | str) -> bool:
    try:
        return bool(tree if isinstance(tree, Tree) else next(parse_trees([(1, tree)]))[1])
    except (InputError, StopIteration):
        return True


def _fits(entries: list[Entry], count: int) -> bool:
    return len(entries) >= count and all(entry.tree is None for entry in entries[count:])


def _name(trees: Trees) -> StrPath | None:
    return name_of(trees) if isinstance(trees, str | PathLike) else None


def _files(trees: Trees, encoding: str | None) -> Iterator[tuple[StrPath | None, _Lines]]:
    if isinstance(trees, str | PathLike):
        yield from ((part.name, list(part.lines)) for part in tree_parts(trees, encoding))
        return
    lines = []
    for number, tree in enumerate([trees] if isinstance(trees, Tree) else trees, 1):
        if not isinstance(tree, Tree | None):
            raise InputError(f"item {number} is a {type(tree).__name__}, not a Tree or None")
        lines.append((number, "(())" if tree is None else format_tree(tree)))
    yield None, lines


def _place(file: StrPath | None, line: int) -> str:
    return f"tree {line}" if file is None else f"{file}:{line}"


def _entries(trees: Trees, conventions: Conventions, encoding: str | None) -> Iterator[Entry]:
    for file, lines in _files(trees, encoding):
        yield from _file_entries(file, lines, conventions)


def _file_entries(file: StrPath | None, lines: _Lines, conventions: Conventions) -> list[Entry]:
    found: list[tuple[int, Any]] = [*numbered_trees(lines, file or "the trees given", conventions)]
    if format_of(lines, file or "")[0] == "Penn brackets":
        found += [(number, None) for number in _blank_lines_between_trees(lines)]
    return [Entry(_place(file, line), tree) for line, tree in sorted(found, key=lambda it: it[0])]


def _blank_lines_between_trees(lines: _Lines) -> Iterator[int]:
    depth, markup = 0, Markup(None)
    for number, text in lines:
        if not (depth or markup.closing or text.strip()):
            yield number
        start = 0 if depth else markup.skip(text, 0, number)
        depth += text.count("(", start) - text.count(")", start)


def _texts(
    trees: Trees, conventions: Conventions, encoding: str | None
) -> tuple[list[Entry], bool]:
    """Each tree on one line, and whether they were all written so."""
    entries, is_lines = [], True
    needs_cleaning = conventions.to_saved().keys() != Conventions().to_saved().keys()
    for file, lines in _files(trees, encoding):
        texts = [text for _, text in lines if text.strip()]
        is_plain = not needs_cleaning and format_of(lines, file or "")[0] == "Penn brackets"
        if not (is_plain and all(map(_is_one_tree, texts))):
            try:
                read = _file_entries(file, lines, conventions)
            except InputError:
                # EVALB scores what it can of a file with bad lines.
                if not (is_plain and _is_by_lines(texts)):
                    raise
            else:
                entries += [Entry(at, None if it is None else format_tree(it)) for at, it in read]
                is_lines = False
                continue
        entries += [Entry(_place(file, number), text.strip() or None) for number, text in lines]
    return entries, is_lines


def _is_by_lines(texts: list[str]) -> bool:
    """Whether a file with bad brackets was meant to have one tree a line."""
    indents = {len(text) - len(text.lstrip()) for text in texts if "(" in text}
    whole = sum(text.startswith("(") and _is_one_tree(text) for text in texts)
    return (len(indents) == 1 or 2 * whole > len(texts)) and max(map(len, texts)) <= 10 * MAX_DEPTH


def _is_one_tree(text: str) -> bool:
    return text.lstrip().startswith("(") and text.count("(") == text.count(")") <= MAX_DEPTH
