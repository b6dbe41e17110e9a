"""The teacher labels the stored vectors, and three students learn from that on two cores."""

import multiprocessing
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from english_vectors import StoredVectors, claim, lines_of
from torch import Tensor

from parsegym import Parser
from parsegym.agents.scorers.neural.examples import IndexedSentences, Targets
from parsegym.agents.scorers.neural.fitting import Schedule
from parsegym.agents.scorers.neural.scorer import NeuralScorer
from parsegym.agents.scorers.neural.settings import ScorerSettings
from parsegym.agents.scorers.neural.storage import EMBEDDING
from parsegym.agents.scorers.neural.torch_scorer import TorchScorer
from parsegym.agents.scorers.neural.words import describe
from parsegym.agents.training.neural import students
from parsegym.agents.training.pretraining import pretrain
from parsegym.core.saving import atomic_write
from parsegym.grammar import Grammar

SHARED = ScorerSettings(lr_scale=0.8, batch_words=3000, least_hidden=0.04)
STUDENTS = {
    "small": replace(SHARED, hidden=96, layers=2, span_hidden=96, dropout=0.02),
    "medium": replace(SHARED, hidden=176, layers=3, span_hidden=176, dropout=0.06),
    "large": replace(SHARED, hidden=192, layers=4, span_hidden=192, dropout=0.08),
}
CORES = [("small", "medium"), ("large",)]
EMBEDDING_ROWS, EMBEDDING_SCALE = 72_000, 0.2
PRIOR_USES = 4  # so many uses of a form weigh as much as what its sub-words predict
SAVE_SECONDS = 240


class Round(NamedTuple):
    chances: dict[str, float]  # of being in an epoch, for a sentence of each source
    lr_scale: float
    seed: int


FIRST_ROUND = Round({"craft": 1, "masc": 1, "variants": 1, "text": 0.65}, SHARED.lr_scale, 0)
SECOND_ROUND = Round({"craft": 1, "masc": 0.4, "variants": 0.3, "text": 0.1}, 0.25, 2)


@torch.no_grad()
def label_chunks(teacher: Parser, folder: Path) -> None:
    """Beside each chunk: its likely spans, and each form's summed input to the teacher's LSTM."""
    network = teacher.priority.scorer._learning().network
    encoder, inputs = network.encoder, []
    encoder.layers[0].register_forward_pre_hook(lambda _, arguments: inputs.append(arguments[0]))
    for file in sorted(folder.rglob("*.txt")):
        if not claim(file.with_suffix(".npz")):
            continue
        encoder.pretrained = StoredVectors([file])
        sentences = IndexedSentences.of([line.split(" ") for line in lines_of(file)])
        forms, form_of = np.unique([describe(w)[0] for w in sentences.types], return_inverse=True)
        sums, parts = torch.zeros(len(forms), encoder.embedding.shape[1]), []
        for chosen in np.array_split(np.arange(len(sentences)), len(sentences.ids) // 1500 + 1):
            batch = sentences.take(chosen)
            parts.append(network.soft_targets(batch))
            rows = torch.from_numpy(form_of[batch.ids[batch.packing.words]])
            sums.index_add_(0, rows, inputs.pop())
        uses = np.bincount(form_of[sentences.ids])
        targets = Targets.joined(parts)._asdict()
        with atomic_write(file.with_suffix(".npz")) as stream:
            np.savez(stream, forms=forms, sums=sums.numpy(), uses=uses, **targets)


def halfway(one: Targets, other: Targets) -> Targets:
    """The loss is linear in the probabilities, so a span may be listed twice."""
    both = Targets.joined([one, other])
    order = np.arange(len(both.offsets) - 1).reshape(2, -1).T.ravel()
    spans, probabilities, offsets = both.take(order)
    return Targets(spans, probabilities / 2, offsets[::2])


class Labelled(NamedTuple):
    """First the treebanks, with targets halfway between gold and the teacher's; then the text."""

    sentences: IndexedSentences
    targets: Targets
    files: list[Path]

    @classmethod
    def read(cls, folder: Path, gold: IndexedSentences, spans: Targets) -> "Labelled":
        def read(name: str) -> tuple[list[str], Targets]:
            files = sorted((folder / name).glob("*.npz"))
            parts = [Targets(*map(np.load(file).get, Targets._fields)) for file in files]
            lines = [line for file in files for line in lines_of(file.with_suffix(".txt"))]
            return lines, Targets.joined(parts)

        (known, soft), (text, targets) = read("gold"), read("text")
        number = {line: k for k, line in enumerate(known)}
        soft = soft.take(np.array([number[" ".join(words)] for words in gold]))
        sentences = IndexedSentences.of([*gold, *map(str.split, text)])
        targets = Targets.joined([halfway(spans, soft), targets])
        return cls(sentences, targets, sorted(folder.rglob("*.npz")))


@torch.no_grad()
def form_embeddings(teacher: Parser, forms: list[str], files: list[Path]) -> Tensor:
    """The principal components of each form's mean input to the teacher's LSTM.

    A rare form's mean is drawn towards a ridge regression on its first and last sub-words, which
    also serves for forms that the teacher never read.
    """
    encoder = teacher.priority.scorer._learning().network.encoder
    number = {form: k for k, form in enumerate(forms)}
    sums, uses = (
        torch.zeros(len(forms) + 1, encoder.embedding.shape[1]),
        torch.zeros(len(forms) + 1),
    )
    for chunk in map(np.load, files):
        rows = torch.tensor([number.get(form, len(forms)) for form in chunk["forms"].tolist()])
        sums.index_add_(0, rows, torch.from_numpy(chunk["sums"]))
        uses.index_add_(0, rows, torch.from_numpy(chunk["uses"]).float())
    sums, uses = sums[:-1], uses[:-1, None]
    table, pieces = (
        encoder.pretrained.model.get_input_embeddings().weight,
        encoder.pretrained.split(forms),
    )
    x = torch.cat([table[[each[end] for each in pieces]] for end in (0, -1)], 1)
    is_whole = torch.tensor([len(each) == 1 for each in pieces])
    x = torch.cat([x, torch.ones(len(x), 1)], 1)
    trust, means = uses / (uses + PRIOR_USES), sums / uses.clamp(min=1)
    for kind in (is_whole, ~is_whole):
        weighted = (x[kind] * trust[kind]).T
        slopes = torch.linalg.solve(
            weighted @ x[kind] + 5 * torch.eye(x.shape[1]), weighted @ means[kind]
        )
        means[kind] = (x[kind] @ slopes).lerp(means[kind], trust[kind])
    weights = uses.sqrt() + 1
    means -= (weights * means).sum(0) / weights.sum()
    variances, directions = torch.linalg.eigh((weights * means).T @ means)
    kept = slice(-SHARED.embedding, None)
    components = means @ directions[:, kept] / variances[kept] ** 0.25
    return EMBEDDING_SCALE * components / components.std()


def new_students(
    teacher: Parser, labelled: Labelled, natural: IndexedSentences
) -> list[TorchScorer]:
    vocabulary = students.frequent_vocabulary(natural, EMBEDDING_ROWS)
    forms = form_embeddings(teacher, vocabulary.values[0], labelled.files)
    some = np.arange(0, len(labelled.sentences), 10)
    sample = labelled.sentences.take(some), labelled.targets.take(some)
    sizes = [*STUDENTS.values()]
    return students.create_students(teacher.grammar(), *sample, sizes, vocabulary, forms, "cpu", 0)


def train_students(
    grammar: Grammar,
    made: list[TorchScorer],
    labelled: Labelled,
    natural: IndexedSentences,
    schedule: Schedule,
    lr_scale: float,
    work: Path,
    say: Callable[[str], None],
) -> None:
    """Each core trains its own networks, and both update one embedding with no lock."""
    sentences, targets, _ = labelled
    learners, steps = dict(zip(STUDENTS, made, strict=True)), multiprocessing.Array("i", 2)
    vocabulary = made[0].network.encoder.vocabulary
    for learner in made:
        learner.network.encoder.embedding = made[0].network.encoder.embedding
        for weights in learner.network.parameters():
            weights.share_memory_()

    def train(core: int) -> None:
        students.fit_together(
            [learners[name] for name in CORES[core]],
            [replace(STUDENTS[name], lr_scale=lr_scale) for name in CORES[core]],
            sentences,
            targets,
            replace(schedule, seed=schedule.seed + core),
            natural=natural,
            progress=lambda done, _: steps.__setitem__(core, done),
            after_epoch=lambda loss: say(f"loss of {' and '.join(CORES[core])}: {loss:.4f}"),
        )

    def save(suffix: str) -> None:
        say(f"steps: {steps[:]}")
        shared = {EMBEDDING: made[0].weights()[EMBEDDING]}  # it may be changing meanwhile
        for core, names in enumerate(CORES):
            for name in names:
                origin = {
                    "sentences": len(sentences),
                    "words": len(sentences.ids),
                    "steps": steps[core],
                }
                fields = learners[name].fields | {"origin": origin | vars(STUDENTS[name])}
                scorer = NeuralScorer(fields, learners[name].weights() | shared, None, vocabulary)
                Parser(grammar, pretrain(grammar, scorer, None, [], 0)).save(
                    work / f"{name}.{suffix}"
                )

    workers = [multiprocessing.get_context("fork").Process(target=train, args=[k]) for k in (0, 1)]
    for worker in workers:
        worker.start()
    for worker in workers:
        while worker.join(SAVE_SECONDS) or worker.is_alive():
            save("latest")
        if worker.exitcode:
            raise SystemExit("A core's training failed.")
    save("model")
