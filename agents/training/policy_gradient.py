"""The δ-oracle policy gradient: the one loop that trains every kind of priority.

A policy acts in two ways. It orders the pops, which is learned from δ-mixed Boltzmann rollouts
(`pop_gradient`). And it prunes and stops, which is one Gaussian action an episode (`pruning`).
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...engine.weights import named_weights, vector_names, weight_vector
from ...envs.reward import RewardFunction
from ...grammar import Grammar
from ...oracles.rollout import Mixture, Sampler
from ..priority import Priority
from ..search.agenda import AgendaSearch
from .dataset import Dataset, Example
from .line_search import best_effort
from .pop_gradient import ROLLOUTS, Rollouts, pop_gradient, roll_out, whitening_basis
from .pretraining import features_of
from .pruning import action_basis, action_gradient, mirrored_gain, start_pruning, within_bounds
from .settings import TrainingSettings, delta_at

# Tuned on craft:dev. From uniform-cost search, the order and the scorer have all to learn.
_ORDER_RATE = {"ucs": 0.8, "supervised": 0.004}
_SCORER_RATE = {"ucs": 100.0, "supervised": 0.4}
_PRUNING_RATE = 0.5
_EVOLUTION_RATE, _EVOLUTION_SPREAD = 0.05, 0.15
_MOMENTUM = 0.8
_AVERAGING = 5  # the mean is mostly of the last fifth of the steps
_PAIRS = 2  # of mirrored actions, for each sentence
_MOST_PASSES = 4  # over a small treebank, in an epoch
_SAMPLE, _LINE_SEARCH_SAMPLE = 48, 400  # sentences


def train_epoch(
    grammar: Grammar,
    examples: Sequence[Example],
    reward: RewardFunction,
    settings: TrainingSettings,
    seed: int,
    number: int,
    start: Priority,
    optimizer: dict[str, Any],
    progress: Callable[[int, int], None],
) -> Priority:
    """The priority after epoch `number`, counted from 1. `start` is left as it is.

    A priority's weights are a running mean of the steps, which is far less noisy than the last.
    `optimizer` keeps that last step and the momentum, by name, and is updated in place.
    """
    rng, delta = np.random.default_rng([seed, number]), delta_at(settings, number)
    mixture = Mixture(delta, settings.temperature, start.budget)
    scorer: Any = start.scorer
    if learns := hasattr(scorer, "update"):
        scorer = scorer.snapshot()
    agenda = AgendaSearch(grammar, replace(start, scorer=scorer))
    names, mean = vector_names(start.weights), weight_vector(start.weights)
    weights = weight_vector(optimizer.get("weights", start.weights))
    velocity = np.array([optimizer.get("velocity", {}).get(name, 0.0) for name in names])
    order = np.concatenate([rng.permutation(len(examples)) for _ in range(_MOST_PASSES)])
    chosen = [examples[index] for index in order[: settings.sentences]]
    sample = Dataset(agenda, chosen[:_SAMPLE], reward)

    # A greedy search from uniform cost is slow, so the first epoch there only orders the pops.
    is_greedy_slow = settings.start == "ucs" and number == 1
    prunes, explores = delta < 1 and not is_greedy_slow, settings.explore and not is_greedy_slow
    if settings.start == "ucs" and (prunes or explores) and number <= 2 + settings.epochs // 6:
        # In the first epochs the priorities' scale changes faster than thresholds could follow.
        weights = mean = start_pruning(sample, weights, settings.fixed)
    actions = action_basis(weights, scorer is not None, settings.fixed)
    prunes = prunes and bool(actions.size)
    if explores and number <= 2:
        longer = Dataset(agenda, chosen[: min(len(examples), _LINE_SEARCH_SAMPLE)], reward)
        weights = mean = best_effort(longer, weights, np.asarray(actions.any(axis=1)))
    free = [names.index(name) for name in features_of(start) if name not in settings.fixed]
    whitened = whitening_basis(sample, weights, mixture, free)
    # Evolution strategies are the same estimator as the Gaussian action's, over all the weights.
    bases = [actions] * (_PAIRS * prunes)
    bases += [np.hstack([_EVOLUTION_SPREAD * whitened, actions * (not prunes)])] * explores

    sampler, firsts = Sampler(agenda.space), range(0, len(chosen), settings.batch_size)
    for step, first in enumerate(firsts, (number - 1) * len(firsts)):
        # Sorted, so that ranks get like shares. They reduce in order, so their count is no matter.
        some = sorted(chosen[first : first + settings.batch_size], key=lambda e: len(e.words))
        noise = [rng.standard_normal((len(some), basis.shape[1])) for basis in bases]
        shifts = [draws @ basis.T for draws, basis in zip(noise, bases, strict=True)]
        seeds = rng.integers(2**63, size=(len(some), ROLLOUTS)).tolist()
        batch = Dataset(agenda, some, reward)
        rollouts, gains = _play(batch, sampler, weights, mixture, seeds, shifts, learns)

        by_pops = pop_gradient(rollouts, delta)
        direction = by_pops.by_weight @ whitened
        direction /= np.linalg.norm(direction) + 1e-12
        velocity = _MOMENTUM * velocity + (1 - _MOMENTUM) * whitened @ direction
        change = _ORDER_RATE[settings.start] * velocity
        if prunes:  # for the model's share, since no threshold touches the oracle
            by_action = action_gradient(gains[:_PAIRS].ravel(), np.concatenate(noise[:_PAIRS]))
            change += _PRUNING_RATE * (1 - delta) * actions @ by_action
        if explores:
            change += _EVOLUTION_RATE * bases[-1] @ action_gradient(gains[-1], noise[-1])

        lr_scale = 1 - 0.9 * step / (settings.epochs * len(firsts))
        weights = within_bounds(weights + lr_scale * change)
        if learns:
            by_span = np.float32(lr_scale * _SCORER_RATE[settings.start]) * by_pops.by_span
            scorer.update([example.words for example in some], by_pops.spans, by_span)
        mean = _moved_toward(mean, weights, min(1.0, _AVERAGING / (step + 1)))
        progress(first + len(some), len(chosen))

    optimizer["weights"] = named_weights(weights, start.weights)
    optimizer["velocity"] = dict(zip(names, velocity.tolist(), strict=True))
    scorer = scorer.snapshot() if learns else scorer
    return replace(start, weights=named_weights(mean, start.weights), scorer=scorer)


def _play(
    batch: Dataset,
    sampler: Sampler,
    weights: np.ndarray,
    mixture: Mixture,
    seeds: list[list[int]],
    shifts: list[np.ndarray],
    with_spans: bool,
) -> tuple[Sequence[Rollouts], np.ndarray]:
    """Each sentence's rollouts, and the gains of its shifts as (shifts, sentences)."""

    def play(index: int) -> tuple[Rollouts, list[float]]:
        number = batch.numbers[index]
        rollouts = roll_out(batch, sampler, index, weights, mixture, seeds[number], with_spans)
        return rollouts, [mirrored_gain(batch, weights, each[number], index) for each in shifts]

    rollouts, gains = zip(*batch.map(play), strict=True)
    return rollouts, np.array(gains).T


def _moved_toward(mean: np.ndarray, weights: np.ndarray, share: float) -> np.ndarray:
    """Equal entries stay exactly as they are, be they fixed or infinite."""
    moved, differs = mean.copy(), mean != weights
    moved[differs] += share * (weights[differs] - mean[differs])
    return moved
