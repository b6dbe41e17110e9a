import json
import os
import select
import threading

import pytest
from toy_tagging import english, words_of, write_columns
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


CONLLU = """# sent_id = 1
1-2\tthecan\t_\t_\t_\t_\t_\t_\t_\t_
1\tthe\tthe\t{}\tDT\t_\t2\tdet\t_\tSpaceAfter=No
2\tcan\tcan\t{}\tNN\t_\t3\tnsubj\t_\t_
2.1\tdid\tdo\tAUX\t_\t_\t_\t_\t3:aux\t_
3\tsaw\tsee\t{}\tVBD\t_\t0\troot\t_\t_


# the end
"""


@pytest.mark.parametrize(
    ("name", "options", "layout"),
    [
        ("a.conllu", "", CONLLU),
        ("a.txt", "", CONLLU),
        ("a.txt", "--column 2", "-DOCSTART- X\n\nthe {}\ncan {}\nsaw {}\n"),
        ("a.tsv", "--column 2", "the\t{}\tx\ty\ncan\t{}\t\t\nsaw\t{}\tz\t\n"),
        ("a.conll", "--column 2", "-DOCSTART- X X\n\nthe  {} O\ncan  {}   O \nsaw {} O\n"),
        (
            "a.dat",
            "--input columns --column 3 --word-column 2",
            "7\tthe\t{}\n8\tcan\t{}\n9\tsaw\t{}\n",
        ),
        ("a.csv", "--column pos", 'Word,POS,Note\nthe,{},"a,"" b"\n"can",{},c\nsaw,{},d\n,,\n'),
    ],
)
def test_only_the_chosen_column_changes(folder, tmp_path, name, options, layout):
    (tmp_path / name).write_bytes(layout.format(*"___").replace("\n", "\r\n").encode())
    result = run("tag", tmp_path / name, "--model", folder / "crf", *options.split())
    assert result.stdout == layout.format("DET", "NOUN", "VERB")


def test_a_column_file_gains_a_column(folder, tmp_path):
    model = ["--model", folder / "crf", "--input", "columns"]
    assert (
        run("tag", *model, text="the\ndog\n\nwalked").stdout
        == "the\tDET\ndog\tNOUN\n\nwalked\tVERB\n"
    )
    titles, row = run("tag", *model, "--marginals", text="word tag\nwalked X").stdout.splitlines()
    assert titles == "word tag predicted probability" and row.startswith("walked X VERB 0.9")
    for name in "ab":
        (tmp_path / name).write_text("walked")
    assert run("tag", tmp_path, *model).stdout == "walked\tVERB\n\nwalked\tVERB\n"


@pytest.mark.parametrize(
    ("name", "text", "want"),
    [
        (
            "a.csv",
            "sentence,word\n1,walked\n2,the\n,can\n",
            "sentence,word,predicted\n1,walked,VERB\n2,the,DET\n,can,NOUN\n",
        ),
        ("a.csv", "Word\nthe\n", "Word,predicted\nthe,DET\n"),
        ("a.tsv", "the\tx\ty\ndog\t\t\n", "the\tx\ty\tDET\ndog\t\t\tNOUN\n"),
    ],
)
def test_a_sheet_may_number_its_sentences_or_lack_cells(folder, tmp_path, name, text, want):
    (tmp_path / name).write_text(text)
    assert run("tag", tmp_path / name, "--model", folder / "crf").stdout == want


def test_columns_that_are_read_as_text_draw_a_warning(folder, caplog):
    run("tag", "--model", folder / "crf", text="the dog\n")
    assert not caplog.text
    run("tag", "--model", folder / "crf", text="the\tDET\n")
    assert "--input columns" in caplog.text


def test_marginals_in_every_layout(folder):
    tag, text = ["tag", "--model", folder / "crf", "--marginals"], "the can saw"
    want = load_tagger(folder / "crf").marginals([text.split()])[0].max(axis=1)
    shares = json.loads(run(*tag, "--json", text=text).stdout)["marginals"]
    assert [next(iter(each.values())) for each in shares] == pytest.approx(want, abs=1e-6)
    assert run(*tag, text=text).stdout.startswith(f"the/DET/{want[0]:.4f} can/")
    assert f"SpaceAfter=No|TagProb={want[0]:.4f}\n" in run(*tag, text=CONLLU.format(*"___")).stdout
    rows = run(*tag, "--format", "conllu", "--column", "xpos", text=text).stdout.split("\n")
    assert rows[2:] == [f"3\tsaw\t_\t_\tVERB\t_\t_\t_\t_\tTagProb={want[2]:.4f}", "", ""]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
@pytest.mark.parametrize("sentence", ["walked\n", "1\twalked" + "\t_" * 8 + "\n\n"])
def test_a_sentence_is_answered_while_the_pipe_is_open(folder, tmp_path, sentence):
    for name in ("in", "out"):
        os.mkfifo(tmp_path / name)
    arguments = ["tag", tmp_path / "in", "--model", folder / "crf", "--out", tmp_path / "out"]
    command = threading.Thread(target=run, args=arguments, daemon=True)
    command.start()
    answers = os.open(tmp_path / "out", os.O_RDONLY | os.O_NONBLOCK)
    with (tmp_path / "in").open("w") as pipe:
        for _ in range(2):
            print(sentence, end="", file=pipe, flush=True)
            assert select.select([answers], [], [], 120)[0] and b"VERB" in os.read(answers, 999)
    command.join()
    os.close(answers)


def test_induce_makes_a_tagger_from_plain_text(folder, tmp_path):
    (text := tmp_path / "text").write_text("\n".join(map(" ".join, words_of(english(200)))))
    options = ["--states", 32, "--slots", 4, "--width", 12, "--tags", folder / "test.tsv"]
    printed = run("induce", text, "--out", tmp_path / "hmm", "--dev", text, *options).stdout
    assert printed == f"Perplexity {load_tagger(tmp_path / 'hmm').perplexity(text):.2f}\n"
    scores = run("evaluate", folder / "train.tsv", "--model", tmp_path / "hmm", "--json").stdout
    assert json.loads(scores)["accuracy"] > 80


def test_a_chosen_column_of_entities_is_scored_by_spans(tmp_path):
    (tmp_path / "ner").write_text("New B-LOC NNP\nYork E-LOC NNP\nsleeps O VBZ\n\n" * 5)
    run("train", tmp_path / "ner", "--column", 2, "--kind", "hmm", "--out", tmp_path / "tagger")
    evaluate = ["evaluate", tmp_path / "ner", "--model", tmp_path / "tagger"]
    printed = run(*evaluate, "--column", 2, "--strict").stdout
    assert "Entity F1       100.00" in printed and "break BIOES" in printed
    assert "LOC 5 5 5 100.00 100.00 100.00" in " ".join(printed.split())
    assert json.loads(run(*evaluate, "--column", 2, "--json").stdout)["by_type"]["LOC"]["gold"] == 5
    tag = ["tag", "--model", tmp_path / "tagger"]
    assert run(*tag, text="York").stdout == "York/O\n"
    assert run(*tag, "--scheme", "none", text="York").stdout != "York/O\n"
    assert "another --column" in run(*evaluate).stderr
    assert run(*tag, text=2 * CONLLU.format(*"___")).stderr.count("not universal") == 1
    assert not run(*tag, "--column", "misc", text=CONLLU.format(*"___")).stderr
    (tmp_path / "ner").write_text("New B-LOC\nYork I-LOC\n")
    assert "follow IOB2" in run(*evaluate, "--scheme", "bioes").stderr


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
        ("tag train.tsv --model crf --column 1", "both word and tag"),
        ("tag train.tsv --model crf --column 4", "choose 1 to 3"),
        ("tag train.tsv --model crf --input conllu", "CoNLL-U has 10"),
        ("tag train.tsv --model crf --input text --word-column 2", "give --input columns"),
        ("tag train.tsv --model crf --json --column 2", "no choice"),
        ("tag train.tsv --model crf --scheme bio", "None of the labels"),
        ("induce train.tsv --out new --inference exact", "past the cap of 64 MB"),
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
