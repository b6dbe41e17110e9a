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
        self.window = whole("window", window, 1, MAX_WINDOW)
        self.budget = whole("budget", budget, 1, 2**30)
        self.unk_threshold = whole("forget", unk_threshold, 0)
        bounds = None
        if isinstance(order, str) and order in ORDERS:
            weights, bounds = ORDERS[order]
        elif isinstance(order, Mapping):
            weights = dict(order)
        elif hasattr(order, "weights"):
            weights, bounds = order.weights, order.bounds
            scorer = scorer if order.scorer is None else order.scorer
        else:
            raise InputError(
                f"order is {order!r}; give {', '.join(ORDERS)}, weights by name or a Priority"
            )
        self.weights = weight_vector(weights)
        self.rules = rule_index(grammar)
        self._preprocess = Preprocessor(grammar, weights, scorer, bounds)

    def prepare(self, words: Sequence[str], tags: Sequence[str] | None = None) -> Batch:
        return self._preprocess([words], None if tags is None else [tags], self.unk_threshold)

    def __deepcopy__(self, memo: dict[int, Any]) -> "EnvConfig":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments
