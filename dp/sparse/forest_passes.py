"""Inside-outside and Viterbi on a pruned forest, over the symbols that refine its labels.

Weights are plain products, each divided by its node's scale so that none underflows.
"""

from typing import NamedTuple

import numpy as np

from ...core.kernels import inline_kernel, int64, kernel, record, uint64
from .forest import SAME, WORD, Forest
from .rules import Lexical, Rules, starts

RULE = record([("weight", "f8"), ("parent", "u2"), ("left", "u2"), ("right", "u4")])


class Refinement(NamedTuple):
    """A grammar's rules, grouped by the rule of labels that each refines."""

    first_symbol: np.ndarray  # (labels + 1,)
    first_rule: np.ndarray
    rules: np.ndarray  # RULE, with symbols counted from their label's first
    start: int

    @classmethod
    def of(cls, fine: Rules, coarse: Rules, label_of: np.ndarray) -> "Refinement":
        """`label_of` must not fall, and `coarse` must have its rules sorted."""
        first_symbol = starts(label_of, coarse.symbols).astype(np.int64)
        groups = []
        for own, theirs in ((fine.binary, coarse.binary), (fine.unary, coarse.unary)):
            shape = (coarse.symbols,) * own.shape[1]
            keys = [np.ravel_multi_index(tuple(rows.T), shape) for rows in (theirs, label_of[own])]
            groups.append(np.searchsorted(*keys))
        group = np.concatenate([groups[0], groups[1] + len(coarse.binary)])
        within = np.arange(fine.symbols) - first_symbol[label_of]
        symbols = np.vstack([within[fine.binary], np.pad(within[fine.unary], ((0, 0), (0, 1)))])
        rules = np.empty(len(group), RULE)
        rules["weight"] = np.exp(np.concatenate([fine.binary_logp, fine.unary_logp]))
        rules["parent"], rules["left"], rules["right"] = symbols.T
        first_rule = starts(group, len(coarse.binary) + len(coarse.unary))
        return cls(first_symbol, first_rule, rules[np.argsort(group, kind="stable")], fine.start)


class _Weights(NamedTuple):
    row: np.ndarray  # where each node's symbols begin; entry 0 of the rest is a missing child's 1
    inside: np.ndarray
    word_offsets: np.ndarray
    word_symbols: np.ndarray
    word_logp: np.ndarray


@inline_kernel
def _factor(forest: Forest, index: int) -> float:
    edge, nodes = forest.edges[index], forest.nodes
    right = nodes[edge.right].scale if edge.right >= 0 else 0.0
    return np.exp(nodes[edge.left].scale + right - nodes[edge.parent].scale)


@inline_kernel
def _rows(forest: Forest, weights: _Weights, index: int) -> tuple[int, int, int]:
    edge, row = forest.edges[index], weights.row
    right = row[edge.right] if edge.right >= 0 else uint64(0)
    return row[edge.parent], row[edge.left], right


@kernel
def _fill_inside(grammar: Refinement, forest: Forest, weights: _Weights, best: np.ndarray) -> None:
    """Sums, or maxima if `best` has room for the edge and rule behind each weight."""
    inside = weights.inside
    for index in range(len(forest.edges)):
        edge = forest.edges[index]
        node = forest.nodes[edge.parent]
        low, high = grammar.first_symbol[node.label], grammar.first_symbol[node.label + 1]
        parent, left, right = _rows(forest, weights, index)
        if edge.rule == WORD:
            for item in range(weights.word_offsets[node.start], weights.word_offsets[node.end]):
                if low <= weights.word_symbols[item] < high:
                    slot = parent + uint64(weights.word_symbols[item] - low)
                    inside[slot] = np.exp(weights.word_logp[item] - node.scale)
                    if len(best):
                        best[slot, 0] = index
            continue
        factor = _factor(forest, index)
        if edge.rule == SAME:
            for symbol in range(uint64(high - low)):
                slot, term = parent + symbol, factor * inside[left + symbol]
                if not len(best):
                    inside[slot] += term
                elif term > inside[slot]:
                    inside[slot], best[slot, 0] = term, index
            continue
        for at in range(grammar.first_rule[edge.rule], grammar.first_rule[edge.rule + 1]):
            rule = grammar.rules[at]
            slot = parent + rule.parent
            term = factor * rule.weight * inside[left + rule.left] * inside[right + rule.right]
            if not len(best):
                inside[slot] += term
            elif term > inside[slot]:
                inside[slot], best[slot, 0], best[slot, 1] = term, index, at


@kernel
def _fill_outside(
    grammar: Refinement, forest: Forest, weights: _Weights, outside: np.ndarray, uses: np.ndarray
) -> None:
    inside = weights.inside
    for index in range(len(forest.edges) - 1, -1, -1):
        edge = forest.edges[index]
        parent, left, right = _rows(forest, weights, index)
        size, total = weights.row[edge.parent + 1] - parent, 0.0
        if edge.rule == WORD:
            for symbol in range(size):
                total += outside[parent + symbol] * inside[parent + symbol]
        elif edge.rule == SAME:
            factor = _factor(forest, index)
            for symbol in range(size):
                outside[left + symbol] += factor * outside[parent + symbol]
                total += factor * outside[parent + symbol] * inside[left + symbol]
        else:
            factor = _factor(forest, index)
            for at in range(grammar.first_rule[edge.rule], grammar.first_rule[edge.rule + 1]):
                rule = grammar.rules[at]
                above = factor * rule.weight * outside[parent + rule.parent]
                to_left = above * inside[right + rule.right]
                outside[left + rule.left] += to_left
                outside[right + rule.right] += above * inside[left + rule.left]
                total += to_left * inside[left + rule.left]
        uses[index] = total


@kernel
def _read_best(
    grammar: Refinement,
    forest: Forest,
    row: np.ndarray,
    best: np.ndarray,
    stack: np.ndarray,
    out: np.ndarray,
) -> int:
    count, depth = 0, 1
    while depth:
        depth -= 1
        node, symbol = forest.nodes[stack[depth, 0]], stack[depth, 1]
        slot = int64(row[stack[depth, 0]]) + symbol
        edge = forest.edges[best[slot, 0]]
        if edge.rule == SAME:
            stack[depth, 0] = edge.left
            depth += 1
            continue
        out[count, 0] = grammar.first_symbol[node.label] + symbol
        out[count, 1], out[count, 2] = node.start, node.end
        count += 1
        if edge.rule != WORD:
            rule = grammar.rules[best[slot, 1]]
            if edge.right >= 0:
                stack[depth, 0], stack[depth, 1] = edge.right, rule.right
                depth += 1
            stack[depth, 0], stack[depth, 1] = edge.left, rule.left
            depth += 1
    return count


@kernel
def _mark_best_product(
    edges: np.ndarray, posteriors: np.ndarray, score: np.ndarray, best: np.ndarray, kept: np.ndarray
) -> None:
    for index in range(len(edges)):
        edge = edges[index]
        if posteriors[index] > 0:
            total = 0.0 if edge.rule == SAME else np.log(posteriors[index])
            total += score[edge.left] + score[edge.right]  # the last entry, a missing child's, is 0
            if total > score[edge.parent]:
                score[edge.parent], best[edge.parent] = total, index
    kept[best[len(best) - 1]] = True
    for index in range(len(edges) - 1, -1, -1):
        if kept[index]:
            for child in (edges[index].left, edges[index].right):
                if child >= 0:
                    kept[best[child]] = True


class Refined:
    """One sentence's forest under a grammar. `shift` is the one that the forest was built with."""

    def __init__(
        self, grammar: Refinement, forest: Forest, words: Lexical, shift: np.ndarray
    ) -> None:
        self._grammar, self._forest, self._shift = grammar, forest, shift
        sizes = np.diff(grammar.first_symbol)[forest.nodes["label"]]
        row = np.cumsum(np.concatenate([[1], sizes])).astype(np.uint64)
        logp = words.logp - np.repeat(shift, np.diff(words.offsets))
        self._weights = _Weights(row, np.zeros(row[-1]), words.offsets, words.symbols, logp)
        self._start = grammar.start - grammar.first_symbol[forest.nodes["label"][-1]]
        self._root = int(row[-2]) + self._start

    @property
    def items(self) -> int:
        """How many the last pass found."""
        return int(np.count_nonzero(self._weights.inside)) - 1

    def _inside(self, best: np.ndarray) -> float:
        self._weights.inside[:] = 0.0
        self._weights.inside[0] = 1.0
        _fill_inside(self._grammar, self._forest, self._weights, best)
        return float(self._weights.inside[self._root])

    def posteriors(self) -> np.ndarray | None:
        """Each edge's; None if the grammar has no derivation in the forest."""
        if not 0 < (total := self._inside(np.empty((0, 2), np.int32))) < np.inf:
            return None
        outside, uses = np.zeros(len(self._weights.inside)), np.empty(len(self._forest.edges))
        outside[self._root] = 1 / total
        _fill_outside(self._grammar, self._forest, self._weights, outside, uses)
        return uses

    def viterbi(self) -> tuple[np.ndarray, float] | None:
        """The best derivation's symbol, start and end rows in pre-order, and its log weight."""
        best, forest = np.empty((len(self._weights.inside), 2), np.int32), self._forest
        if not 0 < (weight := self._inside(best)) < np.inf:
            return None
        stack = np.empty((len(self._shift) + 1, 2), np.int64)
        stack[0] = len(forest.nodes) - 1, self._start
        out = np.empty((len(forest.nodes), 3), np.int32)
        count = _read_best(self._grammar, forest, self._weights.row, best, stack, out)
        return out[:count].copy(), float(
            np.log(weight) + forest.nodes["scale"][-1] + self._shift.sum()
        )


def best_product(forest: Forest, posteriors: np.ndarray) -> Forest:
    """The one tree whose rules have the greatest product of posteriors (Petrov and Klein 2007)."""
    score = np.append(np.full(len(forest.nodes), -np.inf), 0.0)
    best, kept = np.empty(len(forest.nodes), np.int64), np.zeros(len(forest.edges), bool)
    _mark_best_product(forest.edges, posteriors, score, best, kept)
    return Forest(forest.nodes, forest.edges[kept])
