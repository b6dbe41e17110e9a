"""Living with ``torch.func``, ``torch.compile``, forward-mode derivatives and inference mode."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from typing import Any, TypeVar, cast

import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

Function = TypeVar("Function", bound=Callable[..., Any])


def is_transformed(*tensors: Tensor) -> bool:
    """Whether ``torch.func`` is at work, or a tensor carries a forward-mode derivative."""
    return torch._C._are_functorch_transforms_active() or any(
        unpack_dual(tensor).tangent is not None for tensor in tensors
    )


def is_batched(upstream: Tensor) -> bool:
    """Whether a gradient stands for many, as in a vectorized Jacobian."""
    return is_transformed() or torch._C._functorch.is_legacy_batchedtensor(upstream)


def is_traced(*tensors: Tensor) -> bool:
    """Whether the code that runs may not depend on the tensors' values."""
    return torch.compiler.is_compiling() or torch.jit.is_tracing() or is_transformed(*tensors)


def may_hold(condition: Tensor) -> bool:
    """False only if the condition is known to hold nowhere."""
    return is_traced() or bool(condition.any())


def uncompiled(function: Function) -> Function:
    """``torch.compiler.disable``, without the second that it takes to import the compiler."""
    disabled: list[Callable[..., Any]] = []

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if "torch._dynamo" not in sys.modules:
            return function(*arguments, **keywords)
        if not disabled:
            disabled.append(torch.compiler.disable(function))
        return disabled[0](*arguments, **keywords)

    return cast(Function, call)


@contextmanager
def recording() -> Iterator[None]:
    with torch.inference_mode(False), torch.enable_grad():
        yield


def aliases(tensors: Sequence[Tensor], differentiated: bool) -> list[Tensor]:
    """Tensors on which ``requires_grad_`` leaves the caller's alone. Call it while recording."""
    if is_transformed(*tensors):
        return list(tensors)
    return [t.view_as(t) if differentiated and t.requires_grad else _constant(t) for t in tensors]


def _constant(tensor: Tensor) -> Tensor:
    return tensor.clone() if tensor.is_inference() else tensor.detach()


class _OnValues(torch.autograd.Function):
    @staticmethod
    def forward(function: Any, is_random: bool, *tensors: Tensor) -> tuple[Tensor, ...]:
        return tuple(function(*tensors))

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        ctx.mark_non_differentiable(*output)

    @staticmethod
    def vmap(info: Any, axes: Any, function: Any, is_random: bool, *tensors: Tensor) -> Any:
        if is_random and info.randomness != "different":
            raise RuntimeError("Sampling under vmap needs randomness='different'.")
        columns = [
            [tensor] * info.batch_size if axis is None else tensor.unbind(axis)
            for tensor, axis in zip(tensors, axes[2:], strict=True)
        ]
        rows = [_OnValues.apply(function, is_random, *row) for row in zip(*columns, strict=True)]
        results = tuple(torch.stack(each) for each in zip(*rows, strict=True))
        return results, (0,) * len(results)


def on_values(
    function: Callable[..., Sequence[Tensor]], *tensors: Tensor, is_random: bool = False
) -> tuple[Tensor, ...]:
    """Call a function on plain tensors, outside ``torch.func``: under vmap, once an element."""
    return _OnValues.apply(function, is_random, *(tensor.detach() for tensor in tensors))
