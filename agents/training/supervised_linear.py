"""Fitting the linear span scorer to gold trees."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from nltk import Tree

from ...core.checkpoint import NO_CHECKPOINT, Checkpoint, refill
from ...core.distributed import process_group
from ...core.epochs import resumable_epochs
from ...core.kernels import kernel
from ...corpus.trees import words_of
from ...grammar import Grammar
from ...grammar.vocabulary import RARE
from ..scorers.linear.features import feature_keys
from ..scorers.linear.scorer import _WIDTHS, LinearScorer, _sum_rows

_MIN_COUNT = 8
_RATE = 0.1


# Without fast math, each column comes out the same however the labels are shared among ranks.
@kernel
def _adagrad(weights: np.ndarray, squares: np.ndarray, gradient: np.ndarray, rate: float) -> None:
    for k in range(len(weights)):
        squares[k] += gradient[k] * gradient[k]
        weights[k] -= np.float32(rate) * gradient[k] / np.sqrt(squares[k])


@kernel
def _learn_sentence(
    model: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    rows: np.ndarray,
    gold: np.ndarray,
    odds: tuple[np.ndarray, np.ndarray, np.ndarray],
    by_boundary: np.ndarray,
    by_width: np.ndarray,
    rate: float,
) -> None:
    """One step on the logistic loss of all labelled spans, whose odds are products of three."""
    (weights, squares, width, width_squares), (begin, end, wide) = model, odds
    labels, length = begin.shape[1], len(rows) - 1
    for i in range(length):
        for j in range(i + 1, length + 1):
            size = min(j - i, _WIDTHS - 1)
            opening, closing, spanning = begin[i], end[j], wide[size]
            by_begin, by_end, by_size = by_boundary[i], by_boundary[j][labels:], by_width[size]
            for label in range(len(by_end)):
                product = opening[label] * closing[label] * spanning[label]
                chance = product / (np.float32(1) + product)
                by_begin[label] += chance
                by_end[label] += chance
                by_size[label] += chance
        for label in range(weights.shape[1] - labels, labels):
            product = begin[i, label] * wide[1, label]
            by_boundary[i, label] += product / (1 + product)
            by_width[1, label] += product / (1 + product)
    for node in range(len(gold)):
        label, i, j = gold[node, 0], gold[node, 1], gold[node, 2]
        by_boundary[i, label] -= 1
        by_width[min(j - i, _WIDTHS - 1), label] -= 1
        if labels + label < weights.shape[1]:
            by_boundary[j, labels + label] -= 1
    for boundary in range(length + 1):
        for row in rows[boundary]:
            if row >= 0:
                _adagrad(weights[row], squares[row], by_boundary[boundary], rate)
    for size in range(1, min(length + 1, _WIDTHS)):
        _adagrad(width[size], width_squares[size], by_width[size], rate)


def fit_linear(
    trees: Sequence[Tree],
    grammar: Grammar,
    *,
    seed: int = 0,
    epochs: int = 3,
    progress: Callable[[int, int], None] | None = None,
    after_epoch: Callable[[LinearScorer], None] | None = None,
    checkpoint: Checkpoint = NO_CHECKPOINT,
) -> LinearScorer:
    """Fit z as a logistic classifier for "this labelled span is in the binarized gold tree".

    Labels share no weights, so each rank fits its own.
    """
    group, labels = process_group(), len(grammar.labels)
    sentences, golds = zip(*group.map(lambda k: _read(trees[k], grammar), len(trees)), strict=True)
    seen = feature_keys(grammar, sentences, RARE)
    keys, counts = np.unique(seen, return_counts=True)
    is_common = counts >= min(_MIN_COUNT, 1 + len(trees) // 200)
    weights = np.zeros((is_common.sum(), labels + grammar.phrase_count), np.float32)
    width = _width_log_odds(golds, [len(words) for words in sentences], labels)
    scorer = LinearScorer(grammar, keys[is_common], weights, width)
    rows = np.split(scorer.find(seen), np.cumsum([len(words) + 1 for words in sentences])[:-1])
    model = (weights, np.full_like(weights, 0.3), width, np.full_like(width, 0.3))

    own = np.arange(group.rank, labels, group.world_size)
    sides = np.concatenate([own, labels + own[own < grammar.phrase_count]])
    columns = sides, sides, own, own
    own_golds = _of_rank(golds, group.rank, group.world_size)
    rng = np.random.default_rng(seed)
    orders, total = [rng.permutation(len(trees)) for _ in range(epochs)], epochs * len(trees)

    def restore(state: dict[str, Any]) -> int:
        for array, saved in zip(model, state["model"], strict=True):
            refill(array, saved)
        return int(state["steps"]) // len(trees)

    def capture(done: int) -> dict[str, Any]:
        return {"model": model, "steps": done * len(trees)}

    for epoch in resumable_epochs(epochs, checkpoint, restore, capture):
        share = tuple(array.take(at, axis=1) for array, at in zip(model, columns, strict=True))
        for done, index in enumerate(orders[epoch].tolist(), epoch * len(trees) + 1):
            rate = _RATE * min(1.0, 2 * (1 - done / total) + 0.1)
            _step(share, rows[index], own_golds[index], rate)
            if progress is not None and (done % 256 == 0 or done == total):
                progress(done, total)
        for places, fitted in group.all_gather((columns, share)):
            for array, at, part in zip(model, places, fitted, strict=True):
                array[:, at] = part
        if after_epoch is not None:
            after_epoch(scorer)
    # Rounding now makes a saved model parse exactly as this one does.
    return scorer.snapshot()


def _read(tree: Tree, grammar: Grammar) -> tuple[list[str], np.ndarray]:
    # A label that a unary chain repeats is still one event.
    spans = sorted({*map(tuple, grammar.labelled_spans(tree).tolist())})
    return words_of(tree), np.array(spans, np.int32).reshape(-1, 3)


def _of_rank(golds: Sequence[np.ndarray], rank: int, world_size: int) -> list[np.ndarray]:
    """The spans with one rank's labels, numbered as its columns are."""
    spans = np.concatenate(golds)
    spans[:, 0], owner = np.divmod(spans[:, 0], world_size)
    kept_before = np.concatenate([[0], np.cumsum(owner == rank)])
    return np.split(spans[owner == rank], kept_before[np.cumsum([*map(len, golds)])[:-1]])


def _step(model: Any, rows: np.ndarray, gold: np.ndarray, rate: float) -> None:
    weights, _, width, _ = model
    odds = np.empty((2 * len(rows) + len(width), width.shape[1]), np.float32)
    begin, end, wide = odds[: len(rows)], odds[len(rows) : -len(width)], odds[-len(width) :]
    _sum_rows(weights, rows, begin, end)
    wide[:] = width
    np.exp(odds.clip(-25, 25, odds), odds)
    by_boundary = np.zeros((len(rows), weights.shape[1]), np.float32)
    by_width = np.zeros(width.shape, np.float32)
    _learn_sentence(model, rows, gold, (begin, end, wide), by_boundary, by_width, rate)


def _width_log_odds(golds: Sequence[np.ndarray], lengths: list[int], labels: int) -> np.ndarray:
    label, start, end = np.concatenate(golds).T
    hits = np.full((_WIDTHS, labels), 0.05)
    np.add.at(hits, (np.minimum(end - start, _WIDTHS - 1), label), 1)
    chances = np.ones(_WIDTHS)
    for length, count in zip(*np.unique(lengths, return_counts=True), strict=True):
        sizes = np.arange(1, length + 1)
        np.add.at(chances, np.minimum(sizes, _WIDTHS - 1), count * (length + 1 - sizes))
    return np.log(hits / (chances[:, None] + 1)).astype(np.float32)
