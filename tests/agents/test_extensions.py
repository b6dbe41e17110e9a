"""Features, scorers, searches and rewards from a user's file."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from parsegym import InputError, Parser
from parsegym.agents import (
    Decoded,
    Priority,
    SpanTables,
    TrainingSettings,
    register_feature,
    register_scorer,
    register_search,
    train,
)
from parsegym.agents.scorers.registry import SCORERS
from parsegym.cli.common.options import open_parser
from parsegym.engine.weights import REGISTERED
from parsegym.envs import Costs, Reward
from parsegym.eval import evaluate

EXAMPLES = Path(__file__).parents[2] / "examples"
WORDS = ["The", "old", "dog", "slept", "in", "the", "barn", "."]
FOM = {"inside": 1, "prior": 1}


def odd_start(words, grammar):
    return np.tile(np.arange(len(words))[:, None] % 2, len(words) + 1)


def widths(words, grammar):
    return np.arange(len(words) + 1) - np.arange(len(words))[:, None]


def is_np(words, grammar):
    return np.ones((len(words), len(words) + 1, 1)) * (np.array(grammar.labels) == "NP")


for function in (odd_start, widths, is_np):
    register_feature(function.__name__, function)


def agenda(grammar, order):
    env = gymnasium.make("parsegym:AgendaParse-v0", model=grammar, order=order).unwrapped
    seen, _ = env.reset(options={"words": WORDS})
    assert seen["candidates"].shape == (32, 40)
    while not (env.episode.has_parse or env.step(0)[2]):
        pass
    return env.episode.chart()


def test_a_feature_changes_the_pops(sample_grammar):
    plain, odd = (
        Parser(sample_grammar, Priority(weights)).analyse([WORDS])[0]
        for weights in (FOM, FOM | {"odd_start": -9})
    )
    assert plain.pops != odd.pops and odd.status == "ok"


def test_a_feature_equal_to_a_built_in_one_gives_the_same_search(sample_grammar, sample_dev):
    own, built_in = (
        Parser(sample_grammar, Priority(FOM | {name: 0.5})).analyse(
            [t.leaves() for t in sample_dev]
        )
        for name in ("widths", "width")
    )
    assert [each.tree for each in own] == [each.tree for each in built_in]
    assert sum(each.pops for each in own) == pytest.approx(sum(e.pops for e in built_in), rel=0.01)


def test_priorities_are_the_weighted_sum_of_features(sample_grammar):
    items = agenda(sample_grammar, {"widths": 0.25, "is_np": 7, "odd_start": -3})
    assert {"NP"} < {item.label for item in items}
    for item in items:
        want = 0.25 * (item.end - item.start) + 7 * (item.label == "NP") - 3 * (item.start % 2)
        assert item.priority == pytest.approx(want)


def test_training_weighs_a_useful_feature_upward(sample_grammar, sample_dev):
    spans = {tuple(t.leaves()): sample_grammar.labelled_spans(t) for t in sample_dev}

    def is_gold(words, grammar):
        values = np.zeros((len(words), len(words) + 1, len(grammar.labels)))
        label, start, end = spans[tuple(words)].T
        values[start, end, label] = 1
        return values

    register_feature("is_gold", is_gold)
    settings = TrainingSettings(epochs=3, explore=False, batch_size=4)
    start = Parser(sample_grammar, Priority(FOM))
    keywords = {"features": "paper,is_gold", "alpha": 0.01, "settings": settings}
    trained = train(sample_dev, start, **keywords)
    assert trained.priority.weights["is_gold"] > 0.1
    assert evaluate(trained, sample_dev).pops < evaluate(start, sample_dev).pops


def test_a_model_names_what_it_needs(sample_grammar, tmp_path, monkeypatch):
    scorer = runpy.run_path(EXAMPLES / "own_scorer.py")["WidthScorer"]
    table = np.random.default_rng(0).normal(size=(5, len(sample_grammar.labels)))
    weights = FOM | {"odd_start": -2, "span": 1}
    parser = Parser(sample_grammar, Priority(weights, scorer(sample_grammar.labels, table)))
    parser.save(path := tmp_path / "model")
    assert Parser.load(path).analyse([WORDS]) == parser.analyse([WORDS])
    monkeypatch.delitem(REGISTERED, "odd_start")
    with pytest.raises(InputError, match=r"model: .*'odd_start'.*register_feature.*--code"):
        Parser.load(path)
    monkeypatch.delitem(SCORERS, "widths")
    with pytest.raises(InputError, match=r"model: .*'widths'.*register_scorer.*--code"):
        Parser.load(path)
    with pytest.raises(InputError, match="cannot be saved"):
        parser.save(path)


def test_training_never_drops_the_user_s_scorer_in_silence(sample_grammar):
    scorer = runpy.run_path(EXAMPLES / "own_scorer.py")["WidthScorer"]
    table = np.zeros((5, len(sample_grammar.labels)))
    model = Parser(
        sample_grammar, Priority(FOM | {"span": 1}, scorer(sample_grammar.labels, table))
    )
    settings = TrainingSettings(epochs=0)
    assert train("sample:dev", model, priority=None, settings=settings).priority.kind == "widths"
    with pytest.warns(UserWarning, match="choose the priority 'widths'"):
        train("sample:dev", model, settings=settings)


def test_workers_import_the_user_s_file(sample_grammar, sample_dev, tmp_path):
    runpy.run_path(code := EXAMPLES / "own_feature.py")
    parser = Parser(sample_grammar, Priority(FOM | {"strands_article": 5}))
    parser.save(model := tmp_path / "model")

    def run(*arguments, text=None):
        command = [sys.executable, "-m", "parsegym", *arguments, "--model", model, "--json"]
        command += ["--jobs", "2", "--code", code]
        done = subprocess.run(command, input=text, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)["pops"]

    assert run("evaluate", "sample:dev") == evaluate(parser, sample_dev).pops
    assert run("parse", text=" ".join(WORDS)) == parser.analyse([WORDS])[0].pops


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (np.zeros((8, 8)), r"has shape \(8, 8\)"),
        (np.zeros((8, 9, 2)), r"has shape \(8, 9, 2\)"),
        (np.full((8, 9), np.nan), r"is nan at \[0, 1\]"),
        (np.full((8, 9), "NP"), "gave .* not numbers"),
        (None, "gave .* not numbers"),
    ],
)
def test_a_bad_feature_is_named(values, cause, sample_grammar):
    register_feature("bad", lambda words, grammar: values)
    with pytest.raises(InputError, match=f"the feature 'bad' {cause}"):
        Parser(sample_grammar, Priority({"bad": 1})).analyse([WORDS])


@pytest.mark.parametrize("search", ["learned", "span-cky"])
def test_a_bad_scorer_is_named(search, sample_grammar):
    labels = sample_grammar.labels
    for own, given, cause in [
        (labels, SpanTables(begin=np.zeros((3, len(labels)))), "'begin' has shape"),
        (labels, SpanTables(width=np.full((3, len(labels)), np.nan)), "nan in its table 'width'"),
        (labels, np.zeros(3), "not SpanTables"),
        (["Nope", *labels[1:]], SpanTables(), "has no 'Nope'"),
    ]:
        scorer = type("Bad", (), {"labels": own, "tables": lambda *_, given=given: given})()
        with pytest.raises(InputError, match=f"the scorer 'Bad'.*{cause}"):
            Parser(sample_grammar, Priority(FOM, scorer), search).analyse([WORDS])


@pytest.mark.parametrize(
    "nodes",
    [
        [[0, 0, 2], [9999, 0, 1], [0, 1, 2]],
        [[0, 0, 2], [0, 0, 1]],
        [[0, 0, 1], [0, 1, 2]],
        [[0, 0, 2], [0, 1, 2], [0, 0, 1]],
        [[0, 0, 3], [0, 0, 1], [0, 1, 2]],
        [[0, 0, 2]],
        [[0.0, 0.0, 2.0]],
    ],
)
def test_a_bad_search_is_named(nodes, sample_grammar):
    search = type("Bad", (), {"decode": lambda *_: [Decoded(np.array(nodes), 0.0, 1, 1)]})
    register_search("bad", lambda grammar, priority: search())
    with pytest.raises(InputError, match="the search 'bad' gave"):
        Parser(sample_grammar, search="bad").analyse([WORDS[:2]])


def test_a_search_s_root_is_the_start_symbol(sample_grammar):
    nodes = sample_grammar.flat_nodes(WORDS)
    nodes[0, 0] = nodes[1, 0]
    search = type("Bad", (), {"decode": lambda *_: [Decoded(nodes, 0.0, 1, 1)]})
    register_search("bad", lambda grammar, priority: search())
    with pytest.raises(InputError, match="first_symbol"):
        Parser(sample_grammar, search="bad").analyse([WORDS])


def test_a_search_s_options_come_typed_from_the_command(sample_grammar, tmp_path):
    heard, search = [], type("Any", (), {"decode": print})

    def make(grammar, priority, a=None, b=None, c=None, d=None):
        heard.extend([a, b, c, d])
        return search()

    register_search("typed", make)
    sample_grammar.save(tmp_path / "grammar")
    open_parser(
        str(tmp_path / "grammar"), "typed", ["a=False", "b=-3", "c=0.5", "d=VP"], None, "cpu", None
    )
    assert repr(heard) == "[False, -3, 0.5, 'VP']"


@pytest.mark.parametrize(
    ("register", "name"),
    [(register_feature, "width"), (register_scorer, "linear"), (register_search, "cky")],
)
def test_a_built_in_name_is_kept(register, name):
    with pytest.raises(InputError, match="built in"):
        register(name, print)


class Plain(Reward):
    pass


class Squared(Reward):
    def speed(self, costs):
        return -((costs.pops / costs.words) ** 2)


class Doubled(Reward):
    def __call__(self, tree, gold, costs):
        return 2 * super().__call__(tree, gold, costs)


@pytest.mark.parametrize("reward", [Plain(0.01), Squared(0.01), Doubled(0.01)])
def test_a_subclass_of_reward_is_paid_step_by_step(reward, sample_grammar):
    keywords = {"model": sample_grammar, "reward": reward}
    env = gymnasium.make("parsegym:AgendaParse-v0", **keywords).unwrapped
    vector = gymnasium.make_vec("parsegym:AgendaParse-v0", 1, **keywords)
    env.reset(seed=0), vector.reset(seed=0)
    paid, has_ended = [], False
    while not has_ended:
        action = 32 if env.episode.has_parse else 0
        _, step_reward, has_ended, _, info = env.step(action)
        assert vector.step([action])[1] == pytest.approx([step_reward])
        paid.append(step_reward)
    assert all(each < 0 for each in paid[:-1])
    costs = Costs(info["pops"], info["pushes"], info["words"])
    assert sum(paid) == pytest.approx(reward(info["tree"], env.gold, costs))


def test_a_bad_subclass_of_reward_is_named(sample_grammar):
    broken = type("Broken", (Reward,), {"speed": lambda *_: np.nan})
    with pytest.raises(InputError, match=r"such as Broken\(\)"):
        gymnasium.make("parsegym:AgendaParse-v0", model=sample_grammar, reward=broken)
    env = gymnasium.make("parsegym:AgendaParse-v0", model=sample_grammar, reward=broken())
    with pytest.raises(InputError, match=r"Broken\.speed gave"):
        env.reset(seed=0), env.step(0)
