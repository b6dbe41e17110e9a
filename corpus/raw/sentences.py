"""Lines of ordinary text to sentences, as the lines come."""

import re
from collections.abc import Iterable, Iterator

import regex

from . import word_lists as lists
from .layout import Layout
from .tokens import Tokens, add_tokens

_LINES = re.compile(r"[^\n\r\f\x85\u2028\u2029]*+(?:\r\n|.|\Z)", re.DOTALL).findall
_STRETCHES = re.compile(r".{1,20000}+\S{0,20000}+", re.DOTALL).finditer  # a long line, in parts
_FULL_STOPS = frozenset("。\uff01\uff1f।؟")  # of scripts with no capitals to go by
_STOPS = frozenset(".!?…") | _FULL_STOPS
_CLOSERS = frozenset(["''", "'", ")", "]", "}", "»", "」", "』", "\uff09", "*", "**", "_"])
_OPENERS = frozenset(["``", "`", "'", "(", "[", "«", "*", "**"])
_DOTTED = re.compile(r"(?:[^\W\d_]{1,2}\.){1,6}[^\W\d_]|[A-Z]\.[A-Z][a-z]{1,3}").fullmatch
_NO_VOWEL = re.compile(r"[B-DF-HJ-NP-TV-Z][b-df-hj-np-tv-xz]{1,4}").fullmatch
_SMALL_NO_VOWEL = re.compile(r"[b-df-hj-np-tv-xz]{2,5}").fullmatch
_SURE_STOP = re.compile(rf"\.|[!?]+|[{''.join(sorted(_FULL_STOPS))}]").fullmatch
_BEFORE_ITEMS = frozenset(":.!?")
_ITEM_NUMBER = re.compile(r"\d{1,3}(?:\.\d{1,2})*|[a-zA-Z]|[ivx]{2,4}|[IVX]{2,4}").fullmatch
_TRAILER = regex.compile(r"[\p{Emoji_Presentation}\u2764\u263a¹²³⁴-⁹]|[:;]-?[()DP]").match
_BLANK = re.compile(r"[\s\u200b\u2060\ufeff]*+").fullmatch
_BATCH = 256  # tokens to gather before looking for sentences
_LOOKAHEAD = 24  # tokens after a stop that may bear on it
_MOST_HELD = 10_000  # tokens; text that never ends a sentence is cut, to bound the memory
_LONGEST_ABBREVIATION = 6


def tokenize(text: str, *, split_hyphens: bool) -> list[Tokens]:
    """The sentences of a text, with character offsets into it."""
    return list(stream_sentences(_LINES(text), split_hyphens))


def stream_sentences(lines: Iterable[str], split_hyphens: bool) -> Iterator[Tokens]:
    """The same, for lines that have their line ends.

    Nothing is held back past a blank line, or past a line that ends in a sure stop.
    """
    layout, block, offset = Layout(), _Block(), 0
    for line in lines:
        if not (is_blank := _BLANK(line)):
            if layout.breaks_before(line):
                yield from block.close()
            for stretch in _STRETCHES(line):
                add_tokens(block.tokens, stretch[0], offset + stretch.start(), split_hyphens)
                if len(block.tokens.words) >= block.enough:
                    yield from block.sentences(is_ended=False)
            if block.ends_surely():
                yield from block.sentences(is_ended=True)
        if is_blank or line[-1] in "\f\u2029":
            layout.end_paragraph()
            yield from block.close()
        offset += len(line)
    yield from block.close()


class _Block:
    """Tokens that only their punctuation can part into sentences."""

    def __init__(self) -> None:
        self.tokens = Tokens([], [], [])
        self._words = self.tokens.words
        self.enough = _BATCH
        self._is_fresh = True  # no sentence has been taken from it
        self._is_quoting = False
        self._item = 0  # the last number of a list

    def close(self) -> Iterator[Tokens]:
        yield from self.sentences(is_ended=True)
        self._is_fresh, self._is_quoting = True, False

    def ends_surely(self) -> bool:
        """Whether the last tokens end a sentence, whatever may come after them."""
        last = len(self._words) - 1
        stop = last - (self._word(last) in _CLOSERS and self._word(last - 1) == ".")
        mark, before = self._word(stop), self._word(stop - 1)
        if not (self._touches(stop) and _SURE_STOP(mark)):
            return False
        if mark != ".":
            return True
        may_be_item = _ITEM_NUMBER(before) and (stop == 1 or self._word(stop - 2) in _BEFORE_ITEMS)
        is_word = self._abbreviation_ends(stop, "1", False) is None
        return is_word and not (may_be_item or _SMALL_NO_VOWEL(before))

    def sentences(self, is_ended: bool) -> Iterator[Tokens]:
        words = self.tokens.words
        if not words:
            return
        self._turn_quotes()
        known = len(words) if is_ended else len(words) - _LOOKAHEAD
        first, kept_stops = 0, list[int]()
        for at in [at for at, word in enumerate(words) if word[0] in _STOPS and at < known]:
            if at < first or words[at][-1].isalnum():
                continue
            after = self._past_closers(at)
            is_kept, is_last = self._judge(first, at, after)
            if is_last:
                yield self._sentence(first, after, kept_stops)
                first, kept_stops, self._is_fresh = after, [], False
            elif is_kept:
                kept_stops.append(at)
        if known - first > (0 if is_ended else _MOST_HELD):
            yield self._sentence(first, known, kept_stops)
            first, self._is_fresh = known, False
        if quotes := [word for word in words[:first] if word in ("``", "''")]:
            self._is_quoting = quotes[-1] == "``"
        for column in self.tokens:
            del column[:first]
        # Doubling keeps the time linear where no sentence ends.
        self.enough = max(_BATCH, 2 * len(words))

    def _turn_quotes(self) -> None:
        """A quote with space on both sides closes a quotation if one is open."""
        words = self.tokens.words
        if '"' in words:
            is_quoting = self._is_quoting
            for at, word in enumerate(words):
                if word in ('"', "``", "''"):
                    is_quoting = not is_quoting if word == '"' else word == "``"
                    words[at] = "``" if is_quoting else "''"

    def _sentence(self, first: int, last: int, kept_stops: list[int]) -> Tokens:
        words, starts, ends = self.tokens
        sentence = Tokens([], [], [])
        for stop in [*kept_stops, last]:
            sentence.words.extend(words[first:stop])
            sentence.starts.extend(starts[first:stop])
            sentence.ends.extend(ends[first:stop])
            if stop < last:
                sentence.words[-1] += "."
                sentence.ends[-1] = ends[stop]
            first = stop + 1
        return sentence

    def _touches(self, at: int) -> bool:
        """Whether there is no space before a token."""
        _, starts, ends = self.tokens
        return 0 < at < len(starts) and ends[at - 1] == starts[at]

    def _word(self, at: int) -> str:
        return self._words[at] if 0 <= at < len(self._words) else ""

    def _past_closers(self, stop: int) -> int:
        """Closing quotes and brackets, a note such as [3] and emoji stay with a stop."""
        at = stop + 1
        while at < stop + _LOOKAHEAD // 2 and (word := self._word(at)) and not word.isalpha():
            if word == "[" and self._touches(at) and self._word(at + 2) == "]":
                at += 3
            elif word in ("''", ")") or (word in _CLOSERS and self._touches(at)) or _TRAILER(word):
                at += 1
            else:
                break
        return at

    def _judge(self, first: int, stop: int, after: int) -> tuple[bool, bool]:
        """Whether a stop belongs to the word before it, and whether it ends the sentence."""
        mark, following = self._word(stop), self._word(after)
        if not following or (mark in _FULL_STOPS and following[0] not in _STOPS):
            return False, True
        before = self._word(stop - 1) if stop > first and self._touches(stop) else ""
        if following in ",;:" or (following[0] in _STOPS and not following[-1].isalnum()):
            return mark == "." and before[-1:].isalpha() and following != ".", False
        upcoming = after
        while self._word(upcoming) in _OPENERS and upcoming < after + 3:
            upcoming += 1
        word = self._word(upcoming)
        opens = word.istitle() and word.lower() in lists.OPENERS
        opens = opens and not (len(word) == 1 and self._word(upcoming + 1) == ".")
        if mark == "." and before:
            if self._is_item_number(first, stop):
                return True, False
            if (ends := self._abbreviation_ends(stop, word, opens)) is not None:
                return True, ends and not (self._touches(after) and following == "'s")
        if self._touches(after) and not following.istitle():
            return mark == "." and following == "'s" and bool(before), False
        if mark[-1] in ".…" and (mark != "." or self._word(stop - 1) == "."):
            return False, opens and word != "I"
        if after > stop + 1 and self._word(after - 1) in _CLOSERS:
            # "Why?" she asked. "Why?" Tom asked.
            is_said = mark != "." and self._word(after + 1) in lists.SAYING
            return False, not (following.islower() or (is_said and following.isalpha()))
        if mark == "." and before and self._may_be_abbreviation(first, stop, following):
            return True, False
        return False, not (mark[0] in "!?" and self._goes_on(first, following))

    def _is_item_number(self, first: int, stop: int) -> bool:
        number = self._word(stop - 1)
        if not (stop == first + 1 or self._word(stop - 2) == ":") or not _ITEM_NUMBER(number):
            return False
        value = int(number) if number.isdecimal() else 0
        is_item = (self._is_fresh and stop == 1) or value in (1, self._item + 1)
        if is_item:
            self._item = value
        return is_item

    def _abbreviation_ends(self, stop: int, word: str, opens: bool) -> bool | None:
        """Whether `word` starts a sentence, or None if no known abbreviation is before it."""
        before, earlier = self._word(stop - 1), self._word(stop - 2)
        name = before.lower().rpartition("-")[2]
        is_capitalized = before[0].isupper()
        if name in lists.LINKS and (before.islower() or before.istitle() or "." in name):
            return False
        if name in lists.TITLES and is_capitalized:
            is_street = name in lists.STREETS and not earlier.islower()
            return opens and (is_street or before.isupper())
        has_digit = any(map(str.isdigit, word[:2]))
        if name in lists.NUMBERED and has_digit and earlier not in lists.SAYING:
            return False
        if name in lists.SPOONS and earlier[-1:].isnumeric():
            return opens
        if name in lists.CLOSING and (before.islower() or "." in name):
            return opens or (word.istitle() and len(word) > 1 and not _is_when_or_unit(word))
        if len(before) == 1 and before.isalpha():
            is_label = earlier.lower() in lists.LABELLED or earlier[-1:].isdigit()
            is_pronoun = before in "Ii" and earlier.islower()
            stands_alone = is_label or is_pronoun or (before.islower() and before != "v")
            return opens or (stands_alone and word[:1].isupper())
        is_inner = name in lists.INNER or (name in lists.INNER_CAPITALIZED and before.istitle())
        is_contracted = _NO_VOWEL(before) and not earlier[-1:].isdigit()  # Bldg., but not 40 Hz.
        if (is_inner and before != "Al") or is_contracted or _DOTTED(before):
            return opens
        return None

    def _may_be_abbreviation(self, first: int, stop: int, following: str) -> bool:
        before, is_unit = self._word(stop - 1), self._word(stop - 2)[-1:].isdigit()
        if not (before.isalpha() and len(before) <= _LONGEST_ABBREVIATION):
            return False
        # Informal text, as in "I saw the cat. then it ran."
        starts_clause = before.lower() in lists.OPENERS or following in lists.CLAUSE_OPENERS
        looks_short = is_unit or bool(_SMALL_NO_VOWEL(before))
        return (looks_short or not starts_clause) and self._goes_on(first, following)

    def _goes_on(self, first: int, following: str) -> bool:
        """One who starts sentences with capitals has not ended one before a small letter."""
        return (
            following.islower()
            and following.isalpha()
            and following.isascii()
            and following not in lists.PRONOUNS
            and any(self._word(at)[:1].isupper() for at in (first, first + 1, first + 2))
        )


def _is_when_or_unit(word: str) -> bool:
    """As in "5 p.m. Monday" and "2 fl. Oz"."""
    return word.lower() in lists.CALENDAR or word.lower() in lists.CLOSING
