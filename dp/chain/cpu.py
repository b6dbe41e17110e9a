"""The tuned CPU path of linear and semi-Markov chains."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..arrays import as_array, expectation, poison
from ..structure import Structure
from ..tuned import Backward
from .batch_kernels import batch_backward, batch_forward, batch_viterbi, best_segments, segment_work
from .kernels import chain_work


class Sums:
    """A forward pass over (batch, n, labels) or (batch, n, widths, labels), and what follows."""

    def __init__(self, parts: np.ndarray, transitions: np.ndarray, lengths: np.ndarray) -> None:
        batch, n, *_, labels = parts.shape
        self.scores = np.asarray(parts, np.float64).reshape(batch, n, -1, labels)
        self.steps, self.lengths = np.asarray(transitions, np.float64), lengths
        self.work = chain_work(batch * n, labels)
        self.segments = segment_work(batch * n, *self.scores.shape[2:])
        self.log_z = batch_forward(self.scores, self.steps, self.lengths, self.work, self.segments)

    def backward(self, upstream: np.ndarray) -> tuple[np.ndarray, ...]:
        """Marginals, the doubtful sums' counts, and the two factors of all other counts."""
        marginals, counts = np.zeros_like(self.scores), np.zeros_like(self.steps)
        batch, rows = len(self.lengths), self.lengths.max() * len(self.lengths)
        ratios = np.zeros((rows, len(counts)))
        batch_backward(
            self.steps, self.lengths, self.work, self.segments, upstream, marginals, ratios, counts
        )
        return marginals, counts, self.work.scaled[: rows - batch], ratios[batch:]

    def gradients(self, upstream: np.ndarray, wants_counts: bool) -> tuple[np.ndarray, np.ndarray]:
        marginals, counts, before, after = self.backward(upstream)
        if wants_counts:
            counts += self.work.weights * (before.T @ after)
        return marginals, counts


def _sums(chain: Structure, parts: Tensor, transitions: Tensor) -> Sums:
    scores, steps = as_array(parts), as_array(transitions)
    sums = Sums(scores, steps, as_array(chain.lengths))
    sums.log_z += poison(chain, scores, steps)
    return sums


def forward(chain: Structure, parts: Tensor, transitions: Tensor) -> tuple[Tensor, Backward]:
    sums = _sums(chain, parts, transitions)

    def backward(upstream: Tensor, needed: Sequence[bool]) -> tuple[Tensor, Tensor]:
        marginals, counts = sums.gradients(as_array(upstream, np.float64), needed[1])
        return torch.from_numpy(marginals.reshape(parts.shape)), torch.from_numpy(counts)

    return torch.from_numpy(sums.log_z), backward


def entropy(chain: Structure, parts: Tensor, transitions: Tensor) -> Tensor | None:
    sums = _sums(chain, parts, transitions)
    marginals, doubtful, before, after = sums.backward(np.ones(len(parts)))
    if doubtful.any():
        return None  # their counts are not kept by sentence
    weights = sums.work.weights
    # A weight at the floor may belong to a mask such as -1e300.
    weighted = weights * np.where(weights > 1e-99, sums.steps, 0)
    steps = np.einsum("rj,rj->r", before @ weighted, after).reshape(-1, len(parts)).sum(0)
    return torch.from_numpy(sums.log_z - steps - list(map(expectation, sums.scores, marginals)))


def _viterbi(chain: Structure, emissions: Tensor, transitions: Tensor) -> tuple[Tensor, Tensor]:
    scores = as_array(emissions)
    best, tags = np.empty_like(scores), np.full(scores.shape[:2], -1)
    batch_viterbi(scores, as_array(transitions), as_array(chain.lengths), best, tags)
    return torch.from_numpy(best), torch.from_numpy(tags)


def forward_scores(
    chain: Structure, emissions: Tensor, transitions: Tensor, maximum: bool
) -> Tensor:
    """A linear chain's, (batch, n, labels), with anything in the padding."""
    if maximum:
        return _viterbi(chain, emissions, transitions)[0]
    alpha = torch.from_numpy(_sums(chain, emissions, transitions).work.alpha)
    return alpha.unflatten(0, (-1, len(emissions))).transpose(0, 1)


def argmax(chain: Structure, parts: Tensor, transitions: Tensor) -> Tensor:
    if parts.dim() == 3:
        return _viterbi(chain, parts, transitions)[1]
    scores = as_array(parts)
    found = np.full(scores.shape[:3], -1)
    entering, best = np.zeros((2, scores.shape[1], scores.shape[3]), scores.dtype)
    best_segments(scores, as_array(transitions), as_array(chain.lengths), entering, best, found)
    return torch.from_numpy(found)
