"""Weights under which a priority is the log-odds that its item is gold."""

import numpy as np
from scipy.special import expit

from ..envs.weights import FEATURE_COUNT
from .practice import Practice

_NEGATIVES = 300  # sampled from each sentence's pushes
_RIDGE = 1.0


def calibrate(
    practice: Practice, weights: np.ndarray, free: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Fit the `free` features by logistic regression on what searches under `weights` push."""
    rows, targets, importance = [], [], []
    for index in range(len(practice)):
        practice.run(weights, index)
        chart = practice.agenda.space.chart
        pushes = chart.pushes[: chart.status["pushes"][0]]
        keys = _item_keys(pushes["symbol"], pushes["start"], pushes["end"])
        is_gold = np.isin(keys, _item_keys(*practice.gold_items(index).T))
        gold, others = np.flatnonzero(is_gold), np.flatnonzero(~is_gold)
        # The likely ones decide the order, so they are kept far more often than the hopeless.
        rank = np.argsort(np.argsort(-pushes["priority"][others]))
        chance = np.minimum(1, _NEGATIVES / 4 / (rank + 1))
        is_kept = rng.random(len(others)) < chance
        rows.append(practice.features(np.concatenate([gold, others[is_kept]])))
        targets += [np.ones(len(gold)), np.zeros(is_kept.sum())]
        importance += [np.ones(len(gold)), 1 / chance[is_kept]]
    free = free[free < FEATURE_COUNT]
    fitted = np.zeros(FEATURE_COUNT)
    fitted[free] = _logistic_regression(
        np.concatenate(rows)[:, free], np.concatenate(targets), np.concatenate(importance)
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
