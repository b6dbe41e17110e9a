"""Counts and probabilities as distinct types, so that adding one to the other is an error."""

from dataclasses import dataclass
from math import inf, log

_ROUNDING = 1e-9


@dataclass(frozen=True, order=True, slots=True)
class Probability:
    """A number in [0, 1]. Probabilities add and multiply; ``float(p)`` leaves the type."""

    value: float

    def __post_init__(self) -> None:
        if not 0 <= self.value <= 1 + _ROUNDING:
            raise ValueError(f"A probability lies between 0 and 1, unlike {self.value}.")

    def __float__(self) -> float:
        return float(self.value)

    def __add__(self, other: "Probability") -> "Probability":
        if not isinstance(other, Probability):
            return NotImplemented
        return Probability(self.value + other.value)

    def __mul__(self, other: "Probability") -> "Probability":
        if not isinstance(other, Probability):
            return NotImplemented
        return Probability(self.value * other.value)

    def log(self) -> float:
        return log(self.value) if self.value else -inf


@dataclass(frozen=True, order=True, slots=True)
class Count:
    """How often something happened, or is expected to.

    count + count and count × probability are counts; count ÷ count is a probability.
    """

    value: float

    def __post_init__(self) -> None:
        if not 0 <= self.value < inf:
            raise ValueError(f"A count is finite and not negative, unlike {self.value}.")

    def __float__(self) -> float:
        return float(self.value)

    def __add__(self, other: "Count") -> "Count":
        if not isinstance(other, Count):
            return NotImplemented
        return Count(self.value + other.value)

    def __mul__(self, other: Probability) -> "Count":
        if not isinstance(other, Probability):
            return NotImplemented
        return Count(self.value * other.value)

    __rmul__ = __mul__

    def __truediv__(self, other: "Count") -> Probability:
        if not isinstance(other, Count):
            return NotImplemented
        return Probability(self.value / other.value)
