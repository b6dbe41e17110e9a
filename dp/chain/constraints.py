"""Which labels may begin a sentence, follow each other and end it."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ...core import entity_schemes
from ...core.errors import InputError
from ..checks import booleans, require_shape


class Allowed(NamedTuple):
    start: Tensor  # (labels,)
    transitions: Tensor  # (from, to)
    end: Tensor  # (labels,)


def allowed_transitions(labels: Sequence[str], scheme: str | None = None) -> Allowed:
    """Booleans that keep a tagging within an entity scheme, for ``LinearChain`` and ``CRF``.

    Args:
        labels: the labels' names in order, such as ["O", "B-PER", "I-PER"].
        scheme: BIO (or IOB2), IOB1, IOE1, IOE2, BIOES, BILOU or BMES; by default it is read off
            the labels.
    """
    return Allowed(*map(torch.from_numpy, entity_schemes.allowed_transitions(labels, scheme)))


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
