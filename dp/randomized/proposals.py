"""Choosing which states a randomized dynamic program visits."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import torch
from torch import Tensor

from ...core.checks import whole
from ...core.errors import InputError
from ..semirings import NEVER

Proposal = Literal["uniform", "local", "global", "mixed", "product"]

_CPU_ELEMENTS = 2**16  # at once, so that the many passes over them stay in the cache
_CERTAIN = 60.0  # nats above the K-th state, past which a state is surely kept


class Slots(NamedTuple):
    """The states chosen at each position or span, (..., slots). A state may fill several."""

    states: Tensor
    log_weights: Tensor


def draw_from(tail: Tensor, shape: tuple[int, ...], generator: torch.Generator | None) -> Tensor:
    """Independent draws, ``shape`` in all, from the rows of (nodes or 1, states)."""
    bounds = tail.cumsum(-1)
    # 1 - rand is above 0 and at most 1, so a state of probability 0 is never the first to reach it.
    points = 1 - torch.rand(shape, dtype=tail.dtype, device=tail.device, generator=generator)
    points = points.view(len(tail), -1) * bounds[:, -1:]
    return torch.searchsorted(bounds, points).clamp_(max=tail.shape[-1] - 1)


def draw_systematically(chances: Tensor, k: int, generator: torch.Generator | None) -> Tensor:
    """k distinct states of each row, each there with its chance. A row's chances sum to k."""
    bounds = chances.cumsum(-1)
    offsets = torch.rand(
        len(chances), 1, dtype=bounds.dtype, device=bounds.device, generator=generator
    )
    points = (torch.arange(1, k + 1, device=bounds.device) - offsets) * (bounds[:, -1:] / k)
    return torch.searchsorted(bounds, points).clamp_(max=chances.shape[-1] - 1)


def _widened(scores: Tensor) -> Tensor:
    """A copy in float64, lest small states vanish from a cumulative sum."""
    return scores.to(torch.float32 if scores.device.type == "mps" else torch.float64, copy=True)


@dataclass(frozen=True, eq=False)
class StateSampler:
    """Keeps the ``top`` states of a proposal and draws ``sampled`` more from the rest.

    Draws are independent, with replacement, and weighted by 1 / (sampled * their probability),
    which makes the estimate of Z unbiased (Fu, Cunningham and Lapata 2022). With ``sampled=0``
    this is the top-K baseline, a lower bound. It is exact if ``top`` covers every state.

    With ``replacement=False`` each of the other states is drawn at most once, with a chance of
    min(1, c * its probability), and weighted by 1 / that chance (Fearnhead and Clifford 2003).
    Z stays unbiased, and each position divides its slots for itself: where scores are peaked it
    keeps the best for certain, and where they are flat it samples. Give it ``top=0``, and a good
    proposal: for a chain, "product" with a prior for what the transitions favour.

    Args:
        proposal: "local" is the softmax of the states' own scores at a position or span, "global"
            the softmax of ``prior``; "mixed" is their mean and "product" their product.
        prior: (states,) log weights. By default the L1 norms of the states' embeddings.
        uniform_share: how much of the draws' distribution is uniform. It bounds the weights.
            Without replacement it is a share of the mass outside the best top + sampled states.
        generator: the source of randomness, on the scores' device.
    """

    top: int
    sampled: int
    proposal: Proposal = "local"
    prior: Tensor | None = None
    uniform_share: float = 0.05
    generator: torch.Generator | None = None
    replacement: bool = True

    def __post_init__(self) -> None:
        whole("top", self.top, least=0)
        whole("sampled", self.sampled, least=0)
        whole("top + sampled", self.top + self.sampled)
        if self.proposal not in get_args(Proposal):
            raise InputError(
                f"proposal is {self.proposal!r}, but must be one of {get_args(Proposal)}."
            )
        if not 0 <= self.uniform_share <= 1:
            raise InputError(f"uniform_share is {self.uniform_share}, but must be from 0 to 1.")

    def global_scores(self, states: int, embeddings: Tensor | None = None) -> Tensor | None:
        """The log weights of the global proposal, if this sampler uses one."""
        if self.proposal in ("uniform", "local"):
            return None
        if self.prior is None:
            if embeddings is None:
                raise InputError(
                    f"The {self.proposal} proposal needs a prior, as there are no state embeddings."
                )
            return torch.linalg.vector_norm(embeddings.detach(), 1, dim=-1)
        if not isinstance(self.prior, Tensor) or self.prior.shape != (states,):
            raise InputError(f"prior must be a tensor of shape (states={states},).")
        return self.prior.detach()

    @property
    def is_local(self) -> bool:
        return self.proposal not in ("uniform", "global")

    def draw(self, nodes: tuple[int, ...], local: Tensor, embeddings: Tensor | None) -> Slots:
        """Slots for each of ``nodes``, given their scores (*nodes, states) or shared (states,)."""
        states, local = local.shape[-1], local.detach()
        prior = self.global_scores(states, embeddings)
        scores = local.reshape(-1, states) if self.is_local else local.new_zeros(1, states)
        if prior is not None:
            prior = prior.to(scores)
            if self.proposal == "mixed":
                scores = scores.log_softmax(-1).logaddexp(prior.log_softmax(-1))
            else:
                scores = scores + prior
        top = min(self.top, states)
        if self.sampled and not self.replacement:
            if top + self.sampled < states:
                slots = self._draw_distinct(scores, torch.Size(nodes).numel())
                return Slots(*(part.view(*nodes, -1) for part in slots))
            top = states
        kept = scores.topk(top, sorted=False).indices
        chosen = kept.expand(torch.Size(nodes).numel(), top).reshape(*nodes, top)
        log_weights = local.new_zeros(chosen.shape)
        if self.sampled == 0 or top == states:
            return Slots(chosen, log_weights)
        tail = self._tail(scores, kept)
        drawn = draw_from(tail, (*nodes, self.sampled), self.generator)
        weights = -(self.sampled * tail.gather(-1, drawn)).log().to(local.dtype)
        return Slots(
            torch.cat([chosen, drawn.view(*nodes, -1)], -1),
            torch.cat([log_weights, weights.view(*nodes, -1)], -1),
        )

    def _draw_distinct(self, scores: Tensor, nodes: int) -> Slots:
        states, found = scores.shape[-1], []
        rows = max(1, _CPU_ELEMENTS // states) if scores.is_cpu else nodes
        shared = self._chances(scores) if len(scores) == 1 else None
        for part in scores.expand(nodes, -1).split(rows):
            chances = self._chances(part) if shared is None else shared.expand(len(part), -1)
            drawn = draw_systematically(chances, self.top + self.sampled, self.generator)
            found.append((drawn, -chances.gather(-1, drawn).log().to(scores.dtype)))
        return Slots(*map(torch.cat, zip(*found, strict=True)))

    def _chances(self, scores: Tensor) -> Tensor:
        """Each state's chance of a slot."""
        slots, states = self.top + self.sampled, scores.shape[-1]
        best, places = scores.topk(slots)
        # Where the proposal rules out the K-th state, -inf - -inf makes all such states equal.
        mass = _widened(scores).sub_(best[:, -1:]).nan_to_num_(0).clamp_(-_CERTAIN, _CERTAIN).exp_()
        leading = mass.gather(-1, places)
        rest = mass.scatter_(-1, places, 0).sum(-1, keepdim=True)
        tails = (leading.flip(-1).cumsum(-1).flip(-1) + rest)[:, self.top :]
        # If m states are certain, the others share the remaining slots. The right m gives most.
        free = torch.arange(self.sampled, 0, -1, device=mass.device)
        scale = (free / tails).amax(-1, keepdim=True)
        leading.mul_(scale).clamp_(max=1)[:, : self.top] = 1
        mass.mul_(scale * (1 - self.uniform_share))
        mass.add_(scale * rest * self.uniform_share / (states - slots))
        return mass.scatter_(-1, places, leading)

    def _tail(self, scores: Tensor, kept: Tensor) -> Tensor:
        """The distribution of the draws."""
        tail = _widened(scores).scatter_(-1, kept, NEVER)
        # Where the proposal rules out every other state, -inf - -inf makes them all equal.
        tail.sub_(tail.amax(-1, keepdim=True)).nan_to_num_(0, 0, NEVER).exp_().scatter_(-1, kept, 0)
        tail.mul_((1 - self.uniform_share) / tail.sum(-1, keepdim=True))
        tail.add_(self.uniform_share / (scores.shape[-1] - kept.shape[-1]))
        return tail.scatter_(-1, kept, 0)
