import json
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nltk.chunk import conlltags2tree
from nltk.tag import TaggerI, UnigramTagger
from scipy.special import softmax
from toy_tagging import SPELLINGS, spelled, words_of

from parsegym import InputError, tagging
from parsegym.corpus import read_tagged
from parsegym.tagging import CRFTagger, HMMTagger, entity_spans, evaluate_tagger, load_tagger
from parsegym.tagging.entities import marks_entities

FOLDER = Path(__file__).parents[1] / "cases"
CASES = json.loads((FOLDER / "more-cases.json").read_text(encoding="utf-8"))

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
    assert not any(map(marks_entities, [{"NN-S", "VB-S"}, {"B", "E", "N"}, {"A-B", "NN", "VB"}]))
    assert all(map(marks_entities, [set("BMES"), {"O", "B-X", "<pad>"}, {"O", "X-I"}]))


def test_f1_counts_whole_spans_over_the_corpus():
    gold = [[("a", "B-X"), ("b", "I-X"), ("c", "O")], [("d", "B-Y")], [("e", "B-X")]]
    guesses = {"a": "B-X", "b": "O", "c": "B-Y", "d": "B-Y", "e": "B-X"}
    scores = evaluate_tagger(UnigramTagger(model=guesses), gold)
    assert (scores.precision, scores.accuracy, scores.tokens) == (50, 60, 5)
    assert (scores.recall, scores.f1) == pytest.approx((200 / 3, 400 / 7))
    assert evaluate_tagger(UnigramTagger(model=dict.fromkeys("abcde", "O")), gold).f1 == 0


class Replay(TaggerI):
    def __init__(self, tagged):
        self.answers = {tuple(words_of([sentence])[0]): sentence for sentence in tagged}

    def tag(self, tokens):
        return self.answers[tuple(tokens)]


@pytest.mark.parametrize(
    "case", [c for c in CASES if c["file"].startswith("entities/")], ids=lambda case: case["file"]
)
def test_awkward_entity_files(case):
    tagger, gold = Replay(read_tagged(FOLDER / case["file"], 3)), FOLDER / case["file"]
    for strict, want in ((False, case), (True, case.get("strict", case))):
        scores = evaluate_tagger(tagger, read_tagged(gold, 2), strict=strict)
        have = scores.to_json()
        for name in ("matched", "gold", "predicted", "precision", "recall", "f1"):
            assert have[name] == pytest.approx(want[name], abs=0.005)
        assert np.sum([*scores.by_type.values()], axis=0)[:3].tolist() == [*scores.entities[:3]]


def test_scores_by_type():
    path = FOLDER / "entities/bioes.tsv"
    by_type = evaluate_tagger(Replay(read_tagged(path, 3)), read_tagged(path, 2)).by_type
    assert by_type["LOC"] == pytest.approx((2, 2, 3, 200 / 3, 100, 80))
    assert (by_type["ORG"][:3], by_type["PER"].f1) == ((0, 1, 1), 100)


def named(count, scheme, seed=0):
    """Sentences of names, some of them side by side, whose words tell only their type."""
    rng, sentences = np.random.default_rng(seed), []
    for _ in range(count):
        words, spans = [], []
        for kind in rng.choice(["X", "Y", "o"], 4):
            size = int(rng.integers(1, 4))
            spans += [(str(kind), len(words), len(words) + size)] if kind != "o" else []
            words += [f"{kind}{rng.integers(3)}" for _ in range(size)]
        sentences.append((list(zip(words, spelled(spans, len(words), scheme), strict=True)), spans))
    return [sentence for sentence, _ in sentences], [spans for _, spans in sentences]


def is_well_formed(tags, scheme):
    return spelled(entity_spans(tags), len(tags), scheme) == list(tags)


@pytest.mark.parametrize("scheme", SPELLINGS)
def test_every_scheme_is_read_and_recognized(scheme):
    corpus, entities = named(40, scheme)
    for sentence, spans in zip(corpus, entities, strict=True):
        tags = [tag for _, tag in sentence]
        assert entity_spans(iter(tags)) == entity_spans(tags, scheme) == set(spans)
    want = {"BILOU": "BIOES", "BMES": "BIOES"}.get(scheme, scheme)
    assert HMMTagger.train(corpus).scheme == want
    assert evaluate_tagger(Replay(corpus), corpus, strict=True).scheme == want


@pytest.mark.parametrize(
    ("scheme", "tags", "kept"),
    [
        ("IOB2", "I-X I-X B-X I-Y", [(2, 3)]),
        ("IOB1", "B-X O I-X B-X I-X", [(2, 3), (3, 5)]),
        ("BIOES", "B-X I-X O B-X B-X E-X E-X S-X", [(4, 6), (7, 8)]),
        ("BILOU", "U-X B-X U-X I-X L-X", [(0, 1), (2, 3)]),
        ("IOE2", "I-X O I-X E-X", [(2, 4)]),
    ],
)
def test_strict_reading_drops_just_the_broken_entities(scheme, tags, kept):
    assert entity_spans(tags.split(), scheme) == {("X", *span) for span in kept}


def local_network(corpus):
    crf = tagging.BiLSTMCRFTagger.train(corpus, width=4, hidden=4, characters=False, epochs=1)
    return crf.train_network(corpus, "cnn", local=True, epochs=1).with_decoder("local")


TRAINERS = {
    "order 0": lambda corpus: CRFTagger.train(corpus, order=0, epochs=1),
    "beam": lambda corpus: CRFTagger.train(corpus, budget=27, epochs=1).with_beam(0),
    "hmm": lambda corpus: HMMTagger.train(corpus).with_beam(0),
    "network": local_network,
}


@pytest.mark.parametrize("kind", TRAINERS)
def test_decoding_never_breaks_the_scheme(kind, tmp_path):
    TRAINERS[kind](named(60, "BIOES")[0]).save(tmp_path / "tagger")
    tagger, sentences = load_tagger(tmp_path / "tagger"), [[], *words_of(named(60, "BIOES", 1)[0])]
    kept, free = (
        [is_well_formed([tag for _, tag in s], "BIOES") for s in each.tag_sents(sentences)]
        for each in (tagger, tagger.with_scheme(None))
    )
    assert all(kept) and not all(free)


@pytest.mark.parametrize("settings", [{"order": 0}, {"order": 2}, {"budget": 20}])
def test_the_best_tagging_and_the_marginals_are_among_the_well_formed(settings):
    tagger = CRFTagger.train(named(20, "IOB2")[0], epochs=1, **settings)
    paths = [tags for tags in product(tagger.tags, repeat=3) if is_well_formed(tags, "IOB2")]
    for words in (["o1", "X1", "Y2"], ["Y0", "new", "X1"]):
        logs = [tagger.log_probability(zip(words, tags, strict=True)) for tags in paths]
        assert tagger.tag(words) == list(zip(words, paths[np.argmax(logs)], strict=True))
        want = np.tensordot(softmax(logs), np.array(paths)[..., None] == np.array(tagger.tags), 1)
        np.testing.assert_allclose(tagger.marginals([words])[0], want, atol=1e-5)


def test_data_that_follows_no_scheme_is_not_forced_into_one():
    assert HMMTagger.train([[("a", "B-X"), ("b", "O"), ("c", "B-X"), ("d", "E-X")]]).scheme is None


def test_schemes_that_cannot_apply_are_refused():
    nouns, pairs = [[("a", "NOUN")]], [[("a", "B-X"), ("b", "E-X")]]
    with pytest.raises(InputError, match="None of the labels"):
        HMMTagger.train(nouns).with_scheme("BIO")
    with pytest.raises(InputError, match="every sentence length"):
        HMMTagger.train(pairs).with_scheme("BIOES")
    with pytest.raises(InputError, match="'NOUN' mark none"):
        evaluate_tagger(Replay(nouns), nouns, strict=True)
    with pytest.raises(InputError, match="add strict"):
        evaluate_tagger(Replay(pairs), pairs, scheme="BIOES")
