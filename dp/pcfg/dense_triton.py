"""A dense grammar's GPU path. A gradient takes batch * n^2 * parents * symbols numbers."""

from collections.abc import Sequence

import torch
from torch import Tensor
from triton import cdiv

from ..semirings import NEVER
from ..triton_blocks import launch
from ..tuned import Backward
from . import dense_triton_kernels as kernels
from .dense import DensePCFG

_TILE = {"ROWS": 16, "HALVES": 128}
_SPLIT_TILE = {"ROWS": 4, "RIGHTS": 32, "PARENTS": 8}
_SHARE_TILE = {"ROWS": 4, "HALVES": 128}
_COUNT_PROGRAMS = 4096


class _Charts:
    """An inside pass, for sums or with ``maximum`` the best."""

    def __init__(
        self, pcfg: DensePCFG, spans: Tensor, terminals: Tensor, rules: Tensor, maximum: bool
    ) -> None:
        (batch, n, symbols), parents = terminals.shape, rules.shape[-3]
        self.lengths, self.rules, self.sizes = (
            pcfg.lengths,
            rules.contiguous(),
            (n, parents, symbols),
        )
        self.stride = parents * symbols * symbols if rules.dim() == 4 else 0
        spans = spans.contiguous()
        self.inside, self.below = torch.full_like(spans, NEVER), torch.empty_like(spans)
        self.inside.diagonal(1, 1, 2).copy_(spans.diagonal(1, 1, 2) + terminals.mT)
        self.halves = spans.new_empty(batch, max(n * (n - 1) // 2, 1), parents, symbols)
        for width in range(1, n):
            launch(
                kernels.sum_left, self._grid(width, parents * symbols, _TILE["HALVES"]),
                self.lengths, self.rules, self.inside, self.halves,
                width, *self.sizes, self.stride, MAXIMUM=maximum, **_TILE,
            )  # fmt: skip
            launch(
                kernels.sum_right, self._grid(width + 1, parents, _SPLIT_TILE["PARENTS"]),
                self.lengths, spans, self.halves, self.inside, self.below,
                width + 1, *self.sizes, MAXIMUM=maximum, **_SPLIT_TILE,
            )  # fmt: skip
        self.at_root = torch.arange(batch, device=spans.device), 0, self.lengths

    def _grid(self, width: int, outputs: int, tile: int) -> tuple[int, int]:
        return len(self.lengths) * (self.sizes[0] - width + 1), cdiv(outputs, tile)

    def outside(self, roots: Tensor) -> tuple[Tensor, Tensor]:
        """From the roots' marginals, those of the spans and of their halves."""
        n, parents, symbols = self.sizes
        found = torch.zeros_like(self.inside), torch.empty_like(self.halves)
        tables = self.inside, self.below, self.halves, *found
        for width in range(n, 0, -1):
            launch(
                kernels.share_right, self._grid(width, parents * symbols, _SHARE_TILE["HALVES"]),
                self.lengths, *tables, width, *self.sizes, **_SHARE_TILE,
            )  # fmt: skip
            launch(
                kernels.share_left,
                self._grid(width, symbols if width == 1 else parents, _TILE["ROWS"]),
                self.lengths, self.rules, roots, *tables, width, *self.sizes, self.stride, **_TILE,
            )  # fmt: skip
        return found

    def counts(self, half_marginals: Tensor) -> Tensor:
        batch, (_, parents, symbols) = len(self.lengths), self.sizes
        tiles = cdiv(parents * symbols, _TILE["HALVES"]), cdiv(symbols, _TILE["ROWS"])
        groups = batch if self.stride else min(batch, cdiv(_COUNT_PROGRAMS, tiles[0] * tiles[1]))
        counts = self.rules.new_empty(groups, parents, symbols, symbols)
        launch(
            kernels.count_rules, (groups, *tiles),
            self.lengths, self.rules, self.inside, self.halves, half_marginals, counts,
            batch, *self.sizes, self.stride, **_TILE,
        )  # fmt: skip
        return counts.sum_to_size(self.rules.shape)


def forward(
    pcfg: DensePCFG, spans: Tensor, terminals: Tensor, rules: Tensor, roots: Tensor
) -> tuple[Tensor, Backward]:
    charts = _Charts(pcfg, spans, terminals, rules, maximum=False)
    log_z, shares = pcfg._rooted(charts.inside[charts.at_root], roots)

    def backward(upstream: Tensor, needed: Sequence[bool]) -> list[Tensor | None]:
        tops = (shares * upstream[:, None]).contiguous()
        marginals, half_marginals = charts.outside(tops)
        counts = charts.counts(half_marginals) if needed[2] else None
        words = marginals.diagonal(1, 1, 2).mT.contiguous()
        return [marginals, words, counts, tops.sum_to_size(roots.shape)]

    return log_z, backward


def argmax(
    pcfg: DensePCFG, spans: Tensor, terminals: Tensor, rules: Tensor, roots: Tensor
) -> Tensor:
    charts = _Charts(pcfg, spans, terminals, rules, maximum=True)
    score, root = (charts.inside[charts.at_root] + roots).max(-1)
    trees = root.new_full(spans.shape[:3], -1)
    trees[charts.at_root] = root.where(score > NEVER, -1)
    ends = pcfg.lengths[:, None].repeat(1, spans.shape[1])
    launch(
        kernels.trace, (len(trees),), pcfg.lengths, charts.rules, charts.inside, charts.halves,
        ends, trees, *charts.sizes, charts.stride, LINE=512,
    )  # fmt: skip
    return trees
