"""`parsegym score`: compare a file of parses with gold trees."""

import json
from typing import Annotated

import typer

from .conventions import EmptyTags, FunctionMarks, Punctuation, Roots, conventions_from

_WARNINGS_SHOWN = 5


def score(
    gold: Annotated[str, typer.Argument(help="Gold trees: a file, .gz, folder or name:split.")],
    test: Annotated[str, typer.Argument(help="Parses in the same order; - is standard input.")],
    evalb: Annotated[
        bool, typer.Option("--evalb", help="Count exactly as EVALB does with COLLINS.prm.")
    ] = False,
    max_length: Annotated[
        int | None, typer.Option(min=1, help="Score only sentences of at most so many words.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    roots: Roots = None,
    empty_tags: EmptyTags = None,
    function_marks: FunctionMarks = None,
    punctuation: Punctuation = None,
) -> None:
    """Score parses against gold trees by labelled brackets."""
    from ..eval import scoring

    conventions = conventions_from(roots, empty_tags, function_marks, punctuation)
    scores = scoring.score(gold, test, evalb=evalb, max_length=max_length, conventions=conventions)
    outcome = "left out" if evalb else "counted as a failed parse"
    mismatched = [row.place for row in scores.per_sentence if row.status == "error"]
    for place in mismatched[:_WARNINGS_SHOWN]:
        typer.echo(f"{place}: the words differ from the gold tree's; {outcome}", err=True)
    if len(mismatched) > _WARNINGS_SHOWN:
        typer.echo(f"and so for {len(mismatched) - _WARNINGS_SHOWN:,} more", err=True)

    if as_json:
        typer.echo(json.dumps(scores.to_dict()))
        return
    typer.echo(
        f"F1                {scores.f1:6.2f}\n"
        f"Precision         {scores.precision:6.2f}  {scores.matched:,} of {scores.test:,}\n"
        f"Recall            {scores.recall:6.2f}  {scores.matched:,} of {scores.gold:,}\n"
        f"Coverage          {scores.coverage:6.2f}  {scores.valid_sentences:,} of "
        f"{scores.sentences:,} sentences; {scores.skip_sentences:,} without a parse, "
        f"{scores.error_sentences:,} with other words\n"
        f"Complete match    {scores.complete_match:6.2f}\n"
        f"Tagging accuracy  {scores.tagging_accuracy:6.2f}\n"
        f"Average crossing  {scores.average_crossing:6.2f}"
    )
