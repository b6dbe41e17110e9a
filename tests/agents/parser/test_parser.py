import json
import pickle

import pytest
from nltk.parse import ParserI
from nltk.tag import DefaultTagger

from parsegym import InputError, Parser
from parsegym.agents import Priority
from parsegym.core.saving import BUNDLED
from parsegym.eval import evaluate


@pytest.fixture(scope="module")
def english():
    return Parser.load("english")


def test_the_bundled_model_parses(english):
    assert isinstance(english, ParserI)
    assert BUNDLED["english"].stat().st_size <= 25_000_000
    tree = english.parse_one(["The", "mice", "were", "fed", "twice", "."])
    want = (
        "(TOP (S (NP (DT The) (NNS mice)) (VP (VBD were) (VP (VBN fed) (ADVP (RB twice)))) (. .)))"
    )
    assert tree.pformat(margin=200) == want


def test_the_bundled_model_is_accurate_in_few_pops(english, corpora):
    found = evaluate(english, "craft:dev", max_length=40)
    assert found.f1 > 88.5  # the private labels of CRAFT count against it
    assert found.pops < 4 * found.words


def test_effort_buys_accuracy(english, corpora):
    low, usual, high = (
        evaluate(english.with_search("learned", effort=effort), "masc:dev", max_length=40).f1
        for effort in (-3, 0, 3)
    )
    assert low + 1 < usual < high


def test_commands_and_questions_get_plain_penn_trees(english, cases):
    outcomes = []
    for case in json.loads((cases / "more-cases.json").read_text("utf-8")):
        if "parses" in case:
            lines = (cases / case["file"]).read_text("utf-8").splitlines()
            assert not set(case["forbidden"]) & set(english.grammar().labels)
            analyses = english.analyse(map(str.split, lines))
            for found, want in zip(analyses, case["parses"], strict=True):
                spans = [[one.label, one.start, one.end] for one in found.phrases]
                tags = {str(k): tag for k, (_, tag) in enumerate(found.tree.pos())}
                has_spans = all(span in spans for span in want["must_have"])
                outcomes.append(has_spans and want["tags"].items() <= tags.items())
    assert len(outcomes) == 34 and sum(outcomes) >= 31


def test_effort_trades_pops_with_no_retraining(english):
    pops = [evaluate(english.with_search("learned", effort=e), "sample").pops for e in (-3, 0, 3)]
    assert pops[0] < pops[1] < pops[2]


def test_trees_draw_in_a_notebook(english):
    assert "<svg" in english.parse_one(["Rain", "fell"])._repr_svg_()


@pytest.mark.parametrize("search", ["learned", "cky", "span-cky", "hastar", "coarse-to-fine"])
def test_given_tags_are_kept(english, search):
    tagged = [("Time", "VB"), ("flies", "NNS"), (".", ".")]
    assert english.with_search(search).parse_one(tagged).pos() == tagged


def test_a_tagger_supplies_the_tags_that_are_not_given(linear_parser):
    parser = Parser.load(linear_parser, tagger=DefaultTagger("NN")).with_search("cky")
    assert parser.parse_one(["the", ("dog", "VB"), "ran"]).pos() == [
        ("the", "NN"),
        ("dog", "VB"),
        ("ran", "NN"),
    ]


def test_a_sentence_parses_the_same_in_any_batch(english, linear_parser, sample_dev):
    sentences = [tree.leaves() for tree in sample_dev]
    for parser in (english, linear_parser):
        assert parser.analyse(sentences) == [parser.analyse([words])[0] for words in sentences]


def test_the_length_limit_is_exact_and_stops_nothing(linear_parser):
    parser = Parser.load(linear_parser, max_length=4)
    sentences = [["Rain"] * n for n in (3, 4, 5, 0, 1)]
    found = parser.analyse(sentences)
    assert [each.status == "too_long" for each in found] == [False, False, True, False, False]
    assert [each.tree.leaves() if each.tree else [] for each in found] == sentences
    with pytest.raises(InputError, match="max_length is 0"):
        parser.max_length = 0


@pytest.mark.parametrize("word", ["the", ",", "of", "dog", "(", "and"])
def test_long_nonsense_stays_within_the_budget(english, word):
    (found,) = english.analyse([[word] * 300])
    assert found.tree.leaves() == [word] * 300
    passes = len(english.priority.scorer.levels)
    assert found.pops <= 300 * english.priority.budget * passes


def test_a_spent_budget_gives_a_fallback(sample_grammar):
    words = ["The", "old", "dog", "slept", "in", "the", "barn", "."]
    (found,) = Parser(sample_grammar, Priority({"inside": 1.0}, budget=1)).analyse([words])
    assert (found.status, found.pops, found.tree.leaves()) == ("fallback", 8, words)


def test_saved_and_pickled_parsers_parse_alike(linear_parser, sample_dev, tmp_path):
    sentences = [tree.leaves() for tree in sample_dev]
    linear_parser.save(tmp_path / "model")
    for twin in (Parser.load(tmp_path / "model"), pickle.loads(pickle.dumps(linear_parser))):
        assert twin.analyse(sentences) == linear_parser.analyse(sentences)


def test_a_priority_refuses_another_grammar(english, sample_grammar):
    with pytest.raises(InputError, match="other labels"):
        Parser(sample_grammar, english.priority)


def test_a_string_is_not_a_sentence(english):
    with pytest.raises(InputError, match="Split it first"):
        english.parse("Rain fell .")


def test_any_iterable_will_do(linear_parser):
    sentences, tags = [["Rain", "fell"], ["Go"]], [["NN", None], ["VB"]]
    want = linear_parser.analyse(sentences, tags, brackets=[[(0, 1)], []])
    brackets = map(iter, [[(0, 1)], []])
    assert linear_parser.analyse(map(iter, sentences), map(iter, tags), brackets=brackets) == want
    assert linear_parser.parse_one(iter(sentences[0])).leaves() == sentences[0]
    assert linear_parser.kbest(iter(sentences[0]), 2) == linear_parser.kbest(sentences[0], 2)


def test_a_tag_that_the_model_lacks_is_reported(english):
    with pytest.warns(UserWarning, match="has no tag 'NOUN', 'NP', so") as caught:
        (found,) = english.analyse([["Rain", "fell", "."]], [["NOUN", "NP", "."]])
    assert found.tags[1:] == ["VBD", "."] and caught[0].filename == __file__
