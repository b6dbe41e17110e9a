import pytest
from hypothesis import given
from hypothesis import strategies as st
from nltk.chunk import conlltags2tree
from nltk.tag import UnigramTagger

from parsegym.tagging import entity_spans, evaluate_tagger
from parsegym.tagging.scoring import marks_entities

bio = st.lists(st.sampled_from(["O", "B-PER", "I-PER", "B-creative-work", "I-creative-work"]))


def nltk_spans(tags):
    tree = conlltags2tree([(i, "", tag) for i, tag in enumerate(tags)], strict=False)
    return {(c.label(), c[0][0], c[-1][0] + 1) for c in tree if not isinstance(c, tuple)}


@given(bio)
def test_bio_agrees_with_nltk_even_when_ill_formed(tags):
    assert entity_spans(tags) == nltk_spans(tags)


@given(tags=bio, letters=st.sampled_from(["BIES", "BILU", "bies"]))
def test_bioes_gives_the_same_spans(tags, letters):
    begin, inner, last, single = letters
    respelled = ["O"] * len(tags)
    for kind, start, end in nltk_spans(tags):
        roles = single if end - start == 1 else begin + inner * (end - start - 2) + last
        respelled[start:end] = [f"{role}-{kind}" for role in roles]
    assert entity_spans(respelled) == nltk_spans(tags)


def test_broken_bioes_is_repaired():
    tags = ["E-X", "E-X", "B-X", "O", "S-X", "I-X", "E-Y"]
    want = {("X", 0, 1), ("X", 1, 2), ("X", 2, 3), ("X", 4, 5), ("X", 5, 6), ("Y", 6, 7)}
    assert entity_spans(tags) == want


def test_parts_of_speech_are_not_entities():
    assert marks_entities({"O", "B-PER"}) and marks_entities({"B", "I", "O"})
    assert not any(map(marks_entities, [{"O", "S", "L", "E"}, {"B-X", "NOUN"}, {"O"}, {"IN"}]))


def test_f1_counts_whole_spans_over_the_corpus():
    gold = [[("a", "B-X"), ("b", "I-X"), ("c", "O")], [("d", "B-Y")], [("e", "B-X")]]
    guesses = {"a": "B-X", "b": "O", "c": "B-Y", "d": "B-Y", "e": "B-X"}
    scores = evaluate_tagger(UnigramTagger(model=guesses), gold)
    assert (scores.precision, scores.accuracy, scores.tokens) == (50, 60, 5)
    assert (scores.recall, scores.f1) == pytest.approx((200 / 3, 400 / 7))
    assert evaluate_tagger(UnigramTagger(model=dict.fromkeys("abcde", "O")), gold).f1 == 0
