"""Maximizing an estimate of the likelihood, in batches that fit under the memory cap."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from ...core.checkpoint import Checkpoint
from ...nn.loop import train_epochs
from ..data import Progress
from ..neural.training import PaddedBatch, batches
from .model import NeuralHMM
from .settings import PIECE, STEP_TOKENS, NeuralHMMSettings

_LEAST_STEPS = 16  # in an epoch, so that a small text still gets enough


def cut(offsets: np.ndarray, longest: int) -> np.ndarray:
    """The offsets of the same sentences, with the longer ones in pieces."""
    cuts = [np.arange(start, end, longest) for start, end in pairwise(offsets.tolist())]
    return np.concatenate([*cuts, offsets[-1:]])


def fit(
    model: NeuralHMM,
    symbols: np.ndarray,
    offsets: np.ndarray,
    settings: NeuralHMMSettings,
    checkpoint: Checkpoint,
    progress: Progress | None,
) -> None:
    pieces, text = cut(offsets, PIECE), torch.from_numpy(symbols)
    step_tokens = min(STEP_TOKENS, len(symbols) // _LEAST_STEPS + 1)
    tokens, epochs = min(settings.batch_tokens(), step_tokens), settings.epochs
    optimizer = torch.optim.Adam(model.parameters(), settings.rate, (0.8, 0.99), fused=True)

    def schedule(epoch: int) -> Iterator[tuple[list[PaddedBatch], float]]:
        step: list[PaddedBatch] = []
        done = taken = epoch * len(symbols)
        for batch in batches(pieces, tokens, np.random.default_rng([settings.seed, epoch])):
            step.append(batch)
            taken += int(batch.lengths.sum())
            if taken // step_tokens > done // step_tokens or taken == (epoch + 1) * len(symbols):
                yield step, 1 - done / (epochs * len(symbols))
                step, done = [], taken
                if progress is not None:
                    progress(done, epochs * len(symbols))

    def backward(step: list[PaddedBatch]) -> None:
        model.normalize()
        top = settings.slots if settings.inference == "top-k" else 0
        sampler = (
            None if settings.inference == "exact" else model.sampler(top, settings.slots - top)
        )
        for _, places, lengths in step:
            log_z = model.chain(text[places], lengths, sampler).log_partition()
            (-log_z.sum() / step_tokens).backward()
            del log_z  # its graph holds the batch's buffers
        model.normalize_gradients()

    notes: dict[str, Any] = {}
    for _ in train_epochs(model, [optimizer], epochs, schedule, backward, checkpoint, notes):
        pass
    model.requires_grad_(False).normalize()
