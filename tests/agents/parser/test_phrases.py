import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st
from nltk import Tree

from parsegym import InputError, Parser
from parsegym.agents import Analysis
from parsegym.agents.parser.confidence import Confidences

TEXT = '\ufeffThe old dog slept in the barn.\r\n\r\n🙂 She said "we didn\u2019t go".'


@pytest.fixture(scope="module")
def english():
    return Parser.load()


def test_phrases_point_into_the_text(english):
    first, second = english.parse_text(TEXT)
    assert [(one.label, one.text, one.head_word) for one in first.phrases] == [
        ("S", "The old dog slept in the barn.", "slept"),
        ("NP", "The old dog", "dog"),
        ("VP", "slept in the barn", "slept"),
        ("PP", "in the barn", "in"),
        ("NP", "the barn", "barn"),
    ]
    clause, subject, verb, *_ = first.phrases
    assert (subject.start, subject.end, subject.start_char, subject.end_char) == (0, 3, 1, 12)
    assert clause.parent is None and clause.children == [subject, verb] and verb.parent is clause
    assert subject.tree is first.tree[0][0] and subject.confidence > 0.9
    assert "didn\u2019t" in second.phrases[0].text and "n't" in second.words
    assert english.parse_text(" \n") == []
    with pytest.raises(InputError, match="takes a string"):
        english.parse_text(b"Rain")


PIECES = [*"\r\n\t .?()-'\"\u201c\u2019\xa0\u200b\u0301\ud800", "dog", " The ", "n't", "😀", "İß"]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=30).map("".join))
def test_offsets_are_right_for_any_text(english, text):
    def letters(typed):
        return [each for each in typed if each.isalnum()]

    analyses, position = english.parse_text(text), 0
    assert letters(text) == letters("".join(word for one in analyses for word in one.words))
    for analysis in analyses:
        for start, end in analysis.offsets:
            assert position <= start < end <= len(text)
            position = end
        for phrase in analysis.phrases:
            typed = text[phrase.start_char : phrase.end_char]
            assert typed == phrase.text == typed.strip()
            assert letters(typed) == letters("".join(phrase.tree.leaves()))


def test_an_analysis_is_still_a_tuple_of_five(english):
    (found,) = english.parse_text("Rain fell.")
    tree, status, *costs = found
    assert found._fields == ("tree", "status", "logprob", "pops", "pushes") == (*found._asdict(),)
    assert found == Analysis(tree, status, *costs) == (tree, "ok", *costs) and found[0] is tree
    assert repr(found).startswith("Analysis(tree=")
    plain = found._replace(tree=Tree.fromstring("(S (NP (NN a)) b)"))
    assert [(one.label, one.end, one.start_char, one.confidence) for one in plain.phrases] == [
        ("S", 2, None, None),
        ("NP", 1, None, None),
    ]


def test_a_pickled_analysis_has_its_phrases_but_not_the_model(english, sample_grammar):
    found = english.parse_text(TEXT)[1]
    twin = pickle.loads(pickled := pickle.dumps(found))
    assert len(pickled) < 10_000
    assert (twin, twin.phrases, twin.confidence) == (found, found.phrases, found.confidence)
    assert [one.confidence for one in twin.phrases] == [one.confidence for one in found.phrases]

    (found,) = Parser(sample_grammar).analyse([["Rain", "fell"]])
    with pytest.raises(InputError, match=r"Read `analysis\.confidence` first"):
        _ = pickle.loads(pickle.dumps(found)).confidence
    assert found.confidence == pickle.loads(pickle.dumps(found)).confidence


def test_confidence_is_not_worked_out_until_it_is_read(english, monkeypatch):
    monkeypatch.setattr(Confidences, "_work_out", None)
    phrase = english.parse_text(TEXT)[0].phrases[1]
    assert (phrase.end_char, phrase.head) == (12, 2)
    with pytest.raises(TypeError):
        _ = phrase.confidence


def test_a_parser_takes_its_own_head_rules(english):
    parser = Parser.load(english, heads={"NP": "left DT"}).with_search("learned", effort=1)
    assert [one.head_word for one in parser.parse_text(TEXT)[0].phrases[:2]] == ["The", "The"]
