"""`train`: from a treebank and a grammar to a parser with a learned priority."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np
from nltk import Tree

from ...core.checkpoint import Checkpoint
from ...core.distributed import process_group
from ...core.epochs import resumable_epochs
from ...core.errors import InputError
from ...core.saving import StrPath
from ...corpus.trees import Treebank, load_treebank, name_of_treebank, words_of
from ...engine.weights import REGISTERED
from ...envs.reward import Reward, RewardFunction, choose_reward
from ...grammar import Grammar
from ..parser.parser import DEFAULT_MAX_LENGTH, Parser, load_model
from ..priority import Priority
from ..scorers.base import SpanScorer
from ..scorers.linear.scorer import LinearScorer
from ..scorers.neural.settings import Encoder
from .policy_gradient import PolicyTrainer
from .pretraining import pretrain
from .settings import Epoch, TrainingSettings
from .splits import split
from .state import Epochs, run_of
from .supervised_linear import fit_linear
from .supervised_neural import fit_neural

_PRACTICE_LENGTH = 50  # longer sentences cost much and teach the weights nothing new


def train(
    treebank: Treebank,
    model: StrPath | Grammar | Parser,
    *,
    priority: str = "linear",
    alpha: float | None = None,
    reward: RewardFunction | None = None,
    seed: int = 0,
    features: str = "rich",
    bounds: str | None = None,
    encoder: Encoder = None,
    device: str = "cpu",
    settings: TrainingSettings | None = None,
    checkpoint: StrPath | None = None,
    log: Callable[[Epoch], None] | None = None,
    progress: Callable[[str, int, int], None] | None = None,
) -> Parser:
    """Fit a priority to gold trees, then improve it by δ-oracle policy gradient on the reward.

    Args:
        model: a grammar, or a parser. If that has a priority of the kind asked for, and no
            `encoder` is given, it is the start.
        priority: `linear` or `neural`; or the `kind` of your own scorer, which `model` holds.
        alpha: the worth of a pop a word, in accuracy from 0 to 1. The default is 0.001.
        reward: in place of `alpha`, any function of the tree, the gold tree and the `Costs`.
        features: `rich`, or `paper` for a linear priority; then, after commas, any registered
            features to add.
        bounds: an outside estimate as one more feature: `context`, `projected` or `posterior`.
        encoder: for a neural priority, a Hugging Face name or folder, or a `torch.nn.Module`.
        checkpoint: a file to keep the state in between epochs, and to go on from if it exists.
        log: called after each epoch.
        progress: called with a stage's name, the work done and its total.

    Returns:
        The parser of the epoch with the best held-out reward.
    """
    settings, progress = settings or TrainingSettings(), progress or (lambda *_: None)
    if seed < 0:
        raise InputError(f"seed is {seed}, but must be 0 or more")
    reward = choose_reward(alpha, reward)
    grammar, given = load_model(model)
    kind, added = _kind(priority, features, encoder, given)
    Priority(dict.fromkeys(added, 0.0), bounds=bounds)  # refuses a wrong name before the long work
    if kind not in ("paper", "linear", "neural") and bounds is not None:
        raise InputError("with a scorer of your own, give `bounds` to its Priority")
    trees = load_treebank(treebank, DEFAULT_MAX_LENGTH, conventions=grammar.conventions)
    _require_shared_labels(grammar, trees)
    scorer_train, policy_train, dev = ([trees[k] for k in part] for part in split(len(trees)))
    policy_train, dev = _shorter(policy_train), _shorter(dev)
    trainer = PolicyTrainer(grammar, policy_train, dev, reward, settings, seed)
    origin: dict[str, Any] = {
        "treebank": name_of_treebank(treebank),
        "trees": len(trees),
        "seed": seed,
        **(asdict(reward) if isinstance(reward, Reward) else {}),
        "settings": settings.described(),
    }
    encoder_name = type(encoder).__name__ if callable(encoder) else encoder
    run = run_of(trees, grammar, origin, kind, bounds, encoder_name, given and given.origin, *added)
    scorer_stage, stage = (Checkpoint(checkpoint, name, run) for name in ("scorer", "policy"))

    def begin() -> Priority:
        if given is not None and given.kind == kind and encoder is None and bounds is None:
            origin["start"] = given.origin
            return given
        show = partial(progress, "Fitting the span scorer")
        options: dict[str, Any] = {"seed": seed, "progress": show, "checkpoint": scorer_stage}
        if settings.scorer_epochs is not None:
            options["epochs"] = settings.scorer_epochs
        scorer = _fit_scorer(kind, scorer_train, grammar, encoder, device, options)
        progress("Calibrating", 0, 1)
        return pretrain(grammar, scorer, bounds, policy_train, seed)

    state = Epochs(grammar, encoder, log)
    for number in resumable_epochs(1 + settings.epochs, stage, state.restore, state.capture):
        if number == 0:
            start, delta = begin(), None
            weights = dict.fromkeys(added, 0.0) | dict(start.weights)
            current = replace(start, weights=weights, origin=origin)
        else:
            show = partial(progress, f"Epoch {number} of {settings.epochs}")
            current, delta = trainer.epoch(state.current, number, show), settings.delta(number - 1)
        state.add(current, Epoch(number, delta, *trainer.evaluate(current)))
    return Parser(grammar, state.result())


def _kind(
    priority: str, features: str, encoder: Encoder, given: Priority | None
) -> tuple[str, list[str]]:
    """The kind of priority to train, and the registered features to add to it."""
    own = given.kind if given and given.scorer and given.kind not in ("linear", "neural") else None
    if priority not in ("linear", "neural", own or "linear"):
        raise InputError(
            f"priority is {priority!r}, but must be linear or neural, or the model's own kind"
        )
    names = {name.strip() for name in features.split(",")}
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


def _require_shared_labels(grammar: Grammar, trees: Sequence[Tree]) -> None:
    if all(len(grammar.labelled_spans(tree)) <= 1 for tree in trees):
        raise InputError("the trees have none of the grammar's labels; use the grammar's treebank")


def _shorter(trees: list[Tree]) -> list[Tree]:
    lengths = np.array([len(words_of(tree)) for tree in trees])
    longest = max(_PRACTICE_LENGTH, np.median(lengths))
    return [tree for tree, length in zip(trees, lengths, strict=True) if length <= longest]


def _fit_scorer(
    kind: str,
    trees: Sequence[Tree],
    grammar: Grammar,
    encoder: Encoder,
    device: str,
    options: dict[str, Any],
) -> SpanScorer | None:
    if kind == "linear":
        # Each step needs the one before it, so there is nothing to share out.
        saved = process_group().from_main(lambda: fit_linear(trees, grammar, **options).to_saved())
        return LinearScorer.from_saved(saved, grammar)
    if kind == "neural":
        return fit_neural(trees, grammar, encoder=encoder, device=device, **options)
    return None
