"""Networks that score labelled spans: an encoder, and the layers that read its boundaries."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ....corpus.trees import Sentences
from ....engine.spans import SpanTables
from ..all_spans import best_scores
from .encoder import LstmEncoder, lengths_of

_WIDTHS = 41
# A span whose best label scores below this is trained on only now and then, with more weight.
_SURELY_WRONG = -3.5


def _numpy(tensor: Tensor) -> np.ndarray:
    return np.array(tensor.detach().float().cpu().numpy(), order="C")


def _cross_entropy(scores: Tensor, rows: np.ndarray, labels: np.ndarray, weight: Any = 1) -> Tensor:
    """Logistic loss over a table of scores, where those at (rows, labels) are the true ones."""
    true = np.unique(rows * scores.shape[1] + labels)  # a unary chain may repeat a label
    places = torch.from_numpy(true).to(scores.device)
    return (functional.softplus(scores).sum(1) * weight).sum() - scores.take(places).sum()


class BoundaryNetwork(nn.Module):
    """Scores spans from an encoder's boundary vectors, in the form that `SpanTables` factors.

    Throughout, `spans` is (k, 4): index into the sentences, label, start, end.
    """

    def __init__(
        self, encoder: nn.Module, features: int, hidden: int, phrases: int, labels: int
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.phrases = phrases
        self.sides = nn.Parameter(torch.randn(2, features, hidden) / features**0.5)
        self.sides_bias = nn.Parameter(torch.zeros(hidden))
        self.output = nn.Parameter(0.3 * torch.randn(hidden, phrases) / hidden**0.5)
        self.width = nn.Parameter(torch.zeros(_WIDTHS, phrases))
        self.tagger = nn.Parameter(torch.zeros(2, features, labels - phrases))
        self.tagger_bias = nn.Parameter(torch.zeros(labels - phrases))

    @torch.no_grad()
    def start_from_counts(self, lengths: np.ndarray, spans: np.ndarray) -> None:
        """Set the biases to each label's log frequency, so that no step is spent learning it."""
        counts = np.zeros((_WIDTHS, self.phrases + len(self.tagger_bias)))
        np.add.at(counts, (np.minimum(spans[:, 3] - spans[:, 2], _WIDTHS - 1), spans[:, 1]), 1)
        room = np.maximum(lengths[:, None] - np.arange(_WIDTHS) + 1, 0)
        room[:, -1] = room[:, -1] * (room[:, -1] + 1) // 2
        odds = torch.from_numpy(np.log((counts + 0.1) / (room.sum(0)[:, None] + 100)))
        self.width.copy_(odds[:, : self.phrases])
        self.tagger_bias.copy_(odds[1, self.phrases :])

    def _encode(self, sentences: Sentences) -> tuple[Tensor, Tensor, Tensor]:
        """Per boundary: its half of a span that starts or ends there, and the next word's tags."""
        vectors = self.encoder(sentences)
        if not isinstance(self.encoder, LstmEncoder):
            lengths = torch.from_numpy(lengths_of(sentences)).to(vectors.device)
            places = torch.arange(vectors.shape[1], device=vectors.device)
            vectors = vectors[places <= lengths[:, None]]
        tags = torch.addmm(self.tagger_bias, vectors, self.tagger[0])
        tags = tags + (vectors @ self.tagger[1]).roll(-1, 0)
        return torch.addmm(self.sides_bias, vectors, self.sides[0]), vectors @ self.sides[1], tags

    def _phrases(self, left: Tensor, right: Tensor, starts: np.ndarray, ends: np.ndarray) -> Tensor:
        i, j = (torch.from_numpy(rows).to(left.device) for rows in (starts, ends))
        hidden = (left.index_select(0, i) + right.index_select(0, j)).relu_()
        bias = self.width.index_select(0, (j - i).clamp(max=_WIDTHS - 1))
        return torch.addmm(bias, hidden, self.output)

    def tables(self, sentences: Sentences) -> SpanTables:
        left, right, tags = self._encode(sentences)
        return SpanTables(
            begin=_numpy(functional.pad(tags, (self.phrases, 0))),
            width=_numpy(functional.pad(self.width, (0, tags.shape[1]))),
            left=_numpy(left),
            right=_numpy(right),
            output=_numpy(self.output),
        )

    def scores(self, sentences: Sentences, spans: np.ndarray) -> Tensor:
        """(k,) the score z of each labelled span."""
        left, right, tags = self._encode(sentences)
        sizes = lengths_of(sentences) + 1
        first = (np.cumsum(sizes) - sizes)[spans[:, 0]]
        pairs = np.stack([first + spans[:, 2], first + spans[:, 3]])
        (starts, ends), which = np.unique(pairs, axis=1, return_inverse=True)
        table = torch.cat([self._phrases(left, right, starts, ends), tags[starts]], 1)
        return table[which.ravel(), spans[:, 1].astype(np.int64)]

    def loss(self, sentences: Sentences, gold: np.ndarray) -> Tensor:
        """An unbiased estimate of the logistic loss, summed over every label of every span."""
        left, right, tags = self._encode(sentences)
        lengths = lengths_of(sentences)
        last = np.cumsum(lengths + 1) - 1
        remaining = np.repeat(last, lengths + 1) - np.arange(len(left))
        before = np.cumsum(remaining) - remaining  # spans that start at earlier boundaries
        label, start = gold[:, 1], (last - lengths)[gold[:, 0]] + gold[:, 2]
        phrase = label < self.phrases
        true = (before[start] + gold[:, 3] - gold[:, 2] - 1)[phrase]

        chance = np.ones(remaining.sum(), np.float32)
        if left.device.type == "cpu":
            a, b, c, d = (part.detach().numpy() for part in (left, right, self.output, self.width))
            chance = np.exp(np.minimum(best_scores(a, b, c, d, lengths) - _SURELY_WRONG, 0))
            chance[true] = 1
        kept = np.flatnonzero(torch.rand(len(chance)).numpy() < chance)
        starts = np.searchsorted(before, kept, side="right") - 1
        scores = self._phrases(left, right, starts, starts + kept - before[starts] + 1)
        weight, is_word = (
            torch.from_numpy(array).to(left.device) for array in (1 / chance[kept], remaining > 0)
        )
        loss = _cross_entropy(scores, np.searchsorted(kept, true), label[phrase], weight)
        return loss + _cross_entropy(tags, start[~phrase], label[~phrase] - self.phrases, is_word)


class DenseNetwork(nn.Module):
    """Wraps a module that scores every span itself, as (batch, n, n + 1, labels)."""

    def __init__(self, encoder: nn.Module, phrases: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.phrases = phrases

    def tables(self, sentences: Sentences) -> SpanTables:
        table = self.encoder(sentences)
        parts = [table[k, :n, : n + 1].flatten(0, 1) for k, n in enumerate(map(len, sentences))]
        return SpanTables(dense=_numpy(torch.cat(parts)))

    def scores(self, sentences: Sentences, spans: np.ndarray) -> Tensor:
        sentence, label, start, end = spans.astype(np.int64).T
        return self.encoder(sentences)[sentence, start, end, label]

    def loss(self, sentences: Sentences, gold: np.ndarray) -> Tensor:
        table = self.encoder(sentences)
        _, start, end, label = np.indices(table.shape, sparse=True)
        inside = (start < end) & (end <= lengths_of(sentences)[:, None, None, None])
        possible = inside & ((label < self.phrases) | (end == start + 1))
        sentence, label, start, end = np.unique(gold, axis=0).astype(np.int64).T
        every = table[torch.from_numpy(possible).to(table.device)]
        return functional.softplus(every).sum() - table[sentence, start, end, label].sum()


Network = BoundaryNetwork | DenseNetwork


def around_module(
    module: nn.Module, sentences: Sentences, hidden: int, phrases: int, labels: int
) -> Network:
    """The network for a user's module, whose kind shows in what it returns for `sentences`."""
    with torch.no_grad():
        result = module.eval()(sentences)
    batch, n = len(sentences), max(map(len, sentences))
    shape = tuple(result.shape) if isinstance(result, Tensor) else ()
    if shape == (batch, n, n + 1, labels):
        return DenseNetwork(module, phrases)
    if shape[:-1] == (batch, n + 1):
        return BoundaryNetwork(module, shape[-1], hidden, phrases, labels)
    raise ValueError(
        f"For {batch} sentences of up to {n} words, {type(module).__name__} returned "
        f"{shape or type(result).__name__}. Return a tensor of boundary vectors, "
        f"({batch}, {n + 1}, features), or of span scores, ({batch}, {n}, {n + 1}, {labels})."
    )
