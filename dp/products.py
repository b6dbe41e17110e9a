"""The log semiring with its inner sums done as rescaled matrix products, in float64."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .rescaling import FLOOR, TRUSTED
from .semirings import NEVER, Semiring, finite, logsumexp


class _FlooredExp(torch.autograd.Function):
    """exp(max(scores - shift, FLOOR)), but exactly 0 for -inf; see ``rescaling``."""

    @staticmethod
    def forward(ctx: Any, scores: Tensor, shift: Tensor) -> Tensor:
        scaled = (scores - shift).clamp_(min=FLOOR).exp_()
        if scores.min() == NEVER:
            scaled.masked_fill_(scores == NEVER, 0)
        ctx.save_for_backward(scaled)
        return scaled

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None]:
        return upstream * ctx.saved_tensors[0], None


class _Factor(NamedTuple):
    scores: Tensor
    shift: Tensor
    scaled: Tensor


def _factor(scores: Tensor, dim: int) -> _Factor:
    scores = scores.double()
    shift = finite(scores.detach().amax(dim, keepdim=True))
    return _Factor(scores, shift, _FlooredExp.apply(scores, shift))


def _product(left: _Factor, right: _Factor) -> Tensor:
    sums = left.scaled @ right.scaled
    if sums.min() >= TRUSTED:
        return sums.log() + left.shift + right.shift
    small = sums < TRUSTED
    result = (sums.masked_fill(small, 1).log() + left.shift + right.shift).masked_fill(small, NEVER)
    *outer, row, column = doubtful = (small & (sums > 0)).nonzero(as_tuple=True)
    if not len(row):
        return result
    rows = left.scores.expand(*sums.shape[:-2], -1, -1)[(*outer, row)]
    columns = right.scores.mT.expand(*sums.shape[:-2], -1, -1)[(*outer, column)]
    return result.index_put(doubtful, logsumexp(rows + columns, -1))


class RescaledProducts(Semiring):
    """Gives the log semiring's values, whatever the range of the scores."""

    def linear(self, scores: Tensor) -> Callable[[Tensor], Tensor]:
        matrix = _factor(scores, -2)
        return lambda values: _product(_factor(values, -1), matrix).to(values.dtype)

    def pairs(self, left: Tensor, right: Tensor) -> Tensor:
        if left.shape[-2] == 1:
            return left.mT + right
        # A long left child scores low and its short sibling high; only their sum is on one scale.
        balance = left.detach().amax(-1, keepdim=True).double()
        factors = _factor((left - finite(balance)).mT, -1), _factor(right + balance, -2)
        return _product(*factors).to(left.dtype)
