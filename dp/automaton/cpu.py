"""A tag automaton's tuned CPU path."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..arrays import as_array, poison
from ..tuned import Backward
from .kernels import (
    automaton_forward,
    automaton_forward_backward,
    automaton_viterbi,
    automaton_work,
    incoming_arcs,
    prepare_automaton,
)
from .tag_automaton import TagAutomaton


def forward(automaton: TagAutomaton, *potentials: Tensor) -> tuple[Tensor, Backward]:
    emissions, weights, final = (as_array(p, np.float64) for p in potentials)
    lengths, arcs = as_array(automaton.lengths), incoming_arcs(as_array(automaton._next_state))
    work = automaton_work(emissions.shape[1], arcs, emissions.shape[2])
    prepare_automaton(arcs, weights, work)
    sentences = [emissions[b, :n] for b, n in enumerate(lengths)]
    log_z = poison(automaton, emissions, weights[arcs.source, arcs.tag], final)
    log_z += [automaton_forward(sentence, arcs, weights, final, work) for sentence in sentences]

    def backward(upstream: Tensor, needed: Sequence[bool]) -> list[Tensor]:
        marginals, *counts = gradients = [np.zeros_like(p) for p in (emissions, weights, final)]
        for sentence, marginal, scale in zip(sentences, marginals, upstream.tolist(), strict=True):
            automaton_forward_backward(
                sentence, arcs, weights, final, work, marginal, counts[0], counts[1], scale
            )
        return [torch.from_numpy(gradient) for gradient in gradients]

    return torch.from_numpy(log_z), backward


def argmax(automaton: TagAutomaton, *potentials: Tensor) -> Tensor:
    emissions, weights, final = (as_array(p, np.float64) for p in potentials)
    arcs = incoming_arcs(as_array(automaton._next_state))
    work = automaton_work(emissions.shape[1], arcs, emissions.shape[2])
    tags = np.full(emissions.shape[:2], -1)
    for b, n in enumerate(automaton.lengths.tolist()):
        automaton_viterbi(emissions[b, :n], arcs, weights, final, work, tags[b])
    return torch.from_numpy(tags)
