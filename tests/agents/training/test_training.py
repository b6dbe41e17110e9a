import numpy as np
import pytest

from parsegym import InputError, Parser
from parsegym.agents import TrainingSettings, train
from parsegym.corpus import read_trees
from parsegym.envs import Reward
from parsegym.eval import evaluate
from parsegym.grammar import Grammar
from parsegym.oracles import DeltaSchedule

SHORT = TrainingSettings(epochs=3)


def test_a_policy_is_far_cheaper_than_uniform_cost_search(linear_parser):
    learned, exact = (
        evaluate(p, "sample:dev") for p in (linear_parser, linear_parser.with_search("ucs"))
    )
    assert learned.pops * 3 < exact.pops
    assert learned.f1 > exact.f1 - 3


@pytest.mark.parametrize("features", ["rich", "paper"])
def test_a_larger_alpha_gives_fewer_pops(sample_grammar, features):
    dear, cheap = (
        evaluate(
            train("sample", sample_grammar, alpha=a, features=features, settings=SHORT), "sample"
        )
        for a in (1e-5, 0.3)
    )
    assert cheap.pops < 0.9 * dear.pops


def test_the_seed_fixes_the_result(sample_grammar, tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        train("sample:train", sample_grammar, seed=seed, settings=SHORT).save(tmp_path / name)
    a, b, c = ((tmp_path / name).read_bytes() for name in "abc")
    assert a == b != c


def test_the_log_follows_the_schedule_and_the_best_epoch_is_kept(sample_grammar):
    lines = []
    settings = TrainingSettings(epochs=3, delta=DeltaSchedule(1, 0.5))
    parser = train("sample", sample_grammar, alpha=0.05, settings=settings, log=lines.append)
    assert [line.delta for line in lines] == [None, 1, 0.5, 0.25]
    assert max(line.reward for line in lines[1:]) > lines[0].reward
    again = []
    train("sample", parser, alpha=0.05, settings=TrainingSettings(epochs=0), log=again.append)
    assert again[0].reward == max(line.reward for line in lines)


def test_a_function_that_equals_the_usual_reward_trains_the_same_policy(sample_grammar):
    usual = Reward(0.02)
    first, second = (
        train("sample:dev", sample_grammar, reward=reward, settings=SHORT).priority.weights
        for reward in (usual, lambda tree, gold, costs: usual(tree, gold, costs))
    )
    assert first == pytest.approx(second)


def test_training_leaves_its_start_alone_and_fixed_weights_fixed(linear_parser):
    before = linear_parser.priority.scorer.weights.copy()
    settings = TrainingSettings(epochs=2, fixed=("floor",))
    after = train("sample", linear_parser, alpha=0.1, settings=settings).priority
    assert np.array_equal(linear_parser.priority.scorer.weights, before)
    assert after.weights["floor"] == linear_parser.priority.weights["floor"]
    assert after.weights["stop_bias"] != linear_parser.priority.weights["stop_bias"]


def test_the_gradient_reaches_a_networks_weights(sample_grammar, tmp_path):
    settings = TrainingSettings(epochs=0, scorer_epochs=3)
    start = train("sample", sample_grammar, priority="neural", settings=settings)
    trained = train(
        "sample", start, priority="neural", alpha=0.1, settings=TrainingSettings(epochs=1)
    )
    before, after = (parser.priority.scorer.to_saved().arrays for parser in (start, trained))
    assert all(not np.array_equal(before[name], after[name]) for name in before)
    trained.save(tmp_path / "model")
    words = [["The", "dog", "slept", "."]]
    assert Parser.load(tmp_path / "model").analyse(words) == trained.analyse(words)


@pytest.mark.parametrize("bounds", ["context", "projected", "posterior"])
def test_bounds_can_be_a_feature(sample_grammar, bounds):
    settings = TrainingSettings(epochs=1)
    parser = train(
        "sample:train", sample_grammar, features="paper", bounds=bounds, settings=settings
    )
    assert parser.priority.weights["bound"] > 0
    assert evaluate(parser, "sample:dev").f1 > 70


def test_two_trees_are_enough(cases):
    from parsegym.grammar import induce

    trees = list(read_trees(cases / "trees" / "many_lines.mrg"))
    assert evaluate(train(trees, induce(trees), settings=SHORT), trees).f1 == 100


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"priority": "cubic"}, "linear or neural"),
        ({"features": "all"}, "rich or paper"),
        ({"alpha": -1}, "alpha is -1"),
        ({"alpha": float("nan")}, "alpha is nan"),
        ({"encoder": "bert"}, "only a neural priority"),
        ({"bounds": "tight"}, "bounds is 'tight'"),
        ({"reward": lambda *_: float("inf")}, "must be finite"),
    ],
)
def test_wrong_arguments_are_named(sample_grammar, keywords, cause):
    with pytest.raises(InputError, match=cause):
        train("sample:dev", sample_grammar, **keywords)


def test_trees_must_share_labels_with_the_grammar(cases):
    with pytest.raises(InputError, match="none of the grammar's labels"):
        train("sample", Grammar.load(cases / "grammars" / "mixed_rhs.pcfg"))
