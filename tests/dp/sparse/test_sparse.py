import math
from collections import Counter

import numpy as np
import pytest
from nltk import Nonterminal
from random_grammars import best_logprob, derivations, random_pcfg, random_sentences

from parsegym.dp.sparse import sweep as sparse_sweep
from parsegym.dp.sparse.grammar import SparseGrammar
from parsegym.dp.sparse.rules import Words
from parsegym.grammar.bounds import Posteriors

NO_UNARY = np.zeros((0, 2), int), np.zeros(0)


class Arrays:
    """An NLTK grammar as the arrays that `SparseGrammar` takes."""

    def __init__(self, pcfg):
        self.pcfg = pcfg
        self.ids = {
            lhs: i for i, lhs in enumerate(dict.fromkeys(r.lhs() for r in pcfg.productions()))
        }
        phrasal = [rule for rule in pcfg.productions() if isinstance(rule.rhs()[0], Nonterminal)]
        self.rules = [[rule for rule in phrasal if len(rule.rhs()) == size] for size in (2, 1)]
        self.arrays = []
        for rules, columns in zip(self.rules, (3, 2), strict=True):
            rows = [[self.ids[symbol] for symbol in (rule.lhs(), *rule.rhs())] for rule in rules]
            self.arrays += (
                np.array(rows, int).reshape(-1, columns),
                np.log([r.prob() for r in rules]),
            )
        self.grammar = SparseGrammar(len(self.ids), self.ids[pcfg.start()], *self.arrays)

    def scores(self, words):
        scores = np.full((len(words), len(self.ids)), -np.inf)
        for position, word in enumerate(words):
            for rule in self.pcfg.productions(rhs=word):
                scores[position, self.ids[rule.lhs()]] = math.log(rule.prob())
        return scores

    def items(self, tree, start=0):
        yield start, start + len(tree.leaves()), self.ids[Nonterminal(tree.label())]
        for child in tree:
            if not isinstance(child, str):
                yield from self.items(child, start)
                start += len(child.leaves())


def dense_log_partition(arrays, scores, mask):
    """Plain CKY, each span's unary chains summed by solving a linear system."""
    binary, binary_logp, unary, unary_logp = arrays
    length, symbols = scores.shape
    step = np.zeros((symbols, symbols))
    step[unary[:, 0], unary[:, 1]] = np.exp(unary_logp)
    inside = {}
    for end in range(1, length + 1):
        for start in reversed(range(end)):
            cell = np.exp(scores[start]) * (end - start == 1)
            for split in range(start + 1, end):
                for (parent, left, right), logp in zip(binary, binary_logp, strict=True):
                    cell[parent] += (
                        math.exp(logp) * inside[start, split][left] * inside[split, end][right]
                    )
            allowed = mask[start, end]
            system = np.eye(symbols) - allowed[:, None] * step
            inside[start, end] = np.linalg.solve(system, allowed * cell)
    total = inside[0, length][0]
    return math.log(total) if total > 1e-40 else -math.inf


@pytest.mark.parametrize("reduction", ["sum", "max"])
@pytest.mark.parametrize("seed", range(6))
def test_every_result_agrees_with_enumeration(seed, reduction):
    source = Arrays(random_pcfg(seed, unary=reduction == "max"))
    for words in random_sentences(seed, count=3, longest=3 if reduction == "max" else 4):
        trees = derivations(source.pcfg, words)
        weights = Counter()
        for logp, tree in trees:
            for key in [
                None,
                *source.items(tree),
                *((r.lhs(), r.rhs()) for r in tree.productions()),
            ]:
                old, new = weights[key], math.exp(logp)
                weights[key] = old + new if reduction == "sum" else max(old, new)
        have = source.grammar.inside_outside(
            Words.from_scores(source.scores(words)), None, reduction
        )
        assert math.exp(have.log_partition) == pytest.approx(weights[None], rel=1e-10)
        through = np.exp(have.inside + have.outside)
        want = np.array([weights[item] for item in np.ndindex(through.shape)]).reshape(
            through.shape
        )
        by_rule = [weights[rule.lhs(), rule.rhs()] for rule in source.rules[0]]
        if reduction == "sum":
            np.testing.assert_allclose(through, want, rtol=1e-10)
            np.testing.assert_allclose(np.exp(have.binary), by_rule, rtol=1e-10)
        else:  # an item may also lie on a cycle, which the enumeration leaves out
            assert (through >= want * (1 - 1e-10)).all()
            assert through.max() == pytest.approx(weights[None], rel=1e-10)
            np.testing.assert_allclose(np.exp(have.binary), by_rule, rtol=1e-10)


@pytest.mark.parametrize("seed", range(8))
def test_cycles_and_masks_agree_with_a_dense_solver_and_its_derivatives(seed):
    source, rng = Arrays(random_pcfg(seed)), np.random.default_rng(seed)
    scores = source.scores(rng.choice(["a", "b", "c"], 5).tolist())
    mask = rng.random((5, 6, len(source.ids))) < (0.9 if seed % 2 else 1)
    words = Words.from_scores(scores)
    have = source.grammar.inside_outside(words, mask)
    want = dense_log_partition(source.arrays, scores, mask)
    assert have.log_partition == pytest.approx(want, abs=1e-10)
    assert source.grammar.log_partition(words, mask) == pytest.approx(have.log_partition)
    assert (have.inside[~mask] == -np.inf).all()
    if want > -np.inf:
        nudges = [rng.normal(size=len(uses)) for uses in (have.binary, have.unary, have.lexical)]
        source.arrays[1] = source.arrays[1] + 1e-7 * nudges[0]
        source.arrays[3] = source.arrays[3] + 1e-7 * nudges[1]
        scores[scores > -np.inf] += 1e-7 * nudges[2]
        slope = (dense_log_partition(source.arrays, scores, mask) - want) / 1e-7
        counts = np.exp(np.concatenate([have.binary, have.unary, have.lexical]) - want)
        assert counts @ np.concatenate(nudges) == pytest.approx(slope, abs=1e-4)


@pytest.mark.parametrize("seed", range(8))
def test_viterbi_names_the_rules_that_make_the_best_score(seed):
    source = Arrays(random_pcfg(seed))
    for words in random_sentences(seed, count=3, longest=4):
        scores = source.scores(words)
        best = source.grammar.viterbi(Words.from_scores(scores))
        want = best_logprob(source.pcfg, words)
        if best is None:
            assert want == -math.inf
            continue
        rules = source.rules[0] + source.rules[1]
        total = sum(
            scores[start, symbol] if rule < 0 else math.log(rules[rule].prob())
            for (symbol, start, _), rule in zip(best.nodes, best.rules, strict=True)
        )
        assert best.logprob == pytest.approx(want) == total


def test_a_parse_far_below_its_rivals_in_every_span_does_not_underflow():
    # Symbols 1 and 2 both make every binary tree, but only the costly 1 leads to the root.
    binary, unary = np.array([[1, 1, 1], [2, 2, 2]]), np.array([[0, 1], [1, 1]])
    grammar = SparseGrammar(3, 0, binary, np.array([-200.0, 0]), unary, np.log([1, 0.5]))
    have = grammar.inside_outside(Words.from_scores(np.tile([-np.inf, 0, 0], (20, 1))))
    trees = math.comb(38, 19) // 20
    assert have.log_partition == pytest.approx(-200 * 19 + math.log(trees * 2**39), abs=1e-9)
    np.testing.assert_allclose(np.exp(have.binary - have.log_partition), [19, 0])
    np.testing.assert_allclose(np.exp(have.unary - have.log_partition), [1, 39])


def test_forbidden_rules_and_words_give_no_nan():
    grammar = SparseGrammar(2, 0, np.array([[0, 1, 1]]), np.array([-np.inf]), *NO_UNARY)
    for scores in (np.zeros((2, 2)), np.full((2, 2), -np.inf)):
        have = grammar.inside_outside(Words.from_scores(scores))
        assert have.log_partition == -np.inf
        assert not any(np.isnan(part).any() for part in have)


@pytest.mark.parametrize("reduction", ["sum", "max"])
def test_a_cycle_that_gains_weight_is_refused(reduction):
    unary = np.array([[0, 1], [1, 0]]), np.log([2, 0.6])
    grammar = SparseGrammar(2, 0, np.zeros((0, 3), int), np.zeros(0), *unary)
    with pytest.raises(ValueError, match="more than 1"):
        grammar.log_partition(Words.from_scores(np.zeros((1, 2))), reduction=reduction)


def test_bad_indices_and_shapes_are_refused():
    with pytest.raises(ValueError, match="outside 0 to 1"):
        SparseGrammar(2, 0, np.array([[0, 1, 2]]), np.zeros(1), *NO_UNARY)
    grammar = SparseGrammar(2, 0, np.array([[0, 1, 1]]), np.zeros(1), *NO_UNARY)
    with pytest.raises(ValueError, match="outside 0 to 1"):
        grammar.log_partition(Words.from_scores(np.zeros((2, 3))))
    with pytest.raises(ValueError, match=r"must be bool \(2, 3, 2\)"):
        grammar.log_partition(Words.from_scores(np.zeros((2, 2))), np.ones((2, 2, 2), bool))


def test_posteriors_do_not_depend_on_what_memory_held(sample_grammar, sample_dev, monkeypatch):
    monkeypatch.setattr(
        sparse_sweep, "aligned_empty", lambda size, dtype: np.full(size, np.nan, dtype)
    )
    posteriors = Posteriors(sample_grammar)
    for tree in sample_dev[:20]:
        ((_, sums),) = posteriors.sums([sample_grammar.axioms(tree.leaves())])
        table, words = sums.log_posteriors(posteriors.rules.longest), np.arange(len(tree.leaves()))
        if sums.total > -np.inf:
            tags = np.exp(table[words, words + 1, sample_grammar.phrase_count :]).sum(1)
            assert not np.isnan(table).any() and np.allclose(tags, 1, atol=0.02)
