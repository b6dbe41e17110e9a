"""Features that users register. Python computes each once a sentence, and kernels look it up."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core.errors import InputError
from ..corpus.trees import Sentences
from ..grammar import Grammar
from .weights import NAMES, REGISTERED

Feature = Callable[[list[str], Grammar], Any]


def register_feature(name: str, function: Feature) -> None:
    """Make `name` a weight's name. Registering it again replaces the function.

    Args:
        function: given n words and the grammar, it returns an array of shape (n, n + 1), or
            (n, n + 1, labels) with the columns of `Grammar.labels`. Entry [i, j] is the value
            over words[i:j]; those with j <= i are not read.
    """
    if not (isinstance(name, str) and name.isidentifier()):
        raise InputError(f"a feature's name is made of letters, digits and _, unlike {name!r}")
    if name in (*NAMES, "rich", "paper"):
        raise InputError(f"the name {name!r} is built in; choose another for your feature")
    if not callable(function):
        raise InputError(f"the feature {name!r} is {function!r}, not a function")
    REGISTERED[name] = function


def feature_table(
    names: Sequence[str], grammar: Grammar, sentences: Sentences
) -> tuple[np.ndarray, np.ndarray]:
    """A row for every span; and each feature's column in it for each label."""
    tables, columns, first = [], np.empty((len(names), len(grammar.labels)), np.int32), 0
    for name, own in zip(names, columns, strict=True):
        values = [_values(name, list(words), grammar) for words in sentences]
        width = max(rows.shape[1] for rows in values)
        tables.append(np.concatenate([np.broadcast_to(v, (len(v), width)) for v in values]))
        own[:], first = first + np.arange(width), first + width
    return np.hstack(tables), columns


def _values(name: str, words: list[str], grammar: Grammar) -> np.ndarray:
    n, where = len(words), f"for {' '.join(words)!r:.60}"
    shapes = (n, n + 1), (n, n + 1, len(grammar.labels))
    try:
        given = np.asarray(REGISTERED[name](words, grammar))
    except Exception as error:
        error.add_note(f"It arose in the feature {name!r}, {where}.")
        raise
    if given.dtype.kind not in "biuf":
        raise InputError(f"the feature {name!r} gave {given.dtype} values {where}, not numbers")
    if given.shape not in shapes:
        raise InputError(
            f"the feature {name!r} has shape {given.shape} {where}, not {shapes[0]} or {shapes[1]}"
        )
    values = given.astype(np.float32).reshape(n, n + 1, -1)
    values[np.tril_indices(n, 0, n + 1)] = 0
    if not np.isfinite(values).all():
        i, j, _ = at = tuple(np.argwhere(~np.isfinite(values))[0])
        raise InputError(f"the feature {name!r} is {values[at]} at [{i}, {j}] {where}")
    return values.reshape(n * (n + 1), -1)
