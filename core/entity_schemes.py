"""How tags mark entities: IOB1, IOB2, IOE1, IOE2, and BIOES with its spellings BILOU and BMES."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from .errors import InputError

_ROLES = {"B": "B", "I": "I", "M": "I", "E": "E", "L": "E", "S": "S", "U": "S"}
_ROLE_FIRST = re.compile(r"(?P<role>[BIMELSU])(?:[-_](?P<kind>.+))?", re.IGNORECASE)
_ROLE_LAST = re.compile(r"(?:(?P<kind>.+)[-_])?(?P<role>[BIMELSU])", re.IGNORECASE)


class Mark(NamedTuple):
    role: str  # B, I, E, S, or O outside any entity
    kind: str | None = None


OUTSIDE = Mark("O")


def read_marks(tags: Iterable[str]) -> dict[str, Mark]:
    """What each tag means, as in B-PER or PER-B. Any other tag, such as <pad>, is outside."""
    distinct = set(tags)
    form = max(_ROLE_FIRST, _ROLE_LAST, key=lambda f: sum(bool(f.fullmatch(t)) for t in distinct))
    return {
        tag: Mark(_ROLES[match["role"].upper()], match["kind"] or "") if match else OUTSIDE
        for tag in distinct
        for match in [form.fullmatch(tag)]
    }


def continues(before: Mark, after: Mark) -> bool:
    return before.kind == after.kind and before.role in "BI" and after.role in "IE"


class Scheme(NamedTuple):
    """Which roles may be an entity's first and last, and which only beside one of its type."""

    name: str
    roles: str
    first: str
    last: str
    first_if_touching: str = ""
    last_if_touching: str = ""

    def opens(self, before: Mark, mark: Mark) -> bool:
        touching = self.first_if_touching if before.kind == mark.kind else ""
        return mark.role in "O" + self.first + touching

    def closes(self, mark: Mark, after: Mark) -> bool:
        touching = self.last_if_touching if after.kind == mark.kind else ""
        return mark.role in "O" + self.last + touching

    def allows(self, before: Mark, after: Mark) -> bool:
        """A sentence's edges count as OUTSIDE."""
        if continues(before, after):
            return True
        return self.closes(before, after) and self.opens(before, after)


SCHEMES = {
    scheme.name: scheme
    for scheme in (
        Scheme("IOB2", "BI", first="B", last="BI"),
        Scheme("IOB1", "BI", first="I", last="BI", first_if_touching="B"),
        Scheme("IOE2", "IE", first="IE", last="E"),
        Scheme("IOE1", "IE", first="IE", last="I", last_if_touching="E"),
        Scheme("BIOES", "BIES", first="BS", last="ES"),
    )
}
_SYNONYMS = {"BIO": "IOB2"} | dict.fromkeys(["IOBES", "BILOU", "BIOUL", "BMES", "BMEOS"], "BIOES")


def fitting_schemes(marks: dict[str, Mark]) -> list[Scheme]:
    """The schemes that have every role of some tags, commonest first."""
    roles = {mark.role for mark in marks.values()} - {"O"}
    return [scheme for scheme in SCHEMES.values() if roles <= set(scheme.roles)]


def named_scheme(name: str, marks: dict[str, Mark]) -> Scheme:
    """The scheme of that name, which must have the roles of these tags."""
    spelled = str(name).upper()
    if (scheme := SCHEMES.get(_SYNONYMS.get(spelled, spelled))) is None:
        names = ", ".join(sorted([*SCHEMES, *_SYNONYMS]))
        raise InputError(f"scheme is {name!r}, but must be one of {names}.")
    if foreign := [tag for tag, mark in marks.items() if mark.role not in "O" + scheme.roles]:
        raise InputError(f"The tag {min(foreign)!r} is no part of the scheme {spelled}.")
    return scheme


class AllowedTransitions(NamedTuple):
    start: np.ndarray  # bool (labels,)
    transitions: np.ndarray  # bool (from, to)
    end: np.ndarray  # bool (labels,)


def allowed_transitions(labels: Sequence[str], scheme: str | None = None) -> AllowedTransitions:
    """Which labels may begin a sentence, follow each other and end it.

    With no scheme it is read off the labels: B and I are IOB2, unless some type has no B.
    """
    marks = read_marks(labels)
    known = set(marks.values())
    if known <= {OUTSIDE}:
        raise InputError("None of the labels marks an entity, as B-PER or PER-B would.")
    if scheme is not None:
        rules = named_scheme(scheme, marks)
    elif (rules := fitting_schemes(marks)[0]).name == "IOB2" and any(
        mark.role == "I" and Mark("B", mark.kind) not in known for mark in known
    ):
        rules = SCHEMES["IOB1"]
    padded = [*(marks[label] for label in labels), OUTSIDE]
    table = np.array([[rules.allows(before, after) for after in padded] for before in padded])
    return AllowedTransitions(table[-1, :-1].copy(), table[:-1, :-1].copy(), table[:-1, -1].copy())
