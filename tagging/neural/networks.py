"""Word vectors, and the three architectures that turn them into tag scores.

A network takes (batch, n, width) vectors and (batch,) lengths, and gives (batch, n, tags) scores.
Padding never changes a sentence's scores.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..data import Index
from .pretrained import WordVectors

_LETTERS = 14  # a longer word keeps its first and last seven
_LETTER_WIDTH, _FILTERS, _LABEL_WIDTH = 24, 64, 32
UNSEEN = 0  # the id of every word, and letter, that training lacked


class Spelled(NamedTuple):
    """What the encoder reads of each word."""

    ids: Tensor  # (words,)
    letters: Tensor  # (words, _LETTERS + 2), or no columns
    pretrained: Tensor  # (words, dimensions), or no columns

    def select(self, rows: Tensor) -> "Spelled":
        return Spelled(*(part[rows] for part in self))


class WordEncoder(nn.Module):
    """A learned vector, plus a learned map of the pretrained one, beside a character CNN.

    Adding to a pretrained vector tunes it for the words seen, while the map serves the rest.
    """

    def __init__(
        self, words: Index, width: int, characters: bool, pretrained: WordVectors | None
    ) -> None:
        super().__init__()
        self.words, self.pretrained = words, pretrained
        self.own = nn.Embedding(len(words), width, sparse=True)
        nn.init.normal_(self.own.weight, std=0.1)
        self.width = width + characters * _FILTERS
        self.alphabet = np.unique(_code_points("\0\1\2" + "".join(words.items)))
        if characters:
            self.letter = nn.Embedding(len(self.alphabet) + 1, _LETTER_WIDTH)
            self.filters = nn.Linear(3 * _LETTER_WIDTH, _FILTERS)
        if pretrained is not None:
            self.project = nn.Linear(pretrained.table.shape[1], width, bias=False)

    def spell(self, words: Sequence[str]) -> Spelled:
        letters = vectors = np.zeros((len(words), 0), np.float32)
        if hasattr(self, "letter"):
            half = _LETTERS // 2
            cut = (w if len(w) <= _LETTERS else w[:half] + w[-half:] for w in words)
            codes = _code_points("".join(f"\1{w}\2".ljust(_LETTERS + 2, "\0") for w in cut))
            places = np.searchsorted(self.alphabet, codes).clip(max=len(self.alphabet) - 1)
            letters = np.where(self.alphabet[places] == codes, places + 1, UNSEEN)
            letters = letters.reshape(len(words), _LETTERS + 2)
        if self.pretrained is not None:
            vectors = self.pretrained.vectors(words)
        ids = self.words.known(words).clip(UNSEEN).astype(np.int64)
        return Spelled(*map(torch.from_numpy, (ids, letters, vectors)))

    def forward(self, spelled: Spelled, dropout: float = 0.0) -> Tensor:
        vectors = self.own(spelled.ids)
        if self.pretrained is not None:
            vectors = vectors + self.project(functional.dropout(spelled.pretrained, dropout / 2))
        if not hasattr(self, "letter"):
            return vectors
        trigrams = self.letter(spelled.letters.unfold(1, 3, 1)).flatten(2)
        return torch.cat([vectors, self.filters(trigrams).max(dim=1).values], dim=1)


def _code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def inside(lengths: Tensor, n: int) -> Tensor:
    """(batch, n), true for words and false for padding."""
    return torch.arange(n) < lengths[:, None]


class Convolutional(nn.Module):
    """One layer: filters of widths 1 and 3, side by side."""

    def __init__(self, width: int, hidden: int, tags: int, dropout: float) -> None:
        super().__init__()
        self.narrow, self.wide = nn.Linear(width, hidden), nn.Linear(width, 3 * hidden)
        self.output, self.drop = nn.Linear(2 * hidden, tags), nn.Dropout(dropout)

    def forward(self, vectors: Tensor, lengths: Tensor) -> Tensor:
        vectors = self.drop(vectors)
        taps = self.wide(vectors) * inside(lengths, vectors.shape[1])[..., None]
        left, middle, right = functional.pad(taps, (0, 0, 1, 1)).chunk(3, dim=2)
        wide = left[:, :-2] + middle[:, 1:-1] + right[:, 2:]
        return self.output(self.drop(torch.cat([self.narrow(vectors), wide], dim=2).relu()))


class BiLSTM(nn.Module):
    """One layer each way. Reversing sentences by hand is much quicker on a CPU than packing."""

    def __init__(self, width: int, hidden: int, tags: int, dropout: float) -> None:
        super().__init__()
        self.rightward = nn.LSTM(width, hidden, batch_first=True)
        self.leftward = nn.LSTM(width, hidden, batch_first=True)
        self.output, self.drop = nn.Linear(2 * hidden, tags), nn.Dropout(dropout)

    def forward(self, vectors: Tensor, lengths: Tensor) -> Tensor:
        batch, n, _ = vectors.shape
        mirror = (lengths[:, None] - 1 - torch.arange(n)) % n + n * torch.arange(batch)[:, None]

        def reverse(rows: Tensor) -> Tensor:
            return rows.flatten(0, 1).index_select(0, mirror.flatten()).view(batch, n, -1)

        vectors = self.drop(vectors)
        states = self.rightward(vectors)[0], reverse(self.leftward(reverse(vectors))[0])
        return self.output(self.drop(torch.cat(states, dim=2)))


class SequenceToSequence(nn.Module):
    """A BiLSTM, and an LSTM fed the label just chosen. Both states at a word predict its tag."""

    def __init__(self, width: int, hidden: int, tags: int, dropout: float) -> None:
        super().__init__()
        self.encoder = BiLSTM(width, hidden, tags, dropout)
        self.label = nn.Embedding(tags + 1, _LABEL_WIDTH)  # the last begins a sentence
        self.decoder = nn.LSTM(_LABEL_WIDTH, _LABEL_WIDTH, batch_first=True)
        self.output = nn.Linear(_LABEL_WIDTH, tags, bias=False)

    def forward(self, vectors: Tensor, lengths: Tensor) -> Tensor:
        encoded = self.encoder(vectors, lengths)
        batch, _, tags = encoded.shape
        fed, scores = [torch.full((batch,), tags)], []
        with torch.no_grad():
            state = (encoded.new_zeros(batch, _LABEL_WIDTH),) * 2
            weights = list(self.decoder.parameters())
            for own in encoded.unbind(1):
                state = torch.lstm_cell(self.label(fed[-1]), state, *weights)
                scores.append(own + self.output(state[0]))
                fed.append(scores[-1].argmax(dim=1))
        if not torch.is_grad_enabled():
            return torch.stack(scores, dim=1)
        # The labels are now known, so one fused pass can carry the gradient.
        return encoded + self.output(self.decoder(self.label(torch.stack(fed[:-1], dim=1)))[0])


ARCHITECTURES: dict[str, type[Convolutional | BiLSTM | SequenceToSequence]] = {
    "cnn": Convolutional,
    "bilstm": BiLSTM,
    "seq2seq": SequenceToSequence,
}
