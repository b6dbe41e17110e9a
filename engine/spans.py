"""The tables from which the engine scores a labelled span."""

from inspect import signature
from typing import Any, NamedTuple

import numpy as np

from ..core.errors import InputError
from ..corpus.trees import Sentences
from ..grammar import Grammar

NO_TABLE = np.zeros((0, 0), np.float32)


class SpanTables(NamedTuple):
    """A batch's span scores, in factored form. All are C-ordered float32; any may be `NO_TABLE`.

    The score z of a label over words[i:j] is the log-odds that the binarized gold tree holds it:

        z = begin[i] + end[j] + width[j - i] + relu(left[i] + right[j]) @ output + dense[i, j]

    Columns are `Grammar.labels`. Tags come last there, and are read only where j - i is 1.
    A sentence of n words has n + 1 boundaries, and sentences follow one another down the rows.
    """

    begin: np.ndarray = NO_TABLE  # (boundaries, labels)
    end: np.ndarray = NO_TABLE  # (boundaries, labels)
    width: np.ndarray = NO_TABLE  # (widths, labels); wider spans take the last row
    left: np.ndarray = NO_TABLE  # (boundaries, hidden)
    right: np.ndarray = NO_TABLE  # (boundaries, hidden)
    output: np.ndarray = NO_TABLE  # (hidden, phrase labels)
    dense: np.ndarray = NO_TABLE  # (sum of n * (n + 1), labels); a sentence's row i * (n + 1) + j


def _name(scorer: Any) -> str:
    return f"the scorer {getattr(scorer, 'kind', type(scorer).__name__)!r}"


def require_labels(scorer: Any, grammar: Grammar) -> None:
    if (labels := list(scorer.labels)) != grammar.labels:
        unknown = [label for label in labels if label not in grammar.labels]
        cause = f"this one has no {unknown[0]!r}" if unknown else "list `grammar.labels` in order"
        raise InputError(f"{_name(scorer)} is for a grammar with other labels: {cause}")


def checked_tables(
    scorer: Any, grammar: Grammar, sentences: Sentences, unk_threshold: int = 0
) -> SpanTables:
    """A scorer's tables, fit for kernels, which check nothing."""
    forgets = unk_threshold and "unk_threshold" in signature(scorer.tables).parameters
    given = scorer.tables(sentences, **({"unk_threshold": unk_threshold} if forgets else {}))
    if not isinstance(given, SpanTables):
        raise InputError(f"{_name(scorer)} gave a {type(given).__name__}, not SpanTables")
    spans = SpanTables(*(np.require(np.atleast_1d(t), np.float32, ["C", "W"]) for t in given))
    lengths = np.fromiter(map(len, sentences), np.int64)
    boundaries, labels, hidden = int((lengths + 1).sum()), len(grammar.labels), len(spans.output)
    wanted = {
        "begin": (boundaries, labels),
        "end": (boundaries, labels),
        "width": (len(spans.width), labels),
        "left": (boundaries, hidden),
        "right": (boundaries, hidden),
        "output": (hidden, grammar.phrase_count),
        "dense": (int(lengths @ (lengths + 1)), labels),
    }
    for name, shape in wanted.items():
        table = getattr(spans, name)
        if not len(table) and not (hidden and name in ("left", "right")):
            spans = spans._replace(**{name: NO_TABLE})
        elif table.shape != shape:
            raise InputError(f"{_name(scorer)}: its {name!r} has shape {table.shape}, not {shape}")
        elif not (top := table.max(initial=0)) < np.inf:
            raise InputError(f"{_name(scorer)} gave {top} in its table {name!r}")
    return spans
