import json

import pytest
from toy_tagging import english, write_columns
from typer.testing import CliRunner

from parsegym import InputError
from parsegym.cli.tagger import app
from parsegym.corpus import read_tagged
from parsegym.tagging import load_tagger


def run(*arguments, text=None):
    result = CliRunner().invoke(app, [*map(str, arguments)], text, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("taggers")
    train = write_columns(folder / "train.tsv", english(300))
    write_columns(folder / "test.tsv", english(20, seed=1))
    for kind, *options in (
        ["hmm", "--order", 1, "--transitions", "add-lambda(amount=0.5)"],
        ["crf"],
        ["vocrf", "--budget", 12, "--dev", folder / "test.tsv"],
        ["bilstm-crf", "--hidden", 16, "--epochs", 15, "--network", "cnn"],
    ):
        run("train", train, "--kind", kind, "--out", folder / kind, *options)
    return folder


@pytest.mark.parametrize("kind", ["hmm", "crf", "vocrf", "bilstm-crf"])
def test_train_then_evaluate(folder, kind):
    result = run("evaluate", folder / "test.tsv", "--model", folder / kind, "--json")
    scores = json.loads(result.stdout)
    assert scores["accuracy"] == 100 and scores["seconds"] > 0 and "f1" not in scores
    assert scores["tokens"] == sum(map(len, english(20, seed=1)))


def test_options_reach_the_model_and_its_record(folder):
    made = load_tagger(folder / "hmm").made
    assert (made["order"], made["corpus"]) == (1, "train.tsv")
    assert made["transitions"] == "add-lambda(amount=0.5)"
    assert load_tagger(folder / "vocrf").arcs <= 12


def test_tag_keeps_lines_aligned_in_every_layout(folder, tmp_path):
    text, model = "\ufeffthe can saw\r\n\r\nwalked", ["--model", folder / "crf"]
    assert run("tag", *model, text=text).stdout == "the/DET can/NOUN saw/VERB\n\nwalked/VERB\n"
    lines = run("tag", *model, "--json", "--beam", 5, text=text).stdout.splitlines()
    assert [json.loads(line)["tags"] for line in lines] == [["DET", "NOUN", "VERB"], [], ["VERB"]]
    run("tag", *model, "--format", "columns", "--out", tmp_path / "out.gz", text=text)
    want = [[("the", "DET"), ("can", "NOUN"), ("saw", "VERB")], [("walked", "VERB")]]
    assert list(read_tagged(tmp_path / "out.gz")) == want


def test_a_chosen_column_of_entities_is_scored_by_spans(tmp_path):
    (tmp_path / "ner").write_text("New B-LOC NNP\nYork E-LOC NNP\nsleeps O VBZ\n\n" * 5)
    run("train", tmp_path / "ner", "--column", 2, "--kind", "hmm", "--out", tmp_path / "tagger")
    evaluate = ["evaluate", tmp_path / "ner", "--model", tmp_path / "tagger"]
    assert "Entity F1       100.00" in run(*evaluate, "--column", 2).stdout
    assert "another --column" in run(*evaluate).stderr


def test_curve_sweeps_beams_and_decoders(folder, tmp_path):
    models = [folder / "hmm", folder / "bilstm-crf"]
    run("curve", folder / "test.tsv", "--model", *models, "--out", tmp_path)
    points = json.loads((tmp_path / "curve.json").read_text())["points"]
    accuracy = {(point["name"], point["setting"]): point["accuracy"] for point in points}
    assert accuracy["hmm", "exact"] == accuracy["bilstm-crf viterbi", ""] == 100
    assert {("hmm", "beam 3"), ("bilstm-crf warm-start", "10 steps")} < accuracy.keys()
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train train.tsv --out new --budget 40", "--budget is for --kind vocrf, not crf"),
        ("train train.tsv --out new --kind hmm --emissions kats", "Did you mean katz"),
        ("train train.tsv --out new --kind bilstm-crf --local gru", "cnn, bilstm or seq2seq"),
        ("train train.tsv --out train.tsv", "is an input"),
        ("train absent.tsv --out new", "absent.tsv: no such file"),
        ("evaluate test.tsv --model test.tsv", "not saved by parsegym"),
        ("evaluate test.tsv --model hmm --decoder network", "not a BiLSTM-CRF"),
        ("evaluate test.tsv --model bilstm-crf --beam 3", "takes --decoder"),
        ("evaluate test.tsv --model bilstm-crf --decoder local", "--local bilstm"),
    ],
)
def test_bad_input_names_its_cause(folder, monkeypatch, arguments, message):
    monkeypatch.chdir(folder)
    with pytest.raises(InputError, match=message):
        run(*arguments.split())
    assert not (folder / "new").exists()
