"""Which trees fit the span scorer, which the policy practises on, and which judge it."""

from typing import NamedTuple

import numpy as np
from nltk import Tree

_TOO_FEW_TO_SPLIT = 20
_MOST_FOR_POLICY = 2000
_MOST_HELD_OUT = 500
_BLOCKS = 80


class Splits(NamedTuple):
    """Indices into a treebank."""

    scorer_train: np.ndarray
    policy_train: np.ndarray
    dev: np.ndarray


def split(count: int) -> Splits:
    """Keep up to a quarter of the trees from the scorer, which is too sure of those it has seen.

    They come in runs, because neighbouring sentences share their rare words. No seed changes
    them, so a model that is trained further still practises on sentences new to its scorer.
    """
    if count < _TOO_FEW_TO_SPLIT:
        return Splits(*[np.arange(count)] * 3)
    kept = min(_MOST_FOR_POLICY, max(count // 10, min(count // 4, 200), 4))
    blocks = min(_BLOCKS, kept)
    runs = (np.arange(blocks) * count // blocks)[:, None] + np.arange(kept // blocks)
    judges = np.arange(blocks) % 4 == 3
    return Splits(np.setdiff1d(np.arange(count), runs), runs[~judges].ravel(), runs[judges].ravel())


def split_trees(trees: list[Tree], fits_scorer: bool) -> tuple[list[Tree], list[Tree], list[Tree]]:
    """The trees of `split`. Where no scorer is fitted, its trees serve the policy."""
    scorer_train, policy_train, dev = ([trees[k] for k in part] for part in split(len(trees)))
    if fits_scorer:
        return scorer_train, policy_train, dev
    held_out = policy_train + dev
    return scorer_train, scorer_train, held_out[:: 1 + len(held_out) // _MOST_HELD_OUT]
