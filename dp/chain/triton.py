"""A linear chain's fused GPU path: one program runs a whole sentence, a tile of labels at a time.

Positions pass their results through global memory, with a barrier between them.
"""

from collections.abc import Sequence

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..structure import Backward, Structure
from ..triton_blocks import NEVER, accumulate, block, finish, improve, share, shift_for

_TILE = 64
_COUNT_TILE = 32
_COUNT_PROGRAMS = 4096


@triton.jit
def _ways(
    alpha: tl.tensor, transitions: tl.tensor, i: tl.tensor, j: tl.tensor, labels: tl.tensor
) -> tl.tensor:
    """The (from, to) tile of forward scores plus transitions."""
    before = tl.load(alpha + i, i < labels, NEVER)
    pairs = (i < labels)[:, None] & (j < labels)[None, :]
    return before[:, None] + tl.load(transitions + i[:, None] * labels + j[None, :], pairs, NEVER)


@triton.jit
def _last(alpha: tl.tensor, labels: tl.tensor, TILE: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    largest = tl.full((1,), NEVER, alpha.dtype.element_ty)
    total = tl.zeros((1,), alpha.dtype.element_ty)
    for first in range(0, labels, TILE):
        j = first + tl.arange(0, TILE)
        terms = tl.load(alpha + j, j < labels, NEVER)
        largest, total = accumulate(largest, total, terms[:, None], False)
    return largest, total


@triton.jit(do_not_specialize=["n"])
def _forward(
    emissions: tl.tensor,
    transitions: tl.tensor,
    lengths: tl.tensor,
    alpha: tl.tensor,
    shifts: tl.tensor,
    totals: tl.tensor,
    log_z: tl.tensor,
    n: tl.tensor,
    labels: tl.tensor,
    TILE: tl.constexpr,
) -> None:
    b = tl.program_id(0)
    length, tile = tl.load(lengths + b).to(tl.int32), tl.arange(0, TILE)
    row = b.to(tl.int64) * n * labels
    for first in range(0, labels, TILE):
        j = first + tile
        tl.store(alpha + row + j, tl.load(emissions + row + j, j < labels), j < labels)
    for _ in range(1, length):
        tl.debug_barrier()
        row += labels
        for first in range(0, labels, TILE):
            j = first + tile
            largest = tl.full((TILE,), NEVER, alpha.dtype.element_ty)
            total = tl.zeros((TILE,), alpha.dtype.element_ty)
            for source in range(0, labels, TILE):
                terms = _ways(alpha + row - labels, transitions, source + tile, j, labels)
                largest, total = accumulate(largest, total, terms, False)
            emission = tl.load(emissions + row + j, j < labels, 0.0)
            tl.store(alpha + row + j, finish(largest, total, False) + emission, j < labels)
            tl.store(shifts + row + j, shift_for(largest), j < labels)
            tl.store(totals + row + j, total, j < labels)
    tl.debug_barrier()
    last_largest, last_total = _last(alpha + row, labels, TILE)
    tl.store(log_z + b + tl.arange(0, 1), finish(last_largest, last_total, False))


@triton.jit
def _flows(
    transitions: tl.tensor,
    alpha: tl.tensor,
    shifts: tl.tensor,
    totals: tl.tensor,
    marginals: tl.tensor,
    row: tl.tensor,
    i: tl.tensor,
    j: tl.tensor,
    labels: tl.tensor,
) -> tl.tensor:
    """The (from, to) tile of the marginals of the transitions into the position at ``row``."""
    terms = _ways(alpha + row - labels, transitions, i, j, labels)
    shift = tl.load(shifts + row + j, j < labels, 0.0)
    total = tl.load(totals + row + j, j < labels, 0.0)
    marginal = tl.load(marginals + row + j, j < labels, 0.0)
    return share(terms, shift[None, :], total[None, :]) * marginal[None, :]


@triton.jit(do_not_specialize=["n"])
def _marginals(
    transitions: tl.tensor,
    lengths: tl.tensor,
    alpha: tl.tensor,
    shifts: tl.tensor,
    totals: tl.tensor,
    upstream: tl.tensor,
    marginals: tl.tensor,
    n: tl.tensor,
    labels: tl.tensor,
    TILE: tl.constexpr,
) -> None:
    b = tl.program_id(0)
    length, tile = tl.load(lengths + b).to(tl.int32), tl.arange(0, TILE)
    row = (b.to(tl.int64) * n + length - 1) * labels
    largest, total = _last(alpha + row, labels, TILE)
    for first in range(0, labels, TILE):
        j = first + tile
        shares = share(tl.load(alpha + row + j, j < labels, NEVER), shift_for(largest), total)
        tl.store(marginals + row + j, shares * tl.load(upstream + b), j < labels)
    for _ in range(1, length):
        tl.debug_barrier()
        for first in range(0, labels, TILE):
            i = first + tile
            flows = tl.zeros((TILE, TILE), alpha.dtype.element_ty)
            for target in range(0, labels, TILE):
                flows += _flows(
                    transitions, alpha, shifts, totals, marginals, row, i, target + tile, labels
                )
            tl.store(marginals + row - labels + i, tl.sum(flows, 1), i < labels)
        row -= labels


@triton.jit(do_not_specialize=["batch", "n"])
def _counts(
    transitions: tl.tensor,
    lengths: tl.tensor,
    alpha: tl.tensor,
    shifts: tl.tensor,
    totals: tl.tensor,
    marginals: tl.tensor,
    counts: tl.tensor,
    batch: tl.tensor,
    n: tl.tensor,
    labels: tl.tensor,
    TILE: tl.constexpr,
) -> None:
    """One tile of the expected transitions, for one group of sentences."""
    group = tl.program_id(2)
    i = tl.program_id(0) * TILE + tl.arange(0, TILE)
    j = tl.program_id(1) * TILE + tl.arange(0, TILE)
    flows = tl.zeros((TILE, TILE), alpha.dtype.element_ty)
    for b in range(group, batch, tl.num_programs(2)):
        for t in range(1, tl.load(lengths + b).to(tl.int32)):
            row = (n.to(tl.int64) * b + t) * labels
            flows += _flows(transitions, alpha, shifts, totals, marginals, row, i, j, labels)
    place = (group.to(tl.int64) * labels + i[:, None]) * labels + j[None, :]
    tl.store(counts + place, flows, (i < labels)[:, None] & (j < labels)[None, :])


@triton.jit(do_not_specialize=["n"])
def _viterbi(
    emissions: tl.tensor,
    transitions: tl.tensor,
    lengths: tl.tensor,
    alpha: tl.tensor,
    back: tl.tensor,
    tags: tl.tensor,
    n: tl.tensor,
    labels: tl.tensor,
    TILE: tl.constexpr,
) -> None:
    b = tl.program_id(0)
    length, tile = tl.load(lengths + b).to(tl.int32), tl.arange(0, TILE)
    sentence = b.to(tl.int64) * n
    row = sentence * labels
    for first in range(0, labels, TILE):
        j = first + tile
        tl.store(alpha + row + j, tl.load(emissions + row + j, j < labels), j < labels)
    for _ in range(1, length):
        tl.debug_barrier()
        row += labels
        for first in range(0, labels, TILE):
            j = first + tile
            best = tl.full((TILE,), NEVER, alpha.dtype.element_ty)
            origin = tl.zeros((TILE,), tl.int32)
            for source in range(0, labels, TILE):
                terms = _ways(alpha + row - labels, transitions, source + tile, j, labels)
                best, origin = improve(best, origin, terms, source)
            emission = tl.load(emissions + row + j, j < labels, 0.0)
            tl.store(alpha + row + j, best + emission, j < labels)
            tl.store(back + row + j, tl.minimum(origin, labels - 1), j < labels)
    tl.debug_barrier()
    score, tag = tl.full((1,), NEVER, alpha.dtype.element_ty), tl.zeros((1,), tl.int32)
    for first in range(0, labels, TILE):
        last = tl.load(alpha + row + first + tile, first + tile < labels, NEVER)
        score, tag = improve(score, tag, last[:, None], first)
    tag = tl.minimum(tag, labels - 1)
    for step in range(length):
        position = sentence + length - 1 - step
        tl.store(tags + position + tl.arange(0, 1), tl.where(score > NEVER, tag, -1))
        tag = tl.load(back + position * labels + tag)  # unset at the first word, but never used


def _tiling(labels: int) -> dict[str, int]:
    tile = block(labels, _TILE)
    # A position reads what the one before has just written, so loads must not be pipelined.
    return {"TILE": tile, "num_warps": 8 if tile == _TILE else 4, "num_stages": 1}


def forward(chain: Structure, emissions: Tensor, transitions: Tensor) -> tuple[Tensor, Backward]:
    emissions, transitions, lengths = (
        emissions.contiguous(),
        transitions.contiguous(),
        chain.lengths,
    )
    batch, n, labels = emissions.shape
    sums = [torch.empty_like(emissions) for _ in range(3)]
    log_z = emissions.new_empty(batch)
    with torch.cuda.device_of(emissions):
        _forward[(batch,)](
            emissions, transitions, lengths, *sums, log_z, n, labels, **_tiling(labels)
        )

    def backward(upstream: Tensor, needed: Sequence[bool]) -> tuple[Tensor, Tensor | None]:
        marginals, upstream = torch.zeros_like(emissions), upstream.contiguous()
        with torch.cuda.device_of(emissions):
            _marginals[(batch,)](
                transitions, lengths, *sums, upstream, marginals, n, labels, **_tiling(labels)
            )
            if not needed[1]:
                return marginals, None
            tile = block(labels, _COUNT_TILE)
            tiles = triton.cdiv(labels, tile)
            groups = min(batch, triton.cdiv(_COUNT_PROGRAMS, tiles**2))
            counts = emissions.new_empty(groups, labels, labels)
            _counts[(tiles, tiles, groups)](
                transitions, lengths, *sums, marginals, counts, batch, n, labels, TILE=tile
            )
        return marginals, counts.sum(0)

    return log_z, backward


def argmax(chain: Structure, emissions: Tensor, transitions: Tensor) -> Tensor:
    emissions, transitions, lengths = (
        emissions.contiguous(),
        transitions.contiguous(),
        chain.lengths,
    )
    batch, n, labels = emissions.shape
    alpha, back = torch.empty_like(emissions), torch.empty_like(emissions, dtype=torch.int32)
    tags = lengths.new_full((batch, n), -1)
    with torch.cuda.device_of(emissions):
        _viterbi[(batch,)](
            emissions, transitions, lengths, alpha, back, tags, n, labels, **_tiling(labels)
        )
    return tags
