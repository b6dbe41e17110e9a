"""Going on from a trained network, on trees that may have new labels and words."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
from nltk import Tree

from ....core.checkpoint import NO_CHECKPOINT, Checkpoint
from ....core.errors import InputError
from ....corpus.trees import words_of
from ....grammar import Grammar
from ....grammar.estimation.extension import extend, label_map, xbar_of
from ...scorers.cascade import CascadeScorer, networks_of
from ...scorers.neural.examples import IndexedSentences, Targets
from ...scorers.neural.scorer import NeuralScorer
from ...scorers.neural.settings import ScorerSettings
from ...scorers.neural.storage import is_quantized
from ...scorers.neural.words import FeatureVocabulary

if TYPE_CHECKING:
    from ...scorers.neural.torch_scorer import TorchScorer

SETTINGS = ScorerSettings(dropout=0.1, least_hidden=0.05, warm=True)


def grammar_for(grammar: Grammar, trees: Sequence[Tree]) -> Grammar:
    """An X-bar grammar takes the trees in. A finer one gives way to it only for new labels."""
    if (xbar := xbar_of(grammar)) is None:
        return grammar
    extended = extend(xbar, trees)
    return extended if xbar is grammar or extended.labels != grammar.labels else grammar


def fine_tuning_grammar(grammar: Grammar, scorer: Any, trees: Sequence[Tree]) -> Grammar:
    # A user's module that scores the spans itself has no room for another label.
    has_heads = all("sides" in network._stored() for network in networks_of(scorer))
    return grammar_for(grammar, trees) if has_heads else grammar


def _grown(
    network: NeuralScorer, old: Grammar, new: Grammar, seen: FeatureVocabulary
) -> "TorchScorer":
    """A copy that scores as before, with room for the new labels and for the values in `seen`."""
    from ...scorers.neural.torch_scorer import TorchScorer

    module: Any = network._learning().copy().network
    fields = network._fields | {"labels": new.labels, "phrases": new.phrase_count}
    if new.labels != old.labels or new.phrase_count != old.phrase_count:
        module.relabel(label_map(old, new), new.phrase_count, len(new.labels))
    if "vocabulary" in fields:
        module.encoder.add_values(seen)
        fields["vocabulary"] = module.encoder.vocabulary.values
    return TorchScorer(module, fields)


def fine_tune(
    scorer: Any,
    old: Grammar,
    new: Grammar,
    trees: Sequence[Tree],
    *,
    device: str = "cpu",
    seed: int = 0,
    epochs: int = 3,
    progress: Callable[[int, int], None] | None = None,
    after_epoch: Callable[[NeuralScorer], None] | None = None,
    checkpoint: Checkpoint = NO_CHECKPOINT,
) -> Any:
    """A neural scorer or a cascade for the `old` grammar, trained further for the `new` one."""
    from ...scorers.neural.fitting import Schedule
    from .students import fit_together

    sentences = IndexedSentences.of([words_of(tree) for tree in trees])
    gold = Targets.of([new.labelled_spans(tree) for tree in trees])
    seen, networks = FeatureVocabulary.of(chain.from_iterable(sentences)), networks_of(scorer)
    tables = [network._stored().get("encoder.embedding", np.nan) for network in networks]
    if not all(np.array_equal(table, tables[0]) for table in tables[1:]):
        raise InputError("a cascade is fine-tuned only if its networks share their embeddings")
    learners = [_grown(network, old, new, seen).to(device) for network in networks]
    sizes, schedule = [SETTINGS] * len(learners), Schedule(epochs, seed)
    watched = learners[getattr(scorer, "usual", 0)]

    def report(_: float) -> None:
        if after_epoch:
            after_epoch(NeuralScorer(watched.fields, watched.weights(), watched))

    hooks: dict[str, Any] = {"progress": progress, "after_epoch": report, "checkpoint": checkpoint}
    fit_together(learners, sizes, sentences, gold, schedule, **hooks)
    tuned = []
    for network, learner in zip(networks, learners, strict=True):
        origin = {"trees": len(trees), "epochs": epochs, "start": learner.fields.get("origin")}
        result = NeuralScorer(learner.fields | {"origin": origin}, learner.weights(), learner)
        tuned.append(result.quantized() if is_quantized(network._stored()) else result)
    return scorer.with_networks(tuned) if isinstance(scorer, CascadeScorer) else tuned[0]
