"""What all smoothing methods share: nesting, fitting and their written form."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from typing import ClassVar

from ..core.errors import InputError
from .counts import Counts
from .models import Flat, Model


@dataclass(frozen=True)
class Method(ABC):
    """A recipe that turns counts into a model.

    Args:
        lower: The method for contexts one symbol shorter. By default it is this one again, down
            to the empty context and then the uniform distribution.
    """

    lower: "Method | None" = None

    name: ClassVar[str]
    _lower_counts_continuations: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if not isinstance(self.lower, Method | None):
            raise InputError(
                f"{self.name}: the first argument is the lower-order method, not {self.lower!r}. "
                "Give numbers by name."
            )
        self._check()

    def _check(self) -> None:  # noqa: B027
        """Refuse settings that would not give a distribution."""

    def _require(self, holds: bool, setting: str, rule: str) -> None:
        if not holds:
            raise InputError(f"{self.name}: {setting} is {getattr(self, setting)}, but {rule}.")

    def fit(self, counts: Counts, heldout: Counts | None = None) -> Model:
        """Estimate a model. Methods that tune do so on `heldout`, else on a tenth of `counts`."""
        if heldout is not None:
            if heldout.width != counts.width:
                raise InputError(f"Held-out contexts must have {counts.width} symbols too.")
            heldout = heldout.over(counts.vocabulary)
        return self._estimate(counts, self._fit_lower(counts, heldout), heldout)

    @abstractmethod
    def _estimate(self, counts: Counts, lower: Model, heldout: Counts | None) -> Model: ...

    def _fit_lower(self, counts: Counts, heldout: Counts | None) -> Model:
        if self.lower is None and counts.width == 0:
            return Flat(counts)
        coarser = counts.coarser(self._lower_counts_continuations)
        return (self.lower or self).fit(coarser, heldout and heldout.coarser())

    def _tuning_data(
        self, counts: Counts, lower: Model, heldout: Counts | None
    ) -> tuple[Counts, Model, Counts] | None:
        """Counts, their lower model and events that neither has seen; None if there are too few."""
        if heldout is not None:
            return counts, lower, heldout
        counts.require_whole(f"{self.name} without held-out counts")
        if (parts := counts.split()) is None:
            return None
        kept, held = parts
        return kept, self._with_total_lower()._fit_lower(kept, held), held

    def _with_total_lower(self) -> "Method":
        """This nesting, defined even in the contexts that holding out has emptied."""
        return self if self.lower is None else replace(self, lower=self.lower._with_total_lower())

    def __str__(self) -> str:
        """The expression that `parse_method` reads back."""
        arguments = [
            str(value) if field.name == "lower" else f"{field.name}={value}"
            for field in fields(self)
            if (value := getattr(self, field.name)) != field.default
        ]
        return f"{self.name}({', '.join(arguments)})" if arguments else self.name
