"""The GPU kernels of linear and semi-Markov chains. One program runs a whole sentence.

Scores are (batch, n, widths, labels), and all else is by position and label. ``alpha`` holds the
forward scores of the segments that end at a position, and ``entering`` those just before one that
starts there. Without SEGMENTS there is one width, and to start at a position is to end there.
Positions pass their results through global memory, with a barrier between them.
"""

import triton
import triton.language as tl

from ..triton_blocks import (
    NEVER,
    accumulate,
    finish,
    flow,
    improve,
    keep,
    merge,
    sentence,
    share,
    shift_for,
)

_WIDTHS = tl.constexpr(8)
_LINE = tl.constexpr(512)  # how much of one row is read at a time


@triton.jit
def _ways(
    alpha: tl.tensor, transitions: tl.tensor, i: tl.tensor, j: tl.tensor, labels: tl.tensor
) -> tl.tensor:
    """Forward scores plus transitions, from labels i to labels j, which broadcast."""
    steps = tl.load(transitions + i * labels + j, (i < labels) & (j < labels), NEVER)
    return tl.load(alpha + i, i < labels, NEVER) + steps


@triton.jit
def _row_sum(alpha: tl.tensor, labels: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    largest = tl.full((1,), NEVER, alpha.dtype.element_ty)
    total = tl.zeros((1,), alpha.dtype.element_ty)
    for first in range(0, labels, _LINE):
        j = first + tl.arange(0, _LINE)[:, None]
        largest, total = accumulate(largest, total, tl.load(alpha + j, j < labels, NEVER), False)
    return largest, total


@triton.jit(do_not_specialize=["n", "widths"])
def forward(
    scores: tl.tensor,
    transitions: tl.tensor,
    lengths: tl.tensor,
    alpha: tl.tensor,
    entering: tl.tensor,
    source_sums: tl.tensor,
    width_sums: tl.tensor,
    log_z: tl.tensor,
    n: tl.tensor,
    widths: tl.tensor,
    labels: tl.tensor,
    ROWS: tl.constexpr,
    GROUPS: tl.constexpr,
    TARGETS: tl.constexpr,
    SEGMENTS: tl.constexpr,
    MAXIMUM: tl.constexpr,
) -> None:
    """Sources come in GROUPS, which go to different threads, of ROWS, which go to the same."""
    length, base = sentence(lengths, n)
    sources = tl.arange(0, ROWS)[:, None, None] * GROUPS + tl.arange(0, GROUPS)[None, :, None]
    for t in range(length):
        row = (base + t) * labels
        for first in range(0, labels, TARGETS):
            j = first + tl.arange(0, TARGETS)
            real = j < labels
            own = tl.load(scores + row * widths + j, real, NEVER)
            tops = tl.full((GROUPS, TARGETS), NEVER, alpha.dtype.element_ty)
            parts = tl.zeros((GROUPS, TARGETS), alpha.dtype.element_ty)
            for i in range(0, tl.minimum(t, 1) * labels, ROWS * GROUPS):
                ways = _ways(
                    alpha + row - labels, transitions, i + sources, j[None, None, :], labels
                )
                tops, parts = accumulate(tops, parts, ways, MAXIMUM)
            largest, total = merge(tops, parts, MAXIMUM)
            if not MAXIMUM:
                keep(source_sums, row + j, real, largest, total)
            entered = tl.where(t > 0, finish(largest, total, MAXIMUM), 0.0)
            ended = entered + own
            if SEGMENTS:
                tl.store(entering + row + j, entered, real)
                largest, total = ended, (ended != NEVER).to(alpha.dtype.element_ty)
                reach = tl.minimum(widths, t + 1)
                for offset in range(1, reach, _WIDTHS):
                    w = offset + tl.arange(0, _WIDTHS)[:, None]
                    start, fits = row - w * labels, real & (w < reach)
                    terms = tl.load(entering + start + j, fits, NEVER)
                    terms += tl.load(scores + start * widths + w * labels + j, fits, NEVER)
                    largest, total = accumulate(largest, total, terms, MAXIMUM)
                if not MAXIMUM:
                    keep(width_sums, row + j, real, largest, total)
                ended = finish(largest, total, MAXIMUM)
            tl.store(alpha + row + j, ended, real)
        tl.debug_barrier()
    if not MAXIMUM:
        last_largest, last_total = _row_sum(alpha + (base + length - 1) * labels, labels)
        place = log_z + tl.program_id(0) + tl.arange(0, 1)
        tl.store(place, finish(last_largest, last_total, False))


@triton.jit(do_not_specialize=["n", "widths"])
def backward(
    scores: tl.tensor,
    transitions: tl.tensor,
    lengths: tl.tensor,
    alpha: tl.tensor,
    entering: tl.tensor,
    source_sums: tl.tensor,
    width_sums: tl.tensor,
    upstream: tl.tensor,
    gradient: tl.tensor,
    started: tl.tensor,
    ended: tl.tensor,
    n: tl.tensor,
    widths: tl.tensor,
    labels: tl.tensor,
    SOURCES: tl.constexpr,
    TARGETS: tl.constexpr,
    SEGMENTS: tl.constexpr,
) -> None:
    """The marginals of segments, and of a label's starting and ending at each position."""
    length, base = sentence(lengths, n)
    last = (base + length - 1) * labels
    largest, total = _row_sum(alpha + last, labels)
    weight = tl.load(upstream + tl.program_id(0))
    for first in range(0, labels, _LINE):
        a = first + tl.arange(0, _LINE)
        final = tl.load(alpha + last + a, a < labels, NEVER)
        tl.store(ended + last + a, share(final, shift_for(largest), total, weight), a < labels)
    for step in range(length):
        tl.debug_barrier()
        row = last - step * labels
        if SEGMENTS:
            reach = tl.minimum(widths, step + 1)
            for first in range(0, labels, TARGETS):
                label = first + tl.arange(0, TARGETS)
                entered = tl.load(entering + row + label, label < labels, NEVER)
                starts = tl.zeros((_WIDTHS, TARGETS), alpha.dtype.element_ty)
                for offset in range(0, reach, _WIDTHS):
                    w = offset + tl.arange(0, _WIDTHS)[:, None]
                    place, fits = w * labels + label, (w < reach) & (label < labels)
                    terms = entered + tl.load(scores + row * widths + place, fits, NEVER)
                    marginals = flow(terms, width_sums, ended, row + place, fits)
                    tl.store(gradient + row * widths + place, marginals, fits)
                    starts += marginals
                tl.store(started + row + label, tl.sum(starts, 0), label < labels)
            tl.debug_barrier()
        for first in range(0, tl.minimum(length - 1 - step, 1) * labels, SOURCES):
            i = first + tl.arange(0, SOURCES)
            flows = tl.zeros((SOURCES, TARGETS), alpha.dtype.element_ty)
            for target in range(0, labels, TARGETS):
                j = target + tl.arange(0, TARGETS)[None, :]
                ways = _ways(alpha + row - labels, transitions, i[:, None], j, labels)
                flows += flow(ways, source_sums, started, row + j, j < labels)
            tl.store(ended + row - labels + i, tl.sum(flows, 1), i < labels)


@triton.jit(do_not_specialize=["batch", "n"])
def count_transitions(
    transitions: tl.tensor,
    lengths: tl.tensor,
    alpha: tl.tensor,
    source_sums: tl.tensor,
    started: tl.tensor,
    counts: tl.tensor,
    batch: tl.tensor,
    n: tl.tensor,
    labels: tl.tensor,
    TILE: tl.constexpr,
) -> None:
    """One tile of the expected transitions, for one group of sentences."""
    group = tl.program_id(2)
    i = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    j = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    pairs = (i < labels) & (j < labels)
    steps = tl.load(transitions + i * labels + j, pairs, NEVER)
    flows = tl.zeros((TILE, TILE), alpha.dtype.element_ty)
    for b in range(group, batch, tl.num_programs(2)):
        for t in range(1, tl.load(lengths + b).to(tl.int32)):
            row = (n.to(tl.int64) * b + t) * labels
            ways = tl.load(alpha + row - labels + i, i < labels, NEVER) + steps
            flows += flow(ways, source_sums, started, row + j, j < labels)
    tl.store(counts + (group.to(tl.int64) * labels + i) * labels + j, flows, pairs)


@triton.jit(do_not_specialize=["n", "widths"])
def trace(
    scores: tl.tensor,
    transitions: tl.tensor,
    lengths: tl.tensor,
    alpha: tl.tensor,
    entering: tl.tensor,
    found: tl.tensor,
    n: tl.tensor,
    widths: tl.tensor,
    labels: tl.tensor,
    SOURCES: tl.constexpr,
    SEGMENTS: tl.constexpr,
) -> None:
    """Label the best segments, from Viterbi scores. Each choice is found again, not recorded."""
    length, base = sentence(lengths, n)
    t, label = length - 1, tl.zeros((), tl.int32)
    while t >= 0:
        row, following = (base + t) * labels, label
        linked = tl.where(t < length - 1, labels, 0)
        best = tl.full((), NEVER, alpha.dtype.element_ty)
        for first in range(0, labels, SOURCES):
            i = first + tl.arange(0, SOURCES)
            ways = tl.load(transitions + i * labels + following, i < linked, 0.0)
            ways += tl.load(alpha + row + i, i < labels, NEVER)
            best, label = improve(best, label, ways, first)
        width = tl.zeros((), tl.int32)
        if SEGMENTS:
            top, reach = tl.full((), NEVER, alpha.dtype.element_ty), tl.minimum(widths, t + 1)
            for offset in range(0, reach, _WIDTHS):
                w = offset + tl.arange(0, _WIDTHS)
                start = row - w * labels
                terms = tl.load(entering + start + label, w < reach, NEVER)
                terms += tl.load(scores + start * widths + w * labels + label, w < reach, NEVER)
                top, width = improve(top, width, terms, offset)
        tl.store(found + (base + t - width) * widths + width, label, best > NEVER)
        t = tl.where(best > NEVER, t - width - 1, -1)
