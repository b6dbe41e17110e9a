"""Lazy k-best derivations (Huang and Chiang 2005) over a chart of Viterbi inside scores.

An item's edges are listed only once a derivation needs it. Derivations that differ in symbols but
not in labels are one tree, so each item keeps only the best of them.
"""

from typing import NamedTuple

import numpy as np

from ...core.kernels import inline_kernel, int64, kernel, record
from ...engine.features import score_span
from ...engine.spans import SpanTables

OUT_OF_ROOM = -1
_PRIME = 2**31 - 1

# An edge, and then a derivation once its children are known.
CANDIDATE = record(
    [
        ("score", "f8"),
        ("weight", "f8"),  # the edge's own part of the score
        ("logp", "f8"),  # the rule's
        ("logprob", "f8"),
        ("digest", "i8", (2,)),  # of the tree
        ("symbol", "i4", (2,)),  # of the children, or -1
        ("child", "i4", (2,)),  # their derivations, or -1
        ("branch", "i4", (2,)),  # in a skew heap
        ("split", "i4"),
        ("item", "i4"),
        ("next", "i4"),  # the item's next best derivation, or -1
    ]
)
ITEM = record(
    [
        ("least", "f8"),  # the lowest score that is worth a candidate
        ("symbol", "i4"),
        ("start", "i4"),
        ("end", "i4"),
        ("heap", "i4"),
        ("first", "i4"),  # derivations
        ("last", "i4"),
        ("pending", "i4"),  # a candidate whose successors are not yet on the heap
        ("is_closed", "?"),  # it has no more derivations, or is in the middle of finding one
    ]
)
CANDIDATES, ITEMS = range(2)


class RulesByParent(NamedTuple):
    first_group: np.ndarray  # int64 (symbols + 1,)
    groups: np.ndarray  # int64 (groups, 3): a left child, and the range of its rules
    right: np.ndarray  # int64 (rules,), -1 for a unary rule
    logp: np.ndarray
    label_of: np.ndarray
    order: np.ndarray  # the symbols; for `fill`, unary children come before their parents
    start: int
    phrase_count: int


class Inside(NamedTuple):
    row_of: np.ndarray  # int32 (n + 1, n + 1): a span's row of the next two, or -1
    scores: np.ndarray  # float32 (rows, symbols)
    span_scores: np.ndarray  # float32 (rows, labels), or no rows
    span_weight: float
    leaves: np.ndarray  # float64 (n, symbols), the words' log probabilities


class Scratch(NamedTuple):
    candidates: np.ndarray  # CANDIDATE
    items: np.ndarray  # ITEM; all of these are as long as the first
    stack: np.ndarray  # int32
    sizes: np.ndarray  # int64: the candidates and items in use
    nodes: np.ndarray  # int32 (room, 3): the trees, one after another
    node_scores: np.ndarray  # float32


@inline_kernel
def _add_edge(
    scratch: Scratch, score: float, own: float, logp: float, edge: tuple[int, int, int]
) -> None:
    index = scratch.sizes[CANDIDATES]
    scratch.sizes[CANDIDATES] += 1
    if index < len(scratch.candidates):
        new = scratch.candidates[index]
        new.score, new.weight, new.logp = score, own + logp, logp
        new.symbol[0], new.symbol[1], new.split = edge
        new.child[0] = new.child[1] = new.branch[0] = new.branch[1] = new.next = -1


@kernel
def _list_edges(
    rules: RulesByParent, inside: Inside, scratch: Scratch, item: tuple[int, int, int], least: float
) -> float:
    """Add the item's edges that score above `least` to the candidates. Returns the best score."""
    symbol, start, end = item
    row, none, own, best = inside.row_of[start, end], int64(-1), 0.0, -np.inf
    if len(inside.span_scores):
        own = inside.span_weight * inside.span_scores[row, rules.label_of[symbol]]
    if end == start + 1:
        best = own + inside.leaves[start, symbol]
        if best > least:
            _add_edge(scratch, best, own, inside.leaves[start, symbol], (none, none, end))
    for split in range(start + 1, end + 1):
        left_row, right_row = inside.row_of[start, split], inside.row_of[split, end]
        if left_row < 0 or (right_row < 0 and split < end):
            continue
        for group in range(rules.first_group[symbol], rules.first_group[symbol + 1]):
            left, first = rules.groups[group, 0], rules.groups[group, 1]
            base = own + inside.scores[left_row, left]
            if base == -np.inf or (rules.right[first] < 0) != (split == end):
                continue
            for rule in range(first, rules.groups[group, 2]):
                right, score = rules.right[rule], base + rules.logp[rule]
                if right >= 0:
                    score += inside.scores[right_row, right]
                best = max(best, score)
                if score > least:
                    _add_edge(scratch, score, own, rules.logp[rule], (left, right, split))
    return best


@kernel
def fill(
    rules: RulesByParent,
    inside: Inside,
    scratch: Scratch,
    spans: SpanTables,
    place: tuple[int, int],
    floor: float,
    hidden: np.ndarray,
) -> int:
    """Viterbi CKY over the labelled spans that score above `floor`. Returns the rows in use.

    `place` is the sentence's first boundary and first dense row in `spans`.
    """
    length, row = len(inside.leaves), 0
    for end in range(1, length + 1):
        for start in range(end - 1, -1, -1):
            if row == len(inside.scores):
                return OUT_OF_ROOM
            scores, labels = inside.span_scores[row], rules.phrase_count
            labels = len(scores) if end == start + 1 else labels
            dense_row = place[1] + start * (length + 1) + end
            ends = place[0] + start, place[0] + end
            if score_span(spans, ends[0], ends[1], dense_row, labels, hidden, scores)[1] <= floor:
                continue
            inside.row_of[start, end], top = row, -np.inf
            for symbol in range(len(rules.order)):
                inside.scores[row, symbol] = -np.inf
            for symbol in rules.order:
                if rules.label_of[symbol] < labels and scores[rules.label_of[symbol]] > floor:
                    best = _list_edges(rules, inside, scratch, (symbol, start, end), np.inf)
                    inside.scores[row, symbol], top = best, max(top, best)
            if top > -np.inf:
                row += 1
            else:
                inside.row_of[start, end] = -1
    return row


@kernel
def _merge(candidates: np.ndarray, one: int, other: int) -> int:
    """Join two skew heaps."""
    if one < 0 or other < 0:
        return max(one, other)
    if candidates[other].score > candidates[one].score:
        one, other = other, one
    top = one
    while other >= 0:
        branch = candidates[one].branch
        one = int64(branch[1])
        if one < 0 or candidates[other].score > candidates[one].score:
            one, other = other, one
        branch[1], branch[0] = branch[0], one
    return top


@kernel
def _visit(
    rules: RulesByParent,
    inside: Inside,
    scratch: Scratch,
    item_at: np.ndarray,
    key: tuple[int, int, int],
    margin: float,
) -> int:
    """An item's index. On the first visit, its edges go on its heap."""
    symbol, start, end = key
    row, sizes = inside.row_of[start, end], scratch.sizes
    if item_at[row, symbol] == 0:
        first, least = sizes[CANDIDATES], inside.scores[row, symbol] - margin
        _list_edges(rules, inside, scratch, key, least)
        if max(sizes[CANDIDATES], sizes[ITEMS]) >= len(scratch.items):
            return OUT_OF_ROOM
        item = scratch.items[sizes[ITEMS]]
        item.symbol, item.start, item.end, item.least = symbol, start, end, least
        item.heap = item.first = item.last = item.pending = -1
        item.is_closed = False
        for index in range(first, sizes[CANDIDATES]):
            scratch.candidates[index].item = sizes[ITEMS]
            item.heap = _merge(scratch.candidates, int64(item.heap), index)
        sizes[ITEMS] += 1
        item_at[row, symbol] = sizes[ITEMS]
    return item_at[row, symbol] - 1


@inline_kernel
def _push_successors(scratch: Scratch, index: int) -> int:
    """Offer the pending candidate with each child's next best derivation in turn.

    Returns an item that must first find another derivation, or -1 once it is done.
    """
    candidates, item = scratch.candidates, scratch.items[index]
    old = candidates[item.pending]
    # The left child moves on only beside the right one's best, so no pair is offered twice.
    right = old.child[1]
    low = 0 if right < 0 or scratch.items[candidates[right].item].first == right else 1
    high = int64(old.child[0] >= 0) + int64(right >= 0)
    for side in range(low, high):
        child = candidates[old.child[side]]
        if child.next < 0 and not scratch.items[child.item].is_closed:
            return child.item
    for side in range(low, high):
        child = candidates[old.child[side]]
        if child.next >= 0:
            score = old.score - child.score + candidates[child.next].score
            if score > item.least:
                at = scratch.sizes[CANDIDATES]
                scratch.sizes[CANDIDATES] += 1
                candidates[at] = old
                new = candidates[at]
                new.score, new.child[side] = score, child.next
                new.branch[0] = new.branch[1] = new.next = -1
                item.heap = _merge(candidates, int64(item.heap), at)
    item.pending = -1
    return -1


@inline_kernel
def _accept(scratch: Scratch, index: int, label: int) -> bool:
    """Make a candidate its item's next derivation, unless a better one has the same tree."""
    candidates = scratch.candidates
    new = candidates[index]
    item = scratch.items[new.item]
    new.score, new.logprob = new.weight, new.logp
    one = two = (int64(label) << 15 | new.split) % _PRIME
    for child in new.child:
        if child >= 0:
            below = candidates[child]
            new.score, new.logprob = new.score + below.score, new.logprob + below.logprob
            one, two = one + below.digest[0], two + below.digest[1]
        # Squaring keeps the digest from being linear in the nodes, whose order it would then lose.
        one, two = one % _PRIME, two % _PRIME
        one, two = (one * (one + 48271) + 1) % _PRIME, (two * (two + 1234567891) + 7) % _PRIME
    new.digest[0], new.digest[1], item.pending = one, two, index
    known = item.first
    while known >= 0:
        if candidates[known].digest[0] == one and candidates[known].digest[1] == two:
            return False
        known = candidates[known].next
    if item.first < 0:
        item.first = index
    else:
        candidates[item.last].next = index
    item.last = index
    return True


@inline_kernel
def _advance(
    rules: RulesByParent, inside: Inside, scratch: Scratch, item_at: np.ndarray, margin: float
) -> bool:
    """Give the root, item 0, one more derivation if it has one. False if out of room."""
    candidates, items, stack = scratch.candidates, scratch.items, scratch.stack
    stack[0], depth = 0, 1
    while depth:
        if scratch.sizes[CANDIDATES] + 2 > len(candidates):
            return False
        index = int64(stack[depth - 1])
        item = items[index]
        item.is_closed = True
        wanted = int64(_push_successors(scratch, index)) if item.pending >= 0 else int64(-1)
        if wanted < 0 and item.heap < 0:
            depth -= 1
        elif wanted < 0:
            at, is_whole = int64(item.heap), True
            top = candidates[at]
            for side in range(2):
                if top.symbol[side] >= 0 and top.child[side] < 0:
                    start, end = (top.split, item.end) if side else (item.start, top.split)
                    key = int64(top.symbol[side]), int64(start), int64(end)
                    child = _visit(rules, inside, scratch, item_at, key, margin)
                    if child == OUT_OF_ROOM:
                        return False
                    top.child[side] = items[child].first
                    if top.child[side] < 0:
                        is_whole = False
                        wanted = wanted if items[child].is_closed else child
            if wanted < 0:
                item.heap = _merge(candidates, int64(top.branch[0]), int64(top.branch[1]))
                if is_whole and _accept(scratch, at, rules.label_of[item.symbol]):
                    item.is_closed = False
                    depth -= 1
        if wanted >= 0:
            stack[depth] = wanted
            depth += 1
    return True


@kernel
def best_trees(
    rules: RulesByParent,
    inside: Inside,
    scratch: Scratch,
    item_at: np.ndarray,
    margin: float,
    out: np.ndarray,
) -> int:
    """Find as many trees within `margin` of the best as `out` has rows. Returns their number.

    Args:
        item_at: int32 zeros, in the shape of `inside.scores`.
        out: float64 (k, 3). Gets each tree's score, its log probability, and where its rows of
            `scratch.nodes` end.
    """
    scratch.sizes[CANDIDATES] = scratch.sizes[ITEMS] = 0
    key = int64(rules.start), int64(0), int64(len(inside.leaves))
    if _visit(rules, inside, scratch, item_at, key, margin) == OUT_OF_ROOM:
        return OUT_OF_ROOM
    root, stack, row = scratch.items[0], scratch.stack, 0
    for rank in range(len(out)):
        if not _advance(rules, inside, scratch, item_at, margin):
            return OUT_OF_ROOM
        if root.is_closed:
            return rank
        stack[0], depth = root.last, 1
        while depth:
            if row + depth + 1 >= len(stack):
                return OUT_OF_ROOM
            depth -= 1
            node = scratch.candidates[stack[depth]]
            item = scratch.items[node.item]
            scratch.nodes[row, 0] = item.symbol
            scratch.nodes[row, 1], scratch.nodes[row, 2] = item.start, item.end
            if len(inside.span_scores):
                scores = inside.span_scores[inside.row_of[item.start, item.end]]
                scratch.node_scores[row] = scores[rules.label_of[item.symbol]]
            row += 1
            for side in (1, 0):
                if node.child[side] >= 0:
                    stack[depth] = node.child[side]
                    depth += 1
        tree = scratch.candidates[root.last]
        out[rank, 0], out[rank, 1], out[rank, 2] = tree.score, tree.logprob, row
    return len(out)
