"""From what the user typed, a path or a name and split, to numbered lines."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from ..core import InputError
from ..core.saving import StrPath
from .catalog import DATA_SETS
from .columns import Columns
from .lines import STDIN, files_in, name_of, read_lines

SAMPLE = Path(__file__).with_name("sample.ptb")
# By the last digit of the line number, so that every kind of sentence is in every split.
_SAMPLE_SPLITS = {"train": (1, 2, 3, 4, 6, 7, 8, 9), "dev": (5,), "test": (0,)}


class Part(NamedTuple):
    """One file of a source."""

    name: StrPath
    lines: Iterable[tuple[int, str]]
    holds: Literal["trees", "tags"] | None = None  # known only for a named data set
    columns: Columns = Columns()


def parts_of(source: StrPath, encoding: str | None = None) -> Iterator[Part]:
    """A path that exists is a path, even if a data set has the same name."""
    text = os.fspath(source)
    if text in (STDIN, "") or os.path.lexists(text):
        return (Part(name_of(file), read_lines(file, encoding)) for file in files_in(source))
    name, _, split = text.replace(os.sep, "/").lower().partition(":")
    if name == "sample":
        return iter([_sample(split)])
    if name not in DATA_SETS:
        names = ", ".join(["sample", *DATA_SETS])
        looks_like_a_name = split.isalnum() or name.isalpha()
        hint = f" or data set; the data sets are {names}" if looks_like_a_name else ""
        raise InputError(f"no such file{hint}", source)
    _check_split(name, split, DATA_SETS[name].splits)
    file, columns = _locate(name, split), DATA_SETS[name].columns
    if columns is None:
        return iter([Part(file, read_lines(file, "UTF-8"), "trees")])
    return iter([Part(file, read_lines(file, "UTF-8"), "tags", columns)])


def files_of(source: StrPath) -> list[StrPath]:
    """The files that `parts_of` reads."""
    names = [part.name for part in parts_of(source)]
    return [SAMPLE] if names == ["sample"] and not os.path.lexists(source) else names


def _sample(split: str) -> Part:
    if not split:
        return Part("sample", read_lines(SAMPLE, "UTF-8"), "trees")
    _check_split("sample", split, _SAMPLE_SPLITS)
    lines = (line for line in read_lines(SAMPLE, "UTF-8") if line[0] % 10 in _SAMPLE_SPLITS[split])
    return Part("sample", lines, "trees")


def _check_split(name: str, split: str, splits: Iterable[str]) -> None:
    if split not in splits:
        problem = f"has no split {split!r}" if split else "needs a split"
        choices = ", ".join(f"{name}:{known}" for known in splits)
        raise InputError(f"the data set {name} {problem}; choose from {choices}")


def _locate(name: str, split: str) -> Path:
    folder = os.environ.get("PARSEGYM_DATA")
    if not folder:
        from .download import cached_or_downloaded  # pooch is slow to import

        return cached_or_downloaded(name, split)
    file = Path(folder, name, DATA_SETS[name].splits[split].file).expanduser()
    if not file.is_file():
        remedy = "put it there, or unset PARSEGYM_DATA to download it"
        raise InputError(f"no such file, so {name}:{split} is not in PARSEGYM_DATA; {remedy}", file)
    return file
