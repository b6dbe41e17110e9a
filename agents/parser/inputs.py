"""Checks of the sentences, tags and brackets that users give a parser."""

import warnings
from collections.abc import Iterable, Sequence
from itertools import chain
from numbers import Integral
from typing import Any

import numpy as np

from ...core.errors import InputError
from ...corpus.trees import ROOT
from ...engine.constraints import Bracket
from ...grammar import Grammar

Lists = Iterable[Iterable[str]]
_SHOWN = 10


def checked_sentences(sentences: Lists) -> list[list[str]]:
    if isinstance(sentences, str):
        raise InputError(
            f"{sentences[:40]!r} is a string, not a list of sentences. Split it first, or call "
            "parse_text."
        )
    checked = []
    for number, given in enumerate(sentences, 1):
        if isinstance(given, str):
            raise InputError(
                f"sentence {number} is the string {given[:40]!r}, not a list of words. "
                "Split it first, or call parse_text."
            )
        checked.append(words := _listed(given, f"sentence {number}", "words"))
        if not (all(map(str.__instancecheck__, words)) and all(words)):
            raise InputError(f"sentence {number} has a word that is empty or not a string")
    return checked


def checked_tags(tags: Lists | None, sentences: list[list[str]]) -> list[list[str]]:
    """None or the empty tag leaves its word free."""
    if tags is None:
        return [[""] * len(words) for words in sentences]
    rows = _for_each(tags, sentences, "tags")
    for number, (row, words) in enumerate(zip(rows, sentences, strict=True), 1):
        if len(row) != len(words):
            raise InputError(f"sentence {number} has {len(words)} words but {len(row)} tags")
    return [[tag or "" for tag in row] for row in rows]


def words_and_tags(sentence: Iterable[Any]) -> tuple[Sequence[str], Sequence[str]]:
    """Of words, (word, tag) pairs or both."""
    if isinstance(sentence, str):
        return sentence, ()
    tokens = _listed(sentence, "the sentence", "words")
    pairs = [token if isinstance(token, tuple | list) else (token, "") for token in tokens]
    if odd := [pair for pair in pairs if len(pair) != 2]:
        raise InputError(f"{odd[0]!r:.60} is neither a word nor a pair of a word and a tag")
    return [word for word, _ in pairs], [tag for _, tag in pairs]


def tag_names(grammar: Grammar) -> set[str]:
    return set(grammar._tags[0])


def report_unknown_tags(tags: list[list[str]], grammar: Grammar) -> None:
    if unknown := sorted({*chain(*tags)} - tag_names(grammar) - {""}, key=str):
        shown = ", ".join(map(repr, unknown[:_SHOWN])) + ", ..." * (len(unknown) > _SHOWN)
        cause = f"the model has no tag {shown}, so it chose the tags of those words itself"
        warnings.warn(cause, stacklevel=4)


def checked_brackets(
    brackets: Iterable[Iterable[Any] | None],
    sentences: list[list[str]],
    tags: list[list[str]],
    grammar: Grammar,
) -> list[list[Bracket]]:
    """Each sentence's required phrases, outermost first. Those that name a tag go into `tags`."""
    phrases = {grammar.labels[k] for k in np.flatnonzero(~grammar.hidden[: grammar.phrase_count])}
    rows, known_tags = _for_each(brackets, sentences, "brackets"), tag_names(grammar)
    checked = []
    for number, (row, own_tags) in enumerate(zip(rows, tags, strict=True), 1):
        spans: dict[Bracket, Any] = {}
        for given in row:
            start, end, label = _bracket(given, number, len(own_tags))
            if label is None or (label in phrases and label != ROOT):
                spans[start, end, label] = given
            elif label in known_tags and end == start + 1 and own_tags[start] in ("", label):
                own_tags[start] = label
            elif not (label == ROOT in phrases and end - start == len(own_tags)):
                cause = _misfit(label, end - start, phrases, known_tags)
                raise InputError(f"the bracket {given!r} of sentence {number} {cause}")
        checked.append(sorted(spans, key=lambda span: (span[0], -span[1])))
        _refuse_crossing(checked[-1], spans, number)
    return checked


def _bracket(given: Any, number: int, length: int) -> Bracket:
    parts = [*given] if isinstance(given, Iterable) and not isinstance(given, str) else []
    if len(parts) == 3 and isinstance(parts[0], str):
        parts = [*parts[1:], parts[0]]
    padded: list[Any] = [*parts, None, None, None]
    start, end, label = padded[:3]
    is_span = all(
        isinstance(each, Integral) and not isinstance(each, bool) for each in (start, end)
    )
    where = f"the bracket {given!r} of sentence {number}"
    if not (is_span and len(parts) <= 3 and isinstance(label, str | None)):
        raise InputError(f"{where} must be (start, end) or (start, end, label), in a list")
    if min(start, end) < 0 or max(start, end) > length:
        raise InputError(f"{where} lies outside its {length} words")
    if start >= end:
        raise InputError(f"{where} holds no word; the end is one past the last word")
    return int(start), int(end), label


def _misfit(label: str, width: int, phrases: set[str], tags: set[str]) -> str:
    if label in phrases:
        return "has the root's label, so it must hold the whole sentence"
    if label not in tags:
        return f"has a label that the model lacks; it has {', '.join(sorted(phrases - {ROOT}))}"
    return "has a tag for a label, " + (
        "so it must hold one word" if width > 1 else "and its word was given another"
    )


def _refuse_crossing(spans: list[Bracket], as_given: dict[Bracket, Any], number: int) -> None:
    around: list[Bracket] = []
    for span in spans:
        while around and around[-1][1] <= span[0]:
            around.pop()
        if around and around[-1][1] < span[1]:
            first, second = as_given[around[-1]], as_given[span]
            raise InputError(f"the brackets {first!r} and {second!r} of sentence {number} cross")
        around.append(span)


def _for_each(given: Iterable[Any], sentences: list[list[str]], what: str) -> list[list[Any]]:
    rows = _listed(given, what, "lists")
    if len(rows) != len(sentences):
        raise InputError(f"there are {len(rows)} lists of {what} for {len(sentences)} sentences")
    return [
        [] if row is None else _listed(row, f"the entry for sentence {number}", what)
        for number, row in enumerate(rows, 1)
    ]


def _listed(given: Any, name: str, what: str) -> list[Any]:
    try:
        items = iter(given)
    except TypeError:
        raise InputError(f"{name} is {given!r:.40}, not a list of {what}") from None
    return list(items)
