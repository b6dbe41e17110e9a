import copy
import pickle
from collections import Counter
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from nltk import Tree
from random_networks import GRAMMAR, TREES, random_network

from parsegym import InputError, Parser
from parsegym.agents.scorers.cascade import FEATURES, CascadePolicy, CascadeScorer
from parsegym.agents.training.pretraining import pretrain
from parsegym.engine import chart
from parsegym.envs import (
    ITEM_FEATURES,
    ITEM_UNITS,
    SEARCH_FEATURES,
    TASKS,
    Costs,
    Reward,
)
from parsegym.envs.items import episode
from parsegym.eval import evaluate
from parsegym.oracles import DeltaOracle

POP, SCORE = "parsegym:AgendaParse-v1", "parsegym:AgendaScore-v0"
TOYS = ["parsegym:AgendaParse-Toy-v1", "parsegym:AgendaScore-Toy-v0"]
both = pytest.mark.parametrize("name", [POP, SCORE])


def finish(env, seen, choose):
    steps = [env.step(choose(seen))]
    while not steps[-1][2]:
        steps.append(env.step(choose(steps[-1][0])))
    return steps


def at_random(env, seed):
    """It drops few items, so that parses are found too."""
    rng, window = np.random.default_rng(seed), env.unwrapped.window
    if isinstance(env.action_space, gymnasium.spaces.Box):
        return lambda _: rng.uniform(-1.05, 1, window + 1).clip(-1, 1).astype(np.float32)
    return lambda _: int(rng.integers(4 if rng.random() < 0.8 else 2 * window + 2))


@pytest.mark.parametrize("name", [POP, SCORE, *TOYS])
@pytest.mark.filterwarnings("error")
def test_gymnasium_finds_nothing_wrong(name):
    check_env(gymnasium.make(name).unwrapped)


@both
@pytest.mark.parametrize("shaped", [False, True])
@pytest.mark.parametrize(
    "reward", [Reward(0.01), Reward(0.1, 0, "recall"), lambda t, g, c: -c.pops]
)
def test_rewards_sum_to_the_reward_of_the_result(name, shaped, reward):
    env = gymnasium.make(name, reward=reward, shaped=shaped, budget=9, window=6)
    for seed in range(10):
        steps = finish(env, env.reset(seed=seed)[0], at_random(env, seed))
        info, tree, gold = steps[-1][4], env.unwrapped.episode.tree(), env.unwrapped.gold
        costs = Costs(info["pops"], info["pushes"], info["words"])
        assert sum(step[1] for step in steps) == pytest.approx(reward(tree, gold, costs))
        assert info["f1"] == pytest.approx(Reward(0)(tree, gold, costs))
        assert all(step[0] in env.observation_space and not step[3] for step in steps)
        assert (len(steps) if name == POP else costs.pops) <= 9 * costs.words


def test_shaping_pays_for_each_gold_node_as_it_is_popped():
    tree = Tree.fromstring("(S (NP (D the) (N dog)) (V slept))")
    env = gymnasium.make(POP, treebank=[tree], alpha=0, shaped=True).unwrapped
    steps = finish(env, env.reset(seed=0)[0], lambda _: env.oracle_action())
    assert [step[1] for step in steps[:5]] == pytest.approx([0.2] * 5)


@both
def test_the_observation_reads_back_through_the_vocabularies(name):
    env = gymnasium.make(name, window=5).unwrapped
    choose, labels = at_random(env, 0), env.label_vocabulary
    pops, crossings = (ITEM_FEATURES.index(each) for each in ("span_pops", "crossings"))

    def checked(seen):
        words, shown, popped = env.episode.words, env.episode.candidates(), env.episode.chart()
        assert [env.word_vocabulary[k] for k in seen["words"] if k] == words
        assert np.count_nonzero(seen["tags"]) == len(words)
        spans = Counter((item.start, item.end) for item in popped)
        for item, row, features in zip(shown, seen["items"], seen["features"], strict=False):
            label, symbol, start, split, end, left, right = row
            assert (labels[label], env.symbol_vocabulary[symbol], start, end) == item[1:5]
            assert not right or {(labels[left], start, split), (labels[right], split, end)} <= {
                (each.label, each.start, each.end) for each in popped
            }
            count = sum(i < start < j < end or start < i < end < j for i, j in spans)
            assert features[crossings] == pytest.approx(count / (count + 2))
            assert features[pops] == pytest.approx(spans[start, end] / (spans[start, end] + 2))
        assert not seen["items"][len(shown) :].any() and not seen["features"][len(shown) :].any()
        have = {at: labels[label] for at, label in np.ndenumerate(seen["chart"]) if label}
        assert have == {(item.start, item.end): item.label for item in popped}
        assert seen["action_mask"].tolist() == env.action_masks().tolist()
        assert seen["action_mask"][:5].sum() == len(shown)
        return choose(seen)

    for seed in range(3):
        finish(env, env.reset(seed=seed, options={"max_length": 8})[0], checked)


def test_every_waiting_item_can_be_popped_through_the_action_space():
    env = gymnasium.make(POP, window=3, budget=1000).unwrapped
    env.reset(options={"index": 3})
    for action in (0, 6, 0, 0, 1, 6, 2, 0):
        env.step(action)
    agenda, popped = env.episode.agenda(), env.episode.chart()
    assert len(agenda) > 12
    for item in agenda:
        twin = env.clone()
        for _ in range(-(-len(agenda) // 3)):
            if (action := twin.action_for(item)) == 6:
                twin.step(action)
        assert twin.episode.agenda() == agenda
        twin.step(twin.action_for(item))
        assert twin.episode.chart() == [*popped, item]


def test_drops_masked_actions_and_bad_ones():
    env = gymnasium.make(POP, window=2).unwrapped
    env.reset(seed=0)
    first, second = env.episode.candidates()
    env.step(2 + 1)
    assert second not in env.episode.agenda() and env.episode.chart() == []
    env.step(5)
    assert env.episode.chart() == [first]
    for action in (6, -1, 0.5, np.nan, "0", None, first):
        with pytest.raises(InputError, match="from 0 to 5"):
            env.step(action)
    kept = env.episode.agenda()[0]
    env.reset(options={"words": ["Nothing", "alike", "here"]})
    with pytest.raises(InputError, match="not on the agenda"):
        env.action_for(kept)


def test_the_engine_pops_the_best_scored_and_never_the_dropped():
    env = gymnasium.make(SCORE, window=200).unwrapped
    env.reset(seed=0)
    shown = env.episode.candidates()
    for bad, cause in ((np.full(201, np.nan), "nan"), (np.full(201, -7), "-7"), ([0], "shape")):
        with pytest.raises(InputError, match=cause):
            env.step(bad)
    action = np.resize([-1.0, -np.inf], 201)
    action[[0, 2]] = 0.1, 0.9
    env.step(action)
    episode = env.episode
    assert episode.chart()[0].id == shown[2].id and episode.costs.pushes >= 2
    alive = {item.id for item in episode.chart() + episode.agenda()}
    assert alive & {item.id for item in shown} == {shown[0].id, shown[2].id}


def english():
    """With its usual network alone, as the environments take it."""
    parser = Parser.load()
    scorer = getattr(parser.priority.scorer, "default", parser.priority.scorer)
    return Parser(parser.grammar(), replace(parser.priority, scorer=scorer))


@pytest.mark.parametrize("model", ["linear", "english"])
def test_a_built_in_priority_gives_the_same_trees_from_outside(model, linear_parser, sample_dev):
    parser = linear_parser if model == "linear" else english()
    priority = parser.priority
    keywords = {"model": parser, "order": priority, "budget": priority.budget}
    env = gymnasium.make(SCORE, treebank=sample_dev, window=8, **keywords)
    weights = [priority.weights.get(name, 0) for name in ITEM_FEATURES] * np.array(ITEM_UNITS)

    def agent(seen):
        scores = seen["features"] @ weights + priority.weights.get("bias", 0)
        stop = 10 * seen["progress"][SEARCH_FEATURES.index("stop_priority")]
        return np.append(scores, stop) / 1e3

    same = []
    for index, want in enumerate(parser.analyse([tree.leaves() for tree in sample_dev])):
        info = finish(env, env.reset(options={"index": index})[0], agent)[-1][4]
        assert env.unwrapped.episode.tree() == want.tree
        same.append((info["pops"], info["pushes"]) == (want.pops, want.pushes))
    assert np.mean(same) >= 0.9  # single precision may flip a near tie


@both
def test_a_model_brings_its_scores(name):
    def in_order(seen):
        if name == POP:
            return 65 * seen["action_mask"][65]
        return np.append(seen["features"][:, 0] / 100, 1)

    parser = english()
    scored, bare = (
        evaluate(in_order, "sample:dev", env=gymnasium.make(name, model=model))
        for model in ("english", parser.grammar())
    )
    assert scored.f1 > max(evaluate(parser, "sample:dev").f1 - 4, bare.f1 + 3)
    assert scored.pops < 0.6 * bare.pops


@both
def test_a_saved_cascade_brings_the_scores_of_its_usual_network(name, tmp_path):
    networks = [random_network(hidden).quantized() for hidden in (16, 32, 48)]
    policy = CascadePolicy(np.ones(7), np.zeros((7, 3, 3, len(FEATURES))))
    priority, shown = pretrain(GRAMMAR, networks[0], None, [], 0), []
    for scorer in (CascadeScorer(networks, policy, 1), *networks[:2]):
        Parser(GRAMMAR, replace(priority, scorer=scorer)).save(path := tmp_path / str(len(shown)))
        env = gymnasium.make(name, treebank=TREES, model=path, forget=2)
        shown.append(pickle.loads(pickle.dumps(env)).reset(seed=0)[0]["features"])
    assert np.array_equal(shown[0], shown[2]) and not np.allclose(shown[0], shown[1])


@both
def test_the_oracle_is_quick_and_right_even_where_the_grammar_lacks_a_rule(name, sample_grammar):
    env = gymnasium.make(name, treebank="sample:dev", model=sample_grammar, window=4).unwrapped
    infos, steps = [], 0

    def follow(_):
        action = env.oracle_action()
        assert action in env.action_space
        return action

    for index in range(len(env.sentence_lengths)):
        played = finish(env, env.reset(options={"index": index})[0], follow)
        infos, steps = [*infos, played[-1][4]], steps + len(played)
    assert np.mean([info["f1"] for info in infos]) > 0.9 > min(info["f1"] for info in infos)
    assert steps < 5 * env.sentence_lengths.sum()


@both
def test_the_oracle_on_craft(name, corpora):
    env = gymnasium.make(name, treebank="craft:dev", model="english", min_length=10, max_length=30)
    played = [
        finish(env, env.reset(seed=seed)[0], lambda _: env.unwrapped.oracle_action())
        for seed in range(60)
    ]
    assert np.mean([steps[-1][4]["f1"] for steps in played]) > 0.95
    assert max(len(steps) / steps[-1][4]["words"] for steps in played) < 5


@both
def test_a_chart_that_must_grow_changes_nothing(name, monkeypatch):
    def run():
        env = gymnasium.make(name, shaped=True)
        return [finish(env, env.reset(seed=k)[0], at_random(env, k)) for k in range(4)]

    def cramped(self):
        return chart.Workspace(self._config.rules, chart.Capacity(40, 0, 8, 2, 16, 8, 4))

    want = run()
    monkeypatch.setattr(episode.ItemEpisode, "_new_space", cramped)
    monkeypatch.setattr(episode, "_LOGGED_STEPS", 1)
    assert data_equivalence(run(), want, exact=True)
    monkeypatch.setattr(chart, "MAX_BYTES", 0)
    assert not any(steps[-1][4]["parsed"] for steps in run())


@both
@pytest.mark.parametrize(
    "duplicate",
    [copy.deepcopy, lambda e: pickle.loads(pickle.dumps(e)), lambda e: e.unwrapped.clone()],
)
def test_copies_keep_the_state_and_go_their_own_way(name, duplicate):
    env = gymnasium.make(name, min_length=8, shaped=True)
    env.reset(seed=4)
    for seed in range(5):
        seen = env.step(at_random(env, seed)(None))[0]
    twin, other = duplicate(env), duplicate(env)
    assert twin.unwrapped.episode.candidates() == env.unwrapped.episode.candidates()
    finish(other, seen, at_random(env, 2))
    runs = [(finish(each, seen, at_random(env, 1)), each.reset()) for each in (env, twin)]
    assert data_equivalence(*runs, exact=True)


@both
def test_a_sentence_with_no_items_ends_and_a_long_one_is_refused(name, cases):
    env = gymnasium.make(name, model=cases / "grammars" / "mixed_rhs.pcfg", max_length=5).unwrapped
    seen = env.reset(options={"words": ["two"]})[0]
    with pytest.warns(UserWarning, match="no gold tree"):
        (step,) = finish(env, seen, lambda _: env.oracle_action())
    assert env.episode.tree().leaves() == ["two"] and not step[4]["parsed"]
    for options in ({"words": ["one"] * 6}, {"max_length": 6}):
        with pytest.raises(InputError, match="6 words, but observations hold 5"):
            env.reset(options=options)


@pytest.mark.parametrize(
    "wrong", [{"window": 5000}, {"max_length": 501}, {"budget": 0}, {"forget": -1}, {"order": "a*"}]
)
def test_settings_are_refused_before_the_treebank_is_read(wrong):
    with pytest.raises(InputError, match=f"{next(iter(wrong))} is"):
        gymnasium.make_vec(POP, 2, treebank="no/such.ptb", **wrong)


def test_the_toy_task_has_fixed_splits_that_do_not_overlap():
    splits = [TASKS["toy"].trees(split) for split in ("train", "dev", "test")]
    texts = ["".join(tree.leaves()) for trees in splits for tree in trees]
    assert len(set(texts)) == len(texts) == 3000
    assert texts[0] == "7*3/4^3*6^5"

    def bracketed(tree):
        return tree[0] if tree.label() != "E" else f"({''.join(map(bracketed, tree))})"

    for tree in splits[2]:
        if "^" not in (text := "".join(tree.leaves())):  # Python groups powers to the right
            assert eval(bracketed(tree[0])) == eval(text)
    found = evaluate(lambda _: 0, splits[2][:50], env=DeltaOracle(gymnasium.make(TOYS[0]), 1))
    assert found.f1 == 100
    for wrong, cause in (
        ({"split": "valid"}, "split is 'valid'"),
        ({"split": "test", "treebank": splits[0]}, "give one"),
        ({"task": "tiny"}, "task is 'tiny'"),
    ):
        with pytest.raises(InputError, match=cause):
            gymnasium.make(TOYS[0], **wrong)


def test_the_short_task_keeps_its_grammar_and_its_charts_are_small(corpora, tmp_path, monkeypatch):
    monkeypatch.setenv("PARSEGYM_CACHE", str(tmp_path))
    env = gymnasium.make("parsegym:AgendaParse-Short-v1", split="dev")
    assert (tmp_path / "tasks" / "short.grammar").is_file()
    assert set(env.unwrapped.sentence_lengths) == set(range(5, 16))
    for seed in range(20):
        finish(env, env.reset(seed=seed)[0], at_random(env, seed))
    assert env.unwrapped.episode.nbytes < 4e6
