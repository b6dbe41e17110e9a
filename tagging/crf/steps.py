"""The compiled inner loop of CRF training: AdaGrad on feature weights, a sentence at a time."""

from typing import NamedTuple

import numpy as np

from ...core.kernels import vector_kernel
from ...dp.rescaling import rescale
from .features import mix
from .histories import add_path
from .sums import Machine, SumWork, failure_sum, pruned_sum

_NEGLIGIBLE = 2e-3  # a tag whose marginal is this close to its target is left alone


class Encoded(NamedTuple):
    rows: np.ndarray  # int32 (occurrences of features,), rows of weights or -1
    values: np.ndarray  # float32, theirs; or empty if all are 1
    first: np.ndarray  # int64 (tokens + 1,), where each token's begin
    gold: np.ndarray  # int32 (tokens,)
    offsets: np.ndarray  # int64 (sentences + 1,)


class AdaGradState(NamedTuple):
    weights: np.ndarray  # float32 (features, tags)
    squares: np.ndarray  # float32 (features, tags), AdaGrad's sums
    rate: float
    dropout: float
    floor: float


class StepWork(NamedTuple):
    rows: np.ndarray  # uint32, of the sentence's features that dropout left
    values: np.ndarray  # float32, theirs
    first: np.ndarray  # uint32 (n + 1,), where each word's begin
    scores: np.ndarray  # float32 (tags,)
    emitted: np.ndarray  # float64 (n, tags)
    marginals: np.ndarray  # float64 (n, tags)


def step_work(data: Encoded, tags: int) -> StepWork:
    longest, room = np.diff(data.offsets).max(), np.diff(data.first[data.offsets]).max() + 1
    kept = np.empty(room, np.uint32), np.ones(room, np.float32), np.zeros(longest + 1, np.uint32)
    return StepWork(*kept, np.empty(tags, np.float32), *np.empty((2, longest, tags)))


@vector_kernel
def learn_from(
    sentences: np.ndarray,
    data: Encoded,
    learner: AdaGradState,
    arcs: Machine,
    arc_weights: np.ndarray,
    work: StepWork,
    sums: SumWork,
    seed: int,
    arc_gradient: np.ndarray,
) -> None:
    """Update the feature weights, and add expected less observed arcs to `arc_gradient`."""
    weights, squares, scores = learner.weights, learner.squares, work.scores
    random, threshold = np.uint64(seed), np.uint64(learner.dropout * 2**16)
    boost = 1 / (1 - learner.dropout)
    for sentence in sentences:
        start, end = data.offsets[sentence], data.offsets[sentence + 1]
        n, count = end - start, 0
        for t in range(n):
            for place in range(data.first[start + t], data.first[start + t + 1]):
                random, row = mix(random, 1), data.rows[np.uint64(place)]
                work.rows[np.uint64(count)] = max(row, 0)
                if len(data.values):
                    work.values[count] = data.values[place]
                count += (row >= 0) & (random >> np.uint64(48) >= threshold)
            work.first[t + 1] = count
            for tag in range(len(scores)):
                scores[tag] = 0.0
            for k in range(work.first[t], work.first[t + 1]):
                addend, value = weights[work.rows[k]], work.values[k]
                for tag in range(len(scores)):
                    scores[tag] += value * addend[tag]
            emitted = work.emitted[t]
            for tag in range(len(scores)):
                emitted[tag] = scores[tag] * boost
            rescale(emitted, emitted)

        emitted, marginals = work.emitted[:n], work.marginals
        if len(arcs.explicit):
            failure_sum(arcs, arc_weights, emitted, sums, marginals, arc_gradient)
        else:
            pruned_sum(arcs, arc_weights, emitted, learner.floor, sums, marginals, arc_gradient)
        add_path(arcs.next_state, arcs.start, data.gold[start:end], -1.0, arc_gradient)

        for t in range(n):
            marginals[t, data.gold[start + t]] -= 1
            for tag in range(len(scores)):
                if abs(marginals[t, tag]) > _NEGLIGIBLE:
                    error, rate = np.float32(marginals[t, tag]), np.float32(learner.rate)
                    for k in range(work.first[t], work.first[t + 1]):
                        row, gradient = work.rows[k], error * work.values[k]
                        squares[row, tag] += gradient * gradient
                        weights[row, tag] -= rate * gradient / np.sqrt(squares[row, tag])
