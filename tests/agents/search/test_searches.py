import math
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from random_grammars import (
    best_logprob,
    derivations,
    nltk_logprob,
    random_pcfg,
    random_sentences,
    tree_logprob,
)

from parsegym import InputError, Parser
from parsegym.agents.search.hastar import HierarchicalAStar
from parsegym.grammar import Grammar, induce

EXACT = [
    ("cky", {}),
    ("ucs", {}),
    ("astar", {}),
    ("astar", {"bounds": "projected"}),
    ("hastar", {}),
    ("beam", {"beam": 1000}),
    ("coarse-to-fine", {"threshold": 0}),
]


@given(st.integers(0, 10_000))
def test_exact_searches_agree_with_nltk_and_enumeration(seed):
    pcfg, sentences = random_pcfg(seed), random_sentences(seed)
    grammar = Grammar.from_nltk(pcfg)
    want = [nltk_logprob(pcfg, words) for words in sentences]
    for words, score in zip(sentences, want, strict=True):
        if len(words) <= 3:
            assert best_logprob(pcfg, words) == pytest.approx(score)
    for search, options in EXACT:
        found = Parser(grammar, search=search, **options).analyse(sentences)
        assert [each.logprob for each in found] == pytest.approx(want, abs=1e-4), search
        for each, words in zip(found, sentences, strict=True):
            assert each.tree.leaves() == words
            if each.status == "ok":
                assert tree_logprob(pcfg, each.tree) == pytest.approx(each.logprob)


def anchored_rules(tree, start=0):
    children, position = [], start
    for child in tree:
        if not isinstance(child, str):
            yield from anchored_rules(child, position)
            position += len(child.leaves())
            children.append((child.label(), position))
    yield tree.label(), start, tuple(children)


@given(st.integers(0, 10_000))
def test_max_rule_has_the_greatest_product_of_posteriors(seed):
    pcfg = random_pcfg(seed, unary=False)
    parser = Parser(Grammar.from_nltk(pcfg), search="max-rule", threshold=0)
    for words in random_sentences(seed, count=3, longest=4):
        if not (every := derivations(pcfg, words)):
            continue
        total, posterior = sum(math.exp(score) for score, _ in every), Counter()
        for score, tree in every:
            posterior.update(dict.fromkeys(anchored_rules(tree), math.exp(score) / total))
        trees = [next(parser.parse(words)), *(tree for _, tree in every)]
        have, *others = (math.prod(map(posterior.get, anchored_rules(tree))) for tree in trees)
        assert have == pytest.approx(max(others))


@pytest.fixture(scope="module")
def latent():
    return induce("sample:train", splits=2, jobs=1)


def test_exact_searches_agree_on_a_latent_grammar(latent, sample_dev):
    sentences = [tree.leaves() for tree in sample_dev]
    found = {
        f"{search}{options or ''}": Parser(latent, search=search, **options).analyse(sentences)
        for search, options in EXACT
    }
    for levels in ([0], [1], [0, 1]):
        found[str(levels)] = HierarchicalAStar(latent, levels).decode(sentences)
    want = [each.logprob for each in found["cky"]]
    for name, results in found.items():
        assert [each.logprob for each in results] == pytest.approx(want, abs=1e-4), name
    pops = {name: sum(each.pops for each in results) for name, results in found.items()}
    assert pops["astar"] < pops["ucs"] <= pops["cky"]


@pytest.mark.parametrize(
    ("search", "knob", "cheap", "dear"),
    [
        ("beam", "beam", 2, 32),
        ("fom", "overtime", 1, 4),
        ("coarse-to-fine", "threshold", 0.1, 1e-6),
    ],
)
def test_each_knob_buys_better_derivations(latent, sample_dev, search, knob, cheap, dear):
    sentences = [tree.leaves() for tree in sample_dev]
    exact, first, second = (
        parser.analyse(sentences)
        for parser in (
            Parser(latent),
            *(Parser(latent, None, search, **{knob: v}) for v in (cheap, dear)),
        )
    )
    hits = [
        sum(a.logprob > b.logprob - 1e-4 for a, b in zip(found, exact, strict=True))
        for found in (first, second)
    ]
    assert hits[0] < hits[1]
    assert all(a.logprob < b.logprob + 1e-4 for a, b in zip(second, exact, strict=True))


@pytest.mark.parametrize(
    ("search", "options", "cause"),
    [
        ("bfs", {}, "no search 'bfs'"),
        ("learned", {}, "needs a model with a priority"),
        ("span-cky", {}, "span scorer"),
        ("cky", {"beam": 3}, "no option 'beam'"),
        ("beam", {"beam": "wide"}, "must be a number"),
        ("beam", {"beam": 0}, "1 or more"),
        ("coarse-to-fine", {"threshold": 2}, "below 1"),
    ],
)
def test_wrong_searches_and_options_are_named(sample_grammar, search, options, cause):
    with pytest.raises(InputError, match=cause):
        Parser(sample_grammar, search=search, **options)
