"""`parsegym trace`: watch two policies parse a sentence."""

from pathlib import Path
from typing import Annotated

import typer

from .common.options import Code, Effort, Model, SearchOptions, open_parser
from .common.user_code import import_code


def trace(
    sentence: Annotated[str, typer.Argument(help="Tokenized, in quotes.")],
    out: Annotated[Path, typer.Option(help="The HTML page to write.")],
    model: Model = "english",
    against: Annotated[
        str | None,
        typer.Option(
            help="A second model, or a search on the same model: learned, fom, ucs or astar.",
            show_default="fom, or ucs if the first is fom",
        ),
    ] = None,
    code: Code = None,
    search: Annotated[
        str | None,
        typer.Option(
            help="learned, fom, ucs or astar. For cky, which has no agenda, ucs is shown.",
            show_default="as for parse",
        ),
    ] = None,
    effort: Effort = None,
    settings: SearchOptions = None,
) -> None:
    """Write a page that steps through the pops of two policies, side by side."""
    import_code(code)
    from ..agents import Parser
    from ..agents.search.registry import SEARCHES
    from ..corpus.lines import split_tokens
    from ..eval import tracing

    first = open_parser(model, search, settings, effort, "cpu", None)
    against = against or ("ucs" if first.search_name == "fom" else "fom")
    second = first.with_search(against) if against in SEARCHES else Parser.load(against)
    other = against if against in SEARCHES else f"{Path(against).name} ({second.search_name})"
    parsers = {f"{Path(model).name} ({first.search_name})": first, f"against {other}": second}
    tracing.trace(parsers, split_tokens(sentence), out)
    typer.echo(f"Saved {out}", err=True)
