"""Conditional distributions: what a smoothing method makes from counts."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property

import numpy as np

from ..core.errors import InputError
from .counts import Context, Counts
from .quantities import Probability

Bound = Callable[[int], float]  # from an outcome's column to its probability

MAX_TABLE_CELLS = 500_000_000
_TINY = 1e-6


class Model(ABC):
    """p(outcome | context), context first. Contexts may be longer than the model needs."""

    def __init__(self, counts: Counts, lower: "Model | None" = None) -> None:
        self.counts = counts
        self.lower = lower

    @property
    def outcomes(self) -> list[Hashable]:
        return self.counts.outcomes

    def __call__(self, context: Context, outcome: Hashable) -> Probability:
        return self.given(context)(outcome)

    def given(self, context: Context) -> Callable[[Hashable], Probability]:
        """Bind a context: find its row, weight and bound lower model once, for many outcomes."""
        bound, vocabulary = self.bind(context), self.counts.vocabulary
        return lambda outcome: Probability(bound(vocabulary[outcome]))

    def table(self, contexts: Sequence[Context]) -> np.ndarray:
        """(contexts, outcomes) probabilities."""
        cells = len(contexts) * len(self.counts.vocabulary)
        if cells > MAX_TABLE_CELLS:
            raise InputError(
                f"A table of {cells:,} cells is past the limit of {MAX_TABLE_CELLS:,}. "
                "Bind one context at a time with given()."
            )
        return self._table(contexts)

    def compile(self) -> "Model":
        """The same model, with every answer looked up in one table."""
        return Compiled(self)

    def cross_entropy(self, events: Counts) -> float:
        """Bits for each event; infinite if one is impossible."""
        events = events.over(self.counts.vocabulary)
        with np.errstate(divide="ignore"):
            return float(-(events.values @ np.log2(self.at_entries(events))) / events.values.sum())

    def at_entries(self, events: Counts) -> np.ndarray:
        """The probability of each event that has a count in `events`."""
        return self.at(events.contexts, events.rows, events.columns)

    @abstractmethod
    def at(self, contexts: Sequence[Context], which: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The probability of each ``columns[i]`` after ``contexts[which[i]]``."""

    @abstractmethod
    def bind(self, context: Context) -> Bound: ...

    def _table(self, contexts: Sequence[Context]) -> np.ndarray:
        shape = (len(contexts), len(self.counts.vocabulary))
        which, columns = np.indices(shape).reshape(2, -1)
        return self.at(contexts, which, columns).reshape(shape)


class Flat(Model):
    """Every outcome alike."""

    def at(self, contexts: Sequence[Context], which: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return np.full(len(columns), 1 / len(self.counts.vocabulary))

    def bind(self, context: Context) -> Bound:
        probability = 1 / len(self.counts.vocabulary)
        return lambda column: probability

    def _table(self, contexts: Sequence[Context]) -> np.ndarray:
        size = len(self.counts.vocabulary)
        return np.full((len(contexts), size), 1 / size)


class Backoff(Model):
    """A pair that was seen has its own probability; any other, its row's weight × the lower's.

    Interpolated methods fit this form too, with the lower model's share folded into `seen`.
    """

    lower: Model

    def __init__(
        self,
        counts: Counts,
        lower: Model,
        seen: np.ndarray,
        weights: np.ndarray,
        total: bool = True,
    ) -> None:
        super().__init__(counts, lower)
        self.seen = seen
        self.weights = np.append(weights, 1.0)  # row -1, a context never seen, is all backoff
        self.total = total  # whether contexts never seen have a distribution

    @classmethod
    def interpolated(
        cls, counts: Counts, lower: Model, own: np.ndarray, weights: np.ndarray
    ) -> "Backoff":
        """own + weight × lower, for seen and unseen outcomes alike."""
        return cls(counts, lower, own + weights[counts.rows] * lower.at_entries(counts), weights)

    @classmethod
    def normalized(cls, counts: Counts, lower: Model, seen: np.ndarray) -> "Backoff":
        """Unseen outcomes share what `seen` leaves, in the lower model's proportions."""
        full = counts.distinct == len(counts.vocabulary)
        room = np.where(full, 0.0, 1 - counts.sum_rows(lower.at_entries(counts)))
        for row in np.flatnonzero((room < _TINY) & ~full).tolist():  # subtracting lost the digits
            taken = counts.columns[counts.matrix.indptr[row] : counts.matrix.indptr[row + 1]]
            room[row] = np.delete(lower.table([counts.contexts[row]])[0], taken).sum()
        mass = counts.sum_rows(seen)
        weights = np.divide((1 - mass).clip(0), room, out=np.zeros_like(room), where=room > 0)
        return cls(counts, lower, seen / np.where(room > 0, 1.0, mass)[counts.rows], weights)

    def _rows(self, contexts: Sequence[Context]) -> np.ndarray:
        rows = self.counts.find_rows(contexts)
        if not self.total and (rows < 0).any():
            raise _undefined(contexts[int(rows.argmin())])
        return rows

    def at(self, contexts: Sequence[Context], which: np.ndarray, columns: np.ndarray) -> np.ndarray:
        rows = self._rows(contexts)[which]
        entries = self.counts.find_entries(rows, columns)
        result, unseen = self.seen[entries], entries < 0
        if unseen.any():
            below = self.lower.at(contexts, which[unseen], columns[unseen])
            result[unseen] = self.weights[rows[unseen]] * below
        return result

    def _table(self, contexts: Sequence[Context]) -> np.ndarray:
        rows = self._rows(contexts)
        table = self.lower.table(contexts)
        table *= self.weights[rows, None]
        known = np.flatnonzero(rows >= 0)
        starts, sizes = self.counts.matrix.indptr[rows[known]], self.counts.distinct[rows[known]]
        entries = np.arange(sizes.sum()) + np.repeat(starts - sizes.cumsum() + sizes, sizes)
        table[np.repeat(known, sizes), self.counts.columns[entries]] = self.seen[entries]
        return table

    @cached_property
    def _seen_by_key(self) -> dict[int, float]:
        return dict(zip(self.counts.keys.tolist(), self.seen.tolist(), strict=True))

    def bind(self, context: Context) -> Bound:
        row = self.counts.row_of.get(self.counts.shorten(context))
        if row is None and not self.total:
            raise _undefined(context)
        lower = self.lower.bind(context)
        if row is None:
            return lower
        own, weight = self._seen_by_key.get, float(self.weights[row])
        first_key = row * len(self.counts.vocabulary)
        return lambda column: own(first_key + column) or weight * lower(column)


class Compiled(Model):
    """One row for each context seen at any order. Another takes the row of its longest suffix."""

    def __init__(self, model: Model) -> None:
        super().__init__(model.counts)
        suffixes = {y[cut:]: None for y in model.counts.contexts for cut in range(len(y) + 1)}
        stranger, width = object(), model.counts.width
        level: Model | None = model
        while level is not None:
            if isinstance(level, Backoff) and not level.total:
                suffixes = {y: None for y in suffixes if len(y) >= level.counts.width}
            level = level.lower
        self.row_of = {suffix: row for row, suffix in enumerate(suffixes)}
        self.rows = model.table([(stranger,) * (width - len(y)) + y for y in suffixes])

    def row(self, context: Context) -> int:
        context = self.counts.shorten(context)
        for cut in range(len(context) + 1):
            if (row := self.row_of.get(context[cut:])) is not None:
                return row
        raise _undefined(context)

    def at(self, contexts: Sequence[Context], which: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self.rows[np.array([self.row(context) for context in contexts])[which], columns]

    def bind(self, context: Context) -> Bound:
        return self.rows[self.row(context)].item

    def compile(self) -> Model:
        return self


def _undefined(context: Context) -> InputError:
    return InputError(
        f"MLE is undefined after {context!r}, which was never seen. "
        "Give it a model for such contexts, as in mle(uniform)."
    )
