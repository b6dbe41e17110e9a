"""Spans that a parse must have.

No item may cross a required span, so every parse has a node there. An item over it may then join
its neighbours only once its unary chain holds a label of each requirement.
"""

from collections.abc import Sequence

import numpy as np

from ..core.kernels import inline_kernel
from ..corpus.trees import ROOT
from ..grammar import Grammar
from .batch import Batch
from .chart import Chart
from .rules import RuleIndex

# A start, an end, and a label or None for any phrase.
Bracket = tuple[int, int, str | None]
Brackets = Sequence[Sequence[Bracket]]

# What each unmet requirement takes from a derivation, so that one which meets it is the better.
UNMET = 1e6
_LIKELY, _HOPELESS = 2.0, -30.0  # span scores


def phrase_labels(grammar: Grammar) -> np.ndarray:
    """bool (labels,): those that a tree shows as phrases."""
    is_phrase = ~grammar.hidden & (np.array(grammar.labels, object) != ROOT)
    is_phrase[grammar.phrase_count :] = False
    return is_phrase


def constrained(batch: Batch, grammar: Grammar, brackets: Brackets) -> Batch:
    """The batch, with each sentence's required spans. They must not cross."""
    lengths = batch.sentences["length"]
    max_end = np.repeat(lengths, lengths + 1).tolist()
    min_start = [0] * len(max_end)
    label_ids = {label: index for index, label in enumerate(grammar.labels)}
    rows = []
    for first, spans in zip(batch.sentences["first"].tolist(), brackets, strict=True):
        # Outer spans come first, so that each boundary is left with the innermost.
        for start, end, label in sorted(spans, key=lambda span: (span[0], -span[1])):
            inside = slice(first + start + 1, first + end)
            min_start[inside] = [start] * (end - start - 1)
            max_end[inside] = [end] * (end - start - 1)
            rows.append((first + start, end, -1 if label is None else label_ids[label]))
    starts, ends, labels = np.array(rows, np.int64).reshape(-1, 3).T
    allowed = (
        np.vstack([np.eye(len(label_ids), dtype=int), phrase_labels(grammar)]) - grammar.hidden
    )
    boundaries = batch.boundaries.copy()
    boundaries["min_start"], boundaries["max_end"] = min_start, max_end
    boundaries["first_required"] = np.searchsorted(starts, np.arange(len(boundaries)))
    required = np.ascontiguousarray(np.column_stack((allowed[labels], ends)), np.int32)
    return batch._replace(boundaries=boundaries, required=required)


@inline_kernel
def crosses_required(batch: Batch, first: int, start: int, end: int) -> bool:
    opening, closing = batch.boundaries[first + start], batch.boundaries[first + end]
    return end > opening.max_end or start < closing.min_start


@inline_kernel
def favour_required(batch: Batch, boundary: int, end: int, scores: np.ndarray) -> float:
    """Lift each requirement's labels until the best is likely, which saves it from pruning.

    Returns the least that the span's best score now is.
    """
    least, boundaries = -np.inf, batch.boundaries
    for row in range(boundaries[boundary].first_required, boundaries[boundary + 1].first_required):
        if batch.required[row, len(scores)] == end:
            least, best = _LIKELY, -np.inf
            for label in range(len(scores)):
                if batch.required[row, label] > 0:
                    best = max(best, scores[label])
            for label in range(len(scores)):
                if batch.required[row, label] < 0:
                    scores[label] = _HOPELESS
                elif batch.required[row, label] > 0 and -np.inf < best < _LIKELY:
                    scores[label] += _LIKELY - best
    return least


@inline_kernel
def count_unmet(
    chart: Chart, rules: RuleIndex, batch: Batch, span: tuple[int, int], label: int, child: int
) -> int:
    """How many requirements a label leaves unmet, over the push `child` of the same span or -1."""
    boundary, boundaries = chart.status[0].first + span[0], batch.boundaries
    count = 0
    for row in range(boundaries[boundary].first_required, boundaries[boundary + 1].first_required):
        if batch.required[row, batch.required.shape[1] - 1] == span[1]:
            is_met, push = batch.required[row, label] > 0, child
            while not is_met and push >= 0:
                item = chart.pushes[push]
                is_met = batch.required[row, rules.label_of[item.symbol]] > 0
                push = item.left if item.right < 0 else -1
            count += not is_met
    return count
