"""Batches of input that never keep a program at the other end of a pipe waiting."""

import os
import stat
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from queue import Empty, Queue
from threading import Thread
from typing import Any, TypeVar

Item = TypeVar("Item")

_GRACE = 0.002  # seconds; lets the reader catch up, so that a fast pipe gives full batches


def may_wait(source: str | os.PathLike[str]) -> bool:
    """Whether a file, or `-` for standard input, is a pipe, a socket or a terminal."""
    try:
        mode = os.stat(sys.stdin.fileno() if os.fspath(source) == "-" else source).st_mode  # noqa: PTH116
    except (OSError, ValueError):
        return False
    return not (stat.S_ISREG(mode) or stat.S_ISDIR(mode))


def ready_batches(
    items: Iterable[Item],
    size: int,
    source: str | os.PathLike[str],
    is_huge: Callable[[Item], bool] = lambda _: False,
) -> Iterator[list[Item]]:
    """Up to `size` of the items that are read from `source`, or as many as are ready.

    An empty batch comes before each wait for more, so that a caller can finish what it has begun.
    A huge item ends its batch, so that memory holds few of them.
    """
    if may_wait(source):
        yield from _as_they_come(items, size, is_huge)
        return
    batch = []
    for item in items:
        batch.append(item)
        if len(batch) == size or is_huge(item):
            yield batch
            batch = []
    if batch:
        yield batch


class _End:
    def __init__(self, error: BaseException | None) -> None:
        self.error = error


def _read(items: Iterable[Any], queue: Queue[Any], _stdin: object) -> None:
    """Holds standard input, as Python aborts at exit if it must close one that is being read."""
    try:
        for item in items:
            queue.put(item)
    except BaseException as error:
        queue.put(_End(error))
    else:
        queue.put(_End(None))


def _as_they_come(
    items: Iterable[Item], size: int, is_huge: Callable[[Item], bool]
) -> Iterator[list[Item]]:
    queue: Queue[Any] = Queue(2 * size)
    Thread(target=_read, args=(items, queue, sys.stdin), daemon=True).start()
    while True:
        try:
            batch = [queue.get(timeout=_GRACE)]
        except Empty:
            yield []
            batch = [queue.get()]
        deadline = time.monotonic() + _GRACE
        try:
            while len(batch) < size and not (isinstance(batch[-1], _End) or is_huge(batch[-1])):
                batch.append(queue.get(timeout=max(deadline - time.monotonic(), 0)))
        except Empty:
            pass
        end = batch.pop() if isinstance(batch[-1], _End) else None
        if batch:
            yield batch
        if end is not None:
            if end.error is not None:
                raise end.error
            return
