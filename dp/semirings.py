"""Semirings in log space, for the reference recurrences.

A value is a tensor whose first axis belongs to the semiring. ``dim`` always counts from the end.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

NEVER = float("-inf")


def logsumexp(scores: Tensor, dim: int) -> Tensor:
    """Like torch.logsumexp, but where every score is -inf the gradient is 0 rather than NaN."""
    largest = scores.detach().amax(dim, keepdim=True)
    empty = largest == NEVER
    total = (scores - largest.masked_fill(empty, 0)).exp().sum(dim, keepdim=True)
    return (total.masked_fill(empty, 1).log() + largest).squeeze(dim)


def log_softmax(scores: Tensor, dim: int) -> Tensor:
    """Like torch.log_softmax, but all -inf where every score is -inf."""
    return scores - finite(logsumexp(scores, dim)).unsqueeze(dim)


def finite(scores: Tensor) -> Tensor:
    """Scores with 0 for -inf, so that multiplying by a probability of 0 gives 0."""
    return scores.masked_fill(scores == NEVER, 0)


class Semiring:
    """The log semiring, whose total is the log-partition. The others override parts of it."""

    def lift(self, scores: Tensor) -> Tensor:
        return scores.unsqueeze(0)

    def times(self, left: Tensor, right: Tensor) -> Tensor:
        return left + right

    def weigh(self, values: Tensor, scores: Tensor) -> Tensor:
        """``times(values, lift(scores))``, where the scores broadcast."""
        return values + scores

    def sum(self, values: Tensor, dim: int) -> Tensor:
        return logsumexp(values, dim)

    def linear(self, scores: Tensor) -> Callable[[Tensor], Tensor]:
        """The product of values (..., rows, from) with scores (..., from, to), as a function."""
        return lambda values: self.sum(self.weigh(values[..., None], scores.unsqueeze(-3)), -2)

    def pairs(self, left: Tensor, right: Tensor) -> Tensor:
        """From (..., splits, a) and (..., splits, b), the sums over splits (..., a, b)."""
        return self.sum(self.times(left[..., None], right[..., None, :]), -3)


class Best(Semiring):
    """The best score. Its gradient marks the parts of one best structure, even among ties."""

    def sum(self, values: Tensor, dim: int) -> Tensor:
        return values.max(dim).values


class KBest(Semiring):
    """The k best scores in falling order. The gradient of each marks its structure."""

    def __init__(self, k: int) -> None:
        self.k = k
        # The i-th of one list with the j-th of another is beaten by i * j - 1 other pairs.
        pairs = [(i, j) for i in range(k) for j in range(k // (i + 1))]
        self._left, self._right = map(list, zip(*pairs, strict=True))

    def lift(self, scores: Tensor) -> Tensor:
        return torch.cat([scores[None], scores.new_full((self.k - 1, *scores.shape), NEVER)])

    def times(self, left: Tensor, right: Tensor) -> Tensor:
        return (left[self._left] + right[self._right]).topk(self.k, 0).values

    def sum(self, values: Tensor, dim: int) -> Tensor:
        merged = values.movedim(dim, -1).movedim(0, -1).flatten(-2)
        return merged.topk(self.k, -1).values.movedim(-1, 0)


class Entropy(Semiring):
    """Pairs of a log-partition and an entropy (Hwa 2000), free of cancellation."""

    def lift(self, scores: Tensor) -> Tensor:
        return torch.stack([scores, torch.zeros_like(scores)])

    def weigh(self, values: Tensor, scores: Tensor) -> Tensor:
        return torch.stack(torch.broadcast_tensors(values[0] + scores, values[1]))

    def sum(self, values: Tensor, dim: int) -> Tensor:
        total = logsumexp(values[0], dim)
        log_share = values[0] - finite(total).unsqueeze(dim)
        return torch.stack([total, (log_share.exp() * (values[1] - finite(log_share))).sum(dim)])


class _Draw(torch.autograd.Function):
    """A logsumexp over the last axis whose backward pass follows one term, drawn by weight."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, generator: torch.Generator | None) -> Tensor:
        ctx.shared, ctx.generator = values[0].clone(), generator
        return values[:1].logsumexp(-1).expand(values.shape[:-1])

    @staticmethod
    def backward(ctx: Any, visited: Tensor) -> tuple[Tensor, None]:
        cells = visited.nonzero(as_tuple=True)
        shares = ctx.shared[cells[1:]].softmax(-1)
        drawn = torch.multinomial(shares, 1, generator=ctx.generator)[:, 0]
        followed = visited.new_zeros((len(visited), *ctx.shared.shape))
        followed[(*cells, drawn)] = 1
        return followed, None


class Sampling(Semiring):
    """Copies of the log-partition. The gradient of each marks an independent sample."""

    def __init__(self, copies: int, generator: torch.Generator | None) -> None:
        self.copies = copies
        self.generator = generator

    def lift(self, scores: Tensor) -> Tensor:
        return scores.expand(self.copies, *scores.shape)

    def sum(self, values: Tensor, dim: int) -> Tensor:
        return _Draw.apply(values.movedim(dim, -1), self.generator)


class _Relax(torch.autograd.Function):
    """A logsumexp over the last axis whose first backward pass is a Gumbel-softmax."""

    generate_vmap_rule = True

    @staticmethod
    def forward(values: Tensor, semiring: "RelaxedSampling") -> Tensor:
        return values.logsumexp(-1)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        values, ctx.semiring = inputs
        ctx.save_for_backward(values)

    @staticmethod
    def backward(ctx: Any, visited: Tensor) -> tuple[Tensor, None]:
        (values,) = ctx.saved_tensors
        return visited[..., None] * ctx.semiring.shares(values), None


class RelaxedSampling(Sampling):
    """Like ``Sampling``, but every choice is a tempered softmax, so samples are differentiable."""

    def __init__(
        self, copies: int, generator: torch.Generator | None, temperature: float, hard: bool
    ) -> None:
        super().__init__(copies, generator)
        self.temperature = temperature
        self.hard = hard
        # Differentiating a sample passes through the sums again, and needs their true gradient.
        self.drawing = True

    def sum(self, values: Tensor, dim: int) -> Tensor:
        return _Relax.apply(values.movedim(dim, -1), self)

    def shares(self, values: Tensor) -> Tensor:
        if not self.drawing:
            return log_softmax(values, -1).exp()
        waits = torch.empty_like(values).exponential_(generator=self.generator)
        noisy = values - waits.clamp(min=torch.finfo(waits.dtype).tiny).log()
        soft = log_softmax(noisy / self.temperature, -1).exp()
        if not self.hard:
            return soft
        one_hot = torch.zeros_like(soft).scatter(-1, noisy.argmax(-1, keepdim=True), 1)
        return one_hot + (soft - soft.detach())


class Groups:
    """Sums the last axis by group, in any semiring.

    Groups of similar size are padded into one table, so padding at most doubles the work.
    """

    def __init__(self, group_of: Tensor, count: int) -> None:
        sizes = torch.bincount(group_of, minlength=count)
        first = sizes.cumsum(0) - sizes
        padding = len(group_of)
        members = torch.cat([group_of.argsort(stable=True), group_of.new_tensor([padding])])
        size_class = sizes.clamp(min=1).float().log2().ceil().long()
        self._tables = []
        for power in map(int, size_class.unique()):
            chosen = size_class == power
            rank = torch.arange(2**power, device=group_of.device)
            places = torch.where(rank < sizes[chosen, None], first[chosen, None] + rank, padding)
            self._tables.append(members[places])
        self._place = size_class.argsort(stable=True).argsort()

    def sum(self, semiring: Semiring, values: Tensor) -> Tensor:
        nothing = semiring.lift(values.new_full((*values.shape[1:-1], 1), NEVER))
        padded = torch.cat([values, nothing], -1)
        totals = [semiring.sum(padded[..., table], -1) for table in self._tables]
        return torch.cat(totals, -1)[..., self._place]
