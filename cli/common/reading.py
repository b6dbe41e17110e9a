"""What every command shares in reading files: `--encoding`, and a line on each treebank."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from inspect import Parameter, signature
from typing import Annotated, Any

import typer

from ...core.distributed import process_group

Command = Callable[..., None]
Encoding = Annotated[
    str | None,
    typer.Option(
        help="Of the text files that you name, such as latin-1, gb18030 or utf-16.",
        show_default="utf-8",
    ),
]


def with_encoding(command: Command) -> Command:
    """The command with one more option. Workers inherit it with the environment."""

    @wraps(command)
    def run(*arguments: Any, encoding: str | None = None, **options: Any) -> None:
        with ExitStack() as stack:
            if encoding is not None:
                stack.enter_context(_default_encoding(encoding))
            command(*arguments, **options)

    own = signature(command)
    added = Parameter("encoding", Parameter.KEYWORD_ONLY, default=None, annotation=Encoding)
    vars(run)["__signature__"] = own.replace(parameters=[*own.parameters.values(), added])
    run.__annotations__ = command.__annotations__ | {"encoding": Encoding}
    return run


@contextmanager
def _default_encoding(encoding: str) -> Iterator[None]:
    from ...corpus.lines import ENCODING_VARIABLE, require_encoding

    before = os.environ.get(ENCODING_VARIABLE)
    os.environ[ENCODING_VARIABLE] = require_encoding(encoding)
    try:
        yield
    finally:
        del os.environ[ENCODING_VARIABLE]
        os.environ.update({} if before is None else {ENCODING_VARIABLE: before})


class _Echo(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if process_group().is_main:
            typer.echo(record.getMessage(), err=True)


def with_summary(command: Command) -> Command:
    """The command, printing a line about each treebank that it loads."""

    @wraps(command)
    def run(*arguments: Any, **options: Any) -> None:
        log, echo = logging.getLogger("parsegym.corpus"), _Echo()
        level = log.level
        log.addHandler(echo)
        log.setLevel(logging.INFO)
        try:
            command(*arguments, **options)
        finally:
            log.removeHandler(echo)
            log.setLevel(level)

    return run
