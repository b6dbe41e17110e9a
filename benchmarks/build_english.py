"""Train networks for an English cascade: a teacher on CRAFT and MASC, then its students.

python benchmarks/build_english.py --text FOLDER --device cuda

FOLDER has unlabelled text: one GENRE.txt.xz a genre, with one tokenized sentence a line.
A stage is skipped while its result is in --work. Afterwards,
assemble_english.py makes the model from the students.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from english_data import near_probes, plain_treebank, usable, variants
from english_text import Remixer, one_after_another, read_text

from parsegym import Parser
from parsegym.agents.scorers.neural.examples import IndexedSentences, Targets
from parsegym.agents.scorers.neural.fitting import Schedule
from parsegym.agents.scorers.neural.scorer import NeuralScorer
from parsegym.agents.scorers.neural.settings import ScorerSettings
from parsegym.agents.training.neural import students
from parsegym.agents.training.pretraining import pretrain
from parsegym.agents.training.splits import split
from parsegym.agents.training.supervised_neural import fit_neural
from parsegym.core import saving
from parsegym.corpus.trees import collector_paused, load_treebank, write_trees
from parsegym.grammar import Grammar, induce

TEACHER = ScorerSettings(512, 384, 2, dropout=0.2, span_hidden=512, batch_words=4000)
SHARED = ScorerSettings(lr_scale=0.6, batch_words=24000, least_hidden=0.03)
STUDENTS = {
    "small": replace(SHARED, hidden=112, layers=2, span_hidden=96, dropout=0.03),
    "medium": replace(SHARED, hidden=192, layers=3, span_hidden=160, dropout=0.08),
    "large": replace(SHARED, hidden=384, layers=4, span_hidden=256, dropout=0.15),
}
EMBEDDING_ROWS = 64_000
LONGEST = 100
HELD_OUT_EVERY = 40  # of the text's sentences
BEGAN = time.monotonic()


def say(text: str) -> None:
    print(f"{time.monotonic() - BEGAN:6.0f} s  {text}", flush=True)


def save_arrays(path: Path, fields: dict, **arrays: np.ndarray) -> None:
    saving.save(path, saving.Saved("arrays", fields, arrays))


def load_arrays(path: Path) -> saving.Saved:
    return saving.load(path, {"arrays": lambda saved: saved})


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


def prepare_text(options: argparse.Namespace) -> None:
    """All the real sentences as arrays: first those with gold trees, whose spans are kept too."""
    grammar, gold = Grammar.load(options.work / "xbar.grammar"), gold_trees(options.work)
    genres = {name: [tree.leaves() for tree in trees] for name, trees in gold.items()}
    held_out = []
    for file in sorted(options.text.glob("*.txt.xz")):
        genre = file.name.removesuffix(".txt.xz")
        text = read_text(file, 0.85 if genre == "science" else 0.5, options.limit)
        text = [words for words, near in zip(text, near_probes(text), strict=True) if not near]
        held_out += text[::HELD_OUT_EVERY]
        del text[::HELD_OUT_EVERY]
        genres[genre] = text
    (options.work / "held_out.txt").write_text("".join(f"{' '.join(w)}\n" for w in held_out))
    sentences = IndexedSentences.of([words for text in genres.values() for words in text])
    targets = Targets.of([grammar.labelled_spans(t) for trees in gold.values() for t in trees])
    fields = {"types": sentences.types, "genres": [(k, len(text)) for k, text in genres.items()]}
    arrays = {"ids": sentences.ids, "word_offsets": sentences.offsets, **targets._asdict()}
    save_arrays(options.work / "text.arrays", fields, **arrays)
    say(f"{len(sentences)} sentences of {len(sentences.ids)} words")


def train_teacher(options: argparse.Namespace) -> None:
    grammar = Grammar.load(options.work / "xbar.grammar")
    scorer = fit_neural(
        [tree for trees in gold_trees(options.work).values() for tree in trees],
        grammar,
        encoder=options.encoder,
        device=options.device,
        epochs=options.teacher_epochs,
        settings=TEACHER,
        after_epoch=lambda _, loss: say(f"teacher's loss {loss:.4f}"),
        seconds=options.teacher_seconds,
    )
    Parser(grammar, pretrain(grammar, scorer, None, [], 0)).save(options.work / "teacher.model")


def remix(remixer: Remixer, genre: np.ndarray) -> list[IndexedSentences]:
    """About four times as much text, nearly half of it scientific."""
    is_science = np.isin(genre, ["craft", "science"])
    is_other = ~is_science & (genre != "variants")
    unit = len(genre) // 36  # about 10,000 sentences
    return [
        remixer.swapped(genre == "craft", 17 * unit),
        remixer.swapped(is_science, 20 * unit),
        remixer.carelessly(remixer.swapped(genre == "masc", 8 * unit), 0.05),
        remixer.carelessly(remixer.swapped(is_other, 34 * unit), 0.05),
        remixer.carelessly(remixer.swapped(is_other & remixer.having("SQ"), 6 * unit), 0.25),
        remixer.commands(is_other, 12 * unit),
        *remixer.questions(is_other, 6 * unit),
        remixer.headings(is_other, 2 * unit),
        remixer.headings(is_science, 2 * unit),
    ]


def label_text(options: argparse.Namespace) -> None:
    teacher = Parser.load(options.work / "teacher.model")
    saved = load_arrays(options.work / "text.arrays")
    arrays, (names, counts) = saved.arrays, zip(*saved.fields["genres"], strict=True)
    real = IndexedSentences(saved.fields["types"], arrays["ids"], arrays["word_offsets"])
    gold = Targets(*(arrays[name] for name in Targets._fields))
    text = real.take(np.arange(len(gold.offsets) - 1, len(real)))
    targets = Targets.joined([gold, students.label(teacher, text, options.device)])
    say(f"labelled {len(text.ids)} words of text")
    remixer = Remixer(real, targets, teacher.grammar())
    made = one_after_another(remix(remixer, np.repeat(names, counts)), remixer.types)
    made = made.take(np.flatnonzero(~near_probes(made)))
    say(f"remixed {len(made)} sentences of {len(made.ids)} words")
    targets = Targets.joined([targets, students.label(teacher, made, options.device)])
    every = one_after_another([real, made], remixer.types)
    fields = {"types": every.types, "genres": [*saved.fields["genres"], ("remixed", len(made))]}
    arrays = {"ids": every.ids, "word_offsets": every.offsets, **targets._asdict()}
    save_arrays(options.work / "labelled.arrays", fields, **arrays)


def train_students(options: argparse.Namespace) -> None:
    teacher, device = Parser.load(options.work / "teacher.model"), options.device
    saved, grammar = load_arrays(options.work / "labelled.arrays"), teacher.grammar()
    arrays, genre = saved.arrays, np.repeat(*zip(*saved.fields["genres"], strict=True))
    sentences = IndexedSentences(saved.fields["types"], arrays["ids"], arrays["word_offsets"])
    targets = Targets(*(arrays[name] for name in Targets._fields))
    is_real = genre != "remixed"
    real, sizes = sentences.take(np.flatnonzero(is_real)), list(STUDENTS.values())
    vocabulary = students.frequent_vocabulary(real, EMBEDDING_ROWS)
    forms = students.embeddings_from(teacher, vocabulary, SHARED.embedding, device)
    some = np.arange(0, len(sentences), 20)
    networks = students.create_students(
        grammar, sentences.take(some), targets.take(some), sizes, vocabulary, forms, device, 0
    )
    origin = {"teacher": options.encoder, "sentences": len(sentences), "words": len(sentences.ids)}
    origin["teacher"] = Path(origin["teacher"]).name
    steps = [0]

    def save(loss: float) -> None:
        say(f"students' loss {loss:.4f} after {steps[0]} steps")
        for (name, size), network in zip(STUDENTS.items(), networks, strict=True):
            fields = network.fields | {"origin": origin | vars(size) | {"steps": steps[0]}}
            priority = pretrain(grammar, NeuralScorer(fields, network.weights()), None, [], 0)
            Parser(grammar, priority).save(options.work / f"{name}.latest")

    say(f"{vocabulary.size} embeddings, {len(vocabulary.values[0])} of them for forms")
    students.fit_together(
        networks,
        sizes,
        sentences,
        targets,
        Schedule(options.epochs, 0, np.where(is_real, 1, 0.6), options.seconds),
        natural=real,
        progress=lambda done, _: steps.__setitem__(0, done),
        after_epoch=save,
    )
    for name in STUDENTS:
        (options.work / f"{name}.latest").replace(options.work / f"{name}.model")


def label_held_out(options: argparse.Namespace) -> None:
    """The teacher's trees of text that no student has seen, for the policy to be fitted on."""
    teacher = Parser.load(options.work / "teacher.model", "span-cky", device=options.device)
    lines = (options.work / "held_out.txt").read_text().splitlines()
    found = teacher.parse_sents(line.split() for line in lines)
    write_trees(list(map(next, found)), options.work / "held_out_text.ptb")


STAGES = {
    "trees": (prepare_trees, "xbar.grammar"),
    "text": (prepare_text, "text.arrays"),
    "teacher": (train_teacher, "teacher.model"),
    "labels": (label_text, "labelled.arrays"),
    "students": (train_students, "large.model"),
    "held-out": (label_held_out, "held_out_text.ptb"),
}


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    flags.add_argument("--text", type=Path, required=True)
    flags.add_argument("--work", type=Path, default=Path("out/english"))
    flags.add_argument("--device", default="cpu")
    flags.add_argument("--encoder", default="FacebookAI/roberta-base")
    flags.add_argument("--teacher-epochs", type=int, default=8)
    flags.add_argument("--teacher-seconds", type=float, help="wind the teacher down by then")
    flags.add_argument("--epochs", type=int, default=20, help="of the students")
    flags.add_argument("--seconds", type=float, help="wind the students down by then")
    flags.add_argument("--limit", type=int, help="sentences from each source, for a trial")
    flags.add_argument("--stages", nargs="+", choices=STAGES, default=STAGES)
    options = flags.parse_args()
    torch.set_flush_denormal(True)
    for name in options.stages:
        run, result = STAGES[name]
        if not (options.work / result).exists():
            with collector_paused():
                run(options)
            say(f"wrote {result}")


if __name__ == "__main__":
    main()
