"""Tables that count outcomes in contexts."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from enum import Enum
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from ..core.errors import InputError
from .quantities import Count

Context = tuple[Hashable, ...]
Event = tuple[Context, Hashable]


class Marker(Enum):
    """Symbols that no word or tag can be mistaken for."""

    START = "<s>"
    END = "</s>"
    UNKNOWN = "<unk>"

    def __repr__(self) -> str:
        return self.name


START, END, UNKNOWN = Marker.START, Marker.END, Marker.UNKNOWN


class OutcomeIndex(dict[Hashable, int]):
    """Each outcome's column. Strangers share that of `UNKNOWN`, if it is an outcome."""

    def __missing__(self, outcome: Hashable) -> int:
        if UNKNOWN not in self:
            raise InputError(
                f"{outcome!r} is not one of the outcomes. List it, or UNKNOWN, in `outcomes`."
            )
        return self[UNKNOWN]


class Counts:
    """How often each outcome followed each context.

    A context is a tuple of `width` symbols, the least telling first: a lower-order model sees
    it without its first symbol.

    Args:
        events: (context, outcome) pairs, or a mapping from them to counts, which may be fractions.
        outcomes: All that can happen, seen or not. By default, the outcomes seen.
    """

    def __init__(
        self,
        events: Iterable[Event] | Mapping[Event, float],
        outcomes: Iterable[Hashable] | None = None,
    ) -> None:
        tally = events if isinstance(events, Mapping) else Counter(events)
        if outcomes is None:
            outcomes = (outcome for _, outcome in tally)
        vocabulary = OutcomeIndex((x, i) for i, x in enumerate(dict.fromkeys(outcomes)))
        row_of: dict[Context, int] = {}
        rows = [row_of.setdefault(context, len(row_of)) for context, _ in tally]
        if not rows:
            raise InputError("There are no events to count.")
        if not all(isinstance(y, tuple) for y in row_of) or len(set(map(len, row_of))) > 1:
            raise InputError("Contexts must be tuples of one length, such as ('DET',).")
        columns = [vocabulary[outcome] for _, outcome in tally]
        values = np.fromiter(tally.values(), np.float64, len(tally))
        matrix = csr_array((values, (rows, columns)), shape=(len(row_of), len(vocabulary)))
        self._hold(matrix, list(row_of), vocabulary)

    @classmethod
    def from_sequences(
        cls,
        sequences: Iterable[Sequence[Hashable]],
        order: int,
        outcomes: Iterable[Hashable] | None = None,
    ) -> "Counts":
        """Count n-grams of `order` symbols, with `START` before each sequence and `END` after.

        By default the outcomes are those seen and `UNKNOWN`.
        """
        if order < 1:
            raise InputError(f"An n-gram has at least one symbol, so order cannot be {order}.")
        grams: Counter[Context] = Counter()
        for sequence in sequences:
            padded = [START] * (order - 1) + [*sequence, END]
            grams.update(zip(*(padded[shift:] for shift in range(order)), strict=False))
        if outcomes is None:
            outcomes = [*(gram[-1] for gram in grams), UNKNOWN]
        return cls({(gram[:-1], gram[-1]): count for gram, count in grams.items()}, outcomes)

    @classmethod
    def from_table(
        cls,
        table: np.ndarray | csr_array,
        contexts: Sequence[Context] | None = None,
        outcomes: Sequence[Hashable] | None = None,
    ) -> "Counts":
        """From a dense or sparse (contexts, outcomes) array; by default (0,), (1,)… and 0, 1…"""
        height, width = table.shape
        if contexts is None:
            contexts = [(row,) for row in range(height)]
        vocabulary = OutcomeIndex(
            (x, i) for i, x in enumerate(range(width) if outcomes is None else outcomes)
        )
        if (len(set(contexts)), len(vocabulary)) != table.shape:
            raise InputError(f"The table needs {height} distinct contexts and {width} outcomes.")
        counts = cls.__new__(cls)
        counts._hold(csr_array(table, dtype=np.float64, copy=True), contexts, vocabulary)
        return counts

    def _hold(self, matrix: csr_array, contexts: Sequence[Context], columns: OutcomeIndex) -> None:
        if not (np.isfinite(matrix.data).all() and (matrix.data >= 0).all()):
            raise InputError("Counts must be finite and not negative.")
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        occupied = np.flatnonzero(np.diff(matrix.indptr))
        self.width = len(contexts[0])
        self.vocabulary = columns
        self.contexts = [contexts[row] for row in occupied.tolist()]
        self.row_of = {context: row for row, context in enumerate(self.contexts)}
        self.matrix = matrix[occupied]
        # One entry for each pair seen, in the order of rows and then columns.
        self.values: np.ndarray = self.matrix.data
        self.columns: np.ndarray = self.matrix.indices
        self.distinct: np.ndarray = np.diff(self.matrix.indptr)
        self.rows = np.repeat(np.arange(len(occupied)), self.distinct)
        self.totals = self.sum_rows(self.values)

    def _like(self, matrix: csr_array, contexts: Sequence[Context]) -> "Counts":
        counts = Counts.__new__(Counts)
        counts._hold(matrix, contexts, self.vocabulary)
        return counts

    def _with_values(self, values: np.ndarray) -> csr_array:
        return csr_array((values, self.columns, self.matrix.indptr), self.matrix.shape, copy=True)

    @property
    def outcomes(self) -> list[Hashable]:
        return list(self.vocabulary)

    def count(self, context: Context, outcome: Hashable) -> Count:
        """How often the outcome followed the context."""
        row = self.row_of.get(tuple(context))
        return Count(0.0 if row is None else float(self.matrix[row, self.vocabulary[outcome]]))

    def total(self, context: Context) -> Count:
        """How often the context was seen."""
        row = self.row_of.get(tuple(context))
        return Count(0.0 if row is None else float(self.totals[row]))

    def sum_rows(self, per_entry: np.ndarray) -> np.ndarray:
        """(contexts,): sums of a value for each stored count."""
        return np.bincount(self.rows, per_entry, len(self.contexts)).astype(np.float64)

    def shorten(self, context: Context) -> Context:
        """The last `width` symbols of a context."""
        if isinstance(context, str) or len(context) < self.width:
            raise InputError(f"A context is a tuple of {self.width} symbols, unlike {context!r}.")
        return tuple(context[len(context) - self.width :])

    def find_rows(self, contexts: Sequence[Context]) -> np.ndarray:
        """Each context's row, or -1."""
        return np.array([self.row_of.get(self.shorten(y), -1) for y in contexts], np.int64)

    def find_entries(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Each pair's entry, or -1."""
        keys = rows * len(self.vocabulary) + columns
        places = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        return np.where(self.keys[places] == keys, places, -1)

    @cached_property
    def keys(self) -> np.ndarray:
        return self.rows * len(self.vocabulary) + self.columns

    def require_whole(self, method: str) -> None:
        """Refuse fractional counts, in the name of a method that cannot use them."""
        if (self.values % 1).any():
            raise InputError(
                f"{method} needs whole counts. For fractions use witten-bell, add-lambda, "
                "interpolation or absolute-discounting with a given discount."
            )

    def coarser(self, continuations: bool = False) -> "Counts":
        """The counts with each context's first symbol dropped.

        With `continuations`, a pair counts the distinct symbols dropped. Only `START` can come
        before `START`, so contexts that begin with it keep their counts.
        """
        if self.width == 0:
            return self
        row_of: dict[Context, int] = {}
        merged = np.array([row_of.setdefault(y[1:], len(row_of)) for y in self.contexts])
        values = self.values
        if continuations:
            at_start = np.array([y[1:2] == (START,) for y in self.contexts])
            values = np.where(at_start[self.rows], values, 1.0)
        shape = (len(row_of), len(self.vocabulary))
        return self._like(csr_array((values, (merged[self.rows], self.columns)), shape), [*row_of])

    def split(self, share: float = 0.1) -> tuple["Counts", "Counts"] | None:
        """Hold out about `share` of the events, the same each time; None if a side is empty."""
        held = np.random.default_rng(0).binomial(self.values.astype(np.int64), share).astype(float)
        kept = self.values - held
        if not (held.any() and kept.any()):
            return None
        return (
            self._like(self._with_values(kept), self.contexts),
            self._like(self._with_values(held), self.contexts),
        )

    def over(self, vocabulary: OutcomeIndex) -> "Counts":
        """The same events with another table's columns."""
        if vocabulary is self.vocabulary:
            return self
        outcomes = self.outcomes
        columns = [vocabulary[outcomes[column]] for column in self.columns.tolist()]
        shape = (len(self.contexts), len(vocabulary))
        counts = Counts.__new__(Counts)
        matrix = csr_array((self.values, (self.rows, columns)), shape)
        counts._hold(matrix, self.contexts, vocabulary)
        return counts
