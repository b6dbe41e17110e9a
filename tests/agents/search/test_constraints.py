import math
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nltk import Tree
from random_grammars import derivations, random_pcfg, random_sentences

from parsegym import InputError, Parser
from parsegym.agents import Decoded, register_search
from parsegym.agents.search.registry import SEARCHES
from parsegym.grammar import Grammar

WORDS = ["She", "saw", "the", "man", "with", "a", "telescope", "."]


@pytest.fixture(scope="module")
def english():
    return Parser.load()


def spans(tree, start=0):
    """Each node's start, end and label."""
    found = {(start, start + len(tree.leaves()), tree.label())}
    for child in tree:
        if isinstance(child, Tree):
            found |= spans(child, start)
            start += len(child.leaves())
    return found


def obeys(tree, brackets):
    held = spans(tree)
    held |= {(start, end, None) for start, end, _ in held}
    return held >= set(brackets)


@given(st.integers(0, 10_000), st.sampled_from(["cky", "ucs", "astar"]))
def test_exact_searches_find_the_best_tree_that_obeys(seed, search):
    pcfg, rng = random_pcfg(seed), random.Random(seed)
    grammar = Grammar.from_nltk(pcfg)
    parser, phrases = Parser(grammar, search=search), grammar.labels[: grammar.phrase_count]
    for words in random_sentences(seed, count=4, longest=3):
        start = rng.randrange(len(words))
        end = rng.randint(start + 1, len(words))
        brackets = [(start, end, rng.choice(phrases + [None] * 2 * (end > start + 1)))]
        want = max(
            (p for p, t in derivations(pcfg, words) if obeys(t, brackets)), default=-math.inf
        )
        (found,) = parser.analyse([words], brackets=[brackets])
        assert obeys(found.tree, brackets) and found.tree.leaves() == words
        # Enumeration leaves out chains that repeat a symbol, which a required label may call for.
        repeats = any(
            lower.label() == upper.label() and lower.leaves() == upper.leaves()
            for upper in found.tree.subtrees()
            for lower in [*upper.subtrees()][1:]
        )
        assert found.logprob == pytest.approx(want) or (repeats and found.logprob > want)


@pytest.mark.parametrize("search", ["learned", "fom", "cky"])
def test_brackets_decide_an_attachment(english, search):
    low, high = [(2, 7, "NP")], [(2, 4), (1, 7, "VP"), ("PP", 4, 7)]
    found = english.with_search(search).analyse([WORDS] * 3, brackets=[low, high, None])
    assert obeys(found[0].tree, low)
    assert obeys(found[1].tree, [(2, 4, None), (1, 7, "VP"), (4, 7, "PP")])
    assert found[2] == english.with_search(search).analyse([WORDS])[0]
    assert {each.status for each in found} == {"ok"}
    assert all(0 < phrase.confidence < 1 for phrase in found[0].phrases)


@pytest.mark.parametrize("search", ["learned", "ucs", "cky"])
def test_knowing_brackets_saves_work(linear_parser, sample_dev, search):
    parser, sentences = linear_parser.with_search(search), [tree.leaves() for tree in sample_dev]
    free = parser.analyse(sentences)
    brackets = [[(one.start, one.end, one.label) for one in each.phrases] for each in free]
    bound = parser.analyse(sentences, brackets=brackets)
    assert all(obeys(each.tree, own) for each, own in zip(bound, brackets, strict=True))
    assert sum(each.pops for each in bound) < sum(each.pops for each in free)
    assert sum(each.pushes for each in bound) < sum(each.pushes for each in free)


@given(st.integers(0, 10_000), st.sampled_from([3, 500]))
def test_any_brackets_are_obeyed_however_unlikely(english, seed, max_length):
    rng, brackets = random.Random(seed), []
    for _ in range(6):
        i, j = sorted(rng.sample(range(len(WORDS) + 1), 2))
        if not any(a < i < b < j or i < a < j < b for a, b, _ in brackets):
            brackets.append((i, j, rng.choice([None, "NP", "VP", "WHPP", "SQ"])))
    (found,) = Parser.load(english, max_length=max_length).analyse([WORDS], brackets=[brackets])
    held = {(one.start, one.end, label) for one in found.phrases for label in (one.label, None)}
    assert held >= set(brackets) and found.words == WORDS


def test_a_bracket_may_name_a_tag_or_the_root(english):
    (found,) = english.analyse([WORDS], brackets=[np.array([[2, 4]])])
    assert obeys(found.tree, [(2, 4, "NP")])
    (found,) = english.analyse([WORDS], brackets=[[(1, 2, "NN"), (0, 8, "TOP")]])
    assert found.tags[1] == "NN"


@pytest.mark.parametrize(
    ("brackets", "cause"),
    [
        ([[(0, 3), (2, 5, "NP")]], r"\(0, 3\) and \(2, 5, 'NP'\) of sentence 1 cross"),
        ([[(0, 6), (1, 2), (4, 7)]], r"\(0, 6\) and \(4, 7\) of sentence 1 cross"),
        ([[(3, 9)]], r"\(3, 9\) of sentence 1 lies outside its 8 words"),
        ([[(-1, 2)]], r"\(-1, 2\) of sentence 1 lies outside"),
        ([[(2, 2)]], r"\(2, 2\) of sentence 1 holds no word"),
        ([[(0, 2, "NOUN")]], "'NOUN'.* a label that the model lacks"),
        ([[(0, 2, "@NP")]], "a label that the model lacks"),
        ([[(0, 2, "NN")]], "must hold one word"),
        ([[(0, 1, "NN"), (0, 1, "VB")]], "was given another"),
        ([[(0, 2, "TOP")]], "must hold the whole sentence"),
        ([[(0, 2.0)]], "must be .start, end."),
        ([(0, 2)], "must be .start, end."),
        ([[], []], "2 lists of brackets for 1 sentences"),
    ],
)
def test_bad_brackets_are_named(english, brackets, cause):
    with pytest.raises(InputError, match=cause):
        english.analyse([WORDS], brackets=brackets)


def test_a_users_search_is_checked_or_said_to_lack_them(sample_grammar, monkeypatch):
    class Flat:
        def decode(self, sentences, tags=None):
            return [Decoded(sample_grammar.flat_nodes(words), 0.0, 0, 0) for words in sentences]

    class Careless(Flat):
        def decode_constrained(self, sentences, tags, brackets):
            return self.decode(sentences)

        def decode_kbest(self, sentences, tags, k):
            return [[] for _ in sentences]

    for name, make in (("flat", lambda *_: Flat()), ("careless", lambda *_: Careless())):
        monkeypatch.setitem(SEARCHES, name, None)
        register_search(name, make)
    flat, careless = (Parser(sample_grammar, search=name) for name in ("flat", "careless"))
    with pytest.raises(InputError, match="no method decode_constrained"):
        flat.analyse([WORDS], brackets=[[(0, 2)]])
    with pytest.raises(InputError, match="no method decode_kbest"):
        flat.kbest(WORDS, 2)
    with pytest.raises(InputError, match="a list of 1 to 2 Decoded"):
        careless.kbest(WORDS, 2)
    (found,) = careless.analyse([WORDS], brackets=[[(0, 2)]])
    assert found.status == "fallback" and obeys(found.tree, [(0, 2, None)])
