"""The δ-oracle policy gradient: one natural-gradient step from δ-mixed Boltzmann rollouts.

The model's own choices are weighed by their rollout's advantage over the sentence's other
rollouts. The oracle's are imitated, since rollouts that the oracle leads all earn alike.
"""

from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ..core.team import team
from ..envs.weights import FEATURE_COUNT
from ..oracles.rollout import Mixture, Sampler
from .credit import assign_credit, span_gradient
from .practice import Practice

ROLLOUTS = 4  # of each sentence
_MAX_KL = 0.5  # between a rollout's distribution before a step and after it
_DAMPING = 0.3  # as a share of the Fisher matrix's mean eigenvalue


class Gradient(NamedTuple):
    step: np.ndarray  # for the weights
    spans: np.ndarray  # (k, 4) and (k,), as `SpanScorer.reinforce` takes them
    by_span: np.ndarray


def policy_gradient(
    practice: Practice,
    weights: np.ndarray,
    basis: np.ndarray,
    mixture: Mixture,
    rng: np.random.Generator,
    with_spans: bool,
) -> Gradient:
    """Roll out every sentence of `practice`. The step lies in the span of `basis`."""
    space = practice.agenda.space
    sampler = Sampler(space)
    seeds = rng.integers(2**63, size=(len(practice), ROLLOUTS)).tolist()

    def roll_out(index: int) -> tuple[np.ndarray, np.ndarray, list[Any]]:
        rewards = np.zeros(ROLLOUTS)
        scores = np.zeros((ROLLOUTS, 2, len(weights)))  # the model's, then the oracle's
        gold, by_spans = practice.gold_items(index), []
        for rollout, seed in enumerate(seeds[index]):
            outcome, steps = sampler.roll_out(practice.batch, weights, index, gold, mixture, seed)
            rewards[rollout] = practice.earned(outcome, index)
            for by_oracle in np.unique(steps["by_oracle"]).tolist():
                credit = assign_credit(
                    space, practice.batch, weights, steps, mixture.temperature, by_oracle=by_oracle
                )
                scores[rollout, int(by_oracle)] = credit.by_weight
                if with_spans:
                    place = index, rollout, int(by_oracle)
                    by_spans.append((place, *span_gradient(space, weights, credit)))
        return rewards, scores, by_spans

    # A team reduces in the sentences' order, so its size cannot change the step.
    earned, scored, by_spans = zip(*team().map(roll_out, len(practice)), strict=True)
    rewards, scores = np.array(earned), np.array(scored)
    advantages = rewards - rewards.mean(axis=1, keepdims=True)
    emphasis = np.stack([advantages / (advantages.std() + 1e-3), np.ones_like(rewards)], axis=2)
    # The oracle stops as soon as it has its tree, which says nothing of when the model should.
    scores[:, :, 1, FEATURE_COUNT:] = 0.0
    step = _natural_step(scores.reshape(-1, len(weights)), emphasis.ravel(), weights, basis)
    spans, by_span = [np.zeros((0, 4), np.int32)], [np.zeros(0)]
    for place, rows, slopes in chain(*by_spans):
        spans.append(np.insert(rows, 0, place[0], axis=1).astype(np.int32))
        by_span.append(slopes * emphasis[place] / ROLLOUTS)
    return Gradient(step, np.concatenate(spans), np.concatenate(by_span).astype(np.float32))


def _natural_step(
    scores: np.ndarray, emphasis: np.ndarray, weights: np.ndarray, basis: np.ndarray
) -> np.ndarray:
    # Scaling all priorities only changes the temperature, so that direction is left out.
    features = np.where(np.arange(len(weights)) < FEATURE_COUNT, weights, 0.0)
    scale = np.linalg.lstsq(basis, features)[0]
    basis = basis - np.outer(basis @ scale, scale) / (scale @ scale + 1e-12)
    scores = scores @ basis
    rollouts = len(scores) / 2
    gradient, fisher = emphasis @ scores / rollouts, scores.T @ scores / rollouts
    if not gradient.any():
        return np.zeros(len(weights))
    fisher += _DAMPING * np.trace(fisher) / len(fisher) * np.eye(len(fisher))
    step = np.linalg.solve(fisher, gradient)
    return basis @ step * min(1.0, np.sqrt(2 * _MAX_KL / (step @ gradient)))
