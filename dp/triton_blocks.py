"""What the Triton kernels share.

They work in log space and keep each sum as exp(shift) * total, so they are exact for any range
of scores, and a backward pass can share a marginal among a sum's terms without cancellation.
"""

import triton
import triton.language as tl

NEVER = tl.constexpr(float("-inf"))


def block(size: int, most: int) -> int:
    """The side of a tile that covers ``size``, unless that would be more than ``most``."""
    return min(max(triton.next_power_of_2(size), 2), most)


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
def finish(largest: tl.tensor, total: tl.tensor, MAXIMUM: tl.constexpr) -> tl.tensor:
    if not MAXIMUM:
        largest = largest + tl.log(tl.where(total == 0, 1.0, total))
    return largest


@triton.jit
def share(terms: tl.tensor, shift: tl.tensor, total: tl.tensor) -> tl.tensor:
    """Each term's fraction of its sum. A sum with any term is at least 1."""
    return tl.exp(terms - shift) * (1.0 / tl.maximum(total, 1.0))


@triton.jit
def improve(
    best: tl.tensor, place: tl.tensor, terms: tl.tensor, first_row: tl.tensor
) -> tuple[tl.tensor, tl.tensor]:
    """Update running maxima, and the rows that they came from, with the rows of ``terms``."""
    top, row = tl.max(terms, 0, return_indices=True)
    return tl.maximum(best, top), tl.where(top > best, first_row + row, place)
