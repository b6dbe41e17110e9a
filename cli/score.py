"""`parsegym score`: compare a file of parses with gold trees."""

import json
from typing import TYPE_CHECKING, Annotated

import typer

from .common.conventions import (
    DropLabels,
    EmptyTags,
    EmptyWords,
    FunctionMarks,
    LemmaMark,
    Punctuation,
    Roots,
    Terminals,
    conventions_from,
)

if TYPE_CHECKING:
    from ..eval import Scores

_WARNINGS_SHOWN = 5


def score(
    gold: Annotated[str, typer.Argument(help="Gold trees: a file, .gz, folder or name:split.")],
    test: Annotated[str, typer.Argument(help="Parses in the same order; - is standard input.")],
    evalb: Annotated[
        bool, typer.Option("--evalb", help="Count exactly as EVALB does with COLLINS.prm.")
    ] = False,
    prm: Annotated[
        str | None,
        typer.Option(
            "--prm", "--param", "-p", help="Count as EVALB does with this parameter file."
        ),
    ] = None,
    test_encoding: Annotated[
        str | None, typer.Option(help="Of the parses alone.", show_default="that of --encoding")
    ] = None,
    max_length: Annotated[
        int | None, typer.Option(min=1, help="Score only sentences of at most so many words.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    roots: Roots = None,
    empty_tags: EmptyTags = None,
    function_marks: FunctionMarks = None,
    punctuation: Punctuation = None,
    empty_words: EmptyWords = None,
    drop_labels: DropLabels = None,
    terminals: Terminals = None,
    lemma_mark: LemmaMark = None,
) -> None:
    """Score parses against gold trees by labelled brackets."""
    from ..eval import scoring

    conventions = conventions_from(
        roots,
        empty_tags,
        function_marks,
        punctuation,
        empty_words,
        drop_labels,
        terminals,
        lemma_mark,
    )
    # Here, unlike in `Conventions`, a --roots that repeats the default can be told from none.
    parameters = scoring.evalb_parameters(evalb, prm, conventions, roots is not None)
    scores = scoring.score(
        gold,
        test,
        evalb=evalb,
        max_length=max_length,
        conventions=conventions,
        prm=parameters,
        test_encoding=test_encoding,
    )
    problem = "the words differ from the gold tree's"
    outcome = ", or a bracket is amiss; left out" if parameters else "; counted as a failed parse"
    mismatched = [row.place for row in scores.per_sentence if row.status == "error"]
    for place in mismatched[:_WARNINGS_SHOWN]:
        typer.echo(f"{place}: {problem}{outcome}", err=True)
    if len(mismatched) > _WARNINGS_SHOWN:
        typer.echo(f"and so for {len(mismatched) - _WARNINGS_SHOWN:,} more", err=True)

    cutoff = parameters.cutoff if parameters and prm else -1
    rows = [row for row in scores.per_sentence if row.length <= cutoff]
    short = scoring.summarize(rows, evalb=True) if rows else None
    if as_json:
        more = {"cutoff": {"length": cutoff} | short.to_dict()} if short else {}
        typer.echo(json.dumps(scores.to_dict() | more))
        return
    typer.echo(_table(scores))
    if short:
        typer.echo(f"\nSentences of at most {cutoff} words:\n{_table(short)}")


def _table(scores: "Scores") -> str:
    return (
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
