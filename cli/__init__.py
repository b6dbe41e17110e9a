"""The `parsegym` command. Each command imports the library only when it runs, to start quickly."""

from collections.abc import Sequence

import typer

from ..core import InputError
from . import tagger
from .curve import curve
from .demo import demo
from .evaluate import evaluate
from .grammar import grammar
from .parse import parse
from .score import score
from .trace import trace
from .train import train

__all__ = ["main"]

app = typer.Typer(
    help="Learn in what order a chart parser should do its work.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (demo, grammar, train, parse, evaluate, curve, score, trace):
    app.command()(command)
app.add_typer(tagger.app, name="tagger")


@app.callback()
def _before_any_command() -> None:
    from .compiling import announce_compiling

    announce_compiling()


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status: 2 for bad input, 1 if the system failed it."""
    try:
        app(arguments, prog_name="parsegym")
    except SystemExit as ending:
        return int(ending.code or 0)
    except InputError as error:
        typer.echo(str(error), err=True)
        return 2
    except OSError as error:
        typer.echo(f"{error.filename or 'parsegym'}: {error.strerror or error}", err=True)
        return 1
    return 0
