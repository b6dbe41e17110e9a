"""The GPU kernels of a sparse grammar's inside and outside passes.

A table is (symbols or pairs, columns). Its columns, or lanes, are spans: with the widths' blocks
at ``_block``, span (start, width) of sentence b is lane start * batch + b of its width's block.
A program applies the same rules to neighbouring lanes, so its loads are contiguous, and it alone
writes its outputs, so there are no atomics and results repeat exactly.
"""

import triton
import triton.language as tl

from ..triton_blocks import NEVER, accumulate, finish


@triton.jit
def _block(width: tl.tensor, batch: tl.tensor, n: tl.tensor) -> tl.tensor:
    return ((width - 1) * (n + 1) - width * (width - 1) // 2) * batch


@triton.jit(do_not_specialize=["count", "width", "batch", "n"])
def join_children(
    inside: tl.tensor,
    pairs: tl.tensor,
    wide: tl.tensor,
    joined: tl.tensor,
    count: tl.tensor,
    width: tl.tensor,
    batch: tl.tensor,
    n: tl.tensor,
    columns: tl.tensor,
    stride: tl.tensor,
    ROWS: tl.constexpr,
    LANES: tl.constexpr,
    MAXIMUM: tl.constexpr,
) -> None:
    """joined[pair] = the sum over splits of inside[left] * inside[right]."""
    pair = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    lane = tl.program_id(1) * LANES + tl.arange(0, LANES)[None, :]
    real = (pair < count) & (lane < (n - width + 1) * batch)
    left = tl.load(pairs + 2 * pair, pair < count, 0)
    right = tl.load(pairs + 2 * pair + 1, pair < count, 0)
    # A child that covers one word only leaves one split. Pairs are sorted by that.
    first = tl.min(tl.where(tl.load(wide + right, pair < count, 0) != 0, 1, width - 1))
    last = tl.max(tl.where(tl.load(wide + left, pair < count, 0) != 0, width - 1, 1))
    lefts = inside + left.to(tl.int64) * columns + lane
    rights = inside + right.to(tl.int64) * columns + lane
    largest = tl.full((ROWS, LANES), NEVER, inside.dtype.element_ty)
    total = tl.zeros((ROWS, LANES), inside.dtype.element_ty)
    for k in range(first, last + 1):
        term = tl.load(lefts + _block(k, batch, n), real, NEVER)
        term += tl.load(rights + _block(width - k, batch, n) + k * batch, real, NEVER)
        largest, total = accumulate(largest, total, term[None, :, :], MAXIMUM)
    tl.store(joined + pair * stride + lane, finish(largest, total, MAXIMUM), real)


@triton.jit(do_not_specialize=["lanes"])
def apply_rules(
    first: tl.tensor,
    sources: tl.tensor,
    weights: tl.tensor,
    given: tl.tensor,
    result: tl.tensor,
    lanes: tl.tensor,
    given_stride: tl.tensor,
    result_stride: tl.tensor,
    ROWS: tl.constexpr,
    LANES: tl.constexpr,
    MAXIMUM: tl.constexpr,
) -> None:
    """result[target] = the sum over the target's entries of weight * given[source]."""
    target = tl.program_id(0).to(tl.int64)
    lane = tl.program_id(1) * LANES + tl.arange(0, LANES)
    largest = tl.full((LANES,), NEVER, given.dtype.element_ty)
    total = tl.zeros((LANES,), given.dtype.element_ty)
    stop = tl.load(first + target + 1)
    for offset in range(tl.load(first + target), stop, ROWS):
        entry = offset + tl.arange(0, ROWS)[:, None]
        source = tl.load(sources + entry, entry < stop, 0).to(tl.int64)
        terms = tl.load(
            given + source * given_stride + lane, (entry < stop) & (lane < lanes), NEVER
        )
        terms += tl.load(weights + entry, entry < stop, 0.0)
        largest, total = accumulate(largest, total, terms, MAXIMUM)
    tl.store(result + target * result_stride + lane, finish(largest, total, MAXIMUM), lane < lanes)


@triton.jit(do_not_specialize=["width", "batch", "n", "on_right"])
def pass_to_children(
    first: tl.tensor,
    pairs: tl.tensor,
    siblings: tl.tensor,
    wide: tl.tensor,
    above: tl.tensor,
    inside: tl.tensor,
    outside: tl.tensor,
    width: tl.tensor,
    batch: tl.tensor,
    n: tl.tensor,
    on_right: tl.tensor,
    columns: tl.tensor,
    stride: tl.tensor,
    ROWS: tl.constexpr,
    LANES: tl.constexpr,
    MAXIMUM: tl.constexpr,
) -> None:
    """outside[child] += the sum over its pairs of above[pair] * inside[sibling], at one split."""
    child, own_width = tl.program_id(0).to(tl.int64), tl.program_id(2) + 1
    lane = tl.program_id(1) * LANES + tl.arange(0, LANES)
    real, other_width = lane < (n - width + 1) * batch, width - own_width
    own = child * columns + _block(own_width, batch, n) + on_right * other_width * batch + lane
    other = _block(other_width, batch, n) + (1 - on_right) * own_width * batch + lane
    begin, stop = tl.load(first + child), tl.load(first + child + 1)
    if (begin < stop) & ((own_width == 1) | (tl.load(wide + child) != 0)):
        largest = tl.load(outside + own, real, NEVER)
        total = tl.where(largest == NEVER, 0.0, 1.0).to(outside.dtype.element_ty)
        for offset in range(begin, stop, ROWS):
            entry = offset + tl.arange(0, ROWS)[:, None]
            pair = tl.load(pairs + entry, entry < stop, 0).to(tl.int64)
            sibling = tl.load(siblings + entry, entry < stop, 0).to(tl.int64)
            fits = tl.load(wide + sibling) + (other_width == 1).to(tl.int32) != 0
            there = (entry < stop) & fits & real
            terms = tl.load(above + pair * stride + lane, there, NEVER)
            terms += tl.load(inside + sibling * columns + other, there, NEVER)
            largest, total = accumulate(largest, total, terms, MAXIMUM)
        # Several threads may hold one lane: all must have read it before one writes.
        tl.debug_barrier()
        tl.store(outside + own, finish(largest, total, MAXIMUM), real)


@triton.jit(do_not_specialize=["count", "lanes", "batch"])
def count_rules(
    rules: tl.tensor,
    parents: tl.tensor,
    sources: tl.tensor,
    weights: tl.tensor,
    outside: tl.tensor,
    below: tl.tensor,
    log_z: tl.tensor,
    upstream: tl.tensor,
    counts: tl.tensor,
    count: tl.tensor,
    lanes: tl.tensor,
    batch: tl.tensor,
    outside_stride: tl.tensor,
    below_stride: tl.tensor,
    ROWS: tl.constexpr,
    LANES: tl.constexpr,
) -> None:
    """counts[rule] += the sum over lanes of upstream * outside[parent] * weight * below / Z."""
    entry = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    listed = entry < count
    rule = tl.load(rules + entry, listed, 0)
    parent = tl.load(parents + rule, listed, 0).to(tl.int64)[:, None]
    source = tl.load(sources + rule, listed, 0).to(tl.int64)[:, None]
    weight = tl.load(weights + rule, listed, NEVER)[:, None]
    before = tl.load(counts + rule, listed, 0.0)
    uses = tl.zeros((ROWS, LANES), counts.dtype.element_ty)
    for offset in range(0, lanes, LANES):
        lane = offset + tl.arange(0, LANES)[None, :]
        real = listed[:, None] & (lane < lanes)
        terms = tl.load(outside + parent * outside_stride + lane, real, NEVER) + weight
        terms += tl.load(below + source * below_stride + lane, real, NEVER)
        uses += tl.exp(terms - tl.load(log_z + lane % batch)) * tl.load(upstream + lane % batch)
    tl.debug_barrier()
    tl.store(counts + rule, before + tl.sum(uses, 1), listed)
