"""The gradient for the order of pops, from δ-mixed Boltzmann rollouts.

The model's own pops are weighed by their rollout's advantage over the sentence's other rollouts.
Rollouts that the oracle leads all earn alike, so its pops are imitated, with weight δ.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...engine.weights import BIAS, NAMES
from ...oracles.rollout import MAX_LOGIT, STOP, Mixture, Sampler
from .dataset import Dataset
from .log_prob import grad_log_prob, span_gradient

ROLLOUTS = 2  # of each sentence
_ADVANTAGE_WEIGHT = 0.1  # of one standard deviation, against imitation at δ = 1
_SAMPLED_PUSHES = 100  # of each sentence, for whitening
_RIDGE = 0.05  # keeps rare and collinear features from getting huge steps


class Rollouts(NamedTuple):
    """One sentence's. Their log-probabilities are in two parts: the model's, then the oracle's."""

    returns: np.ndarray  # (rollouts,)
    by_weight: np.ndarray  # (rollouts, 2, weights)
    by_span: list[tuple[int, int, np.ndarray, np.ndarray]]  # rollout, part and `span_gradient`


class PopGradient(NamedTuple):
    by_weight: np.ndarray
    spans: np.ndarray  # (k, 4) and (k,), as `SpanScorer.update` takes them
    by_span: np.ndarray


def roll_out(
    dataset: Dataset,
    sampler: Sampler,
    index: int,
    weights: np.ndarray,
    mixture: Mixture,
    seeds: Sequence[int],
    with_spans: bool,
) -> Rollouts:
    space, batch, gold = sampler.space, dataset.batch, dataset.examples[index].gold_items
    found = Rollouts(np.zeros(len(seeds)), np.zeros((len(seeds), 2, len(weights))), [])

    def differentiate(steps: np.ndarray) -> list[tuple[int, np.ndarray, tuple | None]]:
        parts = []
        for part in {*steps["by_oracle"][steps["counts"]].tolist()}:
            each = grad_log_prob(space, batch, weights, steps, mixture.temperature, by_oracle=part)
            by_span = span_gradient(space, weights, each) if with_spans else None
            parts.append((int(part), each.by_weight, by_span))
        return parts

    for rollout, seed in enumerate(seeds):
        outcome, attempts = sampler.roll_out(
            batch, weights, index, gold, mixture, seed, differentiate
        )
        found.returns[rollout] = dataset.episode_return(outcome, index)
        for parts in attempts:
            for part, by_weight, by_span in parts:
                found.by_weight[rollout, part] += by_weight
                if by_span is not None:
                    rows, slopes = by_span
                    found.by_span.append((rollout, part, rows, slopes))
    return found


def advantages(returns: np.ndarray) -> np.ndarray:
    """(sentences, rollouts): each return less the mean of the others, which leaves no bias."""
    count = returns.shape[1]
    return (returns - returns.mean(axis=1, keepdims=True)) * count / (count - 1)


def pop_gradient(sentences: Sequence[Rollouts], delta: float) -> PopGradient:
    """The mean over rollouts. Advantages are standardized, so a reward may have any scale."""
    gains = advantages(np.array([each.returns for each in sentences]))
    gains *= _ADVANTAGE_WEIGHT / (gains.std() + 1e-9)
    loss_weights = np.stack([gains, np.full_like(gains, delta)], axis=2) / gains.shape[1]
    scores = np.array([each.by_weight for each in sentences])
    owners, spans, by_span = [0], [np.zeros((0, 3), np.int32)], [np.zeros(0)]
    for sentence, each in enumerate(sentences):
        for rollout, part, rows, slopes in each.by_span:
            owners.append(sentence)
            spans.append(rows)
            by_span.append(slopes * loss_weights[sentence, rollout, part])
    owner = np.repeat(owners, [*map(len, spans)])
    return PopGradient(
        np.einsum("srp,srpw->w", loss_weights, scores) / len(sentences),
        np.column_stack([owner, np.concatenate(spans)]).astype(np.int32),
        np.concatenate(by_span).astype(np.float32),
    )


def whitening_basis(
    dataset: Dataset, weights: np.ndarray, mixture: Mixture, features: Sequence[int]
) -> np.ndarray:
    """(weights, features): directions that each spread the pushes' priorities by 1.

    Inside score and width nearly cancel, so steps in the weights' own axes are ill-conditioned.
    If the bias is free, it holds the mean popped priority still, so thresholds keep their meaning.
    """
    sampler, others = Sampler(dataset.agenda.space), [k for k in features if k != BIAS]

    def sample(index: int) -> tuple[np.ndarray, np.ndarray]:
        gold, number = dataset.examples[index].gold_items, dataset.numbers[index]
        sampler.roll_out(dataset.batch, weights, index, gold, mixture, number)
        chart = sampler.space.chart
        pushes, pops = chart.status["pushes"][0], chart.status["pops"][0]
        chosen = np.linspace(0, pushes, min(pushes, _SAMPLED_PUSHES), endpoint=False)
        popped = chart.popped[: pops : 1 + pops // _SAMPLED_PUSHES]
        return dataset.features(chosen)[:, others], dataset.features(popped)[:, others]

    pushed, popped = map(np.concatenate, zip(*dataset.map(sample), strict=True))
    basis = np.zeros((len(NAMES), len(others)))
    if len(popped):
        pushed -= pushed.mean(axis=0)
        values, vectors = np.linalg.eigh(pushed.T @ pushed / len(pushed))
        basis[others] = vectors / np.sqrt(values + _RIDGE) @ vectors.T
        if BIAS in features:
            basis[BIAS] = -popped.mean(axis=0) @ basis[others]
    return basis


def pop_entropy(dataset: Dataset, weights: np.ndarray, temperature: float) -> float:
    """The mean surprisal of the model's own Boltzmann choices, in nats."""
    sampler = Sampler(dataset.agenda.space)
    mixture = Mixture(0.0, temperature, dataset.agenda.priority.budget)

    def surprisals(steps: np.ndarray) -> np.ndarray:
        logits = sampler.space.chart.pushes["priority"][steps["choice"]] / temperature
        chosen = np.exp(logits.clip(-MAX_LOGIT, MAX_LOGIT))
        chosen = np.where(steps["choice"] == STOP, steps["stop_weight"], chosen)
        return np.log(steps["total"] / chosen)

    def of_sentence(index: int) -> tuple[float, int]:
        gold, seed = dataset.examples[index].gold_items, dataset.numbers[index]
        found = sampler.roll_out(dataset.batch, weights, index, gold, mixture, seed, surprisals)
        return sum(map(np.sum, found.attempts)), sum(map(len, found.attempts))

    total, steps = np.sum(dataset.map(of_sentence), axis=0)
    return float(total / max(steps, 1))
