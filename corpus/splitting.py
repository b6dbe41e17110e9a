"""Trees to train on and trees to judge by, from one name or path."""

import os

from nltk import Tree

from ..core import InputError
from .catalog import DATA_SETS
from .trees import load_treebank

_HELD_OUT_EVERY = 5


def train_and_dev(treebank: str, max_length: int) -> tuple[list[Tree], list[Tree]]:
    """A named data set's own splits, or else four trees to one. Only dev keeps to the length."""
    if treebank.lower() in ("sample", *DATA_SETS) and not os.path.lexists(treebank):
        return load_treebank(f"{treebank}:train"), load_treebank(f"{treebank}:dev", max_length)
    trees = load_treebank(treebank)
    if len(trees) < _HELD_OUT_EVERY:
        raise InputError(f"has {len(trees)} trees, and {_HELD_OUT_EVERY} are the fewest", treebank)
    dev = trees[_HELD_OUT_EVERY - 1 :: _HELD_OUT_EVERY]
    del trees[_HELD_OUT_EVERY - 1 :: _HELD_OUT_EVERY]
    return trees, load_treebank(dev, max_length)
