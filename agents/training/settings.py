"""How a priority is trained, and what its log holds."""

from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ...core.errors import InputError
from ...engine.weights import user_features
from ...oracles.schedule import DeltaSchedule

_RELEASED = {"epochs", "delta", "explore", "fixed", "sentences", "batch_size", "temperature"}
_RELEASED |= {"scorer_epochs"}


@dataclass(frozen=True)
class TrainingSettings:
    """How a priority is trained on the reward.

    Attributes:
        epochs: with 0, training ends at the supervised start.
        delta: the oracle's share of the pops, by epoch.
        explore: also follow the gradient found by perturbing the weights. Nothing else reaches
            the thresholds.
        fixed: names of weights to leave as they start.
        sentences: the most to practise on in an epoch.
        batch_size: sentences for each step.
        temperature: of the Boltzmann rollouts.
        scorer_epochs: passes that fit the span scorer; by default 3 if linear and 12 if neural.
    """

    epochs: int = 8
    delta: DeltaSchedule = field(default_factory=DeltaSchedule)
    explore: bool = True
    fixed: tuple[str, ...] = ()
    sentences: int = 1500
    batch_size: int = 48
    temperature: float = 1.0
    scorer_epochs: int | None = None

    def __post_init__(self) -> None:
        for name, least in (
            ("epochs", 0),
            ("sentences", 1),
            ("batch_size", 1),
            ("scorer_epochs", 1),
        ):
            if (value := getattr(self, name)) is not None and value < least:
                raise InputError(f"{name} is {value}, but must be at least {least}")
        if not 0 < self.temperature < np.inf:
            raise InputError(f"temperature is {self.temperature}, but must be finite and above 0")
        user_features(self.fixed)  # refuses a name that is neither built in nor registered

    def described(self) -> dict[str, Any]:
        """For a run's fingerprint. A later field is left out while it has its default, so that
        adding one orphans no checkpoint.
        """
        usual = asdict(type(self)())
        return {k: v for k, v in asdict(self).items() if k in _RELEASED or v != usual[k]}


class Epoch(NamedTuple):
    """A line of the log: means over held-out sentences, decoded greedily with no oracle."""

    epoch: int  # 0 is the start
    delta: float | None
    reward: float
    pops: float
    pushes: float
