"""The fused GPU path of linear and semi-Markov chains."""

from collections.abc import Sequence

import torch
import triton
from torch import Tensor

from ..structure import Structure
from ..triton_blocks import block, launch
from ..tuned import Backward
from . import triton_kernels as kernels

_COUNT_TILE = 32
_COUNT_PROGRAMS = 4096


def _forward_tiling(labels: int) -> dict[str, int]:
    if labels <= 64:
        targets = max(block(labels, 64), 32)
        return {"ROWS": targets // 4, "GROUPS": 4, "TARGETS": targets, "num_warps": 4}
    return {"ROWS": 8, "GROUPS": 4, "TARGETS": block(labels, 512), "num_warps": 16}


def _backward_tiling(labels: int) -> dict[str, int]:
    if labels <= 64:
        targets = max(block(labels, 64), 32)
        return {"SOURCES": targets, "TARGETS": targets, "num_warps": 4}
    return {"SOURCES": 128, "TARGETS": 128, "num_warps": 16}


class _Sums:
    """A forward pass, for sums or with ``maximum`` the best."""

    def __init__(self, chain: Structure, parts: Tensor, transitions: Tensor, maximum: bool) -> None:
        batch, n, *more, labels = parts.shape
        self.grid, self.sizes = (batch,), (n, more[0] if more else 1, labels)
        self.has_widths = self.sizes[1] > 1
        self.alpha, self.log_z = parts.new_empty(batch, n, labels), parts.new_empty(batch)
        entering = torch.empty_like(self.alpha) if self.has_widths else self.alpha
        given = parts.contiguous(), transitions.contiguous(), chain.lengths
        self.tables = (*given, self.alpha, entering)
        by_source = self.alpha if maximum else parts.new_empty(batch, n, labels, 2)
        self.sums = by_source, torch.empty_like(by_source) if self.has_widths else by_source
        launch(
            kernels.forward, self.grid, *self.tables, *self.sums, self.log_z, *self.sizes,
            SEGMENTS=self.has_widths, MAXIMUM=maximum, **_forward_tiling(labels),
        )  # fmt: skip

    def backward(self, upstream: Tensor, needed: Sequence[bool]) -> tuple[Tensor, Tensor | None]:
        (scores, transitions, lengths, alpha, _), (n, _, labels) = self.tables, self.sizes
        started = ended = gradient = torch.zeros_like(scores)
        if self.has_widths:
            started, ended = torch.empty_like(alpha), torch.empty_like(alpha)
        launch(
            kernels.backward, self.grid, *self.tables, *self.sums, upstream.contiguous(),
            gradient, started, ended, *self.sizes,
            SEGMENTS=self.has_widths, **_backward_tiling(labels),
        )  # fmt: skip
        if not needed[1]:
            return gradient, None
        tiles = triton.cdiv(labels, _COUNT_TILE)
        groups = min(len(scores), triton.cdiv(_COUNT_PROGRAMS, tiles**2))
        counts = scores.new_empty(groups, labels, labels)
        launch(
            kernels.count_transitions, (tiles, tiles, groups), transitions, lengths, alpha,
            self.sums[0], started, counts, len(scores), n, labels, TILE=_COUNT_TILE,
        )  # fmt: skip
        return gradient, counts.sum(0)


def forward(chain: Structure, parts: Tensor, transitions: Tensor) -> tuple[Tensor, Backward]:
    sums = _Sums(chain, parts, transitions, maximum=False)
    return sums.log_z, sums.backward


def forward_scores(
    chain: Structure, emissions: Tensor, transitions: Tensor, maximum: bool
) -> Tensor:
    """A linear chain's, (batch, n, labels), with anything in the padding."""
    return _Sums(chain, emissions, transitions, maximum).alpha


def argmax(chain: Structure, parts: Tensor, transitions: Tensor) -> Tensor:
    best = _Sums(chain, parts, transitions, maximum=True)
    found = chain.lengths.new_full(parts.shape[:-1], -1)
    sources = max(block(parts.shape[-1], 512), 32)
    launch(
        kernels.trace, best.grid, *best.tables, found, *best.sizes,
        SOURCES=sources, SEGMENTS=best.has_widths, num_warps=min(sources // 32, 4),
    )  # fmt: skip
    return found
