"""Randomized span trees and grammars."""

import torch
from torch import Tensor

from ..charts import (
    ChartStructure,
    by_width,
    children,
    require_chart,
    spans_within,
    whole_sentences,
)
from ..checks import Integers, alike, checked_lengths, require_shape
from ..semirings import Semiring
from ..span_tree.tree import SpanTree
from .base import Blocks, Randomized, Scorer, refuse_nan
from .proposals import Slots, StateSampler


def _on_chart(values: Tensor, n: int) -> Tensor:
    """(batch, spans, slots) values, their spans in the order of triu_indices, as a chart."""
    start, end = torch.triu_indices(n, n + 1, 1, device=values.device)
    chart = values.new_zeros(len(values), n, n + 1, values.shape[-1])
    chart[:, start, end] = values
    return chart


class RandomizedSpanTree(Randomized):
    """A ``SpanTree`` over the labels that a sampler chooses for each span.

    Args:
        scores: (batch, n, n + 1, labels); or span vectors (batch, n, n + 1, d) and label
            embeddings (labels, d), whose dot products are the scores.

    With embeddings and the uniform or global proposal, only the K chosen scores of a span are
    computed. Otherwise every label is looked at, as in the exact algorithm.
    """

    def __init__(
        self,
        scores: Tensor | tuple[Tensor, Tensor],
        lengths: Integers | None = None,
        *,
        sampler: StateSampler,
    ) -> None:
        spans, embeddings = scores if isinstance(scores, tuple) else (scores, None)
        require_chart("scores", spans, "labels" if embeddings is None else "d")
        batch, n, _, size = spans.shape
        lengths = checked_lengths(lengths, spans)
        refuse_nan("scores", spans, spans_within(lengths, n))
        start, end = torch.triu_indices(n, n + 1, 1, device=spans.device)
        if embeddings is None:
            (spans,) = alike(scores=spans)
            local = spans.detach()[:, start, end] if sampler.is_local else spans.new_zeros(size)
        else:
            require_shape("the label embeddings", embeddings, labels=None, d=size)
            refuse_nan("scores[1]", embeddings)
            spans, embeddings = alike(spans=spans, embeddings=embeddings)
            spans = spans.where(spans_within(lengths, n)[..., None], 0)
            local = spans.new_zeros(len(embeddings))
            if sampler.is_local:
                local = spans.detach()[:, start, end] @ embeddings.detach().T
        drawn = sampler.draw((batch, len(start)), local, embeddings)
        slots = Slots(*(_on_chart(part, n) for part in drawn))
        if embeddings is None:
            chosen = spans.gather(-1, slots.states)
        else:
            chosen = (torch.nn.functional.embedding(slots.states, embeddings) @ spans[..., None])[
                ..., 0
            ]
        super().__init__(SpanTree(chosen + slots.log_weights, lengths), slots, local.shape[-1])


class _SlotGrammar(ChartStructure):
    """Derivations in which every span has its own symbols, and so every split its own rules.

    ``rules[w - 2]`` is (batch, starts, splits, parent, left, right) for the spans of w words.
    """

    def __init__(self, scores: Tensor, rules: list[Tensor], lengths: Tensor) -> None:
        super().__init__([scores, *rules], lengths, "auto")

    def _work(self) -> int:
        return sum(part.numel() for part in self._potentials)

    def _total(self, semiring: Semiring, parts: Tensor, *others: Tensor) -> Tensor:
        words, *wider = by_width(parts)
        cells = [words]
        for width, (spans, rules) in enumerate(zip(wider, others, strict=True), 2):
            left, right = children(cells, width, range(1, width))
            pairs = semiring.times(left[..., None, :, None], right[..., None, None, :])
            built = semiring.sum(semiring.sum(semiring.weigh(pairs, rules).flatten(-2), -1), -2)
            cells.append(semiring.times(built, spans))
        return semiring.sum(whole_sentences([cell[:, :, 0] for cell in cells], self.lengths), -1)

    def _score(self, structures: Tensor) -> Tensor:
        raise TypeError("A structure over slots has no score of its own.")


class RandomizedPCFG(Randomized):
    """A ``DensePCFG`` over the symbols that a sampler chooses for each span.

    Args:
        terminals: (batch, n, symbols).
        rules: three (symbols, d) embeddings, parent, left and right, where a rule scores the sum
            of their elementwise product; a function from three (..., K) tensors of symbols to
            (..., K, K, K) scores; or a (parent, left, right) tensor.
        roots: (symbols,).
        spans: (batch, n, n + 1, symbols), optional further scores of symbols over words[i:j].
        guide: the same shape, such as a coarser grammar's log posteriors. It changes no score.

    The local proposal uses ``guide``, or else ``terminals``, ``spans`` and ``roots``.
    Takes O(n^3 K^3) time and memory for K slots.
    """

    def __init__(
        self,
        terminals: Tensor,
        rules: Scorer,
        roots: Tensor,
        lengths: Integers | None = None,
        *,
        sampler: StateSampler,
        spans: Tensor | None = None,
        guide: Tensor | None = None,
    ) -> None:
        require_shape("terminals", terminals, batch=None, n=None, symbols=None)
        batch, n, symbols = terminals.shape
        require_shape("roots", roots, symbols=symbols)
        if spans is None:
            spans = terminals.new_zeros(()).expand(batch, n, n + 1, symbols)
        require_shape("spans", spans, batch=batch, n=n, **{"n + 1": n + 1}, symbols=symbols)
        terminals, roots, spans = alike(terminals=terminals, roots=roots, spans=spans)
        lengths = checked_lengths(lengths, terminals)
        blocks = Blocks("rules", rules, ("parent", "left", "right"), symbols)

        start, end = torch.triu_indices(n, n + 1, 1, device=terminals.device)
        own = spans[:, start, end]
        own[:, end == start + 1] += terminals
        own[torch.arange(batch, device=own.device), lengths - 1] += roots
        refuse_nan("terminals, spans or roots", own, end <= lengths[:, None])
        if guide is not None:
            require_shape("guide", guide, batch=batch, n=n, **{"n + 1": n + 1}, symbols=symbols)
        local = own if guide is None else guide[:, start, end].to(own)
        drawn = sampler.draw((batch, len(start)), local, blocks.embeddings)
        slots = Slots(*(_on_chart(part, n) for part in drawn))
        scores = _on_chart(own.gather(-1, drawn.states), n) + slots.log_weights

        cells, tables = by_width(slots.states[None]), []
        for width in range(2, n + 1):
            left, right = (side[0] for side in children(cells, width, range(1, width)))
            parents = cells[width - 1][0, :, :, None].expand_as(left)
            tables.append(blocks(parents, left, right).to(scores.dtype))
        super().__init__(_SlotGrammar(scores, tables, lengths), slots, symbols)
