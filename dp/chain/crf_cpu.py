"""The CRF layer's usual batch on the CPU, as one step of autograd.

At few labels, PyTorch's operations around the kernels would take five times as long as they do.
A batch that needs more care, or is wrong, gets None here, and ``LinearChain`` takes it.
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
from .crf_kernels import add_gold, gold_scores, pack, unpack


class Batch(NamedTuple):
    kept: np.ndarray  # (batch, n), the user's positions that count
    lengths: np.ndarray
    scores: np.ndarray  # (batch, n, labels), the kept words first, with start and end added
    transitions: np.ndarray


def packed(weights: Sequence[Tensor], mask: Tensor | None, allowed: Allowed | None) -> Batch | None:
    """From emissions, start, transitions and end, all of one type."""
    scores, links = weights[0].numpy(force=True).copy(), [as_array(each) for each in weights[1:]]
    if allowed is not None:
        pairs = zip(allowed, links, strict=True)
        links = [np.where(as_array(may), each, -np.inf) for may, each in pairs]
    kept = np.ones(scores.shape[:2], bool) if mask is None else as_array(mask)
    lengths = np.empty(len(scores), np.int64)
    start, transitions, end = links
    is_usual = pack(scores, kept, start, transitions, end, lengths)
    return Batch(kept, lengths, scores, transitions) if is_usual else None


def log_likelihood(batch: Batch, given: Tensor) -> tuple[Tensor, Backward] | None:
    kept, lengths, scores, transitions = batch
    tags, gold = given.numpy().copy(), np.empty(len(scores))
    if not gold_scores(scores, transitions, kept, tags, gold):
        return None
    sums = Sums(scores, transitions, lengths)

    def backward(upstream: Tensor, needed: Sequence[bool]) -> list[Tensor]:
        weights = as_array(upstream, np.float64)
        marginals, by_pair = sums.gradients(-weights, needed[2])
        add_gold(weights, tags, lengths, marginals, by_pair)
        by_word, by_edge = np.zeros_like(scores), np.zeros((2, len(by_pair)), scores.dtype)
        unpack(marginals, kept, lengths, by_word, by_edge)
        gradients = by_word, by_edge[0], by_pair.astype(scores.dtype), by_edge[1]
        return [torch.from_numpy(each) for each in gradients]

    return torch.from_numpy(gold - sums.log_z), backward


def best_tags(batch: Batch) -> list[list[int]]:
    tags: np.ndarray = np.empty(batch.kept.shape, np.int64)
    batch_viterbi(batch.scores, batch.transitions, batch.lengths, np.empty_like(batch.scores), tags)
    return [row[:n] for row, n in zip(tags.tolist(), batch.lengths.tolist(), strict=True)]
