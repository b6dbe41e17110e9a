"""The E-step of latent-variable training: inside and outside scores over the given trees.

Every node knows its base symbol, so only substates are summed over. Scores are float32, and are
rescaled at each node: the largest inside score is 1, and inside times outside sums to 1.
"""

from typing import NamedTuple

import numpy as np

from ...core.kernels import float32, uint64, vector_kernel

# Floors keep products of three scores clear of denormal numbers, which are very slow.
MIN_WEIGHT = 1e-12
_MIN_INSIDE = float32(1e-10)
_MIN_SCALE = float32(1e-20)
_MIN_POSTERIOR = float32(1e-6)  # a substate less likely than this passes no counts down
_ZERO, _ONE = float32(0), float32(1)


class TrainingTrees(NamedTuple):
    """The training trees' nodes in pre-order. All are int32."""

    roots: np.ndarray  # (trees + 1,), each tree's first node
    base: np.ndarray  # (nodes,), the symbol before splitting
    arity: np.ndarray
    right: np.ndarray
    rule: np.ndarray  # the base rule; over a word, the pair of word and tag
    tag_before: np.ndarray
    tag_after: np.ndarray


class Weights(NamedTuple):
    """Each base rule is a matrix: a row for each parent substate, a column for a pair of children.

    Only the pairs still in use have columns, so rows are long, dense and quick to multiply.
    """

    first: np.ndarray  # int32 (base symbols + 1,), each one's first substate among all symbols
    block: np.ndarray  # int64 (base rules + 1,), where each matrix begins in `rules`
    columns: np.ndarray  # int64 (base rules + 1,), where its columns begin in `left` and `right`
    left: np.ndarray  # uint16 (columns,), a substate
    right: np.ndarray  # uint16 (columns,); 0 in a unary rule
    rules: np.ndarray  # float32, probabilities
    emission: np.ndarray  # float32 (seen pairs, most symbols of a tag)
    emission_column: np.ndarray  # int32 (base symbols,), of its first substate


class EStepBuffers(NamedTuple):
    inside: np.ndarray  # float32 (most nodes + 1, most substates); the last row is all ones
    outside: np.ndarray
    scale: np.ndarray  # float32 (most nodes,)
    products: np.ndarray  # float32 (most columns,)
    reaching: np.ndarray  # float32 (most columns,)


class Tallies(NamedTuple):
    """What is counted only at the end of a stage. With no rows, it is not counted."""

    share: np.ndarray  # float64 (symbols,), given: each symbol's part of its and its twin's count
    merge_loss: np.ndarray  # float64 (symbols,), at the first twin: log-likelihood lost by merging
    by_previous_tag: np.ndarray  # float64 (labels + 1, symbols)
    by_next_tag: np.ndarray


@vector_kernel
def expect(
    forest: TrainingTrees,
    trees: tuple[int, int],
    weights: Weights,
    space: EStepBuffers,
    gradient: np.ndarray,
    pair_counts: np.ndarray,
    tallies: Tallies,
) -> float:
    """Add up a range of trees, and return their log-likelihood.

    `gradient` times `weights.rules` is the rules' expected counts.
    """
    likelihood = 0.0
    for tree in range(*trees):
        root, size = forest.roots[tree], forest.roots[tree + 1] - forest.roots[tree]
        likelihood += _inside(forest, root, size, weights, space)
        _outside(forest, root, size, weights, space, gradient, pair_counts)
        if len(tallies.share):
            _tally(forest, root, size, weights.first, space, tallies)
    return likelihood


@vector_kernel
def _inside(
    forest: TrainingTrees, root: int, size: int, weights: Weights, space: EStepBuffers
) -> float:
    inside, products, rules = space.inside, space.products, weights.rules
    likelihood, pending = 0.0, 1.0
    for node in range(size - 1, -1, -1):
        base, rule = forest.base[root + node], forest.rule[root + node]
        states = uint64(weights.first[base + 1] - weights.first[base])
        largest = _MIN_SCALE
        if forest.arity[root + node] == 0:
            column = uint64(weights.emission_column[base])
            for state in range(states):
                inside[node, state] = weights.emission[rule, column + state]
                largest = max(largest, inside[node, state])
        else:
            right = forest.right[root + node] - root if forest.arity[root + node] == 2 else -1
            # Unsigned indices spare Numba's test for negative ones, which stops vectorizing.
            first, row = uint64(weights.columns[rule]), uint64(weights.block[rule])
            width = uint64(weights.columns[rule + 1]) - first
            for column in range(width):
                products[column] = (
                    inside[node + 1, weights.left[first + column]]
                    * inside[right, weights.right[first + column]]
                )
            for state in range(states):
                total = _ZERO
                for column in range(width):
                    total += rules[row + column] * products[column]
                inside[node, state] = total
                largest = max(largest, total)
                row += width
        space.scale[node] = scale = _ONE / largest
        for state in range(states):
            inside[node, state] = max(inside[node, state] * scale, _MIN_INSIDE)
            space.outside[node, state] = _ZERO
        pending *= largest
        if pending < 1e-200:
            likelihood += np.log(pending)
            pending = 1.0
    return likelihood + np.log(pending)


@vector_kernel
def _outside(
    forest: TrainingTrees,
    root: int,
    size: int,
    weights: Weights,
    space: EStepBuffers,
    gradient: np.ndarray,
    pair_counts: np.ndarray,
) -> None:
    inside, outside, rules = space.inside, space.outside, weights.rules
    products, reaching = space.products, space.reaching
    outside[0, 0] = _ONE
    for node in range(size):
        base, rule = forest.base[root + node], forest.rule[root + node]
        states = uint64(weights.first[base + 1] - weights.first[base])
        if forest.arity[root + node] == 0:
            column = uint64(weights.emission_column[base])
            for state in range(states):
                pair_counts[rule, column + state] += inside[node, state] * outside[node, state]
            continue
        right = forest.right[root + node] - root if forest.arity[root + node] == 2 else -1
        first, row = uint64(weights.columns[rule]), uint64(weights.block[rule])
        width = uint64(weights.columns[rule + 1]) - first
        for column in range(width):
            products[column] = (
                inside[node + 1, weights.left[first + column]]
                * inside[right, weights.right[first + column]]
            )
            reaching[column] = _ZERO
        for state in range(states):
            if outside[node, state] * inside[node, state] > _MIN_POSTERIOR:
                above = outside[node, state] * space.scale[node]
                for column in range(width):
                    reaching[column] += above * rules[row + column]
                    gradient[row + column] += above * products[column]
            row += width
        for column in range(width):
            left_state, right_state = weights.left[first + column], weights.right[first + column]
            outside[node + 1, left_state] += reaching[column] * inside[right, right_state]
            outside[right, right_state] += reaching[column] * inside[node + 1, left_state]


@vector_kernel
def _tally(
    forest: TrainingTrees,
    root: int,
    size: int,
    first: np.ndarray,
    space: EStepBuffers,
    tallies: Tallies,
) -> None:
    for node in range(size):
        base = forest.base[root + node]
        inside, outside = space.inside[node], space.outside[node]
        total = 0.0
        for state in range(first[base + 1] - first[base]):
            posterior = inside[state] * outside[state]
            tallies.by_previous_tag[forest.tag_before[root + node], first[base] + state] += (
                posterior
            )
            tallies.by_next_tag[forest.tag_after[root + node], first[base] + state] += posterior
            total += posterior
        if total <= 0:
            continue
        for state in range(0, first[base + 1] - first[base] - 1, 2):
            symbol, twin = first[base] + state, state + 1
            apart = inside[state] * outside[state] + inside[twin] * outside[twin]
            merged = (
                tallies.share[symbol] * inside[state] + tallies.share[symbol + 1] * inside[twin]
            )
            change = (merged * (outside[state] + outside[twin]) - apart) / total
            tallies.merge_loss[symbol] -= np.log1p(max(change, 1e-9 - 1))
