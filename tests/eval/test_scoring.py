import json

import pytest
import typer
from nltk import Tree
from typer.testing import CliRunner

from parsegym import InputError
from parsegym.cli.score import score as score_command
from parsegym.corpus import Conventions
from parsegym.eval import score

A = "(TOP (S (NP (NN a)) (VP (VB b))))"
B = "(TOP (NP (NN c) (NN d)))"
INDENTED = "( (S\n  (NP (NN a))\n\n  (VP (VB b))))"


@pytest.fixture
def files(cases):
    return cases / "evalb/gold.ptb", cases / "evalb/test.ptb"


@pytest.fixture
def score_texts(tmp_path):
    def score_texts(gold, test, **options):
        (tmp_path / "gold").write_text(gold)
        (tmp_path / "test").write_text(test)
        return score(tmp_path / "gold", tmp_path / "test", **options)

    return score_texts


def test_evalb_mode_gives_what_the_real_program_gave(cases, files):
    expected = json.loads((cases / "evalb/expected.json").read_text())
    scores = score(*files, evalb=True)
    for have, want in zip(scores.per_sentence, expected["sentences"], strict=True):
        assert have.place.endswith(f":{want.pop('line')}")
        what = want.pop("what")
        assert {key: getattr(have, key) for key in want} == want, what
    for key, limit in (("total", None), ("total_length_at_most_40", 40)):
        totals = score(*files, evalb=True, max_length=limit).to_dict()
        assert {name: round(totals[name], 2) for name in expected[key]} == expected[key]


def test_the_default_mode_charges_for_failures_and_ignores_roots(files):
    scores = score(*files)
    rows = [(row.status, row.matched, row.gold, row.test) for row in scores.per_sentence]
    assert rows[10:13] == [("ok", 3, 3, 3)] * 3
    assert rows[18:23] == [
        ("error", 0, 3, 0), ("ok", 2, 2, 2), ("error", 0, 3, 0), *[("skip", 0, 3, 0)] * 2
    ]  # fmt: skip
    assert scores.coverage == pytest.approx(100 * 20 / 24)
    assert scores.recall == pytest.approx(100 * 63 / 85)


@pytest.mark.parametrize(
    ("gold", "test", "statuses"),
    [
        (f"{INDENTED}\n\n{B}\n", f"\n{A}\n\n{B}\n\n", ["ok", "ok"]),
        (f"{INDENTED}\n\n{B}\n", f"\n{B}\n", ["skip", "ok"]),
        (f"{A}\n{B}\n", f"{A}\n\n\n\n", ["ok", "skip"]),
        (f"{A}\n\n{A}\n{B}\n", f"{A}\n\n\n{B}\n", ["ok", "skip", "ok"]),
        (f"{A}\n{A}\n{B}\n", f"\n{INDENTED}\n{B}\n", ["skip", "ok", "ok"]),
        (f"{A}\n( (-NONE- *))\n{B}\n", f"{A}\n\n{B}\n", ["ok", "ok"]),
        (f"{A}\n( (-NONE- *))\n{B}\n", f"{A}\n{B}\n", ["ok", "ok"]),
    ],
)
def test_parses_stay_with_their_gold_trees(score_texts, gold, test, statuses):
    assert [row.status for row in score_texts(gold, test).per_sentence] == statuses


@pytest.mark.parametrize("test", ["", f"{A}\n", f"{A}\n{B}\n{B}\n"])
def test_files_of_different_lengths_are_refused(score_texts, test):
    with pytest.raises(InputError, match=r"test: found \d parses for 2 gold trees"):
        score_texts(f"{A}\n{B}\n", test)


@pytest.mark.parametrize("evalb", [False, True])
def test_no_parse_at_all_scores_zero(score_texts, evalb):
    scores = score_texts(A, "(())", evalb=evalb)
    assert (scores.f1, scores.coverage, scores.complete_match) == (0, 0, 0)


def test_trees_can_be_given_as_objects():
    gold = [Tree.fromstring(A), Tree.fromstring(B)]
    scores = score(gold, [gold[0], None])
    assert (scores.matched, scores.gold, scores.test, scores.coverage) == (3, 4, 3, 50)


def test_other_languages_need_only_options(score_texts):
    gold, test = "(VROOT (S (V geh)) ($. !))", "(TOP (S (V geh) ($. !)))"
    assert score_texts(gold, test).f1 == 0
    assert (
        score_texts(gold, test, conventions=Conventions(roots="VROOT", punctuation="$.")).f1 == 100
    )


def test_the_command_prints_results_and_warns_apart(files):
    app = typer.Typer()
    app.command()(score_command)
    result = CliRunner().invoke(app, [*map(str, files), "--evalb", "--json"])
    printed = json.loads(result.stdout)
    assert [round(printed[key], 2) for key in ("f1", "matched", "gold", "test")] == [
        86.71,
        62,
        73,
        70,
    ]
    assert "test.ptb:19: the words differ" in result.stderr
    assert "81.29" in CliRunner().invoke(app, list(map(str, files))).stdout
