"""A limit is checked before the work that it guards. benchmarks/limits.py times the refusals."""

import pytest

from parsegym import InputError, Parser
from parsegym.agents.search.agenda import AgendaSearch
from parsegym.agents.search.cky import Cky
from parsegym.cli import main


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("grammar missing --splits 7", "at most 6"),
        ("tagger train missing --order 3", "0, 1 or 2"),
        ("tagger train missing --kind hmm --order 3", "1 or 2"),
        ("tagger train missing --kind vocrf --budget 2000001", "at most 2,000,000"),
        ("tagger induce missing --states 1000000", "past the cap"),
    ],
)
def test_a_setting_is_refused_before_any_data_is_read(command, cause, tmp_path, capfd):
    assert main([*command.split(), "--out", str(tmp_path / "out")]) == 2
    assert cause in capfd.readouterr().err


@pytest.mark.parametrize("search", ["cky", "ucs"])
def test_a_chart_too_large_for_several_trees_is_refused_before_parsing(
    search, sample_grammar, monkeypatch
):
    monkeypatch.setattr(Cky, "decode_axioms", lambda *_: pytest.fail("parsed"))
    monkeypatch.setattr(AgendaSearch, "decode", lambda *_: pytest.fail("parsed"))
    with pytest.raises(InputError, match="cells"):
        Parser(sample_grammar, search=search, max_length=5000).kbest(["the"] * 5000, 2)
