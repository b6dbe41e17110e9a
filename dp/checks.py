"""Checks of the tensors that users pass."""

from collections.abc import Sequence
from functools import reduce

import torch
from torch import Tensor

from ..core.errors import InputError
from .modes import is_transformed, on_values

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
    return [tensor if tensor.dtype == dtype else tensor.to(dtype) for tensor in scores.values()]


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
    if torch.compiler.is_compiling():
        is_within = ((values >= lowest) & (values <= highest)).all()
        torch._assert_async(is_within, f"{name} holds a value that is out of range.")
    elif is_transformed():
        on_values(lambda plain: _in_range(name, plain, lowest, highest), values)
    else:
        _in_range(name, values, lowest, highest)


def _in_range(name: str, values: Tensor, lowest: int, highest: int) -> Sequence[Tensor]:
    least, most = torch.stack(values.aminmax()).tolist()
    if least < lowest or most > highest:
        place = ((values < lowest) | (values > highest)).nonzero()[0].tolist()
        raise InputError(
            f"{name}{place} is {int(values[tuple(place)])}, but must be from {lowest} to {highest}."
        )
    return ()


def require_alike(
    scores: Sequence[Tensor],
    other_scores: Sequence[Tensor],
    layout: dict[str, Tensor],
    other_layout: dict[str, Tensor],
) -> None:
    """Two structures must have the same members. One may share scores that the other does not."""
    if other_scores[0].device != scores[0].device:
        raise InputError(f"other is on {other_scores[0].device}, but this on {scores[0].device}.")
    for own, theirs in zip(scores, other_scores, strict=True):
        shared = min(own.dim(), theirs.dim())
        if own.shape[-shared:] != theirs.shape[-shared:]:
            raise InputError(
                f"other has scores of shape {tuple(theirs.shape)}, "
                f"where this has {tuple(own.shape)}."
            )

    def compare(*tensors: Tensor) -> Sequence[Tensor]:
        for name, own, theirs in zip(layout, tensors, tensors[len(layout) :], strict=False):
            if not torch.equal(own, theirs):
                raise InputError(f"other must have the same {name} as this, but differs.")
        return ()

    on_values(compare, *layout.values(), *other_layout.values())


def booleans(name: str, values: Tensor, device: torch.device) -> Tensor:
    """A private copy of booleans, which may be given as integers 0 and 1."""
    if values.is_floating_point():
        raise InputError(f"{name} holds {values.dtype}, but must hold booleans or integers.")
    if values.dtype != torch.bool:
        require_range(name, values, 0, 1)
    with torch.inference_mode(False):
        return values.to(device, torch.bool, copy=True)


def checked_lengths(lengths: Integers | None, scores: Tensor) -> Tensor:
    """Lengths on the device of (batch, n, ...) scores; n for all if none are given."""
    batch, n = scores.shape[:2]
    if lengths is None:
        with torch.inference_mode(False):
            return torch.full((batch,), n, device=scores.device)
    # Lengths held on the CPU are checked there, which spares a GPU a synchronization.
    home = lengths.device if isinstance(lengths, Tensor) else torch.device("cpu")
    checked = integers("lengths", lengths, home)
    require_shape("lengths", checked, batch=batch)
    require_range("lengths", checked, 1, n)
    with torch.inference_mode(False):
        return checked.to(scores.device)
