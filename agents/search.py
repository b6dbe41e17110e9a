"""What a way of searching owes the `Parser`."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

Sentences = Sequence[Sequence[str]]


class Decoded(NamedTuple):
    """One sentence's result, before it becomes a tree."""

    # int32 (nodes, 3): symbol, start and end in pre-order, as `Grammar.tree` takes them.
    # No rows at all means that the search found nothing, not even fragments.
    nodes: np.ndarray
    logprob: float  # of the derivation under the grammar; -inf for a fallback, NaN with no grammar
    pops: int  # for a search with no agenda, the items it finished
    pushes: int  # for a search with no agenda, the same


class Search(Protocol):
    def decode(self, sentences: Sentences, tags: Sentences | None = None) -> list[Decoded]:
        """Decode sentences of one word or more. `tags`, if given, fixes each word's tag."""
