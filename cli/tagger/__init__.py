"""`parsegym tagger`: train, run, score and compare taggers."""

import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...core import InputError
from ..common.options import progress_bar
from .induce import induce
from .options import (
    Architecture,
    Beam,
    Column,
    Comments,
    CorpusArgument,
    DecoderName,
    Model,
    Rate,
    Scheme,
    Steps,
    WordColumn,
    open_tagger,
    read_corpus,
)
from .tag import tag
from .train import train

if TYPE_CHECKING:
    from ...tagging.data import Tagged
    from ...tagging.scoring import EntityScores

app = typer.Typer(help="Train, run and compare taggers.", no_args_is_help=True)
for command in (train, induce, tag):
    app.command()(command)

_BEAMS = (1, 2, 3, 5, 8)
_STEPS = {"descent": (5, 10, 30), "warm-start": (2, 10)}


@app.command()
def evaluate(
    corpus: CorpusArgument,
    model: Model,
    column: Column = None,
    word_column: WordColumn = None,
    comments: Comments = False,
    strict: Annotated[
        bool,
        typer.Option("--strict", help="Drop entities that break the scheme; don't repair them."),
    ] = False,
    scheme: Scheme = None,
    beam: Beam = None,
    decoder: DecoderName = None,
    architecture: Architecture = None,
    steps: Steps = None,
    rate: Rate = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Score a tagger: accuracy, entity F1 in all and by type, and speed."""
    from ...tagging import evaluate_tagger

    tagger = open_tagger(model, scheme, beam, decoder, architecture, steps, rate)
    gold = read_corpus(corpus, column, word_column, comments)
    scores = evaluate_tagger(
        tagger, gold, strict=strict, scheme=tagger.scheme if strict and scheme else None
    )
    _warn_of_other_tags(model, tagger.tags, {tag for sentence in gold for _, tag in sentence})
    if tagger.scheme and scheme:
        _warn_of_other_scheme(tagger.scheme, gold)
    if as_json:
        by_type = {kind: each._asdict() for kind, each in scores.by_type.items()}
        more = {
            name: value
            for name, value in (("scheme", scores.scheme), ("by_type", by_type))
            if value
        }
        typer.echo(json.dumps(scores.to_json() | more))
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
    if scores.by_type:
        _print_types(scores.by_type)
    if scores.scheme:
        typer.echo(f"Strict: entities that break {scores.scheme} were dropped")
    typer.echo(
        f"{scores.tokens:,} tokens in {scores.sentences:,} sentences, "
        f"{scores.tokens_per_second:,.0f} tokens a second"
    )


def _print_types(by_type: "dict[str, EntityScores]") -> None:
    width = max(4, *map(len, by_type))
    titles = ["Matched", "Gold", "Predicted", "Precision", "Recall", "F1"]
    typer.echo(f"\n{'Type':<{width}}" + "".join(f"{title:>11}" for title in titles))
    for kind, scores in by_type.items():
        cells = [*(f"{n:11,}" for n in scores[:3]), *(f"{share:11.2f}" for share in scores[3:])]
        typer.echo(f"{kind or '-':<{width}}" + "".join(cells))
    typer.echo()


def _warn_of_other_scheme(scheme: str, gold: "list[Tagged]") -> None:
    from ...tagging.entities import likeliest_scheme

    own = likeliest_scheme([[tag for _, tag in sentence] for sentence in gold])[0].name
    if own != scheme:
        typer.echo(f"The gold tags follow {own}, but --scheme decodes by {scheme}.", err=True)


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
    from ...tagging.data import corpus_name

    if out.is_file():
        raise InputError("is a file; name a folder for curve.json and curve.png", out)
    paths = [*dict.fromkeys([*model, *(more or ())])]
    distinct = len({path.stem for path in paths}) == len(paths)
    gold = read_corpus(corpus, column, word_column, comments)
    lines: dict[str, TaggerI | dict[str, TaggerI]] = {}
    for path in paths:
        tagger, name = open_tagger(path), path.stem if distinct else str(path)
        _warn_of_other_tags(path, tagger.tags, {tag for sentence in gold for _, tag in sentence})
        has_dial = hasattr(tagger, "with_beam") or hasattr(tagger, "with_decoder")
        if not (sweep and has_dial) or getattr(tagger, "arcs", None) == len(tagger.tags):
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
