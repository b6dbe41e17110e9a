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


def test_any_iterable_of_trees_is_taken():
    trees = [Tree.fromstring(A), Tree.fromstring(B)]
    for evalb in (False, True):
        assert score(iter(trees), (tree for tree in trees), evalb=evalb).matched == 4
    with pytest.raises(InputError, match="item 1 is a str"):
        score(trees, [A, B])


@pytest.mark.parametrize(
    ("test", "want"),
    [
        ("(TOP (S ((NP (NN a))) (VP (VB b))))", ("ok", 3, 4)),
        ("(TOP (S (NP (NN a)) (X) (VP (VB b))))", ("ok", 3, 3)),
        ("(NP (NN a)) (VP (VB b))", ("ok", 2, 2)),
        ("(TOP (S (NP (NN a)) (VP (VB b)))", ("error", 0, 0)),
        ("(TOP (S (NP a b)) (VP (VB b)))", ("error", 0, 0)),
        ("null", ("skip", 0, 0)),
        ("(TOP (. .))", ("skip", 0, 0)),
    ],
)
def test_evalb_mode_goes_on_past_odd_lines(score_texts, test, want):
    odd, last = score_texts(f"{A}\n{B}\n", f"{test}\n{B}\n", evalb=True).per_sentence
    assert ((odd.status, odd.matched, odd.test), last.matched) == (want, 1)


def test_evalb_mode_goes_on_past_a_bad_line_whatever_the_indents(score_texts):
    scores = score_texts(f"{A}\n" * 5, f"{A[:-1]}\n {A}\n" + f"{A}\n" * 3, evalb=True)
    assert (scores.error_sentences, scores.valid_sentences) == (1, 4)


def test_evalb_mode_reads_indented_trees_and_refuses_broken_ones(score_texts):
    assert score_texts(f"{INDENTED}\n\n{B}", f"{A}\n{B}", evalb=True).matched == 4
    with pytest.raises(InputError, match=r"gold:1: .*closing bracket"):
        score_texts(INDENTED[:-1], INDENTED[:-1], evalb=True)


def run_score(*arguments):
    app = typer.Typer()
    app.command()(score_command)
    return json.loads(CliRunner().invoke(app, [*map(str, arguments), "--json"]).stdout)


@pytest.mark.parametrize("root", ["ROOT", "VROOT"])
def test_evalb_mode_does_not_count_the_roots_given(tmp_path, root):
    (tmp_path / "trees").write_text(A.replace("TOP", root))
    both = [tmp_path / "trees"] * 2
    assert run_score(*both, "--evalb")["gold"] == 4
    assert run_score(*both, "--evalb", "--roots", root)["gold"] == 3


def test_a_parameter_file_like_collins_gives_the_real_figures(cases, files, tmp_path):
    deleted = "".join(
        f"DELETE_LABEL {label}\n" for label in ["TOP", "-NONE-", ",", ":", "``", "''", "."]
    )
    rest = "## a note\nCUTOFF_LEN 40\nDELETE_LABEL_FOR_LENGTH -NONE-\nEQ_LABEL ADVP PRT\n"
    (tmp_path / "prm").write_text(deleted + rest)
    have = run_score(*files, "--prm", tmp_path / "prm")
    expected = json.loads((cases / "evalb/expected.json").read_text())
    for totals, key in ((have, "total"), (have["cutoff"], "total_length_at_most_40")):
        assert {name: round(totals[name], 2) for name in expected[key]} == expected[key]


@pytest.mark.parametrize(
    ("prm", "want"),
    [
        ("EQ_WORD x y", ("ok", 1, 2, 3)),
        ("EQ_WORD y x\nLABELED 0", ("ok", 2, 2, 3)),
        ("EQ_WORD x y\nEQ_LABEL NP QP\nDELETE_LABEL S", ("ok", 1, 1, 3)),
        ("EQ_WORD x y\nDELETE_LABEL ''", ("error", 0, 0, 0)),
        ("EQ_WORD x y\nDELETE_LABEL ''\nQUOTE_LABEL ''\nQUOTE_LABEL POS", ("ok", 1, 2, 3)),
        ("LABELED 1", ("error", 0, 0, 0)),
    ],
)
def test_each_keyword_is_followed(score_texts, tmp_path, prm, want):
    (tmp_path / "prm").write_text(prm)
    gold, test = "(S (NP (N x) (POS ')) (V z))", "(S (QP (N y) ('' ')) (V z))"
    [row] = score_texts(gold, test, prm=tmp_path / "prm").per_sentence
    assert (row.status, row.matched, row.gold, row.words) == want


@pytest.mark.parametrize(
    ("prm", "error"),
    [("\nDELETE X", ":2: .*not a keyword"), ("EQ_LABEL A", "two values"), ("LABELED", "number")],
)
def test_a_bad_parameter_file_is_refused(score_texts, tmp_path, prm, error):
    (tmp_path / "prm").write_text(prm)
    with pytest.raises(InputError, match=error):
        score_texts(A, A, prm=tmp_path / "prm")
    with pytest.raises(InputError, match="put punctuation there"):
        score_texts(A, A, prm=tmp_path / "prm", conventions=Conventions(punctuation="X"))


def test_a_plain_parameter_file_serves_trees_in_utf_16(tmp_path, monkeypatch):
    (tmp_path / "prm").write_text("DELETE_LABEL TOP")
    (tmp_path / "trees").write_text(A, "utf-16")
    monkeypatch.setenv("PARSEGYM_ENCODING", "utf-16")
    assert score(tmp_path / "trees", tmp_path / "trees", prm=tmp_path / "prm").matched == 3
