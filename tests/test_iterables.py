"""Whatever takes trees or sentences gives the same for an iterator as for a list."""

import gymnasium
import pytest

from parsegym import Parser
from parsegym.agents import TrainingSettings, train
from parsegym.agents.training.neural.distillation import read_sentences
from parsegym.corpus import write_trees
from parsegym.eval import curve, evaluate
from parsegym.grammar import induce
from parsegym.smoothing import Counts


def first_observation(make, trees, name, **keywords):
    env = make(f"parsegym:{name}", treebank=trees, **keywords)
    return repr(env.reset(seed=0)[0]), env.spec.id


OF_TREES = {
    "induce": lambda _, trees: induce(trees).symbols,
    "evaluate": lambda grammar, trees: evaluate(Parser(grammar), trees).matches,
    "curve": lambda grammar, trees: [
        point.measurement.quality
        for point in curve({"cky": iter([Parser(grammar)])}, trees, baselines=["ucs"]).points
    ],
    "train": lambda grammar, trees: (
        train(trees, grammar, settings=TrainingSettings(epochs=0)).priority.weights
    ),
    "make": lambda _, trees: first_observation(gymnasium.make, trees, "AgendaParse-v0"),
    "make v1": lambda _, trees: first_observation(gymnasium.make, trees, "AgendaParse-v1"),
    "make_vec": lambda _, trees: first_observation(
        gymnasium.make_vec, trees, "AgendaParse-v0", num_envs=2
    ),
}
OF_SENTENCES = {
    "log_probability": lambda grammar, rows: [*map(grammar.log_probability, rows)],
    "terminals": lambda grammar, rows: [*map(grammar.terminals, rows)],
    "parse_sents": lambda grammar, rows: [*map(list, Parser(grammar).parse_sents(rows))],
    "kbest_sents": lambda grammar, rows: Parser(grammar).kbest_sents(rows, 2),
    "from_sequences": lambda _, rows: Counts.from_sequences(rows, 2).contexts,
    "distill": lambda _, rows: [*read_sentences(rows, 100)],
}


@pytest.mark.parametrize("name", OF_TREES)
def test_trees(name, sample_grammar, sample_dev):
    call = OF_TREES[name]
    assert call(sample_grammar, (tree for tree in sample_dev)) == call(sample_grammar, sample_dev)


@pytest.mark.parametrize("name", OF_SENTENCES)
def test_sentences(name, sample_grammar, sample_dev):
    call, rows = OF_SENTENCES[name], [tree.leaves() for tree in sample_dev[:5]]
    assert call(sample_grammar, map(iter, rows)) == call(sample_grammar, rows)


def test_trees_are_written(sample_dev, tmp_path):
    write_trees(iter(sample_dev), tmp_path / "trees")
    assert len((tmp_path / "trees").read_text().splitlines()) == len(sample_dev)
