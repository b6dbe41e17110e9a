"""The named weights that make a priority, and the positions at which kernels read them.

An item's priority is the dot product of its features with the first `FEATURE_COUNT` weights.
The rest say when to stop, what not to push, and which of two derivations is the better.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..core.errors import InputError

CASES = ("lower", "title", "upper", "digit", "symbol")

ITEM_FEATURES = (
    "inside",  # the derivation's log-probability, less that of its words under a unigram model
    "below",  # the span scores gathered by the derivation's children; never positive
    "span",  # the item's own span score, squashed like log σ
    "prior",  # log p(symbol)
    "previous_tag",  # log p(symbol | tag before the span)
    "next_tag",  # log p(symbol | tag after the span)
    "bound",  # an outside estimate, less the unigram log-probability of the words outside
)
SPAN_FEATURES = (
    "bias",
    "unigram",
    "touches_beginning",
    "touches_end",
    "width",
    "relative_width",
    "log_width",
    "one_word",
    "starts_with_punctuation",
    "ends_with_punctuation",
    "holds_comma",
    "holds_other_punctuation",
    "unbalanced_brackets",
    *(f"{word}_is_{case}" for word in ("first", "previous", "next") for case in CASES),
)
# Places for the registered features that a priority names, in alphabetical order.
USER_SLOTS = tuple(f"<user {slot}>" for slot in range(16))
FEATURES = ITEM_FEATURES + SPAN_FEATURES + USER_SLOTS
REGISTERED: dict[str, Any] = {}  # by `register_feature`
# Once a parse exists, stopping competes with the agenda's items under a priority of its own.
STOP_FEATURES = (
    "stop_parse",  # the priority of the best parse so far
    "stop_bias",
    "stop_overtime",  # log(pops / pops at the first parse)
    "stop_effort",  # log(pops / words)
)
# An item is not pushed if any of these rules it out.
THRESHOLDS = (
    "floor",  # the lowest priority
    "beam",  # the most that its priority may trail the best over the same span
    "label_beam",  # or the best with the same span and label
    "span_floor",  # the lowest span score
    "margin",  # by which a derivation must beat one that has been popped
)
# What the first four can see of a span. A floor moves by their weighted sum, and a beam is scaled
# by its exponential.
CUES = (
    "width",  # its logarithm
    "word",  # whether the span is one word
    "score",  # the best of its span scores, squashed
    "length",  # the logarithm of the sentence's
    "rarity",  # its words' mean surprisal
)
CUE_WEIGHTS = tuple(f"{threshold}_by_{cue}" for threshold in THRESHOLDS[:4] for cue in CUES)
# Each one's share of the slack, when pruning has left no parse and the search starts again.
RETRY_WEIGHTS = tuple(f"retry_{threshold}" for threshold in THRESHOLDS[:4])
NAMES = (
    *FEATURES,
    *STOP_FEATURES,
    *THRESHOLDS,
    "accumulate",  # of two derivations, the better has the larger inside + this × span scores
    *CUE_WEIGHTS,
    *RETRY_WEIGHTS,
)

FEATURE_COUNT = len(FEATURES)
CASE_COUNT = len(CASES)
CUE_COUNT = len(CUES)
INSIDE, BELOW, SPAN, PRIOR, PREVIOUS_TAG, NEXT_TAG, BOUND = range(len(ITEM_FEATURES))
BIAS = NAMES.index("bias")
FIRST_USER = NAMES.index(USER_SLOTS[0])
FIRST_CASE = NAMES.index("first_is_lower")
STOP_PARSE, STOP_BIAS, STOP_OVERTIME, STOP_EFFORT = map(NAMES.index, STOP_FEATURES)
FLOOR, BEAM, LABEL_BEAM, SPAN_FLOOR, MARGIN = map(NAMES.index, THRESHOLDS)
ACCUMULATE = NAMES.index("accumulate")
FIRST_CUE, FIRST_RETRY = NAMES.index(CUE_WEIGHTS[0]), NAMES.index(RETRY_WEIGHTS[0])

# These stop when the best parse outranks the whole agenda, and prune nothing.
_DEFAULTS = {"stop_parse": 1.0, "floor": -np.inf, "span_floor": -np.inf}
_DEFAULTS |= {"beam": np.inf, "label_beam": np.inf} | dict.fromkeys(RETRY_WEIGHTS, 1.0)
# The least values that make sense.
LOWEST = {"beam": 0.1, "label_beam": 0.01, "margin": 0.0, "accumulate": 0.0}
LOWEST |= dict.fromkeys(RETRY_WEIGHTS, 0.05)

# The direction in which a search stops later and prunes less.
EFFORT = {"stop_bias": -1.0, "floor": -1.0, "span_floor": -1.0, "beam": 1.0, "label_beam": 0.2}

UNIFORM_COST = {"inside": 1.0, "unigram": 1.0}
A_STAR = {"inside": 1.0, "bound": 1.0}
FIGURE_OF_MERIT = {"inside": 1.0, "prior": 1.0}


def user_features(names: Iterable[str]) -> list[str]:
    """Those of some weights' names that users have registered."""
    built_in = [name for name in NAMES if name not in USER_SLOTS]
    own = sorted({*names} - {*built_in}, key=str)
    for name in own:
        if name not in REGISTERED:
            raise InputError(
                f"There is no weight {name!r}. If it is your own feature, call register_feature "
                f"first, or give --code FILE to a command. Or choose from "
                f"{', '.join([*REGISTERED, *built_in])}."
            )
    if len(own) > len(USER_SLOTS):
        raise InputError(f"A priority takes {len(USER_SLOTS)} registered features, not {len(own)}.")
    return own


def vector_names(weights: Iterable[str]) -> tuple[str, ...]:
    """`NAMES`, with these weights' registered features in their slots."""
    own = user_features(weights)
    return (*NAMES[:FIRST_USER], *own, *NAMES[FIRST_USER + len(own) :])


def weight_vector(weights: Mapping[str, float]) -> np.ndarray:
    """The array that kernels take. A weight that is not named has no effect."""
    names = vector_names(weights)
    for name, value in weights.items():
        if not np.isfinite(value) and value != _DEFAULTS.get(name):
            raise InputError(f"The weight {name!r} is {value}; it must be finite.")
        if name in LOWEST and value < 0:
            raise InputError(f"The weight {name!r} is {value}; it cannot be negative.")
    return np.array([weights.get(name, _DEFAULTS.get(name, 0.0)) for name in names], np.float64)


def named_weights(vector: np.ndarray, like: Iterable[str] = ()) -> dict[str, float]:
    """The inverse of `weight_vector`, for weights with the registered features of `like`."""
    pairs = zip(vector_names(like), vector.tolist(), strict=True)
    return {k: value for k, value in pairs if k in REGISTERED or value != _DEFAULTS.get(k, 0.0)}
