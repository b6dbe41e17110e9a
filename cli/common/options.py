"""Options and a progress bar that several commands share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...core import InputError

if TYPE_CHECKING:
    from ...agents import Parser

Treebank = Annotated[str, typer.Argument(help="Trees: a file, .gz, folder or name:split.")]
Model = Annotated[
    str, typer.Option(help="A saved model, a saved grammar, a .pcfg file or a bundled name.")
]
Search = Annotated[
    str | None,
    typer.Option(
        help="learned, cky, ucs, astar, hastar, fom, beam, coarse-to-fine, max-rule or span-cky.",
        show_default="learned if the model has a priority, or else cky",
    ),
]
SearchOptions = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="An option of the search, such as beam=8."),
]
Effort = Annotated[
    float | None,
    typer.Option(help="For the learned search: above 0 is more accurate, below 0 faster."),
]
Device = Annotated[str, typer.Option(help="Where networks and bounds run: cpu or cuda.")]
Tagger = Annotated[str | None, typer.Option(help="A saved tagger, to fix each word's tag.")]
MaxLength = Annotated[int | None, typer.Option(min=1, help="Leave out sentences of more words.")]
Limit = Annotated[int | None, typer.Option(min=1, help="Keep the first so many that remain.")]
Jobs = Annotated[int, typer.Option(min=1, max=1024, help="Processes to work in.")]
Resume = Annotated[bool, typer.Option("--resume", help="Go on from the checkpoint beside --out.")]
Code = Annotated[
    list[Path] | None,
    typer.Option(
        metavar="FILE",
        help="A Python file to run first, which registers your features, scorers or searches.",
    ),
]
Seed = Annotated[int, typer.Option(min=0, help="Fixes the result.")]


def open_parser(
    model: str,
    search: str | None,
    settings: list[str] | None,
    effort: float | None,
    device: str,
    tagger: str | None,
    heads: Path | None = None,
) -> "Parser":
    from ...agents import Parser

    options: dict[str, float | str] = {} if effort is None else {"effort": effort}
    options |= {} if device == "cpu" else {"device": device}
    for setting in settings or ():
        name, _, value = setting.partition("=")
        if not (name and value):
            raise InputError(f"--set is {setting!r}, but must look like NAME=VALUE")
        options[name.strip()] = _typed(value.strip())
    parser = Parser.load(model) if heads is None else Parser.load(model, heads=heads)
    if tagger is not None:
        from ...tagging import load_tagger

        parser.tagger = load_tagger(tagger)
        if 2 * len(set(parser.tagger.tags) - set(parser.grammar().labels)) > len(
            parser.tagger.tags
        ):
            raise InputError(
                "has mostly tags that the grammar lacks; train it on the treebank", tagger
            )
    return parser.with_search(search or parser.search_name, **options)


def _typed(value: str) -> float | str:
    try:
        return int(value) if value.removeprefix("-").isdecimal() else float(value)
    except ValueError:
        return {"true": True, "false": False}.get(value.lower(), value)


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """Gives a function of a stage's name, the work done and its total. Only a terminal sees it."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    from ...core.distributed import process_group

    console = Console(stderr=True)
    if not (console.is_terminal and process_group().is_main):
        yield lambda stage, done, total: None
        return
    with Progress(console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda stage, done, total: bar.update(
            task, description=escape(stage), completed=done, total=total
        )
