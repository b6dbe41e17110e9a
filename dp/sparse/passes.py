"""The inside and outside recurrences of a sparse grammar, once for every semiring.

A vector's lanes are spans of one width, so each rule is applied to many spans at a time whatever
the grammar's shape. `group` sentences are interleaved to keep the lanes full: sentence s has the
item (symbol, start, width) at ``base[symbol] + row[width] + start * group + s``. The splits of a
span are summed for each pair of children first, so the rules are walked once for each span.
"""

from typing import NamedTuple

import numpy as np

from ...core.kernels import inline_kernel, kernel
from ...core.simd.vectors import above, blend, count_above, lane_count, load, splat, store
from .rules import Fanout
from .semirings import Semiring, accumulate, plus, times

MAX_UNARY_ROUNDS = 1_000_000


class Symbols(NamedTuple):
    """Some symbols. The first `wide` of them can cover more than one word."""

    listed: np.ndarray  # uint32
    wide: int


class Unary(NamedTuple):
    """The unary rules, in one direction."""

    sources: Symbols
    rules: Fanout


class Runs(NamedTuple):
    """The binary rules. A run is the pairs of children that share one child, the *anchor*."""

    wide: int  # the runs after this many cover two words only
    anchor: np.ndarray  # uint32 (runs,)
    on_left: np.ndarray  # bool (runs,), where the anchor stands
    longest: np.ndarray  # (runs, 2), bounds on the words that the two children cover
    first_pair: np.ndarray  # uint32 (runs + 1,)
    other: np.ndarray  # uint32 (pairs,)
    first_entry: np.ndarray  # uint32 (runs + 1,)
    pair_slot: np.ndarray  # uint32 (entries,), an offset in `Scratch.joined`
    parent_slot: np.ndarray  # uint32 (entries,), an offset in `Scratch.pending`
    weight: np.ndarray  # (entries,)


class Layout(NamedTuple):
    length: int  # of the longest sentence
    group: int
    # int64 (symbols,). A symbol has every row if it is wide, else the first; then a spare vector.
    base: np.ndarray
    row: np.ndarray  # int64 (length + 2,)


class Scratch(NamedTuple):
    """Vectors over the spans in hand. They hold zeros between uses."""

    pending: np.ndarray  # for each symbol, weight that has yet to pass through the unary rules
    total: np.ndarray  # for each symbol
    joined: np.ndarray  # for each pair of a run, its inside weight
    around: np.ndarray  # and its outside weight


@inline_kernel
def _close(
    semiring: Semiring,
    unary: Unary,
    width: int,
    scratch: Scratch,
    mask: np.ndarray,
    base: np.ndarray,
    at: int,
) -> None:
    """Pass pending weight along every unary chain, adding to the totals what has been passed."""
    pending, total = scratch.pending, scratch.total
    sources, rules = unary
    lanes = lane_count(total)
    zero, negligible = splat(total, semiring.zero), splat(total, semiring.negligible)
    for _ in range(MAX_UNARY_ROUNDS):
        moved = False
        for index in range(len(sources.listed) if width == 1 else sources.wide):
            symbol = sources.listed[index]
            gain, before = load(pending, symbol * lanes), load(total, symbol * lanes)
            if len(mask):
                gain = times(semiring, gain, load(mask, base[symbol] + at))
            if not above(gain, times(semiring, before, negligible)):
                continue
            moved = True
            store(pending, symbol * lanes, zero)
            store(total, symbol * lanes, plus(semiring, gain, before))
            for entry in range(rules.first[symbol], rules.first[symbol + 1]):
                term = times(semiring, gain, splat(total, rules.weight[entry]))
                accumulate(semiring, pending, rules.target[entry] * lanes, term)
        if not moved:
            return
    raise ValueError("A cycle of unary rules weighs 1 or more, or too nearly 1 to be summed.")


@kernel
def fill_inside(
    semiring: Semiring,
    symbols: Symbols,
    runs: Runs,
    upward: Unary,
    layout: Layout,
    scratch: Scratch,
    mask: np.ndarray,
    leaves: np.ndarray,
    chart: np.ndarray,
    found: np.ndarray,
) -> None:
    """Fill `chart`, which holds zeros, from `leaves`; count items in `found`.

    `leaves` is (symbols, length * group + lanes).
    `mask` is empty, or laid out like the chart and holding the semiring's zero and one.
    """
    length, group, base, row = layout
    pending, total, joined, _ = scratch
    lanes = lane_count(chart)
    zero = splat(chart, semiring.zero)
    for width in range(1, length + 1):
        spans = (length - width + 1) * group
        for first in range(0, spans, lanes):
            live, at = spans - first, row[width] + first
            for symbol in range(len(base) if width == 1 else 0):
                store(pending, symbol * lanes, load(leaves, symbol * leaves.shape[1] + first))

            for run in range(len(runs.anchor) if width == 2 else runs.wide):
                pairs, any_split = runs.first_pair[run], False
                lowest = max(1, width - runs.longest[run, 1])
                for split in range(lowest, min(width - 1, runs.longest[run, 0]) + 1):
                    near, far = first + row[split], first + row[width - split] + split * group
                    if not runs.on_left[run]:
                        near, far = far, near
                    anchor = blend(live, load(chart, base[runs.anchor[run]] + near), zero)
                    if not above(anchor, zero):
                        continue
                    any_split = True
                    for pair in range(pairs, runs.first_pair[run + 1]):
                        term = times(semiring, anchor, load(chart, base[runs.other[pair]] + far))
                        accumulate(semiring, joined, (pair - pairs) * lanes, term)
                if not any_split:
                    continue
                for entry in range(runs.first_entry[run], runs.first_entry[run + 1]):
                    weight = splat(chart, runs.weight[entry])
                    term = times(semiring, load(joined, runs.pair_slot[entry]), weight)
                    accumulate(semiring, pending, runs.parent_slot[entry], term)
                for pair in range(runs.first_pair[run + 1] - pairs):
                    store(joined, pair * lanes, zero)

            _close(semiring, upward, width, scratch, mask, base, at)
            items = splat(chart, 0.0)
            for index in range(len(base) if width == 1 else symbols.wide):
                symbol = symbols.listed[index]
                weight = load(pending, symbol * lanes)
                if len(mask):
                    weight = times(semiring, weight, load(mask, base[symbol] + at))
                weight = plus(semiring, weight, load(total, symbol * lanes))
                # Spare lanes spill zeros over the next row, which is written later.
                store(chart, base[symbol] + at, weight)
                store(pending, symbol * lanes, zero)
                store(total, symbol * lanes, zero)
                items = count_above(items, weight, zero)
            store(total, 0, items)
            for lane in range(lanes):
                found[(first + lane) % group] += int(total[lane])
            store(total, 0, zero)


@kernel
def fill_outside(
    semiring: Semiring,
    symbols: Symbols,
    runs: Runs,
    downward: Unary,
    layout: Layout,
    scratch: Scratch,
    mask: np.ndarray,
    inside: np.ndarray,
    chart: np.ndarray,
    uses: np.ndarray,
) -> None:
    """Fill `chart`, which holds zeros but for the roots. Only the entries of items that have an
    inside weight are complete.

    `uses` is empty, or has a vector for each binary entry; its lanes gather the parent's outside
    weight times the children's inside weights.
    """
    length, group, base, row = layout
    pending, total, joined, around = scratch
    lanes = lane_count(chart)
    zero = splat(chart, semiring.zero)
    for width in range(length, 0, -1):
        count = len(base) if width == 1 else symbols.wide
        spans = (length - width + 1) * group
        for first in range(0, spans, lanes):
            live, at = spans - first, row[width] + first
            for index in range(count):
                symbol = symbols.listed[index]
                store(pending, symbol * lanes, blend(live, load(chart, base[symbol] + at), zero))
                store(total, symbol * lanes, zero)
            _close(semiring, downward, width, scratch, mask, base, at)
            for index in range(count):
                symbol = symbols.listed[index]
                weight, slot = load(pending, symbol * lanes), base[symbol] + at
                if len(mask):
                    weight = times(semiring, weight, load(mask, slot))
                weight = plus(semiring, weight, load(total, symbol * lanes))
                store(total, symbol * lanes, weight)
                store(chart, slot, blend(live, weight, load(chart, slot)))

            for run in range(len(runs.anchor) if width == 2 else runs.wide):
                pairs, any_split = runs.first_pair[run], False
                lowest = max(1, width - runs.longest[run, 1])
                for split in range(lowest, min(width - 1, runs.longest[run, 0]) + 1):
                    near, far = first + row[split], first + row[width - split] + split * group
                    if not runs.on_left[run]:
                        near, far = far, near
                    near += base[runs.anchor[run]]
                    anchor = blend(live, load(inside, near), zero)
                    if not above(anchor, zero):
                        continue
                    if not any_split:
                        for entry in range(runs.first_entry[run], runs.first_entry[run + 1]):
                            weight = splat(chart, runs.weight[entry])
                            term = times(semiring, load(total, runs.parent_slot[entry]), weight)
                            accumulate(semiring, around, runs.pair_slot[entry], term)
                        any_split = True
                    gathered = zero
                    for pair in range(pairs, runs.first_pair[run + 1]):
                        slot = base[runs.other[pair]] + far
                        weight, other = load(around, (pair - pairs) * lanes), load(inside, slot)
                        accumulate(semiring, chart, slot, times(semiring, weight, anchor))
                        gathered = plus(semiring, times(semiring, weight, other), gathered)
                        if len(uses):
                            term = times(semiring, anchor, other)
                            accumulate(semiring, joined, (pair - pairs) * lanes, term)
                    accumulate(semiring, chart, near, gathered)
                if not any_split:
                    continue
                if len(uses):
                    for entry in range(runs.first_entry[run], runs.first_entry[run + 1]):
                        weight = load(total, runs.parent_slot[entry])
                        term = times(semiring, load(joined, runs.pair_slot[entry]), weight)
                        accumulate(semiring, uses, entry * lanes, term)
                for pair in range(runs.first_pair[run + 1] - pairs):
                    store(joined, pair * lanes, zero)
                    store(around, pair * lanes, zero)
