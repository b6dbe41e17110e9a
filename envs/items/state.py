"""What the kernels of these environments read and write.

An episode is fixed by its sentence and its log of actions. So a chart that is copied, or that has
to grow, is filled by playing the log again.
"""

from typing import NamedTuple

import numpy as np

from ...core.kernels import record
from ...engine.batch import Batch
from ...engine.chart import Chart
from ...engine.rules import RuleIndex
from ..reward import Answers
from ..window import Window

TALLY = record(
    [
        ("is_scoring", "i8"),  # `AgendaScore-v0`, not `AgendaParse-v1`
        ("prunes", "i8"),  # what ranks below the order's own stopping is not pushed
        ("budget", "i8"),  # a word
        ("logged", "i8"),  # numbers in the log
        ("played", "i8"),  # of those; -1 until the chart holds this sentence
        ("is_cramped", "i8"),  # the chart cannot grow, so running out of room ends the episode
        ("has_ended", "i8"),
        ("steps", "i8"),
        ("pops", "i8"),  # these two are the costs so far
        ("pushes", "i8"),
        ("passed", "i8"),  # items sent to the back of the agenda
        ("scored", "i8"),  # the pushes before this one have been scored
        ("shown", "i8"),  # and those before this one shown
        ("dropped", "i8"),
        ("has_more", "i8"),  # something waits that the window does not show
        ("widest", "i8"),
        ("found", "i8"),  # gold labelled spans popped
        ("targets", "i8"),  # rows of `ItemState.target`; -1 until the oracle is asked
        ("last_priority", "f8"),
        ("f1", "f8"),
        ("recall", "f8"),
    ]
)
# For each span, the pops over it and the popped spans that cross it.
SPAN = record([("pops", "i4"), ("crossings", "i4")])


class Sentence(NamedTuple):
    batch: Batch
    words: np.ndarray  # int32 (n,)
    answers: Answers
    gold_spans: np.ndarray  # int32 (spans, 3): label, start and end; none unless shaped


class ItemState(NamedTuple):
    chart: Chart
    rules: RuleIndex
    weights: np.ndarray
    window: Window
    fields: np.ndarray  # int32 (window, fields), by the window's rows
    tally: np.ndarray  # TALLY (1,)
    log: np.ndarray  # float64
    # These two have span (i, j) at i * stride + j, where the stride is max_length + 1.
    top_label: np.ndarray  # int16: of the last pop, plus 1
    spans: np.ndarray  # SPAN
    stride: int
    is_found: np.ndarray  # bool, for each gold span
    target: np.ndarray  # int32 (rows, 3): the symbol, start and end of the oracle's items


class ItemView(NamedTuple):
    """An observation's arrays, in the order of its space."""

    words: np.ndarray
    tags: np.ndarray
    items: np.ndarray
    features: np.ndarray
    chart: np.ndarray
    progress: np.ndarray
    action_mask: np.ndarray
