"""A sparse grammar's rules, indexed in the ways that its dynamic programs walk them."""

from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

UNBOUNDED = 1 << 30


class Lexical(Protocol):
    """Lexical items: word i has ``symbols[offsets[i]:offsets[i + 1]]``, each symbol once."""

    @property
    def offsets(self) -> np.ndarray: ...
    @property
    def symbols(self) -> np.ndarray: ...
    @property
    def logp(self) -> np.ndarray: ...


class Words(NamedTuple):
    """The plainest `Lexical`."""

    offsets: np.ndarray  # int32 (n + 1,)
    symbols: np.ndarray  # int32
    logp: np.ndarray  # float64

    @classmethod
    def from_scores(cls, scores: np.ndarray) -> "Words":
        """From (n, symbols) log weights, -inf where a word cannot be the symbol."""
        positions, symbols = np.nonzero(scores > -np.inf)
        logp = scores[positions, symbols].astype(np.float64)
        return cls(starts(positions, len(scores)).astype(np.int32), symbols.astype(np.int32), logp)


class Fanout(NamedTuple):
    """Rules grouped by source: source s has the entries ``first[s]:first[s + 1]``."""

    first: np.ndarray  # uint32; unsigned indices spare Numba its test for negative ones
    target: np.ndarray  # uint32
    weight: np.ndarray
    rule: np.ndarray  # uint32, the entry's row among the grammar's rules


def starts(keys: np.ndarray, count: int) -> np.ndarray:
    """Where each of `count` keys begins, and the last one ends, once `keys` are sorted."""
    return np.concatenate([[0], np.cumsum(np.bincount(keys, minlength=count))]).astype(np.uint32)


def fanout(source: np.ndarray, count: int, target: np.ndarray, weight: np.ndarray) -> Fanout:
    """Group rules by source, the heaviest first, leaving out those of weight -inf."""
    order = np.lexsort((-weight, source))
    order = order[weight[order] > -np.inf]
    first = starts(source[order], count)
    return Fanout(first, target[order].astype(np.uint32), weight[order], order.astype(np.uint32))


class Rules:
    """Binary and unary rules with log weights, which need not be normalized.

    Args:
        symbols: how many there are.
        start: the root's symbol.
        binary: (rules, 3) parent, left and right child.
        unary: (rules, 2) parent and child. They may form cycles.
    """

    def __init__(
        self,
        symbols: int,
        start: int,
        binary: np.ndarray,
        binary_logp: np.ndarray,
        unary: np.ndarray,
        unary_logp: np.ndarray,
    ) -> None:
        self.symbols = symbols
        self.start = int(start)
        self.binary, self.binary_logp = _checked("binary", binary, binary_logp, 3, symbols)
        self.unary, self.unary_logp = _checked("unary", unary, unary_logp, 2, symbols)
        if not 0 <= start < symbols:
            raise ValueError(f"The start symbol is {start}, but there are {symbols} symbols.")

        wide = np.zeros(symbols, bool)
        wide[self.binary[:, 0]] = True
        while not wide[parents := self.unary[wide[self.unary[:, 1]], 0]].all():
            wide[parents] = True
        self.wide = wide  # whether a symbol can cover more than one word
        self.longest = np.where(wide, UNBOUNDED, 1)

        keys = self.binary[:, 1].astype(np.int64) * symbols + self.binary[:, 2]
        keys, self.pair_of = np.unique(keys, return_inverse=True)
        self.pairs = np.stack([keys // symbols, keys % symbols], 1).astype(np.uint32)

    def has_gaining_cycle(self) -> bool:
        """Whether going round some cycle of unary rules raises a derivation's weight."""
        gain = np.zeros(self.symbols)
        for _ in range(self.symbols + 1):
            before = gain.copy()
            np.maximum.at(gain, self.unary[:, 0], before[self.unary[:, 1]] + self.unary_logp)
            if np.array_equal(gain, before):
                return False
        return True

    @cached_property
    def pairs_of_parent(self) -> Fanout:
        return fanout(self.binary[:, 0], self.symbols, self.pair_of, self.binary_logp)

    @cached_property
    def parents_of_child(self) -> Fanout:
        return fanout(self.unary[:, 1], self.symbols, self.unary[:, 0], self.unary_logp)

    @cached_property
    def children_of_parent(self) -> Fanout:
        return fanout(self.unary[:, 0], self.symbols, self.unary[:, 1], self.unary_logp)


def _checked(
    name: str, rules: np.ndarray, logp: np.ndarray, columns: int, symbols: int
) -> tuple[np.ndarray, np.ndarray]:
    rules, logp = np.asarray(rules), np.array(logp, np.float64)
    if logp.ndim != 1 or rules.shape != (len(logp), columns):
        raise ValueError(
            f"The {name} rules have shape {rules.shape} and their weights {logp.shape}; "
            f"expected (rules, {columns}) and (rules,)."
        )
    if rules.size and not 0 <= rules.min() <= rules.max() < symbols:
        raise ValueError(f"A {name} rule names a symbol outside 0 to {symbols - 1}.")
    if not (logp < np.inf).all():
        raise ValueError(f"A {name} rule has a log weight of NaN or +inf.")
    return np.array(rules, np.int32, order="C"), logp
