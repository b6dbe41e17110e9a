"""Running a function over a stream in several processes, in order and in bounded memory."""

import os
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from itertools import dropwhile, islice, takewhile
from multiprocessing import active_children, get_context, parent_process
from pathlib import Path
from threading import Thread
from typing import Any, TypeVar

from ...core.distributed import ProcessGroup
from .starting import import_bare_nltk, own_process
from .user_code import IMPORTED, import_code

Item = TypeVar("Item")
Result = TypeVar("Result")

WORKER_DIED = "a worker process died, perhaps for want of memory"
_AHEAD = 3  # items for each worker, so that one slow item seldom leaves the others idle
_work: Any = None


def in_order(
    make: Callable[[], Callable[[Item], Result]], items: Iterable[Item | None], jobs: int
) -> Iterator[Result]:
    """Each worker calls `make` once, and then its result on items. `make` must pickle.

    An item of None says that the next may be long in coming, so no result should wait for it.
    """
    pool = ProcessPoolExecutor(jobs, get_context("spawn"), _start, (make, IMPORTED))
    pending: deque[Future[Result]] = deque()
    others = set(active_children())

    def next_result() -> Result:
        pending[0].result()  # it stays pending while it may be interrupted
        return pending.popleft().result()

    try:
        for item in items:
            if item is not None:
                with starting_workers():
                    pending.append(pool.submit(_run, item))
            while pending and (item is None or len(pending) > _AHEAD * jobs or pending[0].done()):
                yield next_result()
        while pending:
            yield next_result()
    except BrokenProcessPool as error:
        raise OSError(WORKER_DIED) from error
    finally:
        for worker in set(active_children()) - others if pending else ():
            worker.kill()  # its batches may take minutes, and nobody wants them now
        pool.shutdown(cancel_futures=True)


def over_ranks(
    work: Callable[[Item], Result], items: Iterator[Item | None], ranks: ProcessGroup
) -> Iterator[Result]:
    """In a group: only the main rank's items are read, and every rank must run this out."""
    while True:
        hands: list[Any] | None = None
        if ranks.is_main:
            rest = islice(dropwhile(_is_pause, items), _AHEAD * ranks.world_size)
            taken = [*takewhile(lambda item: not _is_pause(item), rest)]
            hands = [
                (len(taken), taken[rank :: ranks.world_size]) for rank in range(ranks.world_size)
            ]
        count, own = ranks.scatter(hands)
        if not count:
            return
        results = ranks.collate([*map(work, own)])
        if ranks.is_main:
            yield from results


def _is_pause(item: object) -> bool:
    return item is None


@contextmanager
def one_thread_each() -> Iterator[None]:
    """Keep each process from starting a thread for every core, unless the user chose a number."""
    is_chosen = "OMP_NUM_THREADS" in os.environ
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    try:
        yield
    finally:
        if not is_chosen:
            del os.environ["OMP_NUM_THREADS"]


@contextmanager
def starting_workers() -> Iterator[None]:
    """Processes that start in this block leave Ctrl-C to their parent, from their first moment."""
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        with one_thread_each():
            yield
    finally:
        signal.signal(signal.SIGINT, handler)


def become_worker(code: list[Path]) -> None:
    """Never outlive the parent, and know what it knows of the user's code."""

    def follow(parent: Any) -> None:
        parent.join()
        os._exit(1)

    Thread(target=follow, args=(parent_process(),), daemon=True).start()
    own_process()
    if not code:
        import_bare_nltk()
    import_code(code)


def _start(make: Callable[[], Any], code: list[Path]) -> None:
    global _work
    become_worker(code)
    _work = make()


def _run(item: Any) -> Any:
    return _work(item)
