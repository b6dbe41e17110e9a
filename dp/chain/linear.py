"""Linear chains: one label a word, scored by words and by neighbouring pairs."""

from typing import ClassVar

import torch
from torch import Tensor

from ..checks import Integers, alike, require_shape
from ..semirings import NEVER, Semiring
from ..structure import Backend, Structure


class LinearChain(Structure):
    """Taggings under a first-order model (Lafferty, McCallum and Pereira 2001).

    Args:
        emissions: (batch, n, labels).
        transitions: (from, to), or (batch, n - 1, from, to) for one matrix a pair of words.
        lengths: (batch,), each from 1 to n. Words past a sentence's end are ignored.
        start: (labels,), added for the first word's label.
        end: (labels,), added for the last word's label.

    A structure is (batch, n) labels. Takes O(n labels^2) time.
    """

    _TUNED: ClassVar = {"numba": "chain.cpu", "triton": "chain.triton"}

    def __init__(
        self,
        emissions: Tensor,
        transitions: Tensor,
        lengths: Integers | None = None,
        *,
        start: Tensor | None = None,
        end: Tensor | None = None,
        backend: Backend = "auto",
    ) -> None:
        require_shape("emissions", emissions, batch=None, n=None, labels=None)
        batch, n, labels = emissions.shape
        pair = {"from": labels, "to": labels}
        if isinstance(transitions, Tensor) and transitions.dim() == 4:
            pair = {"batch": batch, "n - 1": n - 1, **pair}
        require_shape("transitions", transitions, **pair)
        edges = {name: edge for name, edge in (("start", start), ("end", end)) if edge is not None}
        for name, edge in edges.items():
            require_shape(name, edge, labels=labels)
        emissions, transitions, *_ = alike(emissions=emissions, transitions=transitions, **edges)
        super().__init__((emissions, transitions), lengths, backend)
        for name, edge in edges.items():
            place = 0 if name == "start" else self.lengths[:, None, None] - 1
            here = torch.arange(n, device=emissions.device)[:, None] == place
            emissions = emissions + edge.where(here, 0)
        self._potentials = (emissions, transitions)

    def _has_tuned(self, backend: str) -> bool:
        return super()._has_tuned(backend) and self._potentials[1].dim() == 2

    def _total(self, semiring: Semiring, parts: Tensor, *others: Tensor) -> Tensor:
        (transitions,) = others
        inside = self._in_sentence()
        if transitions.dim() == 4:
            steps = transitions.where(inside[:, 1:, None, None], 0).unbind(1)
        else:
            advance = semiring.linear(transitions)
        alpha, *emissions = parts.unbind(2)
        for t, emission in enumerate(emissions, 1):
            if transitions.dim() == 4:
                arrived = semiring.sum(semiring.weigh(alpha[..., None], steps[t - 1]), -2)
            else:
                arrived = advance(alpha)
            alpha = semiring.times(arrived, emission).where(inside[:, t, None], alpha)
        return semiring.sum(alpha, -1)

    def _score(self, structures: Tensor) -> Tensor:
        transitions, inside = self._potentials[1], self._in_sentence()
        tags = structures.clamp(min=0)
        index: tuple[Tensor, ...] = (tags[..., :-1], tags[..., 1:])
        if transitions.dim() == 4:
            batch, steps = (torch.arange(n, device=tags.device) for n in transitions.shape[:2])
            index = (batch[:, None], steps, *index)
        total = self._part_scores(structures) + transitions[index].where(inside[:, 1:], 0).sum(-1)
        return total.where(((structures >= 0) == inside).all(-1), NEVER)
