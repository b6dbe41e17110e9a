import pytest
from nltk import Tree

from parsegym import InputError, Parser
from parsegym.cli import main
from parsegym.corpus import format_tree
from parsegym.eval import evaluate

TREES = """
( (S (NP-SBJ-1 (DT The) (NN dog)) (VP (VBD slept) (PP-LOC (IN in) (NP (DT the) (NN barn)))) (. .)))
( (S (NP-SBJ (PRP She)) (VP (VBD saw) (NP=2 (DT the) (NN dog)) (NP-TMP (NN today))) (. .)))
( (S (NP-SBJ (PRP He)) (VP (VBD was) (PP-LOC-PRD (IN in) (NP (DT the) (NN house)))) (. .)))
"""


def test_function_tags_are_learned_saved_and_not_scored(tmp_path):
    (tmp_path / "trees").write_text(TREES * 5)
    english = Parser.load()
    english.with_function_tags(tmp_path / "trees").save(tmp_path / "model")
    parser = Parser.load(tmp_path / "model").with_search("learned")
    first, second = parser.parse_text("The cat slept in the barn. It was in the house.")
    assert format_tree(first.tree) == (
        "(TOP (S (NP-SBJ (DT The) (NN cat)) (VP (VBD slept) "
        "(PP-LOC (IN in) (NP (DT the) (NN barn)))) (. .)))"
    )
    assert [(one.label, one.function_tags) for one in second.phrases[1:4]] == [
        ("NP", ("SBJ",)),
        ("VP", ()),
        ("PP", ("LOC", "PRD")),
    ]
    assert second.phrases[1].confidence > 0.5 and first.phrases[1].head_word == "cat"
    assert "NP-SBJ" in format_tree(parser.kbest(first.words, 2)[1].tree)
    assert evaluate(parser, "sample:dev").f1 == evaluate(english, "sample:dev").f1
    assert "-SBJ" not in format_tree(english.parse_one(first.words))


def test_training_keeps_them(tmp_path):
    trees, grammar, model = (str(tmp_path / name) for name in ("trees", "grammar", "model"))
    (tmp_path / "trees").write_text(TREES * 20)
    assert main(["grammar", trees, "--out", grammar]) == 0
    options = ["--out", model, "--epochs", "0"]
    assert main(["train", trees, "--model", grammar, *options, "--function-tags"]) == 0
    assert main(["train", trees, "--model", model, *options]) == 0
    assert format_tree(
        Parser.load(model).parse_one(["She", "saw", "the", "dog", "today", "."])
    ) == (
        "(TOP (S (NP-SBJ (PRP She)) (VP (VBD saw) (NP (DT the) (NN dog)) "
        "(NP-TMP (NN today))) (. .)))"
    )


def test_a_treebank_without_them_is_refused(sample_grammar):
    with pytest.raises(InputError, match="no phrase of the treebank has a function tag"):
        Parser(sample_grammar).with_function_tags([Tree.fromstring("(S (NP-1 (NN a)) (VB b))")])
