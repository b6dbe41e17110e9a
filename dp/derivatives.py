"""Marginals and expectations, as derivatives of a log-partition."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from .modes import aliases, is_transformed, recording


def gradient(
    totals: Callable[[Tensor], Tensor], point: Tensor, others: Sequence[Tensor], keep_graph: bool
) -> Tensor:
    """Of the sum of totals, which also depend on the others. Call it while recording."""
    if is_transformed(point, *others):
        return torch.func.grad(lambda point: totals(point).sum())(point)
    total = totals(point.requires_grad_()).sum()
    return torch.autograd.grad(total, point, create_graph=keep_graph)[0]


def expected(
    log_partition: Callable[..., Tensor], potentials: Sequence[Tensor], values: Sequence[Tensor]
) -> tuple[Tensor, Tensor]:
    """Log-partitions, and the expected total of values that are shaped like the potentials.

    A structure's score is linear in the potentials, so this is the derivative along the values.
    """
    if is_transformed(*potentials, *values):
        point, direction = (tuple(t.contiguous() for t in each) for each in (potentials, values))
        return torch.func.jvp(log_partition, point, direction)[:2]
    differentiated = torch.is_grad_enabled() and any(
        tensor.requires_grad for tensor in (*potentials, *values)
    )
    with recording():
        own = [tensor.requires_grad_() for tensor in aliases(potentials, differentiated)]
        log_z = log_partition(*own)
        # The gradient sums over sentences; its derivative by their weights parts them again.
        weights = torch.ones_like(log_z, requires_grad=True)
        counts = torch.autograd.grad(log_z, own, weights, create_graph=True, allow_unused=True)
        pairs = zip(counts, aliases(values, differentiated), strict=True)
        used, along = zip(*(pair for pair in pairs if pair[0] is not None), strict=True)
        (totals,) = torch.autograd.grad(used, weights, along, create_graph=differentiated)
    return (log_z if differentiated else log_z.detach()), totals
