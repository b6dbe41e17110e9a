"""The agenda loop of hierarchical A*.

The symbols of all levels are numbered together, the coarsest level first and the finest last, so
one set of rules serves them all. An inside score is recorded as soon as it is derived, but its
item joins the agenda only once the outside item that bounds it has been popped.
"""

from typing import NamedTuple

import numpy as np

from ...core.kernels import float32, inline_kernel, int64, kernel, record, uint32
from ...core.simd.vectors import above, load, lowest_bit, splat
from ...dp.sparse.rules import Fanout
from ...dp.sparse.semirings import MaxPlus, fold, plus, times

LANES = 16
SIZE, PUSHES, POPS, FINEST_POPS = range(4)
FOUND, EXHAUSTED, OUT_OF_ROOM = range(3)
LEXICAL = -1

SYMBOL = record(
    [
        ("bound", np.uint32),  # the column of `Items.bound` that has its heuristic
        ("potential", np.float32),  # added to that
        ("root", np.uint32),  # the start symbol of its level
    ]
)


class Levels(NamedTuple):
    symbols: np.ndarray  # of `SYMBOL`
    first_finest: int  # symbols from here on have no outside items
    first_refinement: np.ndarray  # uint32 (first_finest + 1,), into `refinements`
    refinements: np.ndarray  # uint32
    upward: Fanout
    downward: Fanout
    expansions: Fanout  # from a parent to rows of `pairs`
    pairs: np.ndarray  # uint32 (pairs, 2)
    # Source 2a has the pairs where a is the left child, 2a + 1 the right. A row is the sibling, and
    # the range of the pair's windows. A window is a vector of weights, for consecutive parents.
    first_partner: np.ndarray  # uint32 (2 symbols + 1,)
    partners: np.ndarray  # uint32 (2 pairs, 3)
    window_parent: np.ndarray  # uint32 (windows,)
    window_weights: np.ndarray  # float32 (windows * LANES,), -inf where there is no rule


class Items(NamedTuple):
    """Tables have a row for each span, words[i:j] being row j * (j - 1) / 2 + i."""

    inside: np.ndarray  # float32 (spans, symbols), the best so far
    outside: np.ndarray  # float32 (spans, coarse symbols), the best so far
    bound: np.ndarray  # float32: the popped outside scores, then the coarsest level's heuristic
    # int32 (spans, finest symbols, 2): LEXICAL, a unary rule's row, or a lane among the windows;
    # then the split, which is 0 unless the rule is binary
    back: np.ndarray
    # int64 (2, n + 1, symbols, words): for the popped inside items that start (0) or end (1) at a
    # position, a bit for each position where they do the other
    reach: np.ndarray
    keys: np.ndarray  # float32, a binary heap
    entries: np.ndarray  # int64: start, end, symbol and whether it is an outside item
    counts: np.ndarray  # int64, indexed by SIZE and so on


@inline_kernel
def _row(start: int, end: int) -> int:
    return uint32((end * (end - 1) >> 1) + start)


@inline_kernel
def _push(
    keys: np.ndarray, entries: np.ndarray, counts: np.ndarray, key: float, entry: int
) -> None:
    slot = uint32(min(counts[SIZE], len(keys) - 1))
    counts[SIZE] += 1
    counts[PUSHES] += 1
    while slot:
        parent = uint32((slot - 1) >> 1)
        if keys[parent] >= key:
            break
        keys[slot], entries[slot] = keys[parent], entries[parent]
        slot = parent
    keys[slot], entries[slot] = key, entry


@inline_kernel
def _pop(keys: np.ndarray, entries: np.ndarray, counts: np.ndarray) -> int:
    counts[SIZE] -= 1
    size, top = counts[SIZE], entries[0]
    key, slot = keys[size], uint32(0)
    while 2 * slot + 1 < size:
        child = uint32(2 * slot + 1 + (keys[2 * slot + 2] > keys[2 * slot + 1]))
        if keys[child] <= key:
            break
        keys[slot], entries[slot] = keys[child], entries[child]
        slot = child
    keys[slot], entries[slot] = key, entries[size]
    return top


@inline_kernel
def _enqueue(symbols: np.ndarray, items: Items, symbol: int, start: int, end: int) -> None:
    row = _row(start, end)
    key = items.inside[row, symbol] + items.bound[row, symbols[symbol].bound]
    if key > -np.inf:
        entry = start << 48 | end << 32 | symbol << 1
        _push(items.keys, items.entries, items.counts, key + symbols[symbol].potential, entry)


@inline_kernel
def _popped(items: Items, symbol: int, start: int, end: int) -> int:
    return items.reach[0, start, symbol, end >> 6] >> (end & 63) & 1


@inline_kernel
def _improve(
    levels: Levels,
    items: Items,
    symbol: int,
    start: int,
    end: int,
    score: float,
    rule: int,
    split: int,
) -> None:
    # Only rounding could improve a popped item, and following it might close a unary cycle.
    if not _popped(items, symbol, start, end):
        row = _row(start, end)
        items.inside[row, symbol] = score
        if symbol >= levels.first_finest:
            finest = symbol - levels.first_finest
            items.back[row, finest, 0], items.back[row, finest, 1] = rule, split
        _enqueue(levels.symbols, items, symbol, start, end)


@inline_kernel
def _offer_outside(items: Items, symbol: int, start: int, end: int, score: float) -> None:
    row = _row(start, end)
    if score > items.outside[row, symbol]:
        items.outside[row, symbol] = score
        entry = start << 48 | end << 32 | symbol << 1 | 1
        _push(items.keys, items.entries, items.counts, score + items.inside[row, symbol], entry)


@kernel
def search(semiring: MaxPlus, levels: Levels, items: Items, leaves: np.ndarray) -> int:
    """Pop until the finest level's root is found. `leaves` has the words' symbols and positions."""
    inside, bound, reach, counts = items.inside, items.bound, items.reach, items.counts
    upward, downward, expansions = levels.upward, levels.downward, levels.expansions
    weights = levels.window_weights
    length, words = reach.shape[1] - 1, reach.shape[3]
    for leaf in range(len(leaves)):
        start = int64(leaves[leaf, 1])
        _enqueue(levels.symbols, items, int64(leaves[leaf, 0]), start, start + 1)

    while 0 < counts[SIZE] < len(items.keys):
        entry = _pop(items.keys, items.entries, counts)
        start, end, symbol = entry >> 48, entry >> 32 & 0xFFFF, entry >> 1 & 0x7FFFFFFF
        row = _row(start, end)

        if entry & 1:
            if bound[row, symbol] > -np.inf:
                continue
            counts[POPS] += 1
            score = bound[row, symbol] = items.outside[row, symbol]
            for index in range(
                levels.first_refinement[symbol], levels.first_refinement[symbol + 1]
            ):
                _enqueue(levels.symbols, items, int64(levels.refinements[index]), start, end)
            for index in range(downward.first[symbol], downward.first[symbol + 1]):
                child = int64(downward.target[index])
                if _popped(items, child, start, end):
                    _offer_outside(items, child, start, end, score + downward.weight[index])
            for word in range(start >> 6, (end >> 6) + 1):
                for index in range(expansions.first[symbol], expansions.first[symbol + 1]):
                    pair = expansions.target[index]
                    left, right = int64(levels.pairs[pair, 0]), int64(levels.pairs[pair, 1])
                    splits = reach[0, start, left, word] & reach[1, end, right, word]
                    while splits:
                        split = word << 6 | lowest_bit(splits)
                        splits &= splits - 1
                        around = score + expansions.weight[index]
                        to_left = around + inside[_row(split, end), right]
                        to_right = around + inside[_row(start, split), left]
                        _offer_outside(items, left, start, split, to_left)
                        _offer_outside(items, right, split, end, to_right)
            continue

        if _popped(items, symbol, start, end):
            continue
        reach[0, start, symbol, end >> 6] |= 1 << (end & 63)
        reach[1, end, symbol, start >> 6] |= 1 << (start & 63)
        coarse, root = symbol < levels.first_finest, int64(levels.symbols[symbol].root)
        counts[POPS] += 1
        counts[FINEST_POPS] += not coarse
        if symbol == root and end - start == length:
            if not coarse:
                return FOUND
            _offer_outside(items, symbol, start, end, float32(0))
        # Once a level has outside items, some may have been waiting for this one.
        late = coarse and _popped(items, root, 0, length) != 0
        score = inside[row, symbol]

        for index in range(upward.first[symbol], upward.first[symbol + 1]):
            parent, weight = int64(upward.target[index]), upward.weight[index]
            if score + weight > inside[row, parent]:
                rule = int64(upward.rule[index])
                _improve(levels, items, parent, start, end, score + weight, rule, int64(0))
            if late:
                _offer_outside(items, symbol, start, end, bound[row, parent] + weight)

        for side in range(2):
            split, source = start if side else end, 2 * symbol + side
            for word in range(words):
                for index in range(levels.first_partner[source], levels.first_partner[source + 1]):
                    sibling = levels.partners[index, 0]
                    others = reach[side, split, sibling, word]
                    while others:
                        other = word << 6 | lowest_bit(others)
                        others &= others - 1
                        low, high = (other, end) if side else (start, other)
                        near, far = min(split, other), max(split, other)
                        beside, top = inside[_row(near, far), sibling], _row(low, high)
                        joined, around = splat(weights, score + beside), splat(weights, -np.inf)
                        for window in range(levels.partners[index, 1], levels.partners[index, 2]):
                            first = levels.window_parent[window]
                            vector = load(weights, window * LANES)
                            if late:
                                waiting = load(bound, top * bound.shape[1] + first)
                                around = plus(semiring, times(semiring, waiting, vector), around)
                            known = load(inside, top * inside.shape[1] + first)
                            better = above(times(semiring, joined, vector), known)
                            while better:
                                lane = lowest_bit(better)
                                better &= better - 1
                                rule = window * LANES + lane
                                new = score + beside + weights[rule]
                                _improve(levels, items, first + lane, low, high, new, rule, split)
                        if late:
                            best = fold(semiring, around)
                            _offer_outside(items, symbol, start, end, best + beside)
                            _offer_outside(items, int64(sibling), near, far, best + score)
    return OUT_OF_ROOM if counts[SIZE] else EXHAUSTED
