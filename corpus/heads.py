"""Which child of a phrase is its head."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from ..core import InputError
from ..core.saving import StrPath
from .conventions import PENN
from .lines import name_of, read_settings
from .penn import bare_label

# For each label, its rules: a direction and then labels, with spaces between.
HeadTable = Mapping[str, str | Iterable[str]]

_DIRECTIONS = {name: name for name in ("left", "right", "leftdis", "rightdis")}
_DIRECTIONS |= {"left-to-right": "left", "right-to-left": "right"}

_NOUN = [
    "rightdis NN NNP NNPS NNS NX NML POS JJR",
    "left NP",
    "rightdis $ ADJP PRN",
    "right CD",
    "rightdis JJ JJS RB QP",
]
# Collins (1999), appendix A. NML and NX, which it lacks, are like NP.
_COLLINS = {
    "ADJP": "left NNS QP NN $ ADVP JJ VBN VBG ADJP JJR NP JJS DT FW RBR RBS SBAR RB",
    "ADVP": "right RB RBR RBS FW ADVP TO CD JJR JJ IN NP JJS NN",
    "CONJP": "right CC RB IN",
    "FRAG": "right",
    "INTJ": "left",
    "LST": "right LS :",
    "NAC": "left NN NNS NNP NNPS NP NAC EX $ CD QP PRP VBG JJ JJS JJR ADJP FW",
    "NML": _NOUN,
    "NP": _NOUN,
    "NX": _NOUN,
    "PP": "right IN TO VBG VBN RP FW",
    "PRN": "left",
    "PRT": "right RP",
    "QP": "left $ IN NNS NN JJ RB DT CD NCD QP JJR JJS",
    "RRC": "right VP NP ADVP ADJP PP",
    "S": "left TO IN VP S SBAR ADJP UCP NP",
    "SBAR": "left WHNP WHPP WHADVP WHADJP IN DT S SQ SINV SBAR FRAG",
    "SBARQ": "left SQ S SINV SBARQ FRAG",
    "SINV": "left VBZ VBD VBP VB MD VP S SINV ADJP NP",
    "SQ": "left VBZ VBD VBP VB MD VP SQ",
    "UCP": "right",
    "VP": "left TO VBD VBN MD VBZ VB VBG VBP VP ADJP NN NNS NP",
    "WHADJP": "left CC WRB JJ ADJP",
    "WHADVP": "right CC WRB",
    "WHNP": "left WDT WP WP$ WHADJP WHPP WHNP",
    "WHPP": "right IN TO FW",
}
_PUNCTUATION = (*PENN.punctuation, "-LRB-", "-RRB-", "HYPH", "NFP")


class HeadRules:
    """A table of head rules, such as `{"NP": ["rightdis NN NNS", "left NP"]}`.

    A label's rules are tried in turn. `left` and `right` look from that side for the first of their
    labels, then for the second, and so on. `leftdis` and `rightdis` take the nearest child with any
    of them. Failing all, the head is the first child from the last rule's side, or from the left,
    that is not punctuation.

    Args:
        conjunctions: where the head comes after one of these, the conjunct before it is the head.
        punctuation: the tags to pass over.
    """

    def __init__(
        self,
        table: HeadTable,
        *,
        conjunctions: Collection[str] = (),
        punctuation: Collection[str] = _PUNCTUATION,
    ) -> None:
        self._conjunctions, self._punctuation = _labels(conjunctions), _labels(punctuation)
        self._rules = {
            label: [_rule(label, rule) for rule in ([rules] if isinstance(rules, str) else rules)]
            for label, rules in table.items()
        }

    @classmethod
    def load(cls, path: StrPath) -> "HeadRules":
        """Read a rule a line: a label, a direction and labels. `%` begins a line of comment."""
        table: dict[str, list[str]] = {}
        for number, line in read_settings(path):
            label, *rule = line.split() or ["%"]
            if not label.startswith("%"):
                try:
                    _rule(label, " ".join(rule))
                except InputError as error:
                    raise InputError(error.cause, name_of(path), number) from None
                table.setdefault(label, []).append(" ".join(rule))
        if not table:
            raise InputError("holds no head rules", name_of(path))
        return cls(table)

    def head(self, label: str, children: Sequence[str]) -> int:
        """Which of the children, given by their labels, is the head of a phrase."""
        if len(children) == 1:
            return 0
        index = self._by_table(label, children)
        before = [k for k in range(index) if children[k] not in self._punctuation]
        is_conjunct = len(before) > 1 and children[before[-1]] in self._conjunctions
        return before[-2] if is_conjunct else index

    def _by_table(self, label: str, children: Sequence[str]) -> int:
        if label not in self._rules:  # the grammar's labels may hold function tags
            label = bare_label(label)
        bare = [*map(bare_label, children)]
        order = forwards = range(len(children))
        for is_from_right, choices in self._rules.get(label, ()):
            order = forwards[::-1] if is_from_right else forwards
            present = {*children, *bare}
            for wanted in choices:
                if not wanted.isdisjoint(present):
                    return next(k for k in order if children[k] in wanted or bare[k] in wanted)
        return next((k for k in order if children[k] not in self._punctuation), order[0])


def _labels(given: Collection[str]) -> frozenset[str]:
    return frozenset(given.split() if isinstance(given, str) else given)


def _rule(label: str, rule: str) -> tuple[bool, list[frozenset[str]]]:
    """Whether it looks from the right, and the sets of labels that it looks for in turn."""
    name, *labels = (rule.split() if isinstance(rule, str) else None) or [""]
    if (direction := _DIRECTIONS.get(name.lower())) is None:
        raise InputError(
            f"the head rule for {label!r} is {rule!r}, but must be text that begins with left, "
            "right, leftdis or rightdis"
        )
    groups = [labels] if direction.endswith("dis") else [[each] for each in labels]
    return direction.startswith("right"), [*map(frozenset, groups)]


COLLINS = HeadRules(_COLLINS, conjunctions="CC CONJP")
