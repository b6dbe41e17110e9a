import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from random_grammars import derivations, random_pcfg, random_sentences

from parsegym import Parser
from parsegym.corpus.brackets import phrases
from parsegym.corpus.trees import load_treebank
from parsegym.grammar import Grammar


def outcomes(parser, golds):
    """Each phrase's confidence, and whether it is right."""
    found = parser.analyse(tree.leaves() for tree in golds)
    return np.array(
        [
            (one.confidence, (one.label, one.start, one.end) in right)
            for analysis, right in zip(found, (set(phrases(tree)) for tree in golds), strict=True)
            for one in analysis.phrases
        ]
    ).T


def calibration_error(parser, golds):
    confidence, right = outcomes(parser, golds)
    return np.abs(np.bincount((10 * confidence).astype(int), confidence - right)).sum() / len(right)


@given(st.integers(0, 10_000))
def test_a_grammars_confidence_is_its_posterior(seed):
    pcfg = random_pcfg(seed, unary=False)
    sentences = random_sentences(seed, count=3, longest=4)
    for found in Parser(Grammar.from_nltk(pcfg)).analyse(sentences):
        every, weights = derivations(pcfg, found.words), Counter()
        for score, tree in every:
            weights.update(dict.fromkeys(phrases(tree), math.exp(score)))
        total = sum(math.exp(score) for score, _ in every)
        for one in found.phrases if every else ():
            want = weights[one.label, one.start, one.end] / total
            assert one.confidence == pytest.approx(want, abs=1e-4)


def test_calibration_corrects_a_grammar_that_is_too_sure(sample_grammar, corpora, tmp_path):
    golds = load_treebank("masc:dev", 12, 1200)
    plain = Parser(sample_grammar)
    plain.calibrated(iter(golds[::2])).save(tmp_path / "model")
    fitted = Parser.load(tmp_path / "model").with_search("ucs")
    assert calibration_error(fitted, golds[1::2]) < calibration_error(plain, golds[1::2]) / 3


def test_calibration_learns_that_a_treebank_disagrees(linear_parser, sample_dev):
    golds = [tree.copy(deep=True) for tree in sample_dev]
    for node in (node for tree in golds for node in tree.subtrees() if node.label() == "NP"):
        node.set_label("DP")
    before, right = outcomes(linear_parser, golds)
    fitted = linear_parser.calibrated(golds)
    assert before.mean() > right.mean() + 0.1
    assert outcomes(fitted, golds)[0].mean() == pytest.approx(right.mean(), abs=0.03)
    assert outcomes(linear_parser, golds)[0].tolist() == before.tolist()


def test_the_bundled_models_confidence_means_what_it_says(corpora):
    golds, english = load_treebank("masc:dev")[::5], Parser.load()
    confidence, right = outcomes(english, golds)
    assert calibration_error(english, golds) < 0.03
    assert right[confidence > 0.95].mean() > 0.93 and right[confidence < 0.5].mean() < 0.5


def test_scores_that_the_search_did_not_keep_are_the_same(linear_parser, sample_dev):
    sentences = [tree.leaves() for tree in sample_dev]
    kept = linear_parser.analyse(sentences)
    whole = [[(one.start, one.end, one.label) for one in found.phrases[:1]] for found in kept]
    again = linear_parser.analyse(sentences, brackets=whole)
    pairs = [(a.confidence, b.confidence) for a, b in zip(kept, again, strict=True) if a[0] == b[0]]
    assert len(pairs) > len(kept) / 2
    np.testing.assert_allclose(*zip(*pairs, strict=True), atol=1e-5)
