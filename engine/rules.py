"""A grammar, indexed the way the engine walks it."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..core.errors import InputError
from ..core.kernels import record
from ..grammar import Grammar

LEFT, RIGHT, ONLY = 0, 1, 2  # which child of a rule an item is
MAX_CHILD_PAIRS = 2**27

RULE = record([("logp", "f8"), ("parent", "i4")])
# The rules with the same children and the same parent label, most probable first.
RUN = record([("best", "f4"), ("label", "i4"), ("first", "i4"), ("count", "i4"), ("last", "?")])


class RuleIndex(NamedTuple):
    rules: np.ndarray  # RULE
    runs: np.ndarray  # RUN; those with the same children are adjacent, and the final one is `last`
    # int32 (3, symbols). For LEFT and RIGHT, where the symbol's row of `pairs` begins; for ONLY,
    # its first run. -1 if it is never such a child.
    row: np.ndarray
    column: np.ndarray  # int32 (2, symbols): its place in the rows of its siblings
    pairs: np.ndarray  # int32: the first run of a pair of children, or -1
    label_of: np.ndarray  # int32 (symbols,)
    first_symbol: np.ndarray  # int32 (labels + 1,)
    # float32 (1 + 2 * (labels + 1), symbols): log p(symbol), then the same given each previous
    # tag, then given each next tag.
    context: np.ndarray
    start: int
    root: int  # the start symbol's label if it is of use only over the whole sentence, or else -1
    phrase_count: int


_indexes: WeakKeyDictionary[Grammar, RuleIndex] = WeakKeyDictionary()


def rule_index(grammar: Grammar) -> RuleIndex:
    """The index of a grammar, built once and shared by all its users."""
    if grammar not in _indexes:
        _indexes[grammar] = _build(grammar)
    return _indexes[grammar]


def _build(grammar: Grammar) -> RuleIndex:
    size = len(grammar.symbols)
    unary_count = len(grammar.unary)
    parent = np.concatenate([grammar.binary[:, 0], grammar.unary[:, 0]])
    left = np.concatenate([grammar.binary[:, 1], grammar.unary[:, 1]]).astype(np.int64)
    right = np.concatenate([grammar.binary[:, 2], np.full(unary_count, size)])
    logp = np.concatenate([grammar.binary_logp, grammar.unary_logp])
    children = left * (size + 1) + right
    order = np.lexsort((-logp, grammar.label_of[parent], children))
    parent, children, logp = parent[order], children[order], logp[order]

    rules = np.empty(len(order), RULE)
    rules["logp"], rules["parent"] = logp, parent
    label = grammar.label_of[parent]
    new_children = np.diff(children, prepend=-1) != 0
    first = np.flatnonzero(new_children | (np.diff(label, prepend=-1) != 0))
    runs = np.empty(len(first), RUN)
    runs["best"] = np.nextafter(logp[first].astype(np.float32), np.float32(np.inf))
    runs["label"], runs["first"] = label[first], first
    runs["count"] = np.diff(first, append=len(rules))
    runs["last"] = np.roll(new_children[first], -1)

    first_run = np.flatnonzero(new_children[first])
    left, right = np.divmod(children[first[first_run]], size + 1)
    is_unary = right == size
    row, column, pairs = _pair_tables(size, left[~is_unary], right[~is_unary], first_run[~is_unary])
    row[ONLY, left[is_unary]] = first_run[is_unary]
    root = int(grammar.label_of[grammar.start])
    is_root_a_child = (row[:, grammar.label_of == root] >= 0).any()
    return RuleIndex(
        rules,
        runs,
        row,
        column,
        pairs,
        np.array(grammar.label_of, np.int32),
        np.array(grammar.first_symbol, np.int32),
        _context(grammar),
        int(grammar.start),
        -1 if is_root_a_child else root,
        int(grammar.phrase_count),
    )


def _pair_tables(
    size: int, left: np.ndarray, right: np.ndarray, first_run: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    lefts, left_column = np.unique(left, return_inverse=True)
    rights, right_column = np.unique(right, return_inverse=True)
    if len(lefts) * len(rights) > MAX_CHILD_PAIRS:
        raise InputError(
            f"The grammar has {len(lefts):,} left and {len(rights):,} right children, and the "
            f"agenda indexes at most {MAX_CHILD_PAIRS:,} pairs. Use a smaller grammar."
        )
    table = np.full((len(lefts), len(rights)), -1, np.int32)
    table[left_column, right_column] = first_run
    row = np.full((3, size), -1, np.int32)
    row[LEFT, lefts] = np.arange(len(lefts)) * len(rights)
    row[RIGHT, rights] = table.size + np.arange(len(rights)) * len(lefts)
    column = np.full((2, size), -1, np.int32)
    column[LEFT, left], column[RIGHT, right] = left_column, right_column
    # The table is stored twice, so that either child reads one contiguous row.
    return row, column, np.concatenate([table.ravel(), table.T.ravel()])


def _context(grammar: Grammar) -> np.ndarray:
    prior = grammar.counts + 0.01
    prior /= prior.sum()
    counts = np.concatenate([grammar.counts_by_previous_tag, grammar.counts_by_next_tag])
    # Enough of the prior that no symbol is ruled out by a mispredicted tag.
    pseudo_count = 0.02 * counts.sum(axis=1, keepdims=True) + 10.0
    smoothed = counts + pseudo_count * prior
    smoothed /= smoothed.sum(axis=1, keepdims=True)
    return np.log(np.vstack([prior, smoothed])).astype(np.float32)
