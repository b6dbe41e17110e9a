"""An environment's treebank and grammar, each loaded once however many environments use it."""

import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import numpy as np
from nltk import Tree

from ..core.checks import whole
from ..core.errors import InputError
from ..corpus import Conventions, format_tree
from ..corpus.penn import parse_trees
from ..corpus.trees import Treebank, stream_treebank, words_of
from ..grammar import Grammar, induce

Loaded = TypeVar("Loaded")

_AS_WRITTEN = Conventions(empty_tags=(), function_marks="")
_loaded: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()


class TreeTexts:
    """Trees kept as text, which takes a twentieth of the memory."""

    def __init__(self, trees: Iterable[Tree]) -> None:
        rows = [(format_tree(tree), len(words_of(tree))) for tree in trees]
        self._texts = [text for text, _ in rows]
        self.lengths = np.array([length for _, length in rows])

    def __len__(self) -> int:
        return len(self._texts)

    def __getitem__(self, index: int) -> Tree:
        return next(parse_trees([(1, self._texts[index])], None, _AS_WRITTEN))[1]

    def __iter__(self) -> Iterator[Tree]:
        return map(self.__getitem__, range(len(self)))

    def __deepcopy__(self, memo: dict[int, Any]) -> "TreeTexts":
        return self

    def within(self, min_length: int, max_length: int) -> np.ndarray:
        """The indices of the sentences in a range of lengths."""
        least, most = whole("min_length", min_length, 1), whole("max_length", max_length, 1)
        indices = np.flatnonzero((least <= self.lengths) & (self.lengths <= most))
        if not len(indices):
            raise InputError(
                f"no sentence has from min_length={least} to max_length={most} words; choose a "
                f"range that overlaps the treebank's, {self.lengths.min()} to {self.lengths.max()}"
            )
        return indices


def load_once(source: Any, use: Hashable, load: Callable[[], Loaded]) -> Loaded:
    if not isinstance(source, str | os.PathLike) or Path(source).is_dir():
        return load()
    path = Path(source)
    version = (path.resolve(), path.stat().st_mtime_ns) if path.exists() else os.fspath(source)
    key = use, version, os.environ.get("PARSEGYM_DATA")
    if (loaded := _loaded.get(key)) is None:
        loaded = _loaded[key] = load()
    return loaded


def load_sources(treebank: Treebank, model: Any) -> tuple[TreeTexts, Grammar]:
    """With no model, the grammar is the default one of the treebank itself."""
    if isinstance(treebank, Mapping) or not isinstance(treebank, str | os.PathLike | Iterable):
        raise InputError(f"treebank is {treebank!r}; give a path, a name and split, or NLTK trees")
    if not isinstance(treebank, str | os.PathLike | Tree | TreeTexts):
        treebank = list(treebank)
    if model is None:
        grammar = load_once(treebank, "induced", lambda: induce(treebank))
    elif isinstance(model, str | os.PathLike):
        grammar = load_once(model, "grammar", lambda: Grammar.load(model))
    else:
        grammar = model.grammar() if hasattr(model, "grammar") else model
        if not isinstance(grammar, Grammar):
            raise InputError(
                f"model is {model!r}; give a path, a bundled name, a Grammar or a Parser"
            )
    if isinstance(treebank, TreeTexts):
        return treebank, grammar
    conventions = grammar.conventions
    sentences = load_once(
        treebank, conventions, lambda: TreeTexts(stream_treebank(treebank, conventions))
    )
    return sentences, grammar
