"""The state of one parse, and the memory behind it.

Kernels allocate nothing. One that runs out of room sets `full` and does no harm; its caller
takes a larger chart and starts again, which gives the same pushes in the same order.
"""

import math
import mmap
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..core.kernels import record
from .batch import Batch
from .rules import RuleIndex
from .weights import FEATURE_COUNT

WAITING = np.iinfo(np.int32).max  # `died` of a push that is still on the agenda
MAX_BYTES = 2**31
# Larger arrays bypass malloc, which would keep and refill the pages of charts that were dropped.
_OWN_PAGES = 1 << 16

# Bits of `full`.
PUSHES_FULL, CELLS_FULL, SLOTS_FULL, ENTRIES_FULL, NODES_FULL = 1, 2, 4, 8, 16

STATUS = record(
    [
        ("sentence", "i8"),
        ("first", "i8"),  # the sentence's first boundary in the batch
        ("length", "i8"),
        ("pops", "i8"),
        ("pushes", "i8"),
        ("cells", "i8"),
        ("slots", "i8"),
        ("entries", "i8"),
        ("nodes", "i8"),
        ("admitted", "i8"),  # the pushes that the agenda has taken in
        ("heap_size", "i8"),
        ("goal", "i8"),  # the push of the best full parse, or -1
        ("pops_at_first_parse", "i8"),
        ("full", "i8"),
        ("work", "i8"),  # pairs of neighbours that may still be tried
        ("attempt", "i8"),  # these five are for `restarts`
        ("max_pops", "i8"),
        ("spare_work", "i8"),
        ("earlier_pops", "i8"),
        ("earlier_pushes", "i8"),
        ("is_joining", "i8"),  # whether spans must respect `Chart.piece`
        ("has_cues", "i8"),  # whether spans move the thresholds
        ("floor", "f8"),
        ("beam", "f8"),
        ("label_beam", "f8"),
        ("span_floor", "f8"),
    ]
)
# A push is one derivation of an item. Its scores never change, so the pushes are also the log
# that the policy gradient reads.
PUSH = record(
    [
        ("priority", "f8"),
        ("inside", "f8"),
        ("below", "f4"),  # span scores gathered over narrower spans
        ("own", "f4"),  # and over this span
        ("symbol", "i4"),
        ("start", "i2"),
        ("end", "i2"),
        ("cell", "i4"),
        ("left", "i4"),  # pushes; -1 where there is no such child
        ("right", "i4"),
        ("replaces", "i4"),  # the item's previous push, or -1
        ("born", "i4"),  # it could be popped at steps born <= t < died
        ("died", "i4"),
        ("entry", "i4", (2,)),  # the item's places in its two lists, or -1 until it is popped
    ]
)
MAX_WORDS = np.iinfo(np.int16).max - 1
CELL = record(
    [
        ("base", "f8"),  # the part of the priority that depends on the span alone
        ("top", "f8"),  # the best priority pushed
        ("top_push", "i4"),
        ("at", "i4"),  # its index in `cell_at`
        ("on_offer", "f4"),  # the sum of its positive span scores
        ("best_score", "f4"),
        ("slack", "f8"),  # lowers its floors
        ("floor_shift", "f4"),  # these four are for `thresholds`
        ("span_floor_shift", "f4"),
        ("beam_scale", "f4"),
        ("label_beam_scale", "f4"),
    ]
)
# The slots of one label's symbols over one span.
BLOCK = record([("first_slot", "i4"), ("ceiling", "f4"), ("top", "f4")])
# A popped item, as its neighbours see it.
ENTRY = record(
    [("inside", "f8"), ("column", "i4"), ("far_end", "i4"), ("push", "i4"), ("gain", "f4")]
)
LIST = record([("first", "i4"), ("size", "i4"), ("room", "i4")])
HEAP_ENTRY = record([("priority", "f8"), ("push", "i8")])


class Chart(NamedTuple):
    status: np.ndarray  # STATUS (1,)
    pushes: np.ndarray  # PUSH
    popped: np.ndarray  # int32: the push chosen at each step
    heap: np.ndarray  # HEAP_ENTRY
    cell_at: np.ndarray  # int32: the cell of span (i, j) at i * (n + 1) + j, or -1
    cells: np.ndarray  # CELL
    span_scores: np.ndarray  # float32 (cells, labels)
    blocks: np.ndarray  # BLOCK (cells, labels)
    # Three arrays by slot, which is an item.
    viterbi_score: np.ndarray  # float64: of its best derivation
    heuristic: np.ndarray  # float32: the part of its priority that no derivation changes
    current: np.ndarray  # int32: the push of its best derivation, or -1
    lists: np.ndarray  # LIST (2, n + 1): popped left children by end, right children by start
    entries: np.ndarray  # ENTRY
    piece: np.ndarray  # int32 (n + 1,): the start of the fragment that a boundary begins or is in
    nodes: np.ndarray  # int32 (nodes, 3): the result
    scratch: np.ndarray  # float32


class Capacity(NamedTuple):
    words: int = 64
    hidden: int = 0
    pushes: int = 1 << 12
    cells: int = 1 << 9
    slots: int = 1 << 15
    entries: int = 1 << 12
    nodes: int = 1 << 9

    def doubled(self, full: int) -> "Capacity":
        """Twice the room for whatever the bits of `full` name."""
        sizes = self[2:]
        return Capacity(*self[:2], *(size << (full >> bit & 1) for bit, size in enumerate(sizes)))


def new_chart(rules: RuleIndex, capacity: Capacity) -> Chart:
    labels = len(rules.first_symbol) - 1

    def array(dtype: np.dtype | type, *shape: int) -> np.ndarray:
        size = np.dtype(dtype).itemsize * math.prod(shape)
        if size < _OWN_PAGES:
            return np.zeros(shape, dtype)
        return np.ndarray(shape, dtype, mmap.mmap(-1, size, access=mmap.ACCESS_COPY))

    return Chart(
        status=array(STATUS, 1),
        pushes=array(PUSH, capacity.pushes),
        popped=array(np.int32, capacity.pushes),
        heap=array(HEAP_ENTRY, capacity.pushes),
        cell_at=array(np.int32, (capacity.words + 1) ** 2) - 1,
        cells=array(CELL, capacity.cells),
        span_scores=array(np.float32, capacity.cells, labels),
        blocks=array(BLOCK, capacity.cells, labels),
        viterbi_score=array(np.float64, capacity.slots),
        heuristic=array(np.float32, capacity.slots),
        current=array(np.int32, capacity.slots),
        lists=array(LIST, 2, capacity.words + 1),
        entries=array(ENTRY, capacity.entries),
        piece=array(np.int32, capacity.words + 1),
        nodes=array(np.int32, capacity.nodes, 3),
        scratch=array(np.float32, max(capacity.hidden, FEATURE_COUNT)),
    )


class Decoded(NamedTuple):
    """One sentence's result, before it becomes a tree."""

    # int32 (nodes, 3): symbol, start and end in pre-order, as `Grammar.tree` takes them.
    # No rows at all means that the search found nothing, not even fragments.
    nodes: np.ndarray
    logprob: float  # of the derivation under the grammar; -inf for a fallback, NaN with no grammar
    pops: int  # for a search with no agenda, the items it finished
    pushes: int  # for a search with no agenda, the same
    scores: np.ndarray | None = None  # float32 (nodes,): their span scores, if these are at hand

    def copy(self) -> "Decoded":
        return Decoded(self.nodes.copy(), *self[1:])


# What a kernel's search comes to: `full`, the number of nodes, logprob, pops and pushes.
Ending = tuple[int, int, float, int, int]


class Workspace:
    """A chart that is used for one sentence after another, and grows to fit them."""

    def __init__(self, rules: RuleIndex, capacity: Capacity | None = None) -> None:
        self.rules = rules
        self._allocate(capacity or Capacity())

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.chart)

    def _allocate(self, capacity: Capacity) -> None:
        self.capacity = capacity
        self.chart = new_chart(self.rules, capacity)

    def run(self, batch: Batch, sentence: int, play: Callable[[Chart], Ending]) -> Decoded:
        """Play a sentence until the chart is large enough. The nodes are a view of the chart."""
        self.fit(batch.sentences["length"][sentence], batch.spans.left.shape[1])
        while True:
            full, count, logprob, pops, pushes = play(self.chart)
            if not (full and self.grow(full)):
                return Decoded(self.chart.nodes[:count], logprob, pops, pushes)

    def fit(self, words: int, hidden: int) -> None:
        if words > MAX_WORDS:
            raise ValueError(f"A sentence has {words} words; the engine takes {MAX_WORDS}.")
        if words > self.capacity.words or hidden > self.capacity.hidden:
            # Growing the rest in step spares a long sentence most of its fresh starts.
            factor = 1 << (int(words - 1) // Capacity().words).bit_length()
            wanted = (int(words), hidden, *(size * factor for size in Capacity()[2:]))
            self._allocate(Capacity(*map(max, wanted, self.capacity)))

    def grow(self, full: int) -> bool:
        """Double what ran out. False if the chart is at its limit, so the search must end there."""
        if self.nbytes > MAX_BYTES // 2:
            full &= NODES_FULL
        if full:
            self._allocate(self.capacity.doubled(full))
        return bool(full)
