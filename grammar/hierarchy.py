"""A grammar as the dynamic programs take it, and the coarser grammars beneath it."""

from itertools import chain

import numpy as np

from ..core.errors import InputError
from ..corpus.trees import Sentences
from ..dp.sparse.rules import Rules
from .lexicon import Axioms
from .pcfg import Grammar


def rules_of(grammar: Grammar) -> Rules:
    rules = grammar.binary, grammar.binary_logp, grammar.unary, grammar.unary_logp
    return Rules(len(grammar.symbols), grammar.start, *rules)


def level_count(grammar: Grammar) -> int:
    """How many coarser levels there are. A grammar with no `coarser` has that of its labels."""
    count, level = 0, grammar
    while level.coarser is not None:
        count, level = count + 1, level.coarser
    return max(count, 1)


def coarse_image(grammar: Grammar, level: int) -> np.ndarray:
    """Where a coarser level sends the grammar's symbols. Level 0 is that of the labels."""
    count = level_count(grammar)
    if level not in range(count):
        raise InputError(f"there is no level {level!r}; this grammar's run from 0 to {count - 1}")
    if level == 0:
        return grammar.label_of
    image = np.arange(len(grammar.symbols))
    for _ in range(int(level), count):
        assert grammar.coarser is not None
        image, grammar = grammar.projection[image], grammar.coarser
    return image


def log_priors(grammar: Grammar) -> np.ndarray:
    """The log of each symbol's share of the treebank's nodes."""
    counts = np.maximum(grammar.counts, 1e-6)
    return np.log(counts / counts.sum())


def sentence_axioms(
    grammar: Grammar, sentences: Sentences, tags: Sentences | None = None
) -> list[Axioms]:
    """Each sentence's lexical items, looked up all at once."""
    axioms = grammar.axioms([*chain(*sentences)], None if tags is None else [*chain(*tags)])
    return axioms.split(map(len, sentences))
