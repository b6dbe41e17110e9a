import math
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from nltk import PCFG
from random_grammars import derivations, random_pcfg, random_sentences, tree_logprob

from parsegym import InputError, Parser
from parsegym.corpus import format_tree
from parsegym.corpus.brackets import match
from parsegym.corpus.trees import load_treebank
from parsegym.grammar import Grammar, induce


def texts(analyses):
    return [format_tree(each.tree) for each in analyses]


@given(st.integers(0, 10_000), st.sampled_from([1, 3, 20, 500]), st.sampled_from(["cky", "ucs"]))
def test_kbest_agrees_with_enumeration(seed, k, search):
    pcfg = random_pcfg(seed, unary=False)
    parser = Parser(Grammar.from_nltk(pcfg), search=search)
    for words in random_sentences(seed, count=3, longest=4):
        want = sorted((score for score, _ in derivations(pcfg, words)), reverse=True)[:k]
        found = parser.kbest(words, k)
        assert [each.logprob for each in found] == pytest.approx(want or [-math.inf], abs=1e-4)
        assert len(set(texts(found))) == len(found)
        assert found[0] == parser.analyse([words])[0]
        for each in found if want else ():
            assert tree_logprob(pcfg, each.tree) == pytest.approx(each.logprob)


@given(st.integers(0, 10_000))
def test_no_tree_is_missed_among_unary_cycles(seed):
    pcfg = random_pcfg(seed)
    parser = Parser(Grammar.from_nltk(pcfg))
    for words in random_sentences(seed, count=3, longest=3):
        found = parser.kbest(words, 30)
        if found[0].status == "ok":
            scores = [tree_logprob(pcfg, each.tree) for each in found]
            assert [each.logprob for each in found] == pytest.approx(scores)
            assert all(a >= b - 1e-4 for a, b in pairwise(scores))
            assert len(set(texts(found))) == len(found)
            least = scores[-1] + 1e-4 if len(found) == 30 else -math.inf
            better = {format_tree(tree) for p, tree in derivations(pcfg, words) if p > least}
            assert better <= set(texts(found))


def test_a_unary_cycle_gives_trees_without_end():
    grammar = Grammar.from_nltk(PCFG.fromstring("S -> A [0.5] | 'a' [0.5]\nA -> S [1.0]"))
    assert texts(Parser(grammar).kbest(["a"], 3)) == [
        "(S a)",
        "(S (A (S a)))",
        "(S (A (S (A (S a)))))",
    ]


def test_a_latent_grammar_gives_trees_and_not_derivations(sample_dev):
    parser = Parser(induce("sample:train", splits=1, jobs=1))
    for found in parser.kbest_sents((tree.leaves() for tree in sample_dev[:8]), 12):
        assert len(set(texts(found))) == 12
        assert all(a.logprob >= b.logprob - 1e-4 for a, b in pairwise(found))


def test_the_bundled_models_other_trees_hold_better_ones(corpora):
    golds = [tree for tree in load_treebank("masc:dev", 25)[::10] if len(tree.leaves()) > 8]
    english, sentences = Parser.load(), [tree.leaves() for tree in golds]
    lists = english.kbest_sents(sentences, 10)
    assert [found[0] for found in lists] == english.analyse(sentences)
    assert texts(english.kbest(sentences[3], 10)) == texts(lists[3])
    first = best = 0
    for found, gold in zip(lists, golds, strict=True):
        assert len(set(texts(found))) == 10
        assert all(each.words == gold.leaves() for each in found)
        shares = [each.confidence for each in found]
        assert shares == sorted(shares, reverse=True) and sum(shares) <= 1 + 1e-6
        f1 = [match(each.tree, gold).f1 for each in found]
        first, best = first + f1[0], best + max(f1)
    assert best > first + 0.01 * len(lists)


def test_given_tags_hold_in_every_tree():
    tagged = [("Time", "VB"), ("flies", "NNS"), (".", ".")]
    assert [each.tree.pos() for each in Parser.load().kbest(tagged, 4)] == [tagged] * 4


def test_unparsed_sentences_have_one_analysis(sample_grammar):
    lists = Parser(sample_grammar, max_length=2).kbest_sents([[], ["a", "b", "c"]], 5)
    assert [[each.status for each in found] for found in lists] == [["blank"], ["too_long"]]
    assert lists[1][0].confidence is None


@pytest.mark.parametrize("k", [0, -1, 2.5, True, 10**6])
def test_k_is_checked(sample_grammar, k):
    with pytest.raises(InputError, match="k is"):
        Parser(sample_grammar).kbest(["Rain"], k)


@pytest.mark.parametrize("search", ["beam", "coarse-to-fine", "max-rule"])
def test_other_searches_refuse(sample_grammar, search):
    parser = Parser(sample_grammar, search=search)
    with pytest.raises(InputError, match=f"'{search}' cannot give more than one tree"):
        parser.kbest(["Rain"], 2)
    with pytest.raises(InputError, match=f"'{search}' cannot obey brackets"):
        parser.analyse([["Rain"]], brackets=[[(0, 1)]])
