"""A span tree's fused GPU path: labels in parallel, then one program for each sentence's chart.

Charts are (batch, n, n + 1), like the scores. Widths pass their results through global memory,
with a barrier between them.
"""

from collections.abc import Sequence
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..structure import Structure
from ..triton_blocks import NEVER, accumulate, block, finish, flow, improve, keep, launch, sentence
from ..tuned import Backward

_SPANS = 32
_LABELS = 64
_CHART_TILING = {"STARTS": 64, "SPLITS": 32, "num_warps": 8}


@triton.jit
def _spans(
    lengths: tl.tensor, count: tl.tensor, n: tl.tensor, SPANS: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """This program's entries of a flattened chart, and which are spans of their sentence."""
    span = tl.program_id(0).to(tl.int64) * SPANS + tl.arange(0, SPANS)
    length = tl.load(lengths + span // (n * (n + 1)), span < count, 0)
    start, end = span // (n + 1) % n, span % (n + 1)
    return span, (start < end) & (end <= length)


@triton.jit(do_not_specialize=["count", "n"])
def _reduce_labels(
    scores: tl.tensor,
    lengths: tl.tensor,
    chart: tl.tensor,
    sums: tl.tensor,
    count: tl.tensor,
    n: tl.tensor,
    labels: tl.tensor,
    SPANS: tl.constexpr,
    LABELS: tl.constexpr,
    MAXIMUM: tl.constexpr,
) -> None:
    """Each span's sum over labels. With MAXIMUM, the best score, and in sums its label."""
    span, real = _spans(lengths, count, n, SPANS)
    largest = tl.full((SPANS,), NEVER, chart.dtype.element_ty)
    total, best = tl.zeros((SPANS,), chart.dtype.element_ty), tl.zeros((SPANS,), tl.int32)
    for first in range(0, labels, LABELS):
        label = first + tl.arange(0, LABELS)[:, None]
        terms = tl.load(scores + span[None, :] * labels + label, real & (label < labels), NEVER)
        if MAXIMUM:
            largest, best = improve(largest, best, terms, first)
        else:
            largest, total = accumulate(largest, total, terms, False)
    tl.store(chart + span, finish(largest, total, MAXIMUM), span < count)
    if MAXIMUM:
        tl.store(sums + span, tl.minimum(best, labels - 1), span < count)
    else:
        keep(sums, span, span < count, largest, total)


@triton.jit(do_not_specialize=["count", "n"])
def _label_marginals(
    scores: tl.tensor,
    lengths: tl.tensor,
    sums: tl.tensor,
    marginals: tl.tensor,
    gradient: tl.tensor,
    count: tl.tensor,
    n: tl.tensor,
    labels: tl.tensor,
    SPANS: tl.constexpr,
    LABELS: tl.constexpr,
) -> None:
    span, real = _spans(lengths, count, n, SPANS)
    for first in range(0, labels, LABELS):
        label = first + tl.arange(0, LABELS)[:, None]
        place = span[None, :] * labels + label
        terms = tl.load(scores + place, real & (label < labels), NEVER)
        flows = flow(terms, sums, marginals, span, real)
        tl.store(gradient + place, flows, (span < count) & (label < labels))


@triton.jit(do_not_specialize=["n"])
def _inside(
    lengths: tl.tensor,
    chart: tl.tensor,
    sums: tl.tensor,
    roots: tl.tensor,
    n: tl.tensor,
    STARTS: tl.constexpr,
    SPLITS: tl.constexpr,
    MAXIMUM: tl.constexpr,
) -> None:
    """Add each span's sum over splits. With MAXIMUM, its best split, whose place is in sums."""
    length, base = sentence(lengths, n * (n + 1))
    for width in range(2, length + 1):
        for first in range(0, length - width + 1, STARTS):
            i = first + tl.arange(0, STARTS)
            real, span = i + width <= length, base + i * (n + 1) + i + width
            largest = tl.full((STARTS,), NEVER, chart.dtype.element_ty)
            total, best = (
                tl.zeros((STARTS,), chart.dtype.element_ty),
                tl.full((STARTS,), 1, tl.int32),
            )
            for offset in range(1, width, SPLITS):
                k = offset + tl.arange(0, SPLITS)[:, None]
                left = tl.load(chart + span - width + k, real & (k < width), NEVER)
                right = tl.load(chart + span + k * (n + 1), real & (k < width), NEVER)
                if MAXIMUM:
                    largest, best = improve(largest, best, left + right, offset)
                else:
                    largest, total = accumulate(largest, total, left + right, False)
            own = tl.load(chart + span, real, 0.0)
            # Several threads may hold one span: all must read its own score before one adds to it.
            tl.debug_barrier()
            tl.store(chart + span, own + finish(largest, total, MAXIMUM), real)
            if MAXIMUM:
                tl.store(sums + span, tl.minimum(best, width - 1), real)
            else:
                keep(sums, span, real, largest, total)
        tl.debug_barrier()
    tl.store(roots + tl.program_id(0), tl.load(chart + base + length))


@triton.jit(do_not_specialize=["n"])
def _outside(
    lengths: tl.tensor,
    chart: tl.tensor,
    sums: tl.tensor,
    upstream: tl.tensor,
    marginals: tl.tensor,
    n: tl.tensor,
    STARTS: tl.constexpr,
    SPLITS: tl.constexpr,
) -> None:
    """Each span gathers its marginal from its parents, so that no two threads add to one place."""
    length, base = sentence(lengths, n * (n + 1))
    parsed = tl.load(chart + base + length) != NEVER
    tl.store(marginals + base + length, tl.where(parsed, tl.load(upstream + tl.program_id(0)), 0.0))
    for spare in range(1, length):
        tl.debug_barrier()
        width = length - spare
        for first in range(0, spare + 1, STARTS):
            i = first + tl.arange(0, STARTS)
            j = i + width
            real, span = j <= length, base + i * (n + 1) + j
            own = tl.load(chart + span, real, NEVER)
            flows = tl.zeros((SPLITS, STARTS), chart.dtype.element_ty)
            for offset in range(1, spare + 1, SPLITS):
                k = offset + tl.arange(0, SPLITS)[:, None]  # the sibling's width
                after, before = base + j * (n + 1) + j + k, base + (i - k) * (n + 1) + i
                has_after, has_before = j + k <= length, real & (k <= i)
                terms = own + tl.load(chart + after, has_after, NEVER)
                flows += flow(terms, sums, marginals, span + k, has_after)
                terms = own + tl.load(chart + before, has_before, NEVER)
                flows += flow(terms, sums, marginals, before + width, has_before)
            tl.store(marginals + span, tl.sum(flows, 0), real)


@triton.jit(do_not_specialize=["n"])
def _mark_tree(
    lengths: tl.tensor,
    roots: tl.tensor,
    labels: tl.tensor,
    splits: tl.tensor,
    tree: tl.tensor,
    n: tl.tensor,
    STARTS: tl.constexpr,
) -> None:
    length, base = sentence(lengths, n * (n + 1))
    tl.store(
        tree + base + length,
        tl.load(labels + base + length),
        tl.load(roots + tl.program_id(0)) > NEVER,
    )
    for spare in range(length - 1):
        tl.debug_barrier()
        width = length - spare
        for first in range(0, spare + 1, STARTS):
            i = first + tl.arange(0, STARTS)
            span = base + i * (n + 1) + i + width
            used = tl.load(tree + span, i <= spare, -1) >= 0
            k = tl.load(splits + span, used, 1)
            left, right = span - width + k, span + k * (n + 1)
            tl.store(tree + left, tl.load(labels + left, used), used)
            tl.store(tree + right, tl.load(labels + right, used), used)


def _over_labels(kernel: Any, scores: Tensor, *arrays: Tensor, **flags: bool) -> None:
    batch, n, ends, labels = scores.shape
    count, tiling = batch * n * ends, {"SPANS": _SPANS, "LABELS": block(labels, _LABELS)}
    grid = (triton.cdiv(count, _SPANS),)
    launch(kernel, grid, scores, *arrays, count, n, labels, **tiling, **flags)


def _fill(scores: Tensor, lengths: Tensor, maximum: bool) -> tuple[Tensor, ...]:
    """The roots' values, the chart, and the sums (or the best) of labels and of splits."""
    batch, n, ends, _ = scores.shape
    chart, roots = scores.new_empty(batch, n, ends), scores.new_empty(batch)
    kept = torch.int32 if maximum else scores.dtype
    by_label, by_split = (scores.new_empty(batch, n, ends, 2, dtype=kept) for _ in range(2))
    _over_labels(_reduce_labels, scores, lengths, chart, by_label, MAXIMUM=maximum)
    launch(_inside, (batch,), lengths, chart, by_split, roots, n, MAXIMUM=maximum, **_CHART_TILING)
    return roots, chart, by_label, by_split


def forward(tree: Structure, scores: Tensor) -> tuple[Tensor, Backward]:
    scores, lengths = scores.contiguous(), tree.lengths
    log_z, chart, by_label, by_split = _fill(scores, lengths, maximum=False)

    def backward(upstream: Tensor, needed: Sequence[bool]) -> list[Tensor]:
        marginals, gradient = torch.empty_like(chart), torch.empty_like(scores)
        arrays = lengths, chart, by_split, upstream.contiguous(), marginals
        launch(_outside, (len(chart),), *arrays, chart.shape[1], **_CHART_TILING)
        _over_labels(_label_marginals, scores, lengths, by_label, marginals, gradient)
        return [gradient]

    return log_z, backward


def argmax(tree: Structure, scores: Tensor) -> Tensor:
    batch, n, ends, _ = scores.shape
    found = tree.lengths.new_full((batch, n, ends), -1)
    roots, _, labels, splits = _fill(scores.contiguous(), tree.lengths, maximum=True)
    launch(_mark_tree, (batch,), tree.lengths, roots, labels, splits, found, n, STARTS=64)
    return found
