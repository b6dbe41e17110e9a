"""`train`: from a treebank and a grammar to a parser with a learned priority."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import partial
from itertools import count
from os import PathLike
from typing import Any

import numpy as np
from nltk import Tree

from ...core.checkpoint import Checkpoint
from ...core.epochs import resumable_epochs
from ...core.errors import InputError
from ...core.saving import StrPath
from ...corpus.trees import Treebank, load_treebank, name_of_treebank
from ...engine.weights import REGISTERED
from ...envs.reward import Reward, RewardFunction, choose_reward
from ...grammar import Grammar
from ..parser.function_tags import FunctionTagger, with_whole_labels
from ..parser.model import Model
from ..parser.parser import DEFAULT_MAX_LENGTH, Parser, open_model
from ..priority import Priority
from ..scorers.base import SpanScorer
from ..scorers.neural.settings import Encoder, ScorerSettings
from .dataset import Example
from .monitor import Monitor, tensorboard_writer
from .neural.fine_tuning import fine_tune, fine_tuning_grammar
from .policy_gradient import train_epoch
from .pretraining import pretrain, uniform_cost
from .settings import Epoch, Report, TrainingSettings, as_released, delta_at
from .splits import split
from .state import Epochs, fingerprint_of, run_of
from .supervised_linear import fit_linear
from .supervised_neural import fit_neural

_PRACTICE_LENGTH = 50  # longer sentences cost much and teach the weights nothing new
_MOST_HELD_OUT = 500
_SCORER_EPOCHS = {"linear": 3, "neural": 12}
_FINE_TUNING_EPOCHS = 3
_RECIPE = 2  # keeps this loop's fingerprints apart from the first release's


def train(
    treebank: Treebank,
    model: StrPath | Grammar | Parser,
    *,
    priority: str | None = None,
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
    watch: Callable[[Report], None] | None = None,
    tensorboard: StrPath | None = None,
    function_tags: bool = False,
) -> Parser:
    """Fit a priority to gold trees, then improve it by δ-oracle policy gradient on the reward.

    Args:
        model: a grammar, or a parser. If that has a priority of the kind asked for, and no
            `encoder` is given, it is the supervised start. A network is first fine-tuned on the
            trees, which may have new labels and words.
        priority: `linear` or `neural`; or the `kind` of your own scorer, which `model` holds.
            The default is `neural` if `model` has a network, or else `linear`.
        alpha: the worth of a pop a word, in accuracy from 0 to 1. The default is 0.001.
        reward: in place of `alpha`, any function of the tree, the gold tree and the `Costs`.
        features: `rich`, or `paper` for a linear priority; then, after commas, any registered
            features to add.
        bounds: an outside estimate as one more feature: `context`, `projected` or `posterior`.
        encoder: for a neural priority, a Hugging Face name or folder, or a `torch.nn.Module`.
        checkpoint: a file to keep the state in between epochs, and to go on from if it exists.
        log: called at the start, and after each epoch of policy gradient.
        progress: called with a stage's name, the work done and its total.
        watch: called after each epoch of every stage, the supervised one included.
        tensorboard: a folder in which to log the same.
        function_tags: also learn the treebank's, so that parses have labels such as NP-SBJ.

    Returns:
        The parser of the epoch with the best held-out reward. If training made it worse, a
        warning says so. With a span scorer, its confidence is calibrated on the held-out trees.
    """
    settings, progress = settings or TrainingSettings(), progress or (lambda *_: None)
    if seed < 0:
        raise InputError(f"seed is {seed}, but must be 0 or more")
    reward = choose_reward(alpha, reward)
    grammar, given, _, function_tagger = open_model(model)
    has_network = given is not None and given.kind == "neural"
    priority = priority or ("neural" if has_network and "paper" not in features else "linear")
    kind, added = _kind(priority, features, encoder, given)
    Priority(dict.fromkeys(added, 0.0), bounds=bounds)  # refuses a wrong name before the long work
    if kind not in ("paper", "linear", "neural") and bounds is not None:
        raise InputError("with a scorer of your own, give `bounds` to its Priority")
    source = treebank
    if function_tags:
        whole = [*with_whole_labels(treebank, grammar.conventions)]
        function_tagger = FunctionTagger.fit(whole, grammar.conventions)
        source = (Tree("", tree) for tree in whole)  # with no TOP, they are cleaned as if read
    trees = load_treebank(source, DEFAULT_MAX_LENGTH, conventions=grammar.conventions)
    from_ucs = settings.start == "ucs"
    goes_on = has_network and kind == "neural" and encoder is None and not from_ucs
    if not goes_on or settings.scorer_epochs == 0:
        _require_shared_labels(grammar, trees)
    if settings.scorer_epochs == 0 and not goes_on:
        raise InputError("scorer_epochs is 0, but must be at least 1 unless a network is the start")
    if settings.freeze_encoder and not isinstance(encoder, str | PathLike):
        raise InputError("freeze_encoder is for an encoder that is given by name or folder")
    scorer_train, policy_train, dev = ([trees[k] for k in part] for part in split(len(trees)))
    if kind == "paper" or from_ucs:  # no scorer is fitted, so its trees serve the policy
        held_out = policy_train + dev
        policy_train, dev = scorer_train, held_out[:: 1 + len(held_out) // _MOST_HELD_OUT]
    origin: dict[str, Any] = {
        "treebank": name_of_treebank(treebank),
        "trees": len(trees),
        "seed": seed,
        **(asdict(reward) if isinstance(reward, Reward) else {}),
        "settings": settings.described(),
    }
    encoder_name = type(encoder).__name__ if callable(encoder) else encoder
    others = kind, bounds, encoder_name, given and given.origin, *added
    run = run_of(trees, grammar, origin, *others, _RECIPE)
    known = grammar
    released = [origin | {"settings": each} for each in as_released(settings)]

    def former() -> list[str]:
        return [fingerprint_of(trees, known, each, *others) for each in released]

    scorer_stage, stage = (
        Checkpoint(checkpoint, name, run, former=former) for name in ("scorer", "policy")
    )
    if given is not None and (given.kind != kind or encoder is not None or bounds is not None):
        given = given if goes_on else None
    scorer_epochs = settings.scorer_epochs or _SCORER_EPOCHS.get(kind, 0)
    if from_ucs or given is not None or kind == "paper":
        scorer_epochs = 0
    if given and goes_on and settings.scorer_epochs != 0 and _is_own(checkpoint, run):
        scorer_epochs = settings.scorer_epochs or _FINE_TUNING_EPOCHS
        grammar = fine_tuning_grammar(known, given.scorer, trees)
    examples = _examples(policy_train, grammar)

    def begin(monitor: Monitor) -> Priority:
        if given is not None and not goes_on and not (from_ucs and kind in _SCORER_EPOCHS):
            origin["start"] = given.origin
            return uniform_cost(given.scorer, given.bounds) if from_ucs else given
        options: dict[str, Any] = {
            "seed": seed,
            "epochs": scorer_epochs,
            "checkpoint": scorer_stage,
        }
        options["progress"] = partial(progress, "Fitting the span scorer")
        numbers = count(1)

        def report(scorer: Any, *_: float) -> None:
            so_far = pretrain(grammar, scorer.snapshot(), None, policy_train, seed)
            monitor.evaluate(so_far, "supervised", next(numbers), 1.0)

        options["after_epoch"] = report if monitor.watchers else None
        if settings.freeze_encoder:
            options["settings"] = ScorerSettings(tune_pretrained=False)
        if given is not None and goes_on:
            origin["start"], scorer = given.origin, given.scorer
            if scorer_epochs:
                options["progress"] = partial(progress, "Fine-tuning the network")
                scorer = fine_tune(scorer, known, grammar, scorer_train, device=device, **options)
            if bounds is None:
                return replace(given, scorer=scorer)
        else:
            scorer = _fit_scorer(kind, scorer_train, grammar, encoder, device, options)
        if from_ucs:
            return uniform_cost(scorer, bounds)
        progress("Calibrating", 0, 1)
        return pretrain(grammar, scorer, bounds, [each.tree for each in examples], seed)

    state = Epochs(grammar, encoder, log)
    with ExitStack() as stack:
        watchers = [] if watch is None else [watch]
        if tensorboard is not None:
            watchers.append(stack.enter_context(tensorboard_writer(tensorboard, scorer_epochs)))
        monitor = Monitor(grammar, _examples(dev, grammar), reward, settings.temperature, watchers)
        epoch = partial(train_epoch, grammar, examples, reward, settings, seed)
        for number in resumable_epochs(1 + settings.epochs, stage, state.restore, state.capture):
            if number == 0:
                start, delta = begin(monitor), None
                weights = dict.fromkeys(added, 0.0) | dict(start.weights)
                current = replace(start, weights=weights, origin=origin)
                found = monitor.evaluate(current, "start", 0, 1.0)
            else:
                show = partial(progress, f"Epoch {number} of {settings.epochs}")
                current = epoch(number, state.current, state.optimizer, show)
                delta = delta_at(settings, number)
                found = monitor.evaluate(current, "policy", number, delta)
            state.add(current, Epoch(number, delta, found.reward, found.pops, found.pushes))
    best = state.result()
    parser = Parser.load(Model(grammar, best, function_tagger=function_tagger))
    return parser if best.scorer is None else parser.calibrated(dev)


def _is_own(checkpoint: StrPath | None, run: str) -> bool:
    """False for the first release's checkpoint, whose run goes on as it began, with no tuning."""
    try:
        Checkpoint(checkpoint, "policy", run).load(bool)
    except InputError:
        return False
    return True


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


def _examples(trees: list[Tree], grammar: Grammar) -> list[Example]:
    examples = [Example(tree, grammar) for tree in trees]
    longest = max(_PRACTICE_LENGTH, np.median([len(each.words) for each in examples]))
    return [each for each in examples if len(each.words) <= longest]


def _fit_scorer(
    kind: str,
    trees: Sequence[Tree],
    grammar: Grammar,
    encoder: Encoder,
    device: str,
    options: dict[str, Any],
) -> SpanScorer | None:
    if kind == "linear":
        return fit_linear(trees, grammar, **options)
    if kind == "neural":
        return fit_neural(trees, grammar, encoder=encoder, device=device, **options)
    return None
