"""A chain's energy relaxed to label distributions, and searches on it (Tu and Gimpel 2019)."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from .networks import inside

_MOMENTUM = 0.9
_LOWEST_LOGIT = -30.0  # below this lie denormal numbers, which slow products a hundredfold


class Chain(NamedTuple):
    """The scores of a batch."""

    emissions: Tensor  # (batch, n, tags), with the start and end scores added in
    transitions: Tensor  # (from, to)
    lengths: Tensor  # (batch,)

    def energy(self, shares: Tensor) -> Tensor:
        """(batch,) expected negative score, with labels drawn independently from `shares`."""
        shares = shares * inside(self.lengths, shares.shape[1])[..., None]
        pairs = (shares[:, :-1] @ self.transitions * shares[:, 1:]).sum((1, 2))
        return -(shares * self.emissions).sum((1, 2)) - pairs


def log_shares(logits: Tensor) -> Tensor:
    shifted = logits - logits.detach().amax(dim=-1, keepdim=True)
    # Raising the lowest keeps their gradient, so that a gold tag down there can still recover.
    return (shifted + (_LOWEST_LOGIT - shifted.detach()).relu()).log_softmax(dim=-1)


def _minimize(
    loss: Callable[[], Tensor], values: Sequence[Tensor], steps: int, rate: float
) -> None:
    velocities = [torch.zeros_like(value) for value in values]
    for _ in range(steps):
        with torch.enable_grad():
            gradients = torch.autograd.grad(loss(), values)
        with torch.no_grad():
            for value, velocity, gradient in zip(values, velocities, gradients, strict=True):
                value.sub_(velocity.mul_(_MOMENTUM).add_(gradient), alpha=rate)


def cold_start(chain: Chain) -> Tensor:
    """Logits in ±0.1 that depend on the position alone, and so not on the batch."""
    noise = np.random.default_rng(0).uniform(-0.1, 0.1, chain.emissions.shape[1:])
    return torch.from_numpy(noise).to(chain.emissions).expand_as(chain.emissions)


def descend(chain: Chain, logits: Tensor, steps: int, rate: float) -> Tensor:
    """Gradient descent with momentum on each sentence's energy, from the given logits."""
    logits = logits.detach().clone().requires_grad_()
    _minimize(lambda: chain.energy(log_shares(logits).exp()).sum(), [logits], steps, rate)
    return logits.detach()


def tailor(network: nn.Module, vectors: Tensor, chain: Chain, steps: int, rate: float) -> Tensor:
    """Logits from a copy of the network fine-tuned, for each sentence, on its energy alone."""
    tuned = deepcopy(network).requires_grad_()
    values, logits = list(tuned.parameters()), torch.zeros_like(chain.emissions)
    for i, n in enumerate(chain.lengths.tolist()):
        words = vectors[i : i + 1, :n]
        own = Chain(chain.emissions[i : i + 1, :n], chain.transitions, chain.lengths[i : i + 1])

        def energy(words: Tensor = words, own: Chain = own) -> Tensor:
            return own.energy(log_shares(tuned(words, own.lengths)).exp()).sum()

        _minimize(energy, values, steps, rate)
        with torch.no_grad():
            logits[i, :n] = tuned(words, own.lengths)[0]
            for value, original in zip(values, network.parameters(), strict=True):
                value.copy_(original)
    return logits
