"""The bundled model's gold trees: CRAFT and MASC under one scheme of labels, and variants."""

import random
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from nltk import Tree

from parsegym.agents.scorers.neural.examples import IndexedSentences
from parsegym.corpus.penn import bare_label
from parsegym.corpus.trees import collector_paused, load_treebank

PHRASES = {"TOP", "ADJP", "ADVP", "CONJP", "FRAG", "INTJ", "LST", "NAC", "NML", "NP", "PP", "PRN"}
PHRASES |= {"PRT", "QP", "RRC", "S", "SBAR", "SBARQ", "SINV", "SQ", "UCP", "VP", "WHADJP"}
PHRASES |= {"WHADVP", "WHNP", "WHPP", "X"}
TAGS = {"CC", "CD", "DT", "EX", "FW", "HYPH", "IN", "JJ", "JJR", "JJS", "LS", "MD", "NN", "NNP"}
TAGS |= {"NNPS", "NNS", "PDT", "POS", "PRP", "PRP$", "RB", "RBR", "RBS", "RP", "SYM", "TO", "UH"}
TAGS |= {"VB", "VBD", "VBG", "VBN", "VBP", "VBZ", "WDT", "WP", "WP$", "WRB"}
TAGS |= {"$", ",", ".", ":", "``", "''", "-LRB-", "-RRB-"}
REMOVED = {"CAPTION", "HEADING", "TITLE", "REF", "CODE", "EDITED"}
RENAMED = {"CIT": "PRN", "EQUA": "X"}
RETAGGED = {"ADD": "NN", "GW": "NN", "AFX": "JJ", "BES": "VBZ", "HVS": "VBZ", "PRO$": "PRP$"}
RETAGGED |= dict.fromkeys(["CODE", "SU", "NFP", "XX"], "SYM")
RETAGGED |= {"-LSB-": "-LRB-", "-RSB-": "-RRB-", "'": "''"}
BRACKETS = dict.fromkeys(["-LRB-", "{", "<bracket>", "<curly>"], "-LRB-")
BRACKETS |= dict.fromkeys(["-RRB-", "}", "<$$bracket>", "<$$curly>"], "-RRB-")
PROBES = Path(__file__).parents[1] / "tests" / "cases" / "parses"


def preterminals(tree: Tree) -> list[Tree]:
    return list(tree.subtrees(lambda node: isinstance(node[0], str)))


def plain_penn(tree: Tree) -> Tree:
    """A copy with CRAFT's and MASC's own labels mapped away. It keeps NML and HYPH."""
    tags: list[Tree] = []

    def mapped(node: Tree) -> list[Tree]:
        label = node.label()
        if isinstance(node[0], str):
            tag = bare_label(label)
            tag = BRACKETS.get(node[0], "SYM") if tag == "CODE" else RETAGGED.get(tag, tag)
            tags.append(Tree(tag, [node[0]]))
            return tags[-1:]
        children = [new for child in node for new in mapped(child)]
        return children if label in REMOVED else [Tree(RENAMED.get(label, label), children)]

    [result] = mapped(tree)
    quotes = [k for k, node in enumerate(tags) if node.label() == '"']
    # MASC's one tag for both quotes. An odd one out that follows punctuation closes a quotation.
    is_open = len(quotes) % 2 == 1 and quotes[0] > 0 and tags[quotes[0] - 1][0] in ",.?!"
    for k in quotes:
        is_open = k == 0 or (not is_open and k < len(tags) - 1)
        tags[k].set_label("``" if is_open else "''")
    return result


def is_plain(tree: Tree) -> bool:
    return all(n.label() in (TAGS if isinstance(n[0], str) else PHRASES) for n in tree.subtrees())


def plain_treebank(
    name: str, max_length: int | None = None, limit: int | None = None
) -> list[Tree]:
    with collector_paused():
        return [plain_penn(tree) for tree in load_treebank(name, max_length, limit)]


def near_probes(sentences: Sequence[Sequence[str]]) -> np.ndarray:
    """Which sentences differ from one that the tests parse by at most a word, or a third of them.

    Case, punctuation and order are ignored.
    """
    indexed = IndexedSentences.of(sentences)
    lowered = [word.lower() for word in indexed.types]
    is_word = np.array([any(map(str.isalnum, w)) and w not in ("-lrb-", "-rrb-") for w in lowered])
    lines = [line for file in PROBES.glob("*.txt") for line in file.read_text().splitlines()]
    short = np.flatnonzero(indexed.lengths <= 16)
    some, near = indexed.take(short), np.zeros(len(indexed), bool)
    lengths = np.add.reduceat(is_word[some.ids].astype(np.int32), some.offsets[:-1])
    for line in lines:
        words = [word for word in line.lower().split() if word[0].isalnum()]
        is_shared = np.fromiter(map(set(words).__contains__, lowered), np.int32)
        shared = np.add.reduceat(is_shared[some.ids], some.offsets[:-1])
        near[short] |= np.maximum(lengths, len(words)) - shared <= max(1, len(words) // 3)
    return near


def with_hyphens_joined(tree: Tree) -> Tree:
    """As text is tokenized that keeps a hyphenated word whole."""
    if isinstance(tree[0], str):
        return Tree(tree.label(), tree)
    joined: list[Tree] = []
    for child in map(with_hyphens_joined, tree):
        joined.append(child)
        last = joined[-3:]
        are_words = len(last) == 3 and all(isinstance(node[0], str) for node in last)
        if are_words and last[1] == Tree("HYPH", ["-"]):
            joined[-3:] = [Tree(child.label(), ["".join(node[0] for node in last)])]
    if len(joined) == 1 < len(tree) and tree.label() in ("NML", "ADJP", "QP"):
        return Tree({"QP": "CD"}.get(tree.label(), "JJ"), joined[0])
    if tree.label() in ("NP", "NML"):  # a participle or preposition that has become a modifier
        for k, child in enumerate(joined[:-1]):
            if child.label() in ("VP", "PP") and len(child) == 1 and "-" in child[0][0]:
                joined[k] = Tree("JJ", child[0])
    return Tree(tree.label(), joined)


def as_imperative(phrase: Tree, rng: random.Random) -> Tree:
    children = [phrase.copy(deep=True)]
    if (draw := rng.random()) < 0.07:
        children.insert(0, Tree("INTJ", [Tree("UH", ["please"])]))
    elif draw < 0.14:
        negation = Tree("RB", [rng.choice(["not", "n't"])])
        children = [Tree("VP", [Tree("VB", ["do"]), negation, *children])]
    if stop := rng.choice([*"......!", "", ""]):
        children.append(Tree(".", [stop]))
    tree = Tree("TOP", [Tree("S", children)])
    if rng.random() < 0.85:
        first = preterminals(tree)[0]
        first[0] = first[0].capitalize()
    return tree


def typed_carelessly(tree: Tree, rng: random.Random) -> Tree:
    """In lower case, or with no last stop, or both."""
    tree, draw = tree.copy(deep=True), rng.random()
    if draw < 0.7:
        for node in preterminals(tree):
            node[0] = node[0] if node[0] in BRACKETS else node[0].lower()
    clause = tree[0]
    if draw > 0.3 and len(clause) > 1 and clause[-1].label() == ".":
        clause.pop()
    return tree


def variants(trees: Sequence[Tree], seed: int = 0) -> list[Tree]:
    """What users type and these treebanks have little of."""
    rng, made = random.Random(seed), []
    for tree in trees:
        words, is_question = tree.leaves(), tree[0].label() in ("SQ", "SBARQ")
        if rng.random() < (0.7 if is_question else 0.04):
            made.append(typed_carelessly(tree, rng))
        if "-" in words and rng.random() < 0.35:
            made.append(with_hyphens_joined(tree))
        for phrase in tree.subtrees(lambda node: node.label() == "VP" and node[0].label() == "VB"):
            is_plausible = phrase[0][0] not in ("be", "have") and len(phrase.leaves()) <= 12
            if is_plausible and rng.random() < 0.3:
                made.append(as_imperative(phrase, rng))
    return made


def usable(trees: Sequence[Tree]) -> list[Tree]:
    """Less the slips of annotation, and the near copies of sentences that the tests parse."""
    near = near_probes([tree.leaves() for tree in trees])
    return [tree for tree, skip in zip(trees, near, strict=True) if not skip and is_plain(tree)]
