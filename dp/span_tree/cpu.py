"""A span tree's tuned CPU path."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..arrays import as_array, expectation, poison
from ..structure import Structure
from ..tuned import Backward
from .kernels import best_trees, label_marginals, span_charts, span_inside, span_outside


def forward(tree: Structure, potentials: Tensor) -> tuple[Tensor, Backward]:
    scores, lengths = as_array(potentials), as_array(tree.lengths)
    batch, n, _, labels = scores.shape
    charts = span_charts(batch, n, labels)
    span_inside(scores, lengths, charts)
    roots = lengths, np.arange(batch)
    log_z = charts.inside[roots] + poison(tree, scores)

    def backward(upstream: Tensor, needed: Sequence[bool]) -> list[Tensor]:
        marginals, gradient = np.zeros_like(charts.inside), np.zeros_like(scores)
        marginals[roots] = np.where(charts.inside[roots] > -np.inf, as_array(upstream), 0)
        span_outside(lengths, charts, marginals)
        label_marginals(scores, lengths, charts, marginals, gradient)
        return [torch.from_numpy(gradient)]

    return torch.from_numpy(log_z), backward


def argmax(tree: Structure, scores: Tensor) -> Tensor:
    batch, n, ends, _ = scores.shape
    trees = np.full((batch, n, ends), -1)
    best_trees(as_array(scores), as_array(tree.lengths), np.zeros((ends, n * batch)), trees)
    return torch.from_numpy(trees)


def entropy(tree: Structure, scores: Tensor) -> Tensor:
    scores = scores.double()  # log Z and the expected score nearly cancel
    log_z, backward = forward(tree, scores)
    (marginals,) = backward(torch.ones_like(log_z), [True])
    assert marginals is not None
    expected = map(expectation, as_array(scores), as_array(marginals))
    return log_z - log_z.new_tensor(list(expected))
