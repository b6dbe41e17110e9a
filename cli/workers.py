"""Running a function over a stream in several processes, in order and in bounded memory."""

import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import get_context
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_AHEAD = 3  # items for each worker, so that one slow item seldom leaves the others idle
_work: Any = None


def in_order(
    make: Callable[[], Callable[[Item], Result]], items: Iterable[Item], jobs: int
) -> Iterator[Result]:
    """Each worker calls `make` once, and then its result on items. `make` must pickle."""
    pool = ProcessPoolExecutor(jobs, get_context("spawn"), _start, (make,))
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(_run, item))
            while pending and (len(pending) > _AHEAD * jobs or pending[0].done()):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except BrokenProcessPool as error:
        raise OSError("a worker process died, perhaps for want of memory") from error
    finally:
        pool.shutdown(cancel_futures=True)


def _start(make: Callable[[], Any]) -> None:
    global _work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends the pool
    _work = make()


def _run(item: Any) -> Any:
    return _work(item)
