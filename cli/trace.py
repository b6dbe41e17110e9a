"""`parsegym trace`: watch two policies parse a sentence."""

from pathlib import Path
from typing import Annotated

import typer

from .options import Code, Model
from .user_code import import_code


def trace(
    sentence: Annotated[str, typer.Argument(help="Tokenized, in quotes.")],
    out: Annotated[Path, typer.Option(help="The HTML page to write.")],
    model: Model = "english",
    against: Annotated[
        str | None,
        typer.Option(
            help="A second model, or a search on the same grammar: fom, ucs or astar.",
            show_default="fom, or ucs if the model has no priority",
        ),
    ] = None,
    code: Code = None,
) -> None:
    """Write a page that steps through the pops of two policies, side by side."""
    import_code(code)
    from ..agents import Parser
    from ..agents.search.registry import SEARCHES
    from ..corpus.lines import split_tokens
    from ..eval import tracing

    def opened(name: str) -> Parser:
        parser = Parser.load(name)
        return parser if parser.priority else parser.with_search("fom")

    first = opened(model)
    against = against or ("fom" if first.priority else "ucs")
    second = first.with_search(against) if against in SEARCHES else opened(against)
    names = Path(model).name if first.priority else "fom", f"against {Path(against).name}"
    tracing.trace(dict(zip(names, (first, second), strict=True)), split_tokens(sentence), out)
    typer.echo(f"Saved {out}", err=True)
