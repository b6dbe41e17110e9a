"""The one place where bytes become lines: files, gzip, folders and standard input."""

import gzip
import io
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
ENCODING_VARIABLE = "PARSEGYM_ENCODING"

Stream = IO[bytes] | gzip.GzipFile

# Only ASCII white space separates tokens: a no-break space is part of its word.
split_tokens = re.compile(r"\S+", re.ASCII).findall

_NOT_DATA = re.compile(
    r"(readme|licen[cs]e|copying)(\..*)?|.*\.(log|json)|.*~|desktop\.ini|thumbs\.db",
    re.IGNORECASE,
)
_XML_DECLARATION = re.compile(rb"""<\?xml[^>]*encoding=["']([\w.-]+)""")
_REMEDY = "name its encoding, as in --encoding latin-1 (encoding= in Python)"


def read_lines(path: StrPath, encoding: str | None = None) -> Iterator[tuple[int, str]]:
    """Each line's number, from 1, and its text without the line end or a byte-order mark.

    `path` is a file, a `.gz`, a folder (numbers start again in each file) or `-` for standard
    input. The encoding is the one given, or in PARSEGYM_ENCODING, or that XML declares, or UTF-8.
    """
    for file in files_in(path):
        try:
            with _open(file) as stream:
                chosen = encoding or os.environ.get(ENCODING_VARIABLE) or _declared(stream)
                yield from decode_lines(stream, name_of(file), chosen)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"is not gzip, or is cut short ({error})", file) from error
        except FileNotFoundError as error:
            raise InputError("no such file", file) from error
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}", name_of(file)) from error


def read_settings(path: StrPath) -> Iterator[tuple[int, str]]:
    """As `read_lines`, for a file of settings, which stays UTF-8 beside data in UTF-16."""
    chosen = require_encoding(os.environ.get(ENCODING_VARIABLE) or "UTF-8")
    return read_lines(path, chosen if "a".encode(chosen) == b"a" else "UTF-8")


def files_in(path: StrPath, markdown: bool = False) -> list[StrPath]:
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
        and (markdown or not file.name.lower().endswith(".md"))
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


def suffix_of(file: StrPath) -> str:
    """In lower case, and looking past `.gz`."""
    return Path(os.fspath(file).lower().removesuffix(".gz")).suffix


def _declared(stream: Stream) -> str:
    found = _XML_DECLARATION.match(stream.peek(100)) if hasattr(stream, "peek") else None
    return found[1].decode() if found else "UTF-8"


def require_encoding(encoding: str, file: StrPath | None = None) -> str:
    try:
        "a".encode(encoding)
    except (LookupError, ValueError) as error:
        cause = f"there is no encoding {encoding!r}; some are utf-8, latin-1, cp1252 and gb18030"
        raise InputError(cause, file) from error
    return encoding


def decode_lines(
    stream: Stream, name: StrPath, encoding: str = "UTF-8"
) -> Iterator[tuple[int, str]]:
    """Lines end at LF, CRLF or CR."""
    # Bad bytes come through as surrogates, so that the refusal can name their line.
    reader = io.TextIOWrapper(stream, require_encoding(encoding, name), "surrogateescape", "")
    number, line = 0, ""
    try:
        while True:
            previous, line = line, reader.readline(MAX_LINE_BYTES + 2)
            if not line:
                return
            if line == "\r\n" and previous.endswith("\r"):
                continue  # CR CR LF is a CRLF that was converted twice
            number += 1
            text = line.rstrip("\r\n")
            if (len(text) if text.isascii() else len(text.encode())) > MAX_LINE_BYTES:
                cause = f"the line is longer than the limit of {MAX_LINE_BYTES:,} bytes"
                raise InputError(cause, name, number)
            if number == 1 and "\0" in text:
                cause = f"holds a zero byte, so it is not {encoding} text; if it is UTF-16, "
                raise InputError(f"{cause}give --encoding utf-16", name, number)
            # On any line, because joining files with cat leaves their marks in the middle.
            yield number, text.removeprefix("\ufeff")
    except UnicodeEncodeError as error:
        byte = ord(error.object[error.start]) & 0xFF
        remedy = "give --encoding utf-16" if line.startswith("\udcff\udcfe") else _REMEDY
        raise InputError(f"byte 0x{byte:02X} is not {encoding}; {remedy}", name, number) from error
    except UnicodeError as error:
        cause = f"is not {encoding}; give another --encoding, or none for UTF-8"
        raise InputError(cause, name) from error
    finally:
        if not stream.closed:
            reader.detach()  # or it would close standard input
