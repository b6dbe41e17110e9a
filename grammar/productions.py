"""Grammars as plain productions of any length: NLTK's `PCFG` objects, both ways."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from nltk.grammar import PCFG, Nonterminal, ProbabilisticProduction

from ..core.errors import InputError
from .binarization import WRAPPER, LabelKey, distinct, name_labels
from .lexicon import Lexicon
from .vocabulary import ANY_WORD, Vocabulary

_FROM_PRODUCTIONS = {"source": "productions"}


class Production(NamedTuple):
    parent: str
    children: tuple[Nonterminal | str, ...]  # a string is a word
    probability: float


def read_nltk(pcfg: PCFG) -> tuple[str, list[Production]]:
    if not isinstance(pcfg, PCFG):
        raise InputError(f"a {type(pcfg).__name__} is not an nltk.PCFG")
    productions = []
    for rule in pcfg.productions():
        if not rule.rhs():
            raise InputError(f"the rule {rule} is empty, and every rule must yield a word")
        if not 0 <= rule.prob() <= 1:
            raise InputError(f"the probability of {rule} is not between 0 and 1")
        children = (
            Nonterminal(str(child)) if isinstance(child, Nonterminal) else str(child)
            for child in rule.rhs()
        )
        productions.append(Production(str(rule.lhs()), tuple(children), rule.prob()))
    return str(pcfg.start()), productions


class _Builder:
    """Binarizes productions. Rules of one parent that begin alike share their added symbols."""

    def __init__(self) -> None:
        self.ids: dict[tuple[LabelKey, object], int] = {}
        self.rules: dict[tuple[int, ...], float] = defaultdict(float)
        self.lexical: dict[tuple[str, int], float] = defaultdict(float)

    def symbol(self, label: LabelKey, detail: object = None) -> int:
        return self.ids.setdefault((label, detail), len(self.ids))

    def add(self, production: Production) -> None:
        name, children, probability = production
        parent = self.symbol((name, False))
        if len(children) == 1 and isinstance(children[0], str):
            self.lexical[children[0], parent] += probability
            return
        left, *rest = map(self._child, children)
        for right in rest[:-1]:
            prefix = self.symbol((name, True), (left, right))
            self.rules[prefix, left, right] = 1.0
            left = prefix
        self.rules[parent, left, *rest[-1:]] += probability

    def _child(self, child: Nonterminal | str) -> int:
        if isinstance(child, Nonterminal):
            return self.symbol((child.symbol(), False))
        wrapper = self.symbol(WRAPPER, child)
        self.lexical[child, wrapper] = 1.0
        return wrapper


def compile_productions(start: str, productions: Sequence[Production]) -> dict[str, Any]:
    """The arguments of `Grammar`. Repeated rules are summed, and impossible ones dropped."""
    builder = _Builder()
    start_id = builder.symbol((start, False))
    for production in productions:
        if production.probability > 0:
            builder.add(production)
    if not builder.lexical:
        raise InputError("no rule has a word in it; words go in quotes, as in N -> 'cat' [1.0]")
    key_of = [label for label, _ in builder.ids]
    phrases = {key_of[parent] for parent, *_ in builder.rules}
    keys = sorted(set(key_of), key=lambda key: (key not in phrases, key))
    label_ids = {key: label for label, key in enumerate(keys)}
    unsorted_labels = np.array([label_ids[key] for key in key_of], np.int32)
    order = np.argsort(unsorted_labels, kind="stable")
    renumbered = np.argsort(order).astype(np.int32)
    labels, label_of = name_labels(keys), unsorted_labels[order]
    names = [
        labels[label_ids[key]] + (f"_{symbol}" if key[1] else "")
        for key, symbol in zip(key_of, renumbered.tolist(), strict=True)
    ]
    fields: dict[str, Any] = {}
    for name, width in (("binary", 3), ("unary", 2)):
        rules = {rule: weight for rule, weight in builder.rules.items() if len(rule) == width}
        fields[name] = renumbered[np.array(list(rules), int).reshape(-1, width)]
        fields[f"{name}_logp"] = np.log(np.minimum(list(rules.values()), 1.0))
    no_counts = np.zeros((len(labels) + 1, len(names)), np.float32)
    return fields | {
        "labels": labels,
        "phrase_count": len(phrases),
        "hidden": np.array([added for _, added in keys]),
        "symbols": distinct([names[symbol] for symbol in order]),
        "label_of": label_of,
        "start": int(renumbered[start_id]),
        "lexicon": _closed_lexicon(builder.lexical, renumbered, label_of),
        "counts": np.ones(len(names)),
        "counts_by_previous_tag": no_counts,
        "counts_by_next_tag": no_counts,
        "origin": dict(_FROM_PRODUCTIONS),
    }


def _closed_lexicon(
    rules: dict[tuple[str, int], float], renumbered: np.ndarray, label_of: np.ndarray
) -> Lexicon:
    """A lexicon whose one class of unknown words has no rules."""
    words = sorted({word for word, _ in rules})
    ids = {word: entry for entry, word in enumerate(words)}
    entries = np.array([ids[word] for word, _ in rules])
    symbols = renumbered[[symbol for _, symbol in rules]]
    probability = np.minimum(list(rules.values()), 1.0)
    # With no treebank to count in, every symbol is taken to be as frequent as any other.
    weight = np.bincount(entries, probability)
    best_tag = np.full(len(words) + 1, np.bincount(label_of[symbols]).argmax(), np.int32)
    by_probability = np.lexsort((-probability, entries))
    first = np.searchsorted(entries[by_probability], np.arange(len(words)))
    best_tag[:-1] = label_of[symbols[by_probability[first]]]
    vocabulary = Vocabulary(
        words,
        [ANY_WORD],
        np.full(len(words), np.iinfo(np.int32).max, np.int32),  # so that none is ever forgotten
        np.full(len(words), len(words), np.int32),
        np.log(np.append(weight, weight.min())) - np.log(weight.sum()),
        best_tag,
    )
    return Lexicon.from_rules(vocabulary, entries, symbols, np.log(probability))


def write_nltk(grammar: Any) -> PCFG:
    """`grammar` holds the fields that `compile_productions` gives."""
    symbols = [Nonterminal(name) for name in grammar.symbols]
    lexicon, terminals = grammar.lexicon, grammar.lexicon.vocabulary.terminals
    rules: list[tuple[Nonterminal, list[Nonterminal | str], float]] = []
    for table, logps in (
        (grammar.binary, grammar.binary_logp),
        (grammar.unary, grammar.unary_logp),
    ):
        for (parent, *children), logp in zip(table.tolist(), logps.tolist(), strict=True):
            rules.append((symbols[parent], [symbols[child] for child in children], logp))
    for entry, symbol, logp in zip(lexicon.entries, lexicon.symbols, lexicon.logp, strict=True):
        rules.append((symbols[symbol], [terminals[entry]], logp))

    # Symbols that were added to written productions have one rule each, and go back into them.
    added: dict[Nonterminal | str, list[Nonterminal | str]] = {}
    if grammar.origin == _FROM_PRODUCTIONS:
        hidden = {symbols[symbol] for symbol in np.flatnonzero(grammar.hidden[grammar.label_of])}
        added = {parent: children for parent, children, _ in rules if parent in hidden}
    productions = []
    for parent, children, logp in rules:
        if parent in added:
            continue
        restored, waiting = [], children[::-1]
        while waiting:
            child = waiting.pop()
            if child in added:
                waiting += reversed(added[child])
            else:
                restored.append(child)
        productions.append(ProbabilisticProduction(parent, restored, prob=math.exp(logp)))
    return PCFG(symbols[grammar.start], productions, calculate_leftcorners=False)
