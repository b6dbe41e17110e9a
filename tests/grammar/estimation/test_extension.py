import numpy as np
import pytest
from nltk import Tree

from parsegym import Parser
from parsegym.corpus.trees import load_treebank
from parsegym.grammar import Grammar, induce
from parsegym.grammar.estimation.extension import extend, label_map, xbar_of

OLD = load_treebank("sample:train")
# A new phrase, a new tag, a label that looks like an added one, and a tag that becomes a phrase.
ODD = Tree.fromstring("(TOP (@ODD (ZZ quux) (NN (DT the) (JJ zorp) (NN dog)) (. .)))")


def xbar(trees):
    return induce(trees, vertical=1, horizontal=0)


def seen_pairs(grammar):
    words = grammar.lexicon.vocabulary.terminals
    pairs = zip(grammar.lexicon.entries, grammar.lexicon.symbols, strict=True)
    return {(words[entry], grammar.labels[tag]) for entry, tag in pairs}


@pytest.mark.parametrize("more", [load_treebank("sample:dev"), [ODD]])
def test_it_is_the_grammar_of_both_treebanks(more):
    have, want = Grammar.from_saved(extend(xbar(OLD), more).to_saved()), xbar(OLD + more)
    assert (have.labels, have.phrase_count) == (want.labels, want.phrase_count)
    for name in ("start", "hidden", "binary", "binary_logp", "unary", "unary_logp", "counts"):
        np.testing.assert_allclose(getattr(have, name), getattr(want, name), atol=1e-9)
    np.testing.assert_allclose(have.counts_by_previous_tag, want.counts_by_previous_tag)
    np.testing.assert_allclose(have.counts_by_next_tag, want.counts_by_next_tag)
    assert {pair for tree in OLD + more for pair in tree.pos()} <= seen_pairs(have)
    for tree in more[:5]:
        words = tree.leaves()
        assert have.log_probability(words) == pytest.approx(want.log_probability(words), abs=1)


def test_no_word_loses_a_tag_and_each_tag_s_rules_sum_to_one():
    old = Parser.load("english").grammar()
    new = Grammar.from_saved(extend(old, [ODD, *OLD[:20]]).to_saved())

    def tags(grammar, word):
        return {grammar.labels[symbol] for symbol in grammar.axioms([word]).symbols}

    unknown = ["Zorping", "glorbs", "WATER", "X-9", "quux", "frabjously"]
    for word in ["Water", "Phone", "park", *unknown, *old.lexicon.vocabulary.words[::50]]:
        assert tags(old, word) <= tags(new, word), word
    totals = np.bincount(new.lexicon.symbols, np.exp(new.lexicon.logp))
    np.testing.assert_allclose(totals[new.phrase_count :], 1)


def test_labels_are_followed_by_meaning_and_not_by_spelling():
    old = xbar(OLD)
    new = extend(old, [ODD])
    assert new.labels[label_map(old, new)[old.labels.index("@NP")]] == "@@NP"


def test_only_an_induced_grammar_has_an_xbar_one(cases):
    assert xbar_of(induce(OLD)).symbols == xbar(OLD).labels
    assert xbar_of(Grammar.load(cases / "grammars" / "syntax.pcfg")) is None
