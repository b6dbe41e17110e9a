"""The supervised start: a priority fitted to gold trees, before any reward is seen."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from nltk import Tree
from scipy.special import expit

from ...engine.weights import (
    FEATURE_COUNT,
    ITEM_FEATURES,
    NAMES,
    SPAN_FEATURES,
    UNIFORM_COST,
    named_weights,
    user_features,
    weight_vector,
)
from ...envs.reward import Reward
from ...grammar import Grammar
from ..priority import Priority
from ..scorers.base import SpanScorer
from ..search.agenda import AgendaSearch
from .dataset import Dataset, Example

_NOT_IN_PAPER = ("unigram", "log_width", "one_word")
PAPER_FEATURES = (
    "inside",
    "previous_tag",
    "next_tag",
    *(name for name in SPAN_FEATURES if name not in _NOT_IN_PAPER),
)
# These grow with an item's width, so weights fitted on short sentences mislead on long ones. A
# network does as well without them.
_GROWING = ("inside", "below", "bound", "unigram", "width", "log_width")
_CALIBRATION_SENTENCES = 300
_NEGATIVES = 300  # sampled from each sentence's pushes
_RIDGE = 1.0


def _grammar_weights(share: float) -> dict[str, float]:
    """Inside score, and the outside estimate of the two neighbouring tags taken as independent."""
    return {"inside": share, "previous_tag": share, "next_tag": share, "prior": -share}


# Tuned on craft:dev. The better the span scorer, the less the grammar's own scores count.
_SCORED = {"span": 1.0, "stop_parse": 0.0, "floor": -16.0, "span_floor": -7.0}
_SCORED |= {"beam": 6.0, "label_beam": 1.4, "margin": 0.5}
# Most failures want just a few more substates, and long sentences a far lower floor.
RETRIES = {"retry_floor": 6.0, "retry_span_floor": 0.7, "retry_beam": 0.7, "retry_label_beam": 0.17}
_SCORED |= RETRIES
_STARTS = {
    "linear": _SCORED
    | _grammar_weights(0.35)
    | {"below": 0.2, "stop_bias": -7.0, "accumulate": 0.5},
    "neural": _SCORED | {"stop_bias": -3.0, "accumulate": 3.0},
    # Only to push the items that calibration learns from: it goes on to twice the first parse.
    "paper": {"inside": 1.0, "previous_tag": 0.5, "next_tag": 0.5, "beam": 12.0}
    | {"stop_bias": -700.0, "stop_overtime": 1000.0},
}
# Calibrated priorities are log-odds, so the same limits suit any grammar.
_CALIBRATED = {"stop_parse": 0.0, "stop_bias": -6.5, "floor": -11.0, "beam": 6.0}
_CALIBRATED |= {"label_beam": 3.0, "margin": 0.3} | RETRIES
_BUDGETS = {"paper": 5000, "linear": 4000, "neural": 300}  # pops a word


def features_of(priority: Priority) -> list[str]:
    """The features that a priority of this kind weighs."""
    known = ITEM_FEATURES + SPAN_FEATURES
    if priority.kind == "neural":
        usual = [name for name in known if name in priority.weights or name not in _GROWING]
    elif priority.scorer is not None:
        unused = {"bound"} if "unigram" in priority.weights else {"bound", "unigram", "width"}
        usual = [name for name in known if name in priority.weights or name not in unused]
    else:
        usual = [name for name in known if name in PAPER_FEATURES or name in priority.weights]
    usual += ["bound"] * (priority.bounds is not None and "bound" not in usual)
    return usual + user_features(priority.weights)


def uniform_cost(scorer: SpanScorer | None, bounds: str | None) -> Priority:
    """The start with nothing fitted. The scorer and the bound have no weight yet."""
    return Priority(UNIFORM_COST, scorer, bounds, _BUDGETS["paper"])


def pretrain(
    grammar: Grammar,
    scorer: SpanScorer | None,
    bounds: str | None,
    trees: Sequence[Tree],
    seed: int,
) -> Priority:
    """With a span scorer, its scores lead. The paper's features, or a bound, need weighing.

    Those weights are fitted so that a priority is the log-odds that its item is gold. The scorer
    should not have been fitted on `trees`.
    """
    kind = Priority({}, scorer).kind
    start = _STARTS[kind] | ({} if bounds is None else {"bound": 0.1})
    if kind == "neural" and len(grammar.symbols) > len(grammar.labels):
        start |= _grammar_weights(0.1)  # nothing else tells a label's symbols apart
    priority = Priority(start, scorer, bounds, _BUDGETS[kind])
    if scorer is not None and bounds is None:
        return priority
    rng = np.random.default_rng(seed)
    chosen = [
        Example(trees[k], grammar) for k in rng.permutation(len(trees))[:_CALIBRATION_SENTENCES]
    ]
    dataset = Dataset(AgendaSearch(grammar, priority), chosen, Reward())
    free = np.array([NAMES.index(name) for name in features_of(priority)])
    fitted = calibrate(dataset, weight_vector(priority.weights), free, seed)
    weights = weight_vector(_CALIBRATED if scorer is None else _STARTS[kind] | _CALIBRATED)
    weights[: len(fitted)] = fitted
    return replace(priority, weights=named_weights(weights))


def calibrate(dataset: Dataset, weights: np.ndarray, free: np.ndarray, seed: int) -> np.ndarray:
    """Fit the `free` features by logistic regression on what searches under `weights` push."""
    free = free[free < FEATURE_COUNT]

    def sample(index: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        dataset.run(weights, index)
        chart = dataset.agenda.space.chart
        pushes = chart.pushes[: chart.status["pushes"][0]]
        keys = _item_keys(pushes["symbol"], pushes["start"], pushes["end"])
        is_gold = np.isin(keys, _item_keys(*dataset.examples[index].gold_items.T))
        # The likely ones decide the order, so they are kept far more often than the hopeless.
        rank = np.argsort(np.argsort(np.where(is_gold, np.inf, -pushes["priority"])))
        chance = np.where(is_gold, 1, np.minimum(1, _NEGATIVES / 4 / (rank + 1)))
        rng = np.random.default_rng([seed, dataset.numbers[index]])
        kept = np.flatnonzero(rng.random(len(pushes)) < chance)
        return dataset.features(kept)[:, free], 1.0 * is_gold[kept], 1 / chance[kept]

    fitted = np.zeros(FEATURE_COUNT)
    fitted[free] = _logistic_regression(
        *map(np.concatenate, zip(*dataset.map(sample), strict=True))
    )
    return fitted


def _item_keys(symbol: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    return symbol.astype(np.int64) << 32 | start.astype(np.int64) << 16 | end


def _logistic_regression(x: np.ndarray, y: np.ndarray, importance: np.ndarray) -> np.ndarray:
    """Newton's method, halving any step that does not lower the loss."""

    def loss(weights: np.ndarray) -> float:
        z = x @ weights
        return importance @ (np.logaddexp(0, z) - y * z) + _RIDGE * weights @ weights / 2

    weights = np.zeros(x.shape[1])
    best = loss(weights)
    for _ in range(30):
        p = expit(x @ weights)
        gradient = x.T @ (importance * (p - y)) + _RIDGE * weights
        hessian = (x.T * (importance * p * (1 - p))) @ x + _RIDGE * np.eye(len(weights))
        step = np.linalg.solve(hessian, gradient)
        if gradient @ step < 1e-4 * best:
            break
        while (after := loss(weights - step)) > best:
            step /= 2
        weights, best = weights - step, after
    return weights
