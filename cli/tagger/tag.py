"""`parsegym tagger tag`."""

import json
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ...core import InputError
from .options import (
    Architecture,
    Beam,
    Comments,
    DecoderName,
    Model,
    Rate,
    Scheme,
    Steps,
    WordColumn,
    open_tagger,
    option,
)

if TYPE_CHECKING:
    import numpy as np

    from ...corpus.columns import Columns
    from ...corpus.retagging import Block
    from ...tagging import Tagger

_SENTENCES_AT_ONCE = 2000
_MARGINALS_AT_ONCE = 100_000  # sentences × tags
_LEAST_MARGINAL = 1e-4
_UPOS = {
    *("ADJ", "ADP", "ADV", "AUX", "CCONJ", "DET", "INTJ", "NOUN", "NUM", "PART", "PRON"),
    *("PROPN", "PUNCT", "SCONJ", "SYM", "VERB", "X"),
}


class Input(StrEnum):
    TEXT = "text"
    COLUMNS = "columns"
    CONLLU = "conllu"


class Format(StrEnum):
    INLINE = "inline"
    COLUMNS = "columns"
    CONLLU = "conllu"


def tag(
    model: Model,
    file: Annotated[
        str,
        typer.Argument(
            help="One tokenized sentence a line, CoNLL-U or columns; - is standard input."
        ),
    ] = "-",
    out: Annotated[Path | None, typer.Option(help="Write here, not to standard output.")] = None,
    kind: Annotated[
        Input | None,
        typer.Option(
            "--input",
            case_sensitive=False,
            help="What the file holds.",
            show_default="by its name or first line",
        ),
    ] = None,
    layout: Annotated[
        Format | None,
        typer.Option(
            "--format",
            case_sensitive=False,
            help="inline: word/TAG, a line for each line read. columns: word TAB tag, a line each.",
            show_default="inline for text; other files keep their layout",
        ),
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="One JSON object a line, with words and tags.")
    ] = False,
    marginals: Annotated[
        bool,
        typer.Option(
            "--marginals", help="Add each tag's probability; with --json, its rivals' too."
        ),
    ] = False,
    column: Annotated[
        str | None,
        option(
            "The column to write, from 1, or a field like xpos.", "Reading", "UPOS or a new one"
        ),
    ] = None,
    word_column: WordColumn = None,
    comments: Comments = False,
    scheme: Scheme = None,
    beam: Beam = None,
    decoder: DecoderName = None,
    architecture: Architecture = None,
    steps: Steps = None,
    rate: Rate = None,
) -> None:
    """Tag tokenized text, or fill one column of a CoNLL-U or column file."""
    from ...core.batching import ready_batches
    from ...corpus.columns import Columns
    from ...corpus.lines import writing

    if as_json and layout not in (None, Format.INLINE):
        raise InputError(f"--json and --format {layout} are two layouts; choose one.")
    if column is not None and (as_json or layout in (Format.INLINE, Format.COLUMNS)):
        raise InputError("--column is where tags are written, and this layout has no choice.")
    tagger = open_tagger(model, scheme, beam, decoder, architecture, steps, rate)
    # A tagger of XPOS should not overwrite UPOS.
    field = "xpos" if str(tagger.made.get("column")).lower() == "xpos" else None
    sentences = _sentences(file, kind, layout, Columns(column, word_column, comments), field)
    at_once = min(_SENTENCES_AT_ONCE, _MARGINALS_AT_ONCE // len(tagger.tags) + 1)
    if not (column or field or as_json) and layout in (None, Format.CONLLU):
        sentences = _warning_unless_upos(sentences, tagger.tags)
    with writing(out) if out else nullcontext(sys.stdout.buffer) as stream:
        for batch in filter(None, ready_batches(sentences, at_once, file)):
            stream.write("".join(_written(tagger, batch, layout, as_json, marginals)).encode())
            stream.flush()


def _sentences(
    file: str, kind: Input | None, layout: Format | None, columns: "Columns", field: str | None
) -> Iterator["Block | list[str]"]:
    from ...corpus import read_text
    from ...corpus.lines import split_tokens
    from ...corpus.retagging import Block, blocks_of, conllu_block, holds_rows
    from ...corpus.sources import parts_of

    is_unended = False
    for part in parts_of(file):
        lines, has_rows = part.lines, kind in (Input.COLUMNS, Input.CONLLU)
        if part.holds is None and kind is None:
            has_rows, lines = holds_rows(lines, part.name)
        if has_rows:
            if part.holds == "trees":
                raise InputError("is a treebank, so it has no columns", file)
            if is_unended:
                yield Block({0: ""}, None)
            chosen = columns._replace(
                word=part.columns.word if columns.word is None else columns.word,
                comments=columns.comments or part.columns.comments,
            )
            for block in blocks_of(lines, part.name, chosen, kind is Input.CONLLU, field):
                is_unended = bool(block.lines[max(block.lines)].strip())
                if layout is Format.CONLLU and block.rows and not block.rows.is_conllu:
                    raise InputError("--format conllu is for text or CoNLL-U, not columns", file)
                yield block
            continue
        if columns.word or columns.comments or (columns.tag and layout is not Format.CONLLU):
            cause = "is read as one sentence a line, so it has no columns; give --input columns"
            raise InputError(cause, part.name)
        for words in read_text(file) if part.holds else (split_tokens(text) for _, text in lines):
            yield conllu_block(words, columns.tag or field) if layout is Format.CONLLU else words


def _warning_unless_upos(
    sentences: Iterator["Block | list[str]"], tags: list[str]
) -> Iterator["Block | list[str]"]:
    foreign = set(tags) - _UPOS
    is_due = 2 * len(foreign) > len(tags)
    for each in sentences:
        if is_due and not isinstance(each, list) and each.rows and each.rows.is_conllu:
            is_due = False
            typer.echo(
                f"Tags such as {max(foreign)!r} are not universal parts of speech, but go in the "
                "UPOS column. Choose another with --column, such as xpos or misc.",
                err=True,
            )
        yield each


def _written(
    tagger: "Tagger",
    batch: "list[Block | list[str]]",
    layout: Format | None,
    as_json: bool,
    marginals: bool,
) -> Iterator[str]:
    sentences = [each if isinstance(each, list) else each.words for each in batch]
    tables = tagger.marginals(sentences) if marginals else [None] * len(batch)
    places = {name: place for place, name in enumerate(tagger.tags)}
    for source, tagged, table in zip(batch, tagger.tag_sents(sentences), tables, strict=True):
        shares, rows = None, list[tuple[str, ...]](tagged)
        if table is not None:
            shares = [row[places[name]] for row, (_, name) in zip(table, tagged, strict=True)]
            rows = [(*pair, f"{share:.4f}") for pair, share in zip(tagged, shares, strict=True)]
        if not isinstance(source, list):
            if not as_json and layout in (None, Format.CONLLU):
                yield source.retagged([name for _, name in tagged], shares)
                continue
            if not tagged:
                continue
        if as_json:
            record: dict[str, Any] = {
                "words": [w for w, _ in tagged],
                "tags": [t for _, t in tagged],
            }
            if table is not None:
                record["marginals"] = [_likeliest(tagger.tags, row) for row in table]
            yield json.dumps(record, ensure_ascii=False) + "\n"
        elif layout is Format.COLUMNS:
            yield "".join("\t".join(row) + "\n" for row in rows) + "\n"
        else:
            yield " ".join(map("/".join, rows)) + "\n"


def _likeliest(tags: list[str], shares: "np.ndarray") -> dict[str, float]:
    kept = sorted((shares >= _LEAST_MARGINAL).nonzero()[0].tolist(), key=lambda at: -shares[at])
    return {tags[at]: round(float(shares[at]), 6) for at in kept}
