"""What all episodes of an environment share: the grammar, the agenda's order and the limits."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..core.checks import whole
from ..core.errors import InputError
from ..engine.batch import Batch, bounds_function, prepare
from ..engine.rules import rule_index
from ..engine.weights import A_STAR, FIGURE_OF_MERIT, UNIFORM_COST, weight_vector
from ..grammar import Grammar

MAX_WINDOW = 4096
ORDERS = {
    "fom": (FIGURE_OF_MERIT, None),
    "ucs": (UNIFORM_COST, None),
    "astar": (A_STAR, "context"),
    "hastar": (A_STAR, "projected"),
}


class EnvConfig:
    """It never changes, so copies of an environment share it.

    Args:
        order: a name in `ORDERS`, weights by name, or a `Priority`.
    """

    def __init__(
        self, grammar: Grammar, order: Any, window: int, budget: int, unk_threshold: int
    ) -> None:
        self.grammar, self.order = grammar, order
        self.window = whole("window", window, 1, MAX_WINDOW)
        self.budget = whole("budget", budget, 1)
        self.unk_threshold = whole("forget", unk_threshold, 0)
        self.scorer = self.bounds = None
        if isinstance(order, str) and order in ORDERS:
            weights, self.bounds = ORDERS[order]
        elif isinstance(order, Mapping):
            weights = dict(order)
        elif hasattr(order, "weights"):
            weights, self.scorer, self.bounds = order.weights, order.scorer, order.bounds
        else:
            raise InputError(
                f"order is {order!r}; give {', '.join(ORDERS)}, weights by name or a Priority"
            )
        if self.scorer is not None and self.scorer.labels != grammar.labels:
            raise InputError(
                "order was trained for a grammar with other labels; pass its model too"
            )
        self.weights = weight_vector(weights)
        self.rules = rule_index(grammar)
        self._estimate = bounds_function(grammar, self.bounds)

    def prepare(self, words: Sequence[str], tags: Sequence[str] | None = None) -> Batch:
        spans = None if self.scorer is None else self.scorer.tables([words])
        return prepare(
            self.grammar,
            [words],
            None if tags is None else [tags],
            spans=spans,
            bounds=self._estimate,
            unk_threshold=self.unk_threshold,
        )

    def __deepcopy__(self, memo: dict[int, Any]) -> "EnvConfig":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return EnvConfig, (self.grammar, self.order, self.window, self.budget, self.unk_threshold)
