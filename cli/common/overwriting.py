"""The one check, before any command runs, that nothing it writes is something that it reads."""

import os
import stat
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any

from ...core import InputError
from ...core.saving import BUNDLED
from .reading import Command
from .resuming import checkpoint_beside

# Options that are typed as text, since they take names as well as paths. A `Path` needs no listing.
MODELS = {"against", "model", "more_models", "teacher"}
DATA = {"corpus", "dev", "embeddings", "file", "gold", "tags", "test", "text", "treebank"}
OTHER_INPUTS = {"encoder", "prm", "tagger"}
_OUTPUTS = ("out", "tensorboard")
_STDIN, _STDOUT = 0, 1


def guarded(command: Command, writes: Collection[str] = (), replaces: str = "") -> Command:
    """The command, refusing to write over an input or into a folder of data.

    Args:
        writes: the files that it puts in `--out`, if that is a folder.
        replaces: an option whose file `--out` may be.
    """

    @wraps(command)
    def run(**options: Any) -> None:
        outputs = [options[name] for name in _OUTPUTS if options.get(name) is not None]
        if (out := options.get("out")) is not None:
            outputs += [out / name for name in writes]
            outputs += [checkpoint_beside(out)] if "resume" in options else []
        written = {_identity(Path(os.path.realpath(path))): path for path in reversed(outputs)}
        written = {_identity(_STDOUT): "<stdout>"} | written
        written.pop(None, None)
        for option, source in _inputs(options):
            for file in _files(option, source) if written else ():
                path = written.get(_identity(file))
                if path is not None and (option, file, path) != (replaces, Path(source), out):
                    raise InputError(f"is an input, as {source}; write to another file", path)
            if option in DATA and Path(source).is_dir():
                for path in outputs:
                    if Path(os.path.realpath(path)).is_relative_to(os.path.realpath(source)):
                        cause = f"would be read as part of {source}; write outside that folder"
                        raise InputError(cause, path)
        command(**options)

    return run


def _inputs(options: Mapping[str, Any]) -> Iterator[tuple[str, str | Path]]:
    for option, given in options.items():
        for value in given if isinstance(given, list | tuple) else [given]:
            is_input = isinstance(value, Path) or option in MODELS | DATA | OTHER_INPUTS
            if is_input and value and option not in _OUTPUTS:
                yield option, value


def _files(option: str, source: str | Path) -> list[Path | int]:
    if option in MODELS and source in BUNDLED:
        return [BUNDLED[str(source)]]
    if option not in DATA:
        return [*Path(source).glob("*")] if option == "encoder" else [Path(source)]
    if source == "-":
        return [_STDIN]
    from ...corpus.sources import files_of

    with suppress(InputError):  # the command says what is wrong, in its own words
        return [*map(Path, files_of(source))]
    return []


def _identity(file: Path | int) -> object:
    """What all the names of a regular file share. Devices and pipes lose nothing by a write."""
    with suppress(OSError):
        status = file.stat() if isinstance(file, Path) else os.fstat(file)
        return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
    return None
