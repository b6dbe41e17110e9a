"""A grammar as saved data, and the checks that make it safe for compiled code.

The labels and the vocabulary are stored once. Each level of the hierarchy is a part named
``level0`` (the coarsest), ``level1`` and so on.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.saving import Saved, require, require_indices
from ..corpus.conventions import Conventions
from .lexicon import Lexicon
from .vocabulary import ANY_WORD, Vocabulary

_VOCABULARY_ARRAYS = ("frequency", "class_of", "unigram", "best_tag")
_LEXICON_ARRAYS = ("offsets", "symbols", "logp")
_LEVEL_ARRAYS = (
    "label_of",
    "binary",
    "binary_logp",
    "unary",
    "unary_logp",
    "counts",
    "counts_by_previous_tag",
    "counts_by_next_tag",
    "projection",
)


def pack(levels: Sequence[Any]) -> Saved:
    """`levels` hold the fields of `Grammar`, coarsest first."""
    grammar = levels[-1]
    vocabulary = grammar.lexicon.vocabulary
    fields = {
        "labels": grammar.labels,
        "phrase_count": grammar.phrase_count,
        "words": vocabulary.words,
        "classes": vocabulary.classes,
        "levels": len(levels),
    }
    arrays = {name: getattr(vocabulary, name) for name in _VOCABULARY_ARRAYS}
    saved = Saved("grammar", fields, arrays | {"hidden": grammar.hidden})
    for depth, level in enumerate(levels):
        fields = {"symbols": level.symbols, "start": level.start, "origin": level.origin}
        arrays = {name: getattr(level, name) for name in _LEVEL_ARRAYS}
        arrays |= {f"lexical_{name}": getattr(level.lexicon, name) for name in _LEXICON_ARRAYS}
        saved = saved.with_part(f"level{depth}", Saved("grammar level", fields, arrays))
    return saved


def unpack(saved: Saved) -> list[dict[str, Any]]:
    """Each level's arguments of `Grammar`, but for `coarser`."""
    labels, phrase_count = _names(saved, "labels"), saved.fields["phrase_count"]
    require(_is_below(phrase_count, len(labels) + 1), "phrase_count must count some of the labels")
    hidden = _array(saved, "hidden", np.bool_, len(labels))
    vocabulary = _vocabulary(saved, len(labels))
    levels: list[dict[str, Any]] = []
    for depth in range(saved.fields["levels"]):
        coarser = levels[-1] if levels else None
        level = _level(saved.part(f"level{depth}"), len(labels), vocabulary, coarser)
        parents = np.concatenate([level["binary"][:, 0], level["unary"][:, 0]])
        require((level["label_of"][parents] < phrase_count).all(), "a tag must rewrite as a word")
        require(not hidden[level["label_of"][level["start"]]], "the start symbol must be visible")
        levels.append(level | {"labels": labels, "phrase_count": phrase_count, "hidden": hidden})
    require(bool(levels), "it has no levels")
    return levels


def _vocabulary(saved: Saved, label_count: int) -> Vocabulary:
    words, classes = _names(saved, "words"), _names(saved, "classes")
    require(classes[:1] == [ANY_WORD], "the first class must hold every word")
    entries = len(words) + len(classes)
    return Vocabulary(
        words,
        classes,
        _array(saved, "frequency", np.int32, len(words)),
        _indices(saved, "class_of", entries, len(words)),
        _array(saved, "unigram", np.float64, entries),
        _indices(saved, "best_tag", label_count, entries),
    )


def _level(
    saved: Saved, label_count: int, vocabulary: Vocabulary, coarser: dict[str, Any] | None
) -> dict[str, Any]:
    symbols, start = _names(saved, "symbols"), saved.fields["start"]
    size = len(symbols)
    require(_is_below(start, size), "start must be a symbol")
    label_of = _indices(saved, "label_of", label_count, size)
    steps = np.diff(label_of, prepend=-1, append=label_count)
    in_order = steps[0] == steps[-1] == 1 and np.isin(steps, (0, 1)).all()
    require(in_order, "label_of must run through all the labels in order")
    level = {"symbols": symbols, "start": start, "label_of": label_of}
    for name, width in (("binary", 3), ("unary", 2)):
        rules = _indices(saved, name, size, len(saved.arrays[name]), width)
        ordered = rules[np.lexsort(rules.T)]
        require(np.diff(ordered, axis=0).any(1).all(), f"a {name} rule is repeated")
        level |= {name: rules, f"{name}_logp": _logp(saved, f"{name}_logp", len(rules))}
    for name, dtype, shape in (
        ("counts", np.float64, (size,)),
        ("counts_by_previous_tag", np.float32, (label_count + 1, size)),
        ("counts_by_next_tag", np.float32, (label_count + 1, size)),
    ):
        level[name] = counts = _array(saved, name, dtype, *shape)
        require((counts >= 0).all(), f"{name} must not be negative")
    if coarser is not None:
        level["projection"] = onto = _indices(saved, "projection", len(coarser["symbols"]), size)
        keeps_labels = (coarser["label_of"][onto] == label_of).all()
        require(keeps_labels and onto[start] == coarser["start"], "projection must keep labels")
    lexicon = _lexicon(saved, vocabulary, size)
    origin = dict(saved.fields["origin"])
    Conventions(**origin.get("conventions", {}))  # refuses damaged ones now, not at first use
    return level | {"lexicon": lexicon, "origin": origin}


def _lexicon(saved: Saved, vocabulary: Vocabulary, symbol_count: int) -> Lexicon:
    rules = len(saved.arrays["lexical_symbols"])
    offsets = _indices(saved, "lexical_offsets", rules + 1, len(vocabulary) + 1)
    covers = offsets[0] == 0 and offsets[-1] == rules and (np.diff(offsets) >= 0).all()
    require(covers, "lexical_offsets must rise from 0 to the number of lexical rules")
    symbols = _indices(saved, "lexical_symbols", symbol_count, rules)
    lexicon = Lexicon(vocabulary, offsets, symbols, _logp(saved, "lexical_logp", rules))
    rising = (np.diff(lexicon.entries * symbol_count + symbols) > 0).all()
    require(rising, "each word's symbols must be in rising order")
    return lexicon


def _is_below(value: object, limit: int) -> bool:
    return type(value) is int and 0 <= value < limit


def _names(saved: Saved, name: str) -> list[str]:
    names = saved.fields[name]
    are_text = isinstance(names, list) and all(isinstance(item, str) for item in names)
    require(are_text and len(set(names)) == len(names), f"{name} must be distinct strings")
    return names


def _array(saved: Saved, name: str, dtype: type, *shape: int) -> np.ndarray:
    array = saved.arrays[name]
    fits = array.dtype == dtype and array.shape == shape
    require(fits, f"{name} must be {np.dtype(dtype)} with shape {shape}")
    require(np.isfinite(array).all(), f"{name} must be finite")
    return np.require(array, requirements=["C", "A", "W"])


def _indices(saved: Saved, name: str, limit: int, *shape: int) -> np.ndarray:
    indices = _array(saved, name, np.int32, *shape)
    require_indices(indices, limit, name)
    return indices


def _logp(saved: Saved, name: str, size: int) -> np.ndarray:
    logp = _array(saved, name, np.float64, size)
    require((logp <= 0).all(), f"{name} must not be positive")
    return logp
