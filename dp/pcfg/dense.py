"""Grammars in Chomsky normal form whose rules are a dense tensor."""

from typing import ClassVar, Self

import torch
from torch import Tensor

from ...core.errors import InputError
from ..charts import (
    ChartStructure,
    at_root,
    by_width,
    child_labels,
    children,
    splits_of,
    whole_sentences,
)
from ..checks import Integers, alike, require_shape
from ..semirings import NEVER, Semiring, finite, logsumexp
from ..structure import Backend, Draw, picked


class DensePCFG(ChartStructure):
    """Derivations of a weighted grammar with every binary rule (Baker 1979), as in a neural PCFG.

    Any symbol can be a word; the first ``parents`` of them can also cover more. Scores are log
    weights, and need not be normalized.

    Args:
        terminals: (batch, n, symbols), the score of each symbol rewriting as each word.
        rules: (parents, left, right) or (batch, parents, left, right); children are any symbols.
        roots: (symbols,) or (batch, symbols).
        lengths: (batch,), each from 1 to n. Words past a sentence's end are ignored.
        spans: (batch, n, n + 1, symbols), optional further scores of symbols over words[i:j].

    A structure is (batch, n, n + 1) symbols, and marginals are shaped like ``spans``. Takes
    O(n^3 parents^2 + n^2 parents^2 symbols + n parents symbols^2) time.
    """

    _TUNED: ClassVar = {"numba": "pcfg.dense_cpu", "triton": "pcfg.dense_triton"}
    _MANY_LABELS: ClassVar = 8

    def __init__(
        self,
        terminals: Tensor,
        rules: Tensor,
        roots: Tensor,
        lengths: Integers | None = None,
        *,
        spans: Tensor | None = None,
        backend: Backend = "auto",
    ) -> None:
        require_shape("terminals", terminals, batch=None, n=None, symbols=None)
        batch, n, symbols = terminals.shape
        each = {"batch": batch} if isinstance(rules, Tensor) and rules.dim() == 4 else {}
        require_shape("rules", rules, **each, parents=None, left=symbols, right=symbols)
        if rules.shape[-3] > symbols:
            raise InputError(f"rules has {rules.shape[-3]} parents, but only {symbols} symbols.")
        each = {"batch": batch} if isinstance(roots, Tensor) and roots.dim() == 2 else {}
        require_shape("roots", roots, **each, symbols=symbols)
        if spans is None:
            spans = terminals.new_zeros(()).expand(batch, n, n + 1, symbols)
        require_shape("spans", spans, batch=batch, n=n, **{"n + 1": n + 1}, symbols=symbols)
        scores = alike(terminals=terminals, rules=rules, roots=roots, spans=spans)
        super().__init__([scores[3], *scores[:3]], lengths, backend)

    @classmethod
    def _example(cls, draw: Draw, backend: Backend) -> Self:
        return cls(draw(2, 5, 5), draw(3, 5, 5), draw(5), [5, 3], backend=backend)

    def _rooted(self, whole: Tensor, roots: Tensor) -> tuple[Tensor, Tensor]:
        """From the sentences' (batch, symbols) inside scores: log Z, and each root's share."""
        scores = whole + roots
        log_z = logsumexp(scores, -1)
        return log_z, (scores - finite(log_z)[:, None]).exp()

    def _work(self) -> int:
        parents, symbols = self._potentials[2].shape[-3:-1]
        parts = self._potentials[0]
        return parts.numel() * parents * (parents + parts.shape[1] + symbols // parts.shape[1])

    def _total(self, semiring: Semiring, parts: Tensor, *others: Tensor) -> Tensor:
        terminals, rules, roots = others
        parents = rules.shape[-3]
        # Most children are wide, and so have only the parents' symbols: four blocks of rules.
        word, wide = slice(None), slice(parents)
        word_word, word_wide, wide_word, wide_wide = (
            semiring.linear(rules[..., left, right].flatten(-2).mT)
            for left in (word, wide)
            for right in (word, wide)
        )
        words, *wider = by_width(parts)
        cells = [semiring.weigh(words, self._in_words(terminals))]
        for width, spans in enumerate(wider, 2):
            blocks = [(word_word, range(1, 2))]
            if width > 2:
                blocks = [(word_wide, range(1, 2)), (wide_word, range(width - 1, width))]
            if width > 3:
                blocks.append((wide_wide, range(2, width - 1)))
            built = [
                rewrite(semiring.pairs(*children(cells, width, splits)).flatten(-2))
                for rewrite, splits in blocks
            ]
            cells.append(semiring.times(semiring.sum(torch.stack(built, -2), -2), spans[..., wide]))
        rooted = [
            semiring.sum(semiring.weigh(cell[:, :, 0], roots[..., : cell.shape[-1]]), -1)
            for cell in cells
        ]
        return whole_sentences(rooted, self.lengths)

    def _score(self, structures: Tensor) -> Tensor:
        _, terminals, rules, roots = self._potentials
        parents = rules.shape[-3]
        split, is_tree = splits_of(structures >= 0, self.lengths)
        index: tuple[Tensor, ...] = (
            structures.clamp(max=parents - 1),
            *child_labels(structures, split),
        )
        if rules.dim() == 4:
            index = (torch.arange(len(rules), device=rules.device)[:, None, None], *index)
        used_rules = rules[index].where(structures < parents, NEVER).where(split > 0, 0)
        total = (
            self._part_scores(structures)
            + used_rules.sum((-2, -1))
            + picked(terminals, structures.diagonal(1, -2, -1)).sum(-1)
            + picked(roots, at_root(structures, self.lengths))
        )
        return total.where(is_tree, NEVER)
