"""The state of an unfinished job, from which it can go on."""

import hashlib
import json
import time
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from . import saving
from .distributed import process_group
from .errors import InputError
from .saving import Saved, StrPath

KIND = "checkpoint"
REST = 9.0  # times as long as the last save took, so that saving is at most a tenth of a job
_OTHER_RUN = (
    "is the checkpoint of a run with other data or settings. "
    "Give the same ones, or delete it to start afresh."
)

Built = TypeVar("Built")


def fingerprint(*parts: Any) -> str:
    """What tells one run from another. A part is an array, or anything that JSON can hold."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(f"{part.dtype.str}{part.shape}".encode())
            digest.update(np.ascontiguousarray(part).data)
        else:
            digest.update(json.dumps(part, sort_keys=True, default=str).encode())
    return digest.hexdigest()


class Checkpoint:
    """One stage's place in a file that a job's stages share. With no path it keeps nothing.

    A state is arrays and what JSON can hold, nested in lists and in dicts with keys of text.

    Args:
        run: a `fingerprint` of the data and the settings.
        delay: seconds before the first save is due.
        former: gives the fingerprints that earlier releases may have had for this run.
    """

    def __init__(
        self,
        path: StrPath | None = None,
        stage: str = "",
        run: str = "",
        delay: float = 0.0,
        former: Callable[[], Collection[str]] = tuple,
    ) -> None:
        self._path, self._stage, self._run, self._former = path, stage, run, former
        self._due = time.monotonic() + delay

    def load(self, restore: Callable[[Any], Built]) -> Built | None:
        """`restore` of the stage's state, if there is one. Its complaints name the file."""
        if (
            self._path is None
            or (saved := process_group().from_main(partial(_read, self._path))) is None
        ):
            return None
        if self._stage not in saved.fields:
            return None
        with saving.blamed_on(self._path, KIND):
            stage = saved.part(self._stage)
            if stage.fields["run"] != self._run and stage.fields["run"] not in self._former():
                raise InputError(_OTHER_RUN)
            is_whole = stage.fields["digest"] == _digest(stage.fields["state"], stage.arrays)
            saving.require(is_whole, "its checksum is wrong")
            return restore(_unpack(stage.fields["state"], stage.arrays))

    def save(self, state: Callable[[], Any]) -> None:
        """Keep `state()`, if a save is due."""
        if self._path is None or not process_group().is_main or time.monotonic() < self._due:
            return
        began, arrays = time.monotonic(), dict[str, np.ndarray]()
        packed = _pack(state(), arrays)
        fields = {"run": self._run, "state": packed, "digest": _digest(packed, arrays)}
        saved = Saved(KIND, {}, {}).with_part(self._stage, Saved("stage", fields, arrays))
        if earlier := _read(self._path):
            for stage in earlier.fields.keys() - {self._stage}:
                saved = saved.with_part(stage, earlier.part(stage))
        saving.save(self._path, saved)
        self._due = (now := time.monotonic()) + REST * (now - began)


NO_CHECKPOINT = Checkpoint()


def require_stages(path: StrPath, stages: Collection[str]) -> None:
    """Refuse the checkpoint of another kind of job."""
    if (saved := _read(path)) and saved.fields.keys() - set(stages):
        raise InputError(_OTHER_RUN, path)


def _read(path: StrPath) -> Saved | None:
    return saving.load(Path(path), {KIND: lambda saved: saved}) if Path(path).exists() else None


def _digest(packed: Any, arrays: dict[str, np.ndarray]) -> str:
    return fingerprint(packed, *(arrays[name] for name in sorted(arrays)))


def _pack(state: Any, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(state, np.ndarray):
        arrays[name := str(len(arrays))] = state
        return {"$array": name}
    if isinstance(state, dict):
        return {key: _pack(value, arrays) for key, value in state.items()}
    if isinstance(state, list | tuple):
        return [_pack(value, arrays) for value in state]
    return state.item() if isinstance(state, np.generic) else state


def _unpack(packed: Any, arrays: dict[str, np.ndarray]) -> Any:
    unpack = partial(_unpack, arrays=arrays)
    if isinstance(packed, list):
        return [*map(unpack, packed)]
    if not isinstance(packed, dict):
        return packed
    if "$array" in packed:
        return arrays[packed["$array"]]
    return {key: unpack(value) for key, value in packed.items()}


def refill(array: np.ndarray, saved: np.ndarray) -> None:
    """Copy a saved array into the one that compiled code will see."""
    saving.require(saved.shape == array.shape, "an array has the wrong shape")
    array[...] = saved
