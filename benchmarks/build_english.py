"""Rebuild the bundled model from the train splits of CRAFT and MASC, in 20 minutes on one core.

python benchmarks/build_english.py

The network is kept in --work, and is not fitted again while it is there.
"""

import argparse
from collections import Counter
from dataclasses import replace
from pathlib import Path

import torch
from nltk import Tree

from parsegym import Parser
from parsegym.agents import train
from parsegym.agents.scorers.neural.scorer import NeuralScorer
from parsegym.agents.training.pretraining import pretrain
from parsegym.agents.training.splits import split
from parsegym.agents.training.supervised_neural import fit_neural
from parsegym.core import saving
from parsegym.corpus.trees import load_treebank
from parsegym.grammar import Grammar, induce

MASC_SHARE = 0.4  # of its trees in each epoch; CRAFT's are all there
LEAST_USES = 20
ALPHA = 0.005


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


def network(trees: list[Tree], chances: list[float], grammar: Grammar, path: Path) -> NeuralScorer:
    if not path.exists():
        fitting = split(len(trees)).fitting
        scorer = fit_neural(
            [trees[k] for k in fitting],
            grammar,
            chances=[chances[k] for k in fitting],
            after_epoch=lambda _, loss: print(f"loss {loss:.3f}", flush=True),
        )
        saving.save(path, scorer.to_saved())
    return saving.load(path, {"neural": NeuralScorer.from_saved})


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    options.add_argument("--work", type=Path, default=Path("out/english"))
    options.add_argument("--out", type=Path, default=Path("models/english.safetensors"))
    arguments = options.parse_args()
    torch.set_flush_denormal(True)
    trees, chances = training_trees()
    grammar = induce(trees, vertical=1, horizontal=0)
    scorer = network(trees, chances, grammar, arguments.work / "network.safetensors")
    start = Parser(grammar, pretrain(grammar, scorer, None, trees, 0))
    start.save(arguments.work / "start.model")
    priority = train(trees, start, priority="neural", alpha=ALPHA, log=print).priority
    origin = priority.origin | {"treebank": "craft:train and masc:train"}
    small = replace(priority, scorer=priority.scorer.rounded(), origin=origin)
    Parser(grammar, small).save(arguments.out)
    print(f"Saved {arguments.out}: {arguments.out.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
