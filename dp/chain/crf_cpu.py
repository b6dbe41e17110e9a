"""The CRF layer's usual batch on the CPU, as one step of autograd.

At few labels, PyTorch's operations around the kernels would take five times as long as they do.
Each function returns None for a batch that needs more care, or is wrong: ``LinearChain`` takes it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..arrays import as_array
from ..tuned import Backward
from .batch_kernels import batch_viterbi
from .constraints import Allowed
from .cpu import Sums


class Batch(NamedTuple):
    kept: np.ndarray  # (batch, n), the user's positions that count
    inside: np.ndarray  # (batch, n), where they are in scores
    lengths: np.ndarray
    scores: np.ndarray  # (batch, n, labels), the kept words first, with start and end added
    transitions: np.ndarray


def packed(weights: Sequence[Tensor], mask: Tensor | None, allowed: Allowed | None) -> Batch | None:
    """From emissions, start, transitions and end, all of one type."""
    emissions, *links = (each.numpy(force=True) for each in weights)
    kept = np.ones(emissions.shape[:2], bool) if mask is None else mask.numpy()
    lengths = kept.sum(1)
    if lengths.min() == 0 or not all(each.max() < np.inf for each in (emissions, *links)):
        return None
    if allowed is not None:
        pairs = zip(allowed, links, strict=True)
        links = [np.where(as_array(may), each, -np.inf) for may, each in pairs]
    start, transitions, end = links
    inside = np.arange(kept.shape[1]) < lengths[:, None]
    scores = np.array(emissions, order="C")
    if (inside != kept).any():
        scores[inside] = emissions[kept]
    scores[:, 0] += start
    scores[np.arange(len(scores)), lengths - 1] += end
    return Batch(kept, inside, lengths, scores, np.ascontiguousarray(transitions))


def log_likelihood(batch: Batch, tags: Tensor) -> tuple[Tensor, Backward] | None:
    kept, inside, lengths, scores, transitions = batch
    gold, labels = tags.numpy()[kept], len(transitions)
    if gold.min() < 0 or gold.max() >= labels:
        return None
    sentence, position = inside.nonzero()
    is_linked = position[1:] > 0
    pairs, pair_owner = (gold[:-1] * labels + gold[1:])[is_linked], sentence[1:][is_linked]
    total = np.bincount(sentence, scores[sentence, position, gold])
    total += np.bincount(pair_owner, transitions.ravel()[pairs], len(total))
    if total.min() == -np.inf:
        return None
    sums = Sums(scores, transitions, lengths)

    def backward(upstream: Tensor, needed: Sequence[bool]) -> list[Tensor]:
        weights = as_array(upstream, np.float64)
        by_word, by_pair = sums.gradients(-weights, needed[2])
        by_word = by_word.reshape(scores.shape)
        by_word[sentence, position, gold] += weights[sentence]
        by_pair += np.bincount(pairs, weights[pair_owner], labels**2).reshape(labels, labels)
        by_start, by_end = by_word[:, 0].sum(0), by_word[np.arange(len(total)), lengths - 1].sum(0)
        if (inside != kept).any():
            by_word[kept] = by_word[inside]
            by_word[~kept] = 0
        gradients = by_word, by_start, by_pair, by_end
        return [torch.from_numpy(each.astype(scores.dtype, copy=False)) for each in gradients]

    return torch.from_numpy(total - sums.log_z), backward


def best_tags(batch: Batch) -> list[list[int]]:
    tags = np.empty(batch.kept.shape, np.int64)
    batch_viterbi(batch.scores, batch.transitions, batch.lengths, np.empty_like(batch.scores), tags)
    return [row[:n] for row, n in zip(tags.tolist(), batch.lengths.tolist(), strict=True)]
