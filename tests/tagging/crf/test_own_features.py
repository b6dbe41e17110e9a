import numpy as np
import pytest
from toy_tagging import echoes, english

from parsegym import InputError
from parsegym.tagging import CRFTagger, FeatureCRFTagger, evaluate_tagger, load_tagger
from parsegym.tagging.crf.own_features import _flatten


def described(corpus):
    return [[({"word": word, "bias": 1.0}, tag) for word, tag in sentence] for sentence in corpus]


def test_features_are_named_and_valued_as_crfsuite_does():
    crfsuite = pytest.importorskip("pycrfsuite")
    tokens = [
        {"w": "a", "n": -2.5, "k": 3, "yes": True, "no": False},
        {"near": {"w": "b", "n": 0.5}, "list": ["x", "y"], "set": {"z"}},
        ["p", "q=1"],
    ]
    names, values, first = _flatten(tokens)
    for i, want in enumerate(crfsuite.ItemSequence(tokens).items()):
        span = slice(first[i], first[i + 1])
        have = dict(zip(names[span], values[span], strict=True))
        assert have == {name: value for name, value in want.items() if value}


def test_learns_saves_and_loads(tmp_path):
    FeatureCRFTagger.train(described(english(200)), dev=described(english(9))).save(tmp_path / "t")
    tagger = load_tagger(tmp_path / "t")
    assert evaluate_tagger(tagger, described(english(40, seed=1))).accuracy == 100
    tokens = [{"word": "the", "unseen": 9}, {}, ["word:walked"]]
    assert tagger.tag(tokens) == list(zip(tokens, ["DET", "NOUN", "VERB"], strict=True))


def test_names_that_join_alike_are_told_apart():
    tokens = [["a", "bc"], ["ab", "c"], ["abc", ""], ["abc\0"], ["\ud800"], ["("], ["-LRB-"]]
    corpus = [[(token, str(tag))] for tag, token in enumerate(tokens)]
    assert FeatureCRFTagger.train(corpus * 9).accuracy(corpus) == 1


def test_a_feature_s_value_counts():
    values = np.random.default_rng(0).normal(size=(200, 4))
    corpus = [[({"x": x}, "UP" if x > 0 else "DOWN") for x in row] for row in values]
    tagger = FeatureCRFTagger.train(corpus, order=0, dropout=0)
    ups = [each[0, 1] for each in tagger.marginals([[{"x": x}] for x in (-2, -0.2, 0.2, 2)])]
    assert ups[0] < 0.01 < ups[1] < 0.5 < ups[2] < 0.99 < ups[3]


def test_the_order_may_vary():
    tagger = FeatureCRFTagger.train(described(echoes(200)), budget=21, epochs=30)
    assert tagger.arcs <= 21 and tagger.accuracy(described(echoes(20, seed=1))) == 1


@pytest.mark.parametrize(
    ("token", "cause"),
    [
        ("word", "takes each word's features"),
        ({"x": float("nan")}, "'x' is nan"),
        ({"x": {"y": None}}, "'x:y' is None"),
        ([3], "name is a string"),
        ([["x"]], "name is a string"),
    ],
)
def test_bad_features_are_named(token, cause):
    with pytest.raises(InputError, match=cause):
        FeatureCRFTagger.train([[(token, "A")]])
    with pytest.raises(InputError, match=cause):
        FeatureCRFTagger.train([[(["x"], "A")]]).tag([token])


def test_crfsuite_s_settings_point_to_ours():
    with pytest.raises(InputError, match=r"c1 is CRFsuite's.*dropout"):
        FeatureCRFTagger.train([[(["x"], "A")]], c1=0.1, c2=0.1)


def test_a_tagger_of_words_points_to_this_one():
    with pytest.raises(InputError, match="use FeatureCRFTagger"):
        CRFTagger.train(english(5), epochs=1).tag([{"word": "the"}])
