import pytest

from parsegym import InputError
from parsegym.corpus import HeadRules
from parsegym.corpus.heads import COLLINS


@pytest.mark.parametrize(
    "rule",
    [
        "S NP *VP .",
        "S-TPC NP-SBJ *VP=1",
        "VP *MD VP",
        "VP VBZ *VBN",
        "PP RB *IN NP",
        "SBAR *WHNP S",
        "NP DT JJ NN *NNS",
        "NP NP *POS",
        "NP *NP PP , NP",
        "NP DT *CD JJ",
        "NP DT *PRP ,",
        "NP *NN CC NN",
        "NP *NN , CC NN",
        "NP CC *NN",
        "S *S CC S",
        "FRAG NP *PP .",
        "UNHEARD `` *X Y",
        "UNHEARD *, .",
    ],
)
def test_collinss_rules(rule):
    label, *children = rule.split()
    assert children[COLLINS.head(label, [child.lstrip("*") for child in children])][0] == "*"


def test_a_file_of_rules(tmp_path):
    text = "\ufeff% ours\r\nX\tRIGHT-TO-LEFT A B\r\n\r\nY rightdis A B\r\nY left\r\n"
    (tmp_path / "rules").write_text(text, encoding="utf-8", newline="")
    rules = HeadRules.load(tmp_path / "rules")
    assert [rules.head(label, ["A", "A", "B", "C"]) for label in "XYZ"] == [1, 2, 0]
    assert [rules.head(label, ["C", "D"]) for label in "XY"] == [1, 0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("X left\nY up A", "rules:2: .*'up A'"), ("X", "rules:1"), ("% none", "no head rules")],
)
def test_a_bad_file_is_refused(tmp_path, text, cause):
    (tmp_path / "rules").write_text(text)
    with pytest.raises(InputError, match=cause):
        HeadRules.load(tmp_path / "rules")
