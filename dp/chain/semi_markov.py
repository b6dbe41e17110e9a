"""Semi-Markov chains: a sentence cut into labelled segments."""

from typing import ClassVar, Self

import torch
from torch import Tensor

from ..checks import Integers, alike, require_shape
from ..semirings import NEVER, Semiring
from ..structure import Backend, Draw, Structure


def segment_ends(n: int, widths: int, device: torch.device) -> Tensor:
    """(n, widths): the boundary after each segment."""
    return torch.arange(n, device=device)[:, None] + torch.arange(1, widths + 1, device=device)


class SemiMarkovChain(Structure):
    """Labelled segmentations (Sarawagi and Cohen 2004).

    Args:
        scores: (batch, n, widths, labels). Entry [b, i, w, a] scores label a over the w + 1 words
            from word i.
        transitions: (from, to), between neighbouring segments; or (batch, n, widths, from, to),
            for one matrix after each segment.
        lengths: (batch,), each from 1 to n. Segments past a sentence's end are ignored.

    A structure is (batch, n, widths) labels. Takes O(n widths labels + n labels^2) time.
    """

    _TUNED: ClassVar = {"numba": "chain.cpu", "triton": "chain.triton"}
    _MANY_LABELS: ClassVar = 32

    def __init__(
        self,
        scores: Tensor,
        transitions: Tensor,
        lengths: Integers | None = None,
        *,
        backend: Backend = "auto",
    ) -> None:
        require_shape("scores", scores, batch=None, n=None, widths=None, labels=None)
        batch, n, widths, labels = scores.shape
        pair = {"from": labels, "to": labels}
        if isinstance(transitions, Tensor) and transitions.dim() == 5:
            pair = {"batch": batch, "n": n, "widths": widths, **pair}
        require_shape("transitions", transitions, **pair)
        super().__init__(alike(scores=scores, transitions=transitions), lengths, backend)

    @classmethod
    def _example(cls, draw: Draw, backend: Backend) -> Self:
        return cls(draw(2, 5, 3, 3), draw(3, 3), [5, 3], backend=backend)

    def _has_tuned(self, backend: str) -> bool:
        return super()._has_tuned(backend) and self._potentials[1].dim() == 2

    def _ends(self) -> Tensor:
        _, n, widths, _ = self._potentials[0].shape
        return segment_ends(n, widths, self.lengths.device)

    def _in_sentence(self) -> Tensor:
        return self._ends() <= self.lengths[:, None, None]

    def _total(self, semiring: Semiring, parts: Tensor, *others: Tensor) -> Tensor:
        (transitions,) = others
        if transitions.dim() == 5:
            followed = self._ends() < self.lengths[:, None, None]
            steps = [s.unbind(1) for s in transitions.where(followed[..., None, None], 0).unbind(1)]
        else:
            advance = semiring.linear(transitions)
        entering = semiring.lift(torch.zeros_like(parts[0, :, 0, 0]))
        started, ended = [], []
        for i, segments in enumerate(parts.unbind(2)):
            started.append(semiring.times(entering[:, :, None], segments).unbind(2))
            widths = range(min(i + 1, parts.shape[3]))
            ending = torch.stack([started[i - w][w] for w in widths], 2)
            ended.append(semiring.sum(ending, -2))
            if transitions.dim() == 5:
                step = torch.stack([steps[i - w][w] for w in widths], 1)
                entering = semiring.sum(semiring.weigh(ending[..., None], step).flatten(2, 3), -2)
            else:
                entering = advance(ended[-1])
        batch = torch.arange(len(self.lengths), device=parts.device)
        return semiring.sum(torch.stack(ended, 2)[:, batch, self.lengths - 1], -1)

    def _score(self, structures: Tensor) -> Tensor:
        transitions = self._potentials[1]
        batch, n = (torch.arange(k, device=structures.device) for k in structures.shape[-3:-1])
        label, width = structures.max(-1)
        starts, end = label >= 0, n + width + 1
        followed = starts & (end < self.lengths[:, None])
        next_label = label.gather(-1, end.clamp(max=len(n) - 1))
        index: tuple[Tensor, ...] = (label.clamp(min=0), next_label.clamp(min=0))
        if transitions.dim() == 5:
            index = (batch[:, None], n, width, *index)
        total = self._part_scores(structures) + transitions[index].where(followed, 0).sum(-1)
        # The segments link up from the first word to the last, and no others add to their width.
        covered = ((structures >= 0) * self._ends()[0]).sum((-2, -1))
        linked = starts[..., 0] & ~(followed & (next_label < 0)).any(-1)
        return total.where(linked & (covered == self.lengths), NEVER)
