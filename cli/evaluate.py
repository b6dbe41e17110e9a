"""`parsegym evaluate`: a model's accuracy and cost on a treebank."""

import json
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from ..core.distributed import process_group
from .common.launch import together
from .common.options import (
    Code,
    Device,
    Effort,
    Jobs,
    Limit,
    MaxLength,
    Model,
    Search,
    SearchOptions,
    Tagger,
    Treebank,
    open_parser,
    progress_bar,
)
from .common.user_code import import_code

if TYPE_CHECKING:
    from ..agents import Parser


def evaluate(
    treebank: Treebank,
    model: Model = "english",
    search: Search = None,
    effort: Effort = None,
    settings: SearchOptions = None,
    device: Device = "cpu",
    tagger: Tagger = None,
    max_length: MaxLength = None,
    limit: Limit = None,
    jobs: Jobs = 1,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    code: Code = None,
) -> None:
    """Parse a treebank's words, and report accuracy and cost."""
    import_code(code)
    opening = partial(open_parser, model, search, settings, effort, device, tagger)
    work = partial(_evaluate, opening, treebank, max_length, limit, as_json)
    together(work, jobs, treebank, device)


def _evaluate(
    opening: Callable[[], "Parser"],
    treebank: str,
    max_length: int | None,
    limit: int | None,
    as_json: bool,
) -> None:
    from ..eval import evaluation

    parser = opening()
    with progress_bar() as show:
        found = evaluation.evaluate(
            parser, treebank, max_length=max_length, limit=limit, progress=partial(show, "Parsing")
        )
    if not process_group().is_main:
        return
    if as_json:
        typer.echo(json.dumps(found.to_dict()))
        return
    count = found.sentences
    typer.echo(
        f"F1         {found.f1:10.2f}\n"
        f"Precision  {found.precision:10.2f}\n"
        f"Recall     {found.recall:10.2f}\n"
        f"Coverage   {found.coverage:10.2f}  of {count:,} sentences and {found.words:,} words\n"
        f"Pops       {found.pops / count:10,.1f}  a sentence\n"
        f"Pushes     {found.pushes / count:10,.1f}  a sentence\n"
        f"Seconds    {found.seconds:10.3f}  {found.words / found.seconds:,.0f} words a second"
    )
