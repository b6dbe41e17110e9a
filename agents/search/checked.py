"""A user's search, with its results checked."""

from typing import Any

import numpy as np

from ...core.errors import InputError
from ...corpus.trees import Sentences
from ...engine.chart import Decoded
from ...grammar import Grammar
from .base import Search


class CheckedSearch:
    def __init__(self, name: str, search: Search, grammar: Grammar) -> None:
        if not callable(getattr(search, "decode", None)):
            raise InputError(f"the search {name!r} is {search!r}, which has no method decode")
        self._name, self._search, self._symbols = name, search, len(grammar.symbols)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._search, name)

    def decode(self, sentences: Sentences, tags: Sentences | None = None) -> list[Decoded]:
        found = list(self._search.decode(sentences, tags))
        if len(found) != len(sentences) or not all(isinstance(one, Decoded) for one in found):
            raise InputError(f"the search {self._name!r} must give one Decoded for each sentence")
        checked = [one._replace(nodes=np.asarray(one.nodes)) for one in found]
        for one, words in zip(checked, sentences, strict=True):
            if len(one.nodes) and (fault := self._fault(one.nodes, len(words))):
                raise InputError(f"the search {self._name!r} {fault}, for {' '.join(words)!r:.60}")
        return checked

    def _fault(self, nodes: np.ndarray, length: int) -> str | None:
        if nodes.dtype.kind not in "iu" or nodes.shape[1:] != (3,):
            return f"gave {nodes.dtype} nodes of shape {nodes.shape}, not integers of shape (k, 3)"
        rows, word, ends = nodes.tolist(), 0, [length]
        for place, (symbol, start, end) in enumerate(rows):
            if not 0 <= symbol < self._symbols:
                return f"gave the symbol {symbol}, and the grammar has {self._symbols}"
            is_leaf = place + 1 == len(rows) or rows[place + 1][1] != start
            fits = ends and start == word < end <= ends[-1] and (place or end == length)
            if not fits or (is_leaf and end > start + 1):
                return f"gave the node {rows[place]}, which does not go on a tree in pre-order"
            ends.append(end)
            word += is_leaf
            while ends and ends[-1] == word:
                ends.pop()
        return None if word == length else f"gave nodes for {word} of {length} words"
