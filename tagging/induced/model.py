"""An HMM whose tables are softmaxes over dot products, and are never held whole."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.sparse.linalg import svds
from torch import Tensor, nn

from ...dp.chain.linear import LinearChain
from ...dp.randomized.chains import RandomizedChain
from ...dp.randomized.proposals import StateSampler

BLOCK = 2**17  # entries of a table computed at once
_BIAS, _START, _NORMALIZER = 0, -2, -1  # columns
_LOWEST = -40.0  # lower logs would lead to denormal numbers, which slow products a hundredfold
_USAGE_DECAY = 0.95
_SHARPNESS = 16.0
_HOME_POWER = 0.6
_NOISE = 0.05


class NeuralHMM(nn.Module):
    """log p(j | i) is source[i] · target[j], and log p(word | j) is emitter[j] · words[word].

    For that, `normalize` keeps each row's negative log normalizer in its last column, opposite a
    1. A column of `emitter` holds the log probability of starting in the state.
    """

    usage: Tensor  # (states,), recent expected counts of each state for a token

    def __init__(self, states: int, symbols: int, width: int) -> None:
        super().__init__()
        self.source = nn.Parameter(torch.zeros(states, width))
        self.target = nn.Parameter(torch.zeros(states, width))
        self.emitter = nn.Parameter(torch.zeros(states, width))
        self.words = nn.Parameter(torch.zeros(symbols, width))
        self.register_buffer("usage", torch.full((states,), 1 / states))

    @torch.no_grad()
    def start_from_bigrams(self, symbols: np.ndarray) -> None:
        """Give each state a word, more to commoner ones, and let it emit and follow like it."""
        (states, width), size = self.source.shape, len(self.words)
        unigram = (np.bincount(symbols, minlength=size) + 1) / (len(symbols) + size)
        left, right = _bigram_vectors(symbols, unigram, width - 3)
        weights = unigram**_HOME_POWER
        points = (np.arange(states) + 0.5) / states * weights.sum()
        home = torch.from_numpy(np.searchsorted(weights.cumsum(), points))
        log_unigram = torch.from_numpy(np.log(unigram)).float()
        log_usage = ((1 - _HOME_POWER) * log_unigram[home]).log_softmax(0)
        both = nn.functional.normalize(torch.cat([left, right], 1), dim=1)
        meaning = both @ torch.linalg.eigh(both.T @ both).eigenvectors[:, left.shape[1] :]
        meaning = nn.functional.normalize(meaning, dim=1) * _SHARPNESS**0.5
        for table, vectors, bias in (
            (self.source, left[home], 1.0),
            (self.target, right[home], log_usage),
            (self.emitter, meaning[home], 1.0),
            (self.words, meaning, log_unigram),
        ):
            table.normal_(std=_NOISE)[:, 1 : 1 + vectors.shape[1]] += vectors
            table[:, _BIAS] = bias
        self.emitter[:, _START] = log_usage
        self.usage.copy_(log_usage.exp())

    def _tables(self) -> list[tuple[Tensor, Tensor]]:
        return [(self.source, self.target), (self.emitter, self.words)]

    @torch.no_grad()
    def normalize(self) -> None:
        """Call it whenever the weights have changed."""
        self.words[:, _START] = 0
        self.emitter[:, _START] = self.emitter[:, _START].log_softmax(0)
        for rows, outcomes in self._tables():
            rows[:, _NORMALIZER], outcomes[:, _NORMALIZER] = 0, 1
            for part, scores in _blocks(rows, outcomes):
                top = scores.amax(1, keepdim=True)
                rows[part, _NORMALIZER] = -_exp(scores.sub_(top)).sum(1).log() - top[:, 0]

    @torch.no_grad()
    def normalize_gradients(self) -> None:
        """Finish the chain rule for gradients that took the normalizers as constants."""
        assert self.emitter.grad is not None and self.words.grad is not None
        counts = self.emitter.grad[:, _NORMALIZER]
        self.usage.lerp_(counts / counts.sum(), 1 - _USAGE_DECAY)
        starts = self.emitter.grad[:, _START]
        starts -= starts.sum() * self.emitter[:, _START].exp()
        for rows, outcomes in self._tables():
            assert rows.grad is not None and outcomes.grad is not None
            counts = rows.grad[:, _NORMALIZER, None].clone()
            for part, scores in _blocks(rows, outcomes):
                table = _exp(scores)
                rows.grad[part] -= counts[part] * (table @ outcomes)
                outcomes.grad.addmm_(table.T, counts[part] * rows[part], alpha=-1)
            rows.grad[:, _NORMALIZER], outcomes.grad[:, _NORMALIZER] = 0, 0
        self.words.grad[:, _START] = 0

    def sampler(self, top: int, sampled: int) -> StateSampler:
        """Its proposal is p(state | word)."""
        prior = (self.usage + 0.01 / len(self.usage)).log()
        return StateSampler(top, sampled, "product", prior, uniform_share=0, replacement=False)

    def chain(
        self, symbols: Tensor, lengths: Tensor, sampler: StateSampler | None
    ) -> LinearChain | RandomizedChain:
        """The states of (batch, n) symbols, where Z is their probability. No sampler is exact."""
        vectors = nn.functional.embedding(symbols, self.words)
        vectors[:, 0, _START] = 1
        if sampler is None:
            return LinearChain(vectors @ self.emitter.T, self.source @ self.target.T, lengths)
        steps = self.source, self.target
        return RandomizedChain((vectors, self.emitter), steps, lengths, sampler=sampler)

    @torch.no_grad()
    def log_likelihood(self, symbols: np.ndarray, offsets: np.ndarray, batch: int) -> np.ndarray:
        """Each sentence's, over all states. Transitions are computed anew at every step."""
        lengths, totals = np.diff(offsets), np.zeros(len(offsets) - 1)
        order = np.argsort(-lengths, kind="stable")
        for first in range(0, len(order), batch):
            sentences = order[first : first + batch]
            alpha = self.emitter[:, _START].exp().repeat(len(sentences), 1)
            for t in range(lengths[sentences[0]]):
                sentences = sentences[lengths[sentences] > t]
                if t:
                    before, alpha = alpha, alpha.new_zeros(len(sentences), len(self.source))
                    for part, scores in _blocks(self.source, self.target):
                        alpha.addmm_(before[: len(sentences), part], _exp(scores))
                    del before
                emitted = self.words[symbols[offsets[sentences] + t]] @ self.emitter.T
                top = emitted.amax(1, keepdim=True)
                mass = alpha.mul_(_exp(emitted.sub_(top))).sum(1, keepdim=True)
                del emitted
                nn.functional.threshold(alpha.div_(mass), np.exp(_LOWEST), 0, inplace=True)
                totals[sentences] += (mass.log() + top)[:, 0].numpy()
        return totals


def _blocks(rows: Tensor, outcomes: Tensor) -> Iterator[tuple[slice, Tensor]]:
    size = max(1, BLOCK // len(outcomes))
    for first in range(0, len(rows), size):
        yield (part := slice(first, first + size)), rows[part] @ outcomes.T


def _exp(scores: Tensor) -> Tensor:
    return scores.clamp_(min=_LOWEST).exp_()


def _bigram_vectors(symbols: np.ndarray, unigram: np.ndarray, rank: int) -> tuple[Tensor, Tensor]:
    """Vectors whose dot product is about log p(second | first) / p(second), where that is high."""
    size = len(unigram)
    ones = np.ones(len(symbols) - 1, np.float32)
    pairs = csr_array((ones, (symbols[:-1], symbols[1:])), (size, size)).tocoo()
    expected = len(symbols) * unigram[pairs.row] * unigram[pairs.col]
    pairs.data = np.log1p(pairs.data / (expected + 0.3))
    left, values, right = svds(pairs, min(rank, size - 1), v0=np.ones(size))
    return torch.tensor(left * values**0.5).float(), torch.tensor(right.T * values**0.5).float()
