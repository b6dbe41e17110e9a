"""Batches of sentences of like length, and the loop that trains every neural tagger."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ...core.checkpoint import Checkpoint
from ...core.checks import require_setting
from ...nn import torch_state
from ...nn.loop import train_epochs
from ..data import Progress

_TRAINING_TOKENS = 320
_LEAST_BATCHES = 16  # in an epoch, so that a small corpus still gets enough steps
_GRADIENT_NORM = 5.0


@dataclass(frozen=True, kw_only=True)
class BiLSTMSettings:
    """How to build and train a BiLSTM-CRF.

    Attributes:
        width: The size of a word's learned vector.
        hidden: The size of each LSTM's state.
        characters: Whether a CNN reads each word's letters.
        dropout: The share of inputs and states hidden in training.
        rate: Adam's first step size, which falls evenly to zero.
    """

    width: int = 100
    hidden: int = 100
    characters: bool = True
    dropout: float = 0.4
    epochs: int = 10
    rate: float = 0.006
    seed: int = 0

    def __post_init__(self) -> None:
        for name, holds, rule in (
            ("width", 1 <= self.width <= 4096, "from 1 to 4,096"),
            ("hidden", 1 <= self.hidden <= 4096, "from 1 to 4,096"),
            ("dropout", 0 <= self.dropout < 1, "at least 0 and below 1"),
            ("epochs", self.epochs >= 1, "1 or more"),
            ("rate", 0 < self.rate <= 1, "above 0 and at most 1"),
            ("seed", self.seed >= 0, "0 or more"),
        ):
            require_setting(holds, name, getattr(self, name), rule)


class PaddedBatch(NamedTuple):
    sentences: np.ndarray  # (batch,)
    tokens: Tensor  # (batch, n) places in the text; padding repeats the sentence's last
    lengths: Tensor  # (batch,)


def batches(
    offsets: np.ndarray, tokens: int, random: np.random.Generator | None = None
) -> Iterator[PaddedBatch]:
    """The sentences that have words, about `tokens` with padding to a batch; shuffled if asked."""
    lengths = np.diff(offsets)
    jitter = 1.0 if random is None else random.uniform(0.85, 1.15, len(lengths))
    order = np.argsort(lengths * jitter, kind="stable")[np.count_nonzero(lengths == 0) :]
    cuts, first = [], 0
    for place, length in enumerate(lengths[order].tolist()):
        if place > first and (place - first + 1) * length > tokens:
            cuts.append(first := place)
    groups = np.split(order, cuts) if len(order) else []
    for index in range(len(groups)) if random is None else random.permutation(len(groups)):
        sizes = lengths[sentences := groups[index]]
        places = offsets[sentences, None] + np.minimum(np.arange(sizes.max()), sizes[:, None] - 1)
        yield PaddedBatch(sentences, torch.from_numpy(places), torch.from_numpy(sizes))


def forgetting_odds(words: np.ndarray) -> Tensor:
    """How often to read each token as unknown, so that the unknown word gets trained."""
    return torch.from_numpy(0.5 / (0.5 + np.bincount(words)[words])).float()


def fit(
    module: nn.Module,
    loss: Callable[[PaddedBatch], Tensor],
    offsets: np.ndarray,
    settings: BiLSTMSettings,
    score: Callable[[], float] | None,
    checkpoint: Checkpoint,
    progress: Progress | None,
) -> None:
    """Minimize a batch's summed `loss` with Adam; with a `score`, keep the best later epoch."""
    sparse = [m.weight for m in module.modules() if isinstance(m, nn.Embedding) and m.sparse]
    dense = [p for p in module.parameters() if not any(p is table for table in sparse)]
    optimizers: list[torch.optim.Optimizer] = [torch.optim.Adam(dense, settings.rate, fused=True)]
    optimizers += [torch.optim.SparseAdam([table], settings.rate) for table in sparse]
    random, epochs = np.random.default_rng(settings.seed), settings.epochs
    tokens = min(_TRAINING_TOKENS, offsets[-1] // _LEAST_BATCHES + 1)
    notes: dict[str, Any] = {"random": random.bit_generator.state, "best": None, "best_score": None}

    def schedule(epoch: int) -> Iterator[tuple[PaddedBatch, float]]:
        random.bit_generator.state = notes["random"]
        drawn = list(batches(offsets, tokens, random))
        notes["random"] = random.bit_generator.state
        return ((batch, 1 - (epoch + k / len(drawn)) / epochs) for k, batch in enumerate(drawn))

    def backward(batch: PaddedBatch) -> None:
        (loss(batch) / tokens).backward()
        nn.utils.clip_grad_norm_(dense, _GRADIENT_NORM, foreach=True)

    for epoch in train_epochs(module, optimizers, epochs, schedule, backward, checkpoint, notes):
        reached = score() if score is not None and epoch >= epochs // 2 else None
        if reached is not None and (notes["best"] is None or reached >= notes["best_score"]):
            notes.update(
                best=torch_state.as_arrays(deepcopy(module.state_dict())), best_score=reached
            )
        if progress is not None:
            progress(epoch + 1, epochs)
    if notes["best"] is not None:
        module.load_state_dict(torch_state.as_tensors(notes["best"]))
    module.eval().requires_grad_(False)
