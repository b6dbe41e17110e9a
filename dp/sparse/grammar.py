"""Inside-outside for a sparse weighted grammar with unary rules, in NumPy and Numba."""

from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from .rules import Lexical, Rules
from .semirings import LogSumExp, MaxPlus, SumProduct
from .sweep import Derivation, SparseChart, Sweep, best_scores

Reduction = Literal["sum", "max"]

# The exponents of float64 run to about 708.
_SAFE_LOG_RANGE = 690.0


class InsideOutside(NamedTuple):
    """Log weights throughout. Under "max", read "the best derivation" for "all derivations".

    `inside` counts the unary chains below an item and `outside` those above it, so their sum less
    `log_partition` is the log of the item's expected count.
    """

    log_partition: float
    inside: np.ndarray  # float64 (n, n + 1, symbols); [i, j, a] is symbol a over words[i:j]
    outside: np.ndarray  # the same, and -inf wherever `inside` is
    binary: np.ndarray  # (rules,) all derivations, once for each use that they make of the rule
    unary: np.ndarray  # (rules,) the same
    lexical: np.ndarray  # the same for each of the words' lexical items


class SparseGrammar(Rules):
    """Exact sums and maxima over derivations, in float64 and free of underflow.

    Methods take a sentence's `words` as its lexical items (`Words`, or a grammar's axioms) and an
    optional `mask`, bool (n, n + 1, symbols), of the items that derivations may use. They take
    O(n^3 pairs of children + n^2 rules) time and O(n^2 symbols) memory.
    """

    def log_partition(
        self, words: Lexical, mask: np.ndarray | None = None, reduction: Reduction = "sum"
    ) -> float:
        """The log weight of all derivations, or of the best; -inf if there is none."""
        self._check(words, mask)
        if len(words.offsets) == 1:
            return -np.inf
        return self._chart(words, mask, reduction)[0].log_partition(0)

    def viterbi(self, words: Lexical, mask: np.ndarray | None = None) -> Derivation | None:
        """The best derivation, if there is one."""
        self._check(words, mask)
        if len(words.offsets) == 1:
            return None
        chart, _ = self._chart(words, mask, "max")
        if chart.root(0) == -np.inf:
            return None
        return chart.derivation(0, self.start, 0, chart.lengths[0])

    def inside_outside(
        self, words: Lexical, mask: np.ndarray | None = None, reduction: Reduction = "sum"
    ) -> InsideOutside:
        self._check(words, mask)
        if len(words.offsets) == 1:
            raise ValueError("The sentence has no words.")
        chart, uses = self._chart(words, mask, reduction, outside=True)
        inside, outside = chart.log_inside(0), chart.log_outside(0)
        outside[inside == -np.inf] = -np.inf
        add = np.logaddexp if reduction == "sum" else np.maximum

        parents, children = self.unary.T
        unary = np.full(len(parents), -np.inf)
        for start in range(len(inside)):
            above, below = outside[start, start + 1 :], inside[start, start + 1 :]
            unary = add(unary, add.reduce(above[:, parents] + below[:, children]))
        positions = np.repeat(np.arange(len(inside)), np.diff(words.offsets))
        return InsideOutside(
            chart.log_partition(0),
            inside,
            outside,
            add.reduce(uses, 1) + chart.shifts[0].sum(),
            unary + self.unary_logp,
            outside[positions, positions + 1, words.symbols] + words.logp,
        )

    def _chart(
        self, words: Lexical, mask: np.ndarray | None, reduction: Reduction, outside: bool = False
    ) -> tuple[SparseChart, np.ndarray]:
        """The chart and, with `outside`, its `binary_uses`."""
        if reduction not in ("sum", "max"):
            raise ValueError(f"The reduction is {reduction!r}, but must be 'sum' or 'max'.")
        shift = best_scores(words)

        def fill(sweep: Sweep) -> tuple[SparseChart, np.ndarray]:
            chart = SparseChart(sweep, [words], [shift], None if mask is None else [mask])
            return chart, chart.binary_uses() if outside else np.empty(0)

        if reduction == "max":
            return fill(self._max)
        # Plain products are several times faster, and exact if no factor is far from 1.
        leaves = words.logp - np.repeat(shift, np.diff(words.offsets))
        room = _SAFE_LOG_RANGE - self._weight_range
        if 3 * _log_range(leaves) < room:
            chart, uses = fill(self._sum)
            spread = _range(chart.inside)
            if 2 * spread + (_range(chart.outside) if outside else 0) < room:
                return chart, uses
        return fill(self._log_sum)

    @cached_property
    def _max(self) -> Sweep:
        if self.has_gaining_cycle():
            raise ValueError("A cycle of unary rules weighs more than 1, so there is no best tree.")
        return Sweep(self, MaxPlus(), np.float64)

    @cached_property
    def _sum(self) -> Sweep:
        self._check_cycles()
        return Sweep(self, SumProduct(), np.float64)

    @cached_property
    def _log_sum(self) -> Sweep:
        self._check_cycles()
        return Sweep(self, LogSumExp(), np.float64)

    @cached_property
    def _weight_range(self) -> float:
        return max(_log_range(self.binary_logp), _log_range(self.unary_logp))

    def _check_cycles(self) -> None:
        from scipy import sparse  # slow to import, and only sums need it

        parents, children = self.unary.T
        shape = (self.symbols, self.symbols)
        links = sparse.csr_array((np.ones(len(parents)), (parents, children)), shape)
        _, component = sparse.csgraph.connected_components(links, connection="strong")
        cyclic = component[parents] == component[children]
        weights = np.exp(np.minimum(self.unary_logp[cyclic], _SAFE_LOG_RANGE))
        step = sparse.csc_array((weights, (parents[cyclic], children[cyclic])), shape)
        # The series 1 + step + step^2 + ... converges just when this solution is positive.
        system = (1 + 1e-9) * sparse.eye_array(self.symbols, format="csc") - step
        if not (sparse.linalg.spsolve(system, np.ones(self.symbols)) > 0).all():
            raise ValueError("The cycles of unary rules weigh more than 1, so their sum diverges.")

    def _check(self, words: Lexical, mask: np.ndarray | None) -> None:
        offsets, symbols, logp = words.offsets, words.symbols, words.logp
        length = len(offsets) - 1
        if (
            length < 0
            or offsets[0] != 0
            or (np.diff(offsets) < 0).any()
            or not offsets[-1] == len(symbols) == len(logp)
        ):
            raise ValueError("The words' offsets must rise from 0 to the number of lexical items.")
        if len(symbols) and not 0 <= symbols.min() <= symbols.max() < self.symbols:
            raise ValueError(f"A lexical item names a symbol outside 0 to {self.symbols - 1}.")
        if not (logp < np.inf).all():
            raise ValueError("A lexical item has a log weight of NaN or +inf.")
        shape = (length, length + 1, self.symbols)
        if mask is not None and (mask.shape != shape or mask.dtype != bool):
            raise ValueError(f"The mask is {mask.dtype} {mask.shape}, but must be bool {shape}.")


def _log_range(logp: np.ndarray) -> float:
    return float(np.abs(logp).max(where=logp > -np.inf, initial=0.0))


def _range(weights: np.ndarray) -> float:
    """How many nats the weights stray from 1, zeros apart. NaN if one is NaN."""
    extremes = [weights.min(where=weights > 0, initial=1.0), weights.max(initial=1.0)]
    return float(np.abs(np.log(extremes)).max())
