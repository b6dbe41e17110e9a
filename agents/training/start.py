"""The priority that policy gradient starts from: a model's own, a fitted one, or uniform cost."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from typing import Any

from nltk import Tree

from ...core.checkpoint import Checkpoint
from ...core.errors import InputError
from ...engine.weights import REGISTERED
from ...grammar import Grammar
from ..priority import Priority
from ..scorers.base import SpanScorer
from ..scorers.neural.settings import Encoder, ScorerSettings
from .neural.fine_tuning import fine_tune, fine_tuning_grammar
from .pretraining import pretrain, uniform_cost
from .settings import TrainingSettings
from .supervised_linear import fit_linear
from .supervised_neural import fit_neural

_SCORER_EPOCHS = {"linear": 3, "neural": 12}
_FINE_TUNING_EPOCHS = 3


@dataclass(frozen=True)
class Start:
    """How to make that priority. `plan_start` checks the request and gives one."""

    kind: str  # paper, linear, neural or that of a user's scorer
    features: list[str]  # the registered ones to add
    bounds: str | None
    encoder: Encoder
    settings: TrainingSettings
    base: Priority | None  # the model's priority, if training goes on from it
    scorer_epochs: int  # that fit a new scorer, or fine-tune the base's network

    @property
    def is_ucs(self) -> bool:
        return self.settings.start == "ucs"

    @property
    def fine_tunes(self) -> bool:
        return self.base is not None and self.scorer_epochs > 0

    def grammar_for(self, grammar: Grammar, trees: Sequence[Tree]) -> Grammar:
        """The one to train with. Only fine-tuning can take in the trees' new labels and words."""
        if self.base is not None and self.fine_tunes:
            return fine_tuning_grammar(grammar, self.base.scorer, trees)
        if all(len(grammar.labelled_spans(tree)) <= 1 for tree in trees):
            raise InputError(
                "the trees have none of the grammar's labels; use the grammar's treebank"
            )
        return grammar

    def scorer(
        self,
        known: Grammar,
        grammar: Grammar,
        trees: Sequence[Tree],
        *,
        seed: int,
        device: str,
        checkpoint: Checkpoint,
        progress: Callable[[str, int, int], None],
        after_epoch: Callable[..., None] | None,
    ) -> SpanScorer | None:
        """The supervised stage. `known` is the model's grammar, and `grammar` the one to use."""
        stage = "Fine-tuning the network" if self.fine_tunes else "Fitting the span scorer"
        options: dict[str, Any] = {"seed": seed, "epochs": self.scorer_epochs}
        options |= {"progress": partial(progress, stage), "after_epoch": after_epoch}
        options["checkpoint"] = checkpoint
        if self.base is not None:
            if not self.fine_tunes:
                return self.base.scorer
            return fine_tune(self.base.scorer, known, grammar, trees, device=device, **options)
        if self.kind == "neural":
            sizes = ScorerSettings(tune_pretrained=not self.settings.freeze_encoder)
            return fit_neural(
                trees, grammar, encoder=self.encoder, device=device, settings=sizes, **options
            )
        return fit_linear(trees, grammar, **options) if self.kind == "linear" else None

    def priority(
        self, grammar: Grammar, scorer: SpanScorer | None, trees: Sequence[Tree], seed: int
    ) -> Priority:
        """Weights around that scorer, which must not have been fitted on these `trees`."""
        if self.is_ucs:
            start = uniform_cost(scorer, self.base.bounds if self.base else self.bounds)
        elif self.base is not None and self.bounds is None:
            start = replace(self.base, scorer=scorer)
        else:
            start = pretrain(grammar, scorer, self.bounds, trees, seed)
        return replace(start, weights=dict.fromkeys(self.features, 0.0) | dict(start.weights))


def plan_start(
    given: Priority | None,
    priority: str | None,
    features: str,
    bounds: str | None,
    encoder: Encoder,
    settings: TrainingSettings,
) -> Start:
    """Refuses a wrong request before the long work. `given` is the model's priority."""
    kind, added = _kind(priority, features, encoder, given)
    Priority(dict.fromkeys(added, 0.0), bounds=bounds)
    if kind not in ("paper", *_SCORER_EPOCHS) and bounds is not None:
        raise InputError("with a scorer of your own, give `bounds` to its Priority")
    if settings.freeze_encoder and not isinstance(encoder, str | PathLike):
        raise InputError("freeze_encoder is for an encoder that is given by name or folder")

    if given is not None and given.kind not in ("paper", "linear", kind):
        warnings.warn(
            "training keeps only the model's grammar; to go on from its scorer, "
            f"choose the priority {given.kind!r}",
            stacklevel=3,
        )

    is_ucs, epochs = settings.start == "ucs", settings.scorer_epochs
    # A network is too dear to throw away for a new bound. From uniform cost, a scorer is blank.
    can_go_on = encoder is None and (bounds is None or kind == "neural")
    can_go_on = can_go_on and not (is_ucs and kind in _SCORER_EPOCHS)
    base = given if given is not None and given.kind == kind and can_go_on else None
    if base is None and given is not None and given.kind == kind == "neural":
        cause = "the start 'ucs'" if encoder is None else "an encoder"
        warnings.warn(
            f"training keeps only the model's grammar, as {cause} needs a new network", stacklevel=3
        )
    if base is not None and kind == "neural":
        epochs = _FINE_TUNING_EPOCHS if epochs is None else epochs
    elif epochs == 0:
        raise InputError("scorer_epochs is 0, but must be at least 1 unless a network is the start")
    elif base is not None or is_ucs or kind == "paper":
        if epochs is not None:
            warnings.warn("scorer_epochs has no effect, as no span scorer is fitted", stacklevel=3)
        epochs = 0
    return Start(
        kind,
        added,
        bounds,
        encoder,
        settings,
        base,
        _SCORER_EPOCHS[kind] if epochs is None else epochs,
    )


def _kind(
    priority: str | None, features: str, encoder: Encoder, given: Priority | None
) -> tuple[str, list[str]]:
    """The kind of priority to train, and the registered features to add to it."""
    names = {name.strip() for name in features.split(",")}
    if priority is None:
        priority = given.kind if given and given.scorer and "paper" not in names else "linear"
    own = given.kind if given and given.scorer and given.kind not in _SCORER_EPOCHS else None
    if priority not in (*_SCORER_EPOCHS, own):
        raise InputError(
            f"priority is {priority!r}, but must be linear or neural, or the model's own kind"
        )
    added = sorted(names - {"rich", "paper"})
    if {"rich", "paper"} <= names or not {*added} <= REGISTERED.keys():
        raise InputError(
            f"features is {features!r}, but must be rich or paper, and then any that were given to "
            "register_feature; a command takes their file as --code FILE"
        )
    if priority != "neural" and encoder is not None:
        raise InputError("only a neural priority has an encoder")
    if priority != "linear" and "paper" in names:
        raise InputError("the paper's features are for a linear priority")
    return "paper" if "paper" in names else priority, added
