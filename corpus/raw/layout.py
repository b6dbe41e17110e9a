"""Whether a line end closes a heading or a list item, or only wraps a sentence."""

import re
from typing import NamedTuple

from .word_lists import AUXILIARIES, DANGLING, GREETINGS, OPENERS, TITLES

_MARKER = re.compile(
    r"""(?P<bullet> [•‣\u2043∙☐☑☒★☆→⇒✅\u25a0-\u25ff\u2713-\u2718\u2756\u2794-\u27be] \s*
          | [\uf0a7\uf0b7\uf0d8\uf0fc] \s* | o\t | \#{1,6} \s+ )  # as Word writes them
      | (?P<dash> [-*+·\u2013\u2014] \s+ )
      | (?P<number> \(? (?: \d{1,3}(?:\.\d{1,2})* | [a-zA-Z] | [ivx]{2,4} | [IVX]{2,4} ) [.)] \s+
          | \[\d{1,3}\] \s+ | \d{1,3}[.)] (?=[A-Z][a-z]) )""",
    re.VERBOSE,
)
_RULE = re.compile(r"[-=*_~ ]{3,}+")
_FIRST_NUMBERS = ("1", "a", "i")
_SUBJECTS = frozenset(["i", "he", "she", "we", "they"])
_OPENING = "\"'([*_\u201c\u2018"
_CLOSING = "\"')]*_\u201d\u2019"
_NARROW = 40  # characters: text is seldom wrapped at fewer
_WIDE = 130  # nor at more
_FULL = 0.7  # of the width; a wrapped line is at least this full, with the word that did not fit
_SHORT_WORDS = 4


class _Line(NamedTuple):
    text: str  # without its indent and marker
    width: int
    indent: int
    marker: str
    starts_sentence: bool


class Layout:
    """Is shown the lines of a text in order."""

    def __init__(self) -> None:
        self._last: _Line | None = None
        self._width = 0
        self._number = 0  # of the last numbered item
        self._item_indent: int | None = None  # of the list item that is open

    def end_paragraph(self) -> None:
        self._last, self._width, self._item_indent = None, 0, None

    def breaks_before(self, line: str) -> bool:
        """Whether a line, which is not blank, starts a sentence whatever the punctuation."""
        last, text = self._last, line.strip()
        width = len(line.rstrip())
        indent, marker = width - len(text), _MARKER.match(text)
        self._width = max(self._width, width)
        if marker and (last is None or self._is_item(marker, last, text[marker.end() :])):
            self._last = _Line(text[marker.end() :], width, indent, marker[0], True)
            self._item_indent = None if marker[0].startswith("#") else indent
            self._number = int(name) if (name := _name(marker)).isdecimal() else self._number
            return True
        is_break = last is None or self._is_ended(last, text, indent)
        if is_break:
            self._item_indent = None
        starts = is_break or (last is not None and _has_stop(last.text))
        self._last = _Line(text, width, indent, "", starts)
        return is_break

    def _is_item(self, marker: re.Match[str], last: _Line, text: str) -> bool:
        """A wrapped line may happen to start with a dash, a number or an initial."""
        if marker["bullet"]:
            return True
        name = _name(marker)
        if marker[0].rstrip()[-1] == "." and name.isalpha() and len(name) == 1:
            is_listed = last.marker[:1].isalpha() and last.marker[0].isupper() == name.isupper()
            return is_listed or (name in "aAI" and (last.text[-1:] == ":" or _is_title(last.text)))
        if name.isdecimal() and _dangles(last.text) and int(name) not in (1, self._number + 1):
            return False
        if self._item_indent is not None or last.text[-1:] == ":" or _has_stop(last.text):
            return True
        if _dangles(last.text):
            return False
        is_first = name in _FIRST_NUMBERS or (bool(marker["dash"]) and text[:1].isupper())
        return is_first or (last.starts_sentence and last.width < _NARROW)

    def _is_ended(self, last: _Line, text: str, indent: int) -> bool:
        if last.marker.startswith("#") or _RULE.fullmatch(text) or _RULE.fullmatch(last.text):
            return True
        first, second, *_ = [*text[:80].split(), ""]
        initial = first.lstrip(_OPENING)[:1]
        if not (initial.isupper() or initial.isdigit()) or not last.text or _has_stop(last.text):
            return False
        if self._item_indent is not None and indent > self._item_indent:
            return False
        if last.text[-1] == "," and last.text[:80].split()[0].lower() in GREETINGS:
            return last.starts_sentence and last.width < _NARROW
        if _dangles(last.text):
            return False
        # "The" starts a sentence in "The rain", but not in "The Hague".
        opener = re.split("[,'\u2019]", first)[0]
        if opener.istitle() and opener != "I" and opener.lower() in OPENERS and second.islower():
            return True
        if last.width > _WIDE:
            return initial.isupper()
        has_room = last.width + 1 + len(first) < _FULL * min(self._width, _WIDE)
        return last.starts_sentence and _is_heading(last.text, has_room, initial.isupper())


def _name(marker: re.Match[str]) -> str:
    return marker[0].strip("()[]. \t")


def _has_stop(text: str) -> bool:
    return text.rstrip(_CLOSING).endswith((".", "!", "?", "…"))


def _dangles(text: str) -> bool:
    word = text[-30:].rpartition(" ")[2]
    is_open = word in DANGLING or word in AUXILIARIES or word.lower() in TITLES
    return is_open or word.endswith((",", ";", "-", "&", "(", "\u2013", "\u2014"))


def _is_title(text: str) -> bool:
    words = text[:_WIDE].split()
    return not any(word[0].islower() and word not in DANGLING for word in words)


def _is_heading(text: str, has_room: bool, before_capital: bool) -> bool:
    words = text.lower().split()
    if _is_title(text):
        return has_room or len(text) < _NARROW
    if text[-1] == ":":
        return has_room or len(words) <= _SHORT_WORDS
    is_question = words[0] in ("how", "what", "when", "where", "who", "why")
    has_verb = words[-1].endswith("ed") or not AUXILIARIES.isdisjoint(words)
    is_clause = not _SUBJECTS.isdisjoint(words) or (words[0] in OPENERS and has_verb)
    if is_clause and not is_question:
        return False
    is_short = len(words) <= _SHORT_WORDS and words[0] not in DANGLING and before_capital
    return has_room or is_short
