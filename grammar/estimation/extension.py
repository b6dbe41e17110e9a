"""Adding more trees, with their new labels, rules and words, to an X-bar grammar."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from nltk import Tree

from ..binarization import binarize_treebank, label_ids, name_labels
from ..lexicon import Lexicon
from ..pcfg import Grammar
from ..vocabulary import wider_classes
from .emissions import WORD_BACKOFF, build_lexicon, count_word_tags
from .markov import treebank_grammar

_OLD_SHARE = 0.01


def xbar_of(grammar: Grammar) -> Grammar | None:
    """The plain grammar that an induced one refines. One that was written by hand has none."""
    while grammar.coarser is not None:
        grammar = grammar.coarser
    is_plain = len(grammar.symbols) == len(grammar.labels) and "trees" in grammar.origin
    return grammar if is_plain else None


def label_map(old: Grammar, new: Grammar) -> np.ndarray:
    """Each old label's number in the new grammar."""
    numbers = label_ids(new.labels, new.hidden)
    return np.array([numbers[key] for key in label_ids(old.labels, old.hidden)])


def _tagged_words(xbar: Grammar) -> tuple[list[str], np.ndarray]:
    """Nearly the tokens and tags that the lexicon was counted from, by undoing its smoothing."""
    lexicon, words = xbar.lexicon, xbar.lexicon.vocabulary.words
    is_word = lexicon.entries < len(words)
    word, tag, logp = lexicon.entries[is_word], lexicon.symbols[is_word], lexicon.logp[is_word]
    frequency, scale = lexicon.vocabulary.frequency[word], xbar.counts.copy()
    for _ in range(10):  # each tag's rules were rescaled; find by how much
        mass = np.exp(logp) * scale[tag]
        share = mass / np.bincount(word, mass)[word]
        used = np.bincount(tag, share * frequency, len(scale))
        scale = used / np.bincount(tag, np.exp(logp), len(scale)).clip(1e-300)
    counts = (share * (frequency + WORD_BACKOFF) + WORD_BACKOFF / 2).astype(np.int64)
    counts = np.maximum(counts, tag == lexicon.best_tag[word])
    return [words[k] for k in word.repeat(counts).tolist()], tag.repeat(counts)


def _with_old_tags(new: Lexicon, old: Lexicon, new_label: np.ndarray) -> Lexicon:
    """Every word keeps the tags that it had. Counts alone would lose those that were guessed."""
    known = new.vocabulary
    renamed = [
        re.sub(r"^(\S*=)(\d+)$", lambda found: f"{found[1]}{new_label[int(found[2])]}", name)
        for name in old.vocabulary.classes
    ]
    classes = list(dict.fromkeys([*known.classes, *renamed]))

    def nearest(names: list[str], first: int) -> list[int]:
        entries = {name: entry for entry, name in enumerate(names, first)}
        return [next(entries[c] for c in wider_classes(name) if c in entries) for name in classes]

    own = new.axioms(
        np.append(np.arange(len(known.words)), nearest(known.classes, len(known.words)))
    )
    former = old.axioms(
        np.append(old.encode(known.words), nearest(renamed, len(old.vocabulary.words)))
    )
    unigram = np.append(known.unigram, former.unigram[len(known) :])
    best_tag = np.append(known.best_tag, new_label[former.best_tag[len(known) :]])
    rules, masses = [], []
    for part, tags, share in (
        (own, own.symbols, 1),
        (former, new_label[former.symbols], _OLD_SHARE),
    ):
        entries = np.repeat(np.arange(len(unigram)), np.diff(part.offsets))
        rules.append(tags.astype(np.int64) * len(unigram) + entries)
        masses.append(share * np.exp(part.logp + (unigram - part.unigram)[entries]))
    distinct, which = np.unique(np.concatenate(rules), return_inverse=True)
    (tags, entries), mass = (
        np.divmod(distinct, len(unigram)),
        np.bincount(which, np.concatenate(masses)),
    )
    mass *= np.bincount(new.symbols, np.exp(new.logp))[tags] / np.bincount(tags, mass)[tags]
    vocabulary = replace(known, classes=classes, unigram=unigram, best_tag=best_tag)
    return Lexicon.from_rules(vocabulary, entries, tags, np.log(mass))


def extend(xbar: Grammar, trees: Sequence[Tree]) -> Grammar:
    """About the grammar that its own treebank and these trees would have given together."""
    treebank = binarize_treebank(trees)
    tags = treebank.nodes.label[treebank.nodes.arity == 0]
    pairs = count_word_tags(treebank.words, tags, len(treebank.labels))
    parts = xbar, treebank_grammar(treebank, pairs, 1, 0, {})
    keys = [list(label_ids(part.labels, part.hidden)) for part in parts]
    phrases = {*keys[0][: parts[0].phrase_count], *keys[1][: parts[1].phrase_count]}
    ordered = sorted({*keys[0], *keys[1]}, key=lambda key: (key not in phrases, key))
    maps = [np.array([*map(ordered.index, own)], np.int32) for own in keys]
    size, labels = len(ordered), name_labels(ordered)
    counts, beside = np.zeros(size), np.zeros((2, size + 1, size), np.float32)
    for part, to in zip(parts, maps, strict=True):
        counts[to] += part.counts
        beside[np.ix_(np.arange(2), np.append(to, size), to)] += (
            part.counts_by_previous_tag,
            part.counts_by_next_tag,
        )
    lexical = counts.copy()

    def rules(name: str) -> tuple[np.ndarray, np.ndarray]:
        tables, uses = [], []
        for part, to in zip(parts, maps, strict=True):
            table = getattr(part, name)
            tables.append(to[table])
            uses.append(part.counts[table[:, 0]] * np.exp(getattr(part, f"{name}_logp")))
        table, which = np.unique(np.concatenate(tables), axis=0, return_inverse=True)
        total = np.bincount(which.ravel(), np.concatenate(uses), len(table))
        np.subtract.at(lexical, table[:, 0], total)
        return table, np.log(total / counts[table[:, 0]])

    binary, unary = rules("binary"), rules("unary")
    old_words, old_tags = _tagged_words(xbar)
    every_tag = np.concatenate([maps[0][old_tags], maps[1][tags]])
    pairs = count_word_tags(old_words + treebank.words, every_tag, size)
    shares = np.ones((len(pairs.tag), 1))
    lexicon = build_lexicon(pairs, shares, np.arange(size + 1), lexical / counts)
    origin: dict[str, Any] = xbar.origin | {"trees": xbar.origin["trees"] + len(trees)}
    origin["words"] = xbar.origin.get("words", 0) + len(treebank.words)
    return Grammar(
        labels,
        len(phrases),
        np.array([added for _, added in ordered]),
        labels,
        np.arange(size, dtype=np.int32),
        int(maps[0][xbar.start]),
        *binary,
        *unary,
        _with_old_tags(lexicon, xbar.lexicon, maps[0]),
        counts,
        beside[0],
        beside[1],
        origin=origin,
    )
