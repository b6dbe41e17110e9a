"""`train`: from a treebank and a grammar to a parser with a learned priority."""

import warnings
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from nltk import Tree

from ...core.epochs import resumable_epochs
from ...core.errors import InputError
from ...core.saving import StrPath
from ...corpus.trees import Treebank, load_treebank, name_of_treebank
from ...envs.reward import Reward, RewardFunction, choose_reward
from ...grammar import Grammar
from ..parser.function_tags import FunctionTagger, with_whole_labels
from ..parser.model import Model
from ..parser.parser import DEFAULT_MAX_LENGTH, Parser, open_model
from ..scorers.neural.settings import Encoder
from .dataset import examples_of
from .monitor import Monitor, watching
from .policy_gradient import train_epoch
from .settings import Epoch, Report, TrainingSettings, delta_at
from .splits import split_trees
from .start import plan_start
from .state import Epochs, open_checkpoints

_FEW_TREES = 50  # to fit a calibration that is better than a model's own


def train(
    treebank: Treebank,
    model: StrPath | Grammar | Parser,
    *,
    priority: str | None = "linear",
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
            None is the kind of the model's scorer, or `linear` if it has none.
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
        warning says so. With a span scorer, its confidence is calibrated on the held-out trees,
        unless they are under 50 and it goes on from a model that is calibrated already.
    """
    settings, progress = settings or TrainingSettings(), progress or (lambda *_: None)
    if seed < 0:
        raise InputError(f"seed is {seed}, but must be 0 or more")
    reward = choose_reward(alpha, reward)
    known, given, calibration, function_tagger = open_model(model)
    start = plan_start(given, priority, features, bounds, encoder, settings)
    if device != "cpu" and start.kind != "neural":
        warnings.warn(f"device={device!r} has no effect, as only a network uses it", stacklevel=2)
    source = treebank
    if function_tags:
        function_tagger, source = _fit_function_tags(treebank, known)
    trees = load_treebank(source, DEFAULT_MAX_LENGTH, conventions=known.conventions)

    origin: dict[str, Any] = {"treebank": name_of_treebank(treebank), "trees": len(trees)}
    origin |= {"seed": seed, **(asdict(reward) if isinstance(reward, Reward) else {})}
    origin["settings"] = settings.described()
    checkpoints = open_checkpoints(checkpoint, trees, known, origin, start, given)
    if start.fine_tunes and checkpoints.is_first_release():
        start = replace(start, scorer_epochs=0)  # such a run goes on as it began
    origin |= {} if start.base is None else {"start": start.base.origin}

    grammar = start.grammar_for(known, trees)
    scorer_train, policy_train, dev = split_trees(trees, start.kind != "paper" and not start.is_ucs)
    examples, state = examples_of(policy_train, grammar), Epochs(grammar, encoder, log)
    with watching(watch, tensorboard, start.scorer_epochs) as watchers:
        monitor = Monitor(
            grammar, examples_of(dev, grammar), reward, settings.temperature, watchers
        )
        epochs = resumable_epochs(
            1 + settings.epochs, checkpoints.policy, state.restore, state.capture
        )
        for number in epochs:
            if number == 0:
                scorer = start.scorer(
                    known,
                    grammar,
                    scorer_train,
                    seed=seed,
                    device=device,
                    checkpoint=checkpoints.scorer,
                    progress=progress,
                    after_epoch=monitor.after_supervised_epoch(),
                )
                progress("Calibrating", 0, 1)
                current = start.priority(grammar, scorer, [each.tree for each in examples], seed)
                current, delta = replace(current, origin=origin), None
                found = monitor.evaluate(current, "start", 0, 1.0)
            else:
                show = partial(progress, f"Epoch {number} of {settings.epochs}")
                task = grammar, examples, reward, settings, seed
                current = train_epoch(*task, number, state.current, state.optimizer, show)
                delta = delta_at(settings, number)
                found = monitor.evaluate(current, "policy", number, delta)
            state.add(current, Epoch(number, delta, found.reward, found.pops, found.pushes))
    best = state.result()
    trained = Model(grammar, best, function_tagger=function_tagger)
    if start.base is not None and calibration != trained.calibration and len(dev) < _FEW_TREES:
        return Parser.load(trained._replace(calibration=calibration))
    parser = Parser.load(trained)
    return parser if best.scorer is None else parser.calibrated(dev)


def _fit_function_tags(treebank: Treebank, grammar: Grammar) -> tuple[FunctionTagger, Treebank]:
    """Gives the trees too, since a stream can be read only once."""
    whole = [*with_whole_labels(treebank, grammar.conventions)]
    unrooted = (Tree("", tree) for tree in whole)  # with no TOP, they are cleaned as if read
    return FunctionTagger.fit(whole, grammar.conventions), unrooted
