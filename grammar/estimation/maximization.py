"""The M-step of latent-variable training: smoothed probabilities from expected counts."""

import numpy as np
from scipy.sparse import csr_array

from ..lexicon import offsets_of
from .emissions import SubstateShares
from .expectation import MIN_WEIGHT, Weights
from .substates import PairColumns, Substates

RULE_SMOOTHING = 0.01  # how far a substate's rules are drawn to the mean of its base symbol's
WORD_SMOOTHING = 0.02  # how far a word's substates are drawn to those of its tag
# Rules expected less often than this in the whole treebank are dropped between stages.
NEGLIGIBLE_COUNT = 1e-4


class LatentModel:
    """The counts of `Substates`, laid out as the E-step wants its weights."""

    def __init__(self, state: Substates, columns: PairColumns, shares: SubstateShares) -> None:
        self.lineage, self.pair_counts = state.lineage, state.pair_counts
        self.pair_columns, self._shares = columns, shares
        self.label_of = columns.label_of_base[state.base_of]
        self.first_symbol = columns.first_symbol(state.base_of)
        self._first = first = offsets_of(np.bincount(state.base_of))
        sizes = np.diff(first)
        substate = np.append(np.arange(first[-1]) - first[state.base_of], 0)
        parent, left, right = substate[state.rules].T

        most = int(sizes.max())
        keys, example, column = np.unique(
            (state.base_rule.astype(np.int64) * most + left) * most + right,
            return_index=True,
            return_inverse=True,
        )
        self._column_rule = keys // most**2
        self._children = state.rules[example, 1:]
        self._left, self._right = left[example].astype(np.uint16), right[example].astype(np.uint16)
        widths = np.bincount(self._column_rule)
        self._columns = np.append(0, np.cumsum(widths))
        parent_base = state.base_of[state.rules[example[self._columns[:-1]], 0]]
        self._block = np.append(0, np.cumsum(widths * sizes[parent_base]))

        # Each cell of each matrix: its parent symbol and its column.
        rule = np.repeat(np.arange(len(widths)), np.diff(self._block))
        row, place = np.divmod(np.arange(len(rule)) - self._block[rule], widths[rule])
        self._parent = first[parent_base[rule]] + row
        self._column = self._columns[rule] + place
        self._height = sizes[parent_base[self._column_rule]]
        rule = state.base_rule
        cell = self._block[rule] + parent * widths[rule] + column - self._columns[rule]
        self.rule_counts = np.bincount(cell, state.rule_counts, len(self._parent))

        pairs = np.arange(len(columns.pair_tag))
        shape = (len(self.first_symbol) - 1, len(pairs))
        self._sum_by_tag = csr_array((np.ones(len(pairs)), (columns.pair_tag, pairs)), shape)
        self._in_use = np.arange(state.pair_counts.shape[1]) < np.diff(self.first_symbol)[:, None]
        self._symbol_at = (self.first_symbol[:-1, None] + np.arange(self._in_use.shape[1]))[
            self._in_use
        ]

    def state(self) -> Substates:
        kept = self._frequent(self.rule_counts, NEGLIGIBLE_COUNT)
        base_rule = self._column_rule[self._column[kept]]
        counts = self.rule_counts[kept]
        return Substates(self.lineage, base_rule, self._rules(kept), counts, self.pair_counts)

    def frequent_rules(self, least: float) -> tuple[np.ndarray, np.ndarray]:
        """The rules whose smoothed count is at least `least`, and those counts."""
        _, counts = self.symbol_counts()
        expected = np.maximum(self.rule_probabilities(counts), MIN_WEIGHT) * counts[self._parent]
        kept = self._frequent(expected, least)
        return self._rules(kept), expected[kept]

    def _frequent(self, counts: np.ndarray, least: float) -> np.ndarray:
        """Each base rule and each parent keeps its best cells, however small they are."""
        of_rule = np.repeat(np.maximum.reduceat(counts, self._block[:-1]), np.diff(self._block))
        of_parent = np.zeros(len(self.label_of))
        np.maximum.at(of_parent, self._parent, counts)
        return np.flatnonzero(
            counts >= np.minimum(of_rule, of_parent[self._parent]).clip(max=least)
        )

    def _rules(self, cells: np.ndarray) -> np.ndarray:
        children = self._children[self._column[cells]]
        return np.column_stack((self._parent[cells], children)).astype(np.int32)

    def symbol_counts(self) -> tuple[np.ndarray, np.ndarray]:
        """How often each symbol is expected over a word, and how often in all."""
        lexical = np.zeros(len(self.label_of))
        lexical[self._symbol_at] = (self._sum_by_tag @ self.pair_counts)[self._in_use]
        return lexical, lexical + np.bincount(self._parent, self.rule_counts, len(lexical)) + 1e-30

    def rule_probabilities(self, counts: np.ndarray) -> np.ndarray:
        probability = self.rule_counts / counts[self._parent]
        mean = np.bincount(self._column, probability) / self._height
        probability *= 1 - RULE_SMOOTHING
        probability += (RULE_SMOOTHING * mean)[self._column]
        return probability

    def word_shares(self, *, seen_only: bool) -> np.ndarray:
        """p(symbol | entry, tag), as (pairs, most symbols of a tag)."""
        shares = self._shares(self.pair_counts, seen_only=seen_only)
        prior = self._sum_by_tag @ self.pair_counts
        prior *= WORD_SMOOTHING / (prior.sum(1, keepdims=True) + 1e-30)
        shares *= 1 - WORD_SMOOTHING
        shares += prior[self._shares.pairs.tag[: len(shares)]]
        return shares

    def weights(self) -> Weights:
        lexical, counts = self.symbol_counts()
        emission = self.word_shares(seen_only=True) * self._shares.pairs.seen[:, None]
        scale = self._sum_by_tag @ emission + 1e-30
        scale[self._in_use] = (lexical / counts)[self._symbol_at] / scale[self._in_use]
        emission *= scale[self.pair_columns.pair_tag]
        return Weights(
            self._first,
            self._block,
            self._columns,
            self._left,
            self._right,
            np.maximum(self.rule_probabilities(counts), MIN_WEIGHT).astype(np.float32),
            np.maximum(emission, MIN_WEIGHT).astype(np.float32),
            self._first[:-1] - self.first_symbol[self.pair_columns.label_of_base],
        )
