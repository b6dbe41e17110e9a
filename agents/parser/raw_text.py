"""Ordinary text to the sentences of tokens that a grammar expects."""

from typing import NamedTuple

from ...corpus.raw.sentences import tokenize as tokenize
from ...corpus.raw.tokens import Tokens
from ...grammar import Grammar

RawSentence = Tokens


class Token(NamedTuple):
    """`word` is text[start:end], but with the treebank's quotes and no invisible characters."""

    word: str
    start: int
    end: int


def splits_hyphens(grammar: Grammar) -> bool:
    """Whether the grammar's treebank makes a token of the hyphen in "wild-type"."""
    return "HYPH" in grammar.labels


def split_raw(text: str, *, split_hyphens: bool) -> list[list[Token]]:
    """Sentences of tokens, with character offsets into `text`."""
    return [[*map(Token, *sentence)] for sentence in tokenize(text, split_hyphens=split_hyphens)]
