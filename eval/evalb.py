"""Trees as EVALB (Sekine and Collins 1997) reads and compares them, and its parameter files."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..core import InputError
from ..core.saving import StrPath
from ..corpus.brackets import Bracket
from ..corpus.conventions import Conventions
from ..corpus.lines import name_of, read_settings, split_tokens
from ..corpus.penn import ROOT

Pairs = frozenset[tuple[str, str]]

# A terminal, whose word may be empty; an opening with its label; a closing or stray text.
_TOKEN = re.compile(r"\(([^\s()]*+)\s++([^\s()]*+)\)|(\()([^\s()]*+)|(\)|[^\s()]++)", re.ASCII)
_QUOTES = ("'", '"', "/")
_NUMBERS = ("DEBUG", "MAX_ERROR", "CUTOFF_LEN", "LABELED")
_LABELS = ("DELETE_LABEL", "DELETE_LABEL_FOR_LENGTH", "QUOTE_LABEL")
_PAIRS = ("EQ_LABEL", "EQ_WORD")


class Parameters(NamedTuple):
    deleted: frozenset[str]  # tags whose words go, and phrases whose brackets do
    not_in_length: frozenset[str]
    equal_labels: Pairs
    equal_words: Pairs = frozenset()
    quote_tags: frozenset[str] = frozenset()
    is_labelled: bool = True
    cutoff: int = 40
    marks: str = "-="  # a phrase's label ends at the first of these


def collins(conventions: Conventions, roots: Collection[str]) -> Parameters:
    """COLLINS.prm, but with these conventions' tags, and with no brackets for `roots`."""
    deleted = frozenset([ROOT, *roots, *conventions.empty_tags, *conventions.punctuation])
    marks = f"-={conventions.function_marks}"
    return Parameters(
        deleted, frozenset(conventions.empty_tags), frozenset([("ADVP", "PRT")]), marks=marks
    )


def read_parameters(path: StrPath) -> Parameters:
    given: dict[str, list[Any]] = defaultdict(list)
    for line, text in read_settings(path):
        if not text.strip() or text.lstrip().startswith("#"):
            continue
        keyword, *values = split_tokens(text[:1000])
        if (keyword := keyword.upper()) not in _NUMBERS + _LABELS + _PAIRS:
            known = ", ".join(_NUMBERS + _LABELS + _PAIRS)
            cause = f"{keyword[:40]!r} is not a keyword of EVALB; they are {known}"
            raise InputError(cause, name_of(path), line)
        if keyword in _NUMBERS and re.fullmatch("[0-9]{1,9}", "".join(values[:1])):
            given[keyword].append(int(values[0]))
        elif keyword in _LABELS and len(values) == 1:
            given[keyword].append(values[0])
        elif keyword in _PAIRS and len(values) == 2:
            given[keyword].append(tuple(values))
        else:
            wanted = "one label" if keyword in _LABELS else "two values"
            cause = f"{keyword} takes {'a whole number' if keyword in _NUMBERS else wanted}"
            raise InputError(cause, name_of(path), line)
    if not given:
        raise InputError("has no parameters of EVALB", name_of(path))
    return Parameters(
        deleted=frozenset(given["DELETE_LABEL"]),
        not_in_length=frozenset(given["DELETE_LABEL_FOR_LENGTH"]),
        equal_labels=frozenset(given["EQ_LABEL"]),
        equal_words=frozenset(given["EQ_WORD"]),
        quote_tags=frozenset(given["QUOTE_LABEL"]),
        is_labelled=bool([1, *given["LABELED"]][-1]),
        cutoff=[40, *given["CUTOFF_LEN"]][-1],
    )


def are_equal(first: str, second: str, pairs: Pairs) -> bool:
    """Pairs do not chain: A = B and B = C leave A and C apart."""
    return first == second or (first, second) in pairs or (second, first) in pairs


@dataclass
class Sentence:
    """A line, read however badly it is bracketed."""

    tagged: list[tuple[str, str]] = field(default_factory=list)  # (word, tag), deleted ones too
    is_kept: list[bool] = field(default_factory=list)
    spans: list[list[Any]] = field(default_factory=list)  # label, start and end, outermost first
    is_malformed: bool = False

    @property
    def kept(self) -> list[tuple[str, str]]:
        return [pair for pair, is_kept in zip(self.tagged, self.is_kept, strict=True) if is_kept]

    def positions(self) -> list[int]:
        positions = [0]
        for is_kept in self.is_kept:
            positions.append(positions[-1] + is_kept)
        return positions

    def brackets(self, parameters: Parameters) -> Iterator[Bracket]:
        positions, ending = self.positions(), re.compile(f"[{re.escape(parameters.marks)}]")
        deleted = {*parameters.deleted}
        for pair in parameters.equal_labels:
            deleted.update(() if parameters.deleted.isdisjoint(pair) else pair)
        for written, start, end in self.spans:
            label = ending.split(written, 1)[0]
            if positions[start] < positions[end] and label not in deleted:
                yield label, positions[start], positions[end]


def read_sentence(text: str, parameters: Parameters) -> Sentence:
    sentence, stack = Sentence(), []
    for token in _TOKEN.finditer(text):
        tag, word, opening, label, other = token.groups()
        if word is not None:
            sentence.tagged.append((word, tag))
            sentence.is_kept.append(tag not in parameters.deleted)
        elif opening:
            stack.append([label, len(sentence.tagged), len(sentence.tagged)])
            sentence.spans.append(stack[-1])
        elif other == ")" and stack:
            stack.pop()[2] = len(sentence.tagged)
        else:
            sentence.is_malformed = True
    sentence.is_malformed |= bool(stack)
    return sentence


def restore_quotes(gold: Sentence, test: Sentence, parameters: Parameters) -> None:
    """Where only one side's tag deletes a mark, as with a quote and a possessive, both keep it."""

    def quotes(sentence: Sentence) -> list[int]:
        pairs = enumerate(sentence.tagged)
        return [at for at, (word, tag) in pairs if word in _QUOTES and tag in parameters.quote_tags]

    in_gold, gold_positions, test_positions = quotes(gold), gold.positions(), test.positions()
    for found in quotes(test):
        for wanted in in_gold:
            is_level = gold_positions[wanted] == test_positions[found]
            if is_level and gold.is_kept[wanted] != test.is_kept[found]:
                gold.is_kept[wanted] = test.is_kept[found] = True
                gold_positions, test_positions = gold.positions(), test.positions()


def count_matches(wanted: list[Bracket], found: list[Bracket], parameters: Parameters) -> int:
    """Each gold bracket, outermost first, takes the first free one that it equals."""
    free: dict[tuple[int, int], list[str]] = defaultdict(list)
    for label, start, end in found:
        free[start, end].append(label)
    matched = 0
    for label, start, end in wanted:
        for other in free[start, end]:
            if not parameters.is_labelled or are_equal(label, other, parameters.equal_labels):
                free[start, end].remove(other)
                matched += 1
                break
    return matched
