from types import SimpleNamespace

import numpy as np
import pytest
from nltk import Tree
from span_scores import span_scores

from parsegym.agents.search.span_cky import SpanCky
from parsegym.corpus.trees import load_treebank
from parsegym.engine.spans import SpanTables
from parsegym.grammar import induce

GRAMMAR = induce([Tree.fromstring("(TOP (S (NP (D a) (N b) (N b)) (VP (V c))))")])


def bracketings(start, end):
    if end == start + 1:
        yield [(start, end)]
    for split in range(start + 1, end):
        for left in bracketings(start, split):
            for right in bracketings(split, end):
                yield [(start, end), *left, *right]


def random_scorer(seed, lengths):
    rng = np.random.default_rng(seed)
    rows, labels = sum(lengths) + len(lengths), len(GRAMMAR.labels)
    shapes = [(rows, labels)] * 2 + [(4, labels), (rows, 5), (rows, 5), (5, GRAMMAR.phrase_count)]
    shapes.append((sum(n * (n + 1) for n in lengths), labels))
    tables = SpanTables(*(rng.normal(size=shape).astype(np.float32) for shape in shapes))
    tables.width[:] -= 3
    return SimpleNamespace(labels=GRAMMAR.labels, tables=lambda sentences: tables)


@pytest.mark.parametrize("seed", range(10))
def test_finds_the_best_of_all_bracketings(seed):
    lengths = [1, 2, 4, 6]
    scorer, phrases = random_scorer(seed, lengths), GRAMMAR.phrase_count
    found = SpanCky(GRAMMAR, scorer).decode([["a"] * n for n in lengths])
    root = GRAMMAR.label_of[GRAMMAR.start]
    for sentence, n in enumerate(lengths):
        worth, shown = {}, {}
        for i, j in zip(*np.triu_indices(n + 1, 1), strict=True):
            z = span_scores(scorer.tables(None), lengths, sentence, i, j, len(GRAMMAR.labels))
            z[root] = -np.inf
            shown[i, j] = [a for a in np.argsort(-z[:phrases])[:3] if z[a] > 0]
            worth[i, j] = z[shown[i, j]].sum() if shown[i, j] else z[:phrases].max()
            shown[i, j] += [phrases + z[phrases:].argmax()] * int(j == i + 1)
        best = max(bracketings(0, n), key=lambda spans: sum(worth[span] for span in spans))
        want = [(root, 0, n), *((a, *span) for span in best for a in shown[span])]
        have = [(GRAMMAR.label_of[symbol], i, j) for symbol, i, j in found[sentence].nodes]
        assert sorted(have) == sorted(want)


def test_perfect_scores_give_the_gold_trees_in_the_order_asked():
    trees = load_treebank("sample:train", limit=60)
    trees.append(Tree.fromstring("(TOP (S (VP (VB Go))))"))
    grammar = induce(trees)
    gold = {tuple(tree.leaves()): grammar.labelled_spans(tree) for tree in trees}

    def tables(sentences):
        parts = [np.full((len(s), len(s) + 1, len(grammar.labels)), -5, "f") for s in sentences]
        for part, words in zip(parts, sentences, strict=True):
            label, start, end = gold[tuple(words)].T
            part[start, end, label] = 5
        return SpanTables(dense=np.concatenate([p.reshape(-1, p.shape[2]) for p in parts]))

    sentences = [tree.leaves() for tree in trees] * 3
    scorer = SimpleNamespace(labels=grammar.labels, tables=tables)
    found = SpanCky(grammar, scorer).decode(sentences)
    assert [grammar.tree(d.nodes, w) for d, w in zip(found, sentences, strict=True)] == trees * 3


def test_given_tags_are_kept_and_unknown_ones_left_free():
    search, words = SpanCky(GRAMMAR, random_scorer(0, [3])), ["a", "b", "c"]
    free = GRAMMAR.tree(search.decode([words])[0].nodes, words).pos()
    given = GRAMMAR.tree(search.decode([words], [["V", "?", "D"]])[0].nodes, words).pos()
    assert given == [("a", "V"), free[1], ("c", "D")]
    assert search.decode([]) == []
