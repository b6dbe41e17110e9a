"""Randomized linear and semi-Markov chains."""

from typing import ClassVar

from torch import Generator, Tensor
from torch.nn.functional import embedding

from ..chain.linear import LinearChain
from ..chain.semi_markov import SemiMarkovChain, segment_ends
from ..checks import Integers, alike, checked_lengths, require_shape
from ..semirings import NEVER, log_softmax, logsumexp
from .base import Blocks, Randomized, Scorer, refuse_nan, words_within
from .proposals import Slots, StateSampler


class _SlotChain(LinearChain):
    _TUNED: ClassVar = {"numba": "randomized.cpu"}

    def _has_tuned(self, backend: str) -> bool:
        return backend in self._TUNED

    def _sample(self, k: int, generator: Generator | None) -> Tensor:
        """The tuned sampler of a chain needs transitions that every step shares."""
        return super(LinearChain, self)._sample(k, generator)


class RandomizedChain(Randomized):
    """A ``LinearChain`` over the states that a sampler chooses at each position.

    Args:
        emissions: (batch, n, states); or word vectors (batch, n, d) and state embeddings
            (states, d), whose dot products are the scores.
        transitions: a pair of (states, d) embeddings, from and to, whose dot products are the
            scores; a function from (..., K) and (..., K) states to (..., K, K) scores; or a
            (from, to) tensor.

    Takes O(n (states + K^2)) time and memory for K slots, besides the transitions' own.
    """

    def __init__(
        self,
        emissions: Tensor | tuple[Tensor, Tensor],
        transitions: Scorer,
        lengths: Integers | None = None,
        *,
        sampler: StateSampler,
    ) -> None:
        words, embeddings = emissions if isinstance(emissions, tuple) else (emissions, None)
        last = "states" if embeddings is None else "d"
        require_shape("emissions", words, batch=None, n=None, **{last: None})
        batch, n, size = words.shape
        lengths = checked_lengths(lengths, words)
        refuse_nan("emissions", words, inside := words_within(lengths, n))
        if embeddings is None:
            (words,) = alike(emissions=words)
            local = words
        else:
            require_shape("the state embeddings", embeddings, states=None, d=size)
            refuse_nan("emissions[1]", embeddings)
            words, embeddings = alike(emissions=words, embeddings=embeddings)
            words, local = words.where(inside[..., None], 0), words.new_zeros(len(embeddings))
            if sampler.is_local:
                local = words.detach() @ embeddings.detach().T
        states = local.shape[-1]
        blocks = Blocks("transitions", transitions, ("from", "to"), states)
        slots = sampler.draw((batch, n), local, blocks.embeddings)
        del local
        if embeddings is None:
            chosen = words.gather(-1, slots.states)
        else:
            chosen = (embedding(slots.states, embeddings) * words[:, :, None]).sum(-1)
        steps = blocks(slots.states[:, :-1], slots.states[:, 1:])
        reduced = _SlotChain(chosen + slots.log_weights, steps, lengths)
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
        refuse_nan("scores", local)
        drawn = sampler.draw((batch, n), logsumexp(log_softmax(local, -1), -2), blocks.embeddings)
        slots = Slots(*(part[:, :, None].expand(-1, -1, widths, -1) for part in drawn))
        reduced = SemiMarkovChain(
            scores.gather(-1, slots.states) + slots.log_weights,
            blocks(slots.states, drawn.states[:, ends.clamp(max=n - 1)]),
            lengths,
        )
        super().__init__(reduced, slots, states)
