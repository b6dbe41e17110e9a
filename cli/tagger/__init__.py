"""`parsegym tagger`: train, run, score and compare taggers."""

import json
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from enum import StrEnum
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from ...core import InputError
from ..options import progress_bar
from ..resuming import refuse_overwriting
from .options import (
    Architecture,
    Beam,
    Column,
    Comments,
    CorpusArgument,
    DecoderName,
    Model,
    Rate,
    Steps,
    WordColumn,
    open_tagger,
    read_corpus,
)
from .train import train

app = typer.Typer(help="Train, run and compare taggers.", no_args_is_help=True)
app.command()(train)

_SENTENCES_AT_ONCE = 2000
_BEAMS = (1, 2, 3, 5, 8)
_STEPS = {"descent": (5, 10, 30), "warm-start": (2, 10)}


class Format(StrEnum):
    INLINE = "inline"
    COLUMNS = "columns"


@app.command()
def tag(
    model: Model,
    file: Annotated[
        str, typer.Argument(help="One tokenized sentence a line; - is standard input.")
    ] = "-",
    out: Annotated[Path | None, typer.Option(help="Write here, not to standard output.")] = None,
    layout: Annotated[
        Format,
        typer.Option(
            "--format",
            case_sensitive=False,
            help="inline: word/TAG, a line for each line read. columns: word TAB tag, a line each.",
        ),
    ] = Format.INLINE,
    as_json: Annotated[
        bool, typer.Option("--json", help="One JSON object a line, with words and tags.")
    ] = False,
    beam: Beam = None,
    decoder: DecoderName = None,
    architecture: Architecture = None,
    steps: Steps = None,
    rate: Rate = None,
) -> None:
    """Tag tokenized text."""
    from ...corpus import read_text
    from ...corpus.lines import writing

    if as_json and layout is Format.COLUMNS:
        raise InputError("--json and --format columns are two layouts; choose one.")
    if out is not None:
        refuse_overwriting(out, file, model)
    tagger = open_tagger(model, beam, decoder, architecture, steps, rate)
    sentences = read_text(file)
    at_once = 1 if file == "-" and sys.stdin.isatty() else _SENTENCES_AT_ONCE
    with writing(out) if out else nullcontext(sys.stdout.buffer) as stream:
        while batch := list(islice(sentences, at_once)):
            stream.write("".join(_lines(tagger.tag_sents(batch), layout, as_json)).encode())
            stream.flush()


def _lines(tagged: list[list[tuple[str, str]]], layout: Format, as_json: bool) -> Iterator[str]:
    for sentence in tagged:
        if as_json:
            words, tags = [word for word, _ in sentence], [tag for _, tag in sentence]
            yield json.dumps({"words": words, "tags": tags}, ensure_ascii=False) + "\n"
        elif layout is Format.INLINE:
            yield " ".join(map("/".join, sentence)) + "\n"
        else:
            yield "".join(f"{word}\t{tag}\n" for word, tag in sentence) + "\n"


@app.command()
def evaluate(
    corpus: CorpusArgument,
    model: Model,
    column: Column = None,
    word_column: WordColumn = None,
    comments: Comments = False,
    beam: Beam = None,
    decoder: DecoderName = None,
    architecture: Architecture = None,
    steps: Steps = None,
    rate: Rate = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Score a tagger: accuracy, span F1 for BIO and BIOES entities, and speed."""
    from ...tagging import evaluate_tagger

    tagger = open_tagger(model, beam, decoder, architecture, steps, rate)
    gold = read_corpus(corpus, column, word_column, comments)
    scores = evaluate_tagger(tagger, gold)
    _warn_of_other_tags(model, tagger.tags, {tag for sentence in gold for _, tag in sentence})
    if as_json:
        typer.echo(json.dumps(scores.to_json()))
        return
    for label, value in (
        ("Entity F1", scores.f1),
        ("Precision", scores.precision),
        ("Recall", scores.recall),
        ("Accuracy", scores.accuracy),
        ("  known words", scores.known_accuracy),
        ("  unknown words", scores.unknown_accuracy),
    ):
        if value is not None:
            typer.echo(f"{label:<16}{value:6.2f}")
    typer.echo(
        f"{scores.tokens:,} tokens in {scores.sentences:,} sentences, "
        f"{scores.tokens_per_second:,.0f} tokens a second"
    )


def _warn_of_other_tags(model: Path, own: list[str], gold: set[str]) -> None:
    if 2 * len(foreign := gold.difference(own)) > len(gold):
        typer.echo(
            f"{model} lacks {len(foreign)} of the corpus's {len(gold)} tags, such as "
            f"{min(foreign)!r}. Was it trained on another --column?",
            err=True,
        )


@app.command()
def curve(
    corpus: CorpusArgument,
    model: Annotated[list[Path], typer.Option(help="A saved tagger; give several to compare.")],
    out: Annotated[Path, typer.Option(help="The folder for curve.json and curve.png.")],
    more: Annotated[list[Path] | None, typer.Argument(hidden=True)] = None,
    sweep: Annotated[
        bool, typer.Option(help="Try each tagger's beams or decoders, not just its own setting.")
    ] = True,
    column: Column = None,
    word_column: WordColumn = None,
    comments: Comments = False,
) -> None:
    """Plot accuracy against time for taggers, with paired significance tests."""
    from nltk.tag import TaggerI

    from ...eval.taggers import tagger_curve
    from ...tagging import load_tagger
    from ...tagging.data import corpus_name

    if out.is_file():
        raise InputError("is a file; name a folder for curve.json and curve.png", out)
    paths = [*dict.fromkeys([*model, *(more or ())])]
    distinct = len({path.stem for path in paths}) == len(paths)
    gold = read_corpus(corpus, column, word_column, comments)
    lines: dict[str, TaggerI | dict[str, TaggerI]] = {}
    for path in paths:
        tagger, name = load_tagger(path), path.stem if distinct else str(path)
        _warn_of_other_tags(path, tagger.tags, {tag for sentence in gold for _, tag in sentence})
        if not sweep or getattr(tagger, "arcs", None) == len(tagger.tags):
            lines[name] = tagger
        elif hasattr(tagger, "with_beam"):
            lines[name] = {f"beam {beam}": tagger.with_beam(beam) for beam in _BEAMS}
            lines[name]["exact"] = tagger.with_beam(None)
        else:
            lines[f"{name} viterbi"] = tagger.with_decoder("viterbi")
            for role, kind in tagger.networks:
                lines[f"{name} {kind} {role}"] = tagger.with_decoder(role, architecture=kind)
            for decoder, tried in _STEPS.items():
                if decoder == "descent" or "network" in dict(tagger.networks):
                    lines[f"{name} {decoder}"] = {
                        f"{steps} steps": tagger.with_decoder(decoder, steps=steps)
                        for steps in tried
                    }
    with progress_bar() as show:
        progress = partial(show, "Tagging")
        drawn = tagger_curve(lines, gold, title=corpus_name(corpus), progress=progress)
    drawn.save(out)
    for name, point in drawn.points:
        speed = point.lengths.sum() / max(point.total("seconds"), 1e-9)
        typer.echo(f"{point.quality:6.2f} {speed:12,.0f} tokens/s  {name} {point.setting}".rstrip())
    typer.echo(f"Saved {out / 'curve.json'} and {out / 'curve.png'}", err=True)
