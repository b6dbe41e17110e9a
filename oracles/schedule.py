"""How much of the time the oracle chooses."""

from dataclasses import dataclass

from ..core.errors import InputError


@dataclass(frozen=True)
class DeltaSchedule:
    """δ = initial · decay ** epoch, with epochs counted from 0.

    `DeltaSchedule(1, 1)` is imitation alone, and `DeltaSchedule(0)` plain policy gradient.
    """

    initial: float = 1.0
    decay: float = 0.8

    def __post_init__(self) -> None:
        for name, value in (("initial δ", self.initial), ("decay of δ", self.decay)):
            if not 0 <= value <= 1:
                raise InputError(f"the {name} is {value}, but must be from 0 to 1")

    def __call__(self, epoch: int) -> float:
        return self.initial * self.decay**epoch
