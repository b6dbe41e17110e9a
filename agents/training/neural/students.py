"""The two halves of distillation: a teacher labels sentences, and students learn its labels."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch

from ....core.checkpoint import NO_CHECKPOINT, Checkpoint
from ....core.epochs import resumable_epochs
from ....grammar import Grammar
from ....nn.devices import tensor_cores
from ....nn.loop import seeded
from ...parser.parser import Parser
from ...scorers.cascade import networks_of
from ...scorers.neural.examples import IndexedSentences, Targets
from ...scorers.neural.fitting import Schedule, fit
from ...scorers.neural.network import BoundaryNetwork, JointNetworks
from ...scorers.neural.settings import ScorerSettings
from ...scorers.neural.torch_scorer import TorchScorer
from ...scorers.neural.words import TEMPLATES, FeatureVocabulary, describe

Progress = Callable[[int, int], None]

_CPU_BATCH_WORDS, _GPU_BATCH_WORDS = 2048, 49152
_BATCH_SPANS = 16  # a word, so that batches of long sentences are smaller
_LEAST_FORM_USES, _LEAST_AFFIX_WORDS = 2, 3
_EMBEDDING_SCALE = 0.15


def teaching_network(teacher: Parser, device: str) -> BoundaryNetwork | None:
    """A copy of the teacher's largest network, if it has one that can give probabilities."""
    if not (networks := networks_of(teacher.priority and teacher.priority.scorer)):
        return None
    network = networks[-1]._learning().copy().to(device).network
    if not isinstance(network, BoundaryNetwork):
        return None
    if pretrained := getattr(network.encoder, "pretrained", None):
        pretrained.may_round = True
    return network


def label(
    teacher: Parser,
    sentences: IndexedSentences,
    device: str = "cpu",
    progress: Progress | None = None,
    checkpoint: Checkpoint = NO_CHECKPOINT,
) -> Targets:
    """A network's probability for each likely span or, from any other teacher, its best tree."""
    network, grammar = teaching_network(teacher, device), teacher.grammar()
    order = np.argsort(sentences.lengths, kind="stable")
    lengths = sentences.lengths[order]
    work = np.cumsum(np.maximum(lengths, lengths * (lengths + 1) // (2 * _BATCH_SPANS)))
    number = work // (_CPU_BATCH_WORDS if device == "cpu" else _GPU_BATCH_WORDS)
    batches = np.split(order, np.flatnonzero(np.diff(number)) + 1)
    parts: list[Targets] = []

    def restore(state: dict[str, Any]) -> int:
        parts.append(Targets(*state["targets"]))
        return int(state["batches"])

    def capture(done: int) -> dict[str, Any]:
        return {"batches": done, "targets": Targets.joined(parts)}

    with tensor_cores(torch.device(device)):
        for index in resumable_epochs(len(batches), checkpoint, restore, capture):
            batch = sentences.take(batches[index])
            if network is None:
                trees: list[Any] = [found.tree for found in teacher.analyse(list(batch))]
                parts.append(Targets.of([*map(grammar.labelled_spans, trees)]))
            else:
                parts.append(network.soft_targets(batch))
            if progress:
                progress(index + 1, len(batches))
    return Targets.joined(parts).take(np.argsort(order))


def frequent_vocabulary(sentences: IndexedSentences, rows: int) -> FeatureVocabulary:
    """At most `rows` values: forms by their uses, and affixes by the words that have them."""
    uses = np.bincount(sentences.ids, minlength=len(sentences.types)).tolist()
    counts = defaultdict[tuple[int, str], float](float)
    for word, count in zip(sentences.types, uses, strict=True):
        for key in enumerate(describe(word) if count else ()):
            counts[key] += 1 / _LEAST_AFFIX_WORDS if key[0] else count / _LEAST_FORM_USES
    values: list[list[str]] = [[] for _ in range(TEMPLATES)]
    for (template, value), count in Counter(counts).most_common(rows - TEMPLATES):
        if count > 0.99:
            values[template].append(value)
    return FeatureVocabulary([sorted(known) for known in values])


@torch.no_grad()
def embeddings_from(
    teacher: Parser, vocabulary: FeatureVocabulary, size: int, device: str
) -> torch.Tensor | None:
    """The principal components of a pretrained encoder's vector for each form, read alone."""
    network: Any = teaching_network(teacher, device)
    pretrained = network and getattr(network.encoder, "pretrained", None)
    forms = vocabulary.values[0]
    if not pretrained or min(len(forms), pretrained.features) <= size:
        return None
    starts = range(0, len(forms), _CPU_BATCH_WORDS)
    vectors = torch.cat([pretrained([[w] for w in forms[k:][:_CPU_BATCH_WORDS]]) for k in starts])
    vectors -= vectors.mean(0)
    with seeded(0):
        directions, spreads, _ = torch.svd_lowrank(vectors, size)
    components = directions * spreads.sqrt()
    return _EMBEDDING_SCALE * components / components.std()


def create_students(
    grammar: Grammar,
    sentences: IndexedSentences,
    targets: Targets,
    sizes: Sequence[ScorerSettings],
    vocabulary: FeatureVocabulary,
    forms: torch.Tensor | None,
    device: str,
    seed: int,
) -> list[TorchScorer]:
    """New networks with the built-in encoder. `forms` starts the embeddings of whole words."""
    with seeded(seed):
        students = [
            TorchScorer.create(grammar, sentences, targets, None, size, device, None, vocabulary)
            for size in sizes
        ]
    if forms is not None:
        embedding: Any = students[0].network.encoder.embedding
        embedding.data.mul_(0.3)[TEMPLATES : TEMPLATES + len(forms)] = forms
    return students


def fit_together(
    students: Sequence[TorchScorer],
    sizes: Sequence[ScorerSettings],
    sentences: IndexedSentences,
    targets: Targets,
    schedule: Schedule,
    *,
    natural: IndexedSentences | None = None,
    progress: Progress | None = None,
    after_epoch: Callable[[float], None] | None = None,
    checkpoint: Checkpoint = NO_CHECKPOINT,
) -> None:
    """Train networks in place, on one embedding, with the first size's batches and rates.

    `natural` is the text that tells which words are rare, if the sentences repeat or remix it.
    """
    with seeded(schedule.seed), ExitStack() as stack:
        networks = [
            stack.enter_context(student.fitting(natural or sentences, size))
            for student, size in zip(students, sizes, strict=True)
        ]
        joint = networks[0] if len(networks) == 1 else JointNetworks(networks)
        for loss in fit(joint, sentences, targets, sizes[0], schedule, progress, checkpoint):
            if after_epoch:
                after_epoch(loss)
