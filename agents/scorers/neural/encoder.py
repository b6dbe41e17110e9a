"""The built-in encoder, as PyTorch trains it: word and affix embeddings under stacked LSTMs."""

import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ....core.simd.matmul import affine, pack
from ....corpus.trees import Sentences
from ....nn.devices import may_round, upload
from .examples import IndexedSentences
from .lstm import GATES, Layer, backward, side_by_side
from .settings import ScorerSettings
from .words import TEMPLATES, FeatureVocabulary

# A value seen c times is hidden with probability _RARE / (_RARE + c), so that training meets as
# many unknown words as new text brings.
_RARE = 2.0


def lengths_of(sentences: Sentences) -> np.ndarray:
    if isinstance(sentences, IndexedSentences):
        return sentences.lengths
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
        if may_round(x.device):
            x, weights = x.bfloat16(), torch.from_numpy(side_by_side(inputs.numpy())).bfloat16()
            gates = (x @ weights).float().add_(bias.view(-1)).numpy()
        else:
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
        by_gates, before = (torch.from_numpy(each).to(x.dtype) for each in (gates, previous))
        by_recurrent = torch.stack([before[side].T @ by_gates.chunk(2, 1)[side] for side in (0, 1)])
        weights = side_by_side(inputs.numpy()).T
        if x.dtype == torch.bfloat16:
            by_x = (by_gates @ torch.from_numpy(weights).bfloat16()).float()
        else:
            by_x = torch.from_numpy(affine(gates, pack(weights), np.zeros(x.shape[1], np.float32)))
        return (
            by_x,
            (x.T @ by_gates).float().view(-1, 2, GATES, size).permute(1, 2, 0, 3).contiguous(),
            by_recurrent.float().view(2, size, GATES, size).transpose(1, 2).contiguous(),
            torch.from_numpy(gates).sum(0).view(2, GATES, size),
            None,
        )


class LstmLayer(nn.Module):
    """See lstm.py for the cell and the order of rows."""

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
        parts = self.inputs.mT, self.recurrent.mT, self.bias
        stacked = [torch.cat([-part[:, :1], part], 1).flatten(1, 2).contiguous() for part in parts]
        stacked.append(torch.zeros_like(stacked[-1]))
        weights = [tensor for side in zip(*stacked, strict=True) for tensor in side]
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
        self.sparse = True  # of the embedding's gradient
        self._looked_up: tuple[list[str], np.ndarray] = [], np.zeros(0)
        self.embedding = nn.Parameter(0.1 * torch.randn(vocabulary.size, embedding))
        self.layers = nn.ModuleList(
            LstmLayer(2 * hidden if depth else embedding, hidden) for depth in range(layers)
        )
        self.register_buffer("hiding", torch.zeros(vocabulary.size), persistent=False)
        self.pretrained = pretrained
        if pretrained is not None:
            self.adapter = nn.Parameter(torch.zeros(pretrained.features, embedding))

    def regularize(self, sentences: Sentences, settings: ScorerSettings) -> None:
        """Set the dropout for training on these sentences."""
        indexed = IndexedSentences.of(sentences)
        uses = np.bincount(indexed.ids, minlength=len(indexed.types)).repeat(TEMPLATES)
        counts = np.bincount(self._rows(indexed.types).ravel(), uses, self.vocabulary.size)
        # A word that is rare in a few more trees may be well known to a trained network.
        by_rarity = (0 if settings.warm else _RARE) / (_RARE + counts)
        self.hiding.copy_(torch.from_numpy(np.maximum(by_rarity, settings.least_hidden)))
        self.dropout = settings.dropout

    def add_values(self, more: FeatureVocabulary) -> None:
        """Give each new value a row of its own, which starts as the unknown value's."""
        values, rows, first = [], [*range(TEMPLATES)], TEMPLATES
        for template, known in enumerate(self.vocabulary.values):
            new = sorted(set(more.values[template]) - set(known))
            values.append(known + new)
            rows += [*range(first, first + len(known)), *[template] * len(new)]
            first += len(known)
        self.vocabulary, self._looked_up = FeatureVocabulary(values), ([], np.zeros(0))
        self.embedding, self.hiding = nn.Parameter(self.embedding.data[rows]), self.hiding[rows]

    def _rows(self, types: list[str]) -> np.ndarray:
        if types is not self._looked_up[0]:
            distinct, which = self.vocabulary.encode([types])
            self._looked_up = types, distinct[which].astype(np.int32)
        return self._looked_up[1]

    def _embed(self, rows: Tensor) -> Tensor:
        if self.training:
            hidden = torch.rand(rows.shape, device=rows.device) < self.hiding[rows]
            rows = torch.where(hidden, torch.arange(TEMPLATES, device=rows.device), rows)
        if not self.sparse:
            return functional.embedding(rows, self.embedding).sum(1)
        used, rows = rows.unique(return_inverse=True)
        table = functional.embedding(used, self.embedding, sparse=True)
        return functional.embedding_bag(rows, table, mode="sum")

    def forward(self, sentences: Sentences) -> Tensor:
        """(boundaries, 2 × hidden), with sentences following one another."""
        indexed = IndexedSentences.of(sentences)
        packing, device, rate = indexed.packing, self.embedding.device, self.dropout * self.training
        rows = self._rows(indexed.types).take(indexed.ids[packing.words], 0)
        x = self._embed(upload(rows, device).long())
        if self.pretrained is not None:
            vectors = dropout(self.pretrained(indexed), rate / 2) @ self.adapter
            x = x + vectors.index_select(0, upload(packing.words, device))
        for depth, layer in enumerate(self.layers):
            states = layer(dropout(x, rate), packing.steps)
            x = x + states if depth else states
        starts = upload(packing.starts[packing.words], device)
        halves = x.new_zeros(2 * packing.boundaries, x.shape[1] // 2)
        places = torch.stack([2 * starts + 2, 2 * starts + 1], 1).view(-1)
        halves.index_copy_(0, places, dropout(x, rate).view(len(places), -1))
        return halves.view(packing.boundaries, -1)
