"""Classes of unknown words: by their ending and kind, or by a known word in another case."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ...smoothing import Counts, Method
from ..data import Index

LONGEST_SUFFIX = 10
_USUAL_CUT = LONGEST_SUFFIX - 4  # most unknown words share about four letters with a rare one
_RARE = 10  # words seen at most this often stand in for the unknown
_VARIANT = "="  # marks a class of case variants; no kind of word has this letter
_VARIANT_SHARE = 0.5
WORD_KINDS = "UCadmp"


def word_kind(word: str) -> str:
    if word[:1].isupper():
        return "U" if word.isupper() else "C"
    if word.isalpha():
        return "a"
    if any(map(str.isdigit, word)):
        return "d"
    return "m" if any(map(str.isalpha, word)) else "p"


def _ending(word: str, kind: str) -> str:
    """The most specific class. Each of its suffixes is a coarser one, down to ""."""
    return word[-LONGEST_SUFFIX:].rjust(LONGEST_SUFFIX) + kind


def classify(word: str, classes: dict[str, int]) -> int:
    """The one class of an unknown word."""
    kind = word_kind(word)
    if (variant := classes.get(f"{word.lower()}{kind}{_VARIANT}")) is not None:
        return variant
    ending, cut = _ending(word, kind), _USUAL_CUT
    while (found := classes.get(ending[cut:])) is None:
        cut += 1
    if cut == _USUAL_CUT:
        while cut and (longer := classes.get(ending[cut - 1 :])) is not None:
            found, cut = longer, cut - 1
    return found


def fit_classes(words: Sequence[str], seen: np.ndarray, method: Method) -> tuple[Index, np.ndarray]:
    """The classes and p(class | tag, unknown), (classes, tags), from (words, tags) counts."""
    totals = seen.sum(axis=1)
    rare = totals <= max(_RARE, totals.min())
    endings = [_ending(word, word_kind(word)) for word in words]
    rows, tags = np.nonzero(seen * rare[:, None])
    events = zip((tuple(endings[row]) for row in rows.tolist()), tags.tolist(), strict=True)
    model = method.fit(Counts(events, range(seen.shape[1])))

    sizes = Counter(
        endings[row][cut:] for row in np.flatnonzero(rare) for cut in range(LONGEST_SUFFIX + 2)
    )
    padding = (None,) * (LONGEST_SUFFIX + 1)
    joint = model.table([(*padding, *ending) for ending in sizes])
    joint *= np.array([*sizes.values()])[:, None]

    folded = Index(word.lower() for word in words)
    merged = np.zeros((len(folded), seen.shape[1]))
    np.add.at(merged, folded.known([word.lower() for word in words]), seen)
    merged /= merged.sum(axis=1, keepdims=True)
    known = set(words)
    variants = {
        word + word_kind(form) + _VARIANT: (row, form)
        for row, word in enumerate(folded.items)
        for form in (word, word.capitalize(), word.upper())
        if form not in known
    }
    if variants:
        by_ending = model.table(
            [tuple(_ending(form, word_kind(form))) for _, form in variants.values()]
        )
        by_word = merged[[row for row, _ in variants.values()]]
        joint = np.vstack([joint, _VARIANT_SHARE * by_word + (1 - _VARIANT_SHARE) * by_ending])
    return Index([*sizes, *variants]), joint / joint.sum(axis=0).clip(1e-300)
