"""CoNLL-U and column files to tagged sentences."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from sys import intern
from typing import NamedTuple

from ..core import InputError
from ..core.saving import StrPath
from .formats.sheets import Splitter, row_splitter, sentence_column, titled_columns, titles_in
from .lines import suffix_of

Tagged = list[tuple[str, str]]
Lines = Iterable[tuple[int, str]]

CONLLU_FIELDS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")

_BLANKS = " \t\r\f\v"
_RANGE_OR_EMPTY_NODE = re.compile(r"\d+[-.]\d+")
_WORD_AND_TAG = re.compile(r".+/[^/a-z]+")
CONLLU_FIRST_ROW = re.compile(r"(1|1-\d+|0\.1)(\t[^\t]*){9}")


class Columns(NamedTuple):
    """Where words and tags are. Columns count from 1, or from -1 backwards; None is the usual."""

    tag: int | str | None = None
    word: int | str | None = None
    comments: bool = False


class Rows(NamedTuple):
    """A sentence, and where in its file the tags are."""

    tagged: Tagged
    numbers: list[int]  # of the words' lines
    tag_at: int  # from 0; `width` for a column that is still to be added
    width: int
    split: Splitter
    is_conllu: bool
    title_line: int = 0


def parse_tagged(lines: Lines, file: StrPath, columns: Columns) -> Iterator[Tagged]:
    return (rows.tagged for rows in parse_rows(lines, file, columns))


def parse_rows(
    lines: Lines, file: StrPath, columns: Columns, untagged: bool = False, conllu: bool = False
) -> Iterator[Rows]:
    """A file is CoNLL-U if `conllu` or its name says so, or if its first row is that of CoNLL-U.

    Args:
        untagged: The tags are still to be written, by default in UPOS or in a new last column.
    """
    lines = iter(lines)
    head = _up_to_a_row(lines)
    split = row_splitter(head[-1][1], file)
    titles = titles_in(split(head[-1][1]), may_be_one=untagged and split.is_quoted)
    title_line = head[-1][0] if titles else 0
    if titles:
        head = [*head[:-1], *_up_to_a_row(lines)]
    first_row = "\t".join(split(head[-1][1])).strip(_BLANKS)
    if conllu or suffix_of(file) == ".conllu" or CONLLU_FIRST_ROW.fullmatch(first_row):
        tabbed = split if split.separator else split._replace(separator="\t")
        return _parse_conllu(chain(head, lines), file, columns, tabbed, untagged)
    return _parse_columns(chain(head, lines), file, columns, titles, title_line, untagged)


def _up_to_a_row(lines: Iterator[tuple[int, str]]) -> list[tuple[int, str]]:
    """As far as the first line that is neither blank nor, perhaps, a comment."""
    head = []
    for line in lines:
        head.append(line)
        if line[1].strip(f"{_BLANKS},;") and not line[1].startswith(("#", '"#')):
            break
    return head or [(0, "")]


def _parse_conllu(
    lines: Lines, file: StrPath, columns: Columns, split: Splitter, untagged: bool
) -> Iterator[Rows]:
    word_at = _index(columns.word, 2, len(CONLLU_FIELDS), CONLLU_FIELDS, file)
    tag_at = _index(columns.tag, 4, len(CONLLU_FIELDS), CONLLU_FIELDS, file)
    if untagged and tag_at in (0, word_at):
        raise InputError(f"tags cannot replace the {CONLLU_FIELDS[tag_at].upper()} column", file)
    sentence: Tagged = []
    numbers: list[int] = []
    tags = set()
    for number, text in chain(lines, [(0, "")]):
        fields = split(text.lstrip(_BLANKS))
        if not fields:
            if sentence:
                yield Rows(sentence, numbers, tag_at, len(CONLLU_FIELDS), split, True)
                sentence, numbers = [], []
        elif not fields[0].startswith("#"):
            if len(fields) != len(CONLLU_FIELDS):
                cause = f"found {len(fields)} tab-separated fields, where CoNLL-U has 10"
                raise InputError(cause, file, number)
            if fields[0] != str(len(sentence) + 1):
                if _RANGE_OR_EMPTY_NODE.fullmatch(fields[0]):
                    continue
                hint = "; is a blank line missing between sentences?" if fields[0] == "1" else ""
                cause = f"the word id is {fields[0][:20]!r}, not {len(sentence) + 1}{hint}"
                raise InputError(cause, file, number)
            sentence.append(_pair(fields, word_at, word_at if untagged else tag_at, file, number))
            numbers.append(number)
            tags.add(sentence[-1][1])
    if tags == {"_"} and not untagged:
        cause = f"the {CONLLU_FIELDS[tag_at].upper()} column holds only _; choose another column"
        raise InputError(cause, file)


def _parse_columns(
    lines: Lines,
    file: StrPath,
    columns: Columns,
    titles: tuple[str, ...],
    title_line: int,
    untagged: bool,
) -> Iterator[Rows]:
    sentence: Tagged = []
    numbers: list[int] = []
    width = first = word_at = tag_at = 0
    split, hint = row_splitter("", file), ""
    may_be_numbered = columns.word is None and not titles
    name_at, name = sentence_column(titles), ""
    for number, text in chain(lines, [(0, "")]):
        if columns.comments and (text.rstrip(_BLANKS) == "#" or text.startswith(("# ", "##"))):
            continue
        if not width:
            first, split = number, row_splitter(text, file)
            hint = f"; is line {first} a comment?" if text.startswith("#") else ""
        fields = split(text)
        is_title = titles and tuple(field.strip().lower() for field in fields) == titles
        if not fields or fields[0].startswith("-DOCSTART-") or is_title:
            if may_be_numbered and width > 2 and len(sentence) > 1:
                _refuse_numbering(sentence, file, first)
                may_be_numbered = False
            if sentence:
                yield Rows(sentence, numbers, tag_at, width, split, False, title_line)
                sentence, numbers = [], []
            continue
        if not width:
            width = len(fields)
            if width < 2 and not untagged:
                between = f"a {split.name}" if split.separator else "tabs or spaces"
                cause = f"found 1 column; a row needs a word and a tag, with {between} between"
                raise InputError(cause, file, number)
            if not (untagged or split.separator) and all(map(_WORD_AND_TAG.fullmatch, fields)):
                cause = "holds word/TAG pairs; put each word and its tag on a line of their own"
                raise InputError(cause, file, number)
            if titles and len(titles) not in (width, width + untagged):
                cause = f"found {width} columns, under {len(titles)} titles"
                raise InputError(cause, file, number)
            usual_word, usual_tag = titled_columns(titles)
            word_at = _index(columns.word, usual_word, width, titles, file, number)
            is_added = untagged and not str(columns.tag).startswith("-")
            usual_tag = width + 1 if untagged else usual_tag
            tag_at = _index(columns.tag, usual_tag, width + is_added, titles, file, number)
            title_line *= len(titles) == width  # or the new column has its title already
            if word_at == tag_at:
                raise InputError(f"column {tag_at + 1} cannot be both word and tag", file, number)
        if untagged and split.separator and word_at < len(fields):
            fields += [""] * (min(text.count(split.separator) + 1, width) - len(fields))
        if len(fields) != width:
            cause = f"found {len(fields)} {split.name}-separated columns; line {first} has {width}"
            raise InputError(cause + hint, file, number)
        if name_at is not None and name_at < width and fields[name_at] not in ("", name):
            name = fields[name_at]
            if sentence:
                yield Rows(sentence, numbers, tag_at, width, split, False, title_line)
                sentence, numbers = [], []
        sentence.append(_pair(fields, word_at, word_at if untagged else tag_at, file, number))
        numbers.append(number)


def _refuse_numbering(sentence: Tagged, file: StrPath, line: int) -> None:
    words = [word for word, _ in sentence]
    if any(words == [*map(str, range(first, first + len(words)))] for first in (0, 1)):
        cause = "column 1 numbers the words; name the columns with --word-column and --column"
        raise InputError(cause, file, line)


def _pair(
    fields: list[str], word_at: int, tag_at: int, file: StrPath, line: int
) -> tuple[str, str]:
    word, tag = fields[word_at].strip(" "), fields[tag_at].strip(" ")
    if not (word and tag):
        raise InputError(f"column {(tag_at if word else word_at) + 1} is empty", file, line)
    return word, intern(tag)


def _index(
    column: int | str | None,
    default: int,
    width: int,
    names: tuple[str, ...],
    file: StrPath,
    line: int | None = None,
) -> int:
    choice = str(default if column is None else column).lower()
    if choice in names:
        return names.index(choice)
    if re.fullmatch(r"-?[0-9]{1,9}", choice) and 1 <= abs(position := int(choice)) <= width:
        return position - 1 if position > 0 else width + position
    known = f", or one of {', '.join(names)}" if names else ""
    raise InputError(f"there is no column {column!r}; choose 1 to {width}{known}", file, line)
