import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from random_networks import SENTENCES, random_network

from parsegym import InputError
from parsegym.agents.scorers.neural import words
from parsegym.agents.scorers.neural.scorer import NeuralScorer
from parsegym.core import saving


def by_boundary(scorer, sentences=SENTENCES):
    tables = scorer.tables(sentences)
    tags = tables.begin.copy()
    tags[np.cumsum([len(each) + 1 for each in sentences]) - 1] = 0  # no word begins there
    return np.hstack([tables.left, tables.right, tags])


@pytest.mark.parametrize("layers", [1, 3])
def test_eight_bits_give_what_floats_do_but_for_rounding(layers):
    network = random_network(layers=layers)
    have, want = by_boundary(network.quantized()), by_boundary(network)
    assert 0 < (have - want).std() < 0.04 * want.std()
    assert abs(have - want).max() < 0.3 * want.std()


def test_no_bit_depends_on_the_batch_or_on_other_threads():
    network = random_network().quantized()
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(lambda sentence: by_boundary(network, [sentence]), SENTENCES))
    assert np.array_equal(np.vstack(alone), by_boundary(network))


def test_it_is_the_same_once_saved_or_pickled(tmp_path):
    network = random_network().quantized()
    want = by_boundary(network)
    saving.save(tmp_path / "network", network.to_saved())
    loaded = saving.load(tmp_path / "network", {"neural": NeuralScorer.from_saved})
    for copy in (loaded, pickle.loads(pickle.dumps(network)), network.quantized()):
        assert np.array_equal(by_boundary(copy), want)


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("sides", lambda array: np.full_like(array, 127), "out of range"),
        ("sides", lambda array: array.astype(np.int32), "8-bit"),
        ("encoder.embedding.scale", lambda array: array[1:], "shape"),
        ("tagger.scale", lambda array: array * np.nan, "finite"),
    ],
)
def test_damaged_weights_are_refused(name, damage, cause):
    saved = random_network().quantized().to_saved()
    saved.arrays[name] = damage(saved.arrays[name])
    with pytest.raises(InputError, match=cause):
        NeuralScorer.from_saved(saved)


def test_it_runs_with_compiling_off(tmp_path):
    network, sentences = random_network().quantized(), SENTENCES[:3]
    (tmp_path / "in").write_bytes(pickle.dumps((network, sentences)))
    code = (
        "import numpy, pickle; network, sentences = pickle.load(open('in', 'rb')); "
        "numpy.save('out', network.tables(sentences).left)"
    )
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, check=True)
    want = network.tables(sentences).left
    assert (np.load(tmp_path / "out.npy") - want).std() < 0.01 * want.std()


def test_few_words_are_remembered_and_forgetting_changes_nothing(monkeypatch):
    known = [word for sentence in SENTENCES for word in sentence]
    want, _ = words.FeatureVocabulary.of(known).encode(SENTENCES)
    monkeypatch.setattr(words, "_REMEMBERED_WORDS", 7)
    vocabulary = words.FeatureVocabulary.of(known)
    assert np.array_equal(vocabulary.encode(SENTENCES)[0], want)
    assert len(vocabulary._rows) <= 7
