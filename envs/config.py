"""What all episodes of an environment share: the grammar, the agenda's order and the limits."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..core.checks import whole
from ..core.errors import InputError
from ..engine.batch import Batch, Preprocessor
from ..engine.rules import rule_index
from ..engine.weights import A_STAR, FIGURE_OF_MERIT, UNIFORM_COST, weight_vector
from ..grammar import Grammar

MAX_WINDOW = 4096
ORDERS = {
    "fom": (FIGURE_OF_MERIT, None),
    "ucs": (UNIFORM_COST, None),
    "astar": (A_STAR, "context"),
    "astar-projected": (A_STAR, "projected"),
    "hastar": (A_STAR, "projected"),  # its name in the first release; it is not hierarchical
}


def checked_limits(window: int, budget: int, unk_threshold: int) -> tuple[int, int, int]:
    window, budget = whole("window", window, 1, MAX_WINDOW), whole("budget", budget, 1, 2**30)
    return window, budget, whole("forget", unk_threshold, 0)


def read_order(order: Any) -> tuple[Mapping[str, float], str | None, Any]:
    """Its weights, bounds and scorer."""
    if isinstance(order, str) and order in ORDERS:
        return *ORDERS[order], None
    if isinstance(order, Mapping):
        return dict(order), None, None
    if hasattr(order, "weights"):
        return order.weights, order.bounds, order.scorer
    raise InputError(f"order is {order!r}; give {', '.join(ORDERS)}, weights by name or a Priority")


class EnvConfig:
    """It never changes, so copies of an environment share it.

    Args:
        order: a name in `ORDERS`, weights by name, or a `Priority`.
        scorer: gives span scores where the order brings none.
    """

    def __init__(
        self,
        grammar: Grammar,
        order: Any,
        window: int,
        budget: int,
        unk_threshold: int,
        scorer: Any = None,
    ) -> None:
        self.grammar = grammar
        self._arguments: tuple[Any, ...] = grammar, order, window, budget, unk_threshold, scorer
        self.window, self.budget, self.unk_threshold = checked_limits(window, budget, unk_threshold)
        weights, bounds, own_scorer = read_order(order)
        scorer = scorer if own_scorer is None else own_scorer
        self.weights = weight_vector(weights)
        self.rules = rule_index(grammar)
        self._preprocess = Preprocessor(grammar, weights, scorer, bounds)

    def prepare(self, words: Sequence[str], tags: Sequence[str] | None = None) -> Batch:
        return self._preprocess([words], None if tags is None else [tags], self.unk_threshold)

    def __deepcopy__(self, memo: dict[int, Any]) -> "EnvConfig":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments
