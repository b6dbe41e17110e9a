"""A grammar as the dynamic programs take it, and the coarser grammars beneath it."""

from collections.abc import Sequence

import numpy as np

from ..dp.sparse_rules import Rules
from .lexicon import Axioms
from .pcfg import Grammar


def rules_of(grammar: Grammar) -> Rules:
    return Rules(
        len(grammar.symbols),
        grammar.start,
        grammar.binary,
        grammar.binary_logp,
        grammar.unary,
        grammar.unary_logp,
    )


def log_priors(grammar: Grammar) -> np.ndarray:
    """The log of each symbol's share of the treebank's nodes."""
    counts = np.maximum(grammar.counts, 1e-6)
    return np.log(counts / counts.sum())


def sentence_axioms(
    grammar: Grammar,
    sentences: Sequence[Sequence[str]],
    tags: Sequence[Sequence[str]] | None = None,
) -> list[Axioms]:
    """Each sentence's lexical items, looked up all at once."""
    words = [word for sentence in sentences for word in sentence]
    axioms = grammar.axioms(words, None if tags is None else [tag for row in tags for tag in row])
    split, start = [], 0
    for sentence in sentences:
        end = start + len(sentence)
        offsets = axioms.offsets[start : end + 1]
        items = slice(offsets[0], offsets[-1])
        split.append(
            Axioms(
                offsets - offsets[0],
                axioms.symbols[items],
                axioms.logp[items],
                axioms.unigram[start:end],
                axioms.best_tag[start:end],
            )
        )
        start = end
    return split
