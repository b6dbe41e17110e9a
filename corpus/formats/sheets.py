"""Rows of columns as people type them and as spreadsheets save them."""

import csv
import re
from typing import NamedTuple

from ...core.errors import InputError
from ...core.saving import StrPath
from ..lines import suffix_of

_BLANKS = " \t\r\f\v"
_MOST_COLUMNS = 10_000  # a longer row is not split further, and so fails the check of its width
_SPACES = re.compile(r"\s+", re.ASCII)
_QUOTED = re.compile(r'"((?:[^"]|"")++)"')
_NAMES = {"\t": "tab", ",": "comma", ";": "semicolon", "": "space"}

_WORD_TITLES = {"word", "token", "form", "text", "wordform", "surface", "term", "orth"}
_TAG_TITLES = {
    *("tag", "label", "pos", "upos", "xpos", "postag", "cpostag", "upostag", "xpostag", "ner"),
    *("nertag", "ne", "entity", "chunk", "chunktag", "class", "category", "supertag", "bio"),
    *("iob", "gold", "partofspeech", "annotation", "predicted", "prediction"),
}
_OTHER_TITLES = {
    *("id", "index", "no", "number", "position", "lemma", "stem", "feat", "feature", "morph"),
    *("head", "deprel", "dep", "misc", "gloss", "note", "comment", "sentence", "sentenceid"),
    *("sentid", "tokenid", "wordid", "docid"),
}
_TITLES = _WORD_TITLES | _TAG_TITLES | _OTHER_TITLES


class Splitter(NamedTuple):
    """Splits a row into fields, less any empty ones at its end."""

    separator: str  # "" for any run of spaces
    is_quoted: bool

    @property
    def name(self) -> str:
        return _NAMES[self.separator]

    def __call__(self, text: str) -> list[str]:
        if self.separator in (",", ";"):
            text = text.rstrip(_BLANKS + self.separator)
            is_row = len(text) <= csv.field_size_limit()
            return next(csv.reader([text], delimiter=self.separator), []) if is_row else [text]
        if not (text := text.rstrip(_BLANKS)):
            return []
        if not self.separator:
            return _SPACES.split(text.lstrip(_BLANKS), _MOST_COLUMNS)
        fields = text.split("\t", _MOST_COLUMNS)
        if not (self.is_quoted and '"' in text):
            return fields
        while fields and fields[-1] == '""':  # an empty cell, where every cell is quoted
            fields.pop()
        return [*map(_unquoted, fields)]

    def replacing(self, text: str, at: int, value: str) -> str:
        """The row with one field changed, or added after the last, and all else as it was."""
        if self.separator in (",", ";"):
            field = rf'(?:"(?:[^"]|"")*+")?[^{self.separator}]*'
        else:
            field = r"[^\t]*" if self.separator else r"\S+"
        if self.is_quoted and ('"' in value or self.separator in value):
            value = '"' + value.replace('"', '""') + '"'
        elif not re.fullmatch(field, value, re.ASCII):
            raise InputError(f"{value!r} cannot be written in {self.name}-separated columns")
        body = text.rstrip(_BLANKS + self.separator)
        starts = rf"(?:^|(?<={self.separator}))" if self.separator else ""
        spans = [found.span() for found in re.finditer(starts + field, body, re.ASCII)]
        if at < len(spans):
            return text[: spans[at][0]] + value + text[spans[at][1] :]
        separator, gaps = self.separator or (" " if len(spans) > 1 else "\t"), at + 1 - len(spans)
        return body + separator * gaps + value + text[len(body) :].replace(separator, "", gaps)


def row_splitter(first_row: str, file: StrPath) -> Splitter:
    suffix = suffix_of(file)
    if "\t" in first_row.rstrip(_BLANKS):
        return Splitter("\t", suffix in (".tsv", ".csv", ".tab"))
    if suffix == ".csv":
        return max(
            Splitter(",", True), Splitter(";", True), key=lambda split: len(split(first_row))
        )
    return Splitter("", False)


def _unquoted(field: str) -> str:
    quoted = _QUOTED.fullmatch(field)
    return quoted[1].replace('""', '"') if quoted else field


def titles_in(fields: list[str], may_be_one: bool = False) -> tuple[str, ...]:
    """A row's titles in lower case, if it holds nothing else or names both words and tags."""
    kinds = set(map(_kind, fields))
    is_titles = (
        len(kinds) > 1 and kinds <= _TITLES and not kinds.isdisjoint(_WORD_TITLES | {"lemma"})
    )
    is_titles |= bool(kinds & _WORD_TITLES and kinds & _TAG_TITLES)
    is_titles |= may_be_one and len(fields) == 1 and kinds <= _WORD_TITLES
    return tuple(field.strip().lower() for field in fields) if is_titles else ()


def titled_columns(titles: tuple[str, ...]) -> tuple[int, int]:
    """The first column of words and the last of tags, from 1; or else the first and the last."""
    kinds = list(enumerate(map(_kind, titles), 1))
    words = [at for at, kind in kinds if kind in _WORD_TITLES]
    tags = [at for at, kind in kinds if kind in _TAG_TITLES]
    return (*words, 1)[0], (-1, *tags)[-1]


def sentence_column(titles: tuple[str, ...]) -> int | None:
    """The one, from 0, that names each row's sentence."""
    names = "sentence", "sentenceid", "sentid"
    return next((at for at, title in enumerate(titles) if _kind(title) in names), None)


def _kind(title: str) -> str:
    """So that "NER_tags" is "nertag"."""
    plain = re.sub(r"[\s_#.-]", "", title[:40].lower())
    return plain if plain in _TITLES else plain.removesuffix("s")
