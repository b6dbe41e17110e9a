"""A sparse grammar's GPU path. The best derivation is traced by the CPU path."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..semirings import finite
from ..sparse.triton import DeviceGrammar
from ..tuned import Backward
from .sparse import SparsePCFG
from .sparse_cpu import argmax

__all__ = ["argmax", "forward"]


def forward(
    pcfg: SparsePCFG, spans: Tensor, terminals: Tensor, binary_logp: Tensor, unary_logp: Tensor
) -> tuple[Tensor, Backward]:
    grammar = DeviceGrammar(pcfg._grammar, terminals.device, terminals.dtype)
    charts = grammar.inside(terminals, pcfg.lengths)

    def backward(upstream: Tensor, needed: Sequence[bool]) -> list[Tensor | None]:
        binary = torch.zeros_like(binary_logp) if needed[2] else None
        outside = grammar.outside(charts, upstream, binary)
        log_z, scale = finite(charts.log_z)[:, None, None], upstream[:, None, None]
        marginals = None
        if needed[0]:
            marginals = charts.by_span(charts.inside + outside).sub_(log_z[..., None]).exp_()
            marginals *= scale[..., None]
        above_words = outside[:, charts.lanes(1)].unflatten(1, (charts.n, -1)).permute(2, 1, 0)
        lexical = (pcfg._in_words(terminals) + above_words - log_z).exp() * scale
        unary = grammar.unary_counts(charts, outside, upstream) if needed[3] else None
        return [marginals, lexical, binary, unary]

    return charts.log_z, backward
