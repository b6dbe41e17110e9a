from itertools import product

import numpy as np
import pytest
from nltk.tag import TnT
from scipy.special import logsumexp
from toy_tagging import english, words_of

from parsegym import InputError
from parsegym.corpus import read_tagged
from parsegym.smoothing import END, START, UNKNOWN, Counts, parse_method
from parsegym.smoothing.language import METHODS
from parsegym.tagging import HMMTagger, evaluate_tagger

pytestmark = pytest.mark.filterwarnings("ignore::parsegym.smoothing.SmoothingWarning")


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("method", ["add-one", "kneser-ney", "katz(witten-bell)"])
def test_viterbi_and_forward_match_enumeration(order, method):
    corpus = english(12)
    tagger = HMMTagger.train(corpus, order=order, transitions=method, emissions=method)
    sequences = [[tag for _, tag in sentence] for sentence in corpus]
    step = parse_method(method).fit(
        Counts.from_sequences(sequences, order + 1, [*tagger.tags, END])
    )
    pairs = [((tag,), word) for sentence in corpus for word, tag in sentence]
    vocabulary = sorted({word for _, word in pairs})
    emit = parse_method(method).fit(Counts(pairs, [*vocabulary, UNKNOWN]))

    def joint(words, tags):
        padded = (START,) * order + tags + (END,)
        steps = (step(padded[i : i + order], padded[i + order]) for i in range(len(tags) + 1))
        emitted = (emit((tag,), word) for word, tag in zip(words, tags, strict=True))
        return sum(p.log() for p in (*steps, *emitted))

    rng = np.random.default_rng(0)
    for n in (0, 1, 2, 3, 4):
        words = rng.choice(vocabulary, n).tolist()
        scores = {tags: joint(words, tags) for tags in product(tagger.tags, repeat=n)}
        assert tagger.log_probability(words) == pytest.approx(logsumexp([*scores.values()]), 1e-5)
        for beam in (None, 100):
            best = tuple(tag for _, tag in tagger.with_beam(beam).tag(words))
            assert scores[best] == pytest.approx(max(scores.values()), 1e-5)


@pytest.mark.parametrize("method", [*sorted(METHODS.keys() - {"uniform", "mle"}), "mle(uniform)"])
def test_every_method_makes_a_tagger(method):
    tagger = HMMTagger.train(english(150), transitions=method, emissions=method, suffixes=method)
    assert evaluate_tagger(tagger, english(30, seed=1)).accuracy > 97
    assert len(tagger.tag(["never", "seen", "the", "the"])) == 4


def test_words_and_unknown_classes_share_each_tags_mass():
    emissions = HMMTagger.train(english(40))._tables["emissions"]
    np.testing.assert_allclose(np.exp(emissions).sum(axis=0), 1, rtol=1e-5)


def test_unknown_words_go_by_their_ending_or_another_case():
    corpus = [[pair] for sentence in english(12) for pair in sentence]  # no help from neighbours
    tagged = HMMTagger.train(corpus).tag_sents([["lotion"], ["talked"], ["furious"], ["THE"]])
    assert [tag for ((_, tag),) in tagged] == ["NOUN", "VERB", "ADJ", "DET"]


def test_an_impossible_word_does_not_spoil_its_sentence():
    tagger = HMMTagger.train(english(99), order=1, transitions="mle", emissions="mle")
    words = ["the", "zzz", "walked", "a", "dog"]
    assert [tag for _, tag in tagger.tag(words)] == ["DET", "NOUN", "VERB", "DET", "NOUN"]
    assert tagger.log_probability(words) == -np.inf


def test_a_narrow_beam_is_greedy():
    corpus = [[("a", "X"), ("b", "P")]] * 9 + [[("a", "Y"), ("c", "Q")]] * 6
    tagger = HMMTagger.train(corpus, transitions="add-lambda(amount=0.001)")
    assert tagger.tag(["a", "c"])[0] == ("a", "Y")
    assert tagger.with_beam(0).tag(["a", "c"])[0] == ("a", "X")


def test_bad_settings_are_refused():
    with pytest.raises(InputError, match="order is 3"):
        HMMTagger.train(english(3), order=3)
    with pytest.raises(InputError, match="beam is -1"):
        HMMTagger.train(english(3)).with_beam(-1)


def test_as_accurate_as_tnt(corpora):
    train, test = list(read_tagged("ud/sl:dev")), list(read_tagged("ud/sl:test"))[:300]
    peer, tagger = TnT(), HMMTagger.train(train)
    peer.train(train)
    assert tagger.accuracy(test) >= peer.accuracy(test)
    exact = tagger.with_beam(None).tag_sents(words_of(test))
    assert tagger.accuracy(exact) > 0.99
