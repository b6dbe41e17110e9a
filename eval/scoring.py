"""Scoring parses against gold trees, by our own conventions or exactly as EVALB does."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from nltk import Tree

from ..core import InputError
from ..corpus.brackets import Bracket, Matches, brackets, scored_positions
from ..corpus.conventions import PENN, Conventions
from ..corpus.penn import rooted
from ..corpus.trees import tagged_words
from .pairing import Entry, Trees, paired


class SentenceScore(NamedTuple):
    place: str  # where the parse is, as file:line
    status: Literal["ok", "skip", "error"]  # skip: no parse; error: its words are not the gold's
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
        return {name: value for name, value in vars(self).items() if name != "per_sentence"}


def score(
    gold: Trees,
    test: Trees,
    *,
    evalb: bool = False,
    max_length: int | None = None,
    conventions: Conventions = PENN,
) -> Scores:
    """Labelled bracket scores of `test` against `gold`: treebanks, or trees (None if failed).

    By default the root is not counted, the gold tags say what is punctuation, and a parse that is
    missing or has other words counts against recall. With `evalb`, as in EVALB with COLLINS.prm,
    any outer bracket but TOP is counted, each tree's own tags say what is punctuation, and such
    sentences are left out.
    """
    punctuation = conventions.punctuation
    rows = []
    for wanted, found in paired(gold, test, conventions):
        if evalb:
            rows.append(_score_sentence(wanted, found, punctuation, evalb=True))
        elif wanted:
            found = Entry(found.place, rooted(found.tree, conventions) if found.tree else None)
            rows.append(
                _score_sentence(rooted(wanted, conventions), found, punctuation, evalb=False)
            )
    kept = [row for row in rows if max_length is None or row.length <= max_length]
    if not kept:
        wanted_words = "words" if max_length is None else f"at most {max_length} words"
        raise InputError(f"no gold tree has {wanted_words}")
    return _summarize(kept, evalb)


def _score_sentence(
    gold: Tree, entry: Entry, punctuation: Collection[str], *, evalb: bool
) -> SentenceScore:
    test = entry.tree or Tree("", [])
    gold_words, test_words = tagged_words(gold), tagged_words(test)
    length = len(gold_words)
    gold_positions = scored_positions(gold, punctuation)
    wanted = brackets(gold, gold_positions)
    if evalb:
        test_positions = scored_positions(test, punctuation)
        gold_words = [pair for pair in gold_words if pair[1] not in punctuation]
        test_words = [pair for pair in test_words if pair[1] not in punctuation]
    else:
        test_positions = gold_positions

    if not test_words or [word for word, _ in test_words] != [word for word, _ in gold_words]:
        missed = 0 if evalb else wanted.total()
        return SentenceScore(entry.place, "error" if test_words else "skip", length, gold=missed)
    found = brackets(test, test_positions)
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


def _summarize(rows: Sequence[SentenceScore], evalb: bool) -> Scores:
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
