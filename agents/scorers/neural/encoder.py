"""The built-in encoder, as PyTorch trains it: word and affix embeddings under stacked LSTMs."""

import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ....core.matmul import affine, pack
from ....corpus.trees import Sentences
from .lstm import GATES, Layer, Packing, backward, side_by_side
from .words import TEMPLATES, FeatureVocabulary

# A value seen c times is hidden with probability _RARE / (_RARE + c), so that training meets as
# many unknown words as new text brings.
_RARE = 2.0
_LEAST_HIDDEN = 0.08


def lengths_of(sentences: Sentences) -> np.ndarray:
    return np.array([len(words) for words in sentences], np.int64)


def dropout(x: Tensor, rate: float) -> Tensor:
    """Dropout from eight random bits a value; PyTorch's own is several times slower on a CPU."""
    if not rate or x.device.type != "cpu":
        return functional.dropout(x, rate)
    dropped = round(256 * rate)
    bits = torch.empty(-(-x.numel() // 8), dtype=torch.int64).random_(-(2**63), None)
    kept = bits.numpy().view(np.uint8)[: x.numel()] >= dropped
    return x * torch.from_numpy(kept * np.float32(256 / (256 - dropped))).view_as(x)


class _CompiledLayer(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, x: Tensor, inputs: Tensor, recurrent: Tensor, bias: Tensor, steps: np.ndarray
    ) -> Tensor:
        layer = Layer.of(inputs.numpy(), recurrent.numpy(), bias.numpy())
        gates = layer.project(x.contiguous().numpy())
        states, cells = layer.run(gates, steps)
        context.save_for_backward(x, inputs, recurrent)
        context.trace = gates, states, cells, steps
        return torch.from_numpy(states)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        x, inputs, recurrent = (tensor.detach() for tensor in context.saved_tensors)
        gates, states, cells, steps = context.trace
        del context.trace  # the gates are overwritten, so a second pass would be wrong
        size = recurrent.shape[-1]
        by_state = gradients[0].numpy().copy()
        for side, half in enumerate(recurrent.numpy()):
            carry = np.zeros((steps[1] + 1, size), np.float32)
            backward(gates, pack(side_by_side(half).T), steps, side, cells, by_state, carry)

        counts = np.diff(steps)
        later = np.arange(steps[1], steps[-1])
        earlier = later - np.repeat(counts[:-1], counts[1:])
        previous = np.zeros((2, len(states), size), np.float32)
        previous[0, later], previous[1, earlier] = states[earlier, :size], states[later, size:]
        by_gates = torch.from_numpy(gates)
        by_recurrent = torch.stack(
            [torch.from_numpy(previous[side]).T @ by_gates.chunk(2, 1)[side] for side in (0, 1)]
        )
        no_bias = np.zeros(x.shape[1], np.float32)
        return (
            torch.from_numpy(affine(gates, pack(side_by_side(inputs.numpy()).T), no_bias)),
            (x.T @ by_gates).view(-1, 2, GATES, size).permute(1, 2, 0, 3).contiguous(),
            by_recurrent.view(2, size, GATES, size).transpose(1, 2).contiguous(),
            by_gates.sum(0).view(2, GATES, size),
            None,
        )


class LstmLayer(nn.Module):
    """See `encoder_lstm` for the cell and the order of rows."""

    def __init__(self, features: int, hidden: int) -> None:
        super().__init__()
        self.inputs = nn.Parameter(torch.randn(2, GATES, features, hidden) / features**0.5)
        self.recurrent = nn.Parameter(0.5 * torch.randn(2, GATES, hidden, hidden) / hidden**0.5)
        self.bias = nn.Parameter(torch.zeros(2, GATES, hidden))

    def forward(self, x: Tensor, steps: np.ndarray) -> Tensor:
        if x.device.type == "cpu":
            return _CompiledLayer.apply(x, self.inputs, self.recurrent, self.bias, steps)
        return self.portable(x, steps)

    def portable(self, x: Tensor, steps: np.ndarray) -> Tensor:
        """The same function through PyTorch's LSTM, on any device: 1 − σ(a) is σ(−a)."""
        weights = []
        for side in (0, 1):
            parts = self.inputs[side].mT, self.recurrent[side].mT, self.bias[side]
            weights += [torch.cat([-part[0], *part]) for part in parts]
            weights.append(torch.zeros_like(weights[-1]))
        start = x.new_zeros(2, int(steps[1]), self.bias.shape[-1])
        counts = torch.from_numpy(np.diff(steps))
        with warnings.catch_warnings():
            # cuDNN warns that it has to copy weights that were put together for this call.
            warnings.filterwarnings("ignore", "RNN module weights")
            return torch.lstm(x, counts, (start, start), weights, True, 1, 0.0, True, True)[0]


class LstmEncoder(nn.Module):
    """Gives each boundary the states of the two directions as they reach it.

    With `pretrained`, a module that returns (words, its `features`), a projection of those
    vectors joins each word's embedding.
    """

    hiding: Tensor

    def __init__(
        self,
        vocabulary: FeatureVocabulary,
        embedding: int,
        hidden: int,
        layers: int,
        pretrained: Any = None,
    ) -> None:
        super().__init__()
        self.vocabulary = vocabulary
        self.dropout = 0.0
        self.embedding = nn.Parameter(0.1 * torch.randn(vocabulary.size, embedding))
        self.layers = nn.ModuleList(
            LstmLayer(2 * hidden if depth else embedding, hidden) for depth in range(layers)
        )
        self.register_buffer("hiding", torch.zeros(vocabulary.size), persistent=False)
        self.pretrained = pretrained
        if pretrained is not None:
            self.adapter = nn.Parameter(torch.zeros(pretrained.features, embedding))

    def regularize(self, sentences: Sentences, rate: float) -> None:
        """Set the dropout for training on these sentences."""
        rows, which = self.vocabulary.encode(sentences)
        counts = np.bincount(rows[which].ravel(), minlength=self.vocabulary.size)
        self.hiding.copy_(torch.from_numpy(np.maximum(_RARE / (_RARE + counts), _LEAST_HIDDEN)))
        self.dropout = rate

    def forward(self, sentences: Sentences) -> Tensor:
        """(boundaries, 2 × hidden), with sentences following one another."""
        packing = Packing.of(lengths_of(sentences))
        device, rate = self.embedding.device, self.dropout * self.training
        distinct, which = self.vocabulary.encode(sentences)
        rows = torch.from_numpy(distinct[which[packing.words]]).to(device)
        if self.training:
            hidden = torch.rand(rows.shape, device=device) < self.hiding[rows]
            rows = torch.where(hidden, torch.arange(TEMPLATES, device=device), rows)
        used, rows = rows.unique(return_inverse=True)
        table = functional.embedding(used, self.embedding, sparse=True)
        x = functional.embedding_bag(rows, table, mode="sum")
        if self.pretrained is not None:
            vectors = dropout(self.pretrained(sentences), rate / 2) @ self.adapter
            x = x + vectors.index_select(0, torch.from_numpy(packing.words).to(device))
        for depth, layer in enumerate(self.layers):
            states = layer(dropout(x, rate), packing.steps)
            x = x + states if depth else states
        starts = torch.from_numpy(packing.starts[packing.words]).to(device)
        halves = x.new_zeros(2 * packing.boundaries, x.shape[1] // 2)
        places = torch.stack([2 * starts + 2, 2 * starts + 1], 1).view(-1)
        halves.index_copy_(0, places, dropout(x, rate).view(len(places), -1))
        return halves.view(packing.boundaries, -1)
