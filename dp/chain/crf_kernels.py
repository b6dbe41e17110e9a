"""What a CRF layer adds to a chain: a mask, start and end scores, and the gold tags.

Marginals are (batch, n, 1, labels), as ``batch_kernels`` gives them.
"""

import numpy as np

from ...core.kernels import kernel


@kernel
def pack(
    scores: np.ndarray,
    kept: np.ndarray,
    start: np.ndarray,
    transitions: np.ndarray,
    end: np.ndarray,
    lengths: np.ndarray,
) -> bool:
    """Move kept words to the front and add the edges. False for NaN, +inf or an empty sentence."""
    batch, n, labels = scores.shape
    spoiled = 0
    for i in range(labels):
        for j in range(labels):
            spoiled += not transitions[i, j] < np.inf
    for b in range(batch):
        length = 0
        for t in range(n):
            if kept[b, t]:
                for j in range(labels):
                    scores[b, length, j] = scores[b, t, j]
                length += 1
        if length == 0:
            return False
        lengths[b] = length
        for j in range(labels):
            scores[b, 0, j] += start[j]
            scores[b, length - 1, j] += end[j]
        for t in range(length):
            for j in range(labels):
                spoiled += not scores[b, t, j] < np.inf
    return spoiled == 0


@kernel
def gold_scores(
    scores: np.ndarray,
    transitions: np.ndarray,
    kept: np.ndarray,
    tags: np.ndarray,
    gold: np.ndarray,
) -> bool:
    """Pack the tags too, and score them. False if one is no label, or is forbidden."""
    batch, n, labels = scores.shape
    for b in range(batch):
        length, total = 0, 0.0
        for t in range(n):
            if kept[b, t]:
                tags[b, length] = tag = tags[b, t]
                if not 0 <= tag < labels:
                    return False
                total += scores[b, length, tag]
                if length > 0:
                    total += transitions[tags[b, length - 1], tag]
                length += 1
        if total == -np.inf:
            return False
        gold[b] = total
    return True


@kernel
def add_gold(
    weights: np.ndarray,
    tags: np.ndarray,
    lengths: np.ndarray,
    marginals: np.ndarray,
    counts: np.ndarray,
) -> None:
    for b in range(len(lengths)):
        for t in range(lengths[b]):
            marginals[b, t, 0, tags[b, t]] += weights[b]
            if t > 0:
                counts[tags[b, t - 1], tags[b, t]] += weights[b]


@kernel
def unpack(
    marginals: np.ndarray,
    kept: np.ndarray,
    lengths: np.ndarray,
    by_word: np.ndarray,
    by_edge: np.ndarray,
) -> None:
    """The backward pass of ``pack``, into zeroed arrays. The edges are start, then end."""
    batch, n, labels = by_word.shape
    for b in range(batch):
        place = 0
        for t in range(n):
            if kept[b, t]:
                for j in range(labels):
                    by_word[b, t, j] = marginals[b, place, 0, j]
                place += 1
        for j in range(labels):
            by_edge[0, j] += marginals[b, 0, 0, j]
            by_edge[1, j] += marginals[b, lengths[b] - 1, 0, j]
