"""The δ-oracle policy gradient: one natural-gradient step from δ-mixed Boltzmann rollouts.

The model's own choices are weighed by their rollout's advantage over the sentence's other
rollouts. The oracle's are imitated, since rollouts that the oracle leads all earn alike.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from nltk import Tree

from ...core.distributed import process_group
from ...engine.weights import (
    EFFORT,
    FEATURE_COUNT,
    NAMES,
    named_weights,
    vector_names,
    weight_vector,
)
from ...envs.reward import RewardFunction
from ...grammar import Grammar
from ...oracles.rollout import Mixture, Sampler
from ..priority import Priority
from ..search.agenda import AgendaSearch
from .dataset import Dataset, Metrics
from .evolution import es_step, whitening_basis, within_bounds
from .log_prob import grad_log_prob, span_gradient
from .pretraining import features_of
from .settings import TrainingSettings

ROLLOUTS = 4  # of each sentence
_MAX_KL = 0.5  # between a rollout's distribution before a step and after it
_DAMPING = 0.3  # as a share of the Fisher matrix's mean eigenvalue
_EXPLORATION_RATE = 0.15
_LINE_SEARCH_SENTENCES = 400
_LINE_SEARCH_STEPS = 6


class Gradient(NamedTuple):
    step: np.ndarray  # for the weights
    spans: np.ndarray  # (k, 4) and (k,), as `SpanScorer.update` takes them
    by_span: np.ndarray


def policy_gradient(
    dataset: Dataset,
    weights: np.ndarray,
    basis: np.ndarray,
    mixture: Mixture,
    rng: np.random.Generator,
    with_spans: bool,
) -> Gradient:
    """Roll out every sentence of `dataset`. The step lies in the span of `basis`."""
    space = dataset.agenda.space
    sampler = Sampler(space)
    seeds = rng.integers(2**63, size=(len(dataset), ROLLOUTS)).tolist()

    def roll_out(index: int) -> tuple[np.ndarray, np.ndarray, list[Any]]:
        rewards = np.zeros(ROLLOUTS)
        scores = np.zeros((ROLLOUTS, 2, len(weights)))  # the model's, then the oracle's
        gold, by_spans = dataset.gold_items(index), []
        for rollout, seed in enumerate(seeds[index]):
            outcome, steps = sampler.roll_out(dataset.batch, weights, index, gold, mixture, seed)
            rewards[rollout] = dataset.episode_return(outcome, index)
            for by_oracle in np.unique(steps["by_oracle"]).tolist():
                gradient = grad_log_prob(
                    space, dataset.batch, weights, steps, mixture.temperature, by_oracle=by_oracle
                )
                scores[rollout, int(by_oracle)] = gradient.by_weight
                if with_spans:
                    place = index, rollout, int(by_oracle)
                    by_spans.append((place, *span_gradient(space, weights, gradient)))
        return rewards, scores, by_spans

    # A group reduces in the sentences' order, so its size cannot change the step.
    earned, scored, by_spans = zip(*process_group().map(roll_out, len(dataset)), strict=True)
    rewards, scores = np.array(earned), np.array(scored)
    advantages = rewards - rewards.mean(axis=1, keepdims=True)
    loss_weights = np.stack([advantages / (advantages.std() + 1e-3), np.ones_like(rewards)], axis=2)
    # The oracle stops as soon as it has its tree, which says nothing of when the model should.
    scores[:, :, 1, FEATURE_COUNT:] = 0.0
    step = _natural_step(scores.reshape(-1, len(weights)), loss_weights.ravel(), weights, basis)
    spans, by_span = [np.zeros((0, 4), np.int32)], [np.zeros(0)]
    for place, rows, slopes in chain(*by_spans):
        spans.append(np.insert(rows, 0, place[0], axis=1).astype(np.int32))
        by_span.append(slopes * loss_weights[place] / ROLLOUTS)
    return Gradient(step, np.concatenate(spans), np.concatenate(by_span).astype(np.float32))


def _natural_step(
    scores: np.ndarray, loss_weights: np.ndarray, weights: np.ndarray, basis: np.ndarray
) -> np.ndarray:
    # Scaling all priorities only changes the temperature, so that direction is left out.
    features = np.where(np.arange(len(weights)) < FEATURE_COUNT, weights, 0.0)
    scale = np.linalg.lstsq(basis, features)[0]
    basis = basis - np.outer(basis @ scale, scale) / (scale @ scale + 1e-12)
    scores = scores @ basis
    rollouts = len(scores) / 2
    gradient, fisher = loss_weights @ scores / rollouts, scores.T @ scores / rollouts
    if not gradient.any():
        return np.zeros(len(weights))
    fisher += _DAMPING * np.trace(fisher) / len(fisher) * np.eye(len(fisher))
    step = np.linalg.solve(fisher, gradient)
    return basis @ step * min(1.0, np.sqrt(2 * _MAX_KL / (step @ gradient)))


class PolicyTrainer:
    """An epoch depends only on the priority that it is given, the seed and its own number."""

    def __init__(
        self,
        grammar: Grammar,
        dataset: Sequence[Tree],
        held_out: Sequence[Tree],
        reward: RewardFunction,
        settings: TrainingSettings,
        seed: int,
    ) -> None:
        self.grammar, self.reward, self.settings, self.seed = grammar, reward, settings, seed
        self._practice, self._held_out = dataset, held_out

    def evaluate(self, priority: Priority) -> Metrics:
        dataset = Dataset(AgendaSearch(self.grammar, priority), self._held_out, self.reward)
        return dataset.evaluate(weight_vector(priority.weights))

    def epoch(self, start: Priority, number: int, progress: Callable[[int, int], None]) -> Priority:
        """The priority after epoch `number`, counted from 1. `start` is left as it is."""
        settings, rng = self.settings, np.random.default_rng([self.seed, number])
        learns = hasattr(start.scorer, "update")
        scorer: Any = start.scorer
        scorer = scorer.snapshot() if learns else scorer
        agenda = AgendaSearch(self.grammar, replace(start, scorer=scorer))
        order = rng.permutation(len(self._practice))[: settings.sentences]
        trees = [self._practice[index] for index in order]
        weights, free = weight_vector(start.weights), self._free(start)

        sample = Dataset(agenda, trees[:_LINE_SEARCH_SENTENCES], self.reward)
        if settings.explore:
            weights = _best_effort(sample, weights, free)
        basis = whitening_basis(sample, weights, free)
        mixture = Mixture(settings.delta(number - 1), settings.temperature, start.budget)
        rate = 1 - 0.8 * (number - 1) / settings.epochs
        visited = []
        for first in range(0, len(trees), settings.batch_size):
            batch = Dataset(agenda, trees[first : first + settings.batch_size], self.reward)
            gradient = policy_gradient(batch, weights, basis, mixture, rng, learns)
            step = gradient.step
            if settings.explore:
                step = step + _EXPLORATION_RATE * es_step(batch, weights, basis, rng)
            weights = within_bounds(weights + rate * step)
            if learns:
                scorer.update(batch.sentences, gradient.spans, gradient.by_span)
            visited.append(weights)
            progress(first + len(batch), len(trees))
        # The mean of the steps is far less noisy than the last of them.
        weights[free] = np.mean(visited[len(visited) // 4 :], axis=0)[free]
        scorer = scorer.snapshot() if learns else scorer
        return replace(start, weights=named_weights(weights, start.weights), scorer=scorer)

    def _free(self, priority: Priority) -> np.ndarray:
        # The bias only does what the thresholds do already.
        names = [name for name in features_of(priority) if name != "bias"]
        weights = weight_vector(priority.weights)
        names += [name for name in NAMES[FEATURE_COUNT:] if np.isfinite(weights[NAMES.index(name)])]
        unused = ("accumulate",) if priority.scorer is None else ()
        left_out = (*self.settings.fixed, *unused)
        places = vector_names(priority.weights)
        return np.array([places.index(name) for name in names if name not in left_out], np.int64)


def _best_effort(dataset: Dataset, weights: np.ndarray, free: np.ndarray) -> np.ndarray:
    """Climb along effort, where α has its largest effect and small steps would take too long."""
    direction = np.zeros(len(weights))
    direction[free] = np.array([EFFORT.get(name, 0.0) for name in NAMES])[free]
    best = dataset.evaluate(weights).reward
    for step in (-0.7 * direction, 0.7 * direction):
        before = best
        for _ in range(_LINE_SEARCH_STEPS):
            moved = within_bounds(weights + step)
            if (reward := dataset.evaluate(moved).reward) <= best:
                break
            weights, best = moved, reward
        if best > before:
            break
    return weights
