"""Linear chains: one label a word, scored by words and by neighbouring pairs."""

from typing import ClassVar, Self

import torch
from torch import Tensor

from ..checks import Integers, alike, booleans, integers, require_shape
from ..modes import may_hold
from ..semirings import NEVER, Semiring, finite
from ..structure import Backend, Draw, Structure, TopK
from .constraints import Allowed, checked_allowed
from .paths import best_paths, sample_paths


class LinearChain(Structure):
    """Taggings under a first-order model (Lafferty, McCallum and Pereira 2001).

    Args:
        emissions: (batch, n, labels).
        transitions: (from, to), or (batch, n - 1, from, to) for one matrix a pair of words.
        lengths: (batch,), each from 1 to n. Words past a sentence's end are ignored.
        mask: (batch, n) booleans. A position that is False is skipped, as a later word piece
            should be: its neighbours are linked, by the matrix that leads into the later one.
        start: (labels,), added for the first word's label.
        end: (labels,), added for the last word's label.
        allowed: booleans for the first label, the pairs and the last label, as
            ``allowed_transitions`` gives them. What is False is forbidden.

    A structure is (batch, n) labels, -1 where masked. A sentence with nothing kept has one
    tagging, the empty one, whose score is 0. Takes O(n labels^2) time.
    """

    _TUNED: ClassVar = {"numba": "chain.cpu", "triton": "chain.triton"}
    _MANY_LABELS: ClassVar = 32

    def __init__(
        self,
        emissions: Tensor,
        transitions: Tensor,
        lengths: Integers | None = None,
        *,
        mask: Tensor | None = None,
        start: Tensor | None = None,
        end: Tensor | None = None,
        allowed: Allowed | None = None,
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
        emissions, transitions, *cast = alike(emissions=emissions, transitions=transitions, **edges)
        super().__init__((emissions, transitions), lengths, backend)
        edges = dict(zip(edges, cast, strict=True))
        if edges or allowed is not None:
            nothing = emissions.new_zeros(labels)
            start, end = edges.get("start", nothing), edges.get("end", nothing)
            if allowed is not None:
                may = checked_allowed(allowed, nothing)
                start, end = start.where(may.start, NEVER), end.where(may.end, NEVER)
                transitions = transitions.where(may.transitions, NEVER)
        # Kept words move to the front, where every path takes them as a sentence of that length.
        self._kept: Tensor | None = None
        self._order: Tensor | None = None
        self._filler: Tensor | None = None
        if mask is not None:
            self._keep(mask, is_cut=lengths is not None)
            emissions = self._packed(emissions)
            if self._order is not None and transitions.dim() == 4:
                into = (self._order[:, 1:] - 1).clamp(min=0)
                transitions = transitions.take_along_dim(into[..., None, None], 1)
        if start is not None and end is not None:
            first = torch.arange(0, batch * n, n, device=emissions.device)
            rows = torch.stack([first, first + self.lengths - 1], 1).flatten()
            added = torch.stack([start, end]).repeat(batch, 1)
            emissions = emissions.flatten(0, 1).index_add(0, rows, added).view(batch, n, labels)
        if self._filler is not None:
            only_first = torch.arange(labels, device=emissions.device) == 0
            emissions = emissions.where(~self._filler[..., None], only_first.to(emissions).log())
        self._potentials = (emissions, transitions)

    @classmethod
    def _example(cls, draw: Draw, backend: Backend) -> Self:
        return cls(draw(2, 5, 3), draw(3, 3), [5, 3], backend=backend)

    def _keep(self, mask: Tensor, is_cut: bool) -> None:
        batch, n, _ = self._potentials[0].shape
        require_shape("mask", mask, batch=batch, n=n)
        with torch.inference_mode(False):
            kept = booleans("mask", mask, self.lengths.device)
            self._kept = kept = kept & self._in_sentence() if is_cut else kept
            self.lengths = kept.sum(1)
            if not may_hold(kept[:, 1:] > kept[:, :-1]) and not may_hold(~kept[:, 0]):
                self._kept = None  # it is only padding
                return
            self._order = (~kept).to(torch.uint8).argsort(dim=1, stable=True)
            # A sentence with nothing kept gets one word, which only label 0 fits, at no cost.
            is_empty = self.lengths == 0
            if may_hold(is_empty):
                self.lengths = self.lengths.clamp(min=1)
                self._filler = is_empty[:, None] & self._in_sentence()

    def _packed(self, by_label: Tensor) -> Tensor:
        if self._order is None:
            return by_label
        return by_label.gather(1, self._order[..., None].expand_as(by_label))

    def _words(self) -> Tensor:
        """Which of the user's positions count."""
        return self._in_sentence() if self._kept is None else self._kept

    def _layout(self) -> dict[str, Tensor]:
        return {"lengths and mask": self._words()}

    def _checked(self, structures: Tensor) -> Tensor:
        structures = self._within(structures, self._words())
        if self._order is not None:
            structures = structures.gather(-1, self._order.expand_as(structures))
        return structures if self._filler is None else structures.masked_fill(self._filler, 0)

    def _placed(self, values: Tensor, fill: int) -> Tensor:
        if self._order is None:
            return values
        order, kept, axis = self._order, self._words(), -1
        if values.is_floating_point():
            order, kept, axis = order[..., None], kept[..., None], -2
        return values.scatter(axis, order.expand_as(values), values).where(kept, fill)

    def partial_log_prob(self, labels: Tensor) -> Tensor:
        """Log of the total probability of the taggings that fit partial labels, (batch,).

        ``labels`` is (batch, n) with -1 where the label is unknown, or (batch, n, labels) booleans
        that mark each word's candidates. Differentiable; -inf if no tagging fits.
        """
        emissions, transitions = self._potentials
        batch, n, count = emissions.shape
        if isinstance(labels, Tensor) and labels.dim() == 3:
            require_shape("labels", labels, batch=batch, n=n, labels=count)
            fits = self._packed(booleans("labels", labels, emissions.device))
            fits = fits if self._filler is None else fits | self._filler[..., None]
        else:
            known = integers("labels", labels, emissions.device)
            require_shape("labels", known, batch=batch, n=n)
            known = self._checked(known)[..., None]
            fits = (known < 0) | (known == torch.arange(count, device=known.device))
        fitting = self._with((emissions.where(fits, NEVER), transitions)).log_partition()
        log_prob = fitting - finite(self.log_partition())
        return log_prob.masked_fill(log_prob == NEVER, NEVER)

    def _topk(self, k: int) -> TopK:
        if self._tuned is None:
            return super()._topk(k)
        emissions, transitions = self._detached()
        best = self._tuned.forward_scores(self, emissions, transitions, maximum=True)
        return best_paths(best, emissions, transitions, self._in_sentence(), k)

    def _sample(self, k: int, generator: torch.Generator | None) -> Tensor:
        if self._tuned is None:
            return super()._sample(k, generator)
        emissions, transitions = self._detached()
        alpha = self._tuned.forward_scores(self, emissions, transitions, maximum=False)
        return sample_paths(alpha, transitions, self._in_sentence(), k, generator)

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
