"""Fitting a network's scores to the labelled spans of gold trees, or to a teacher's."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ....core.checkpoint import NO_CHECKPOINT, Checkpoint
from ....core.distributed import process_group
from ....nn.devices import tensor_cores
from ....nn.loop import all_reduce_gradients, train_epochs
from .examples import IndexedSentences, Targets
from .network import JointNetworks, Network
from .optimizers import make_optimizers, sparse_tables
from .settings import ScorerSettings

_LEAST_BATCHES = 16  # in an epoch, so that a small treebank still gets enough steps
_CHECK_STEPS = 50


@dataclass(frozen=True)
class Schedule:
    """What is trained on, and for how long.

    Attributes:
        chances: each sentence's chance of being in an epoch; by default 1.
        seconds: a time by which the learning rates reach zero, even if epochs are left. The result
            then depends on the machine's speed.
    """

    epochs: int
    seed: int = 0
    chances: np.ndarray | None = None
    seconds: float | None = None


def _batches(
    lengths: np.ndarray, chances: Any, size: int, spread: float, rng: np.random.Generator
) -> list[np.ndarray]:
    """One epoch's batches, each of about `size` words, in sentences of about one length."""
    chosen = np.flatnonzero(rng.random(len(lengths)) < (1 if chances is None else chances))
    if not len(chosen):
        return []
    order = chosen[np.argsort(lengths[chosen] * rng.lognormal(0, spread, len(chosen)))]
    words = np.cumsum(lengths[order])
    number = (words - 1) // min(size, words[-1] // _LEAST_BATCHES + 1)
    batches = np.split(order, np.flatnonzero(np.diff(number)) + 1)
    return [batches[k] for k in rng.permutation(len(batches))]


def _clip(parameters: list[Tensor], usual: Tensor | float | None) -> Tensor:
    """Keep the gradient within twice its usual norm, and return the new usual norm."""
    for weights in parameters:
        if weights.grad is not None and weights.grad.is_sparse:
            weights.grad = weights.grad.coalesce()
    found = [weights.grad for weights in parameters if weights.grad is not None]
    gradients = [g.values() if g.is_sparse else g for g in found]
    norm = torch.nn.utils.get_total_norm(gradients)
    if usual is None:
        return norm
    share = (2 * usual / (norm + 1e-12)).clamp(max=1)
    torch._foreach_mul_(gradients, share)
    return 0.9 * usual + 0.1 * share * norm


def fit(
    network: Network | JointNetworks,
    sentences: IndexedSentences,
    targets: Targets,
    settings: ScorerSettings,
    schedule: Schedule,
    progress: Callable[[int, int], None] | None = None,
    checkpoint: Checkpoint = NO_CHECKPOINT,
) -> Iterator[float]:
    """Train in place, yielding each epoch's mean loss a word.

    A step never reads a value back from the device, so the host prepares the next one meanwhile.
    """
    device, group = next(network.parameters()).device, process_group()
    lengths, rng = sentences.lengths, np.random.default_rng(schedule.seed)
    spread = 0.5 if device.type == "cpu" else 0.15  # a GPU takes as long as the longest sentence
    plan: list[list[np.ndarray]] = []

    def planned(epochs: int) -> int:
        while len(plan) < epochs:
            plan.append(_batches(lengths, schedule.chances, settings.batch_words, spread, rng))
        return sum(map(len, plan[:epochs]))

    total = schedule.epochs * planned(1) if schedule.seconds else planned(schedule.epochs)
    notes: dict[str, Any] = {"usual_norm": None}
    sums: dict[str, Any] = {}
    began = time.monotonic()

    def time_spent() -> float:
        return (time.monotonic() - began) / (schedule.seconds or np.inf)

    def check_norm() -> None:
        if notes["usual_norm"] is not None:
            notes["usual_norm"] = float(notes["usual_norm"])
            if not np.isfinite(notes["usual_norm"]):
                raise FloatingPointError("Training diverged: the gradient is no longer finite.")

    def steps(epoch: int) -> Iterator[tuple[np.ndarray, float]]:
        if group.world_size > 1:  # a checkpoint holds only the main rank's random state
            entropy = [schedule.seed, epoch + 1, group.rank]
            torch.manual_seed(np.random.default_rng(entropy).integers(2**63))
        sums.update(loss=0.0, words=0)
        planned(epoch + 1)
        for done, batch in enumerate(plan[epoch], planned(epoch)):
            if (left := 1 - max(done / total, time_spent())) <= 0:
                break
            yield batch, settings.lr_scale * min((done + 1) / min(100, 0.1 * total), left)
            if done % _CHECK_STEPS == 0:
                check_norm()
            if progress:
                progress(done + 1, total)
        check_norm()

    def backward(batch: np.ndarray) -> None:
        if len(own := batch[group.rank :: group.world_size]):
            loss = network.loss(sentences.take(own), targets.take(own))
            (loss / int(lengths[batch].sum())).backward()
            sums.update(loss=sums["loss"] + loss.detach(), words=sums["words"] + lengths[own].sum())
        if group.world_size > 1:
            all_reduce_gradients(network, sparse_tables(network))
        notes["usual_norm"] = _clip(parameters, notes["usual_norm"])

    parameters: list[Tensor] = list(network.parameters())
    optimizers = make_optimizers(network, settings.warm)
    with tensor_cores(device):
        for _ in train_epochs(
            network, optimizers, schedule.epochs, steps, backward, checkpoint, notes
        ):
            yield float(sums["loss"]) / max(sums["words"], 1)
            if time_spent() >= 1:
                break
