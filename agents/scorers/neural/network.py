"""Networks that score labelled spans: an encoder, and the layers that read its boundaries."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ....corpus.trees import Sentences
from ....engine.spans import SpanTables
from ....grammar.lexicon import offsets_of
from ....nn.devices import upload
from ..all_spans import best_scores
from .encoder import LstmEncoder, lengths_of
from .examples import Targets

_WIDTHS = 41
# A span whose best label scores below this is trained on only now and then, with more weight.
_SURELY_WRONG = -3.5
_NEW_LABEL = -6.0
_WORTH_TEACHING = -4.5  # a probability of 0.011


def _numpy(tensor: Tensor) -> np.ndarray:
    return np.array(tensor.detach().float().cpu().numpy(), order="C")


class _AllSpans:
    """Numbers a batch's spans, in the order of sentence, start and end."""

    def __init__(self, lengths: np.ndarray, device: torch.device) -> None:
        last = np.cumsum(lengths + 1) - 1
        remaining = np.repeat(last, lengths + 1) - np.arange(last[-1] + 1)
        count = int(remaining.sum())
        self.first = upload(last - lengths, device)  # each sentence's first boundary
        self.remaining = upload(remaining, device)  # the words after each boundary
        self.before = self.remaining.cumsum(0) - self.remaining  # spans that start earlier
        self.starts = torch.repeat_interleave(self.remaining, output_size=count)
        self.ends = self.starts + 1 + torch.arange(count, device=device) - self.before[self.starts]


class BoundaryNetwork(nn.Module):
    """Scores spans from an encoder's boundary vectors, in the form that `SpanTables` factors.

    `spans` is (k, 4): index into the sentences, label, start, end.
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
    def start_from_counts(self, lengths: np.ndarray, targets: Targets) -> None:
        """Set the biases to each label's log frequency, so that no step is spent learning it."""
        labels = self.phrases + len(self.tagger_bias)
        label, start, end = targets.spans.T
        cells = np.minimum(end - start, _WIDTHS - 1).astype(np.int32) * labels + label
        counts = np.bincount(cells, targets.probabilities, _WIDTHS * labels).reshape(-1, labels)
        sizes, uses = np.unique(lengths, return_counts=True)
        room = np.maximum(sizes[:, None] - np.arange(_WIDTHS) + 1, 0)
        room[:, -1] = room[:, -1] * (room[:, -1] + 1) // 2
        odds = torch.from_numpy(np.log((counts + 0.1) / ((uses @ room)[:, None] + 100)))
        self.width.copy_(odds[:, : self.phrases])
        self.tagger_bias.copy_(odds[1, self.phrases :])

    def relabel(self, new_of: np.ndarray, phrases: int, labels: int) -> None:
        """Move each label to its new number. Labels that are new start as unlikely."""
        of_phrases, of_tags = new_of[: self.phrases], new_of[self.phrases :] - phrases
        for name, to, size, start in (
            ("output", of_phrases, phrases, 0.0),
            ("width", of_phrases, phrases, _NEW_LABEL),
            ("tagger", of_tags, labels - phrases, 0.0),
            ("tagger_bias", of_tags, labels - phrases, _NEW_LABEL),
        ):
            old, kept = getattr(self, name).data, np.flatnonzero(to >= 0)
            new = old.new_full((*old.shape[:-1], size), start)
            new[..., to[kept]] = old[..., kept]
            setattr(self, name, nn.Parameter(new))
        self.phrases = phrases

    def _encode(self, sentences: Sentences) -> tuple[Tensor, Tensor, Tensor]:
        """Per boundary: its half of a span that starts or ends there, and the next word's tags."""
        if isinstance(self.encoder, LstmEncoder):
            vectors = self.encoder(sentences)
        else:
            vectors = self.encoder(list(sentences))
            lengths = torch.from_numpy(lengths_of(sentences)).to(vectors.device)
            places = torch.arange(vectors.shape[1], device=vectors.device)
            vectors = vectors[places <= lengths[:, None]]
        tags = torch.addmm(self.tagger_bias, vectors, self.tagger[0])
        tags = tags + (vectors @ self.tagger[1]).roll(-1, 0)
        return torch.addmm(self.sides_bias, vectors, self.sides[0]), vectors @ self.sides[1], tags

    def _phrases(self, left: Tensor, right: Tensor, starts: Tensor, ends: Tensor) -> Tensor:
        hidden = (left.index_select(0, starts) + right.index_select(0, ends)).relu_()
        widths = (ends - starts).clamp(max=_WIDTHS - 1)
        if left.device.type == "cpu":
            bias = self.width.index_select(0, widths)
        else:  # a GPU's threads would queue to add their gradients to so few rows
            bias = torch.eye(_WIDTHS, device=left.device).index_select(0, widths) @ self.width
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
        pairs, which = np.unique(pairs, axis=1, return_inverse=True)
        starts, ends = upload(pairs.astype(np.int64), left.device)
        table = torch.cat([self._phrases(left, right, starts, ends), tags[starts]], 1)
        return table[which.ravel(), spans[:, 1].astype(np.int64)]

    def loss(self, sentences: Sentences, targets: Targets) -> Tensor:
        """An unbiased estimate of the logistic loss, summed over every label of every span."""
        left, right, tags = self._encode(sentences)
        lengths, device = lengths_of(sentences), left.device
        spans = _AllSpans(lengths, device)
        label, start, end = upload(targets.spans, device).long().T
        probabilities = upload(targets.probabilities, device).float()
        boundary = spans.first[upload(targets.sentence, device)] + start
        is_phrase, rows = label < self.phrases, spans.before[boundary] + end - start - 1

        starts, ends, weights = spans.starts, spans.ends, left.new_ones(())
        if device.type == "cpu":
            a, b, c, d = (part.detach().numpy() for part in (left, right, self.output, self.width))
            best = torch.from_numpy(best_scores(a, b, c, d, lengths))
            chance = (best - _SURELY_WRONG).clamp(max=0).exp().index_fill(0, rows[is_phrase], 1)
            kept = torch.rand(len(chance)) < chance
            starts, ends, weights = starts[kept], ends[kept], 1 / chance[kept]
            rows = kept.cumsum(0)[rows] - 1
        phrases = self._phrases(left, right, starts, ends)
        loss = (functional.softplus(phrases).sum(1) * weights).sum()
        loss = loss + (functional.softplus(tags).sum(1) * (spans.remaining > 0)).sum()
        # Selecting the phrases' rows would make the host wait to learn how many there are.
        places = torch.where(
            is_phrase,
            rows * self.phrases + label,
            phrases.numel() + boundary * tags.shape[1] + label - self.phrases,
        )
        wanted = torch.cat([phrases.flatten(), tags.flatten()]).index_select(0, places)
        return loss - (wanted * probabilities).sum()

    @torch.no_grad()
    def soft_targets(self, sentences: Sentences) -> Targets:
        """The labelled spans that have some chance, with their probabilities."""
        left, right, tags = self._encode(sentences)
        spans = _AllSpans(lengths_of(sentences), left.device)
        phrases = self._phrases(left, right, spans.starts, spans.ends)
        row, phrase = (phrases > _WORTH_TEACHING).nonzero().T
        word, tag = ((tags > _WORTH_TEACHING) & (spans.remaining > 0)[:, None]).nonzero().T
        starts, order = torch.cat([spans.starts[row], word]).sort(stable=True)
        ends = torch.cat([spans.ends[row], word + 1])[order]
        labels = torch.cat([phrase, tag + self.phrases])[order]
        scores = torch.cat([phrases[row, phrase], tags[word, tag]])[order]
        sentence = torch.searchsorted(spans.first, starts, right=True) - 1
        first = spans.first[sentence]
        return Targets(
            torch.stack([labels, starts - first, ends - first], 1).short().cpu().numpy(),
            scores.sigmoid().half().cpu().numpy(),
            offsets_of(sentence.bincount(minlength=len(sentences)).cpu().numpy()),
        )


class JointNetworks(nn.Module):
    """Networks with built-in encoders, which share the first one's embedding and learn together."""

    def __init__(self, networks: Sequence[Any]) -> None:
        super().__init__()
        self.networks: Any = nn.ModuleList(networks)
        for network in networks:
            network.encoder.embedding = networks[0].encoder.embedding

    def loss(self, sentences: Sentences, targets: Targets) -> Tensor:
        return torch.stack([network.loss(sentences, targets) for network in self.networks]).mean()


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

    def loss(self, sentences: Sentences, targets: Targets) -> Tensor:
        table = self.encoder(list(sentences))
        _, start, end, label = np.indices(table.shape, sparse=True)
        inside = (start < end) & (end <= lengths_of(sentences)[:, None, None, None])
        possible = inside & ((label < self.phrases) | (end == start + 1))
        label, start, end = targets.spans.astype(np.int64).T
        wanted = table[targets.sentence, start, end, label]
        loss = functional.softplus(table[upload(possible, table.device)]).sum()
        return loss - (wanted * upload(targets.probabilities, table.device)).sum()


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
