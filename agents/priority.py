"""A priority function, and the agenda search that follows it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.errors import InputError
from ..core.saving import Saved
from ..engine.batch import BOUNDS
from ..engine.greedy import UNLIMITED
from ..engine.weights import EFFORT, LOWEST, weight_vector
from ..grammar import Grammar
from .scorers.base import SpanScorer
from .scorers.registry import scorer_from_saved, scorer_to_saved

if TYPE_CHECKING:
    from .window_policy import WindowPolicy


@dataclass(frozen=True)
class Priority:
    """What orders an agenda, prunes it and says when to stop.

    Attributes:
        weights: by name; docs/priorities.md lists them.
        scorer: the `SpanScorer` behind the features `span` and `below`.
        bounds: the outside estimate behind the feature `bound`: context, projected or posterior.
        budget: the most pops a word.
        origin: how it was trained.
        chooser: a MaskablePPO policy, which picks each pop from the best few by the weights.
    """

    weights: Mapping[str, float]
    scorer: SpanScorer | None = None
    bounds: str | None = None
    budget: int = UNLIMITED
    origin: dict[str, Any] = field(default_factory=dict, repr=False)
    chooser: "WindowPolicy | None" = field(default=None, repr=False)

    def __post_init__(self) -> None:
        weight_vector(self.weights)
        if self.bounds is not None and self.bounds not in BOUNDS:
            raise InputError(f"bounds is {self.bounds!r}; choose from {', '.join(BOUNDS)}")
        if not 1 <= self.budget <= UNLIMITED:
            raise InputError(f"the budget is {self.budget}, but must be from 1 to {UNLIMITED}")

    @property
    def kind(self) -> str:
        """Its span scorer's, such as `linear`; `paper` with none, or `ppo` with a chooser."""
        if self.chooser is not None:
            return "ppo"
        kind = "paper" if self.scorer is None else getattr(self.scorer, "kind", "custom")
        return "neural" if kind == "cascade" else kind

    def with_effort(self, effort: float) -> "Priority":
        """Stop later and prune less, by `effort` units of priority; or the reverse if negative."""
        if not np.isfinite(effort):
            raise InputError(f"effort is {effort}, but must be a finite number")
        if self.chooser is not None:
            stop = self.chooser.stop.copy()
            stop[-1] -= effort
            return replace(self, chooser=self.chooser._replace(stop=stop))
        weights = {"stop_bias": 0.0, **self.weights}
        for name, sign in EFFORT.items():
            if name in weights:
                weights[name] += sign * effort
                if effort < 0 and name in LOWEST:
                    weights[name] = max(weights[name], LOWEST[name])
        return replace(self, weights=weights)

    def to(self, device: str) -> "Priority":
        """With its scorer's network, if it has one, on a PyTorch device."""
        move = getattr(self.scorer, "to", None)
        return self if device == "cpu" or move is None else replace(self, scorer=move(device))

    def to_saved(self) -> Saved:
        finite = {name: float(value) for name, value in self.weights.items() if np.isfinite(value)}
        fields = {"weights": finite, "bounds": self.bounds, "budget": self.budget}
        saved = Saved("priority", fields | {"origin": self.origin}, {})
        if self.chooser is not None:
            saved = saved.with_part("chooser", self.chooser.to_saved())
        return (
            saved
            if self.scorer is None
            else saved.with_part("scorer", scorer_to_saved(self.scorer))
        )

    @classmethod
    def from_saved(cls, saved: Saved, grammar: Grammar, encoder: Any = None) -> "Priority":
        fields, scorer = saved.fields, None
        if "scorer" in fields:
            scorer = scorer_from_saved(saved.part("scorer"), grammar, encoder)
        return cls(
            dict(fields["weights"]),
            scorer,
            fields["bounds"],
            int(fields["budget"]),
            fields["origin"],
            _window_policy(saved.part("chooser")) if "chooser" in fields else None,
        )


def _window_policy(saved: Saved) -> "WindowPolicy":
    from .window_policy import WindowPolicy  # it brings in all the environments

    return WindowPolicy.from_saved(saved)
