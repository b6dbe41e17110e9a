"""What a way of searching owes the `Parser`."""

from typing import Protocol

from ...corpus.trees import Sentences
from ...engine.chart import Decoded


class Search(Protocol):
    def decode(self, sentences: Sentences, tags: Sentences | None = None) -> list[Decoded]:
        """Decode sentences of one word or more. `tags`, if given, fixes each word's tag."""
