"""Ordinary text to sentences of treebank tokens, with NLTK's tokenizers and no download."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from nltk.tokenize import NLTKWordTokenizer
from nltk.tokenize.punkt import PunktParameters, PunktSentenceTokenizer

from ...grammar import Grammar

_TITLES = "dr drs gen gov hon messrs mr mrs ms mt prof rep rev sen sgt st"
_LEADING = f"{_TITLES} approx ca cf e.g eq eqs fig figs i.e pp ref refs viz vol vs"
# These may end a sentence too, so Punkt decides by the word that follows.
_TRAILING = (
    "a.m al apr aug ave blvd bros chr co corp dec dept etc feb i.p i.v inc jan jr ltd nov oct "
    "p.m ph.d s.c s.d s.e.m sep sept sp spp sr u.k u.n u.s u.s.a"
)
_STARTERS = "a an as at but he however i if in it its she that the these they this those we you"
# Treebanks that split at hyphens leave these prefixes on their words.
_PREFIXES = (
    "anti auto bi co counter de e ex extra hetero homo hyper inter intra macro micro mid mini "
    "multi neo non over pan post pre pro pseudo re semi sub super tri ultra un"
)

_PARAGRAPH_BREAK = re.compile(r"(?:\r\n|\r(?!\n)|\n)[^\S\r\n]*[\r\n]\s*|\u2029")
_APOSTROPHE = re.compile(r"(?<=\w)\u2019(?=\w)")
_ADDRESS = r"(?:\b(?:https?|ftp)://|\bwww\.|(?<![\w.+-])[\w.+-]+@(?=\w))[^\s<>()\[\]\"]*[\w/]"
_ADDRESSES = re.compile(_ADDRESS)
_SYMBOLS = "=±×~≤≥…\u2014"
_ALWAYS_APART = re.compile(rf"[{_SYMBOLS}]|°[CF]?|[^{_SYMBOLS}°]+")
_JOINERS = r"\-/+\u2010\u2011\u2013\u2212"
_APART_AT_HYPHENS = re.compile(
    rf"--+|[{_JOINERS}]|(?:(?:{_PREFIXES.replace(' ', '|')})-(?=\w))*[^{_JOINERS}]+(?:\+$)?",
    re.IGNORECASE,
)
_QUOTES = ("``", "''")


class Token(NamedTuple):
    """`word` is text[start:end], but for quotes and apostrophes in the treebank's spelling."""

    word: str
    start: int
    end: int


def splits_hyphens(grammar: Grammar) -> bool:
    """Whether the grammar's treebank makes a token of the hyphen in "wild-type"."""
    return "HYPH" in grammar.labels


@cache
def _punkt() -> PunktSentenceTokenizer:
    parameters = PunktParameters()
    parameters.abbrev_types = set(f"{_LEADING} {_TRAILING}".split())
    parameters.sent_starters = set(_STARTERS.split())
    return PunktSentenceTokenizer(parameters)


def _sentence_spans(text: str) -> Iterator[tuple[int, int]]:
    """Untrained Punkt ends sentences too readily, so some of its pieces are joined again."""
    breaks = [match.span() for match in _PARAGRAPH_BREAK.finditer(text)]
    for (_, first), (last, _) in zip([(0, 0), *breaks], [*breaks, (len(text), 0)], strict=True):
        paragraph, opening, closing = text[first:last], 0, 0
        for start, end in _punkt().span_tokenize(paragraph):
            if closing and not _continues(
                paragraph[max(0, closing - 12) : closing], paragraph[start:end]
            ):
                yield first + opening, first + closing
                opening = start
            closing = end
        yield first + opening, first + closing


def _continues(before: str, after: str) -> bool:
    last = re.split(r"[\s(\[]", before)[-1].lower()
    if last.removesuffix(".") in _LEADING.split() or (last == "no." and after[:1].isdigit()):
        return True
    return before[-1] in "\"')\u201d\u2019" and after[:1].islower()  # "Why?" she asked.


def _tokens(sentence: str, split_hyphens: bool) -> Iterator[Token]:
    # NLTK would cut an address at its colon or at-sign, so it sees letters in their place.
    masked = _ADDRESSES.sub(lambda address: "x" * len(address[0]), sentence)
    # It knows an opening quote only after a plain space.
    masked = re.sub(r"\s", " ", masked)
    position = 0
    for word in NLTKWordTokenizer().tokenize(masked):
        while masked[position] == " ":
            position += 1
        if word in _QUOTES:
            size = 1 if masked[position] == '"' else 2
            yield Token(word, position, position + size)
            position += size
            continue
        pieces = _ALWAYS_APART.findall(word)
        if split_hyphens:
            pieces = [part for piece in pieces for part in _APART_AT_HYPHENS.findall(piece)]
        for piece in pieces:
            yield Token(sentence[position : position + len(piece)], position, position + len(piece))
            position += len(piece)


def split_raw(text: str, *, split_hyphens: bool) -> list[list[Token]]:
    """Sentences of tokens, with character offsets into `text`. A blank line ends a sentence."""
    text = _APOSTROPHE.sub("'", text)
    sentences = [
        [
            Token(token.word, start + token.start, start + token.end)
            for token in _tokens(text[start:end], split_hyphens)
        ]
        for start, end in _sentence_spans(text)
    ]
    return [tokens for tokens in sentences if tokens]
