"""A search of your own: the right-branching baseline, over each word's likeliest tag.

parsegym evaluate sample:dev --code examples/own_search.py --search branching --set label=VP
"""

import math

import numpy as np

from parsegym.agents import Decoded, Parser, register_search
from parsegym.eval import evaluate
from parsegym.grammar import induce


class RightBranching:
    def __init__(self, grammar, priority, label="NP"):
        self.grammar = grammar
        self.symbol = grammar.first_symbol[grammar.labels.index(label)]

    def decode(self, sentences, tags=None):
        if tags is not None:
            raise ValueError("this search chooses its own tags")
        return [self.decode_one(words) for words in sentences]

    def decode_one(self, words):
        """Nodes are rows of symbol, start and end, in pre-order."""
        root, *leaves = self.grammar.flat_nodes(words)
        nodes = [root]
        for start, leaf in enumerate(leaves[:-1]):
            nodes += [(self.symbol, start, len(words)), leaf]
        nodes.append(leaves[-1])
        return Decoded(np.array(nodes), logprob=math.nan, pops=len(nodes), pushes=len(nodes))


register_search("branching", RightBranching)

if __name__ == "__main__":
    parser = Parser(induce("sample:train"), search="branching", label="VP")
    print(parser.parse_one(["The", "dog", "slept", "."]).pformat(margin=100))
    print(f"F1 {evaluate(parser, 'sample:dev').f1:.1f}")
