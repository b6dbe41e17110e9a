"""The reader of ``.pcfg`` files: NLTK's text format, with any treebank label as a symbol."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator

from nltk.grammar import PCFG, Nonterminal

from ..core.errors import InputError
from ..core.saving import StrPath
from ..corpus.lines import read_lines, split_tokens
from .productions import Production

MAX_CHILDREN = 10_000

_HEAD = re.compile(r"(\S+?)\s*->", re.ASCII)
_TOKEN = re.compile(
    r"""\[ (?P<probability> [^][]* ) \]
      | (?P<word> '[^']+' | "[^"]+" )
      | (?P<symbol> '' (?=[\s[]) | [^\s['"] [^\s[]* )
      | (?P<stray> \S )""",
    re.ASCII | re.VERBOSE,
)
_NUMBER = re.compile(r"\s*(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*", re.ASCII)
_AFTER_PROBABILITY = re.compile(r"\s*(?:(?P<bar>\|)|#.*|$)", re.ASCII)


def read_pcfg(path: StrPath) -> tuple[str, list[Production]]:
    """The start symbol and the productions of a file."""
    start: tuple[str, int] | None = None
    productions: list[Production] = []
    defined: dict[str, int] = {}
    used: dict[str, int] = {}
    for line, text in _statements(path):
        try:
            if text.startswith("%") and not _HEAD.match(text):
                if start is not None:
                    raise InputError(f"the start symbol was already given on line {start[1]}")
                start = _start_symbol(text), line
                used.setdefault(*start)
                continue
            for production in _alternatives(text):
                productions.append(production)
                defined.setdefault(production.parent, line)
                for child in production.children:
                    if isinstance(child, Nonterminal):
                        used.setdefault(child.symbol(), line)
        except InputError as error:
            raise InputError(error.cause, path, line) from error
    if not productions:
        raise InputError("the grammar has no rules", path)

    totals: dict[str, float] = defaultdict(float)
    for production in productions:
        totals[production.parent] += production.probability
    for name, total in totals.items():
        if round(abs(total - 1), 12) > PCFG.EPSILON:
            raise InputError(
                f"the rules for {name} sum to {total:g}, not to 1", path, defined[name]
            )
    for name, line in used.items():
        if name not in defined:
            remedy = "if it is a word, put it in straight quotes"
            if re.search(r"""[|'"\s]|->""", name[1:]):
                remedy = "if it is several things, put plain spaces between them"
            raise InputError(f"the symbol {name} has no rules; {remedy}", path, line)
    return start[0] if start else productions[0].parent, productions


def _statements(path: StrPath) -> Iterator[tuple[int, str]]:
    """Rules and directives, each with the line that it starts on. A backslash continues a line."""
    first, pieces = 0, list[str]()
    for line, text in read_lines(path):
        text = text.strip()
        if not text or text.startswith("#"):
            continue
        if not pieces:
            first = line
        pieces.append(text.removesuffix("\\").rstrip())
        if not text.endswith("\\"):
            yield first, " ".join(filter(None, pieces))
            pieces = []
    if pieces:
        raise InputError("the file ends after a backslash, in the middle of a rule", path, first)


def _start_symbol(text: str) -> str:
    match split_tokens(text[1:]):
        case [directive, name, *rest] if directive.lower() == "start":
            if not rest or rest[0].startswith("#"):
                return name
    raise InputError("the only directive is %start, followed by one symbol")


def _alternatives(text: str) -> Iterator[Production]:
    head = _HEAD.match(text)
    if head is None:
        raise InputError("a rule needs one symbol and then an arrow, as in S -> NP VP [1.0]")
    parent, position = head[1], head.end()
    children: list[Nonterminal | str] = []
    while (token := _TOKEN.search(text, position)) and token["symbol"] != "|":
        position = token.end()
        if len(children) > MAX_CHILDREN:
            raise InputError(f"a rule for {parent} is past the limit of {MAX_CHILDREN:,} symbols")
        if token["stray"]:
            raise InputError(f"a {token['stray']} is not closed, or has nothing inside it")
        if token["word"]:
            children.append(token["word"][1:-1])
        elif token["symbol"]:
            children.append(Nonterminal(token["symbol"]))
        else:
            if not children and not _AFTER_PROBABILITY.match(text, position):
                break
            if not children:
                raise InputError(f"a rule for {parent} is empty, and every rule must yield a word")
            yield Production(parent, tuple(children), _probability(token["probability"]))
            after = _AFTER_PROBABILITY.match(text, position)
            if after is None:
                raise InputError(f"after {token[0]} comes | or the end of the line")
            if not after["bar"]:
                return
            children, position = [], after.end()
    raise InputError(f"a rule for {parent} does not end with a probability, such as [0.5]")


def _probability(text: str) -> float:
    value = float(text) if _NUMBER.fullmatch(text) else math.nan
    if not 0 <= value <= 1:
        raise InputError(f"[{text}] is not a probability; write a number from 0 to 1, as in [0.5]")
    return value
