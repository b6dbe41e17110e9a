"""The supervised start: fit a network's scores to the labelled spans of gold trees."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ....core.checkpoint import Checkpoint
from ....core.distributed import process_group
from ....corpus.trees import Sentences
from ....nn.loop import all_reduce_gradients, train_epochs
from .encoder import lengths_of
from .network import Network
from .optimizers import make_optimizers, sparse_tables

_BATCH_WORDS = 1500
_LEAST_BATCHES = 16  # in an epoch, so that a small treebank still gets enough steps


def in_batch(gold: Sequence[np.ndarray]) -> np.ndarray:
    """Sentences' (label, start, end) rows as one array that begins with the sentence's index."""
    sentence = np.repeat(np.arange(len(gold)), [len(spans) for spans in gold])
    return np.column_stack([sentence, np.concatenate(gold)])


def _batches(
    lengths: np.ndarray, chances: np.ndarray, rng: np.random.Generator
) -> list[np.ndarray]:
    """One epoch's batches, each of about as many words, in sentences of about one length."""
    chosen = np.flatnonzero(rng.random(len(lengths)) < chances)
    if not len(chosen):
        return []
    order = chosen[np.argsort(lengths[chosen] * rng.lognormal(0, 0.5, len(chosen)))]
    words = np.cumsum(lengths[order])
    number = (words - 1) // min(_BATCH_WORDS, words[-1] // _LEAST_BATCHES + 1)
    batches = np.split(order, np.flatnonzero(np.diff(number)) + 1)
    return [batches[k] for k in rng.permutation(len(batches))]


def _clip(parameters: list[Tensor], usual: float | None) -> float:
    """Keep the gradient within twice its usual norm, and return the new usual norm."""
    gradients = [weights.grad for weights in parameters if weights.grad is not None]
    norms = [(g.coalesce().values() if g.is_sparse else g).norm() for g in gradients]
    norm = float(torch.stack(norms).norm())
    if not np.isfinite(norm):
        raise FloatingPointError("Training diverged: the gradient is no longer finite.")
    if usual and norm > 2 * usual:
        for gradient in gradients:
            gradient.mul_(2 * usual / norm)
    return 0.9 * usual + 0.1 * min(norm, 2 * usual) if usual else norm


def fit(
    network: Network,
    sentences: Sentences,
    gold: Sequence[np.ndarray],
    chances: np.ndarray,
    epochs: int,
    seed: int,
    lr_scale: float,
    progress: Callable[[int, int], None] | None,
    checkpoint: Checkpoint,
) -> Iterator[float]:
    """Train in place, yielding each epoch's mean loss a word.

    Args:
        gold: each sentence's `Grammar.labelled_spans`.
        chances: each sentence's chance of being in an epoch.
        lr_scale: scales every learning rate.
    """
    lengths, rng = lengths_of(sentences), np.random.default_rng(seed)
    plan = [_batches(lengths, chances, rng) for _ in range(epochs)]
    total, group = sum(map(len, plan)), process_group()
    notes: dict[str, Any] = {"usual_norm": None}
    sums = np.zeros(2)  # of the epoch's losses and words

    def schedule(epoch: int) -> Iterator[tuple[np.ndarray, float]]:
        if group.world_size > 1:  # a checkpoint holds only the main rank's random state
            torch.manual_seed(np.random.default_rng([seed, epoch + 1, group.rank]).integers(2**63))
        sums[:] = 0
        for done, batch in enumerate(plan[epoch], sum(map(len, plan[:epoch]))):
            yield batch, lr_scale * min((done + 1) / min(100, 0.1 * total), 1 - done / total)
            if progress:
                progress(done + 1, total)

    def backward(batch: np.ndarray) -> None:
        if len(own := batch[group.rank :: group.world_size]):
            loss = network.loss([sentences[k] for k in own], in_batch([gold[k] for k in own]))
            (loss / lengths[batch].sum()).backward()
            sums[:] += loss.item(), lengths[own].sum()
        if group.world_size > 1:
            all_reduce_gradients(network, sparse_tables(network))
        notes["usual_norm"] = _clip(list(network.parameters()), notes["usual_norm"])

    optimizers = make_optimizers(network)
    for _ in train_epochs(network, optimizers, epochs, schedule, backward, checkpoint, notes):
        yield sums[0] / max(sums[1], 1)
