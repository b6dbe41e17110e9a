"""Estimates of an item's outside score, for A* and as features of a priority.

The two bounds are exact outside scores of an easier problem, so they are consistent as well as
admissible, to within the rounding of float32.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..dp.sparse_lanes import LogSumExp, MaxPlus, SumProduct
from ..dp.sparse_rules import Lexical, Rules, Words
from ..dp.sparse_sweep import Chart, Sweep, best_scores
from .hierarchy import coarse_image, rules_of
from .lexicon import Axioms
from .pcfg import Grammar
from .projection import average, relax

_CACHED_LENGTH = 48


class Bounds(NamedTuple):
    # float32 (n * (n + 1), columns); row i * (n + 1) + j is words[i:j]. -inf: in no full parse.
    table: np.ndarray
    column_of: np.ndarray  # int32 (symbols,)


class Contexts:
    """Outside scores when every word is a wildcard: the SX estimate of Klein and Manning (2003).

    A wildcard can be any of the `tags` for free. Each word then adds its best lexical score.
    """

    def __init__(self, rules: Rules, tags: np.ndarray) -> None:
        self._sweep = Sweep(rules, MaxPlus(), np.float32)
        self._wildcard = np.full(rules.symbols, -np.inf)
        self._wildcard[tags] = 0.0
        self._by_length: dict[int, np.ndarray] = {}

    def outside(self, words: Lexical, shift: np.ndarray | float = 0.0) -> np.ndarray:
        """float32 (spans, symbols), with rows as in `spans`, and `shift` taken from each word."""
        length = len(words.offsets) - 1
        before = np.concatenate([[0.0], np.cumsum(best_scores(words) - shift)])
        starts, ends = spans(length)
        lexical = before[starts] + before[-1] - before[ends]
        return self._wildcard_outside(length) + lexical[:, None].astype(np.float32)

    def _wildcard_outside(self, length: int) -> np.ndarray:
        if (outside := self._by_length.get(length)) is None:
            words = Words.from_scores(np.tile(self._wildcard, (length, 1)))
            outside = Chart(self._sweep, [words], [np.zeros(length)]).log_outside(0)[spans(length)]
            if length <= _CACHED_LENGTH:
                self._by_length[length] = outside
        return outside


def spans(length: int) -> tuple[np.ndarray, np.ndarray]:
    """Starts and ends, such that words[i:j] is number j * (j - 1) / 2 + i."""
    ends, starts = np.tril_indices(length + 1, -1)
    return starts, ends


class ContextBounds:
    """A bound from the symbol, the number of words on each side and their best lexical scores.

    The table for a length is computed when a sentence first needs it.
    """

    def __init__(self, grammar: Grammar) -> None:
        self._contexts = Contexts(rules_of(grammar), grammar.lexicon.symbols)
        self._column_of = np.arange(len(grammar.symbols), dtype=np.int32)

    def bounds(self, axioms: Axioms) -> Bounds:
        length = len(axioms.unigram)
        table = np.full((length, length + 1, len(self._column_of)), -np.inf, np.float32)
        table[spans(length)] = self._contexts.outside(axioms)
        return _bounds(table, self._column_of)


class ProjectedBounds:
    """The sentence's Viterbi outside scores in a coarser grammar that errs on the high side.

    Args:
        level: 0 for the plain labels, or the number of a latent grammar's split-merge cycle.
    """

    def __init__(self, grammar: Grammar, level: int = 0) -> None:
        rules, self._merge = relax(rules_of(grammar), grammar.counts, coarse_image(grammar, level))
        self._sweep = Sweep(rules, MaxPlus(), np.float32)

    def bounds(self, axioms: Axioms) -> Bounds:
        words = self._merge.words(axioms)
        chart = Chart(self._sweep, [words], [best_scores(words)])
        if chart.root(0) == -np.inf:
            return _unparsable(axioms, self._merge.image)
        return _bounds(chart.log_outside(0), self._merge.image)


class Posteriors:
    """The log posterior of each labelled span in the grammar of plain labels. Not a bound.

    `bounds` adds the unigram score of the words outside, which the feature takes off again.
    """

    def __init__(self, grammar: Grammar) -> None:
        rules, self.merge = average(rules_of(grammar), grammar.counts, grammar.label_of)
        self.sweep = Sweep(rules, SumProduct(negligible=1e-3), np.float64)
        self._log_sweep = Sweep(rules, LogSumExp(negligible=-7.0), np.float64)

    def bounds(self, axioms: Axioms) -> Bounds:
        chart, _ = self.charts([axioms])[0]
        if (total := chart.log_partition(0)) == -np.inf:
            return _unparsable(axioms, self.merge.image)
        before = np.concatenate([[0.0], np.cumsum(axioms.unigram)])
        around = before[:-1, None, None] + before[-1] - before[:, None]
        return _bounds(
            chart.log_inside(0) + chart.log_outside(0) - total + around, self.merge.image
        )

    def charts(self, group: Sequence[Axioms]) -> list[tuple[Chart, int]]:
        """Each sentence's chart, and its lane there."""
        sentences = [self.merge.words(axioms) for axioms in group]
        # A word's unigram probability is close to what it costs a parse.
        shifts = [np.maximum(axioms.unigram, -100.0) for axioms in group]
        shared = Chart(self.sweep, sentences, shifts)
        if all(1e-120 < shared.root(lane) < 1e120 for lane in range(len(group))):
            return [(shared, lane) for lane in range(len(group))]
        if len(group) > 1:
            return [self.charts([axioms])[0] for axioms in group]
        return [(Chart(self._log_sweep, sentences, shifts), 0)]


def _bounds(table: np.ndarray, column_of: np.ndarray) -> Bounds:
    return Bounds(table.reshape(-1, table.shape[2]).astype(np.float32, copy=False), column_of)


def _unparsable(axioms: Axioms, column_of: np.ndarray) -> Bounds:
    """Any table is a bound now. This one rules nothing out, so a search still finds fragments."""
    length = len(axioms.unigram)
    return _bounds(np.zeros((length, length + 1, column_of.max() + 1), np.float32), column_of)
