"""Timing a decoder in batches, so that cost by length is known and batching still pays."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from ..corpus.trees import collector_paused

Clock = Callable[[], float]
Input = TypeVar("Input")
Output = TypeVar("Output")

BATCH_SIZE = 256
_LENGTH_RATIO = 1.25


def batches_by_length(lengths: Sequence[int], size: int = BATCH_SIZE) -> Iterator[list[int]]:
    """Indices, shortest first. No sentence is over a quarter longer than its batch's first."""
    batch: list[int] = []
    for index in np.argsort(lengths, kind="stable").tolist():
        if batch and (len(batch) == size or lengths[index] > _LENGTH_RATIO * lengths[batch[0]]):
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch


def timed(
    decode: Callable[[Input], Output], batch: Input, clock: Clock, repeats: int = 1
) -> tuple[Output, float]:
    """The output, and the least time of `repeats` runs."""
    least = float("inf")
    for _ in range(repeats):
        # A collection would walk the gold trees, and the decoder would be charged for it.
        with collector_paused():
            start = clock()
            fresh = decode(batch)
            least = min(least, clock() - start)
        output = fresh  # only now, so that freeing the last output is not timed
    return output, least
