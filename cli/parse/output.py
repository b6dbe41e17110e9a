"""A file of parses that grows beside `--out`, and can be taken up where it stopped."""

import gzip
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO, Any
from zlib import crc32

from ...core import InputError
from ...core.checkpoint import Checkpoint
from ...core.saving import naming_full_disk, sync
from ...corpus.lines import is_gzip
from .sentences import Sentence

DELAY = 2.0  # seconds; a shorter job is simply run again


class GrowingOutput:
    """The checkpoint says how much of `.OUT.partial` is sound, and what input it came from."""

    def __init__(self, out: Path, checkpoint: Path, run: str) -> None:
        self._out, self._is_gzip = out.resolve(), is_gzip(out)
        self._partial = checkpoint.with_name(f".{checkpoint.stem}.partial")
        self._checkpoint_path = checkpoint
        self._checkpoint = Checkpoint(checkpoint, "parse", run, DELAY)
        state = self._checkpoint.load(dict) or {"statuses": {}, "input": 0, "bytes": 0}
        self.statuses: Counter[str] = Counter(state["statuses"])
        self._input, self._bytes = state["input"], state["bytes"]

    def skip_done(self, sentences: Iterator[Sentence], source: str) -> None:
        checksum = 0
        for sentence in islice(sentences, self.statuses.total()):
            checksum = _checksum([sentence], checksum)
        if checksum != self._input:
            raise InputError(
                f"its first {self.statuses.total():,} sentences are not those that were parsed. "
                f"Give the same input, or delete {self._checkpoint_path} to start afresh.",
                source,
            )

    def write_all(self, parsed: Iterator[tuple[list[Sentence], bytes, Counter[str]]]) -> None:
        """Append each batch's lines, and then put the file in the place of `--out`."""
        if self._bytes and (not self._partial.exists() or self._size() < self._bytes):
            cause = f"is missing or cut short. Delete {self._checkpoint_path} to start afresh."
            raise InputError(cause, self._partial)
        try:
            with naming_full_disk(self._out), self._partial.open("ab") as file:
                file.truncate(self._bytes)
                for batch, lines, counts in parsed:
                    # Members of a gzip file join up, so it can be cut after any batch.
                    file.write(gzip.compress(lines, 6, mtime=0) if self._is_gzip else lines)
                    self.statuses += counts
                    self._input = _checksum(batch, self._input)
                    self._checkpoint.save(lambda: self._state(file))
                if self._is_gzip and not self.statuses:
                    file.write(gzip.compress(b"", mtime=0))
                sync(file)
            # In this order, a kill between the two steps costs time and leaves nothing in the way.
            self._checkpoint_path.unlink(missing_ok=True)
            self._partial.replace(self._out)
        finally:
            if not self._checkpoint_path.exists():
                self._partial.unlink(missing_ok=True)

    def _size(self) -> int:
        return self._partial.stat().st_size

    def _state(self, file: IO[bytes]) -> dict[str, Any]:
        sync(file)
        return {"statuses": self.statuses, "input": self._input, "bytes": self._size()}


def _checksum(sentences: list[Sentence], start: int) -> int:
    return crc32("".join(" ".join(each.words) + "\n" for each in sentences).encode(), start)
