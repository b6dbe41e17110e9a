"""The optimizers of the supervised start."""

from typing import Any

import torch
from torch import Tensor, nn

from ....nn.optimizers import Muon, RowRmsProp
from .encoder import LstmEncoder, LstmLayer
from .network import BoundaryNetwork, Network

_MUON_RATE, _ADAM_RATE, _EMBEDDING_RATE, _PRETRAINED_RATE = 0.02, 4e-3, 1e-2, 5e-5


def sparse_tables(network: Network) -> list[Tensor]:
    """The parameters whose gradients are sparse."""
    tables: list[Tensor] = []
    for module in network.modules():
        if isinstance(module, LstmEncoder):
            tables.append(module.embedding)
        elif isinstance(module, nn.Embedding | nn.EmbeddingBag) and module.sparse:
            tables.append(module.weight)
    return tables


def make_optimizers(network: Network) -> list[torch.optim.Optimizer]:
    """Muon for the built-in hidden matrices, RMSprop for sparse embeddings, Adam for the rest."""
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
    tables = sparse_tables(network)
    taken = {*matrices, *pretrained, *tables}
    rest = [weights for weights in network.parameters() if weights not in taken]
    groups: list[dict[str, Any]] = [
        {"params": rest},
        {"params": pretrained, "lr": _PRETRAINED_RATE},
    ]
    chosen: list[torch.optim.Optimizer] = [torch.optim.Adam(groups, _ADAM_RATE, (0.9, 0.98))]
    chosen += [Muon(matrices, _MUON_RATE)] if matrices else []
    return chosen + ([RowRmsProp(tables, _EMBEDDING_RATE)] if tables else [])
