"""Expected counts over latent symbols, and how splitting and merging change them."""

from typing import NamedTuple

import numpy as np

from ..lexicon import gather_runs, offsets_of

NOISE = 0.1  # breaks the symmetry between the halves of a split symbol


class Substates(NamedTuple):
    """A latent grammar in training. Symbols are numbered by base symbol, then substate."""

    # int32 (symbols,) for the base grammar and for each later cycle: the symbol's ancestor there
    lineage: tuple[np.ndarray, ...]
    base_rule: np.ndarray  # (rules,)
    rules: np.ndarray  # int32 (rules, 3): parent, left, right; right is -1 in a unary rule
    rule_counts: np.ndarray  # (rules,)
    pair_counts: np.ndarray  # (seen pairs of word and tag, most symbols of a tag)

    @property
    def base_of(self) -> np.ndarray:
        return self.lineage[0]


class PairColumns(NamedTuple):
    """Which symbol each cell of `pair_counts` belongs to."""

    label_of_base: np.ndarray
    pair_tag: np.ndarray

    def first_symbol(self, base_of: np.ndarray) -> np.ndarray:
        return offsets_of(np.bincount(self.label_of_base[base_of]))

    def cells(self, base_of: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The row, column and symbol of each cell in use."""
        first = self.first_symbol(base_of)
        offsets, symbols = gather_runs(first, self.pair_tag)
        rows = np.repeat(np.arange(len(self.pair_tag)), np.diff(offsets))
        return rows, symbols - first[self.pair_tag[rows]], symbols

    def table(
        self, base_of: np.ndarray, rows: np.ndarray, symbols: np.ndarray, counts: np.ndarray
    ) -> np.ndarray:
        first = self.first_symbol(base_of)
        table = np.zeros((len(self.pair_tag), np.diff(first)[self.pair_tag].max()))
        np.add.at(table, (rows, symbols - first[self.pair_tag[rows]]), counts)
        return table


def split(
    state: Substates, columns: PairColumns, start: int, rng: np.random.Generator
) -> Substates:
    """Halve every symbol but the base symbol `start`. Twins are neighbours."""
    halves = np.where(state.base_of == start, 1, 2)
    # One more run, which -1 selects, leaves a unary rule's right child absent.
    runs = offsets_of(np.append(halves, 1))
    parent = np.repeat(np.arange(len(halves)), halves)

    def divide(symbols: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, ...]:
        offsets, halved = gather_runs(runs, symbols % (len(halves) + 1))
        sizes = np.diff(offsets)
        source = np.repeat(np.arange(len(symbols)), sizes)
        return source, np.where(halved < len(parent), halved, -1), (counts / sizes)[source]

    def shake(counts: np.ndarray) -> np.ndarray:
        return counts * rng.uniform(1 - NOISE, 1 + NOISE, len(counts))

    base_rule, rules, counts = state.base_rule, state.rules, state.rule_counts
    for place in range(3):
        source, halved, counts = divide(rules[:, place], counts)
        base_rule, rules = base_rule[source], rules[source]
        rules[:, place] = halved
    lineage = (*(level[parent] for level in state.lineage), np.arange(len(parent), dtype=np.int32))
    rows, cells, symbols = columns.cells(state.base_of)
    source, symbols, lexical = divide(symbols, state.pair_counts[rows, cells])
    pair_counts = columns.table(lineage[0], rows[source], symbols, shake(lexical))
    return Substates(lineage, base_rule, rules, shake(counts), pair_counts)


def first_twins(state: Substates) -> np.ndarray:
    """The first of each two symbols that the last split made."""
    return np.flatnonzero(np.diff(state.lineage[-2]) == 0)


def merge(state: Substates, columns: PairColumns, twins: np.ndarray) -> Substates:
    """Join each of `twins` with the symbol after it. Rules may then be listed more than once."""
    kept = np.ones(len(state.base_of), bool)
    kept[twins + 1] = False
    merged = (np.cumsum(kept) - 1).astype(np.int32)
    lineage = (*(level[kept] for level in state.lineage[:-1]), merged[kept])
    rows, cells, symbols = columns.cells(state.base_of)
    pair_counts = columns.table(lineage[0], rows, merged[symbols], state.pair_counts[rows, cells])
    rules = np.where(state.rules < 0, state.rules, merged[state.rules])
    return Substates(lineage, state.base_rule, rules, state.rule_counts, pair_counts)
