"""The kinds of span scorer that a saved model may name."""

import copy
import json
from collections.abc import Callable
from inspect import signature
from typing import Any

from ...core.checks import register
from ...core.errors import InputError
from ...core.saving import Saved
from ...grammar import Grammar
from .base import SpanScorer

SCORERS: dict[str, Callable[..., SpanScorer]] = {}


def register_scorer(name: str, from_saved: Callable[..., SpanScorer]) -> None:
    """Let models whose scorer has this `kind` be loaded, by `from_saved(saved, grammar)`.

    If that has a parameter `encoder`, it gets the one that was given to `Parser.load`.
    """
    register(SCORERS, "scorer", name, from_saved, __name__)


def scorer_to_saved(scorer: Any) -> Saved:
    kind = getattr(scorer, "kind", None)
    if kind not in SCORERS or not hasattr(scorer, "to_saved"):
        raise InputError(
            f"the scorer {type(scorer).__name__} cannot be saved: it needs a method to_saved, and "
            "a `kind` that was given to register_scorer"
        )
    if not isinstance(saved := scorer.to_saved(), Saved) or saved.kind != kind:
        raise InputError(f"to_saved of the scorer {kind!r} must give a Saved of that kind")
    try:
        json.dumps(saved.fields)
    except TypeError as error:
        raise InputError(f"the fields of the scorer {kind!r} must be JSON: {error}") from error
    return saved


def scorer_from_saved(saved: Saved, grammar: Grammar, encoder: Any) -> SpanScorer:
    if saved.kind not in SCORERS:
        raise InputError(
            f"needs the scorer {saved.kind!r}. Call register_scorer first, or give --code FILE to "
            "a command."
        )
    load = SCORERS[saved.kind]
    takes_encoder = "encoder" in signature(load).parameters
    return load(saved, grammar, **({"encoder": copy.deepcopy(encoder)} if takes_encoder else {}))


def _linear(saved: Saved, grammar: Grammar) -> SpanScorer:
    from .linear.scorer import LinearScorer

    return LinearScorer.from_saved(saved, grammar)


def _neural(saved: Saved, _: Grammar, encoder: Any) -> SpanScorer:
    from .neural.scorer import NeuralScorer

    return NeuralScorer.from_saved(saved, encoder)


def _cascade(saved: Saved, _: Grammar) -> SpanScorer:
    from .cascade import CascadeScorer

    return CascadeScorer.from_saved(saved)


register_scorer("cascade", _cascade)
register_scorer("linear", _linear)
register_scorer("neural", _neural)
