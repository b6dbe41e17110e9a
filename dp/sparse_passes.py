"""The inside and outside recurrences of a sparse grammar, once for every semiring.

A vector's lanes are spans of one width, so each rule is applied to many spans at a time whatever
the grammar's shape. `group` sentences are interleaved to keep the lanes full: sentence s has the
item (symbol, start, width) at ``base[symbol] + row[width] + start * group + s``. The splits of a
span are summed for each pair of children first, so the rules are walked once for each span.
"""

from typing import NamedTuple

import numpy as np

from ..core.kernels import inline_kernel, kernel
from .sparse_lanes import (
    Semiring,
    above,
    blend,
    count_above,
    lane_count,
    load,
    plus,
    splat,
    store,
    times,
)
from .sparse_rules import Fanout

MAX_UNARY_ROUNDS = 1_000_000


class Tables(NamedTuple):
    """A grammar, its weights in the semiring's terms."""

    symbols: np.ndarray  # uint32, the wide ones first
    wide_symbols: int
    longest: np.ndarray  # (symbols,) a bound on the words that each covers
    pairs: np.ndarray  # uint32 (pairs, 2)
    wide_pairs: int
    binary: Fanout  # from pair to parent
    upward: Fanout  # unary, from child to parent
    downward: Fanout


class Layout(NamedTuple):
    length: int  # of the longest sentence
    group: int
    # int64 (symbols,). A symbol has every row if it is wide, else the first; then a spare vector.
    base: np.ndarray
    row: np.ndarray  # int64 (length + 2,)


class Scratch(NamedTuple):
    """A vector for each symbol, over the spans in hand."""

    pending: np.ndarray  # weight that has yet to pass through the unary rules
    total: np.ndarray


@inline_kernel
def _close(
    semiring: Semiring,
    unary: Fanout,
    symbols: np.ndarray,
    count: int,
    scratch: Scratch,
    mask: np.ndarray,
    base: np.ndarray,
    at: int,
) -> None:
    """Move the pending weight of ``symbols[:count]`` to their totals, along every unary chain."""
    pending, total = scratch
    lanes = lane_count(total)
    zero, negligible = splat(total, semiring.zero), splat(total, semiring.negligible)
    for _ in range(MAX_UNARY_ROUNDS):
        moved = False
        for index in range(count):
            symbol = symbols[index]
            gain, before = load(pending, symbol * lanes), load(total, symbol * lanes)
            if len(mask):
                gain = times(semiring, gain, load(mask, base[symbol] + at))
            if not above(gain, times(semiring, before, negligible)):
                continue
            store(pending, symbol * lanes, zero)
            store(total, symbol * lanes, plus(semiring, gain, before))
            for entry in range(unary.first[symbol], unary.first[symbol + 1]):
                slot = unary.target[entry] * lanes
                term = times(semiring, gain, splat(total, unary.weight[entry]))
                store(pending, slot, plus(semiring, term, load(pending, slot)))
                moved = True
        if not moved:
            return
    raise ValueError("A cycle of unary rules weighs 1 or more, or too nearly 1 to be summed.")


@kernel
def fill_inside(
    semiring: Semiring,
    tables: Tables,
    layout: Layout,
    scratch: Scratch,
    leaves: np.ndarray,
    mask: np.ndarray,
    chart: np.ndarray,
    found: np.ndarray,
) -> None:
    """Fill `chart` from `leaves` (symbols, length * group + lanes); count items in `found`.

    `mask` is empty, or laid out like the chart and holding the semiring's zero and one.
    """
    length, group, base, row = layout
    pending, total = scratch
    binary = tables.binary
    lanes = lane_count(chart)
    zero = splat(chart, semiring.zero)
    for symbol in range(1, len(base)):
        store(chart, base[symbol] - lanes, zero)
    store(chart, len(chart) - lanes, zero)
    for width in range(1, length + 1):
        count = len(base) if width == 1 else tables.wide_symbols
        pairs = 0 if width == 1 else len(tables.pairs) if width == 2 else tables.wide_pairs
        spans = (length - width + 1) * group
        for first in range(0, spans, lanes):
            live = spans - first
            for index in range(count):
                symbol = tables.symbols[index]
                leaf = load(leaves, symbol * leaves.shape[1] + first) if width == 1 else zero
                store(pending, symbol * lanes, leaf)
                store(total, symbol * lanes, zero)

            for pair in range(pairs):
                left, right = tables.pairs[pair, 0], tables.pairs[pair, 1]
                left_at, right_at = base[left] + first, base[right] + first
                joined = zero
                lowest = max(1, width - tables.longest[right])
                for split in range(lowest, min(width - 1, tables.longest[left]) + 1):
                    a = load(chart, left_at + row[np.uint32(split)])
                    b = load(chart, right_at + row[np.uint32(width - split)] + split * group)
                    joined = plus(semiring, times(semiring, a, b), joined)
                joined = blend(live, joined, zero)
                if not above(joined, zero):
                    continue
                for entry in range(binary.first[pair], binary.first[pair + 1]):
                    slot = binary.target[entry] * lanes
                    term = times(semiring, joined, splat(chart, binary.weight[entry]))
                    store(pending, slot, plus(semiring, term, load(pending, slot)))

            at = row[width] + first
            _close(semiring, tables.upward, tables.symbols, count, scratch, mask, base, at)
            items = splat(chart, 0.0)
            for index in range(count):
                symbol = tables.symbols[index]
                # Spare lanes spill zeros over the next row, which is written later.
                store(chart, base[symbol] + at, load(total, symbol * lanes))
                items = count_above(items, load(total, symbol * lanes), zero)
            store(total, 0, items)
            for lane in range(lanes):
                found[(first + lane) % group] += int(total[lane])


@kernel
def fill_outside(
    semiring: Semiring,
    tables: Tables,
    layout: Layout,
    scratch: Scratch,
    mask: np.ndarray,
    inside: np.ndarray,
    chart: np.ndarray,
    uses: np.ndarray,
) -> None:
    """Fill `chart`, which holds zeros but for the roots.

    `uses` is empty, or has a vector for each binary entry; its lanes gather the parent's outside
    weight times the children's inside weights.
    """
    length, group, base, row = layout
    pending, total = scratch
    binary = tables.binary
    lanes = lane_count(chart)
    zero = splat(chart, semiring.zero)
    for width in range(length, 0, -1):
        count = len(base) if width == 1 else tables.wide_symbols
        pairs = 0 if width == 1 else len(tables.pairs) if width == 2 else tables.wide_pairs
        spans = (length - width + 1) * group
        for first in range(0, spans, lanes):
            live, at = spans - first, row[width] + first
            for index in range(count):
                symbol = tables.symbols[index]
                store(pending, symbol * lanes, blend(live, load(chart, base[symbol] + at), zero))
                store(total, symbol * lanes, zero)
            _close(semiring, tables.downward, tables.symbols, count, scratch, mask, base, at)
            for index in range(count):
                symbol = tables.symbols[index]
                slot = base[symbol] + at
                store(chart, slot, blend(live, load(total, symbol * lanes), load(chart, slot)))

            for pair in range(pairs):
                around = zero
                for entry in range(binary.first[pair], binary.first[pair + 1]):
                    parent = load(total, binary.target[entry] * lanes)
                    term = times(semiring, parent, splat(chart, binary.weight[entry]))
                    around = plus(semiring, term, around)
                if not above(around, zero):
                    continue
                left, right = tables.pairs[pair, 0], tables.pairs[pair, 1]
                joined = zero
                lowest = max(1, width - tables.longest[right])
                for split in range(lowest, min(width - 1, tables.longest[left]) + 1):
                    left_at = base[left] + first + row[np.uint32(split)]
                    right_at = base[right] + first + row[np.uint32(width - split)] + split * group
                    a, b = load(inside, left_at), load(inside, right_at)
                    term = times(semiring, around, b)
                    store(chart, left_at, plus(semiring, term, load(chart, left_at)))
                    term = times(semiring, around, a)
                    store(chart, right_at, plus(semiring, term, load(chart, right_at)))
                    joined = plus(semiring, times(semiring, a, b), joined)
                if len(uses):
                    for entry in range(binary.first[pair], binary.first[pair + 1]):
                        term = times(semiring, joined, load(total, binary.target[entry] * lanes))
                        store(uses, entry * lanes, plus(semiring, term, load(uses, entry * lanes)))
