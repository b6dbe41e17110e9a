import numpy as np
import pytest
import torch
from nltk import Tree
from stopped_runs import Stop, stopping_after

from parsegym import InputError, Parser
from parsegym.agents.scorers.neural.examples import IndexedSentences
from parsegym.agents.scorers.neural.settings import ScorerSettings
from parsegym.agents.training.neural import distillation, students
from parsegym.agents.training.neural.distillation import distill
from parsegym.cli import main
from parsegym.core import checkpoint
from parsegym.corpus.trees import load_treebank
from parsegym.eval import score

TEXT = [tree.leaves() for tree in load_treebank("sample:dev", max_length=12, limit=12)]


@pytest.fixture(autouse=True)
def tiny(monkeypatch):
    monkeypatch.setitem(distillation.SIZES, "small", ScorerSettings(32, 32, 1, 0.0, 32))
    monkeypatch.setattr(checkpoint, "REST", 0)


def trees_of(parser, sentences=TEXT):
    return [found.tree for found in parser.analyse(sentences)]


@pytest.mark.parametrize("kind", ["grammar", "network"])
def test_the_student_comes_to_agree_with_its_teacher(kind, sample_grammar, tmp_path):
    teacher = Parser.load(sample_grammar if kind == "grammar" else "english")
    distill(TEXT * 4, teacher, epochs=15).save(tmp_path / "student")
    assert score(trees_of(teacher), trees_of(Parser.load(tmp_path / "student"))).f1 > 85


def test_gold_trees_bring_their_own_labels(sample_grammar):
    gold = Tree.fromstring("(TOP (GREETING (HI hello) (NP (NN world))))")
    student = distill(TEXT * 2, sample_grammar, [gold] * 8, epochs=15)
    assert trees_of(student, [gold.leaves()]) == [gold]
    assert score(trees_of(Parser(sample_grammar)), trees_of(student)).f1 > 80


def test_a_run_resumes_in_either_stage_to_the_same_file(sample_grammar, tmp_path, monkeypatch):
    monkeypatch.setattr(students, "_CPU_BATCH_WORDS", 25)

    def run(calls=None, path=None, text=TEXT):
        progress, heard = stopping_after(calls)
        student = distill(text, sample_grammar, epochs=3, checkpoint=path, progress=progress)
        student.save(tmp_path / "student")
        return (tmp_path / "student").read_bytes(), len(heard)

    want, calls = run()
    for stop in (3, calls - 2):
        with pytest.raises(Stop):
            run(stop, path := tmp_path / f"{stop}")
        have, remaining = run(None, path)
        assert have == want and remaining < calls
    with pytest.raises(InputError, match="other data or settings"):
        run(None, path, TEXT[1:])


def test_the_command_counts_and_skips_empty_and_overlong_lines(sample_grammar, tmp_path, capsys):
    sample_grammar.save(teacher := tmp_path / "teacher")
    lines = [*map(" ".join, TEXT), "", " \t", "word " * 101]
    (text := tmp_path / "text").write_text("\r\n".join(lines))
    options = ["--teacher", str(teacher), "--epochs", "1", "--out", str(tmp_path / "student")]
    assert main(["distill", str(text), *options]) == 0
    assert "skipped 2 empty lines and 1 of over 100 words" in capsys.readouterr().err
    assert Parser.load(tmp_path / "student").priority.origin["model_labelled"] == len(TEXT)
    for more, complaint in (
        (["--size", "huge"], "choose from small, medium, large"),
        (["--device", "cuda:99"], "device 'cuda:99'"),
        (["--max-length", "1"], "text: the text has no sentence to label"),
    ):
        assert main(["distill", str(text), *options, *more]) == 2
        assert complaint in capsys.readouterr().err


def test_trees_are_not_taken_for_text(sample_grammar):
    with pytest.raises(InputError, match="holds trees"):
        distill(["(S (NP (NN rain)) (VP (VBD fell)))"], sample_grammar)


def test_the_vocabulary_keeps_the_most_frequent_forms_that_fit():
    sentences = IndexedSentences.of([["a"] * 9, ["b"] * 5, ["c"] * 4, ["d"]])
    assert students.frequent_vocabulary(sentences, 100).values[0] == ["a", "b", "c"]
    assert students.frequent_vocabulary(sentences, 11).values == [["a", "b"], *[[]] * 8]


def test_labels_come_back_in_the_order_of_the_sentences():
    teacher = Parser.load("english")
    targets = students.label(teacher, IndexedSentences.of(TEXT))
    ends = np.maximum.reduceat(targets.spans[:, 2], targets.offsets[:-1])
    assert ends.tolist() == [*map(len, TEXT)]
    assert ((targets.probabilities > 0.05) & (targets.probabilities < 0.95)).any()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_distils_and_parses_on_cuda():
    teacher = Parser.load("english", device="cuda")
    student = distill(TEXT * 4, teacher, epochs=15, device="cuda")
    assert score(trees_of(teacher), trees_of(student)).f1 > 85
    assert score(trees_of(teacher), trees_of(Parser.load("english"))).f1 > 95
