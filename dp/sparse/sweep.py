"""Exhaustive charts of a sparse grammar, for several sentences at a time."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...core.simd.vectors import VECTOR_BYTES, aligned_empty
from .passes import Layout, Runs, Scratch, Symbols, Unary, fill_inside, fill_outside
from .rules import Fanout, Lexical, Rules, starts
from .semirings import Semiring, SumProduct
from .trace import LEXICAL, Trace, trace_best

# Interleaving sentences fills the vectors, but pays only while their chart stays in the cache.
_GROUP_BYTES = 3 << 20
_SPANS_AT_ONCE = 1024


class Derivation(NamedTuple):
    """One tree, as its nodes and the rule that made each."""

    nodes: np.ndarray  # int32 (k, 3): symbol, start and end, in pre-order
    # int32 (k,): -1 for a word, else the row among the binary rules followed by the unary ones
    rules: np.ndarray
    logprob: float  # summed in float64


class Sweep:
    """A grammar made ready for one semiring and one precision."""

    def __init__(self, rules: Rules, semiring: Semiring, dtype: Any) -> None:
        self.rules = rules
        self.semiring = semiring
        self.dtype = np.dtype(dtype)
        self.lanes = VECTOR_BYTES // self.dtype.itemsize
        self.runs, self.entry_rules = _runs(rules, self.lanes, self.weights)
        self.longest_run = int(np.diff(self.runs.first_pair).max(initial=0))
        self.symbols = _wide_first(rules, np.ones(rules.symbols, bool))
        self.upward = self._unary(rules.parents_of_child)
        self.downward = self._unary(rules.children_of_parent)

    @cached_property
    def expansions(self) -> Fanout:
        return self._weighted(self.rules.pairs_of_parent)

    @cached_property
    def rule_logp(self) -> np.ndarray:
        """Indexed by `Derivation.rules`; a word counts for nothing."""
        return np.concatenate([self.rules.binary_logp, self.rules.unary_logp, [0.0]])

    def weights(self, logp: np.ndarray) -> np.ndarray:
        """Log weights in the semiring's terms."""
        with np.errstate(over="ignore"):
            weights = np.exp(logp) if isinstance(self.semiring, SumProduct) else logp
        return weights.astype(self.dtype)

    def logs(self, weights: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(weights) if isinstance(self.semiring, SumProduct) else weights

    def groups(self, lengths: Sequence[int]) -> Iterator[list[int]]:
        """The sentences' indices, in groups of like length that are best parsed together."""
        order = sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True)
        done = 0
        while done < len(order):
            longest = lengths[order[done]]
            size = self.symbols.wide * longest * (longest + 1) // 2 * self.dtype.itemsize
            room = min(self.lanes, max(1, _GROUP_BYTES // max(size, 1)))
            close = order[done : done + (1 << room.bit_length() - 1)]
            group = [index for index in close if 5 * lengths[index] >= 4 * longest - 5]
            done += len(group)
            yield group

    def _weighted(self, rules: Fanout) -> Fanout:
        return rules._replace(weight=self.weights(rules.weight))

    def _unary(self, rules: Fanout) -> Unary:
        return Unary(_wide_first(self.rules, np.diff(rules.first) > 0), self._weighted(rules))


def _wide_first(rules: Rules, chosen: np.ndarray) -> Symbols:
    wide, narrow = np.flatnonzero(chosen & rules.wide), np.flatnonzero(chosen & ~rules.wide)
    return Symbols(np.concatenate([wide, narrow]).astype(np.uint32), len(wide))


def _runs(
    rules: Rules, lanes: int, weights: Callable[[np.ndarray], np.ndarray]
) -> tuple[Runs, np.ndarray]:
    """The binary rules in runs, and the rule that each entry is."""
    left, right = rules.pairs.T.astype(np.int64)
    wide_left, wide_right = rules.wide[left], rules.wide[right]
    # A tag is the anchor if there is one, as it is often absent; else the side with longer runs.
    both = wide_left & wide_right
    on_left = np.where(both, len(set(left[both])) < len(set(right[both])), wide_right)
    anchor, other = np.where(on_left, left, right), np.where(on_left, right, left)
    keys = (2 * ~rules.wide[other] + on_left) * rules.symbols + anchor
    order = np.lexsort((other, keys))
    _, first, run_of = np.unique(keys[order], return_index=True, return_inverse=True)
    place = np.argsort(order)[rules.pair_of]
    run = run_of[place]
    # Shuffled within a run, so that neighbouring entries seldom wait on the same vector.
    entries = np.lexsort((np.random.default_rng(0).random(len(run)), run))
    lead = order[first]
    runs = Runs(
        int(rules.wide[other[lead]].sum()),
        anchor[lead].astype(np.uint32),
        on_left[lead],
        np.column_stack([rules.longest[left[lead]], rules.longest[right[lead]]]),
        starts(run_of, len(first)),
        other[order].astype(np.uint32),
        starts(run, len(first)),
        ((place - first[run]) * lanes)[entries].astype(np.uint32),
        (rules.binary[entries, 0] * lanes).astype(np.uint32),
        weights(rules.binary_logp[entries]),
    )
    return runs, entries


class SparseChart:
    """The inside weights of a group of sentences and, on demand, their outside weights.

    Args:
        sentences: each of one word or more. They are not checked.
        shifts: for each sentence, a log weight for each word to take out of its lexical items,
            which keeps the chart's entries near 1. Methods put it back unless they say otherwise.
        masks: for each sentence, bool (n, n + 1, symbols): which items are allowed.
    """

    def __init__(
        self,
        sweep: Sweep,
        sentences: Sequence[Lexical],
        shifts: Sequence[np.ndarray],
        masks: Sequence[np.ndarray] | None = None,
    ) -> None:
        self.sweep = sweep
        self.sentences = sentences
        self.shifts = shifts
        self.lengths = [len(words.offsets) - 1 for words in sentences]
        rules, zero, lanes = sweep.rules, sweep.semiring.zero, sweep.lanes
        length, group = max(self.lengths), len(sentences)
        row = np.zeros(length + 2, np.int64)
        row[2:] = np.cumsum(np.arange(length, 0, -1)) * group
        sizes = np.where(rules.wide, row[-1], row[2]) + lanes
        self.layout = Layout(length, group, np.cumsum(sizes) - sizes, row)
        self.inside = aligned_empty(int(sizes.sum()), dtype=sweep.dtype)
        self.inside.fill(zero)  # spare lanes read ahead, and even zero times a stray NaN is NaN

        self._leaves = np.full((rules.symbols, length * group + lanes), zero, sweep.dtype)
        self._positions = []
        for lane, (words, shift) in enumerate(zip(sentences, shifts, strict=True)):
            positions = np.repeat(np.arange(len(shift)), words.offsets[1:] - words.offsets[:-1])
            weights = sweep.weights(words.logp - shift[positions])
            self._leaves[words.symbols, positions * group + lane] = weights
            self._positions.append(positions)

        self._mask = np.full(len(self.inside) if masks else 0, zero, sweep.dtype)
        for lane, mask in enumerate(masks or ()):
            for lefts, rights, symbols, slots in self._cells(lane):
                allowed = mask[lefts, rights][:, symbols]
                self._mask[slots[allowed]] = sweep.semiring.one

        self.found = np.zeros(group, np.int64)  # how many items each sentence has
        fill_inside(*self._state(sweep.upward), self._leaves, self.inside, self.found)

    def _state(
        self, unary: Unary
    ) -> tuple[Semiring, Symbols, Runs, Unary, Layout, Scratch, np.ndarray]:
        """The arguments that both passes begin with."""
        sweep = self.sweep
        size = sweep.rules.symbols * sweep.lanes
        vectors = aligned_empty(2 * size + 2 * sweep.longest_run * sweep.lanes, dtype=sweep.dtype)
        vectors.fill(sweep.semiring.zero)
        scratch = Scratch(*vectors[: 2 * size].reshape(2, -1), *vectors[2 * size :].reshape(2, -1))
        return sweep.semiring, sweep.symbols, sweep.runs, unary, self.layout, scratch, self._mask

    @cached_property
    def outside(self) -> np.ndarray:
        return self._fill_outside(np.empty(0, self.sweep.dtype))

    def binary_uses(self) -> np.ndarray:
        """For a lone sentence, (rules, lanes) log weights that sum to all the uses of each binary
        rule. The shifts are not put back."""
        sweep = self.sweep
        uses = np.full(len(sweep.entry_rules) * sweep.lanes, sweep.semiring.zero, sweep.dtype)
        self.outside = self._fill_outside(uses)
        by_rule = sweep.logs(uses).reshape(-1, sweep.lanes)[np.argsort(sweep.entry_rules)]
        return by_rule + sweep.rules.binary_logp[:, None]

    def root(self, lane: int) -> float:
        """The start symbol's entry over the whole sentence, as it is stored."""
        slot = self._root_slot(lane)
        return self.sweep.semiring.zero if slot is None else float(self.inside[slot])

    def log_partition(self, lane: int) -> float:
        return float(self.sweep.logs(np.array(self.root(lane))) + self.shifts[lane].sum())

    def log_inside(self, lane: int) -> np.ndarray:
        """(n, n + 1, symbols)."""
        return self._dense(self.inside, lane, outside=False)

    def log_outside(self, lane: int) -> np.ndarray:
        """(n, n + 1, symbols); an item with no inside weight may have -inf, or too little."""
        return self._dense(self.outside, lane, outside=True)

    def best_by_span(self, lane: int, bonus: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(n, n + 1) twice: each span's best shifted log weight plus `bonus`, and its symbol."""
        length = self.lengths[lane]
        best = np.full((length, length + 1), -np.inf)
        symbol = np.zeros((length, length + 1), np.int32)
        for lefts, rights, symbols, slots in self._cells(lane):
            scores = self.sweep.logs(self.inside[slots]) + bonus[symbols]
            best[lefts, rights] = scores.max(1)
            symbol[lefts, rights] = symbols[scores.argmax(1)]
        return best, symbol

    def derivation(self, lane: int, symbol: int, start: int, end: int) -> Derivation:
        """The best derivation of an item that exists. The semiring must be `MaxPlus`."""
        sweep, rules = self.sweep, self.sweep.rules
        stack = np.empty((end - start + 1, 3), np.int32)
        chain = np.empty((rules.symbols, 3), np.int32)
        size, capacity = -1, end - start
        while size < 0:
            capacity *= 4
            trace = Trace(np.empty((capacity, 4), np.int32), stack, chain)
            stack[0] = symbol, start, end
            size = trace_best(
                rules.longest,
                sweep.downward.rules,
                rules.pairs,
                sweep.expansions,
                self.layout,
                self._leaves,
                self.inside,
                lane,
                trace,
                len(rules.binary),
            )
        nodes, used = trace.nodes[:size, :3].copy(), trace.nodes[:size, 3]
        words = self.sentences[lane]
        tags = np.full(self.lengths[lane], -1)
        tags[start:end] = nodes[used == LEXICAL, 0]
        lexical = words.logp[words.symbols == tags[self._positions[lane]]]
        return Derivation(nodes, used, float(sweep.rule_logp[used].sum() + lexical.sum()))

    def _root_slot(self, lane: int) -> int | None:
        rules, length = self.sweep.rules, self.lengths[lane]
        if length > rules.longest[rules.start]:
            return None
        return self.layout.base[rules.start] + self.layout.row[length] + lane

    def _fill_outside(self, uses: np.ndarray) -> np.ndarray:
        outside = aligned_empty(len(self.inside), dtype=self.sweep.dtype)
        outside.fill(self.sweep.semiring.zero)
        for lane in range(self.layout.group):
            if (slot := self._root_slot(lane)) is not None:
                outside[slot] = self.sweep.semiring.one
        fill_outside(*self._state(self.sweep.downward), self.inside, outside, uses)
        return outside

    def _cells(self, lane: int) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
        """A sentence's spans, some at a time: starts, ends, symbols and (spans, symbols) slots."""
        _, group, base, row = self.layout
        words, wide = np.arange(self.lengths[lane]), np.flatnonzero(self.sweep.rules.wide)
        yield words, words + 1, np.arange(len(base)), (words * group + lane)[:, None] + base
        all_lefts, all_rights = np.nonzero(words[:, None] < words)
        for first in range(0, len(all_lefts) if len(wide) else 0, _SPANS_AT_ONCE):
            chosen = slice(first, first + _SPANS_AT_ONCE)
            lefts, rights = all_lefts[chosen], all_rights[chosen] + 1
            slots = (row[rights - lefts] + lefts * group + lane)[:, None] + base[wide]
            yield lefts, rights, wide, slots

    def _dense(self, chart: np.ndarray, lane: int, outside: bool) -> np.ndarray:
        length = self.lengths[lane]
        dense = np.full((length, length + 1, self.sweep.rules.symbols), -np.inf, chart.dtype)
        before = np.concatenate([[0.0], np.cumsum(self.shifts[lane])])
        for lefts, rights, symbols, slots in self._cells(lane):
            shift = before[rights] - before[lefts]
            shift = before[-1] - shift if outside else shift
            logs = self.sweep.logs(chart[slots]) + shift[:, None]
            dense[lefts[:, None], rights[:, None], symbols] = logs
        return dense


def best_scores(words: Lexical) -> np.ndarray:
    """Each word's greatest lexical log weight, or 0 if it has none: a good shift."""
    best = np.maximum.reduceat(np.append(words.logp, -np.inf), words.offsets[:-1])
    return np.where((words.offsets[1:] > words.offsets[:-1]) & (best > -np.inf), best, 0.0)
