"""What a chart without a full parse gives instead."""

from collections.abc import Callable

import numpy as np

from ...grammar.hierarchy import log_priors
from ...grammar.lexicon import Axioms
from ...grammar.pcfg import Grammar


def fragment_bonus(grammar: Grammar) -> np.ndarray:
    """What to add to inside scores to rank fragments. A symbol only ever a root cannot be one."""
    bonus = log_priors(grammar)
    if grammar.start not in grammar.binary[:, 1:] and grammar.start not in grammar.unary[:, 1]:
        bonus[grammar.start] = -np.inf
    return bonus


def join_fragments(
    grammar: Grammar, axioms: Axioms, best: np.ndarray, nodes_of: Callable[[int, int], np.ndarray]
) -> np.ndarray:
    """The nodes of the start symbol over the fewest fragments, and of those the best.

    Args:
        best: (n, n + 1), the score of each span's best item; -inf where it has none.
        nodes_of: gives the derivation of that item from its start and end.
    """
    length = len(best)
    pieces = np.zeros(length + 1, np.int64)
    total = np.zeros(length + 1)
    back = np.zeros(length + 1, np.int64)
    for end in range(1, length + 1):
        scores = best[:end, end].copy()
        if scores[-1] == -np.inf:
            scores[-1] = 0.0  # a word with no item stands under its likeliest tag
        starts = np.flatnonzero(scores > -np.inf)
        starts = starts[pieces[starts] == pieces[starts].min()]
        start = back[end] = starts[np.argmax(total[starts] + scores[starts])]
        pieces[end], total[end] = pieces[start] + 1, total[start] + scores[start]

    parts, end = [], length
    while end:
        start = int(back[end])
        if best[start, end] > -np.inf:
            parts.append(nodes_of(start, end))
        else:
            parts.append(np.array([[grammar.first_symbol[axioms.best_tag[start]], start, end]]))
        end = start
    return np.concatenate([[[grammar.start, 0, length]], *parts[::-1]]).astype(np.int32)
