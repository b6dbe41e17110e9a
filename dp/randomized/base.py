"""What the randomized dynamic programs share (Fu, Cunningham and Lapata 2022)."""

from collections.abc import Callable
from typing import NoReturn

import torch
from torch import Tensor

from ...core.errors import InputError
from ..checks import require_shape
from ..structure import Structure
from .proposals import Slots

Scorer = Tensor | tuple[Tensor, ...] | Callable[..., Tensor]


def refuse_nan(name: str, scores: Tensor, inside: Tensor | None = None) -> None:
    """A draw could miss the state with a NaN, and hide it. `inside` leaves out the padding."""
    tops = scores.detach().amax(-1)
    if (tops if inside is None else tops[inside]).isnan().any():
        raise InputError(f"{name} holds NaN.")


def words_within(lengths: Tensor, n: int) -> Tensor:
    return torch.arange(n, device=lengths.device) < lengths[:, None]


class Blocks:
    """Scores of the pairs or triples of states, computed only for the states chosen.

    The scorer is the full table, one (states, d) table of embeddings for each member, or a
    function from each member's (..., slots) states to their (..., slots, slots[, slots]) scores.
    """

    def __init__(self, name: str, scorer: Scorer, members: tuple[str, ...], states: int) -> None:
        self._name, self._scorer = name, scorer
        self.embeddings: Tensor | None = None
        if isinstance(scorer, Tensor):
            require_shape(name, scorer, **dict.fromkeys(members, states))
            refuse_nan(name, scorer)
        elif isinstance(scorer, tuple) and len(scorer) == len(members):
            require_shape(f"{name}[0]", scorer[0], states=states, d=None)
            for index, table in enumerate(scorer):
                require_shape(f"{name}[{index}]", table, states=states, d=scorer[0].shape[1])
                refuse_nan(f"{name}[{index}]", table)
            self.embeddings = scorer[0]
        elif not callable(scorer):
            raise InputError(
                f"{name} must be a tensor, a tuple of embeddings ({', '.join(members)}) "
                "or a function."
            )

    def __call__(self, *states: Tensor) -> Tensor:
        scorer = self._scorer
        if isinstance(scorer, Tensor):
            first, *_, last = states
            if len(states) == 2:
                return scorer[first[..., :, None], last[..., None, :]]
            middle = states[1][..., None, :, None]
            return scorer[first[..., :, None, None], middle, last[..., None, None, :]]
        if isinstance(scorer, tuple):
            first, *others = map(torch.nn.functional.embedding, states, scorer)
            if len(states) == 2:
                return first @ others[0].mT
            return torch.einsum("...ad,...bd,...cd->...abc", first, *others)
        scores = scorer(*states)
        wanted = (*states[0].shape[:-1], *(member.shape[-1] for member in states))
        if not isinstance(scores, Tensor) or scores.shape != wanted:
            found = tuple(scores.shape) if isinstance(scores, Tensor) else type(scores).__name__
            raise InputError(f"{self._name} returned {found}, but must return shape {wanted}.")
        return scores


class Randomized:
    """Estimates from one draw of states, on which the exact algorithm is run.

    exp(log_partition()) is an unbiased estimate of Z. Its log is therefore too low on average,
    and marginals, entropy and samples are approximate. Gradients hold the draw fixed. Where the
    draw allows no structure the log-partition is -inf.
    """

    def __init__(self, reduced: Structure, slots: Slots, states: int) -> None:
        self.lengths = reduced.lengths
        self._reduced, self._slots, self._states = reduced, slots, states

    def log_partition(self) -> Tensor:
        """(batch,): the log of an estimate of Z."""
        return self._reduced.log_partition()

    def marginals(self) -> Tensor:
        """Over all states; 0 for those not chosen."""
        return self._spread(self._reduced.marginals())

    def entropy(self) -> Tensor:
        """The estimate of log Z less that of the expected score."""
        # The reduced structure's scores include the log weights, which the real ones do not.
        weights = self._reduced.marginals() * self._slots.log_weights
        return self._reduced.entropy() + weights.flatten(1).sum(1)

    def sample(self, k: int, generator: torch.Generator | None = None) -> Tensor:
        """`k` structures over the drawn states, in the labels of the full structure."""
        slots = self._reduced.sample(k, generator)
        states = self._slots.states.expand(*slots.shape, -1)
        return states.gather(-1, slots.clamp(min=0)[..., None])[..., 0].where(slots >= 0, -1)

    def rsample(
        self,
        k: int,
        temperature: float = 1.0,
        hard: bool = False,
        generator: torch.Generator | None = None,
    ) -> Tensor:
        """Differentiable samples over all states; see the exact structures' ``rsample``."""
        return self._spread(self._reduced.rsample(k, temperature, hard, generator))

    def cross_entropy(self, other: object) -> NoReturn:
        """Refused, as is ``kl``: two draws hold different states, so either would be infinite."""
        raise InputError(
            f"A {type(self).__name__} has no kl or cross_entropy, as it visits only some states. "
            "Use the exact structure."
        )

    kl = cross_entropy

    def _spread(self, by_slot: Tensor) -> Tensor:
        by_state = by_slot.new_zeros(*by_slot.shape[:-1], self._states)
        return by_state.scatter_add(-1, self._slots.states.expand(by_slot.shape), by_slot)
