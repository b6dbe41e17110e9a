"""Writing tags into a CoNLL-U or column file, and leaving the rest of it as it was."""

import logging
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from ..core.saving import StrPath
from .columns import CONLLU_FIELDS, CONLLU_FIRST_ROW, Columns, Lines, Rows, parse_rows
from .lines import split_tokens, suffix_of
from .readers import read_text
from .sources import parts_of

_SUFFIXES = (".conllu", ".conll", ".tsv", ".csv", ".iob", ".iob2", ".bio")
_OPENING = re.compile(
    r"# ?(sent_id ?=|text ?=|newdoc( id|$)|newpar( id|$)|global\.columns)|-DOCSTART-"
)
_MISC, _PROBABILITY = CONLLU_FIELDS.index("misc"), "TagProb="


class Block(NamedTuple):
    """Lines of a file, by number, up to the end of a sentence; or those after the last."""

    lines: dict[int, str]
    rows: Rows | None

    @property
    def words(self) -> list[str]:
        return [word for word, _ in self.rows.tagged] if self.rows else []

    def retagged(self, tags: Sequence[str], probabilities: Sequence[float] | None = None) -> str:
        """The probabilities go in CoNLL-U's MISC, or in one more column."""
        lines, rows = dict(self.lines), self.rows
        if rows is not None:
            replacing, added = rows.split.replacing, max(rows.width, rows.tag_at + 1)
            if rows.title_line in lines and rows.tag_at == rows.width:
                lines[rows.title_line] = replacing(lines[rows.title_line], rows.width, "predicted")
            for number, tag in zip(rows.numbers, tags, strict=True):
                lines[number] = replacing(
                    lines[number].lstrip("\t" * rows.is_conllu), rows.tag_at, tag
                )
            if probabilities is not None and rows.title_line in lines:
                lines[rows.title_line] = replacing(lines[rows.title_line], added, "probability")
            for number, share in zip(rows.numbers, probabilities or (), strict=False):
                at, value = added, f"{share:.4f}"
                if rows.is_conllu:
                    notes = rows.split(lines[number])[_MISC].split("|")
                    kept = [n for n in notes if n != "_" and not n.startswith(_PROBABILITY)]
                    at, value = _MISC, "|".join([*kept, _PROBABILITY + value])
                lines[number] = replacing(lines[number], at, value)
        return "".join(f"{text}\n" for text in lines.values())


def holds_rows(lines: Lines, file: StrPath) -> tuple[bool, Lines]:
    """Whether the name or the first line is that of CoNLL-U or columns; and the same lines."""
    lines = iter(lines)
    head = next(lines, None)
    if head is None:
        return False, ()
    is_row = _OPENING.match(head[1]) or CONLLU_FIRST_ROW.fullmatch(head[1])
    has_rows = suffix_of(file) in _SUFFIXES or bool(is_row)
    if not has_rows and "\t" in head[1].strip():
        logging.getLogger(__name__).warning(
            "%s: has tabs, but is read as one sentence a line. If it holds columns, name it .tsv "
            "or give tagger tag --input columns.",
            file,
        )
    return has_rows, chain([head], lines)


def blocks_of(
    lines: Lines, file: StrPath, columns: Columns, conllu: bool, field: str | None = None
) -> Iterator[Block]:
    """Every line is in one block, which comes as soon as its sentence has ended.

    Args:
        field: The one to write in CoNLL-U, if `columns` names none and it is not UPOS.
    """
    pending: dict[int, str] = {}

    def recorded() -> Lines:
        for number, text in lines:
            pending[number] = text
            yield number, text

    for rows in parse_rows(recorded(), file, columns, untagged=True, conllu=conllu):
        if rows.is_conllu and field and columns.tag is None:
            rows = rows._replace(tag_at=CONLLU_FIELDS.index(field))
        # Where a column names the sentences, one ends only at the next one's first row.
        last = next(reversed(pending))
        is_ahead = last > rows.numbers[-1] and rows.split(pending[last])
        ahead = {last: pending.pop(last)} if is_ahead else {}
        block = Block(dict(pending), rows)
        pending.clear()
        pending.update(ahead)
        yield block
    if pending:
        yield Block(pending, None)


def read_words(source: StrPath) -> Iterator[list[str]]:
    """The sentences of a text, or of a file that `holds_rows`. Some may be empty."""
    for part in parts_of(source):
        if part.holds:
            yield from read_text(source)
            continue
        has_rows, lines = holds_rows(part.lines, part.name)
        if has_rows:
            yield from (block.words for block in blocks_of(lines, part.name, Columns(), False))
        else:
            yield from (split_tokens(text) for _, text in lines)


def conllu_block(words: Sequence[str], column: int | str | None) -> Block:
    """A new CoNLL-U sentence of these words."""
    rows = [f"{number}\t{word}" + "\t_" * 8 for number, word in enumerate(words, 1)]
    lines = enumerate([*rows, ""] if rows else [], 1)
    return next(blocks_of(lines, "--format conllu", Columns(column), True), Block({}, None))
