"""Grammars given as lists of binary and unary rules."""

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from ...core.checks import whole
from ...core.errors import InputError
from ..charts import ChartStructure, at_root, by_width, children, splits_of, whole_sentences
from ..checks import Integers, alike, integers, require_range, require_shape
from ..semirings import NEVER, Groups, Semiring
from ..sparse.grammar import SparseGrammar
from ..structure import Backend, Draw, Watched, labels_of, picked

MAX_UNARY_CHAIN = 2000

# A width, and its spans' values after exactly 0, 1, 2, ... unary rules.
Layers = list[list[Tensor]]


class SparsePCFG(ChartStructure):
    """Derivations of a weighted grammar with listed rules. Unary rules may form cycles.

    Scores are log weights, and need not be normalized. The arguments after ``terminals`` are the
    attributes of the same names of a ``parsegym.grammar.Grammar``; arrays are accepted too.

    Args:
        terminals: (batch, n, symbols), the score of each symbol rewriting as each word.
        binary: (rules, 3) integers: parent, left and right child.
        binary_logp: (rules,).
        unary: (rules, 2) integers: parent and child.
        unary_logp: (rules,).
        start: the root's symbol.
        lengths: (batch,), each from 1 to n. Words past a sentence's end are ignored.

    A structure is (batch, n, n + 1, depth): each span's chain of symbols, lowest first. Marginals
    are (batch, n, n + 1, symbols) expected counts, which a unary cycle can take above 1.
    """

    _TUNED: ClassVar = {"numba": "pcfg.sparse_cpu", "triton": "pcfg.sparse_triton"}

    def __init__(
        self,
        terminals: Tensor,
        binary: Tensor | np.ndarray,
        binary_logp: Tensor | np.ndarray,
        unary: Tensor | np.ndarray,
        unary_logp: Tensor | np.ndarray,
        start: int,
        lengths: Integers | None = None,
        *,
        backend: Backend = "auto",
    ) -> None:
        require_shape("terminals", terminals, batch=None, n=None, symbols=None)
        batch, n, self._symbols = terminals.shape
        whole("start", start, least=0)
        if start >= self._symbols:
            raise InputError(f"start is {start}, but there are only {self._symbols} symbols.")
        self._start = int(start)
        self._binary, binary_logp = self._rules("binary", binary, binary_logp, 3, terminals)
        self._unary, unary_logp = self._rules("unary", unary, unary_logp, 2, terminals)
        scores = alike(terminals=terminals, binary_logp=binary_logp, unary_logp=unary_logp)
        with torch.inference_mode(False):
            # The parts have no scores of their own; marginals are the gradient of these zeros.
            spans = scores[0].new_zeros(()).expand(batch, n, n + 1, self._symbols)
        super().__init__([spans, *scores], lengths, backend)

    def _rules(
        self, name: str, rules: object, logp: Tensor | np.ndarray, columns: int, like: Tensor
    ) -> tuple[Tensor, Tensor]:
        if not isinstance(logp, Tensor):
            logp = torch.tensor(logp, dtype=like.dtype, device=like.device)
        table = integers(name, rules, like.device)
        require_shape(name, table, rules=len(table) if table.dim() else 0, symbols=columns)
        require_shape(f"{name}_logp", logp, rules=len(table))
        require_range(name, table, 0, self._symbols - 1)
        keys = self._keys(*table.T).sort()
        repeated = keys.indices[1:][keys.values.diff() == 0]
        if len(repeated):
            raise InputError(f"{name} lists the rule {table[repeated[0]].tolist()} twice.")
        return table, logp

    def _keys(self, *symbols: Tensor) -> Tensor:
        key = symbols[0]
        for symbol in symbols[1:]:
            key = key * self._symbols + symbol
        return key

    @cached_property
    def _grammar(self) -> SparseGrammar:
        """The rules as the tuned paths take them."""
        tensors = self._binary, self._potentials[2], self._unary, self._potentials[3]
        return SparseGrammar(self._symbols, self._start, *(t.numpy(force=True) for t in tensors))

    @classmethod
    def _example(cls, draw: Draw, backend: Backend) -> Self:
        binary, unary = np.array([[0, 1, 2], [0, 2, 0], [1, 0, 2], [1, 2, 2]]), np.array([[0, 1]])
        return cls(draw(2, 4, 3), binary, draw(4), unary, draw(1), 0, [4, 3], backend=backend)

    def _layout(self) -> dict[str, Tensor]:
        rules = {"binary rules": self._binary, "unary rules": self._unary}
        return super()._layout() | rules | {"start": torch.tensor(self._start)}

    def _work(self) -> int:
        parts = self._potentials[0]
        return parts[..., 0].numel() * (len(self._binary) * parts.shape[1] + 16 * self._symbols)

    def _total(self, semiring: Semiring, parts: Tensor, *others: Tensor) -> Tensor:
        return self._derive(semiring, parts, *others)[0]

    def _derive(self, semiring: Semiring, parts: Tensor, *others: Tensor) -> tuple[Tensor, Layers]:
        terminals, binary_logp, unary_logp = others
        pairs, pair_of = self._keys(*self._binary.T[1:]).unique(return_inverse=True)
        binary_parents = Groups(self._binary[:, 0], self._symbols)
        unary_parents = Groups(self._unary[:, 0], self._symbols)
        cells: list[Tensor] = []
        layers = []
        for width, spans in enumerate(by_width(parts), 1):
            if width == 1:
                total = semiring.weigh(spans, self._in_words(terminals))
            else:
                left, right = children(cells, width, range(1, width))
                left, right = left[..., pairs // self._symbols], right[..., pairs % self._symbols]
                below = semiring.sum(semiring.times(left, right), -2)
                built = semiring.weigh(below[..., pair_of], binary_logp)
                total = semiring.times(binary_parents.sum(semiring, built), spans)
            chain = [total]
            # Longer and longer unary chains are added until they change nothing.
            while len(self._unary):
                built = semiring.weigh(chain[-1][..., self._unary[:, 1]], unary_logp)
                layer = semiring.times(unary_parents.sum(semiring, built), spans)
                more = semiring.sum(torch.stack([total, layer], -2), -2)
                if not ((more != total) & ~total.isnan()).any():
                    break
                if len(chain) > MAX_UNARY_CHAIN:
                    raise InputError(
                        f"Chains of {MAX_UNARY_CHAIN} unary rules still add weight. "
                        "The cycles of unary rules must weigh clearly less than 1."
                    )
                total = more
                chain.append(layer)
            cells.append(total)
            layers.append(chain)
        return whole_sentences([cell[:, :, 0, self._start] for cell in cells], self.lengths), layers

    def _watch(self, semiring: Semiring, parts: Tensor, *others: Tensor) -> Watched:
        totals, layers = self._derive(semiring, parts, *others)
        places = [(w, d) for w, chain in enumerate(layers, 1) for d in range(len(chain))]

        def read(marks: Sequence[Tensor]) -> Tensor:
            shape = (len(marks[0]), *parts.shape[1:-1], max(map(len, layers)))
            found = self.lengths.new_full(shape, -1)
            for (width, depth), mark in zip(places, marks, strict=True):
                found[..., depth].diagonal(width, -2, -1).copy_(labels_of(mark))
            return found

        return Watched(totals, [layer for chain in layers for layer in chain], read)

    def _trimmed(self, structures: Tensor) -> Tensor:
        depth = int((structures >= 0).sum(-1).max())
        return structures[..., : max(depth, 1)].contiguous()

    def _checked(self, structures: Tensor) -> Tensor:
        inside = self._in_sentence()
        if structures.shape[-4:-1] != inside.shape or structures.shape[-1] == 0:
            raise InputError(
                f"structures has shape {tuple(structures.shape)}, "
                f"but must end in {tuple(inside.shape)} and a depth, as argmax() does."
            )
        structures = structures.where(inside[..., None], -1)
        require_range("structures", structures, -1, self._symbols - 1)
        return structures

    def _rule_scores(self, rules: Tensor, logp: Tensor, *symbols: Tensor) -> Tensor:
        """The scores of the rules with these symbols; -inf for those that the grammar lacks."""
        keys, order = self._keys(*rules.T).sort()
        wanted = self._keys(*symbols).contiguous()
        place = torch.searchsorted(keys, wanted)
        return pad(logp[order], (0, 1))[place].where(
            pad(keys, (0, 1), value=-1)[place] == wanted, NEVER
        )

    def _score(self, structures: Tensor) -> Tensor:
        _, terminals, binary_logp, unary_logp = self._potentials
        used, symbols = structures >= 0, structures.clamp(min=0)
        bottom = symbols[..., 0]
        top = symbols.gather(-1, (used.sum(-1, keepdim=True) - 1).clamp(min=0))[..., 0]
        split, is_tree = splits_of(used[..., 0], self.lengths)
        below = top.gather(-1, split), top.gather(-2, split)
        binary = self._rule_scores(self._binary, binary_logp, bottom, *below)
        unary = self._rule_scores(self._unary, unary_logp, symbols[..., 1:], symbols[..., :-1])
        total = (
            binary.where(split > 0, 0).sum((-2, -1))
            + unary.where(used[..., 1:], 0).sum((-3, -2, -1))
            + picked(terminals, structures[..., 0].diagonal(1, -2, -1)).sum(-1)
        )
        has_gap = (used[..., 1:] & ~used[..., :-1]).flatten(-3).any(-1)
        return total.where(is_tree & ~has_gap & (at_root(top, self.lengths) == self._start), NEVER)
