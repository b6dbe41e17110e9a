"""The supervised start: fit a network's scores to the labelled spans of gold trees."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ....core import torch_state
from ....core.checkpoint import Checkpoint
from ....core.distributed import process_group
from ....corpus.trees import Sentences
from .encoder import lengths_of
from .network import Network
from .optimizers import make_optimizers, sparse_tables

_BATCH_WORDS = 1500
_LEAST_BATCHES = 16  # in an epoch, so that a small treebank still gets enough steps


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed PyTorch for a block, and give the caller's random state back after it."""
    with torch.random.fork_rng(range(torch.cuda.device_count())):
        torch.manual_seed(seed)
        yield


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


def _all_reduce_gradients(network: Network) -> None:
    """Over the group. Sparse ones travel as their rows, which NCCL cannot sum."""
    tables = sparse_tables(network)
    dense = [w for w in network.parameters() if w.requires_grad and w not in set(tables)]
    own = [torch.zeros_like(w) if w.grad is None else w.grad for w in dense]
    summed = process_group().all_reduce(torch.cat([gradient.reshape(-1) for gradient in own]))
    for weights, gradient in zip(dense, summed.split([w.numel() for w in dense]), strict=True):
        weights.grad = gradient.view_as(weights)
    for table in tables:
        mine = None if table.grad is None else table.grad.coalesce().cpu()
        shares = process_group().all_gather(
            mine if mine is None else (mine.indices().numpy(), mine.values().numpy())
        )
        if held := [share for share in shares if share is not None]:
            rows = np.concatenate([indices for indices, _ in held], axis=1)
            values = np.concatenate([values for _, values in held])
            table.grad = torch.sparse_coo_tensor(
                torch.from_numpy(rows),
                torch.from_numpy(values),
                table.shape,
                check_invariants=False,
            ).to(table.device)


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
    optimizers, group = make_optimizers(network), process_group()

    def restore(state: dict[str, Any]) -> tuple[int, float]:
        torch_state.restore(network, optimizers, state)
        return state["epochs"], state["usual_norm"]

    def state() -> dict[str, Any]:
        return torch_state.capture(network, optimizers) | {"epochs": epoch, "usual_norm": usual}

    first, usual = checkpoint.load(restore) or (0, None)
    total, done = sum(map(len, plan)), sum(map(len, plan[:first]))
    peaks = [(group, group["lr"]) for optimizer in optimizers for group in optimizer.param_groups]
    parameters: list[Tensor] = list(network.parameters())
    for epoch, batches in enumerate(plan[first:], first + 1):
        if group.world_size > 1:  # a checkpoint holds only the first member's random state
            torch.manual_seed(np.random.default_rng([seed, epoch, group.rank]).integers(2**63))
        network.train()
        losses = words = 0.0
        for batch in batches:
            warming = (done + 1) / min(100, 0.1 * total)
            for group, peak in peaks:
                group["lr"] = lr_scale * peak * min(warming, 1 - done / total)
            if len(own := batch[group.rank :: group.world_size]):
                loss = network.loss([sentences[k] for k in own], in_batch([gold[k] for k in own]))
                (loss / lengths[batch].sum()).backward()
                losses, words = losses + loss.item(), words + lengths[own].sum()
            if group.world_size > 1:
                _all_reduce_gradients(network)
            usual = _clip(parameters, usual)
            for optimizer in optimizers:
                optimizer.step()
            network.zero_grad()
            done += 1
            if progress:
                progress(done, total)
        network.eval()
        checkpoint.save(state)
        yield losses / max(words, 1)
