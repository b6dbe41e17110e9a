"""Running on a device without waiting for it."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from ..core.errors import InputError
from ..core.numba_compat import cpu_features


def usable_device(name: str) -> torch.device:
    try:
        probe = torch.zeros(1, device=name)
        probe.cpu()  # the meta device holds no values
    except (AssertionError, RuntimeError, ImportError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"cannot use the device {name!r}: {cause}") from error
    return probe.device


def upload(array: np.ndarray, device: torch.device) -> Tensor:
    """A copy from unpinned memory would wait for all the work that the GPU has queued."""
    tensor = torch.from_numpy(array)
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def has_bfloat16(device: torch.device) -> bool:
    """Whether it multiplies bfloat16 in hardware. Emulating that is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and "+avx512bf16" in cpu_features()


def may_round(device: torch.device) -> bool:
    """Whether a CPU is to multiply float32 in bfloat16, which PyTorch does only with AMX.

    `torch.set_float32_matmul_precision("medium")` asks for that.
    """
    on_cpu = device.type == "cpu"
    return on_cpu and torch.get_float32_matmul_precision() == "medium" and has_bfloat16(device)


@contextmanager
def tensor_cores(device: torch.device) -> Iterator[None]:
    """Let a GPU round the inputs of float32 products to TensorFloat-32, within a block."""
    before = torch.get_float32_matmul_precision()
    if changed := device.type == "cuda" and before == "highest":
        torch.set_float32_matmul_precision("high")
    try:
        yield
    finally:
        if changed:
            torch.set_float32_matmul_precision(before)
