"""Beam CKY: each span keeps only its best few items, by inside score plus the symbol's prior.

Such a chart is too sparse for the vectorized sweep, so this walks lists of items. Scores in the
kernel include the prior. A rule's weight makes the exchange from its children's to its parent's.
"""

from typing import NamedTuple

import numpy as np

from ...core.kernels import inline_kernel, kernel
from ...dp.sparse.rules import Fanout, fanout
from ...engine.chart import Decoded
from ...grammar.hierarchy import log_priors, rules_of
from ...grammar.lexicon import Axioms
from ...grammar.pcfg import Grammar
from .fragments import fragment_bonus, join_fragments


class _Tables(NamedTuple):
    start: int
    prior: np.ndarray  # float64 (symbols,)
    left_row: np.ndarray  # uint32 (symbols,); the sum of a row and a column indexes `pair_at`
    right_column: np.ndarray
    pair_at: np.ndarray  # uint32, 0 where no rule has these children
    binary: Fanout
    upward: Fanout


class _Items(NamedTuple):
    """Span (i, j) has the items ``first[i, j]:last[i, j]``, roughly the best first."""

    first: np.ndarray  # uint32 (n, n + 1)
    last: np.ndarray
    symbol: np.ndarray  # uint32
    score: np.ndarray  # float64
    children: np.ndarray  # int32 (items, 2), -1 for none
    span: np.ndarray  # int32 (items, 2)


class _Candidates(NamedTuple):
    """The pairs of children, or the symbols, that the span in hand could have."""

    listed: np.ndarray  # uint32
    score: np.ndarray  # float64, -inf if not listed
    children: np.ndarray  # int32 (candidates, 2)


@inline_kernel
def _offer(to: _Candidates, count: int, index: int, score: float, left: int, right: int) -> int:
    if score > to.score[index]:
        to.listed[count] = index
        count += to.score[index] == -np.inf
        to.score[index], to.children[index, 0], to.children[index, 1] = score, left, right
    return count


@inline_kernel
def _least_kept(symbols: _Candidates, count: int, beam: int, ranked: np.ndarray) -> float:
    """The score of the last of the best `beam` candidates."""
    if count < beam:
        return -np.inf
    for rank in range(beam):
        ranked[rank] = -np.inf
    for index in range(count):
        score, rank = symbols.score[symbols.listed[index]], beam - 1
        if score > ranked[rank]:
            while rank and ranked[rank - 1] < score:
                ranked[rank] = ranked[rank - 1]
                rank -= 1
            ranked[rank] = score
    return ranked[beam - 1]


@kernel
def _fill(
    tables: _Tables,
    axioms: Axioms,
    span_beam: int,
    items: _Items,
    pairs: _Candidates,
    symbols: _Candidates,
    ranked: np.ndarray,
) -> int:
    length = len(items.first)
    binary, upward = tables.binary, tables.upward
    size = 0
    for end in range(1, length + 1):
        for start in range(end - 1, -1, -1):
            beam = len(tables.prior) if end - start == length else span_beam
            count = joined = 0
            if end - start == 1:
                for entry in range(axioms.offsets[start], axioms.offsets[end]):
                    symbol = axioms.symbols[entry]
                    score = axioms.logp[entry] + tables.prior[symbol]
                    count = _offer(symbols, count, symbol, score, -1, -1)
            for split in range(start + 1, end):
                for left in range(items.first[start, split], items.last[start, split]):
                    row, left_score = tables.left_row[items.symbol[left]], items.score[left]
                    if row == 0:
                        continue
                    for right in range(items.first[split, end], items.last[split, end]):
                        pair = tables.pair_at[row + tables.right_column[items.symbol[right]]]
                        score = left_score + items.score[right]  # pair 0 holds +inf, so refuses it
                        joined = _offer(pairs, joined, pair, score, left, right)

            # Each pair's best rule sets a floor, which spares most of the others.
            floor = -np.inf
            for later in range(2):
                for index in range(joined):
                    pair = pairs.listed[index]
                    left, right = pairs.children[pair, 0], pairs.children[pair, 1]
                    stop = binary.first[pair + 1] if later else binary.first[pair] + 1
                    for entry in range(binary.first[pair] + later, stop):
                        score = pairs.score[pair] + binary.weight[entry]
                        if score < floor:
                            break
                        count = _offer(symbols, count, binary.target[entry], score, left, right)
                    if later:
                        pairs.score[pair] = -np.inf
                if not later:
                    floor = _least_kept(symbols, count, beam, ranked)

            items.first[start, end] = size
            for kept in range(beam):
                best, best_score, index = -1, -np.inf, kept
                while index < count:
                    score = symbols.score[symbols.listed[index]]
                    if score < floor:
                        symbols.score[symbols.listed[index]] = -np.inf
                        count -= 1
                        symbols.listed[index] = symbols.listed[count]
                        continue
                    if score > best_score:
                        best, best_score = index, score
                    index += 1
                if best < 0:
                    break
                symbol = symbols.listed[best]
                symbols.listed[best], symbols.listed[kept] = symbols.listed[kept], symbol
                symbols.score[symbol] = np.inf  # refuses later offers
                items.symbol[size], items.score[size] = symbol, best_score
                items.span[size, 0], items.span[size, 1] = start, end
                items.children[size, 0] = symbols.children[symbol, 0]
                items.children[size, 1] = symbols.children[symbol, 1]
                for entry in range(upward.first[symbol], upward.first[symbol + 1]):
                    score = best_score + upward.weight[entry]
                    if score < floor:
                        break
                    count = _offer(symbols, count, upward.target[entry], score, size, -1)
                size += 1
                if symbol == tables.start and end - start == length:
                    break
            items.last[start, end] = size
            for index in range(count):
                symbols.score[symbols.listed[index]] = -np.inf
    return size


class Beam:
    """See `Cky`, which offers this."""

    def __init__(self, grammar: Grammar, size: int) -> None:
        self.grammar = grammar
        self.size = min(size, len(grammar.symbols))
        self._bonus = fragment_bonus(grammar)
        rules, prior = rules_of(grammar), log_priors(grammar)
        places = np.zeros((2, rules.symbols), np.uint32)
        for side in range(2):
            used = np.unique(rules.pairs[:, side])
            places[side, used] = np.arange(1, len(used) + 1)
        places[0] *= places[1].max() + 1
        pair_at = np.zeros(int(places.max(1).sum()) + 1, np.uint32)
        self._pairs = len(rules.pairs) + 1
        pair_at[places[0, rules.pairs[:, 0]] + places[1, rules.pairs[:, 1]]] = range(1, self._pairs)
        binary = rules.binary_logp + prior[rules.binary] @ [1, -1, -1]
        unary = rules.unary_logp + prior[rules.unary] @ [1, -1]
        self._tables = _Tables(
            grammar.start,
            prior,
            places[0],
            places[1],
            pair_at,
            fanout(rules.pair_of + 1, self._pairs, rules.binary[:, 0], binary),
            fanout(rules.unary[:, 1], rules.symbols, rules.unary[:, 0], unary),
        )

    def decode(self, sentences: list[Axioms]) -> list[Decoded]:
        pairs, symbols = _candidates(self._pairs), _candidates(len(self._bonus))
        pairs.score[0] = np.inf
        return [self._decode(axioms, pairs, symbols) for axioms in sentences]

    def _decode(self, axioms: Axioms, pairs: _Candidates, symbols: _Candidates) -> Decoded:
        length, prior = len(axioms.unigram), self._tables.prior
        capacity = length * (length + 1) // 2 * self.size + len(prior)
        items = _Items(
            np.zeros((length, length + 1), np.uint32),
            np.zeros((length, length + 1), np.uint32),
            np.empty(capacity, np.uint32),
            np.empty(capacity),
            np.empty((capacity, 2), np.int32),
            np.empty((capacity, 2), np.int32),
        )
        size = _fill(self._tables, axioms, self.size, items, pairs, symbols, np.empty(len(prior)))
        start = self.grammar.start
        if size > items.first[0, length] and items.symbol[size - 1] == start:
            logprob = float(items.score[size - 1] - prior[start])
            return Decoded(_nodes(items, size - 1), logprob, size, size)

        scores = items.score[:size] + (self._bonus - prior)[items.symbol[:size]]
        best = np.full((length, length + 1), -np.inf)
        np.maximum.at(best, tuple(items.span[:size].T), scores)

        def nodes_of(start: int, end: int) -> np.ndarray:
            first = int(items.first[start, end])
            return _nodes(items, first + int(scores[first : items.last[start, end]].argmax()))

        return Decoded(join_fragments(self.grammar, axioms, best, nodes_of), -np.inf, size, size)


def _candidates(count: int) -> _Candidates:
    listed = np.empty(count + 1, np.uint32)
    return _Candidates(listed, np.full(count, -np.inf), np.empty((count, 2), np.int32))


def _nodes(items: _Items, root: int) -> np.ndarray:
    order, stack = [], [root]
    while stack:
        if (item := stack.pop()) >= 0:
            order.append(item)
            stack += items.children.item(item, 1), items.children.item(item, 0)
    return np.column_stack((items.symbol[order].astype(np.int32), items.span[order]))
