"""The GPU kernels of a dense grammar's inside and outside passes, in log space.

Charts are (batch, n, n + 1, symbols). A span's *halves* are (parents, symbols): the sum over its
symbols as the left child of each parent and right child. They are stored by ``_cell``. A kernel
takes one width, and a program alone writes its outputs, so results repeat exactly.
"""

import triton
import triton.language as tl

from ..triton_blocks import NEVER, accumulate, finish, improve, merge, sentence, shift_for


@triton.jit
def _cell(b: tl.tensor, i: tl.tensor, j: tl.tensor, n: tl.tensor) -> tl.tensor:
    """Spans by their end, then their start. Those that end at n are no left child."""
    return b * (n * (n - 1) // 2) + j * (j - 1) // 2 + i


@triton.jit
def _span(
    lengths: tl.tensor, width: tl.tensor, n: tl.tensor
) -> tuple[tl.tensor, tl.tensor, tl.tensor, tl.tensor]:
    """This program's sentence, its length, and the span's start and end."""
    b, i = tl.program_id(0) // (n - width + 1), tl.program_id(0) % (n - width + 1)
    return b.to(tl.int64), tl.load(lengths + b).to(tl.int32), i, i + width


@triton.jit
def _at(b: tl.tensor, i: tl.tensor, j: tl.tensor, n: tl.tensor, symbols: tl.tensor) -> tl.tensor:
    return ((b * n + i) * (n + 1) + j) * symbols


@triton.jit
def _rule(half: tl.tensor, left: tl.tensor, symbols: tl.tensor) -> tl.tensor:
    """Where a rule is, from its left child and its place among the halves."""
    return (half // symbols).to(tl.int64) * symbols * symbols + half % symbols + left * symbols


@triton.jit(do_not_specialize=["width", "n", "stride"])
def sum_left(
    lengths: tl.tensor,
    rules: tl.tensor,
    inside: tl.tensor,
    halves: tl.tensor,
    width: tl.tensor,
    n: tl.tensor,
    parents: tl.tensor,
    symbols: tl.tensor,
    stride: tl.tensor,
    ROWS: tl.constexpr,
    HALVES: tl.constexpr,
    MAXIMUM: tl.constexpr,
) -> None:
    b, length, i, j = _span(lengths, width, n)
    if j < length:
        half = tl.program_id(1) * HALVES + tl.arange(0, HALVES)
        real, count = half < parents * symbols, tl.where(width == 1, symbols, parents)
        largest = tl.full((HALVES,), NEVER, inside.dtype.element_ty)
        total = tl.zeros((HALVES,), inside.dtype.element_ty)
        for first in range(0, count, ROWS):
            left = first + tl.arange(0, ROWS)[:, None]
            place = b * stride + _rule(half[None, :], left, symbols)
            terms = tl.load(rules + place, real & (left < count), NEVER)
            terms += tl.load(inside + _at(b, i, j, n, symbols) + left, left < count, NEVER)
            largest, total = accumulate(largest, total, terms, MAXIMUM)
        own = halves + _cell(b, i, j, n) * parents * symbols
        tl.store(own + half, finish(largest, total, MAXIMUM), real)


@triton.jit(do_not_specialize=["width", "n"])
def sum_right(
    lengths: tl.tensor,
    spans: tl.tensor,
    halves: tl.tensor,
    inside: tl.tensor,
    below: tl.tensor,
    width: tl.tensor,
    n: tl.tensor,
    parents: tl.tensor,
    symbols: tl.tensor,
    ROWS: tl.constexpr,
    RIGHTS: tl.constexpr,
    PARENTS: tl.constexpr,
    MAXIMUM: tl.constexpr,
) -> None:
    """Sum over splits and right children. ``inside`` is ``below`` plus the span's own score."""
    b, length, i, j = _span(lengths, width, n)
    if j <= length:
        parent = tl.program_id(1) * PARENTS + tl.arange(0, PARENTS)
        real = parent < parents
        tops = tl.full((RIGHTS, PARENTS), NEVER, inside.dtype.element_ty)
        parts = tl.zeros((RIGHTS, PARENTS), inside.dtype.element_ty)
        for first in range(0, symbols, RIGHTS):
            right = first + tl.arange(0, RIGHTS)[None, :, None]
            # Past the parents a right child is one word, which leaves one split.
            for split in range(tl.where(first < parents, i + 1, j - 1), j, ROWS):
                k = split + tl.arange(0, ROWS)[:, None, None]
                fits = (k < j) & (right < symbols)
                place = (_cell(b, i, k, n) * parents + parent[None, None, :]) * symbols + right
                terms = tl.load(halves + place, fits & real[None, None, :], NEVER)
                terms += tl.load(inside + _at(b, k, j, n, symbols) + right, fits, NEVER)
                tops, parts = accumulate(tops, parts, terms, MAXIMUM)
        largest, total = merge(tops, parts, MAXIMUM)
        summed, own = finish(largest, total, MAXIMUM), _at(b, i, j, n, symbols) + parent
        tl.store(inside + own, summed + tl.load(spans + own, real, 0.0), real)
        if not MAXIMUM:
            tl.store(below + own, shift_for(summed), real)


@triton.jit
def _from_parent(
    terms: tl.tensor, below: tl.tensor, marginals: tl.tensor, place: tl.tensor, real: tl.tensor
) -> tl.tensor:
    total, marginal = tl.load(below + place, real, 0.0), tl.load(marginals + place, real, 0.0)
    return tl.exp(terms - shift_for(total)) * marginal


@triton.jit(do_not_specialize=["width", "n"])
def share_right(
    lengths: tl.tensor,
    inside: tl.tensor,
    below: tl.tensor,
    halves: tl.tensor,
    marginals: tl.tensor,
    half_marginals: tl.tensor,
    width: tl.tensor,
    n: tl.tensor,
    parents: tl.tensor,
    symbols: tl.tensor,
    ROWS: tl.constexpr,
    HALVES: tl.constexpr,
) -> None:
    """The marginals of a span's halves, from the wider spans that start where it does."""
    b, length, i, j = _span(lengths, width, n)
    if j < length:
        half = tl.program_id(1) * HALVES + tl.arange(0, HALVES)
        real, own = half < parents * symbols, _cell(b, i, j, n) * parents * symbols + half
        parent, right, score = half // symbols, half % symbols, tl.load(halves + own, real, NEVER)
        marginal = tl.zeros((HALVES,), inside.dtype.element_ty)
        for first in range(j + 1, length + 1, ROWS):
            end = first + tl.arange(0, ROWS)[:, None]
            fits = real & (end <= length) & ((right < parents) | (end == j + 1))
            terms = score + tl.load(inside + _at(b, j, end, n, symbols) + right, fits, NEVER)
            above = _at(b, i, end, n, symbols) + parent
            marginal += tl.sum(_from_parent(terms, below, marginals, above, fits), 0)
        tl.store(half_marginals + own, marginal, real)


@triton.jit(do_not_specialize=["width", "n", "stride"])
def share_left(
    lengths: tl.tensor,
    rules: tl.tensor,
    roots: tl.tensor,
    inside: tl.tensor,
    below: tl.tensor,
    halves: tl.tensor,
    marginals: tl.tensor,
    half_marginals: tl.tensor,
    width: tl.tensor,
    n: tl.tensor,
    parents: tl.tensor,
    symbols: tl.tensor,
    stride: tl.tensor,
    ROWS: tl.constexpr,
    HALVES: tl.constexpr,
) -> None:
    """A span's marginals: as a left child, as a right child, and from ``roots`` as the root."""
    b, length, i, j = _span(lengths, width, n)
    if j <= length:
        symbol = tl.program_id(1) * ROWS + tl.arange(0, ROWS)
        real, own = symbol < tl.where(width == 1, symbols, parents), _at(b, i, j, n, symbols)
        child, score = symbol[:, None], tl.load(inside + own + symbol, real, NEVER)[:, None]
        flows = tl.zeros((ROWS, HALVES), inside.dtype.element_ty)
        size = parents * symbols
        for first in range(0, tl.where(j < length, size, 0), HALVES):
            half = first + tl.arange(0, HALVES)[None, :]
            place = b * stride + _rule(half, child, symbols)
            terms = tl.load(rules + place, real[:, None] & (half < size), NEVER) + score
            cell = _cell(b, i, j, n) * size + half
            flows += _from_parent(terms, halves, half_marginals, cell, half < size)
        for first in range(0, i * parents, HALVES):
            pair = first + tl.arange(0, HALVES)[None, :]  # a start and a parent
            fits, sibling = pair < i * parents, _cell(b, 0, i, n) * size + pair * symbols
            ways = tl.load(halves + sibling + child, real[:, None] & fits, NEVER) + score
            above = _at(b, pair // parents, j, n, symbols) + pair % parents
            flows += _from_parent(ways, below, marginals, above, fits)
        rooted = tl.load(
            roots + b * symbols + symbol, symbol < tl.where(width == length, symbols, 0), 0.0
        )
        tl.store(marginals + own + symbol, tl.sum(flows, 1) + rooted, real)


@triton.jit(do_not_specialize=["batch", "n", "stride"])
def count_rules(
    lengths: tl.tensor,
    rules: tl.tensor,
    inside: tl.tensor,
    halves: tl.tensor,
    half_marginals: tl.tensor,
    counts: tl.tensor,
    batch: tl.tensor,
    n: tl.tensor,
    parents: tl.tensor,
    symbols: tl.tensor,
    stride: tl.tensor,
    ROWS: tl.constexpr,
    HALVES: tl.constexpr,
) -> None:
    """One tile of the expected rules, for one group of sentences that share a grammar."""
    group, size, first = tl.program_id(0).to(tl.int64), parents * symbols, tl.program_id(2) * ROWS
    half = tl.program_id(1) * HALVES + tl.arange(0, HALVES)[None, :]
    left = first + tl.arange(0, ROWS)[:, None]
    place, real = _rule(half, left, symbols), (half < size) & (left < symbols)
    scores = tl.load(rules + group * stride + place, real, NEVER)
    flows = tl.zeros((ROWS, HALVES), inside.dtype.element_ty)
    for member in range(0, batch - tl.program_id(0), tl.num_programs(0)):
        b = group + member
        for j in range(1, tl.load(lengths + b).to(tl.int32)):
            for i in range(tl.where(first < parents, 0, j - 1), j):
                child = tl.load(inside + _at(b, i, j, n, symbols) + left, left < symbols, NEVER)
                cell = _cell(b, i, j, n) * size + half
                flows += _from_parent(scores + child, halves, half_marginals, cell, half < size)
    tl.store(counts + group * size * symbols + place, flows, real)


@triton.jit(do_not_specialize=["n", "stride"])
def trace(
    lengths: tl.tensor,
    rules: tl.tensor,
    inside: tl.tensor,
    halves: tl.tensor,
    ends: tl.tensor,
    tree: tl.tensor,
    n: tl.tensor,
    parents: tl.tensor,
    symbols: tl.tensor,
    stride: tl.tensor,
    LINE: tl.constexpr,
) -> None:
    """Label the spans below a labelled root. ``ends`` is where each start's widest span ends."""
    length, b = sentence(lengths, 1)
    for i in range(length):
        tl.debug_barrier()
        j = tl.load(ends + b * n + i).to(tl.int32)
        parent = tl.load(tree + _at(b, i, j, n, 1)).to(tl.int32)
        while (j > i + 1) & (parent >= 0):
            top, choice = tl.full((), NEVER, inside.dtype.element_ty), tl.zeros((), tl.int32)
            for first in range(0, (j - i - 1) * symbols, LINE):
                pair = first + tl.arange(0, LINE)  # a split and a right child
                k, r = i + 1 + pair // symbols, pair % symbols
                half = (_cell(b, i, k, n) * parents + parent) * symbols + r
                terms = tl.load(halves + half, k < j, NEVER)
                terms += tl.load(inside + _at(b, k, j, n, symbols) + r, k < j, NEVER)
                top, choice = improve(top, choice, terms, first)
            split, right = i + 1 + choice // symbols, choice % symbols
            best, left = tl.full((), NEVER, inside.dtype.element_ty), tl.zeros((), tl.int32)
            for first in range(0, symbols, LINE):
                a = first + tl.arange(0, LINE)
                place = b * stride + _rule(parent * symbols + right, a, symbols)
                ways = tl.load(rules + place, a < symbols, NEVER)
                ways += tl.load(inside + _at(b, i, split, n, symbols) + a, a < symbols, NEVER)
                best, left = improve(best, left, ways, first)
            tl.store(tree + _at(b, i, split, n, 1), left)
            tl.store(tree + _at(b, split, j, n, 1), right)
            tl.store(ends + b * n + split, j)
            j, parent = split, left
