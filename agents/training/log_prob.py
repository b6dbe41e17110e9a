"""The gradient of a rollout's log-probability, from the engine's log of pushes.

A push with logit p that could be chosen at steps born <= t < died has the derivative

    [it was chosen] − Σ_t exp(p) / Z_t

over the steps that count. The model's steps and the oracle's are summed apart, since the
trainer weighs the first by an advantage and the second as imitation. That also keeps every
term of a range sum positive, so nothing cancels.
"""

from typing import NamedTuple

import numpy as np

from ...core.kernels import inline_kernel, kernel
from ...engine.agenda import effort_features
from ...engine.batch import Batch
from ...engine.chart import Chart, Workspace
from ...engine.features import item_features, squash_slope
from ...engine.rules import RuleIndex
from ...engine.steps import in_unary_chain
from ...engine.weights import (
    BELOW,
    FEATURE_COUNT,
    NAMES,
    SPAN,
    STOP_BIAS,
    STOP_EFFORT,
    STOP_OVERTIME,
    STOP_PARSE,
)
from ...oracles.rollout import STOP, boltzmann_weight, resum

_NEGLIGIBLE = 1e-12


class LogProbGradient(NamedTuple):
    by_priority: np.ndarray  # (pushes,)
    by_weight: np.ndarray  # (weights,)


@inline_kernel
def _range_sum(tree: np.ndarray, first: int, last: int) -> float:
    total, low, high = 0.0, len(tree) // 2 + first, len(tree) // 2 + last
    while low < high:
        if low & 1:
            total += tree[low]
        if high & 1:
            total += tree[high - 1]
        low, high = low + 1 >> 1, high >> 1
    return total


@kernel
def _differentiate(
    chart: Chart,
    rules: RuleIndex,
    batch: Batch,
    weights: np.ndarray,
    steps: np.ndarray,
    by_oracle: bool,
    temperature: float,
    tree: np.ndarray,
    gradient: LogProbGradient,
) -> float:
    """Fill `gradient`, and return the sum of the derivatives by all choices' priorities."""
    status, (by_priority, by_weight) = chart.status[0], gradient
    for t in range(len(steps)):
        if steps[t].counts and steps[t].by_oracle == by_oracle:
            tree[len(tree) // 2 + t] = 1.0 / steps[t].total
            if steps[t].choice != STOP:
                by_priority[steps[t].choice] = 1.0
    resum(tree, 0, len(steps))
    imbalance = 0.0
    for index in range(status.pushes):
        push = chart.pushes[index]
        exposure = _range_sum(tree, push.born, min(push.died, len(steps)))
        by_priority[index] -= exposure * boltzmann_weight(push.priority, temperature)
        by_priority[index] /= temperature
        imbalance += by_priority[index]
    for t in range(len(steps)):
        step = steps[t]
        if step.counts and step.by_oracle == by_oracle and step.goal >= 0:
            by_stop = ((step.choice == STOP) - step.stop_weight / step.total) / temperature
            imbalance += by_stop
            overtime, effort = effort_features(t, status.pops_at_first_parse, status.length)
            by_weight[STOP_PARSE] += by_stop * chart.pushes[step.goal].priority
            by_weight[STOP_BIAS] += by_stop
            by_weight[STOP_OVERTIME] += by_stop * overtime
            by_weight[STOP_EFFORT] += by_stop * effort
            by_priority[step.goal] += by_stop * weights[STOP_PARSE]
    for index in range(status.pushes):
        if abs(by_priority[index]) > _NEGLIGIBLE:
            item_features(chart, rules, batch, index, chart.scratch)
            for feature in range(FEATURE_COUNT):
                by_weight[feature] += by_priority[index] * chart.scratch[feature]
    return imbalance


def grad_log_prob(
    space: Workspace,
    batch: Batch,
    weights: np.ndarray,
    steps: np.ndarray,
    temperature: float,
    *,
    by_oracle: bool,
) -> LogProbGradient:
    """Differentiate the model's log-probability of the choices that it, or the oracle, made.

    The workspace must still hold the rollout.
    """
    gradient = LogProbGradient(np.zeros(space.chart.status["pushes"][0]), np.zeros(len(NAMES)))
    tree = np.zeros(2 << len(steps).bit_length())
    imbalance = _differentiate(
        space.chart,
        space.rules,
        batch,
        weights,
        steps,
        by_oracle,
        float(temperature),
        tree,
        gradient,
    )
    # Adding a constant to every priority changes no probability.
    assert abs(imbalance) * temperature < 1e-6, f"the derivatives sum to {imbalance}, not to 0"
    return gradient


@kernel
def _back_to_spans(
    chart: Chart,
    rules: RuleIndex,
    weights: np.ndarray,
    by_priority: np.ndarray,
    by_sums: np.ndarray,
    by_score: np.ndarray,
    smallest: float,
    spans: np.ndarray,
    slopes: np.ndarray,
) -> int:
    """Fill `by_score`, list its entries that are not too small, and return how many there are."""
    by_below, by_own = by_sums[0], by_sums[1]
    # Children are pushed before their parents, so one backward sweep reaches them all.
    for index in range(len(by_priority) - 1, -1, -1):
        push = chart.pushes[index]
        label = rules.label_of[push.symbol]
        scores, out = chart.span_scores[push.cell], by_score[push.cell]
        out[label] += by_priority[index] * weights[SPAN] * squash_slope(scores[label])
        by_below[index] += by_priority[index] * weights[BELOW]
        if push.left >= 0 and push.right < 0:
            by_below[push.left] += by_below[index]
            by_own[push.left] += by_own[index]
            if not (scores[label] > 0 and in_unary_chain(chart, rules, push.left, label)):
                out[label] += by_own[index]
            continue
        if by_own[index] != 0:
            out[label] += by_own[index]
            for other in range(len(scores)):
                out[other] -= by_own[index] * (scores[other] > 0)
        if push.left >= 0:
            for child in (push.left, push.right):
                by_below[child] += by_below[index]
                by_own[child] += by_below[index]
    count = 0
    for cell in range(len(by_score)):
        start, end = divmod(chart.cells[cell].at, chart.status[0].length + 1)
        for label in range(by_score.shape[1]):
            if abs(by_score[cell, label]) > smallest:
                spans[count, 0], spans[count, 1], spans[count, 2] = label, start, end
                slopes[count] = by_score[cell, label]
                count += 1
    return count


def span_gradient(
    space: Workspace, weights: np.ndarray, gradient: LogProbGradient, smallest: float = 0.05
) -> tuple[np.ndarray, np.ndarray]:
    """Carry a gradient back to the span scores: rows of label, start and end, and derivatives."""
    chart, by_priority = space.chart, gradient.by_priority
    by_score = np.zeros((chart.status["cells"][0], chart.span_scores.shape[1]))
    by_sums = np.zeros((2, len(by_priority)))
    spans, slopes = np.empty((by_score.size, 3), np.int32), np.empty(by_score.size, np.float32)
    count = _back_to_spans(
        chart, space.rules, weights, by_priority, by_sums, by_score, float(smallest), spans, slopes
    )
    return spans[:count].copy(), slopes[:count].copy()
