"""How a priority is trained, and what its log holds."""

from dataclasses import asdict, dataclass, field
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ...core.errors import InputError
from ...engine.weights import user_features
from ...oracles.schedule import DeltaSchedule

_RELEASED = {"epochs", "delta", "explore", "fixed", "sentences", "batch_size", "temperature"}
_RELEASED |= {"scorer_epochs"}
_RELEASED_DEFAULTS = {"epochs": 8, "sentences": 1500}


@dataclass(frozen=True)
class TrainingSettings:
    """How a priority is trained on the reward.

    Attributes:
        epochs: with 0, training ends at its start.
        delta: the oracle's share of the pops, by epoch. If it decays, the last of several has 0.
        explore: add a line search over effort, and evolution steps, to the policy gradient.
        fixed: names of weights to leave as they start.
        sentences: the most to practise on in an epoch.
        batch_size: sentences for each step.
        temperature: of the Boltzmann rollouts.
        scorer_epochs: passes that fit the span scorer; by default 3 if linear and 12 if neural.
            A network that is the start is fine-tuned for 3, and with 0 not at all.
        start: `supervised`, or `ucs` to begin from uniform-cost search with nothing fitted.
        freeze_encoder: leave a pretrained encoder as it is, which is much faster on a CPU.
    """

    epochs: int = 16
    delta: DeltaSchedule = field(default_factory=DeltaSchedule)
    explore: bool = True
    fixed: tuple[str, ...] = ()
    sentences: int = 480
    batch_size: int = 48
    temperature: float = 1.0
    scorer_epochs: int | None = None
    start: str = "supervised"
    freeze_encoder: bool = False

    def __post_init__(self) -> None:
        for name, least in (
            ("epochs", 0),
            ("sentences", 1),
            ("batch_size", 1),
            ("scorer_epochs", 0),
        ):
            if (value := getattr(self, name)) is not None and value < least:
                raise InputError(f"{name} is {value}, but must be at least {least}")
        if not 0 < self.temperature < np.inf:
            raise InputError(f"temperature is {self.temperature}, but must be finite and above 0")
        user_features(self.fixed)  # refuses a name that is neither built in nor registered
        if self.start not in ("supervised", "ucs"):
            raise InputError(f"start is {self.start!r}, but must be supervised or ucs")
        if self.start == "ucs" and self.scorer_epochs is not None:
            raise InputError("scorer_epochs is for the supervised start, and start is 'ucs'")

    def described(self) -> dict[str, Any]:
        """For a run's fingerprint. A later field is left out while it has its default, so that
        adding one orphans no checkpoint.
        """
        usual = asdict(type(self)())
        return {k: v for k, v in asdict(self).items() if k in _RELEASED or v != usual[k]}


def delta_at(settings: TrainingSettings, epoch: int) -> float:
    """δ in an epoch, counted from 1."""
    is_last = epoch == settings.epochs > 1
    return 0.0 if is_last and settings.delta.decay < 1 else settings.delta(epoch - 1)


def as_released(settings: TrainingSettings) -> list[dict[str, Any]]:
    """How the first release, whose defaults differed, may have described the same call."""
    now, usual = settings.described(), asdict(TrainingSettings())
    values = (
        {now[k], old if now[k] == usual[k] else now[k]} for k, old in _RELEASED_DEFAULTS.items()
    )
    return [now | dict(zip(_RELEASED_DEFAULTS, each, strict=True)) for each in product(*values)]


class Epoch(NamedTuple):
    """A line of the log: means over held-out sentences, decoded greedily with no oracle."""

    epoch: int  # 0 is the start
    delta: float | None
    reward: float
    pops: float
    pushes: float


class Report(NamedTuple):
    """As `Epoch`, but for every stage, and with more to watch."""

    stage: str  # supervised, start or policy
    epoch: int  # of its stage, from 1; the start has 0
    delta: float  # 1 before the policy's epochs, as only gold trees have been seen
    reward: float
    f1: float  # the mean of the sentences', in percent
    pops: float
    pushes: float
    entropy: float  # of a Boltzmann pop, in nats
