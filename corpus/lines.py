"""The one place where bytes become lines: files, gzip, folders and standard input."""

import gzip
import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import IO

from ..core import InputError
from ..core.saving import StrPath, atomic_write

MAX_LINE_BYTES = 10_000_000
STDIN = "-"

Stream = IO[bytes] | gzip.GzipFile

# Only ASCII white space separates tokens: a no-break space is part of its word.
split_tokens = re.compile(r"\S+", re.ASCII).findall

_NOT_DATA = re.compile(r"(readme|licen[cs]e|copying)(\..*)?|.*\.(md|log|json)|.*~", re.IGNORECASE)


def read_lines(path: StrPath) -> Iterator[tuple[int, str]]:
    """Each line's number, from 1, and its text without the line end or a byte-order mark.

    `path` is a UTF-8 file, a `.gz`, a folder (numbers start again in each file) or `-` for
    standard input. Lines end at LF or CRLF only.
    """
    for file in files_in(path):
        try:
            with _open(file) as stream:
                yield from decode_lines(stream, name_of(file))
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"is not gzip, or is cut short ({error})", file) from error
        except FileNotFoundError as error:
            raise InputError("no such file", file) from error
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}", name_of(file)) from error


def files_in(path: StrPath) -> list[StrPath]:
    """`path` itself, or the files anywhere under it in order, less hidden files and notes."""
    if os.fspath(path) == "":
        raise InputError("the file name is empty")
    if os.fspath(path) == STDIN or not os.path.isdir(path):  # noqa: PTH112 (never raises)
        return [path]
    files: list[StrPath] = [
        file
        for file in sorted(Path(path).rglob("*"))
        if not file.is_dir()
        and not _NOT_DATA.fullmatch(file.name)
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
    ]
    if not files:
        raise InputError("is a folder with no files to read", path)
    return files


def name_of(file: StrPath) -> StrPath:
    """What an error message calls the file."""
    return "<stdin>" if os.fspath(file) == STDIN else file


@contextmanager
def writing(path: StrPath) -> Iterator[Stream]:
    """An atomic write that `read_lines` can read back: gzipped if `path` ends in `.gz`."""
    with atomic_write(path) as file:
        if is_gzip(path):
            with gzip.GzipFile("", "wb", 6, file, mtime=0) as stream:
                yield stream
        else:
            yield file


def _open(file: StrPath) -> AbstractContextManager[Stream]:
    if os.fspath(file) == STDIN:
        return nullcontext(sys.stdin.buffer)
    return gzip.open(file) if is_gzip(file) else Path(file).open("rb")


def is_gzip(file: StrPath) -> bool:
    return Path(file).suffix.lower() == ".gz"


def decode_lines(stream: Stream, name: StrPath) -> Iterator[tuple[int, str]]:
    number = 0
    while raw := stream.readline(MAX_LINE_BYTES + 2):
        number += 1
        if number == 1 and not raw.endswith(b"\n") and b"\r" in raw.rstrip():
            raise InputError("lines end in a bare carriage return, not LF or CRLF", name, number)
        raw = raw.removesuffix(b"\n").removesuffix(b"\r")
        if len(raw) > MAX_LINE_BYTES:
            cause = f"the line is longer than the limit of {MAX_LINE_BYTES:,} bytes"
            raise InputError(cause, name, number)
        try:
            text = raw.decode()
        except UnicodeDecodeError as error:
            cause = f"byte 0x{raw[error.start]:02X} is not UTF-8; save the file in that encoding"
            raise InputError(cause, name, number) from error
        if number == 1 and "\0" in text:
            raise InputError("holds a zero byte, so it is not UTF-8 text", name, number)
        # On any line, because joining files with cat leaves their marks in the middle.
        yield number, text.removeprefix("\ufeff")
