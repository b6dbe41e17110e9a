"""Training a priority on the reward, epoch by epoch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from nltk import Tree

from ..core.errors import InputError
from ..envs.reward import RewardFunction
from ..envs.weights import EFFORT, FEATURE_COUNT, NAMES, named_weights, weight_vector
from ..grammar import Grammar
from ..oracles.rollout import Mixture
from ..oracles.schedule import DeltaSchedule
from .exploration import explore, natural_basis, within_bounds
from .policy_gradient import policy_gradient
from .practice import Practice, Tally
from .priority import AgendaSearch, Priority
from .starting import features_of

_EXPLORATION_RATE = 0.15
_LINE_SEARCH_SENTENCES = 400
_LINE_SEARCH_STEPS = 6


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
        if unknown := [name for name in self.fixed if name not in NAMES]:
            raise InputError(f"there is no weight {unknown[0]!r} to fix; choose from {NAMES}")


class Epoch(NamedTuple):
    """A line of the log: means over held-out sentences, decoded greedily with no oracle."""

    epoch: int  # 0 is the start
    delta: float | None
    reward: float
    pops: float
    pushes: float


class PolicyTrainer:
    """An epoch depends only on the priority that it is given, the seed and its own number."""

    def __init__(
        self,
        grammar: Grammar,
        practice: Sequence[Tree],
        held_out: Sequence[Tree],
        reward: RewardFunction,
        settings: TrainingSettings,
        seed: int,
    ) -> None:
        self.grammar, self.reward, self.settings, self.seed = grammar, reward, settings, seed
        self._practice, self._held_out = practice, held_out

    def judge(self, priority: Priority) -> Tally:
        practice = Practice(AgendaSearch(self.grammar, priority), self._held_out, self.reward)
        return practice.tally(weight_vector(priority.weights))

    def epoch(self, start: Priority, number: int, progress: Callable[[int, int], None]) -> Priority:
        """The priority after epoch `number`, counted from 1. `start` is left as it is."""
        settings, rng = self.settings, np.random.default_rng([self.seed, number])
        scorer = None if start.scorer is None else start.scorer.snapshot()
        agenda = AgendaSearch(self.grammar, replace(start, scorer=scorer))
        order = rng.permutation(len(self._practice))[: settings.sentences]
        trees = [self._practice[index] for index in order]
        weights, free = weight_vector(start.weights), self._free(start)

        sample = Practice(agenda, trees[:_LINE_SEARCH_SENTENCES], self.reward)
        if settings.explore:
            weights = _best_effort(sample, weights, free)
        basis = natural_basis(sample, weights, free)
        mixture = Mixture(settings.delta(number - 1), settings.temperature, start.budget)
        rate = 1 - 0.8 * (number - 1) / settings.epochs
        visited = []
        for first in range(0, len(trees), settings.batch_size):
            batch = Practice(agenda, trees[first : first + settings.batch_size], self.reward)
            gradient = policy_gradient(batch, weights, basis, mixture, rng, scorer is not None)
            step = gradient.step
            if settings.explore:
                step = step + _EXPLORATION_RATE * explore(batch, weights, basis, rng)
            weights = within_bounds(weights + rate * step)
            if scorer is not None:
                scorer.reinforce(batch.sentences, gradient.spans, gradient.by_span)
            visited.append(weights)
            progress(first + len(batch), len(trees))
        # The mean of the steps is far less noisy than the last of them.
        weights[free] = np.mean(visited[len(visited) // 4 :], axis=0)[free]
        scorer = None if scorer is None else scorer.snapshot()
        return replace(start, weights=named_weights(weights), scorer=scorer)

    def _free(self, priority: Priority) -> np.ndarray:
        # The bias only does what the thresholds do already.
        names = [name for name in features_of(priority) if name != "bias"]
        weights = weight_vector(priority.weights)
        names += [name for name in NAMES[FEATURE_COUNT:] if np.isfinite(weights[NAMES.index(name)])]
        unused = ("accumulate",) if priority.scorer is None else ()
        left_out = (*self.settings.fixed, *unused)
        return np.array([NAMES.index(name) for name in names if name not in left_out], np.int64)


def _best_effort(practice: Practice, weights: np.ndarray, free: np.ndarray) -> np.ndarray:
    """Climb along effort, where α has its largest effect and small steps would take too long."""
    direction = np.zeros(len(weights))
    direction[free] = np.array([EFFORT.get(name, 0.0) for name in NAMES])[free]
    best = practice.tally(weights).reward
    for step in (-0.7 * direction, 0.7 * direction):
        before = best
        for _ in range(_LINE_SEARCH_STEPS):
            moved = within_bounds(weights + step)
            if (reward := practice.tally(moved).reward) <= best:
                break
            weights, best = moved, reward
        if best > before:
            break
    return weights
