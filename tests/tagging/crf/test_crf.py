from itertools import product

import numpy as np
import pytest
from scipy.special import logsumexp
from toy_tagging import echoes, english

from parsegym import InputError
from parsegym.corpus import read_tagged
from parsegym.tagging import CRFTagger, evaluate_tagger
from parsegym.tagging.crf import features
from parsegym.tagging.data import Index, Text


def accuracy(**settings):
    tagger = CRFTagger.train(echoes(200), **settings)
    return evaluate_tagger(tagger, echoes(50, seed=1)).accuracy, tagger


def test_only_a_second_order_crf_sees_two_tags_back():
    assert accuracy(order=0)[0] < 95 and accuracy(order=1)[0] < 95
    assert accuracy(order=2)[0] == 100


@pytest.mark.parametrize("failure_arcs", [False, True])
@pytest.mark.parametrize("selection", [None, "lasso"])
def test_a_variable_order_crf_finds_the_histories_that_matter(failure_arcs, selection):
    reached, tagger = accuracy(budget=21, epochs=30, selection=selection, failure_arcs=failure_arcs)
    assert reached == 100 and tagger.arcs <= 21
    assert {("A", "GAP"), ("B", "GAP")} & set(tagger.histories)


@pytest.mark.parametrize("budget", [4, 7, 8, 20, 50])
def test_the_budget_is_met_and_used(budget):
    tagger = CRFTagger.train(english(200), budget=budget, epochs=1)
    assert tagger.arcs <= budget and len(tagger.histories) == budget // 4


def test_a_larger_penalty_leaves_fewer_states():
    sizes = [len(accuracy(penalty=penalty, epochs=1)[1].histories) for penalty in (0, 0.2, 100)]
    assert sizes[0] > sizes[1] > sizes[2] == 1


@pytest.mark.parametrize("settings", [{"order": 0}, {"order": 1}, {"order": 2}, {"budget": 24}])
def test_probabilities_sum_to_one_and_the_likeliest_is_chosen(settings):
    tagger = CRFTagger.train(english(60), epochs=1, **settings)
    words = ["saw", "unheard", "can"]
    taggings = [list(zip(words, tags, strict=True)) for tags in product(tagger.tags, repeat=3)]
    logs = [tagger.log_probability(tagging) for tagging in taggings]
    assert logsumexp(logs) == pytest.approx(0, abs=1e-5)
    assert tagger.tag(words) == taggings[np.argmax(logs)]
    by_failure_arcs = tagger.log_partition(words, failure_arcs=True)
    assert by_failure_arcs == pytest.approx(tagger.log_partition(words), abs=1e-5)


@pytest.mark.parametrize("name", ["rich", "basic"])
def test_scores_by_word_equal_the_sum_of_each_tokens_features(name):
    tagger = CRFTagger.train(english(60), features=name, epochs=2)
    text = Text.of([["the", "Famous", "lotion", "can"], [], ["saw"], ["a", "dog", "İ", "saw"]])
    words = Index(["", *text.words])
    templates, keys, weights = tagger._features
    found = np.empty((len(templates), len(text.words)), np.uint64)
    hashes = features.describe(words.items)
    features.token_keys(templates, hashes, words.known(text.words), text.offsets, found)
    want = [weights[np.isin(keys, column)].sum(axis=0) for column in found.T]
    np.testing.assert_allclose(tagger._emissions(text), want, atol=1e-5)


def test_words_share_just_the_attributes_that_they_should():
    def shared(first, second):
        a, b = features.describe([first, second])
        return set(np.flatnonzero((a == b) & (a != 0)).tolist()) - {features.BIAS}

    prefixes, suffixes = (range(start, start + 5) for start in (features.PREFIX, features.SUFFIX))
    assert shared("Ärger", "ärger") == {features.LOWER, *prefixes, *suffixes}
    assert shared("walked", "kicked") == {features.SHAPE, features.FLAGS, *suffixes[:3]}
    assert shared("A-1", "22-Bc") == set()


def test_a_seed_fixes_the_model():
    first, same, other = (CRFTagger.train(english(40), seed=seed)._strings for seed in (1, 1, 2))
    assert (first == same).all() and (first != other).any()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"order": 3}, "order is 3"),
        ({"budget": 3}, "from 4, one arc for each tag"),
        ({"budget": 40, "penalty": 1}, "left out when there is a budget"),
        ({"selection": "lasso"}, "given with a budget"),
        ({"dropout": 1}, "dropout is 1"),
        ({"features": "all"}, "rich or basic"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        CRFTagger.train(english(9), **settings)


def test_too_many_arcs_are_refused_at_once():
    with pytest.raises(InputError, match="27,000,000 arcs"):
        CRFTagger.train([[("w", str(tag))] for tag in range(300)], order=2)


def test_learns_real_tags(corpora):
    tagger = CRFTagger.train("twitter-pos:train", dev="twitter-pos:dev", epochs=4)
    assert tagger.accuracy(list(read_tagged("twitter-pos:dev"))) > 0.85
    assert tagger.made["corpus"] == "twitter-pos:train"
