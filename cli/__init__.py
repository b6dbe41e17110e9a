"""The `parsegym` command. Each command imports the library only when it runs, to start quickly."""

import io
import sys
from collections.abc import Sequence

import typer

from ..core import InputError
from . import tagger
from .common.overwriting import guarded
from .common.reading import Command, with_encoding, with_summary
from .common.starting import own_process, with_quick_start
from .curve import curve
from .demo import LEARNING_FILE, MODEL_FILES, demo
from .distill import distill
from .evaluate import evaluate
from .grammar import grammar
from .inspect import inspect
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
_CURVE_FILES = ["curve.json", "curve.png"]
_WRITES: dict[Command, list[str]] = {
    curve: _CURVE_FILES,
    demo: [*_CURVE_FILES, LEARNING_FILE, *MODEL_FILES.values()],
    tagger.curve: _CURVE_FILES,
}


def _complete(command: Command) -> Command:
    """With what every command shares."""
    checked = guarded(command, _WRITES.get(command, ()), "model" if command is train else "")
    reads_treebank = command in (demo, grammar, train, distill)
    return with_encoding(with_quick_start(with_summary(checked) if reads_treebank else checked))


for command in (demo, inspect, grammar, train, distill, parse, evaluate, curve, score, trace):
    app.command()(_complete(command))
for listed in tagger.app.registered_commands:
    listed.callback = listed.callback and _complete(listed.callback)
app.add_typer(tagger.app, name="tagger")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status: 2 for bad input, 1 if the system failed it."""
    if arguments is None:
        own_process()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
    try:
        app(arguments, prog_name="parsegym")
    except SystemExit as ending:
        cause: BaseException | None = ending
        while cause is not None and not isinstance(cause, KeyboardInterrupt):
            cause = cause.__context__
        return int(ending.code or 0) if cause is None else _report("Interrupted.", cause, 130)
    except InputError as error:
        return _report(str(error), error, 2)
    except OSError as error:
        return _report(f"{error.filename or 'parsegym'}: {error.strerror or error}", error, 1)
    except MemoryError as error:
        return _report("parsegym: out of memory", error, 1)
    return 0


def _report(message: str, error: BaseException, status: int) -> int:
    typer.echo("\n".join([message, *getattr(error, "__notes__", ())]), err=True)
    return status
