"""The saved-file format: one safetensors file whose header holds JSON. Nothing is pickled."""

import errno
import io
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save as serialize
from xxhash import xxh3_128

from .errors import InputError

FORMAT_VERSION = 2
_HEADER_KEY = "parsegym"
_BLANK = "0" * 32  # where the checksum goes, while it is computed
# safetensors refuses a header of over 100 MB, so larger fields than this go in an array.
_MOST_IN_HEADER, _FIELDS = 1 << 23, "$fields"

BUNDLED = {"english": Path(__file__).parents[1] / "models" / "english.safetensors"}

StrPath = str | os.PathLike[str]
Built = TypeVar("Built")


class Saved(NamedTuple):
    """The contents of a file, or of one part of it."""

    kind: str
    fields: dict[str, Any]  # anything JSON can hold
    arrays: dict[str, np.ndarray]

    def with_part(self, name: str, part: "Saved") -> "Saved":
        """A copy that also holds `part`, as a parser holds its grammar."""
        arrays = {f"{name}/{key}": array for key, array in part.arrays.items()}
        fields = {name: {"kind": part.kind, "fields": part.fields}}
        return Saved(self.kind, self.fields | fields, self.arrays | arrays)

    def part(self, name: str) -> "Saved":
        prefix = f"{name}/"
        arrays = {
            key.removeprefix(prefix): array
            for key, array in self.arrays.items()
            if key.startswith(prefix)
        }
        return Saved(self.fields[name]["kind"], self.fields[name]["fields"], arrays)


def is_stream(path: Path) -> bool:
    """A device, a pipe or an open descriptor, which must be written to and not replaced."""
    is_descriptor = path.as_posix().startswith(("/dev/std", "/dev/fd/"))
    return is_descriptor or (path.exists() and not path.is_file())


@contextmanager
def atomic_write(path: StrPath) -> Iterator[IO[bytes]]:
    """Open a binary file that replaces `path` only if the block ends without an error."""
    target = Path(path)
    if target.is_dir():
        raise InputError("is a folder; name a file to write", target)
    if is_stream(target):
        with naming_full_disk(path), target.open("ab") as stream:
            yield stream
        return
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        with naming_full_disk(path), partial.open("wb") as stream:
            yield stream
            sync(stream)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def sync(stream: IO[bytes]) -> None:
    """Wait until what was written is on the disk."""
    stream.flush()
    os.fsync(stream.fileno())


def remove_partials(path: StrPath) -> None:
    """Delete what killed processes left of their `atomic_write`s to `path`."""
    target = Path(path).resolve()
    for partial in target.parent.glob(".*.partial"):
        if re.fullmatch(rf"\.{re.escape(target.name)}\.\d+\.partial", partial.name):
            partial.unlink(missing_ok=True)


@contextmanager
def naming_full_disk(path: StrPath) -> Iterator[None]:
    """The error of a failed write does not say which file it was."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            error.filename = error.filename or os.fspath(path)
        raise


def require_folder(path: StrPath) -> None:
    """Refuse, before any long work, a path where no folder can be."""
    nearest = next(each for each in (Path(path), *Path(path).parents) if each.exists())
    if not nearest.is_dir():
        raise InputError("is a file, where a folder is needed", nearest)
    if not os.access(nearest, os.W_OK):
        raise InputError("is a folder that cannot be written to", nearest)


def require_file(path: StrPath) -> None:
    """The same for a file that is to be written."""
    if Path(path).is_dir():
        raise InputError("is a folder; name a file to write", path)
    if not is_stream(Path(path)):
        require_folder(Path(path).parent)


def save(path: StrPath, saved: Saved) -> None:
    as_json = json.JSONEncoder(separators=(",", ":")).encode
    header = {"format_version": FORMAT_VERSION, "checksum": _BLANK, "kind": saved.kind}
    arrays = {name: np.asarray(array, order="C") for name, array in saved.arrays.items()}
    text = as_json(header | {"fields": saved.fields})
    if len(text) > _MOST_IN_HEADER:
        text, arrays[_FIELDS] = as_json(header), np.frombuffer(as_json(saved.fields).encode(), "u1")
    whole = serialize(arrays, {_HEADER_KEY: text})
    head = _head(io.BytesIO(whole))
    with atomic_write(path) as stream:
        stream.write(head.replace(_BLANK.encode(), _checksum(head, arrays).encode(), 1))
        stream.write(memoryview(whole)[len(head) :])


def _head(file: IO[bytes]) -> bytes:
    """All that comes before the arrays: the header's length, and the header."""
    return (length := file.read(8)) + file.read(int.from_bytes(length, "little"))


def _checksum(head: bytes, arrays: dict[str, np.ndarray]) -> str:
    digest = xxh3_128(head)
    for name in sorted(arrays):
        digest.update(arrays[name].reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def load(path: StrPath, builders: Mapping[str, Callable[[Saved], Built]]) -> Built:
    """Read a file, or a bundled model by name, and hand it to the builder for its kind.

    A builder checks what it is given, with `require` and `require_indices`, because compiled
    code does not check bounds. Whatever it finds wrong is reported against the file.
    """
    saved = _read(BUNDLED.get(path, path) if isinstance(path, str) else path)
    if saved.kind not in builders:
        raise InputError(f"holds a {saved.kind}, where a {' or '.join(builders)} is needed", path)
    with blamed_on(path, saved.kind):
        return builders[saved.kind](saved)


@contextmanager
def blamed_on(path: StrPath, kind: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(error.cause, error.file or path, error.line) from error
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"the saved {kind} is damaged: {error!r}", path) from error


def _read(path: StrPath) -> Saved:
    if not Path(path).is_file():
        raise InputError("is a folder" if Path(path).is_dir() else "no such file", path)
    try:
        with safe_open(path, framework="numpy") as file, Path(path).open("rb") as raw:
            header = json.loads((file.metadata() or {})[_HEADER_KEY])
            if header["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"has format version {header['format_version']}, and this parsegym reads up "
                    f"to {FORMAT_VERSION}. Upgrade parsegym; or else the file is damaged.",
                    path,
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            if header["format_version"] != 1 or "checksum" in header:
                head = _head(raw).replace(header["checksum"].encode(), _BLANK.encode(), 1)
                if _checksum(head, arrays) != header["checksum"]:
                    raise InputError("is damaged: its checksum is wrong", path)
            fields = json.loads(arrays.pop(_FIELDS).tobytes()) if _FIELDS in arrays else None
            return Saved(header["kind"], fields or header["fields"], arrays)
    except (SafetensorError, AttributeError, KeyError, TypeError, json.JSONDecodeError) as error:
        raise InputError("was not saved by parsegym, or is damaged or cut short", path) from error


def require(condition: bool | np.bool_, problem: str) -> None:
    if not condition:
        raise InputError(f"the saved data is damaged: {problem}")


def require_indices(indices: np.ndarray, size: int, name: str) -> None:
    in_range = indices.size == 0 or (indices.min() >= 0 and indices.max() < size)
    require(indices.dtype.kind in "iu" and in_range, f"{name} must be integers in [0, {size})")
