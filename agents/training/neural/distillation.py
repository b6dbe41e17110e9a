"""`distill`: a small, fast parser that has learned from a larger one's parses of plain text."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any

import numpy as np

from ....core.checkpoint import Checkpoint, fingerprint
from ....core.checks import whole
from ....core.errors import InputError
from ....core.saving import StrPath
from ....corpus.lines import name_of, read_lines, split_tokens
from ....corpus.trees import Sentences, Treebank, load_treebank, name_of_treebank, words_of
from ....grammar import Grammar
from ....grammar.estimation.extension import label_map, xbar_of
from ...parser.parser import DEFAULT_MAX_LENGTH, Parser
from ...scorers.neural.examples import IndexedSentences, Targets
from ...scorers.neural.scorer import NeuralScorer
from ...scorers.neural.settings import ScorerSettings
from ..pretraining import pretrain
from .fine_tuning import grammar_for

SIZES = {
    "small": ScorerSettings(hidden=112, layers=2, span_hidden=96, dropout=0.1),
    "medium": ScorerSettings(hidden=256, layers=3, span_hidden=192, dropout=0.15),
    "large": ScorerSettings(hidden=384, layers=4, span_hidden=256, dropout=0.2),
}
STAGES = ("labels", "student")
_EMBEDDING_ROWS = 64_000
_STEPS, _MOST_BATCH_WORDS = 10_000, 24_000  # batches grow once there would be more steps

log = logging.getLogger("parsegym.corpus")


def _is_tree(words: Sequence[str]) -> bool:
    """Or a line of one. Tokenized text has no bracket joined to a label."""
    return any(re.fullmatch(r"\(+[A-Z][\w=-]*", word) for word in words)


def read_sentences(text: StrPath | Sentences, max_length: int) -> IndexedSentences:
    """Those of 1 to `max_length` words. The others are counted, in the log."""
    skipped = {"empty": 0, "overlong": 0}

    def usable() -> Iterator[Sequence[str]]:
        lines = (line for _, line in read_lines(text)) if isinstance(text, str | PathLike) else text
        for line in lines:
            words = split_tokens(line) if isinstance(line, str) else list(line)
            if 0 < len(words) <= max_length:
                yield words
            else:
                skipped["overlong" if words else "empty"] += 1

    sentences = IndexedSentences.of(list(usable()))
    name = name_of(text) if isinstance(text, str | PathLike) else None
    if len(sentences) and all(map(_is_tree, sentences[:3])):
        raise InputError("holds trees, where plain text goes; give them as the treebank", name)
    counts = f"{skipped['empty']:,} empty lines and {skipped['overlong']:,} "
    counts += f"of over {max_length} words"
    if not len(sentences):
        raise InputError(f"the text has no sentence to label, only {counts}", name)
    log.info(f"{len(sentences):,} sentences, {len(sentences.ids):,} words; skipped {counts}")
    return sentences


def distill(
    text: StrPath | Sentences,
    teacher: StrPath | Grammar | Parser,
    treebank: Treebank | None = None,
    *,
    size: str = "small",
    epochs: int = 10,
    max_length: int = 100,
    device: str = "cpu",
    seed: int = 0,
    checkpoint: StrPath | None = None,
    progress: Callable[[str, int, int], None] | None = None,
) -> Parser:
    """Label plain text with a teacher, and train a new network on that and on any gold trees.

    Args:
        text: a file, `.gz` or folder with one tokenized sentence a line, or lists of words.
        teacher: any model. A network teaches each span's probability, and others their best tree.
            A `Parser` keeps its search; one with a network teaches with its largest.
        size: `small`, `medium` or `large`, of about 0.5, 3 and 10 million multiply-adds a word.
        max_length: longer sentences of the text are counted and skipped, as empty ones are.
        device: where the teacher's network labels and the student trains.
        checkpoint: a file to keep the labels and the student in, and to go on from if it exists.
        progress: called with a stage's name, the work done and its total.
    """
    from ....nn.devices import usable_device
    from ...scorers.neural.fitting import Schedule
    from . import students

    if size not in SIZES:
        raise InputError(f"size is {size!r}; choose from {', '.join(SIZES)}")
    epochs, seed = whole("epochs", epochs, 1), whole("seed", seed, 0)
    if whole("max_length", max_length, 1) > DEFAULT_MAX_LENGTH:
        raise InputError(f"max_length is {max_length}, but must be at most {DEFAULT_MAX_LENGTH}")
    usable_device(device)
    show = progress or (lambda *_: None)
    teacher = teacher if isinstance(teacher, Parser) else Parser.load(teacher)
    taught = teacher.grammar()
    grammar, sentences = xbar_of(taught) or taught, read_sentences(text, max_length)
    trees = []
    if treebank is not None:
        trees = load_treebank(treebank, DEFAULT_MAX_LENGTH, conventions=taught.conventions)
        grammar = grammar_for(grammar, trees)

    run = fingerprint(sentences.types, sentences.ids, sentences.offsets, *_identity(teacher))
    stage = Checkpoint(checkpoint, "labels", run)
    targets = students.label(teacher, sentences, device, partial(show, "Labelling"), stage)
    targets.spans[:, 0] = label_map(taught, grammar)[targets.spans[:, 0]]
    origin: dict[str, Any] = {"treebank": name_of_treebank(treebank or ()), "trees": len(trees)}
    origin |= {"model_labelled": len(sentences), "size": size, "epochs": epochs, "seed": seed}
    if trees:
        gold = Targets.of([grammar.labelled_spans(tree) for tree in trees])
        targets = Targets.joined([targets, gold])
        sentences = IndexedSentences.of([*sentences, *map(words_of, trees)])
        run = fingerprint(run, sentences.types, sentences.ids, gold.spans)

    batch = np.clip(epochs * len(sentences.ids) // _STEPS, 1500, _MOST_BATCH_WORDS)
    settings = replace(SIZES[size], batch_words=int(batch))
    vocabulary = students.frequent_vocabulary(sentences, _EMBEDDING_ROWS)
    forms = students.embeddings_from(teacher, vocabulary, settings.embedding, device)
    [student] = students.create_students(
        grammar, sentences, targets, [settings], vocabulary, forms, device, seed
    )
    students.fit_together(
        [student],
        [settings],
        sentences,
        targets,
        Schedule(epochs, seed),
        progress=partial(show, "Training the student"),
        checkpoint=Checkpoint(checkpoint, "student", fingerprint(run, origin)),
    )
    scorer = NeuralScorer(student.fields | {"origin": origin}, student.weights()).quantized()
    return Parser(grammar, replace(pretrain(grammar, scorer, None, [], seed), origin=origin))


def _identity(teacher: Parser) -> list[object]:
    """What its labels depend on. Rounded, as logarithms differ between processors."""
    rules = teacher.grammar().binary_logp.round(4)
    parts: list[object] = [teacher.search_name, teacher.setting, rules]
    if (priority := teacher.priority) is None:
        return parts
    saved = getattr(priority.scorer, "to_saved", None)
    arrays = saved().arrays if saved else {}
    return [*parts, dict(priority.weights), *(arrays[name] for name in sorted(arrays))]
