"""What differs from one treebank to the next, besides its labels."""

import re
from collections.abc import Collection
from dataclasses import asdict, dataclass
from typing import Any

from ..core import InputError

ROOT = "TOP"
MAX_DEPTH = 10_000
MAX_NODES = 200_000

_ALWAYS_SAVED = ("roots", "empty_tags", "function_marks", "punctuation")
_TERMINALS = ("word", "first", "join")


@dataclass(frozen=True)
class Conventions:
    """How a treebank is read and scored. The defaults are the Penn Treebank's.

    Attributes:
        roots: Outer labels that become TOP, as an unlabelled outer bracket does.
        empty_tags: Tags whose words are not in the sentence.
        function_marks: A phrase label ends at the first of these characters; "" cuts nothing.
        punctuation: Tags whose words are parsed, but not scored.
        empty_words: A regular expression. A word that matches it whole is not in the sentence.
        drop_labels: Tags and phrase labels whose nodes go, with all that is under them.
        terminals: What to do with several words under one tag: "word" refuses them, "first" keeps
            the first, as of (NNS dogs dog), and "join" makes one word, with no-break spaces.
        lemma_mark: A word ends at this text, and its lemma follows, as in (NNS dogs-dog).

    Labels come as a collection, or as one string with spaces between them.
    """

    roots: Collection[str] = ("ROOT",)
    empty_tags: Collection[str] = ("-NONE-",)
    function_marks: str = "-="
    punctuation: Collection[str] = ("''", ",", ".", ":", "``")
    empty_words: str = ""
    drop_labels: Collection[str] = ()
    terminals: str = "word"
    lemma_mark: str = ""

    def __post_init__(self) -> None:
        for name in ("function_marks", "empty_words", "lemma_mark"):
            if not isinstance(getattr(self, name), str):
                raise InputError(f"{name} is {getattr(self, name)!r}, but must be a string")
        for name in ("roots", "empty_tags", "punctuation", "drop_labels"):
            given = getattr(self, name)
            labels = given.split() if isinstance(given, str) else list(given)
            if not all(isinstance(label, str) for label in labels):
                raise InputError(f"{name} is {given!r}, but must hold only strings")
            # Trees spell the round bracket of a tag such as $( as -LRB-.
            spelled = {label.replace("(", "-LRB-").replace(")", "-RRB-") for label in labels}
            object.__setattr__(self, name, tuple(sorted({*labels, *spelled})))
        if self.terminals not in _TERMINALS:
            raise InputError(f"terminals is {self.terminals!r}, but must be word, first or join")
        try:
            re.compile(self.empty_words)
        except re.error as error:
            cause = f"empty_words is {self.empty_words!r}, which is not a regular expression"
            raise InputError(f"{cause}: {error}") from error

    def to_saved(self) -> dict[str, Any]:
        """Later fields are left out at their defaults, since checkpoints hold a digest of these."""
        return {
            name: value
            for name, value in asdict(self).items()
            if name in _ALWAYS_SAVED or value != getattr(PENN, name)
        }


PENN = Conventions()
