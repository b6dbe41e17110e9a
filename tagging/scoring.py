"""Token accuracy and entity span F1."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

import numpy as np
from nltk.tag import TaggerI

from ..core.entity_schemes import Scheme, named_scheme, read_marks
from ..core.errors import InputError
from .data import Corpus, Tagged, load_tagged
from .entities import likeliest_scheme, marks_entities, spans_of
from .tagger import Tagger


class EntityScores(NamedTuple):
    """Counts of entities, and shares in percent."""

    matched: int
    gold: int
    predicted: int
    precision: float
    recall: float
    f1: float

    @classmethod
    def of(cls, matched: int, gold: int, predicted: int) -> "EntityScores":
        precision, recall = _percent(matched, predicted), _percent(matched, gold)
        return cls(
            matched, gold, predicted, precision, recall, _percent(2 * matched, gold + predicted)
        )


@dataclass(frozen=True)
class TaggingScores:
    """Shares are in percent, and None where they do not apply.

    Attributes:
        seconds: CPU time from words to tags, features included.
        by_sentence: (sentences, 3) matched, gold and predicted entities; or, for other tags,
            right tokens and twice the length. Summed, they give `score` as an F1.
        entities: The counts behind `f1`; `by_type` has them for each type of entity.
        scheme: The one that entities had to keep, if scoring was strict.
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
    entities: EntityScores | None = field(default=None, repr=False)
    by_type: dict[str, EntityScores] = field(default_factory=dict, repr=False, hash=False)
    scheme: str | None = None

    @property
    def score(self) -> float:
        """F1 for entities, otherwise accuracy."""
        return self.accuracy if self.f1 is None else self.f1

    @property
    def tokens_per_second(self) -> float:
        return self.tokens / max(self.seconds, 1e-9)

    def to_json(self) -> dict[str, float]:
        """The figures for the whole corpus."""
        counts = {} if self.entities is None else self.entities._asdict()
        return {k: v for k, v in vars(self).items() if isinstance(v, int | float)} | counts


def evaluate_tagger(
    tagger: TaggerI,
    corpus: Corpus,
    *,
    repeats: int = 1,
    strict: bool = False,
    scheme: str | None = None,
) -> TaggingScores:
    """Score any NLTK tagger, taking the best time of `repeats` runs after a short warm-up.

    Args:
        strict: Drop the entities that break the scheme, rather than repair them.
        scheme: For `strict`; by default the one that the gold tags break least.
    """
    gold = load_tagged(corpus, only_words=False)
    rules = _strict_scheme(gold, strict, scheme)
    sentences = [[word for word, _ in sentence] for sentence in gold]
    tagger.tag_sents(sentences[:2])
    seconds = np.inf
    for _ in range(max(repeats, 1)):
        started = time.process_time()
        result = list(tagger.tag_sents(sentences))
        seconds = min(seconds, time.process_time() - started)
        predicted = result  # the last run's output is freed here, outside the time
    return score_taggings(tagger, gold, predicted, seconds, rules)


def _strict_scheme(gold: Sequence[Tagged], strict: bool, name: str | None) -> Scheme | None:
    if not strict:
        if name is not None:
            raise InputError("A scheme changes only strict scores; add strict=True.")
        return None
    wanted = [[tag for _, tag in sentence] for sentence in gold]
    tags = set(chain.from_iterable(wanted))
    if name is not None:
        return named_scheme(name, read_marks(tags))
    if not marks_entities(tags):
        raise InputError(f"Strict scores are for entities, and tags like {max(tags)!r} mark none.")
    return likeliest_scheme(wanted)[0]


def score_taggings(
    tagger: TaggerI,
    gold: Sequence[Tagged],
    predicted: Sequence[Tagged],
    seconds: float,
    scheme: Scheme | None = None,
) -> TaggingScores:
    wanted, given = ([[str(tag) for _, tag in s] for s in side] for side in (gold, predicted))
    right = [np.equal(want, have) for want, have in zip(wanted, given, strict=True)]
    hits = np.concatenate(right)
    known_accuracy = unknown_accuracy = None
    words = [word for sentence in gold for word, _ in sentence]
    if isinstance(tagger, Tagger) and isinstance(words[0], str):
        known = np.array([*map(tagger.knows, words)])
        known_accuracy, unknown_accuracy = (
            _percent(hits[side].sum(), side.sum()) if side.any() else None
            for side in (known, ~known)
        )
    entities, by_type = None, dict[str, EntityScores]()
    gold_tags, all_tags = set(chain(*wanted)), set(chain(*wanted, *given))
    if scheme or marks_entities(gold_tags) or marks_entities(all_tags):
        by_sentence, by_type = _count_entities(wanted, given, all_tags, scheme)
        entities = EntityScores.of(*by_sentence.sum(axis=0).tolist())
    else:
        by_sentence = np.array([(row.sum(), len(row), len(row)) for row in right])
    return TaggingScores(
        accuracy=_percent(hits.sum(), len(hits)),
        known_accuracy=known_accuracy,
        unknown_accuracy=unknown_accuracy,
        f1=entities.f1 if entities else None,
        precision=entities.precision if entities else None,
        recall=entities.recall if entities else None,
        sentences=len(gold),
        tokens=len(hits),
        seconds=float(seconds),
        by_sentence=by_sentence,
        entities=entities,
        by_type=by_type,
        scheme=scheme.name if scheme else None,
    )


def _count_entities(
    wanted: list[list[str]], given: list[list[str]], tags: set[str], scheme: Scheme | None
) -> tuple[np.ndarray, dict[str, EntityScores]]:
    marks, by_sentence, counts = read_marks(tags), [], [Counter[str]() for _ in range(3)]
    for sides in zip(wanted, given, strict=True):
        want, have = (set(spans_of([marks[tag] for tag in side], scheme)) for side in sides)
        by_sentence.append([len(spans) for spans in (want & have, want, have)])
        for count, spans in zip(counts, (want & have, want, have), strict=True):
            count.update(kind for kind, _, _ in spans)
    kinds = sorted(counts[1] | counts[2])
    by_type = {kind: EntityScores.of(*(count[kind] for count in counts)) for kind in kinds}
    return np.array(by_sentence), by_type


def _percent(part: float, whole: float) -> float:
    return float(100 * part / whole) if whole else 0.0
