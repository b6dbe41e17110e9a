"""Checks of the tensors that users pass."""

from collections.abc import Sequence
from functools import reduce

import torch
from torch import Tensor

from ..core.errors import InputError

Integers = Tensor | Sequence[int]


def require_shape(name: str, tensor: Tensor, **axes: int | None) -> None:
    """Check a tensor against named axes, each with its size or None for any size but 0."""
    if not isinstance(tensor, Tensor):
        raise InputError(f"{name} must be a torch tensor, not {type(tensor).__name__}.")
    sizes = list(axes.values())
    if tensor.dim() != len(sizes) or not all(
        have > 0 if want is None else have == want
        for have, want in zip(tensor.shape, sizes, strict=True)
    ):
        wanted = ", ".join(axis if n is None else f"{axis}={n}" for axis, n in axes.items())
        note = " with no empty axis" if 0 in tensor.shape else ""
        raise InputError(f"{name} has shape {tuple(tensor.shape)}, but must be ({wanted}){note}.")


def alike(**scores: Tensor) -> list[Tensor]:
    """Scores in their common type, at least float32. They must share a device."""
    (first_name, first), *_ = scores.items()
    for name, tensor in scores.items():
        if not tensor.is_floating_point():
            raise InputError(f"{name} holds {tensor.dtype}, but scores must be floating point.")
        if tensor.device != first.device:
            raise InputError(
                f"{name} is on {tensor.device}, but {first_name} is on {first.device}. "
                "Move them to one device."
            )
    dtype = reduce(torch.promote_types, (t.dtype for t in scores.values()), torch.float32)
    return [tensor.to(dtype) for tensor in scores.values()]


def integers(name: str, values: object, device: torch.device) -> Tensor:
    """A private int64 copy, which autograd can use even if it was made in inference mode."""
    with torch.inference_mode(False):
        tensor = values if isinstance(values, Tensor) else torch.tensor(values)
        if tensor.numel() and (tensor.is_floating_point() or tensor.dtype == torch.bool):
            raise InputError(f"{name} holds {tensor.dtype}, but must hold integers.")
        return tensor.to(device, torch.long, copy=True).contiguous()


def require_range(name: str, values: Tensor, lowest: int, highest: int) -> None:
    if values.numel() == 0:
        return
    least, most = torch.stack(values.aminmax()).tolist()
    if least < lowest or most > highest:
        place = ((values < lowest) | (values > highest)).nonzero()[0].tolist()
        raise InputError(
            f"{name}{place} is {int(values[tuple(place)])}, but must be from {lowest} to {highest}."
        )


def checked_lengths(lengths: Integers | None, scores: Tensor) -> Tensor:
    """Lengths on the device of (batch, n, ...) scores; n for all if none are given."""
    batch, n = scores.shape[:2]
    given = [n] * batch if lengths is None else lengths
    # Lengths held on the CPU are checked there, which spares a GPU a synchronization.
    home = given.device if isinstance(given, Tensor) else torch.device("cpu")
    checked = integers("lengths", given, home)
    require_shape("lengths", checked, batch=batch)
    require_range("lengths", checked, 1, n)
    with torch.inference_mode(False):
        return checked.to(scores.device)
