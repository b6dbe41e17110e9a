"""Fitting a neural span scorer to gold trees."""

from collections.abc import Callable, Sequence

import numpy as np

from ...core.checkpoint import NO_CHECKPOINT, Checkpoint
from ...corpus.trees import Treebank, load_treebank, words_of
from ...grammar import Grammar
from ..scorers.neural.examples import IndexedSentences, Targets
from ..scorers.neural.scorer import NeuralScorer, _as_float32
from ..scorers.neural.settings import Encoder, ScorerSettings


def fit_neural(
    trees: Treebank,
    grammar: Grammar,
    *,
    encoder: Encoder = None,
    device: str = "cpu",
    seed: int = 0,
    epochs: int = 12,
    progress: Callable[[int, int], None] | None = None,
    settings: ScorerSettings | None = None,
    start: NeuralScorer | None = None,
    chances: Sequence[float] | None = None,
    after_epoch: Callable[[NeuralScorer, float], None] | None = None,
    checkpoint: Checkpoint = NO_CHECKPOINT,
    seconds: float | None = None,
) -> NeuralScorer:
    """Fit a network to say which labelled spans are in the binarized gold trees.

    Args:
        encoder: None for the built-in one; the name or folder of a Hugging Face encoder, whose
            vectors the built-in one then reads too; or a `torch.nn.Module`, trained in place. That
            takes a list of word lists, the longest of n words, and returns either boundary
            vectors, (batch, n + 1, features), or span scores, (batch, n, n + 1, labels).
        progress: called with the steps done and the steps in all.
        start: a scorer with the built-in encoder and the same labels, to go on from.
        chances: each tree's chance of being in an epoch, to weigh treebanks against each other.
        after_epoch: called with the scorer so far and the epoch's mean loss a word.
        seconds: a time by which to have wound training down, even if epochs are left.
    """
    from ...nn.loop import seeded
    from ..scorers.neural.fitting import Schedule, fit
    from ..scorers.neural.torch_scorer import TorchScorer

    if epochs < 0:
        raise ValueError(f"epochs is {epochs}; it cannot be negative.")
    if start is not None and (start.labels != grammar.labels or start.vocabulary is None):
        raise ValueError("start needs the built-in encoder alone, and the grammar's labels.")
    settings = settings or ScorerSettings()
    trees = load_treebank(trees)
    if chances is not None and len(chances) != len(trees):
        raise ValueError(f"There are {len(chances)} chances for {len(trees)} trees.")
    sentences = IndexedSentences.of([words_of(tree) for tree in trees])
    gold = Targets.of([grammar.labelled_spans(tree) for tree in trees])
    schedule = Schedule(epochs, seed, None if chances is None else np.array(chances), seconds)
    origin = {"trees": len(trees), "epochs": epochs, "seed": seed, **vars(settings)}
    with seeded(seed):
        begun = None if start is None else (start._fields, _as_float32(start._stored()))
        learner = TorchScorer.create(grammar, sentences, gold, encoder, settings, device, begun)
        fields = learner.fields | {"origin": origin | {"start": begun and begun[0]["origin"]}}
        with learner.fitting(sentences, settings) as network:
            for loss in fit(network, sentences, gold, settings, schedule, progress, checkpoint):
                if after_epoch:
                    after_epoch(NeuralScorer(fields, learner.weights(), learner), loss)
    return NeuralScorer(fields, learner.weights(), learner)
