"""Randomized linear and semi-Markov chains."""

from torch import Tensor

from ..chain.linear import LinearChain
from ..chain.semi_markov import SemiMarkovChain, segment_ends
from ..checks import Integers, alike, checked_lengths, require_shape
from ..semirings import NEVER, log_softmax, logsumexp
from .base import Blocks, Randomized, Scorer
from .proposals import Slots, StateSampler


class RandomizedChain(Randomized):
    """A ``LinearChain`` over the states that a sampler chooses at each position.

    Args:
        emissions: (batch, n, states).
        transitions: a pair of (states, d) embeddings, from and to, whose dot products are the
            scores; a function from (..., K) and (..., K) states to (..., K, K) scores; or a
            (from, to) tensor.

    Takes O(n (states + K^2)) time and memory for K slots, besides the transitions' own.
    """

    def __init__(
        self,
        emissions: Tensor,
        transitions: Scorer,
        lengths: Integers | None = None,
        *,
        sampler: StateSampler,
    ) -> None:
        require_shape("emissions", emissions, batch=None, n=None, states=None)
        (emissions,) = alike(emissions=emissions)
        batch, n, states = emissions.shape
        blocks = Blocks("transitions", transitions, ("from", "to"), states)
        slots = sampler.draw((batch, n), emissions, blocks.embeddings)
        reduced = LinearChain(
            emissions.gather(-1, slots.states) + slots.log_weights,
            blocks(slots.states[:, :-1], slots.states[:, 1:]),
            lengths,
        )
        super().__init__(reduced, slots, states)


class RandomizedSemiMarkovChain(Randomized):
    """A ``SemiMarkovChain`` in which the segments that start at one word share a draw of states.

    Args:
        scores: (batch, n, widths, states).
        transitions: as for ``RandomizedChain``.

    Takes O(n widths (states + K^2)) time and memory for K slots.
    """

    def __init__(
        self,
        scores: Tensor,
        transitions: Scorer,
        lengths: Integers | None = None,
        *,
        sampler: StateSampler,
    ) -> None:
        require_shape("scores", scores, batch=None, n=None, widths=None, states=None)
        (scores,) = alike(scores=scores)
        batch, n, widths, states = scores.shape
        lengths = checked_lengths(lengths, scores)
        blocks = Blocks("transitions", transitions, ("from", "to"), states)
        ends = segment_ends(n, widths, scores.device)
        local = scores.detach().where((ends <= lengths[:, None, None])[..., None], NEVER)
        drawn = sampler.draw((batch, n), logsumexp(log_softmax(local, -1), -2), blocks.embeddings)
        slots = Slots(*(part[:, :, None].expand(-1, -1, widths, -1) for part in drawn))
        reduced = SemiMarkovChain(
            scores.gather(-1, slots.states) + slots.log_weights,
            blocks(slots.states, drawn.states[:, ends.clamp(max=n - 1)]),
            lengths,
        )
        super().__init__(reduced, slots, states)
