"""Work for a group, in a module that its processes can import."""

import numpy as np
import torch
from stopped_runs import trees

from parsegym.agents.training.supervised_neural import fit_neural
from parsegym.core.distributed import process_group
from parsegym.grammar import induce


class SpanTable(torch.nn.Module):
    """It draws no random numbers, and has both sparse and dense gradients."""

    def __init__(self, labels):
        super().__init__()
        self.words = torch.nn.Embedding(30, labels, sparse=True)
        self.ends = torch.nn.Parameter(torch.zeros(40, labels))

    def forward(self, sentences):
        sizes = [torch.tensor([*map(len, words)]) for words in sentences]
        starts = self.words(torch.nn.utils.rnn.pad_sequence(sizes, batch_first=True))
        return starts[:, :, None] + self.ends[: starts.shape[1] + 1]


def fit_span_table(path):
    torch.manual_seed(0)
    grammar = induce(trees())
    scorer = fit_neural(trees(), grammar, encoder=SpanTable(len(grammar.labels)), epochs=2)
    if process_group().is_main:
        np.savez(path, **scorer.to_saved().arrays)
