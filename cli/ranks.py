"""A team on `torch.distributed`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import distributed

from ..core.team import Team

Result = TypeVar("Result")

_PATIENCE = timedelta(hours=2)  # for a silent rank; the first may fit a span scorer meanwhile


class _Ranks(Team):
    def __init__(self) -> None:
        self.rank, self.size = distributed.get_rank(), distributed.get_world_size()

    def gather(self, value: Result) -> list[Result]:
        values: list[Any] = [None] * self.size
        with _in_touch():
            distributed.all_gather_object(values, value)
        return values

    def deal(self, values: list[Result] | None) -> Result:
        own: list[Any] = [None]
        with _in_touch():
            distributed.scatter_object_list(own, values, src=0)
        return own[0]

    def add_up(self, array: Any) -> Any:
        if not torch.is_tensor(array):
            return super().add_up(array)
        with _in_touch():
            distributed.all_reduce(array)
        return array


@contextmanager
def _in_touch() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        raise OSError(f"lost touch with another rank, which may have died ({cause})") from error


@contextmanager
def joined(device: str) -> Iterator[Team]:
    """Tensors on a GPU travel by NCCL, and all else by gloo."""
    on_gpu = device.startswith("cuda") and torch.cuda.is_available()
    if on_gpu:
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
    with _in_touch():
        distributed.init_process_group(
            "cpu:gloo,cuda:nccl" if on_gpu else "gloo", timeout=_PATIENCE
        )
    try:
        yield _Ranks()
    finally:
        distributed.destroy_process_group()
