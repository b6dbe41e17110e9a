"""The optimizers of the supervised start."""

from typing import Any

import torch
from torch import Tensor, nn

from ....nn.optimizers import Muon, RowRmsProp
from .encoder import LstmEncoder, LstmLayer
from .network import BoundaryNetwork

_MUON_RATE, _ADAM_RATE, _EMBEDDING_RATE, _PRETRAINED_RATE = 0.02, 4e-3, 1e-2, 5e-5
_WARM_RATE = 1e-3
_OVER_TUNED = 0.3  # scales the rates of what reads an encoder that is itself changing


def embedding_tables(network: nn.Module) -> list[Tensor]:
    """The parameters of which a step uses only some rows."""
    tables: list[Tensor] = []
    for module in network.modules():
        if isinstance(module, LstmEncoder):
            tables.append(module.embedding)
        elif isinstance(module, nn.Embedding | nn.EmbeddingBag) and module.sparse:
            tables.append(module.weight)
    return list(dict.fromkeys(tables))


def sparse_tables(network: nn.Module) -> list[Tensor]:
    """The parameters whose gradients are sparse."""
    dense = {m.embedding for m in network.modules() if isinstance(m, LstmEncoder) and not m.sparse}
    return [table for table in embedding_tables(network) if table not in dense]


def make_optimizers(network: nn.Module, warm: bool) -> list[torch.optim.Optimizer]:
    """Muon for the built-in hidden matrices, RMSprop for embeddings, Adam for the rest.

    Muon moves a matrix as far in every direction, which undoes what a `warm` one has learned.
    """
    matrices: list[Tensor] = []
    pretrained: list[Tensor] = []
    for module in network.modules():
        if isinstance(module, LstmLayer):
            matrices += [module.inputs, module.recurrent]
        elif isinstance(module, BoundaryNetwork):
            matrices.append(module.sides)
        elif isinstance(module, LstmEncoder) and module.pretrained is not None:
            matrices.append(module.adapter)
            pretrained += module.pretrained.parameters()
    tables = embedding_tables(network)
    scale = _OVER_TUNED if any(weights.requires_grad for weights in pretrained) else 1
    taken = {*matrices, *pretrained, *tables}
    rest = [weights for weights in network.parameters() if weights not in taken]
    groups: list[dict[str, Any]] = [
        {"params": rest},
        {"params": pretrained, "lr": _PRETRAINED_RATE},
    ]
    if warm:
        groups.append({"params": matrices, "lr": scale * _WARM_RATE})
    fused = warm or scale != 1 or all(weights.is_cuda for weights in rest) or None
    chosen: list[torch.optim.Optimizer] = [
        torch.optim.Adam(groups, scale * _ADAM_RATE, (0.9, 0.98), fused=fused)
    ]
    chosen += [Muon(matrices, scale * _MUON_RATE)] if matrices and not warm else []
    return chosen + ([RowRmsProp(tables, scale * _EMBEDDING_RATE)] if tables else [])
