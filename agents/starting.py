"""The supervised start: a priority fitted to gold trees, before any reward is seen."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from nltk import Tree

from ..envs.reward import Reward
from ..envs.weights import FEATURES, NAMES, SPAN_FEATURES, named_weights, weight_vector
from ..grammar import Grammar
from .calibration import calibrate
from .practice import Practice
from .priority import AgendaSearch, Priority
from .scorer import SpanScorer

_NOT_IN_PAPER = ("unigram", "log_width", "one_word")
PAPER_FEATURES = (
    "inside",
    "previous_tag",
    "next_tag",
    *(name for name in SPAN_FEATURES if name not in _NOT_IN_PAPER),
)
_CALIBRATION_SENTENCES = 300

# Searches under these weights push the items that calibration learns from.
_SCOUT = {"inside": 0.3, "prior": 0.3, "span": 1.0, "below": 0.2}
_SCOUT_LIMITS = {"stop_bias": -8.0, "floor": -16.0, "span_floor": -8.0, "beam": 6.0}
_PAPER_SCOUT = {"inside": 1.0, "previous_tag": 0.5, "next_tag": 0.5}
_PAPER_SCOUT_LIMITS = {"stop_bias": -700.0, "stop_overtime": 1000.0, "beam": 12.0}
# Calibrated priorities are log-odds, so the same limits suit any grammar.
_LIMITS = {"stop_bias": -4.0, "floor": -8.0, "span_floor": -8.0, "beam": 6.0, "accumulate": 0.5}
_PAPER_LIMITS = {"stop_bias": -6.0, "floor": -10.0, "beam": 6.0}
_BUDGETS = {"paper": 5000, "linear": 1000, "neural": 1000}  # pops a word


def features_of(priority: Priority) -> list[str]:
    """The features that a priority of this kind weighs."""
    if priority.scorer is not None:
        usual = [name for name in FEATURES if name != "bound"]
    else:
        usual = [name for name in FEATURES if name in PAPER_FEATURES or name in priority.weights]
    return usual + ["bound"] * (priority.bounds is not None and "bound" not in usual)


def supervised_start(
    grammar: Grammar,
    scorer: SpanScorer | None,
    bounds: str | None,
    trees: Sequence[Tree],
    seed: int,
) -> Priority:
    """Weigh the features so that a priority is the log-odds that its item is gold.

    The scorer should not have been fitted on `trees`.
    """
    if scorer is None:
        scout, limits = _PAPER_SCOUT | _PAPER_SCOUT_LIMITS, _PAPER_LIMITS
    else:
        scout, limits = _SCOUT | _SCOUT_LIMITS | {"accumulate": 0.5}, _LIMITS
    priority = Priority(scout | {"stop_parse": 0.0}, scorer, bounds)
    priority = replace(priority, budget=_BUDGETS[priority.kind])
    rng = np.random.default_rng(seed)
    chosen = [trees[k] for k in rng.permutation(len(trees))[:_CALIBRATION_SENTENCES]]
    practice = Practice(AgendaSearch(grammar, priority), chosen, Reward())
    free = np.array([NAMES.index(name) for name in features_of(priority)])
    fitted = calibrate(practice, weight_vector(priority.weights), free, rng)
    weights = weight_vector(limits | {"stop_parse": 0.0})
    weights[: len(fitted)] = fitted
    return replace(priority, weights=named_weights(weights))
