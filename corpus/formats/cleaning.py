"""Which of a treebank's terminals and nodes are part of the sentence."""

import re
from collections import Counter
from functools import lru_cache
from sys import intern

from ..conventions import PENN, Conventions

EMPTY = "empty elements"
_HISTORICAL_NOTES = ("CODE", "ID", "METADATA", "META", "VERSION")


@lru_cache(maxsize=4096)
def bare_label(label: str, marks: str = PENN.function_marks) -> str:
    """NP-SBJ=1 is NP. A label that starts with a mark, such as -LRB-, has nothing to cut."""
    if not marks or label[:1] in marks:
        return intern(label)
    return intern(re.split(f"[{re.escape(marks)}]", label, maxsplit=1)[0])


def without_lemma(word: str, mark: str) -> str:
    """Cut at the middle mark, since a word's own hyphens recur in its lemma."""
    inner = word[1:-1].split(mark) if mark else ()
    return word[0] + mark.join(inner[: (len(inner) + 1) // 2]) if len(inner) > 1 else word


class Cleaner:
    """Applies conventions, with those of `.psd` files if `is_historical`, and counts what goes."""

    def __init__(
        self, conventions: Conventions, is_historical: bool, dropped: Counter[str] | None
    ) -> None:
        self.conventions, self.is_historical = conventions, is_historical
        self.dropped = Counter[str]() if dropped is None else dropped
        self.drop_labels = {*conventions.drop_labels, *(_HISTORICAL_NOTES * is_historical)}
        self._empty_words = re.compile(conventions.empty_words)
        self.goes_by_tag = not (
            self.drop_labels or conventions.empty_words or conventions.lemma_mark
        )

    def drops(self, label: str) -> bool:
        for name in (label, bare_label(label, self.conventions.function_marks or "-=")):
            if name in self.drop_labels:
                self.dropped[f"{name} nodes"] += 1
                return True
        return False

    def word(self, tag: str, word: str) -> str | None:
        """The word as it is in the sentence, if it is."""
        if self.drops(tag):
            return None
        is_trace = self.is_historical and (word[0] == "*" or (word == "0" and tag[:3] != "NUM"))
        if is_trace or tag in self.conventions.empty_tags or self._empty_words.fullmatch(word):
            self.dropped[EMPTY] += 1
            return None
        return intern(without_lemma(word, self.conventions.lemma_mark))
