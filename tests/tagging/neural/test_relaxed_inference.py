from copy import deepcopy
from itertools import product

import numpy as np
import pytest
import torch
from toy_tagging import english, words_of

from parsegym import InputError
from parsegym.tagging import BiLSTMCRFTagger, load_tagger
from parsegym.tagging.neural.networks import ARCHITECTURES
from parsegym.tagging.neural.relaxed import Chain, cold_start, descend, log_shares, tailor

TEST = english(15, seed=1)
SHUFFLED = [np.random.default_rng(0).permutation(words).tolist() for words in words_of(TEST)]


@pytest.fixture(scope="module")
def tagger():
    corpus = english(200)
    tagger = BiLSTMCRFTagger.train(corpus, width=16, hidden=24, epochs=6, rate=0.01, dev=TEST)
    for architecture in ARCHITECTURES:
        tagger = tagger.train_network(corpus, architecture, epochs=6)
    return tagger.train_network(corpus, "cnn", local=True, epochs=4)


@pytest.fixture
def chain():
    torch.manual_seed(0)
    return Chain(torch.randn(2, 4, 3), torch.randn(3, 3), torch.tensor([4, 2]))


def test_the_relaxed_energy_is_the_expected_discrete_energy(chain):
    shares = torch.randn(2, 4, 3).softmax(-1)
    for b, n in enumerate(chain.lengths.tolist()):
        expected = 0
        for tags in product(range(3), repeat=n):
            energy = -sum(chain.emissions[b, t, tags[t]] for t in range(n))
            energy -= sum(chain.transitions[tags[t - 1], tags[t]] for t in range(1, n))
            one_hot = torch.eye(3)[[*tags, 1, 1][:4]].expand(2, 4, 3)
            torch.testing.assert_close(chain.energy(one_hot)[b], energy)
            expected += energy * torch.stack([shares[b, t, tags[t]] for t in range(n)]).prod()
        torch.testing.assert_close(chain.energy(shares)[b], expected)


def test_descent_and_tailoring_lower_the_energy_and_keep_the_network(chain):
    def energy(logits):
        return chain.energy(log_shares(logits).exp())

    assert (
        energy(descend(chain, cold_start(chain), 20, 0.5)) < energy(cold_start(chain)) - 1
    ).all()
    network, vectors = ARCHITECTURES["cnn"](5, 4, 3, 0.0), torch.randn(2, 4, 5)
    before = deepcopy(network.state_dict())
    tailored = energy(tailor(network, vectors, chain, 10, 0.05))
    assert (tailored < energy(network(vectors, chain.lengths)) - 0.1).all()
    torch.testing.assert_close(network.state_dict(), before, rtol=0, atol=0)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_networks_ignore_padding_with_or_without_gradients(architecture):
    torch.manual_seed(0)
    network, vectors = ARCHITECTURES[architecture](5, 4, 3, 0.0), torch.randn(2, 6, 5)
    together = network(vectors, torch.tensor([6, 3]))
    with torch.no_grad():
        torch.testing.assert_close(together[1, :3], network(vectors[1:, :3], torch.tensor([3]))[0])


def test_viterbi_has_the_lowest_energy_of_all_taggings(tagger):
    words = ["can", "a", "saw"]
    taggings = [list(zip(words, tags, strict=True)) for tags in product(tagger.tags, repeat=3)]
    assert tagger.tag(words) == taggings[tagger.energies(taggings).argmin()]


@pytest.mark.parametrize(
    ("name", "architecture"),
    [
        ("descent", None),
        *(("network", architecture) for architecture in ARCHITECTURES),
        ("local", "cnn"),
        ("tailored", "cnn"),
        ("warm-start", "bilstm"),
    ],
)
def test_every_decoder_tags_well_in_any_order_and_never_beats_viterbi(tagger, name, architecture):
    decoder = tagger.with_decoder(name, architecture=architecture)
    assert decoder.accuracy(TEST) > 0.95
    tagged = decoder.tag_sents(SHUFFLED)
    assert tagged[:5] == [decoder.tag(words) for words in SHUFFLED[4::-1]][::-1]
    assert (tagger.energies(tagged) >= tagger.energies(tagger.tag_sents(SHUFFLED)) - 1e-5).all()


@pytest.mark.parametrize("name", ["tailored", "warm-start"])
def test_zero_steps_give_the_networks_output(tagger, name):
    want = tagger.with_decoder("network").tag_sents(SHUFFLED)
    assert tagger.with_decoder(name, steps=0).tag_sents(SHUFFLED) == want


def test_a_network_can_learn_from_the_energy_alone(tagger):
    wrong = [[(word, "DET") for word, _ in sentence] for sentence in english(200)]
    taught = tagger.train_network(wrong, "cnn", cross_entropy=0, epochs=5)
    assert taught.with_decoder("network", architecture="cnn").accuracy(TEST) > 0.8


def test_networks_and_the_decoder_are_saved(tagger, tmp_path):
    chosen = tagger.with_decoder("warm-start", architecture="seq2seq", steps=1)
    chosen.save(tmp_path / "tagger")
    loaded = load_tagger(tmp_path / "tagger")
    assert loaded.networks == tagger.networks and loaded._decoder == chosen._decoder
    assert loaded.tag_sents(SHUFFLED) == chosen.tag_sents(SHUFFLED)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("beam", {}, "one of viterbi"),
        ("local", {"architecture": "bilstm"}, "--local bilstm"),
        ("network", {"architecture": "gru"}, "cnn, bilstm or seq2seq"),
        ("viterbi", {"steps": 3}, "takes no steps"),
        ("descent", {"rate": 0}, "rate is 0"),
    ],
)
def test_bad_decoders_are_refused(tagger, name, options, message):
    with pytest.raises(InputError, match=message):
        tagger.with_decoder(name, **options)


def test_training_is_seeded_and_leaves_torchs_generator_alone():
    state = torch.get_rng_state()
    plain = {"width": 4, "hidden": 4, "epochs": 1, "characters": False}
    first, second = (BiLSTMCRFTagger.train(TEST, **plain).energies(TEST) for _ in range(2))
    assert (first == second).all() and torch.equal(state, torch.get_rng_state())
