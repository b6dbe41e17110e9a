"""Counting epochs from where a checkpoint left off."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from .checkpoint import Checkpoint


def resumable_epochs(
    count: int, checkpoint: Checkpoint, restore: Callable[[Any], int], capture: Callable[[int], Any]
) -> Iterator[int]:
    """The epochs still to do, from 0. After each, `capture` of the number done is saved.

    `restore` takes up such a state, and returns that number.
    """
    for epoch in range(checkpoint.load(restore) or 0, count):
        yield epoch
        checkpoint.save(partial(capture, epoch + 1))
