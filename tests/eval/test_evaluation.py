import gc
import json
from types import SimpleNamespace

import pytest
from nltk import Tree

from parsegym.corpus import read_trees
from parsegym.eval import curve, evaluate, score
from parsegym.eval.timing import batches_by_length

GOLD = {tuple(tree.leaves()): tree for tree in read_trees("sample")}


class Memorizer:
    """Knows the trees of short sentences, and keeps its own clock: a second for each word."""

    def __init__(self, longest):
        self.longest, self.setting = longest, f"n={longest}"
        self.now, self.compiled, self.batches = 0, set(), []

    def analyse(self, sentences):
        self.batches.append((sentences, gc.isenabled()))
        return [self.analyse_one(words) for words in sentences]

    def analyse_one(self, words):
        status = "ok" if len(words) <= self.longest else "fallback"
        self.now += len(words) + 1000 * (status not in self.compiled)
        self.compiled.add(status)
        flat = Tree("TOP", [Tree("X", [word]) for word in words])
        tree = GOLD[tuple(words)] if status == "ok" else flat
        pops = self.longest * len(words)
        return SimpleNamespace(tree=tree, status=status, pops=pops, pushes=2 * pops)


def test_figures_agree_with_scoring_the_output():
    parser, golds = Memorizer(8), list(read_trees("sample:dev"))
    have = evaluate(parser, "sample:dev")
    want = score(golds, [parser.analyse_one(gold.leaves()).tree for gold in golds])
    lengths = [len(gold.leaves()) for gold in golds]
    assert 0 < have.recall < have.precision == 100
    assert (have.f1, have.recall) == pytest.approx((want.f1, want.recall))
    assert have.coverage == pytest.approx(100 * sum(n <= 8 for n in lengths) / len(lengths))
    assert have.per_sentence.pops.tolist() == [8 * n for n in lengths]
    assert (have.words, have.pushes) == (sum(lengths), 16 * sum(lengths))
    assert set(json.loads(json.dumps(have.to_dict()))) == {
        "f1", "precision", "recall", "coverage", "sentences", "words", "pops", "pushes", "seconds",
        "reward",
    }  # fmt: skip


@pytest.mark.parametrize("repeats", [1, 3])
def test_seconds_leave_out_compilation_and_the_collector(repeats):
    parser = Memorizer(11)
    result = evaluate(parser, "sample", clock=lambda: parser.now, repeats=repeats)
    assert parser.compiled == {"ok", "fallback"}
    assert result.per_sentence.seconds == pytest.approx(result.per_sentence.lengths)
    assert not any(collecting for _, collecting in parser.batches[1:])
    assert gc.isenabled()


def test_the_limit_counts_after_the_length_filter():
    result = evaluate(Memorizer(9), "sample", max_length=5, limit=4)
    assert result.per_sentence.lengths.tolist() == [len(w) for w in GOLD if len(w) <= 5][:4]


def test_batches_are_full_and_of_similar_length():
    lengths = [40, 8, 9, 10, 11, 8, 8, 50]
    assert list(batches_by_length(lengths, 4)) == [[1, 5, 6, 2], [3, 4], [0, 7]]


def test_a_tree_over_other_words_is_not_scored():
    answer = SimpleNamespace(tree=Tree("TOP", [Tree("X", ["a"])]), status="ok", pops=1, pushes=1)
    broken = SimpleNamespace(analyse=lambda sentences: [answer] * len(sentences))
    with pytest.raises(ValueError, match="a tree of 1 words"):
        evaluate(broken, "sample:dev")


def test_a_curve_takes_parsers_lists_and_evaluations():
    done, reports = evaluate(Memorizer(6), "sample:dev"), []
    systems = {"knob": [Memorizer(4), done, Memorizer(8)], "exact": Memorizer(99)}
    result = curve(systems, read_trees("sample:dev"), progress=lambda *now: reports.append(now))
    points = result.to_dict()["points"]
    assert [(point["name"], point["setting"], point["baseline"]) for point in points] == [
        ("knob", "n=4", False), ("knob", "n=6", False), ("knob", "n=8", False),
        ("exact", "n=99", True),
    ]  # fmt: skip
    assert (points[1]["f1"], points[1]["pops"]) == pytest.approx((done.f1, done.pops))
    assert points[3]["f1"] == 100
    assert reports == sorted(reports)
    assert reports[-1] == (120, 120)
