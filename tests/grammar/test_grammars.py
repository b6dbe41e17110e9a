import json
import math
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nltk import Tree
from random_grammars import derivations, random_pcfg, random_sentences

from parsegym import InputError, Parser
from parsegym.corpus import read_trees
from parsegym.grammar import Grammar, induce

CASES = Path(__file__).parents[1] / "cases"
LISTED = [c for c in json.loads((CASES / "cases.json").read_text()) if "grammars/" in c["file"]]


@pytest.mark.parametrize("case", LISTED, ids=lambda case: case["file"])
def test_grammar_files_give_their_listed_results(case):
    path = CASES / case["file"]
    if case["expect"] == "error":
        with pytest.raises(InputError, match=f"{path.name}:{case['line']}: "):
            Grammar.load(path)
        return
    grammar = Grammar.load(path)
    pcfg = grammar.to_nltk()
    assert (str(pcfg.start()), len(pcfg.productions())) == (case["start"], case["rules"])
    for probe in case["probes"]:
        words = probe["text"].split()
        best, total = (probe[key] or -math.inf for key in ("best_logprob", "total_logprob"))
        assert grammar.log_probability(words) == pytest.approx(total, abs=1e-6)
        for search in ("cky", "ucs", "astar", "hastar", "coarse-to-fine"):
            (found,) = Parser(grammar, search=search).analyse([words])
            assert found.logprob == pytest.approx(best, abs=1e-6), search
            assert found.status == ("ok" if best > -math.inf else "fallback")
            assert found.tree.leaves() == words


@given(st.integers(0, 10_000))
def test_sentence_probability_sums_every_derivation(seed):
    pcfg = random_pcfg(seed, unary=False)
    grammar = Grammar.from_nltk(pcfg)
    for words in random_sentences(seed, count=3, longest=4):
        want = sum(math.exp(score) for score, _ in derivations(pcfg, words))
        assert math.exp(grammar.log_probability(words)) == pytest.approx(want)


def test_nltk_grammars_come_back_as_they_were():
    pcfg = random_pcfg(3)
    have, want = (
        {(rule.lhs(), rule.rhs()): rule.prob() for rule in each.productions()}
        for each in (Grammar.from_nltk(pcfg).to_nltk(), pcfg)
    )
    assert have == pytest.approx(want)


labels = st.sampled_from(["NP", "@NP", "@@", "A|B", "S^VP", "<x>", "X_1"])
subtrees = st.recursive(
    st.builds(lambda tag, word: Tree(tag, [word]), labels, st.sampled_from("abc")),
    lambda children: st.builds(Tree, labels, st.lists(children, min_size=1, max_size=4)),
    max_leaves=8,
)


@given(subtrees, st.integers(1, 3), st.integers(0, 2))
def test_binarizing_is_undone_exactly(subtree, vertical, horizontal):
    tree = Tree("TOP", [subtree])
    grammar = induce([tree], vertical=vertical, horizontal=horizontal)
    assert grammar.tree(grammar.gold_items(tree), tree.leaves()) == tree


@pytest.mark.parametrize("name", ["wide_flat.ptb", "unary_chain.ptb", "odd_labels.ptb"])
def test_awkward_trees_survive_induction(name):
    trees = list(read_trees(CASES / "trees" / name))
    grammar = induce(trees)
    for tree in trees:
        assert grammar.tree(grammar.gold_items(tree), tree.leaves()) == tree


def test_rules_are_relative_frequencies():
    trees = list(read_trees("sample:train"))
    grammar = induce(trees, vertical=1, horizontal=0)
    counts = Counter(tree[0].label() for tree in trees if len(tree) == 1)
    have = {
        grammar.symbols[child]: math.exp(logp)
        for (parent, child), logp in zip(grammar.unary, grammar.unary_logp, strict=True)
        if parent == grammar.start
    }
    assert have == pytest.approx({label: n / len(trees) for label, n in counts.items()}, abs=0.01)


@pytest.fixture(scope="module")
def latent():
    return induce("sample:train", splits=2, jobs=1)


def test_every_phrase_symbol_has_a_distribution(sample_grammar, latent):
    for grammar in (sample_grammar, latent):
        totals = np.zeros(len(grammar.symbols))
        np.add.at(totals, grammar.binary[:, 0], np.exp(grammar.binary_logp))
        np.add.at(totals, grammar.unary[:, 0], np.exp(grammar.unary_logp))
        assert totals[grammar.label_of < grammar.phrase_count] == pytest.approx(1, abs=0.02)


def test_splitting_raises_the_likelihood_and_keeps_the_hierarchy(latent):
    sentences = [tree.leaves() for tree in read_trees("sample:train")][::6]
    chain = [latent, latent.coarser, latent.coarser.coarser]
    likelihoods = [sum(map(grammar.log_probability, sentences)) for grammar in chain]
    assert likelihoods[0] > likelihoods[1] > likelihoods[2]
    assert len(chain[0].symbols) > len(chain[1].symbols) > len(chain[2].symbols)
    assert chain[2].symbols == chain[2].labels


def test_threads_do_not_change_a_latent_grammar(latent):
    assert np.array_equal(induce("sample:train", splits=2, jobs=2).binary_logp, latent.binary_logp)


def test_a_saved_grammar_reloads_whole(latent, sample_dev, tmp_path):
    latent.save(tmp_path / "g")
    loaded = Grammar.load(tmp_path / "g")
    assert (loaded.symbols, loaded.start) == (latent.symbols, latent.start)
    assert loaded.coarser.symbols == latent.coarser.symbols
    for tree in sample_dev[:5]:
        want = latent.log_probability(tree.leaves())
        assert loaded.log_probability(tree.leaves()) == pytest.approx(want, rel=1e-12)


def test_an_unknown_word_does_not_spoil_the_sentence(sample_grammar):
    tree = next(Parser(sample_grammar).parse(["The", "zorbles", "glimmered", "."]))
    assert str(tree[0][0]) == "(NP (DT The) (NNS zorbles))"


@pytest.mark.parametrize("settings", [{"vertical": 0}, {"horizontal": -1}, {"splits": 7}])
def test_impossible_settings_are_named(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        induce("sample", **settings)
