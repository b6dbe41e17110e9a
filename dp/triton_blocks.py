"""What the Triton kernels share.

They work in log space and keep each sum as exp(shift) * total, so they are exact for any range
of scores, and a backward pass can share a marginal among a sum's terms without cancellation.
"""

from typing import Any

import torch
import triton
import triton.language as tl

NEVER = tl.constexpr(float("-inf"))


def block(size: int, most: int) -> int:
    """The side of a tile that covers ``size``, unless that would be more than ``most``."""
    return min(max(triton.next_power_of_2(size), 2), most)


def launch(kernel: Any, grid: tuple[int, ...], *arguments: Any, **options: Any) -> None:
    """On the device of the first argument."""
    with torch.cuda.device_of(arguments[0]):
        # Loops read what their earlier rounds wrote, so loads must not be pipelined.
        kernel[grid](*arguments, num_stages=1, **options)


@triton.jit
def sentence(lengths: tl.tensor, size: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    """The length of this program's sentence, and where its block of this size starts."""
    b = tl.program_id(0)
    return tl.load(lengths + b).to(tl.int32), b.to(tl.int64) * size


@triton.jit
def shift_for(largest: tl.tensor) -> tl.tensor:
    return tl.where(largest == NEVER, 0.0, largest)


@triton.jit
def accumulate(
    largest: tl.tensor, total: tl.tensor, terms: tl.tensor, MAXIMUM: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """Add the rows of ``terms`` to running sums, or with MAXIMUM to running maxima."""
    new_largest = tl.maximum(largest, tl.max(terms, 0))
    if not MAXIMUM:
        shift = shift_for(new_largest)
        total = total * tl.exp(largest - shift) + tl.sum(tl.exp(terms - shift[None, :]), 0)
    return new_largest, total


@triton.jit
def merge(
    largest: tl.tensor, total: tl.tensor, MAXIMUM: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """Join rows of running sums. Threads need not talk until then, if each keeps its own row."""
    top = tl.max(largest, 0)
    merged = top
    if not MAXIMUM:
        merged = tl.sum(total * tl.exp(largest - shift_for(top)[None, :]), 0)
    return top, merged


@triton.jit
def finish(largest: tl.tensor, total: tl.tensor, MAXIMUM: tl.constexpr) -> tl.tensor:
    if not MAXIMUM:
        largest = largest + tl.log(tl.where(total == 0, 1.0, total))
    return largest


@triton.jit
def keep(
    sums: tl.tensor, place: tl.tensor, real: tl.tensor, largest: tl.tensor, total: tl.tensor
) -> None:
    """Store sums for ``flow``, in an array that has a last axis of two."""
    tl.store(sums + 2 * place, shift_for(largest), real)
    tl.store(sums + 2 * place + 1, total, real)


@triton.jit
def share(terms: tl.tensor, shift: tl.tensor, total: tl.tensor, marginal: tl.tensor) -> tl.tensor:
    """Each term's part of its sum's marginal. A sum with any term is at least 1."""
    return tl.exp(terms - shift) * (marginal / tl.maximum(total, 1.0))


@triton.jit
def flow(
    terms: tl.tensor, sums: tl.tensor, marginals: tl.tensor, place: tl.tensor, real: tl.tensor
) -> tl.tensor:
    """The ``share`` of terms in the kept sums at a place."""
    shift, total = tl.load(sums + 2 * place, real, 0.0), tl.load(sums + 2 * place + 1, real, 0.0)
    return share(terms, shift, total, tl.load(marginals + place, real, 0.0))


@triton.jit
def improve(
    best: tl.tensor, place: tl.tensor, terms: tl.tensor, first_row: tl.tensor
) -> tuple[tl.tensor, tl.tensor]:
    """Update running maxima, and the rows that they came from, with the rows of ``terms``."""
    top, row = tl.max(terms, 0, return_indices=True)
    return tl.maximum(best, top), tl.where(top > best, first_row + row, place)
