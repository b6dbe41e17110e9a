"""Untrained networks of the built-in kind, made without PyTorch."""

import numpy as np

from parsegym.agents.scorers.neural.scorer import NeuralScorer
from parsegym.agents.scorers.neural.words import FeatureVocabulary
from parsegym.corpus.trees import load_treebank
from parsegym.grammar import induce

TREES = load_treebank("sample:train", max_length=18, limit=70)
SENTENCES = [["Yes"], *(tree.leaves() for tree in TREES)]
GRAMMAR = induce(TREES, vertical=1, horizontal=0)
VOCABULARY = FeatureVocabulary.of(word for words in SENTENCES for word in words)


def random_network(hidden=48, layers=2):
    """They all have the same embeddings."""
    rng, phrases = np.random.default_rng(0), GRAMMAR.phrase_count
    tags = len(GRAMMAR.labels) - phrases

    def normal(*shape, inputs=1):
        return (rng.normal(size=shape) / inputs**0.5).astype(np.float32)

    arrays = {"encoder.embedding": normal(VOCABULARY.size, 32, inputs=3)}
    for depth in range(layers):
        size, layer = 2 * hidden if depth else 32, f"encoder.layers.{depth}"
        arrays[f"{layer}.inputs"] = normal(2, 3, size, hidden, inputs=size / 2)
        arrays[f"{layer}.recurrent"] = normal(2, 3, hidden, hidden, inputs=hidden / 2)
        arrays[f"{layer}.bias"] = normal(2, 3, hidden)
    for name, columns in (("sides", 64), ("tagger", tags)):
        arrays[name] = normal(2, 2 * hidden, columns, inputs=hidden / 4)
        arrays[f"{name}_bias"] = normal(columns, inputs=9)
    arrays |= {"output": normal(64, phrases, inputs=64), "width": normal(5, phrases) - 3}
    fields = {"labels": GRAMMAR.labels, "phrases": phrases, "vocabulary": VOCABULARY.values}
    return NeuralScorer(fields, arrays)
