from itertools import product

import numpy as np
import pytest
import torch
from stopped_runs import Stop, stopping_after
from torch.testing import assert_close
from toy_tagging import english, words_of, write_columns

from parsegym import InputError
from parsegym.core import checkpoint, saving
from parsegym.tagging import NeuralHMMTagger, load_tagger
from parsegym.tagging.induced import model as neural_hmm
from parsegym.tagging.induced.settings import NeuralHMMSettings

TEXT, HELD_OUT = words_of(english(300)), words_of(english(60, seed=1))
SMALL = {"states": 32, "slots": 4, "width": 12, "epochs": 3}


@pytest.fixture(scope="module")
def tagger():
    return NeuralHMMTagger.train(TEXT, **SMALL)


def plain_log_likelihood(weights, symbols):
    """By softmaxes that autograd sees, and a sum over every path."""
    source, target, emitter, words = weights
    steps = (source[:, :-1] @ target[:, :-1].T).log_softmax(1)
    emitted = (emitter[:, :-2] @ words[:, :-2].T).log_softmax(1)
    paths = torch.tensor([*product(range(len(source)), repeat=len(symbols))])
    scores = emitter[:, -2].log_softmax(0)[paths[:, 0]] + emitted[paths, symbols].sum(1)
    return (scores + steps[paths[:, :-1], paths[:, 1:]].sum(1)).logsumexp(0)


@pytest.mark.parametrize("slots", [None, 4])
def test_likelihood_and_gradient_match_enumeration(slots, monkeypatch):
    monkeypatch.setattr(neural_hmm, "BLOCK", 12)
    model, symbols = neural_hmm.NeuralHMM(4, 5, 6), torch.tensor([3, 1, 3, 0])
    for seed, weights in enumerate(model.parameters()):
        weights.data.normal_(generator=torch.Generator().manual_seed(seed))
    copies = [weights.detach().clone().requires_grad_() for weights in model.parameters()]
    (want := plain_log_likelihood(copies, symbols)).backward()
    model.normalize()
    chain = model.chain(symbols[None], torch.tensor([4]), slots and model.sampler(0, slots))
    chain.log_partition().backward()
    model.normalize_gradients()
    assert_close([w.grad for w in model.parameters()], [w.grad for w in copies], atol=1e-4, rtol=0)
    have = model.log_likelihood(np.array([2, 0, *symbols, 0]), np.array([0, 2, 6, 7]), 2)
    assert have[1] == pytest.approx(want.item(), abs=1e-4)
    assert have[2] == pytest.approx(plain_log_likelihood(copies, symbols[3:]).item(), abs=1e-4)


def test_training_lowers_the_exact_perplexity(tagger):
    untrained = NeuralHMMTagger.train(TEXT, **SMALL | {"epochs": 1, "rate": 1e-9})
    assert tagger.perplexity(HELD_OUT) < 0.8 * untrained.perplexity(iter(HELD_OUT))
    assert tagger.log_probability(["the", "dog", "walked"]) > tagger.log_probability(["dog", "a"])


def test_a_few_tagged_sentences_name_the_states(tagger, tmp_path):
    assert {tag for _, tag in tagger.tag(["the", "Unheard", ""])} <= {*map(str, range(32))}
    tagger.with_tags(english(10, seed=2)).save(tmp_path / "named")
    named = load_tagger(tmp_path / "named")
    assert named.accuracy([[], *english(60, seed=1)]) > 0.85
    assert named.perplexity(HELD_OUT) == tagger.perplexity(HELD_OUT)
    np.testing.assert_allclose(named.marginals(HELD_OUT)[0].sum(axis=1), 1)
    saved = saving._read(tmp_path / "named")
    for name, array in saved.arrays.items():
        saving.save(tmp_path / "bad", saved._replace(arrays=saved.arrays | {name: array[1:]}))
        with pytest.raises(InputError, match="damaged"):
            load_tagger(tmp_path / "bad")


def test_a_resumed_run_ends_the_same(tagger, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "REST", 0)
    with pytest.raises(Stop):
        NeuralHMMTagger.train(
            TEXT, checkpoint=tmp_path / "c", progress=stopping_after(40)[0], **SMALL
        )
    progress, heard = stopping_after(None)
    resumed = NeuralHMMTagger.train(TEXT, checkpoint=tmp_path / "c", progress=progress, **SMALL)
    assert len(heard) < 20 and resumed.perplexity(HELD_OUT) == tagger.perplexity(HELD_OUT)


def test_what_cannot_fit_is_refused_before_the_text_is_read():
    most = NeuralHMMSettings(memory=16, inference="exact").most_states()
    assert NeuralHMMSettings(memory=16, inference="exact", states=most).batch_tokens() >= 64
    assert NeuralHMMSettings(memory=16).most_states() > 5 * most
    with pytest.raises(InputError, match=f"past the cap of 16 MB. At most {most} states"):
        NeuralHMMTagger.train("absent", memory=16, inference="exact", states=most + 1)
    with pytest.raises(InputError, match="no sentences"):
        NeuralHMMTagger.train([[]])


def test_a_tagged_file_gives_only_its_words(tagger, tmp_path):
    path = write_columns(tmp_path / "dev.tsv", english(60, seed=1))
    assert tagger.perplexity(path) == tagger.perplexity(HELD_OUT)


def test_a_text_of_one_word():
    assert NeuralHMMTagger.train([["a"]], states=1).tag(["b"]) == [("b", "0")]


def test_a_huge_sentence_is_tagged_in_pieces(tagger):
    words = [word for sentence in TEXT for word in sentence][: 1024 + 30]
    whole, rest = tagger.tag_sents([["the"], [], words, words[1024:]])[2:]
    assert [word for word, _ in whole] == words and len(words) > 1024 and whole[1024:] == rest
