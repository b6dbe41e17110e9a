"""The structure of a variable-order CRF (Vieira, Cotterell and Eisner 2016).

States are tag histories, closed under prefixes. Every state has a weight for every next tag and
for the sentence's end, which closes the weighted strings under last-tag substitution.
"""

from collections.abc import Iterable
from itertools import product

import numpy as np
from scipy.sparse import csr_array

from ...core.errors import InputError
from ...core.kernels import kernel
from ...core.saving import require, require_indices
from ..automaton import Automaton

History = tuple[int, ...]
BEGIN = -1  # the symbol before a sentence's first tag
MAX_ARCS = 2_000_000


class Histories:
    """The prefix closure of some histories, shortest first, so that state 0 is the empty one.

    Attributes:
        parent: (states,), the history without its last tag.
        failure: (states,), its longest proper suffix that is a state.
        next_state: (states, tags), the longest suffix of history + tag that is a state.
        start: The state in which a sentence begins.
    """

    def __init__(self, histories: Iterable[History], tags: int) -> None:
        closed = {h[:cut] for h in histories for cut in range(len(h) + 1)} | {()}
        _require_room(len(closed), tags)
        self.items = sorted(closed, key=lambda history: (len(history), history))
        self.index = {history: state for state, history in enumerate(self.items)}
        self.tags, self.start = tags, self.index.get((BEGIN,), 0)
        self.parent = np.array([self.index[history[:-1]] for history in self.items], np.int32)
        self.failure = np.zeros(len(closed), np.int32)
        self.next_state = np.zeros((len(closed), tags), np.int32)
        children: list[list[int]] = [[] for _ in closed]
        for state, history in enumerate(self.items[1:], 1):
            if history[-1] != BEGIN:
                children[self.parent[state]].append(state)
        suffixes: list[list[int]] = []
        for state, history in enumerate(self.items):  # Aho and Corasick's construction
            if len(history) > 1:
                self.failure[state] = self.next_state[self.failure[self.parent[state]], history[-1]]
            self.next_state[state] = self.next_state[self.failure[state]]
            for child in children[state]:
                self.next_state[state, self.items[child][-1]] = child
            suffixes.append([state, *(suffixes[self.failure[state]] if state else ())])
        starts, columns = np.cumsum([0, *map(len, suffixes)]), np.concatenate(suffixes)
        self._suffixes = csr_array((np.ones(len(columns)), columns, starts))
        self._extensions = self._suffixes.T.tocsr()

    @classmethod
    def of_order(cls, order: int, tags: int) -> "Histories":
        _require_room(tags**order, tags)
        opening = product([BEGIN], *[range(tags)] * (order - 1)) if order else ()
        return cls([*product(range(tags), repeat=order), *opening], tags)

    def __len__(self) -> int:
        return len(self.items)

    def arc_scores(self, weights: np.ndarray) -> np.ndarray:
        """An arc scores the weights of all suffixes of its string. Both are (states, tags + 1)."""
        return self._suffixes @ weights

    def string_counts(self, arc_counts: np.ndarray) -> np.ndarray:
        """The transpose of `arc_scores`: how often each string occurs, given arcs' counts."""
        return self._extensions @ arc_counts

    def automaton(self, weights: np.ndarray) -> Automaton:
        """The reachable states, renumbered to start in 0."""
        reached = np.flatnonzero(np.arange(len(self)) == self.start).tolist()
        number = np.full(len(self), -1, np.int32)
        number[self.start] = 0
        for state in reached:
            row = self.next_state[state]
            fresh = np.unique(row[number[row] < 0])
            number[fresh] = np.arange(len(fresh)) + len(reached)
            reached += fresh.tolist()
        return Automaton(number[self.next_state[reached]], self.arc_scores(weights)[reached])

    def count_arcs(self, gold: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        counts = np.zeros((len(self), self.tags + 1))
        _add_paths(self.next_state, self.start, gold, offsets, counts)
        return counts


def _require_room(states: int, tags: int) -> None:
    if states * tags > MAX_ARCS:
        raise InputError(
            f"With {tags} tags this CRF has {states * tags:,} arcs, past the limit of "
            f"{MAX_ARCS:,}. Lower the order, or give a variable-order CRF a smaller budget."
        )


@kernel
def add_path(
    next_state: np.ndarray, state: int, tags: np.ndarray, amount: float, counts: np.ndarray
) -> None:
    """Add to the count of each arc that a sentence's tags take, and of its ending."""
    for tag in tags:
        counts[state, tag] += amount
        state = next_state[state, tag]
    counts[state, next_state.shape[1]] += amount


@kernel
def _add_paths(
    next_state: np.ndarray, start: int, gold: np.ndarray, offsets: np.ndarray, counts: np.ndarray
) -> None:
    for sentence in range(len(offsets) - 1):
        add_path(next_state, start, gold[offsets[sentence] : offsets[sentence + 1]], 1.0, counts)


def saved_histories(saved: list[list[int]], tags: int) -> Histories:
    items = [tuple(history) for history in saved]
    symbols = [tag for h in items for tag in (h[1:] if h[:1] == (BEGIN,) else h)]
    require_indices(np.array([0, *symbols]), tags, "the histories' tags")
    histories = Histories(items, tags)
    require(histories.items == items, "the histories must be sorted and closed")
    return histories
