"""Seeded small PCFGs, and oracles for them that share no code with parsegym."""

import math
import random
from collections import defaultdict
from functools import cache
from inspect import signature

from nltk import PCFG, Nonterminal, ProbabilisticProduction, Tree

WORDS = ("a", "b", "c")


def random_pcfg(seed, phrases=4, tags=3, unary=True):
    """A proper PCFG over `WORDS` with start symbol P0.

    Tags T0.. rewrite only as words. Phrases P0.. have binary rules and, unless `unary` is false,
    unary rules that often form chains and cycles; a few also rewrite as a word.
    """
    rng = random.Random(seed)
    phrase_symbols = [Nonterminal(f"P{index}") for index in range(phrases)]
    tag_symbols = [Nonterminal(f"T{index}") for index in range(tags)]
    symbols = phrase_symbols + tag_symbols
    sides = defaultdict(list)
    for index, word in enumerate(WORDS):
        sides[tag_symbols[index % tags]].append((word,))
    for tag in tag_symbols:
        sides[tag] += [(word,) for word in rng.sample(WORDS, rng.randint(1, 2))]
    for phrase in phrase_symbols:
        sides[phrase] += [tuple(rng.choices(symbols, k=2)) for _ in range(rng.randint(2, 4))]
        sides[phrase].append(tuple(rng.choices(tag_symbols, k=rng.randint(1, 2) if unary else 2)))
        if unary:
            sides[phrase] += [(child,) for child in rng.sample(symbols, rng.randint(0, 2))]
        if rng.random() < 0.25:
            sides[phrase].append((rng.choice(WORDS),))
    productions = []
    for parent in symbols:
        weights = {side: rng.uniform(0.2, 1) ** 2 for side in dict.fromkeys(sides[parent])}
        total = sum(weights.values())
        productions += [
            ProbabilisticProduction(parent, side, prob=weight / total)
            for side, weight in weights.items()
        ]
    return PCFG(phrase_symbols[0], productions)


def random_sentences(seed, count=6, longest=6):
    """Strings of `WORDS`; a grammar derives most of them, but not all."""
    rng = random.Random(seed)
    return [rng.choices(WORDS, k=rng.randint(1, longest)) for _ in range(count)]


def derivations(pcfg, words):
    """Every (log probability, tree) in which no unary chain repeats a symbol.

    The best derivation is among them, and without unary cycles they are all that there are. Their
    number grows fast: keep to four words or so. Rules may have one or two children.
    """

    @cache
    def expand(symbol, start, end, above):
        if not isinstance(symbol, Nonterminal):
            return [(0.0, symbol)] if list(words[start:end]) == [symbol] else []
        if symbol in above:
            return []
        found = []
        for rule in pcfg.productions(lhs=symbol):
            logp, side, label = math.log(rule.prob()), rule.rhs(), symbol.symbol()
            if len(side) == 1:
                below = expand(side[0], start, end, above | {symbol})
                found += [(logp + score, Tree(label, [child])) for score, child in below]
                continue
            for split in range(start + 1, end):
                found += [
                    (logp + left_score + right_score, Tree(label, [left, right]))
                    for left_score, left in expand(side[0], start, split, frozenset())
                    for right_score, right in expand(side[1], split, end, frozenset())
                ]
        return found

    return expand(pcfg.start(), 0, len(words), frozenset())


def best_logprob(pcfg, words):
    """The best derivation's natural log probability by enumeration; -inf if there is none."""
    return max((score for score, _ in derivations(pcfg, words)), default=-math.inf)


def nltk_logprob(pcfg, words):
    """The same by NLTK's Viterbi parser, which copes with longer sentences."""
    from nltk import ViterbiParser

    unhurried = {"max_time": None} if "max_time" in signature(ViterbiParser).parameters else {}
    best = next(ViterbiParser(pcfg, **unhurried).parse(words), None)
    return -math.inf if best is None else math.log(best.prob())


def tree_logprob(pcfg, tree):
    """A tree's natural log probability; a KeyError if it uses a rule that the grammar lacks."""
    probability = {(rule.lhs(), rule.rhs()): rule.prob() for rule in pcfg.productions()}
    return sum(math.log(probability[rule.lhs(), rule.rhs()]) for rule in tree.productions())
