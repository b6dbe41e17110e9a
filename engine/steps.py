"""Push, pop and combine: the one engine behind the environments, the trainers and the parser.

The engine only logs pushes. An agenda (see `agenda`) takes them from the log and orders them.
"""

import numpy as np

from ..core.kernels import float32, inline_kernel, int32, int64, kernel, uint64
from .batch import Batch
from .chart import CELLS_FULL, ENTRIES_FULL, PUSHES_FULL, SLOTS_FULL, WAITING, Chart
from .constraints import UNMET, count_unmet, crosses_required, favour_required
from .features import context_rows, score_span, span_features, squash, unigram
from .rules import LEFT, ONLY, RIGHT, RuleIndex
from .thresholds import adapt_thresholds, set_thresholds
from .weights import (
    ACCUMULATE,
    BEAM,
    BELOW,
    BIAS,
    BOUND,
    FIRST_USER,
    FLOOR,
    INSIDE,
    MARGIN,
    NEXT_TAG,
    PREVIOUS_TAG,
    PRIOR,
    SPAN,
)

JOINING = -1.0


@inline_kernel
def span_base(chart: Chart, batch: Batch, weights: np.ndarray, start: int, end: int) -> float:
    """The part of a priority that depends on the span alone."""
    status = chart.status[0]
    span_features(batch, status.first, status.length, start, end, chart.scratch)
    covered = unigram(batch, status.first, start, end)
    # The unigram terms nearly cancel, so they are kept out of the single-precision scratch.
    base = weights[BIAS] + (weights[BIAS + 1] - weights[INSIDE]) * covered
    for feature in range(BIAS + 2, FIRST_USER):
        base += weights[feature] * chart.scratch[feature]
    if len(batch.bounds):
        base -= weights[BOUND] * (unigram(batch, status.first, 0, status.length) - covered)
    return base


@inline_kernel
def _cuts_a_piece(piece: np.ndarray, start: int, end: int) -> bool:
    return piece[end - 1] != piece[start] and (piece[start] != start or piece[end] != end)


@inline_kernel
def _cell(
    chart: Chart, rules: RuleIndex, batch: Batch, weights: np.ndarray, start: int, end: int
) -> int:
    """A span's cell, scored now if nothing has touched it yet; -1 if it cannot have one."""
    status = chart.status[0]
    at = start * (status.length + 1) + end
    if chart.cell_at[at] >= 0:
        return chart.cell_at[at]
    if status.is_joining and _cuts_a_piece(chart.piece, start, end):
        return -1
    if len(batch.required) and crosses_required(batch, status.first, start, end):
        return -1
    index = status.cells
    if index == len(chart.cells):
        status.full |= CELLS_FULL
        return -1
    status.cells += 1
    chart.cell_at[at] = index
    cell, blocks = chart.cells[index], chart.blocks[index]
    cell.at, cell.top, cell.top_push = at, -np.inf, -1
    cell.base, cell.slack = span_base(chart, batch, weights, start, end), 0.0
    count = len(blocks) if end - start == 1 else rules.phrase_count
    for label in range(count):
        blocks[label].first_slot = -1
    cell.on_offer, cell.best_score = score_span(
        batch.spans,
        status.first + start,
        status.first + end,
        batch.sentences[status.sentence].first_span + at,
        count,
        chart.scratch,
        chart.span_scores[index],
    )
    if len(batch.required):
        least = favour_required(batch, status.first + start, end, chart.span_scores[index])
        cell.best_score = max(cell.best_score, least)
    adapt_thresholds(chart, batch, weights, index, start, end)
    if status.is_joining and chart.piece[start] == start and chart.piece[end] == end:
        cell.slack = np.inf
    return index


@inline_kernel
def rate_block(
    chart: Chart, rules: RuleIndex, batch: Batch, weights: np.ndarray, cell: int, label: int
) -> None:
    """Set the heuristic of each of a label's symbols over a span, and the ceiling above them."""
    status, block = chart.status[0], chart.blocks[cell, label]
    at = chart.cells[cell].at
    start, end = divmod(at, int32(status.length + 1))
    low, high = rules.first_symbol[label], rules.first_symbol[label + 1]
    heuristic = chart.heuristic[block.first_slot : block.first_slot + high - low]
    previous, following = context_rows(rules, batch, status.first, start, end)
    prior = rules.context[0][low:high]
    before, after = rules.context[previous][low:high], rules.context[following][low:high]
    own = float32(weights[SPAN] * squash(chart.span_scores[cell, label]))
    row = batch.sentences[status.sentence].first_span + at
    for slot in range(len(batch.user_column)):
        own += float32(
            weights[FIRST_USER + slot] * batch.user_values[row, batch.user_column[slot, label]]
        )
    by_prior = float32(weights[PRIOR])
    by_before, by_after = float32(weights[PREVIOUS_TAG]), float32(weights[NEXT_TAG])
    for k in range(len(heuristic)):
        heuristic[k] = own + by_prior * prior[k] + by_before * before[k] + by_after * after[k]
    if len(batch.bounds) and weights[BOUND] != 0:
        bounds = batch.bounds[row]
        for k in range(len(heuristic)):
            bound = bounds[batch.bound_column[low + k]]
            # An item that no parse can hold is never pushed, whatever the sign of the weight.
            heuristic[k] += weights[BOUND] * bound if bound > -np.inf else -np.inf
    ceiling = heuristic[0]
    for k in range(len(heuristic)):
        ceiling = max(ceiling, heuristic[k])
    block.ceiling = ceiling


@inline_kernel
def _open_block(
    chart: Chart, rules: RuleIndex, batch: Batch, weights: np.ndarray, cell: int, label: int
) -> bool:
    """Give a label's symbols their slots over a span, if they have none. False if out of room."""
    status, block = chart.status[0], chart.blocks[cell, label]
    if block.first_slot >= 0:
        return True
    first = status.slots
    last = first + rules.first_symbol[label + 1] - rules.first_symbol[label]
    if last > len(chart.viterbi_score):
        status.full |= SLOTS_FULL
        return False
    block.first_slot, block.top, status.slots = first, -np.inf, last
    viterbi_score, current = chart.viterbi_score[first:last], chart.current[first:last]
    for k in range(len(viterbi_score)):
        viterbi_score[k] = -np.inf
        current[k] = -1
    rate_block(chart, rules, batch, weights, cell, label)
    return True


@inline_kernel
def _push(
    chart: Chart,
    rules: RuleIndex,
    item: tuple[int, int, int, int, int],
    children: tuple[int, int],
    scores: tuple[float, float, float, float, float],
    unmet: int,
) -> None:
    """Log a derivation that is its item's best so far.

    It replaces the item's previous push. If that was popped already, the item is thereby
    reopened. A full parse is not put on the agenda, since nothing can be built from it.
    """
    slot, cell, symbol, start, end = item
    viterbi_score, priority, inside, below, own = scores
    status = chart.status[0]
    index = status.pushes
    if index == len(chart.pushes):
        status.full |= PUSHES_FULL
        return
    status.pushes += 1
    push = chart.pushes[index]
    push.priority, push.inside, push.below, push.own = priority, inside, below, own
    push.symbol, push.start, push.end, push.cell = symbol, start, end, cell
    push.left, push.right = children
    push.born, push.died = status.pops, WAITING
    push.replaces = chart.current[slot]
    push.entry[LEFT] = push.entry[RIGHT] = -1
    if push.replaces >= 0:
        replaced = chart.pushes[push.replaces]
        replaced.died = min(replaced.died, status.pops)
        push.entry[LEFT], push.entry[RIGHT] = replaced.entry[LEFT], replaced.entry[RIGHT]
    chart.viterbi_score[slot], chart.current[slot] = viterbi_score, index
    if symbol == rules.start and end - start == status.length:
        if not unmet:
            if status.goal < 0:
                status.pops_at_first_parse = status.pops
            status.goal, push.died = index, status.pops
    elif priority > chart.cells[cell].top:
        chart.cells[cell].top, chart.cells[cell].top_push = priority, index


@kernel
def start_parse(
    chart: Chart, rules: RuleIndex, batch: Batch, weights: np.ndarray, sentence: int, slack: float
) -> None:
    """Clear the chart and push a sentence's lexical items.

    `slack` loosens every threshold, unless it is `JOINING`. Then no span may cut across a fragment
    of `chart.piece`, and those made of whole fragments have no floors.
    """
    status = chart.status[0]
    for cell in range(status.cells):
        chart.cell_at[chart.cells[cell].at] = -1
    status.sentence = sentence
    status.first, status.length = batch.sentences[sentence].first, batch.sentences[sentence].length
    status.pops = status.pushes = status.cells = status.slots = status.entries = status.nodes = 0
    status.admitted = status.heap_size = status.earlier_pops = status.earlier_pushes = 0
    status.goal, status.pops_at_first_parse, status.full = -1, 0, 0
    status.work, status.is_joining, slack = 1 << 62, slack == JOINING, max(slack, 0.0)
    set_thresholds(chart, weights, slack)
    for boundary in range(status.length + 1):
        for side in (LEFT, RIGHT):
            chart.lists[side, boundary].size = chart.lists[side, boundary].room = 0

    for start in range(status.length):
        cell = _cell(chart, rules, batch, weights, start, start + 1)
        if cell < 0:
            return
        first = batch.boundaries[status.first + start].first_axiom
        last = batch.boundaries[status.first + start + 1].first_axiom
        word, top = chart.cells[cell], -np.inf
        floor = status.floor + word.floor_shift
        span_floor = status.span_floor + word.span_floor_shift
        beam, label_beam = status.beam * word.beam_scale, status.label_beam * word.label_beam_scale
        # The first sweep finds the word's best item, which no threshold may prune.
        for is_pushing in (False, True):
            for axiom in range(first, last):
                symbol, inside = batch.axiom_symbols[axiom], batch.axiom_logp[axiom]
                label = rules.label_of[symbol]
                if not _open_block(chart, rules, batch, weights, cell, label):
                    return
                block = chart.blocks[cell, label]
                slot = block.first_slot + symbol - rules.first_symbol[label]
                score = chart.span_scores[cell, label]
                priority = weights[INSIDE] * inside + chart.cells[cell].base + chart.heuristic[slot]
                top, block.top = max(top, priority), max(block.top, priority)
                cut = max(floor, top - beam, block.top - label_beam)
                is_kept = priority == top or (priority > cut and score >= span_floor)
                if is_pushing and is_kept and inside > -np.inf:
                    own = score - chart.cells[cell].on_offer
                    unmet = count_unmet(chart, rules, batch, (start, start + 1), label, int64(-1))
                    viterbi_score = inside + weights[ACCUMULATE] * own - UNMET * unmet
                    item = (slot, cell, symbol, start, start + 1)
                    scores = (viterbi_score, priority, inside, 0.0, own)
                    _push(chart, rules, item, (-1, -1), scores, unmet)


@inline_kernel
def _enter(chart: Chart, rules: RuleIndex, push: int, side: int) -> None:
    """Show a popped item to the neighbours that take it as their `side` sibling."""
    status, item = chart.status[0], chart.pushes[push]
    neighbours = chart.lists[side, item.end if side == LEFT else item.start]
    if item.entry[side] < 0:
        if neighbours.size == neighbours.room:
            room = max(8, 2 * neighbours.room)
            if status.entries + room > len(chart.entries):
                status.full |= ENTRIES_FULL
                return
            for k in range(neighbours.size):
                chart.entries[status.entries + k] = chart.entries[neighbours.first + k]
            neighbours.first, neighbours.room = status.entries, room
            status.entries += room
        item.entry[side] = neighbours.size
        neighbours.size += 1
    entry = chart.entries[neighbours.first + item.entry[side]]
    entry.inside, entry.gain, entry.push = item.inside, item.below + item.own, push
    entry.column = rules.column[side, item.symbol]
    entry.far_end = item.start if side == LEFT else item.end


@inline_kernel
def in_unary_chain(chart: Chart, rules: RuleIndex, push: int, label: int) -> bool:
    """Whether a push, or one under it over the same span, has this label."""
    while rules.label_of[chart.pushes[push].symbol] != label:
        if chart.pushes[push].left < 0 or chart.pushes[push].right >= 0:
            return False
        push = chart.pushes[push].left
    return True


@inline_kernel
def _own_score(chart: Chart, rules: RuleIndex, cell: int, label: int, only_child: int) -> float:
    """The span scores that a derivation gathers over its own span."""
    score = chart.span_scores[cell, label]
    if only_child < 0:
        return score - chart.cells[cell].on_offer
    if score > 0 and in_unary_chain(chart, rules, only_child, label):
        return chart.pushes[only_child].own  # a cycle must not collect a score again
    return chart.pushes[only_child].own + score


@inline_kernel
def force_push(
    chart: Chart,
    rules: RuleIndex,
    batch: Batch,
    weights: np.ndarray,
    item: tuple[int, int, int],
    children: tuple[int, int],
    logp: float,
) -> int:
    """Push a symbol over a span past every threshold. Returns the push, or -1 with no room."""
    (symbol, start, end), (left, right) = item, children
    label, cell = rules.label_of[symbol], _cell(chart, rules, batch, weights, start, end)
    if cell < 0 or not _open_block(chart, rules, batch, weights, cell, label):
        return -1
    inside, below = logp, 0.0
    for child in children:
        if child >= 0:
            inside += chart.pushes[child].inside
            below += chart.pushes[child].below + chart.pushes[child].own * (right >= 0)
    own = _own_score(chart, rules, cell, label, left if right < 0 else -1)
    slot = chart.blocks[cell, label].first_slot + symbol - rules.first_symbol[label]
    priority = chart.cells[cell].base + chart.heuristic[slot]
    priority += weights[INSIDE] * inside + weights[BELOW] * below
    scores = (inside + weights[ACCUMULATE] * (below + own), priority, inside, below, own)
    _push(chart, rules, (slot, cell, symbol, start, end), children, scores, int64(0))
    return chart.current[slot]


@inline_kernel
def _apply_rules(
    chart: Chart,
    rules: RuleIndex,
    batch: Batch,
    weights: np.ndarray,
    first_run: int,
    span: tuple[int, int],
    children: tuple[int, int],
    sums: tuple[float, float],
) -> None:
    """Push whatever the rules over these children derive, if it is new or better and not pruned."""
    (start, end), (left, right), (children_inside, below) = span, children, sums
    status = chart.status[0]
    index = _cell(chart, rules, batch, weights, start, end)
    if index < 0:
        return
    cell = chart.cells[index]
    span_floor = status.span_floor + cell.span_floor_shift - cell.slack
    if cell.best_score < span_floor:
        return
    by_inside = weights[INSIDE]
    shared = cell.base + by_inside * children_inside + weights[BELOW] * below
    floor = status.floor + cell.floor_shift - cell.slack
    span_cut = max(floor, cell.top - status.beam * cell.beam_scale)
    label_beam = status.label_beam * cell.label_beam_scale
    for position in range(first_run, len(rules.runs)):
        run = rules.runs[position]
        label = run.label
        score = chart.span_scores[index, label]
        if score >= span_floor and (label != rules.root or end - start == status.length):
            if not _open_block(chart, rules, batch, weights, index, label):
                return
            block = chart.blocks[index, label]
            cut = max(span_cut, block.top - label_beam) - shared
            # Rules come most probable first, so those from `hopeless` on cannot pass the cut.
            hopeless = (cut - block.ceiling) / by_inside if by_inside > 0 else -np.inf
            if not run.best <= hopeless:
                own = _own_score(chart, rules, index, label, left if right < 0 else -1)
                gathered, unmet = weights[ACCUMULATE] * (below + own), int64(0)
                if len(batch.required):
                    unmet = count_unmet(chart, rules, batch, span, label, left if right < 0 else -1)
                    gathered -= UNMET * unmet
                slot_offset = block.first_slot - rules.first_symbol[label]
                for rule in rules.rules[run.first : run.first + run.count]:
                    if rule.logp <= hopeless:
                        break
                    slot = uint64(slot_offset + rule.parent)
                    rest = by_inside * rule.logp + chart.heuristic[slot]
                    inside = children_inside + rule.logp
                    if rest > cut and inside + gathered > chart.viterbi_score[slot]:
                        item = (slot, index, rule.parent, start, end)
                        scores = (inside + gathered, shared + rest, inside, below, own)
                        _push(chart, rules, item, children, scores, unmet)
                        block.top = max(block.top, shared + rest)
                        cut = max(cut, rest - label_beam)
        if run.last:
            return


@kernel
def pop(chart: Chart, rules: RuleIndex, batch: Batch, weights: np.ndarray, push: int) -> None:
    """Move a waiting push to the chart, and combine it with its neighbours there."""
    status, item = chart.status[0], chart.pushes[push]
    chart.popped[status.pops] = push
    status.pops += 1
    item.died = status.pops
    start, end = int64(item.start), int64(item.end)
    if weights[MARGIN] > 0:
        label = rules.label_of[item.symbol]
        slot = chart.blocks[item.cell, label].first_slot + item.symbol - rules.first_symbol[label]
        chart.viterbi_score[slot] += weights[MARGIN]
    must_wait = len(batch.required) > 0 and (
        count_unmet(chart, rules, batch, (start, end), rules.label_of[item.symbol], int64(push)) > 0
    )
    # One loop serves all three roles, so that `_apply_rules` is compiled only once.
    for role in (ONLY, LEFT, RIGHT):
        row = rules.row[role, item.symbol]
        if row < 0 or (must_wait and role != ONLY):
            continue
        first, count = 0, 1
        if role != ONLY:
            _enter(chart, rules, push, role)
            neighbours = chart.lists[RIGHT, end] if role == LEFT else chart.lists[LEFT, start]
            first, count = neighbours.first, neighbours.size
            status.work -= count
        for position in range(first, first + count):
            run, span, children = row, (start, end), (int64(push), int64(-1))
            inside, below = item.inside, item.below
            if role != ONLY:
                other = chart.entries[uint64(position)]
                run = rules.pairs[uint64(row + other.column)]
                if run < 0:
                    continue
                inside, below = inside + other.inside, below + item.own + other.gain
                far_end, sibling = int64(other.far_end), int64(other.push)
                span = (start, far_end) if role == LEFT else (far_end, end)
                children = (children[0], sibling) if role == LEFT else (sibling, children[0])
            _apply_rules(chart, rules, batch, weights, run, span, children, (inside, below))


@kernel
def reweigh(chart: Chart, rules: RuleIndex, batch: Batch, weights: np.ndarray) -> None:
    """Give every waiting item the priority that new weights give it, in the middle of a parse."""
    status = chart.status[0]
    for index in range(status.cells):
        cell = chart.cells[index]
        start, end = divmod(cell.at, status.length + 1)
        cell.base, cell.top = span_base(chart, batch, weights, start, end), -np.inf
        for label in range(chart.blocks.shape[1] if end - start == 1 else rules.phrase_count):
            if chart.blocks[index, label].first_slot >= 0:
                chart.blocks[index, label].top = -np.inf
                rate_block(chart, rules, batch, weights, index, label)
    for index in range(status.pushes):
        push = chart.pushes[index]
        cell, label = chart.cells[push.cell], rules.label_of[push.symbol]
        block = chart.blocks[push.cell, label]
        slot = block.first_slot + push.symbol - rules.first_symbol[label]
        derived = weights[INSIDE] * push.inside + weights[BELOW] * push.below
        push.priority = cell.base + chart.heuristic[slot] + derived
        block.top = max(block.top, push.priority)
        if push.priority > cell.top and push.died != push.born:
            cell.top, cell.top_push = push.priority, index
    status.floor, status.beam = weights[FLOOR], weights[BEAM]
    status.admitted = status.heap_size = 0
