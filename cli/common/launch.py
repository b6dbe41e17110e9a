"""Running a command as a group: the ranks of `torchrun`, or the processes of `--jobs`."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from multiprocessing import get_context
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar

from ...core import InputError
from ...core.distributed import ProcessGroup, using_group
from .user_code import IMPORTED
from .workers import WORKER_DIED, become_worker, one_thread_each, starting_workers

Result = TypeVar("Result")

_PATIENCE = timedelta(hours=2)  # for a silent rank; the first may fit a span scorer meanwhile


def is_launched() -> bool:
    """Whether this process is one of several under `torchrun`."""
    return int(os.environ.get("WORLD_SIZE", 1)) > 1 and "RANK" in os.environ


def refuse_launch(what: str) -> None:
    if is_launched():
        raise InputError(f"{what} runs in one process; start it without torchrun")


def together(work: Callable[[], None], jobs: int, source: str = "", device: str = "cpu") -> None:
    """Call `work`, which must pickle, in every rank. Each of them reads `source`."""
    is_stream = source == "-" or Path(source).is_fifo()
    if is_stream and (jobs > 1 or is_launched()):
        raise InputError("can be read only once; save it to a file for several processes", source)
    if is_launched():
        if jobs > 1:
            raise InputError("--jobs is not for torchrun, which takes --nproc-per-node")
        with joined(device) as ranks, using_group(ranks):
            work()
    elif jobs > 1:
        _lead(work, jobs)
    else:
        work()


class _Pipes(ProcessGroup):
    """The main rank has a pipe to each of the others. They send it a value, or their error."""

    def __init__(self, rank: int, world_size: int, pipes: list[Connection]) -> None:
        self.rank, self.world_size, self._pipes = rank, world_size, pipes

    def all_gather(self, value: Result) -> list[Result]:
        try:
            if not self.is_main:
                self._pipes[0].send(value)
                return self._pipes[0].recv()
            values = [value, *(pipe.recv() for pipe in self._pipes)]
            errors = [each for each in values if isinstance(each, Exception)]
            for pipe in () if errors else self._pipes:
                pipe.send(values)
        except (EOFError, OSError) as error:
            raise OSError(WORKER_DIED) from error
        if errors:
            raise errors[0]
        return values

    def all_reduce(self, array: Any) -> Any:
        if not hasattr(array, "cpu"):
            return super().all_reduce(array)
        # Through a pipe, PyTorch would send a tensor as a handle to shared memory.
        return array.new_tensor(super().all_reduce(array.cpu().numpy()))


def _lead(work: Callable[[], None], jobs: int) -> None:
    context, pipes, helpers = get_context("spawn"), [], []
    try:
        with starting_workers():
            for rank in range(1, jobs):
                near, far = context.Pipe()
                helper = context.Process(
                    target=_help, args=(work, _Pipes(rank, jobs, [far]), IMPORTED)
                )
                helper.start()
                far.close()
                pipes.append(near)
                helpers.append(helper)
        with one_thread_each(), using_group(_Pipes(0, jobs, pipes)):
            work()
    finally:
        for helper in helpers:
            helper.kill()
            helper.join()


def _help(work: Callable[[], None], group: _Pipes, code: list[Path]) -> None:
    become_worker(code)
    try:
        with using_group(group):
            work()
    except (InputError, OSError, MemoryError) as error:
        with suppress(OSError):
            group.all_gather(error)


class _Ranks(ProcessGroup):
    def __init__(self, distributed: Any) -> None:
        self.rank, self.world_size = distributed.get_rank(), distributed.get_world_size()
        self._distributed = distributed

    def all_gather(self, value: Result) -> list[Result]:
        values: list[Any] = [None] * self.world_size
        with _in_touch():
            self._distributed.all_gather_object(values, value)
        return values

    def scatter(self, values: list[Result] | None) -> Result:
        own: list[Any] = [None]
        with _in_touch():
            self._distributed.scatter_object_list(own, values, src=0)
        return own[0]

    def all_reduce(self, array: Any) -> Any:
        if not hasattr(array, "cpu"):
            return super().all_reduce(array)
        with _in_touch():
            self._distributed.all_reduce(array)
        return array


@contextmanager
def _in_touch() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        raise OSError(f"lost touch with another rank, which may have died ({cause})") from error


@contextmanager
def joined(device: str) -> Iterator[ProcessGroup]:
    """Tensors on a GPU travel by NCCL, and all else by gloo."""
    import torch
    from torch import distributed

    on_gpu = device.startswith("cuda") and torch.cuda.is_available()
    if on_gpu:
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
    with _in_touch():
        distributed.init_process_group(
            "cpu:gloo,cuda:nccl" if on_gpu else "gloo", timeout=_PATIENCE
        )
    try:
        yield _Ranks(distributed)
    finally:
        distributed.destroy_process_group()
