"""A linear chain's tuned CPU path."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..arrays import as_array, expectation, poison
from ..structure import Backward, Structure
from .kernels import (
    batch_backward,
    batch_forward,
    batch_viterbi,
    chain_forward_backward,
    chain_work,
    prepare_chain,
)


def forward(chain: Structure, emissions: Tensor, transitions: Tensor) -> tuple[Tensor, Backward]:
    batch, n, labels = emissions.shape
    lengths = as_array(chain.lengths)
    scores, steps = as_array(emissions, np.float64), as_array(transitions, np.float64)
    work = chain_work(batch * n, labels)
    log_z = batch_forward(scores, steps, lengths, work) + poison(chain, scores, steps)

    def backward(upstream: Tensor, needed: Sequence[bool]) -> tuple[Tensor, Tensor]:
        marginals, ratios = np.zeros((2, n * batch, labels))
        counts = np.zeros((labels, labels))
        weights = as_array(upstream, np.float64)
        batch_backward(steps, lengths, work, weights, marginals, ratios, counts)
        if needed[1]:
            rows = lengths.max() * batch
            counts += work.weights * (work.scaled[: rows - batch].T @ ratios[batch:rows])
        by_sentence = torch.from_numpy(marginals).view(n, batch, labels).transpose(0, 1)
        return torch.empty_like(emissions).copy_(by_sentence), torch.from_numpy(counts)

    return torch.from_numpy(log_z), backward


def argmax(chain: Structure, emissions: Tensor, transitions: Tensor) -> Tensor:
    scores = as_array(emissions)
    tags = np.full(scores.shape[:2], -1)
    best = np.empty_like(scores[0])
    batch_viterbi(scores, as_array(transitions), as_array(chain.lengths), best, tags)
    return torch.from_numpy(tags)


def entropy(chain: Structure, emissions: Tensor, transitions: Tensor) -> Tensor:
    scores, steps = as_array(emissions, np.float64), as_array(transitions, np.float64)
    work = chain_work(*scores.shape[1:])
    prepare_chain(steps, work)
    result = poison(chain, scores, steps)
    for b, n in enumerate(chain.lengths.tolist()):
        sentence = scores[b, :n]
        marginals, counts = np.empty_like(sentence), np.zeros_like(steps)
        result[b] += chain_forward_backward(sentence, steps, work, marginals, counts)
        result[b] -= expectation(sentence, marginals) + expectation(steps, counts)
    return torch.from_numpy(result)
