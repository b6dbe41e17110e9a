"""Entities in tagged sentences, and the scheme that their tags follow."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise

import numpy as np

from ..core.entity_schemes import (
    OUTSIDE,
    Mark,
    Scheme,
    allowed_transitions,
    continues,
    fitting_schemes,
    named_scheme,
    read_marks,
)
from ..core.errors import InputError

Span = tuple[str, int, int]
_MOST_FAULTS = 0.1  # for each entity; a corpus with more follows some scheme that we do not know


def marks_entities(tags: Iterable[str]) -> bool:
    """Whether most of a tag set belongs to an entity scheme.

    Bare letters, and roles after the type, could be parts of speech, so they need a B and more.
    """
    marks = read_marks(tags)
    entity = {tag: mark for tag, mark in marks.items() if mark != OUTSIDE}
    others = marks.keys() - entity.keys() - {"O", "o"}
    roles = {mark.role for mark in entity.values()}
    if not any(mark.kind for mark in entity.values()):
        return not others and "B" in roles and not roles.isdisjoint("IE")
    is_evident = "B" in roles or any(mark.kind == tag[2:] for tag, mark in entity.items())
    return 2 * len(others) < len(marks) and (is_evident or (not others and "O" in marks))


def entity_spans(tags: Iterable[str], scheme: str | None = None) -> set[Span]:
    """(type, start, end) of each entity in IOB1, IOB2, IOE, BIOES, BILOU or BMES tags.

    Ill-formed tags are repaired as conlleval does: an I or E that continues nothing of its type
    begins an entity, and an entity that is never closed ends with its last word. Given a
    `scheme`, the entities that break it are dropped instead.
    """
    tags = list(tags)
    marks = read_marks(tags)
    rules = None if scheme is None else named_scheme(scheme, {})
    return set(spans_of([marks[tag] for tag in tags], rules))


def spans_of(marks: Sequence[Mark], scheme: Scheme | None) -> Iterator[Span]:
    start, is_opened = 0, False
    padded = [OUTSIDE, *marks, OUTSIDE]
    for at, (before, mark, after) in enumerate(zip(padded, marks, padded[2:], strict=False)):
        if mark.kind is None:
            continue
        if not continues(before, mark):
            start, is_opened = at, scheme is None or scheme.opens(before, mark)
        is_last = not continues(mark, after)
        if is_last and is_opened and (scheme is None or scheme.closes(mark, after)):
            yield mark.kind, start, at + 1


def likeliest_scheme(sentences: Sequence[Sequence[str]]) -> tuple[Scheme, float]:
    """The scheme that the tags break least often, and how often for each entity."""
    marks = read_marks(chain.from_iterable(sentences))
    pairs = Counter(chain.from_iterable(pairwise([None, *tags, None]) for tags in sentences))
    steps = [
        ([OUTSIDE if tag is None else marks[tag] for tag in pair], n) for pair, n in pairs.items()
    ]
    entities = sum(n for (a, b), n in steps if b != OUTSIDE and not continues(a, b))
    faults = {
        scheme: sum(n for (a, b), n in steps if not scheme.allows(a, b))
        for scheme in fitting_schemes(marks)
    }
    best = min(faults, key=faults.__getitem__)
    return best, faults[best] / max(entities, 1)


def scheme_to_keep(sentences: Sequence[Sequence[str]], tags: Sequence[str]) -> str | None:
    """The scheme for a tagger trained on these sentences, if they follow one."""
    if not marks_entities(tags):
        return None
    scheme, faults = likeliest_scheme(sentences)
    return scheme.name if faults <= _MOST_FAULTS and _has_paths(_table(tags, scheme.name)) else None


def allowed_steps(tags: Sequence[str], scheme: str) -> np.ndarray:
    """(tags + 1, tags + 1) booleans, from and to. The last tag is a sentence's edge."""
    if not _has_paths(table := _table(tags, scheme)):
        raise InputError(f"These tags cannot follow the scheme {scheme} at every sentence length.")
    return table


def _table(tags: Sequence[str], scheme: str) -> np.ndarray:
    start, steps, end = allowed_transitions(tags, scheme)
    return np.block([[steps, end[:, None]], [start, np.True_]])


def _has_paths(table: np.ndarray) -> bool:
    return bool((table.diagonal() & table[-1] & table[:, -1])[:-1].any())


def breaking_sentences(tags: np.ndarray, offsets: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    padded = np.insert(tags, offsets, len(allowed) - 1)
    faults = np.flatnonzero(~allowed[padded[:-1], padded[1:]])
    return np.unique(np.searchsorted(offsets + np.arange(len(offsets)), faults, "right") - 1)
