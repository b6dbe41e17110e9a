"""A feature of your own: weigh it by hand, train it, save it and load it.

A command takes this file as it is:

    parsegym train sample:train --model english --features rich,strands_article \\
        --code examples/own_feature.py --out out/own_feature.model
"""

import numpy as np

from parsegym.agents import Parser, Priority, TrainingSettings, register_feature, train
from parsegym.eval import evaluate
from parsegym.grammar import induce


def strands_article(words, grammar):
    """1 for a span of several words that ends with an article, as phrases seldom do."""
    values = np.zeros((len(words), len(words) + 1))
    for place, word in enumerate(words):
        if word.lower() in ("a", "an", "the"):
            values[:place, place + 1] = 1
    return values


register_feature("strands_article", strands_article)

if __name__ == "__main__":
    grammar = induce("sample:train")
    for weight in (0, -9):
        by_hand = Priority({"inside": 1, "prior": 1, "strands_article": weight})
        print(f"Weight {weight}: {evaluate(Parser(grammar, by_hand), 'sample:dev').pops} pops")

    settings = TrainingSettings(epochs=2)
    trained = train("sample:train", grammar, features="rich,strands_article", settings=settings)
    trained.save("out/own_feature.model")
    loaded = Parser.load("out/own_feature.model")
    print(f"Learned weight: {loaded.priority.weights['strands_article']:.2f}")
    print(evaluate(loaded, "sample:dev"))
