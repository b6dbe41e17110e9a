"""Joining autograd to a forward pass that has its own backward pass."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .modes import is_batched

# From the gradient of the values, and which inputs need theirs, to those gradients.
Backward = Callable[[Tensor, Sequence[bool]], Sequence[Tensor | None]]


class _Attached(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, found: Any, reference: Any, *inputs: Tensor) -> Tensor:
        (values, ctx.own_backward), ctx.reference = found, reference
        ctx.save_for_backward(*inputs)
        # A fresh tensor: were the backward pass to hold the output, neither would be freed.
        return values.to(inputs[0].dtype, copy=True)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        inputs, needed = ctx.saved_tensors, ctx.needs_input_grad[2:]
        is_second = torch.is_grad_enabled()
        if not is_second and not is_batched(upstream):
            return None, None, *ctx.own_backward(upstream, needed)
        with torch.enable_grad():
            inputs = [each.view_as(each) for each in inputs]
            values = ctx.reference(*inputs)
        wanted = [each for each, need in zip(inputs, needed, strict=True) if need]
        found = iter(
            torch.autograd.grad(values, wanted, upstream, create_graph=is_second, allow_unused=True)
        )
        return None, None, *(next(found) if need else None for need in needed)


def attached(
    found: tuple[Tensor, Backward], reference: Callable[..., Tensor], *inputs: Tensor
) -> Tensor:
    """The values found, tied to the inputs. Second and batched derivatives use the reference."""
    return _Attached.apply(found, reference, *inputs)
