"""The training loop of every network."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from ..core.checkpoint import Checkpoint
from ..core.distributed import process_group
from ..core.epochs import resumable_epochs
from . import torch_state


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed PyTorch for a block, and give the caller's random state back after it."""
    with torch.random.fork_rng(range(torch.cuda.device_count())):
        torch.manual_seed(seed)
        yield


def all_reduce_gradients(network: nn.Module, tables: Sequence[Tensor]) -> None:
    """Over the group. Sparse ones travel as their rows, which NCCL cannot sum."""
    dense = [w for w in network.parameters() if w.requires_grad and w not in set(tables)]
    own = [torch.zeros_like(w) if w.grad is None else w.grad for w in dense]
    summed = process_group().all_reduce(torch.cat([gradient.reshape(-1) for gradient in own]))
    for weights, gradient in zip(dense, summed.split([w.numel() for w in dense]), strict=True):
        weights.grad = gradient.view_as(weights)
    for table in tables:
        mine = None if table.grad is None else table.grad.coalesce().cpu()
        shares = process_group().all_gather(
            mine if mine is None else (mine.indices().numpy(), mine.values().numpy())
        )
        if held := [share for share in shares if share is not None]:
            rows = np.concatenate([indices for indices, _ in held], axis=1)
            values = np.concatenate([values for _, values in held])
            table.grad = torch.sparse_coo_tensor(
                torch.from_numpy(rows),
                torch.from_numpy(values),
                table.shape,
                check_invariants=False,
            ).to(table.device)


def train_epochs(
    network: nn.Module,
    optimizers: Sequence[Optimizer],
    epochs: int,
    schedule: Callable[[int], Iterator[tuple[Any, float]]],
    backward: Callable[[Any], None],
    checkpoint: Checkpoint,
    notes: dict[str, Any],
) -> Iterator[int]:
    """Train in place, yielding each epoch's number from 0 once it is done.

    Args:
        schedule: an epoch's batches, each with the share of the learning rates for its step.
        backward: sets the gradients for a batch.
        notes: the caller's own state, which is saved with the network and restored in place.
    """
    peaks = [group["lr"] for each in optimizers for group in each.param_groups]

    def restore(state: dict[str, Any]) -> int:
        torch_state.restore(network, optimizers, state)
        notes.update({name: state[name] for name in notes})
        return int(state["epochs"])

    def capture(done: int) -> dict[str, Any]:
        return torch_state.capture(network, optimizers) | notes | {"epochs": done}

    for epoch in resumable_epochs(epochs, checkpoint, restore, capture):
        network.train()
        # Restoring an optimizer replaces its groups.
        groups = [group for each in optimizers for group in each.param_groups]
        for batch, share in schedule(epoch):
            for group, peak in zip(groups, peaks, strict=True):
                group["lr"] = peak * share
            backward(batch)
            for optimizer in optimizers:
                optimizer.step()
            network.zero_grad()
        network.eval()
        yield epoch
