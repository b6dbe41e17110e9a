"""What all kinds of tagger promise."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from nltk.tag import TaggerI
from toy_tagging import english, words_of

from parsegym import InputError, tagging
from parsegym.core import saving
from parsegym.tagging import CRFTagger, HMMTagger, load_tagger

RELEASED = Path(__file__).with_name("released")
ODD = [["the", "", "İ\ud800", "x" * 500, "\0", "a b", "😀"], [], ["can"], ["The", "lotion", "saw"]]


def small_bilstm_crf(corpus):
    tagger = tagging.BiLSTMCRFTagger.train(corpus, width=8, hidden=8, epochs=6, rate=0.03)
    return tagger.train_network(corpus, "cnn", epochs=1)


TRAINERS = {
    "hmm": HMMTagger.train,
    "crf": CRFTagger.train,
    "vocrf": lambda corpus: CRFTagger.train(corpus, budget=20),
    "bilstm-crf": small_bilstm_crf,
}


@pytest.fixture(scope="module", params=TRAINERS)
def tagger(request):
    return TRAINERS[request.param](english(200))


def test_is_an_nltk_tagger_that_learns(tagger):
    assert isinstance(tagger, TaggerI)
    assert tagger.accuracy(english(40, seed=1)) == 1


def test_a_sentence_is_tagged_alike_alone_and_in_any_batch(tagger):
    rng = np.random.default_rng(0)
    sentences = ODD + [rng.permutation(words).tolist() for words in words_of(english(20, seed=2))]
    tagged = tagger.tag_sents(iter(sentences))
    assert words_of(tagged) == sentences
    assert tagged == [tagger.tag(tuple(words)) for words in sentences]
    assert tagged[::-1] == tagger.tag_sents(sentences[::-1])
    assert tagger.tag_sents([]) == []


def test_marginals_are_distributions_that_favour_the_tags_given(tagger):
    sentences = [[], *words_of(english(5, seed=1)), []]
    for shares, tagged in zip(
        tagger.marginals(sentences), tagger.tag_sents(sentences), strict=True
    ):
        np.testing.assert_allclose(shares.sum(axis=1), 1)
        assert [tagger.tags[at] for at in shares.argmax(axis=1)] == [tag for _, tag in tagged]
    assert tagger.marginals([[]])[0].shape == (0, 4)


def test_any_iterable_serves(tagger):
    def lazily(sentences):
        return (iter(sentence) for sentence in sentences)

    gold = english(9, seed=1)
    assert tagger.accuracy(lazily(gold)) == 1
    assert tagging.evaluate_tagger(tagger, lazily(gold)).tokens == sum(map(len, gold))
    assert len(tagger.marginals(lazily(words_of(gold)))) == 9
    assert HMMTagger.train(lazily(gold)).made["sentences"] == 9


def test_threads_may_share_a_tagger(tagger):
    texts = [words_of(english(300, seed)) for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        assert [*pool.map(tagger.tag_sents, texts)] == [*map(tagger.tag_sents, texts)]


def test_a_very_long_sentence(tagger):
    sentence = [("the", "DET"), ("can", "NOUN"), ("walked", "VERB")] * 1000
    assert tagger.accuracy([sentence]) == 1


def test_what_is_not_a_list_of_words_is_refused(tagger):
    with pytest.raises(InputError, match="list of words"):
        tagger.tag("the dog")
    with pytest.raises(InputError, match="A word is a string"):
        tagger.tag([("the", "DET")])


def test_saves_and_loads(tagger, tmp_path):
    tagger.save(tmp_path / "first")
    loaded = load_tagger(tmp_path / "first")
    assert loaded.tag_sents(ODD) == tagger.tag_sents(ODD) and loaded.made == tagger.made
    loaded.save(tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


def test_every_damaged_array_is_refused(tagger, tmp_path):
    tagger.save(tmp_path / "whole")
    saved = saving._read(tmp_path / "whole")
    for name, array in saved.arrays.items():
        spoiled = [array[: len(array) // 2]] if name != "templates" else []
        if array.dtype.kind in "if":
            spoiled.append(np.full_like(array, 10**6 if array.dtype.kind == "i" else np.nan))
        for damaged in spoiled:
            saving.save(tmp_path / "bad", saved._replace(arrays=saved.arrays | {name: damaged}))
            with pytest.raises(InputError, match="damaged"):
                load_tagger(tmp_path / "bad")


@pytest.mark.parametrize("kind", TRAINERS)
def test_taggers_saved_by_the_first_release_still_work(kind):
    assert load_tagger(RELEASED / f"{kind}.tagger").accuracy(english(40, seed=1)) == 1


@pytest.mark.parametrize("kind", TRAINERS)
def test_tiny_and_bad_corpora(kind):
    assert TRAINERS[kind]([[], [("-LRB-", "X")]]).tag(["(", "b"]) == [("(", "X"), ("b", "X")]
    with pytest.raises(InputError, match="no tagged sentences"):
        TRAINERS[kind]([[]])
    with pytest.raises(InputError, match="not a \\(word, tag\\)"):
        TRAINERS[kind]([["to", "be"]])


@pytest.mark.parametrize("train", [HMMTagger.train, partial(CRFTagger.train, order=0)])
def test_as_many_tags_as_words_are_refused_before_their_table_is_built(train):
    with pytest.raises(InputError, match=r"With 40,000 tags .* past the limit of 8 GB"):
        train([[(f"w{number}", str(number))] for number in range(40_000)])


@pytest.mark.parametrize("kind", ["hmm", "crf"])
def test_typed_brackets_find_a_treebanks_escapes(kind):
    tagger = TRAINERS[kind]([[("-LRB-", "OPEN")], [("-RRB-", "CLOSE")]] * 20)
    assert tagger.tag_sents([["("], [")"]]) == [[("(", "OPEN")], [(")", "CLOSE")]]


def test_feature_taggers_do_without_torch():
    program = (
        "import sys; from parsegym.tagging import load_tagger;"
        "[load_tagger(path).tag(['a']) for path in sys.argv[1:]]; sys.exit('torch' in sys.modules)"
    )
    paths = [os.fspath(RELEASED / f"{kind}.tagger") for kind in ("hmm", "crf")]
    subprocess.run([sys.executable, "-c", program, *paths], check=True)
