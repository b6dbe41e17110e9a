"""Estimates of an item's outside score, for A* and as features of a priority.

The two bounds are exact outside scores of an easier problem, so they are consistent as well as
admissible, to within the rounding of float32.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..dp.sparse.device_tables import device_tables
from ..dp.sparse.forest import Sums
from ..dp.sparse.rules import Lexical, Rules, Words
from ..dp.sparse.semirings import LogSumExp, MaxPlus, SumProduct
from ..dp.sparse.sweep import SparseChart, Sweep, best_scores
from .hierarchy import rules_of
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

    def __init__(self, rules: Rules, tags: np.ndarray, device: str = "cpu") -> None:
        self._on_device = device_tables(rules, device, maximum=True)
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
            if self._on_device is None:
                outside = SparseChart(self._sweep, [words], [np.zeros(length)]).log_outside(0)
            else:
                outside = next(self._on_device([words]))[1].outside
            outside = outside[spans(length)]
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

    def __init__(self, grammar: Grammar, device: str = "cpu") -> None:
        self._contexts = Contexts(rules_of(grammar), grammar.lexicon.symbols, device)
        self._column_of = np.arange(len(grammar.symbols), dtype=np.int32)

    def __call__(self, sentences: Sequence[Axioms]) -> list[Bounds]:
        found = []
        for axioms in sentences:
            length = len(axioms.unigram)
            table = np.full((length, length + 1, len(self._column_of)), -np.inf, np.float32)
            table[spans(length)] = self._contexts.outside(axioms)
            found.append(_bounds(table, self._column_of))
        return found


class ProjectedBounds:
    """The sentence's Viterbi outside scores in the grammar of labels that errs on the high side."""

    def __init__(self, grammar: Grammar, device: str = "cpu") -> None:
        rules, self._merge = relax(rules_of(grammar), grammar.counts, grammar.label_of)
        self._sweep = Sweep(rules, MaxPlus(), np.float32)
        self._on_device = device_tables(rules, device, maximum=True)

    def __call__(self, sentences: Sequence[Axioms]) -> list[Bounds]:
        coarse, found = [self._merge.words(axioms) for axioms in sentences], {}
        if self._on_device is not None:
            found = {k: (each.total, each.outside) for k, each in self._on_device(coarse)}
        for group in self._sweep.groups([] if found else [len(a.unigram) for a in sentences]):
            chart = SparseChart(
                self._sweep, [coarse[k] for k in group], [best_scores(coarse[k]) for k in group]
            )
            found |= {
                k: (chart.root(lane), chart.log_outside(lane)) for lane, k in enumerate(group)
            }
        return [_if_parsable(*found[k], self._merge.image) for k in range(len(sentences))]


class Posteriors:
    """The log posterior of each labelled span in the grammar of plain labels. Not a bound.

    As a feature it has the unigram score of the words outside added, which the engine takes off.
    """

    def __init__(self, grammar: Grammar, device: str = "cpu") -> None:
        self.rules, self._merge = average(rules_of(grammar), grammar.counts, grammar.label_of)
        self._sweep = Sweep(self.rules, SumProduct(negligible=1e-3), np.float64)
        self._log_sweep = Sweep(self.rules, LogSumExp(negligible=-7.0), np.float64)
        self._on_device = device_tables(self.rules, device, False)

    def __call__(self, sentences: Sequence[Axioms]) -> list[Bounds]:
        found = {}
        for index, sums in self.sums(sentences):
            before = np.concatenate([[0.0], np.cumsum(sentences[index].unigram)])
            around = before[:-1, None, None] + before[-1] - before[:, None]
            table = sums.log_posteriors(self.rules.longest) + around
            found[index] = _if_parsable(sums.total, table, self._merge.image)
        return [found[index] for index in range(len(sentences))]

    def sums(self, sentences: Sequence[Axioms]) -> Iterator[tuple[int, Sums]]:
        """Each sentence's index, and its inside and outside weights."""
        coarse = [self._merge.words(axioms) for axioms in sentences]
        if self._on_device is not None:
            yield from (
                (k, Sums.of_tables(tables, coarse[k])) for k, tables in self._on_device(coarse)
            )
            return
        # A word's unigram probability is close to what it costs a parse.
        shifts = [np.maximum(axioms.unigram, -100.0) for axioms in sentences]
        for group in self._sweep.groups([len(shift) for shift in shifts]):
            shared = SparseChart(
                self._sweep, [coarse[k] for k in group], [shifts[k] for k in group]
            )
            for lane, k in enumerate(group):
                if 1e-120 < shared.root(lane) < 1e120:
                    yield k, Sums.of_chart(shared, lane)
                else:
                    yield (
                        k,
                        Sums.of_chart(SparseChart(self._log_sweep, [coarse[k]], [shifts[k]]), 0),
                    )


def _bounds(table: np.ndarray, column_of: np.ndarray) -> Bounds:
    return Bounds(table.reshape(-1, table.shape[2]).astype(np.float32, copy=False), column_of)


def _if_parsable(total: float, table: np.ndarray, column_of: np.ndarray) -> Bounds:
    """With no parse any table is a bound. Zeros rule nothing out, so a search finds fragments."""
    return _bounds(table if total > -np.inf else np.zeros(table.shape), column_of)
