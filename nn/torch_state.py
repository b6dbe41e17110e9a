"""A network in training, as the arrays of a checkpoint."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import nn
from torch.optim import Optimizer

from ..core.saving import require


def as_arrays(tensors: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: value.detach().cpu().numpy() if torch.is_tensor(value) else value
        for name, value in tensors.items()
    }


def as_tensors(arrays: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: torch.tensor(value) if hasattr(value, "shape") else value
        for name, value in arrays.items()
    }


def capture(network: nn.Module, optimizers: Sequence[Optimizer]) -> dict[str, Any]:
    moments = [
        {str(index): as_arrays(state) for index, state in optimizer.state_dict()["state"].items()}
        for optimizer in optimizers
    ]
    weights, random = as_arrays(network.state_dict()), torch.get_rng_state().numpy()
    return {"weights": weights, "moments": moments, "torch_random": random}


def restore(network: nn.Module, optimizers: Sequence[Optimizer], state: dict[str, Any]) -> None:
    shapes = {name: tuple(tensor.shape) for name, tensor in network.state_dict().items()}
    fits = shapes == {name: array.shape for name, array in state["weights"].items()}
    require(fits, "the weights do not fit the network")
    network.load_state_dict(as_tensors(state["weights"]))
    for optimizer, moments in zip(optimizers, state["moments"], strict=True):
        own = {int(index): as_tensors(arrays) for index, arrays in moments.items()}
        optimizer.load_state_dict(optimizer.state_dict() | {"state": own})
    torch.set_rng_state(torch.tensor(state["torch_random"]))
