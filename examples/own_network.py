"""Any `torch.nn.Module` can score spans. This one returns a vector for each boundary."""

import zlib

import torch
from torch import nn

from parsegym import Parser
from parsegym.agents import TrainingSettings, train
from parsegym.eval import evaluate
from parsegym.grammar import induce


class Convolution(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(4096, 64, padding_idx=0)
        self.window = nn.Conv1d(64, 128, kernel_size=4, padding=2)

    def forward(self, sentences):
        """From lists of words, the longest of n, to (batch, n + 1, features)."""
        ids = [
            torch.tensor([1 + zlib.crc32(word[-3:].encode()) % 4095 for word in words])
            for words in sentences
        ]
        words = self.embedding(nn.utils.rnn.pad_sequence(ids, batch_first=True))
        return self.window(words.mT).mT.relu()


torch.manual_seed(0)
grammar = induce("sample:train", vertical=1, horizontal=0)
settings = TrainingSettings(epochs=2)
parser = train("sample:train", grammar, priority="neural", encoder=Convolution(), settings=settings)
parser.save("out/convolution.model")

# A file holds weights and no code, so loading needs the module again.
print(evaluate(Parser.load("out/convolution.model", encoder=Convolution()), "sample:dev"))
