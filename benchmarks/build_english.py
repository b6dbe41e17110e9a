"""Train the English networks on two CPU cores: a teacher on CRAFT and MASC, then its students.

python benchmarks/build_english.py --text FOLDER

FOLDER has unlabelled text: one GENRE.txt.xz a genre, with one tokenized sentence a line.
--work needs 25 GB. A rerun keeps the teacher, each chunk of vectors or labels, and the students.
Afterwards, assemble_english.py makes the model.
"""

import argparse
import re
import time
from collections.abc import Callable, Sequence
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import torch
from english_data import near_probes, plain_treebank, usable, variants
from english_students import (
    FIRST_ROUND,
    SECOND_ROUND,
    STUDENTS,
    Labelled,
    Round,
    label_chunks,
    new_students,
    train_students,
)
from english_text import Remixer, one_after_another, read_text
from english_vectors import reading_from, save_lower_layers, write_vectors

from parsegym import Parser
from parsegym.agents.scorers.neural.examples import IndexedSentences, Targets
from parsegym.agents.scorers.neural.fitting import Schedule, fit
from parsegym.agents.scorers.neural.scorer import NeuralScorer
from parsegym.agents.scorers.neural.settings import ScorerSettings
from parsegym.agents.scorers.neural.torch_scorer import TorchScorer
from parsegym.agents.training.pretraining import pretrain
from parsegym.agents.training.splits import split
from parsegym.corpus.trees import collector_paused, load_treebank, write_trees
from parsegym.grammar import Grammar, induce

ENCODER, ENCODER_LAYERS = "FacebookAI/roberta-base", 6
TEACHER = ScorerSettings(320, 256, 2, span_hidden=256, tune_pretrained=False, batch_words=2500)
SPLITS = "train", "dev", "test"
LONGEST, LONGEST_TEXT = 100, 50
# Thousands of words to label.
QUOTAS = {"science": 800, "encyclopedia": 380, "news": 190, "howto": 200, "fiction": 450}
QUOTAS |= {"dialogue": 330, "forum": 330, "government": 330, "reviews": 130, "questions": 140}
BEGAN = time.monotonic()


def say(text: str) -> None:
    print(f"{time.monotonic() - BEGAN:6.0f} s  {text}", flush=True)


def prepare_trees(options: argparse.Namespace) -> None:
    """The gold trees to train on, CRAFT's first; those held out; and their grammar."""
    craft, masc = (
        usable(plain_treebank(name, LONGEST, options.limit))
        for name in ("craft:train", "masc:train")
    )
    trees = craft + masc
    parts = split(len(trees))
    held_out = np.sort(np.concatenate([parts.policy_train, parts.dev]))
    write_trees([trees[k] for k in held_out], options.work / "held_out.ptb")
    craft = [trees[k] for k in parts.scorer_train if k < len(craft)]
    others = [trees[k] for k in parts.scorer_train[len(craft) :]]
    made = usable(variants(craft + others))
    for name, some in (("craft", craft), ("masc", others), ("variants", made)):
        write_trees(some, options.work / f"{name}.ptb")
    induce(craft + others + made, vertical=1, horizontal=0).save(options.work / "xbar.grammar")
    say(f"{len(craft)} trees of CRAFT, {len(others)} of MASC and {len(made)} variants")


def gold_trees(work: Path) -> dict[str, list]:
    return {name: load_treebank(work / f"{name}.ptb") for name in ("craft", "masc", "variants")}


def gold_spans(work: Path) -> tuple[IndexedSentences, Targets, np.ndarray]:
    """With each sentence's source."""
    grammar, gold = Grammar.load(work / "xbar.grammar"), gold_trees(work)
    trees = [tree for some in gold.values() for tree in some]
    return (
        IndexedSentences.of([tree.leaves() for tree in trees]),
        Targets.of([*map(grammar.labelled_spans, trees)]),
        np.repeat([*gold], [*map(len, gold.values())]),
    )


def write_sentences(sentences: list[list[str]], file: Path) -> None:
    file.write_text("".join(f"{' '.join(words)}\n" for words in sentences), "utf-8")


def read_sentences(file: Path) -> IndexedSentences:
    return IndexedSentences.of([line.split() for line in file.read_text("utf-8").splitlines()])


def remix(work: Path) -> IndexedSentences:
    sentences, targets, source = gold_spans(work)
    remixer, is_masc = (
        Remixer(sentences, targets, Grammar.load(work / "xbar.grammar")),
        source == "masc",
    )
    unit = max(8, len(source) // 54)  # about 1,000 sentences
    made = [
        remixer.swapped(source == "craft", 32 * unit),
        remixer.carelessly(remixer.swapped(is_masc & remixer.having("SQ"), 3 * unit), 0.25),
        remixer.commands(is_masc, 18 * unit),
        *remixer.questions(is_masc, 10 * unit),
        remixer.headings(is_masc, 3 * unit),
        remixer.headings(source == "craft", 3 * unit),
    ]
    return one_after_another(made, remixer.types)


def letters(words: Sequence[str]) -> str:
    return re.sub(r"-[LR][RSC]B-|[\W_]", "", "".join(words)).lower()


def prepare_text(options: argparse.Namespace) -> None:
    """All the real text, for the vocabulary; and what the teacher is to label, shuffled."""
    rng, real, chosen = np.random.default_rng(0), [], list(remix(options.work))
    # GUM measures other genres, and shares a textbook with the text.
    gum = {letters(t.leaves()) for part in SPLITS for t in load_treebank(f"gum:{part}")}
    for genre, quota in QUOTAS.items():
        split_share = 0.85 if genre == "science" else 0.5
        text = read_text(options.text / f"{genre}.txt.xz", split_share, options.limit)
        real += (text := [words for words in text if letters(words) not in gum])
        text = [text[k] for k in rng.permutation(len(text)) if len(text[k]) <= LONGEST_TEXT]
        chosen += text[: np.searchsorted(np.cumsum([*map(len, text)]), 1000 * quota)]
    usable = np.flatnonzero(~near_probes(chosen) & (np.array([*map(len, chosen)]) <= LONGEST_TEXT))
    write_sentences(real, options.work / "real.txt")
    write_sentences([chosen[k] for k in rng.permutation(usable)], options.work / "to_label.txt")


def fetch_encoder(options: argparse.Namespace) -> None:
    save_lower_layers(ENCODER, ENCODER_LAYERS, options.work / "encoder")


def read_gold(options: argparse.Namespace) -> None:
    work = options.work
    write_vectors(work / "encoder", gold_spans(work)[0], work / "vectors" / "gold")


def read_unlabelled(options: argparse.Namespace) -> None:
    work = options.work
    write_vectors(
        work / "encoder", read_sentences(work / "to_label.txt"), work / "vectors" / "text"
    )


def allow_bfloat16() -> None:
    """It also selects oneDNN, which is twice as fast as MKL on AMD."""
    torch.set_float32_matmul_precision("medium")


def train_teacher(options: argparse.Namespace) -> None:
    allow_bfloat16()
    work, (sentences, targets, source) = options.work, gold_spans(options.work)
    grammar = Grammar.load(work / "xbar.grammar")
    learner = TorchScorer.create(grammar, sentences, targets, work / "encoder", TEACHER, "cpu")
    schedule = Schedule(20, 0, np.where(source == "variants", 0.6, 1), options.teacher_seconds)
    with (
        learner.fitting(sentences, TEACHER) as network,
        reading_from(work / "vectors" / "gold", network.encoder),
    ):
        for loss in fit(network, sentences, targets, TEACHER, schedule):
            say(f"teacher's loss {loss:.4f}")
    scorer = NeuralScorer(learner.fields, learner.weights(), learner)
    Parser(grammar, pretrain(grammar, scorer, None, [], 0)).save(work / "teacher.model")


def label_text(options: argparse.Namespace) -> None:
    allow_bfloat16()
    label_chunks(Parser.load(options.work / "teacher.model"), options.work / "vectors")


def teach(options: argparse.Namespace) -> None:
    allow_bfloat16()
    work, (sentences, targets, source) = options.work, gold_spans(options.work)
    labelled = Labelled.read(work / "vectors", sentences, targets)
    say(f"{len(labelled.sentences)} sentences of {len(labelled.sentences.ids)} words")
    natural = IndexedSentences.of([*sentences, *read_sentences(work / "real.txt")])
    source = [*source, *["text"] * (len(labelled.sentences) - len(source))]
    grammar, files = Grammar.load(work / "xbar.grammar"), [work / f"{n}.model" for n in STUDENTS]

    def train(made: list[TorchScorer], plan: Round, seconds: float) -> None:
        chances = np.array([plan.chances[each] for each in source])
        schedule = Schedule(30, plan.seed, chances, seconds)
        train_students(grammar, made, labelled, natural, schedule, plan.lr_scale, work, say)

    if not all(file.exists() for file in files):
        made = new_students(Parser.load(work / "teacher.model"), labelled, natural)
        train(made, FIRST_ROUND, options.seconds)
    made = [Parser.load(file).priority.scorer._learning() for file in files]
    train(made, SECOND_ROUND, options.second_seconds)


def in_parallel(options: argparse.Namespace, *lanes: Sequence[Callable]) -> None:
    """A process for each lane, which runs its stages in turn."""

    def run(stages: Sequence[Callable]) -> None:
        for stage in stages:
            with collector_paused():
                stage(options)
            say(f"{stage.__name__}: done")

    workers = [get_context("fork").Process(target=run, args=[lane]) for lane in lanes]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    if any(worker.exitcode for worker in workers):
        raise SystemExit("A stage failed.")


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    flags.add_argument("--text", type=Path, required=True)
    flags.add_argument("--work", type=Path, default=Path("out/english"))
    flags.add_argument("--teacher-seconds", type=float, default=1560)
    flags.add_argument("--seconds", type=float, default=3600, help="for the students")
    flags.add_argument("--second-seconds", type=float, default=660, help="for their second round")
    flags.add_argument("--limit", type=int, help="sentences from each source, for a trial")
    options = flags.parse_args()
    work = options.work
    work.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    for claimed in work.rglob("*.claimed"):
        claimed.unlink()
    if not (work / "teacher.model").exists():
        in_parallel(options, [prepare_trees, prepare_text], [fetch_encoder])
        in_parallel(options, [read_gold], [read_gold])
        in_parallel(options, [train_teacher, read_unlabelled], [read_unlabelled])
    in_parallel(options, [read_unlabelled], [read_unlabelled])
    in_parallel(options, [label_text], [label_text])
    in_parallel(options, [teach])


if __name__ == "__main__":
    main()
