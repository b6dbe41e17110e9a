"""Taggings scored by a weighted automaton."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from ..checks import Integers, alike, integers, require_range, require_shape
from ..semirings import NEVER, Groups, Semiring
from ..structure import Backend, Structure


class TagAutomaton(Structure):
    """Taggings scored by a deterministic automaton that reads the tags, starting in state 0.

    Its states can be the tag histories of a variable-order CRF (Vieira, Cotterell and Eisner
    2016), or those of any regular constraint.

    Args:
        emissions: (batch, n, tags).
        next_state: (states, tags) integers: the state that a tag leads to, or -1 for no arc.
        weights: (states, tags), the arcs' scores.
        lengths: (batch,), each from 1 to n. Words past a sentence's end are ignored.
        final: (states,), the score for stopping in a state; 0 by default.

    A structure is (batch, n) tags. Takes O(n arcs) time.
    """

    _TUNED: ClassVar = {"numba": "automaton.cpu"}

    def __init__(
        self,
        emissions: Tensor,
        next_state: Tensor | np.ndarray,
        weights: Tensor,
        lengths: Integers | None = None,
        *,
        final: Tensor | None = None,
        backend: Backend = "auto",
    ) -> None:
        require_shape("emissions", emissions, batch=None, n=None, tags=None)
        self._next_state = integers("next_state", next_state, emissions.device)
        require_shape("next_state", self._next_state, states=None, tags=emissions.shape[2])
        states, tags = self._next_state.shape
        require_range("next_state", self._next_state, -1, states - 1)
        require_shape("weights", weights, states=states, tags=tags)
        final = weights.new_zeros(states) if final is None else final
        require_shape("final", final, states=states)
        super().__init__(alike(emissions=emissions, weights=weights, final=final), lengths, backend)

    def _layout(self) -> dict[str, Tensor]:
        return super()._layout() | {"next_state": self._next_state}

    def _work(self) -> int:
        return self._potentials[0].numel() * len(self._next_state)

    def _total(self, semiring: Semiring, parts: Tensor, *others: Tensor) -> Tensor:
        weights, final = others
        source, tag = (self._next_state >= 0).nonzero(as_tuple=True)
        entering = Groups(self._next_state[source, tag], len(final))
        arc_weights, inside = weights[source, tag], self._in_sentence()
        initial = final.new_full((len(inside), len(final)), NEVER)
        initial[:, 0] = 0
        alpha = semiring.lift(initial)
        for t, emission in enumerate(parts.unbind(2)):
            arcs = semiring.times(alpha[..., source], emission[..., tag])
            arrived = entering.sum(semiring, semiring.weigh(arcs, arc_weights))
            alpha = arrived.where(inside[:, t, None], alpha)
        return semiring.sum(semiring.weigh(alpha, final), -1)

    def _score(self, structures: Tensor) -> Tensor:
        _, weights, final = self._potentials
        inside, tags = self._in_sentence(), structures.clamp(min=0)
        state = torch.zeros_like(tags[..., 0])
        visited = []
        for t in range(tags.shape[-1]):
            visited.append(state)
            state = self._next_state[state, tags[..., t]].clamp(min=0).where(inside[:, t], state)
        arcs = (torch.stack(visited, -1), tags)
        total = self._part_scores(structures) + weights[arcs].where(inside, 0).sum(-1)
        accepted = ((structures >= 0) & (self._next_state[arcs] >= 0)) == inside
        return (total + final[state]).where(accepted.all(-1), NEVER)
