"""Token accuracy and entity span F1."""

import re
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from nltk.tag import TaggerI

from .data import Corpus, Tagged, load_tagged
from .tagger import Tagger

_ENTITY_TAG = re.compile(r"([BIESLU])(?:[-_](.+))?", re.IGNORECASE)


def marks_entities(tags: Iterable[str]) -> bool:
    """Whether a tag set is BIO or BIOES. Bare letters count only if they are just B, I and O."""
    marked = {tag for tag in tags if tag not in ("O", "o")}
    typed = any(len(tag) > 1 for tag in marked)
    return all(map(_ENTITY_TAG.fullmatch, marked)) and (typed or {"B", "I"} <= marked)


def entity_spans(tags: Sequence[str]) -> set[tuple[str, int, int]]:
    """(type, start, end) of each entity in BIO, BIOES or BILOU tags.

    Ill-formed tags are repaired as conlleval does: an I or E that continues nothing of its type
    begins an entity, and an entity that is never closed ends with its last word.
    """
    spans: list[tuple[str, int, int]] = []
    open_type = None
    for position, tag in enumerate(tags):
        if (match := _ENTITY_TAG.fullmatch(tag)) is None:
            open_type = None
            continue
        role, kind = match[1].upper(), match[2] or ""
        start = spans.pop()[1] if role in "IEL" and kind == open_type else position
        spans.append((kind, start, position + 1))
        open_type = kind if role in "BI" else None
    return set(spans)


@dataclass(frozen=True)
class TaggingScores:
    """Shares are in percent, and None where they do not apply.

    Attributes:
        seconds: CPU time from words to tags, features included.
        by_sentence: (sentences, 3) matched, gold and predicted entities; or, for other tags,
            right tokens and twice the length. Summed, they give `score` as an F1.
    """

    accuracy: float
    known_accuracy: float | None
    unknown_accuracy: float | None
    f1: float | None
    precision: float | None
    recall: float | None
    sentences: int
    tokens: int
    seconds: float
    by_sentence: np.ndarray = field(repr=False, compare=False)

    @property
    def score(self) -> float:
        """F1 for entities, otherwise accuracy."""
        return self.accuracy if self.f1 is None else self.f1

    @property
    def tokens_per_second(self) -> float:
        return self.tokens / max(self.seconds, 1e-9)

    def to_json(self) -> dict[str, float]:
        return {k: v for k, v in vars(self).items() if v is not None and k != "by_sentence"}


def evaluate_tagger(tagger: TaggerI, corpus: Corpus, *, repeats: int = 1) -> TaggingScores:
    """Score any NLTK tagger, taking the best time of `repeats` runs after a short warm-up."""
    gold = load_tagged(corpus)
    sentences = [[word for word, _ in sentence] for sentence in gold]
    tagger.tag_sents(sentences[:2])
    seconds = np.inf
    for _ in range(max(repeats, 1)):
        started = time.process_time()
        result = tagger.tag_sents(sentences)
        seconds = min(seconds, time.process_time() - started)
        predicted = result  # the last run's output is freed here, outside the time
    return score_taggings(tagger, gold, predicted, seconds)


def score_taggings(
    tagger: TaggerI, gold: Sequence[Tagged], predicted: Sequence[Tagged], seconds: float
) -> TaggingScores:
    wanted, given = ([[tag for _, tag in s] for s in side] for side in (gold, predicted))
    right = [np.equal(want, have) for want, have in zip(wanted, given, strict=True)]
    hits = np.concatenate(right)
    known_accuracy = unknown_accuracy = f1 = precision = recall = None
    if isinstance(tagger, Tagger):
        known = np.array([tagger.knows(word) for sentence in gold for word, _ in sentence])
        known_accuracy, unknown_accuracy = (
            _percent(hits[side].sum(), side.sum()) if side.any() else None
            for side in (known, ~known)
        )
    if marks_entities({tag for tags in wanted + given for tag in tags}):
        spans = zip(map(entity_spans, wanted), map(entity_spans, given), strict=True)
        by_sentence = np.array([(len(want & have), len(want), len(have)) for want, have in spans])
        matched, in_gold, in_test = by_sentence.sum(axis=0)
        f1 = _percent(2 * matched, in_gold + in_test)
        precision, recall = _percent(matched, in_test), _percent(matched, in_gold)
    else:
        by_sentence = np.array([(row.sum(), len(row), len(row)) for row in right])
    return TaggingScores(
        _percent(hits.sum(), len(hits)),
        known_accuracy,
        unknown_accuracy,
        f1,
        precision,
        recall,
        len(gold),
        len(hits),
        seconds,
        by_sentence,
    )


def _percent(part: float, whole: float) -> float:
    return float(100 * part / whole) if whole else 0.0
