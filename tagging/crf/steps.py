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
    rows: np.ndarray  # int32 (tokens, templates), rows of weights or -1
    gold: np.ndarray  # int32 (tokens,)
    offsets: np.ndarray  # int64 (sentences + 1,)


class AdaGradState(NamedTuple):
    weights: np.ndarray  # float32 (features, tags)
    squares: np.ndarray  # float32 (features, tags), AdaGrad's sums
    rate: float
    dropout: float
    floor: float


class StepWork(NamedTuple):
    kept: np.ndarray  # int32 (n, templates + 1): how many features dropout left, then their rows
    scores: np.ndarray  # float32 (tags,)
    emitted: np.ndarray  # float64 (n, tags)
    marginals: np.ndarray  # float64 (n, tags)


def step_work(longest: int, templates: int, tags: int) -> StepWork:
    kept = np.empty((longest, templates + 1), np.int32)
    return StepWork(kept, np.empty(tags, np.float32), *np.empty((2, longest, tags)))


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
        n = end - start
        for t in range(n):
            count = 0
            for row in data.rows[start + t]:
                random = mix(random, 1)
                work.kept[t, count + 1] = row
                count += (row >= 0) & (random >> np.uint64(48) >= threshold)
            work.kept[t, 0] = count
            for tag in range(len(scores)):
                scores[tag] = 0.0
            for k in range(1, count + 1):
                addend = weights[work.kept[t, k]]
                for tag in range(len(scores)):
                    scores[tag] += addend[tag]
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
                    gradient = np.float32(marginals[t, tag])
                    step = np.float32(learner.rate) * gradient
                    for k in range(1, work.kept[t, 0] + 1):
                        row = np.uint32(work.kept[t, k])
                        squares[row, tag] += gradient * gradient
                        weights[row, tag] -= step / np.sqrt(squares[row, tag])
