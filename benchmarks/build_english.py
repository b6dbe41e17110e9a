"""Rebuild the bundled model from the train splits of CRAFT and MASC.

python benchmarks/build_english.py
"""

import argparse
import time
from collections import Counter
from pathlib import Path

import torch
from nltk import Tree

from parsegym.agents.holding_out import split
from parsegym.agents.neural import NeuralScorer, fit_neural
from parsegym.agents.span_cky import SpanCky
from parsegym.core import saving
from parsegym.corpus.brackets import match
from parsegym.corpus.trees import load_treebank, words_of
from parsegym.grammar import Grammar, induce

MASC_SHARE = 0.4  # of its trees in each epoch; CRAFT's are all there
LEAST_USES = 20


def roles(tree: Tree) -> list[tuple[str, bool]]:
    return [(node.label(), isinstance(node[0], str)) for node in tree.subtrees()]


def training_trees() -> tuple[list[Tree], list[float]]:
    """The trees, less MASC's annotation slips, and each one's chance of being in an epoch."""
    craft, masc = load_treebank("craft:train"), load_treebank("masc:train")
    for tree in masc:
        for node in tree.subtrees(lambda node: node[0] in ("-LRB-", "-RRB-")):
            node.set_label(node[0])  # MASC tags most round brackets as CODE
    uses = Counter(role for tree in craft + masc for role in roles(tree))
    masc = [tree for tree in masc if all(uses[role] >= LEAST_USES for role in roles(tree))]
    return craft + masc, [1.0] * len(craft) + [MASC_SHARE] * len(masc)


def span_cky_f1(grammar: Grammar, scorer: NeuralScorer, trees: list[Tree]) -> float:
    sentences = [words_of(tree) for tree in trees]
    found = SpanCky(grammar, scorer).decode(sentences)
    counts = [
        match(grammar.tree(decoded.nodes, words), tree)
        for decoded, words, tree in zip(found, sentences, trees, strict=True)
    ]
    return 200 * sum(c.matched for c in counts) / sum(c.gold + c.test for c in counts)


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--epochs", type=int, default=12)
    arguments.add_argument("--network", type=Path, default=Path("out/english/network.safetensors"))
    options = arguments.parse_args()
    torch.set_flush_denormal(True)
    trees, chances = training_trees()
    grammar = induce(trees, vertical=1, horizontal=0)
    grammar.save(options.network.with_name("xbar.grammar"))
    dev = load_treebank("craft:dev", max_length=40)[::4]

    def checkpoint(scorer: NeuralScorer, loss: float) -> None:
        saving.save(options.network, scorer.to_saved())
        f1 = span_cky_f1(grammar, scorer, dev)
        print(f"{time.process_time():5.0f} s  loss {loss:.3f}  F1 {f1:.2f}", flush=True)

    fitting = split(len(trees)).fitting
    trees, chances = [trees[k] for k in fitting], [chances[k] for k in fitting]
    fit_neural(trees, grammar, epochs=options.epochs, chances=chances, after_epoch=checkpoint)


if __name__ == "__main__":
    main()
