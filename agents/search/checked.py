"""A user's search, with its results checked."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ...core.errors import InputError
from ...corpus.trees import Sentences
from ...engine.chart import Decoded
from ...grammar import Grammar


class CheckedSearch:
    def __init__(self, name: str, search: Any, grammar: Grammar) -> None:
        if not callable(getattr(search, "decode", None)):
            raise InputError(f"the search {name!r} is {search!r}, which has no method decode")
        self._name, self._search, self._symbols = name, search, len(grammar.symbols)
        self._start = grammar.start

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        found = getattr(self._search, name)
        own = {"decode_constrained": self._decode_constrained, "decode_kbest": self._decode_kbest}
        return own.get(name, found)

    def decode(self, sentences: Sentences, tags: Sentences | None = None) -> list[Decoded]:
        return self._checked(self._search.decode(sentences, tags), sentences)

    def _decode_constrained(self, sentences: Sentences, *rest: Any) -> list[Decoded]:
        return self._checked(self._search.decode_constrained(sentences, *rest), sentences)

    def _decode_kbest(
        self, sentences: Sentences, tags: Sentences | None, k: int
    ) -> list[list[Decoded]]:
        lists = list(self._search.decode_kbest(sentences, tags, k))
        fits = all(isinstance(trees, list) and 1 <= len(trees) <= k for trees in lists)
        if len(lists) != len(sentences) or not fits:
            raise InputError(
                f"the search {self._name!r} must give each sentence a list of 1 to {k} Decoded"
            )
        return [
            self._checked(trees, [words] * len(trees))
            for trees, words in zip(lists, sentences, strict=True)
        ]

    def _checked(self, given: Iterable[Any], sentences: Sentences) -> list[Decoded]:
        found = list(given)
        if len(found) != len(sentences) or not all(isinstance(one, Decoded) for one in found):
            raise InputError(f"the search {self._name!r} must give one Decoded for each sentence")
        # Copies, since confidence reads them later, when the search may have reused its arrays.
        checked = [one._replace(nodes=np.array(one.nodes)) for one in found]
        for index, (one, words) in enumerate(zip(checked, sentences, strict=True)):
            fault = self._fault(one.nodes, len(words)) if len(one.nodes) else None
            if one.scores is not None:
                scores = np.array(one.scores, np.float32)
                checked[index] = one._replace(scores=scores)
                if scores.shape != one.nodes.shape[:1] or np.isnan(scores).any():
                    fault = "gave scores that are not one number for each node"
            if fault:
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
        if word != length:
            return f"gave nodes for {word} of {length} words"
        if rows[0][0] != self._start:
            return (
                f"gave the root {rows[0][0]}, not grammar.start; nodes hold symbols, "
                "and grammar.first_symbol has one for each label"
            )
        return None
