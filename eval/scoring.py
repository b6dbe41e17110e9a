"""Scoring parses against gold trees, by our own conventions or exactly as EVALB does."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from nltk import Tree

from ..core import InputError
from ..core.saving import StrPath
from ..corpus.brackets import Bracket, Matches, brackets, scored_positions
from ..corpus.conventions import PENN, Conventions
from ..corpus.formats.cleaning import without_lemma
from ..corpus.penn import rooted
from ..corpus.trees import tagged_words
from .evalb import (
    Parameters,
    are_equal,
    collins,
    count_matches,
    read_parameters,
    read_sentence,
    restore_quotes,
)
from .pairing import Entry, Trees, paired, paired_texts

Status = Literal["ok", "skip", "error"]  # skip: no parse; error: its words are not the gold's


class SentenceScore(NamedTuple):
    place: str  # where the parse is, as file:line
    status: Status
    length: int
    matched: int = 0
    gold: int = 0
    test: int = 0
    crossing: int = 0
    words: int = 0
    correct_tags: int = 0


@dataclass(frozen=True)
class Scores:
    """Totals over `per_sentence`; scores are in percent."""

    per_sentence: Sequence[SentenceScore] = field(repr=False)
    matched: int
    gold: int
    test: int
    f1: float
    precision: float
    recall: float
    coverage: float
    complete_match: float
    tagging_accuracy: float
    average_crossing: float
    sentences: int
    valid_sentences: int
    skip_sentences: int
    error_sentences: int

    def to_dict(self) -> dict[str, Any]:
        """Every field but `per_sentence`, by name."""
        return {name: value for name, value in vars(self).items() if name != "per_sentence"}


def score(
    gold: Trees,
    test: Trees,
    *,
    evalb: bool = False,
    max_length: int | None = None,
    conventions: Conventions = PENN,
    prm: StrPath | Parameters | None = None,
    test_encoding: str | None = None,
) -> Scores:
    """Labelled bracket scores of `test` against `gold`: treebanks, or trees (None if failed).

    By default the root is not counted, the gold tags say what is punctuation, and a parse that is
    missing or has other words counts against recall. With `evalb`, as in EVALB with COLLINS.prm,
    any outer bracket but TOP is counted, each tree's own tags say what is punctuation, and such
    sentences are left out. `prm` names another parameter file of EVALB, and implies `evalb`.
    """
    if (parameters := evalb_parameters(evalb, prm, conventions)) is not None:
        texts, evalb = paired_texts(gold, test, conventions, test_encoding), True
        rows = [_as_evalb(*pair, parameters, conventions.lemma_mark) for pair in texts]
    else:
        pairs = paired(gold, test, conventions, test_encoding)
        rows = [_score_sentence(wanted, found, conventions) for wanted, found in pairs if wanted]
    kept = [row for row in rows if max_length is None or row.length <= max_length]
    if not kept:
        wanted_words = "words" if max_length is None else f"at most {max_length} words"
        raise InputError(f"no gold tree has {wanted_words}")
    return summarize(kept, evalb)


def evalb_parameters(
    evalb: bool, prm: StrPath | Parameters | None, conventions: Conventions, has_roots: bool = False
) -> Parameters | None:
    if isinstance(prm, Parameters):
        return prm
    if prm is None:
        has_roots = has_roots or conventions.roots != PENN.roots
        return collins(conventions, conventions.roots if has_roots else ()) if evalb else None
    for name in ("roots", "empty_tags", "punctuation"):
        if getattr(conventions, name) != getattr(PENN, name) or (has_roots and name == "roots"):
            raise InputError(f"says what is deleted; put {name} there, as DELETE_LABEL", prm)
    return read_parameters(prm)._replace(marks=f"-={conventions.function_marks}")


def _as_evalb(text: str, entry: Entry, parameters: Parameters, lemma_mark: str) -> SentenceScore:
    gold, test = read_sentence(text, parameters), read_sentence(entry.tree or "", parameters)
    length = sum(tag not in parameters.not_in_length for _, tag in gold.tagged)
    if not any(test.is_kept):
        return SentenceScore(entry.place, "skip", length)
    if sum(gold.is_kept) != sum(test.is_kept):
        restore_quotes(gold, test, parameters)
    pairs = list(zip(gold.kept, test.kept, strict=False))
    has_same_words = sum(gold.is_kept) == sum(test.is_kept) and all(
        are_equal(wanted, found, parameters.equal_words)
        or wanted == without_lemma(found, lemma_mark)
        for (wanted, _), (found, _) in pairs
    )
    if gold.is_malformed or test.is_malformed or not has_same_words:
        return SentenceScore(entry.place, "error", length)
    wanted, found = list(gold.brackets(parameters)), list(test.brackets(parameters))
    return SentenceScore(
        entry.place,
        "ok",
        length,
        matched=count_matches(wanted, found, parameters),
        gold=len(wanted),
        test=len(found),
        crossing=_crossing(Counter(found) - Counter(wanted), Counter(wanted)),
        words=len(pairs),
        correct_tags=sum(
            are_equal(one[1], other[1], parameters.equal_labels) for one, other in pairs
        ),
    )


def _score_sentence(gold: Tree, entry: Entry, conventions: Conventions) -> SentenceScore:
    gold, test = rooted(gold, conventions), rooted(entry.tree or Tree("", []), conventions)
    gold_words, test_words = tagged_words(gold), tagged_words(test)
    length, punctuation = len(gold_words), conventions.punctuation
    positions = scored_positions(gold, punctuation)
    wanted = brackets(gold, positions)
    # Parses have no lemmas, but a second annotation of the treebank has.
    if len(test_words) != length or any(
        word != other and word != without_lemma(other, conventions.lemma_mark)
        for (word, _), (other, _) in zip(gold_words, test_words, strict=True)
    ):
        status: Status = "error" if test_words else "skip"
        return SentenceScore(entry.place, status, length, gold=wanted.total())
    found = brackets(test, positions)
    tags = [
        (gold_tag, test_tag)
        for (_, gold_tag), (_, test_tag) in zip(gold_words, test_words, strict=True)
        if gold_tag not in punctuation
    ]
    return SentenceScore(
        entry.place,
        "ok",
        length,
        matched=(wanted & found).total(),
        gold=wanted.total(),
        test=found.total(),
        crossing=_crossing(found - wanted, wanted),
        words=len(tags),
        correct_tags=sum(gold_tag == test_tag for gold_tag, test_tag in tags),
    )


def _crossing(found: Counter[Bracket], wanted: Counter[Bracket]) -> int:
    """How many found brackets overlap a wanted one with neither inside the other."""
    if not (found and wanted):
        return 0
    starts, ends = np.array([bracket[1:] for bracket in wanted]).T
    return sum(
        times
        for (_, start, end), times in found.items()
        if np.any(
            (starts < start) & (start < ends) & (ends < end)
            | (start < starts) & (starts < end) & (end < ends)
        )
    )


def summarize(rows: Sequence[SentenceScore], evalb: bool) -> Scores:
    def total(name: str) -> int:
        return sum(getattr(row, name) for row in rows)

    statuses = Counter(row.status for row in rows)
    valid = statuses["ok"]
    matches = Matches(total("matched"), total("gold"), total("test"))
    complete = sum(row.status == "ok" and row.matched == row.gold == row.test for row in rows)
    # With no sentence to score, "nothing is wrong" would be a false comfort.
    scale = 100.0 if valid else 0.0
    return Scores(
        rows,
        *matches,
        f1=scale * matches.f1,
        precision=scale * matches.precision,
        recall=scale * matches.recall,
        coverage=100 * valid / len(rows),
        complete_match=100 * complete / max(valid if evalb else len(rows), 1),
        tagging_accuracy=100 * total("correct_tags") / max(total("words"), 1),
        average_crossing=total("crossing") / max(valid, 1),
        sentences=len(rows),
        valid_sentences=valid,
        skip_sentences=statuses["skip"],
        error_sentences=statuses["error"],
    )
