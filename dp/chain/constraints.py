"""Which labels may begin a sentence, follow each other and end it."""

from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple

import torch
from torch import Tensor

from ...core import entity_schemes
from ...core.errors import InputError
from ..checks import booleans, require_shape

Labels = Sequence[str] | Mapping[int, str] | Mapping[str, int]


class Allowed(NamedTuple):
    start: Tensor  # (labels,)
    transitions: Tensor  # (from, to)
    end: Tensor  # (labels,)


def allowed_transitions(labels: Labels, scheme: str | None = None) -> Allowed:
    """Booleans that keep a tagging within an entity scheme, for ``LinearChain`` and ``CRF``.

    Args:
        labels: the labels' names in order, such as ["O", "B-PER", "I-PER"]; or a model's
            ``id2label`` or ``label2id``.
        scheme: BIO (or IOB2), IOB1, IOE1, IOE2, BIOES, BILOU or BMES; by default it is read off
            the labels.
    """
    tables = entity_schemes.allowed_transitions(_in_order(labels), scheme)
    return Allowed(*map(torch.from_numpy, tables))


def _in_order(labels: Labels) -> list[str]:
    if isinstance(labels, str | Set):
        raise InputError(f"labels is a {type(labels).__name__}, but must list the names in order.")
    if isinstance(labels, Mapping):
        pairs = [pair if isinstance(pair[1], str) else pair[::-1] for pair in labels.items()]
        # A model's JSON has its ids as text.
        name_of = {str(place): name for place, name in pairs}
        if set(name_of) != set(map(str, range(len(labels)))):
            raise InputError(f"labels has the ids {list(name_of)}, but they must count from 0.")
        return [str(name_of[str(place)]) for place in range(len(labels))]
    if others := [name for name in labels if not isinstance(name, str)]:
        raise InputError(f"labels holds {others[0]!r}, but must hold names, such as 'B-PER'.")
    return list(labels)


def checked_allowed(allowed: Allowed, by_label: Tensor) -> Allowed:
    """On the device of a (labels,) tensor."""
    if not isinstance(allowed, tuple | list) or len(allowed) != 3:
        raise InputError(
            "allowed must be three boolean tensors, for the first label, the pairs and the last "
            "label, as allowed_transitions() gives."
        )
    start, transitions, end = allowed
    labels = len(by_label)
    require_shape("allowed.start", start, labels=labels)
    require_shape("allowed.transitions", transitions, **{"from": labels, "to": labels})
    require_shape("allowed.end", end, labels=labels)
    return Allowed(*(booleans("allowed", each, by_label.device) for each in allowed))


def first_forbidden(allowed: Allowed, tags: Tensor, kept: Tensor) -> str | None:
    """Words for the first step that is not allowed in (batch, n) tags, where -1 is unknown."""
    sentence, known = kept.nonzero()[:, 0], tags[kept]
    edge = sentence.new_full((1,), -1)
    is_first, is_last = sentence.diff(prepend=edge) != 0, sentence.diff(append=edge) != 0
    before = known.roll(1)
    faults = {
        "tag {1} at the start": is_first & ~allowed.start[known],
        "tag {1} after tag {0}": ~is_first & (before >= 0) & ~allowed.transitions[before, known],
        "tag {1} at the end": is_last & ~allowed.end[known],
    }
    for step, is_fault in faults.items():
        for place in (is_fault & (known >= 0)).nonzero()[:1, 0].tolist():
            return f"In sentence {int(sentence[place])}, " + step.format(
                int(before[place]), int(known[place])
            )
    return None
