"""Every tree, text and tagged file under tests/cases gives its listed result."""

import json
from pathlib import Path

import pytest

from parsegym import InputError
from parsegym.corpus import read_tagged, read_text, read_trees

FOLDER = Path(__file__).parents[1] / "cases"
READERS = {"trees": read_trees, "tagged": read_tagged, "text": read_text}
CASES = [
    case
    for case in json.loads((FOLDER / "cases.json").read_text(encoding="utf-8"))
    if case["file"].split("/")[0] in READERS
]

MORE = json.loads((FOLDER / "more-cases.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    "case",
    [case for case in MORE if case["file"].split("/")[0] in READERS],
    ids=lambda c: c["file"],
)
def test_a_file_as_it_is_published_is_read_rightly(case):
    items = READERS[case["file"].split("/")[0]](FOLDER / case["file"])
    tagged = [item.pos() if hasattr(item, "pos") else item for item in items]
    assert [[word for word, _ in sentence] for sentence in tagged] == case["words"]
    assert "tags" not in case or [[tag for _, tag in row] for row in tagged] == case["tags"]


def expecting(outcome):
    return [pytest.param(case, id=case["file"]) for case in CASES if case["expect"] == outcome]


@pytest.mark.parametrize("case", expecting("error"))
def test_a_malformed_file_is_reported_at_its_line(case):
    path = FOLDER / case["file"]
    with pytest.raises(InputError) as caught:
        list(READERS[path.parent.name](path))
    assert str(caught.value).startswith(f"{path}:{case['line']}: ")


@pytest.mark.parametrize("case", expecting("ok"))
def test_an_awkward_file_is_read_rightly(case):
    path = FOLDER / case["file"]
    kind = path.parent.name
    items = list(READERS[kind](path))
    have = {"lines": len(items)}
    if kind == "text":
        have["words"] = [words for words in items if words]
    else:
        tagged = [tree.pos() for tree in items] if kind == "trees" else items
        have["words"] = [[word for word, _ in sentence] for sentence in tagged]
        have["tags"] = [[tag for _, tag in sentence] for sentence in tagged]
    if kind == "trees":
        assert {tree.label() for tree in items} == {"TOP"}
        have["labels"] = [
            sorted(node.label() for top in tree for node in top.subtrees() if node.height() > 2)
            for tree in items
        ]
    have["sentences"], have["tokens"] = len(have["words"]), sum(map(len, have["words"]))
    want = {key: case[key] for key in case.keys() - {"file", "kind", "expect", "policy", "why"}}
    assert {key: have[key] for key in want} == want
