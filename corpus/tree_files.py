"""Telling the formats of trees apart, and reading each."""

import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Literal

from nltk import Tree

from ..core import InputError
from ..core.saving import StrPath
from .conventions import PENN, Conventions
from .formats.export import read_export
from .formats.graphs import to_brackets
from .formats.tiger import read_tiger
from .lines import suffix_of
from .penn import parse_trees
from .walking import words_of

Format = Literal["Penn brackets", "Penn historical", "NEGRA export", "TIGER-XML"]
Lines = Iterable[tuple[int, str]]

_SUFFIXES = (".mrg", ".ptb", ".psd", ".fid", ".export", ".xml")
_EXPORT = re.compile(r"\s*(%%|#(BOS|BOT|FORMAT)\s)")
_TIGER = re.compile(r"<((sub)?corpus|graph)(?![\w-])")
_BRACKETS = re.compile(r"\s*(\([^\s()]*+\s*+){2,}+[^\s()]++\)")
_HEAD_CHARACTERS = 20_000
_LOOKS_HISTORICAL = (
    "the tree ends in an ID node, which is read as a word. If this is a Penn historical file, "
    "end its name in .psd, or give --drop-labels and --empty-words"
)


def _head(lines: Lines) -> tuple[list[str], Lines]:
    """The first line that is not blank, or as far as a tree if that is markup; and all lines."""
    lines, seen, head, size = iter(lines), [], [], 0
    for number, text in lines:
        seen.append((number, text))
        size += len(text) + 1
        if text.strip():
            head.append(text[:_HEAD_CHARACTERS].lstrip())
        if size > _HEAD_CHARACTERS or (head and (head[0][0] != "<" or head[-1][:1] == "(")):
            break
    return head or [""], chain(seen, lines)


def holds_trees(lines: Lines, file: StrPath) -> tuple[bool, Lines]:
    """For a reader that also takes columns."""
    head, lines = _head(lines)
    is_export = re.match(r"#(BOS|FORMAT) \d", head[0])
    return bool(suffix_of(file) in _SUFFIXES or is_export or _BRACKETS.match(head[0])), lines


def format_of(lines: Lines, file: StrPath) -> tuple[Format, Lines]:
    head, lines = _head(lines)
    if _EXPORT.match(head[0]):
        return "NEGRA export", lines
    if head[0][:1] == "<" and head[-1][:1] != "(" and any(map(_TIGER.search, head)):
        return "TIGER-XML", lines
    return "Penn historical" if suffix_of(file) == ".psd" else "Penn brackets", lines


def numbered_trees(
    lines: Lines,
    file: StrPath,
    conventions: Conventions = PENN,
    dropped: Counter[str] | None = None,
) -> Iterator[tuple[int, Tree]]:
    """As `parse_trees`, from any format. `dropped` counts what is left out or moved."""
    layout, lines = format_of(lines, file)
    if layout in ("NEGRA export", "TIGER-XML"):
        graphs = (read_export if layout == "NEGRA export" else read_tiger)(lines, file)
        changed = Counter[str]() if dropped is None else dropped
        functions = not conventions.function_marks
        lines = ((graph.line, to_brackets(graph, file, functions, changed)) for graph in graphs)
        # Functions are kept apart from labels here, so a label such as R-SIMPX stays whole.
        conventions = replace(conventions, function_marks="")
    is_checked = False
    for number, tree in parse_trees(lines, file, conventions, layout == "Penn historical", dropped):
        if not is_checked and len(words := words_of(tree)) > 1:
            _refuse_indices(words, file, number)
            if len(tree) > 1 and tree[-1].label() == "ID" and words[-1][-1].isdigit():
                warnings.warn(f"{file}:{number}: {_LOOKS_HISTORICAL}", stacklevel=2)
            is_checked = True
        yield number, tree


def _refuse_indices(words: list[str], file: StrPath, line: int) -> None:
    indices = {word.partition("=")[0] for word in words if "=" in word}
    if len(indices) == len(words) and indices == set(map(str, range(len(words)))):
        cause = "the words carry their positions, as in the discbracket format, which is not read"
        raise InputError(f"{cause}; convert the file to NEGRA export", file, line)
