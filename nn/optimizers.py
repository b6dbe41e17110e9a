"""Optimizers that PyTorch lacks."""

from collections.abc import Iterable

import torch
from torch import Tensor

from .devices import may_round

_MUON_DECAY = 0.03
# One after another, these take [0.01, 1.95] into [0.4, 1.6] (Amsel et al. 2025).
_POLYNOMIALS = (4.107, -2.948, 0.545), (3.949, -2.909, 0.552), (3.318, -2.488, 0.510)


def orthogonalize(matrices: Tensor) -> Tensor:
    """Bring the singular values of (batch, rows, columns) near one, by Newton–Schulz steps."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalize(matrices.mT).mT
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    x = x.bfloat16() if may_round(x.device) else x
    gram = x @ x.mT
    bound = gram.norm(dim=(1, 2), keepdim=True) / 1.95**2 + 1e-12
    x, gram = x / bound.sqrt(), gram / bound
    for step, (linear, cubic, quintic) in enumerate(_POLYNOMIALS):
        gram = x @ x.mT if step else gram
        x = torch.baddbmm(x, gram.baddbmm(gram, gram, beta=cubic, alpha=quintic), x, beta=linear)
    return x.to(matrices.dtype)


class Muon(torch.optim.Optimizer):
    """Momentum with orthogonalized steps (Jordan et al. 2024), over stacks of matrices.

    `torch.optim.Muon` takes single matrices and computes in bfloat16, which many CPUs emulate.
    """

    def __init__(self, parameters: Iterable[Tensor], lr: float) -> None:
        super().__init__(parameters, {"lr": lr})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weights in group["params"]:
                state = self.state[weights]
                if not state:
                    state["momentum"] = torch.zeros_like(weights)
                ahead = weights.grad.lerp(state["momentum"].lerp_(weights.grad, 0.1), 0.9)
                step = orthogonalize(ahead.reshape(-1, *weights.shape[-2:])).reshape(weights.shape)
                weights.mul_(1 - group["lr"] * _MUON_DECAY).sub_(step, alpha=group["lr"])


class RowRmsProp(torch.optim.Optimizer):
    """RMSprop for embeddings: one scale a row, which is updated only when the row is used."""

    def __init__(self, parameters: Iterable[Tensor], lr: float) -> None:
        super().__init__(parameters, {"lr": lr})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for table in group["params"]:
                if table.grad is None:
                    continue
                state = self.state[table]
                if not state:
                    state["squares"], state["seen"] = table.new_zeros(2, len(table))
                if table.grad.is_sparse:
                    gradient = table.grad.coalesce()
                    rows, values = gradient.indices()[0], gradient.values()
                else:
                    rows, values = torch.arange(len(table), device=table.device), table.grad
                latest = values.square().mean(1)
                share = 0.02 * (latest > 0)
                squares = state["squares"][rows].lerp(latest, share)
                seen = (1 - share) * state["seen"][rows] + share
                state["squares"][rows], state["seen"][rows] = squares, seen
                scale = -group["lr"] / ((squares / seen.clamp(min=0.02)).sqrt() + 1e-8)
                table.index_add_(0, rows, values * scale[:, None])
