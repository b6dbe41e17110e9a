import numpy as np
import pytest

from parsegym import InputError, Parser
from parsegym.agents import TrainingSettings, train
from parsegym.agents.search.agenda import AgendaSearch
from parsegym.agents.training.dataset import Dataset, Example
from parsegym.corpus import read_trees
from parsegym.envs import Reward
from parsegym.eval import evaluate
from parsegym.grammar import Grammar
from parsegym.grammar.vocabulary import RARE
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
    assert [line.delta for line in lines] == [None, 1, 0.5, 0]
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


def test_every_stage_can_be_watched(sample_grammar, tmp_path):
    accumulating = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    reports, settings = [], TrainingSettings(epochs=2, scorer_epochs=2)
    watched = train(
        "sample", sample_grammar, settings=settings, watch=reports.append, tensorboard=tmp_path
    )
    assert [each[:3] for each in reports] == [
        ("supervised", 1, 1),
        ("supervised", 2, 1),
        ("start", 0, 1),
        ("policy", 1, 1),
        ("policy", 2, 0),
    ]
    assert all(50 < each.f1 <= 100 and 0 < each.entropy < np.log(each.pushes) for each in reports)
    events = accumulating.EventAccumulator(str(tmp_path)).Reload()
    for name in ("reward", "f1", "pops", "delta", "entropy"):
        steps, values = zip(
            *((e.step, e.value) for e in events.Scalars(f"held_out/{name}")), strict=True
        )
        assert steps == (0, 1, 2, 3, 4)
        assert values == pytest.approx([getattr(each, name) for each in reports])
    unwatched = train("sample", sample_grammar, settings=settings)
    assert watched.priority.weights == unwatched.priority.weights


@pytest.mark.parametrize("fault", [ZeroDivisionError, InputError])
def test_a_faulty_reward_names_its_sentence_and_keeps_the_checkpoint(
    linear_parser, tmp_path, fault
):
    lines, asked = [], []

    def reward(tree, gold, costs):
        asked.append(" ".join(gold.leaves()))
        if len(lines) < 2:
            return Reward()(tree, gold, costs)
        return np.nan if fault is InputError else 1 / 0

    keywords = {"settings": SHORT, "checkpoint": tmp_path / "state"}
    with pytest.raises(fault) as caught:
        train("sample:dev", linear_parser, reward=reward, log=lines.append, **keywords)
    assert repr(asked[-1]) in caught.exconly()
    resumed = []
    keywords |= {"log": resumed.append, "reward": lambda *given: Reward()(*given) + 5}
    train("sample:dev", linear_parser, **keywords)
    assert resumed[0] == lines[0] and resumed[-1].reward > 5


def test_a_run_that_gets_worse_says_so_and_returns_its_best(linear_parser):
    lines = []

    def falling(tree, gold, costs):
        return Reward()(tree, gold, costs) - len(lines)

    with pytest.warns(UserWarning, match="got worse.*best epoch, the start"):
        parser = train(
            "sample:dev", linear_parser, reward=falling, settings=SHORT, log=lines.append
        )
    assert parser.priority.weights == linear_parser.priority.weights


def test_practice_hides_rare_words_from_the_scorer(linear_parser):
    grammar, scorer = linear_parser.grammar(), linear_parser.priority.scorer
    examples = [Example(tree, grammar) for tree in read_trees("sample:train")]
    sentences = [example.words for example in examples]
    seen = Dataset(AgendaSearch(grammar, linear_parser.priority), examples, Reward()).batch.spans
    assert np.array_equal(seen.begin, scorer.tables(sentences, RARE).begin)
    assert not np.array_equal(seen.begin, scorer.tables(sentences).begin)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"start": "cold"}, "supervised or ucs"),
        ({"start": "ucs", "scorer_epochs": 2}, "is for the"),
    ],
)
def test_wrong_settings_are_named(keywords, cause):
    with pytest.raises(InputError, match=cause):
        TrainingSettings(**keywords)


def test_an_option_with_no_effect_is_named(linear_parser):
    with pytest.warns(UserWarning, match="scorer_epochs has no effect"):
        train("sample:dev", linear_parser, settings=TrainingSettings(0, scorer_epochs=2))
    with pytest.warns(UserWarning, match="device='cuda' has no effect"):
        train("sample:dev", linear_parser, device="cuda", settings=TrainingSettings(0))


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
