"""What a chart without a full parse, or without the required one, gives instead."""

from collections.abc import Callable, Sequence

import numpy as np

from ...engine.constraints import Bracket, phrase_labels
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


def with_brackets(
    grammar: Grammar, nodes: np.ndarray, brackets: Sequence[Bracket]
) -> np.ndarray | None:
    """The nodes, changed as little as it takes to have these brackets; None if they have them.

    A search falls short where the grammar cannot derive them, or where its budget runs out.
    """
    is_phrase, ids = phrase_labels(grammar), {name: k for k, name in enumerate(grammar.labels)}
    rows = nodes.tolist()
    labels = grammar.label_of[nodes[:, 0]].tolist()
    held: set[tuple[int, int, int | None]] = set()
    for label, (_, start, end) in zip(labels, rows, strict=True):
        if is_phrase[label]:
            held |= {(start, end, label), (start, end, None)}
    uses = np.bincount(grammar.label_of, grammar.counts) + 1
    commonest, added = int(np.argmax(uses * is_phrase)), []
    for start, end, name in sorted(brackets, key=lambda bracket: bracket[2] is None):
        label = None if name is None else ids[name]
        if (start, end, label) not in held:
            held.add((start, end, None))
            added.append([grammar.first_symbol[commonest if label is None else label], start, end])
    if not added:
        return None
    kept = [
        row
        for row in rows[1:]
        if not any(i < row[1] < j < row[2] or row[1] < i < row[2] < j for _, i, j in added)
    ]
    if not kept:  # the start symbol was the one word's tag
        kept = rows
    ordered = sorted(added + kept, key=lambda row: (row[1], -row[2]))
    return np.array([rows[0], *ordered], np.int32)
