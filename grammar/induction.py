"""From a treebank to a grammar."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path

from ..core.errors import InputError
from ..corpus.trees import Treebank, load_treebank
from .binarization import binarize_treebank
from .emissions import count_word_tags
from .markov import treebank_grammar
from .pcfg import Grammar

DEFAULT_VERTICAL = 2
DEFAULT_HORIZONTAL = 1


def induce(
    treebank: Treebank,
    *,
    vertical: int | None = None,
    horizontal: int | None = None,
    splits: int = 0,
    seed: int = 0,
    jobs: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Grammar:
    """Estimate a grammar from trees."""
    if splits:
        raise InputError("latent grammars are not available yet")
    vertical = DEFAULT_VERTICAL if vertical is None else vertical
    horizontal = DEFAULT_HORIZONTAL if horizontal is None else horizontal
    trees = load_treebank(treebank)
    binarized = binarize_treebank(trees)
    nodes = binarized.nodes
    pairs = count_word_tags(binarized.words, nodes.label[nodes.arity == 0], len(binarized.labels))
    name = Path(treebank).name if isinstance(treebank, str | PathLike) else None
    origin = {"treebank": name, "trees": len(trees), "words": len(binarized.words)}
    xbar = treebank_grammar(binarized, pairs, 1, 0, origin)
    if (vertical, horizontal) == (1, 0):
        return xbar
    return treebank_grammar(binarized, pairs, vertical, horizontal, origin, xbar)
