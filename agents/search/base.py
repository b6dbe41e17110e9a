"""What a way of searching owes the `Parser`."""

from typing import Protocol

from ...corpus.trees import Sentences
from ...engine.chart import Decoded


class Search(Protocol):
    """One thread uses it at a time; a `Parser` makes as many as it needs.

    It may add two methods. `decode_constrained(sentences, tags, brackets)` takes, for each
    sentence, a list of (start, end, label or None) that do not cross. `decode_kbest(sentences,
    tags, k)` gives each sentence a list of from 1 to k `Decoded`, with distinct trees, best first.
    """

    def decode(self, sentences: Sentences, tags: Sentences | None = None) -> list[Decoded]:
        """Decode sentences of one word or more. `tags`, if given, fixes each word's tag."""
