import copy
import pickle
import warnings
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from nltk import Tree

from parsegym import InputError, Parser
from parsegym.agents import Priority
from parsegym.engine.chart import Capacity
from parsegym.envs import CANDIDATE_FEATURES, Costs, Reward, episode

PARSE, PRIORITY = "parsegym:AgendaParse-v0", "parsegym:AgendaPriority-v0"
both = pytest.mark.parametrize("name", [PARSE, PRIORITY])


def default_action(seen):
    if isinstance(seen, dict):
        return (len(seen["action_mask"]) - 1) * seen["action_mask"][-1]
    return np.zeros(14)


def finish(env, seen, choose=default_action):
    steps = [env.step(choose(seen))]
    while not steps[-1][2]:
        steps.append(env.step(choose(steps[-1][0])))
    return steps


def at_random(env, seed):
    space = copy.deepcopy(env.action_space)
    space.seed(seed)
    return lambda _: space.sample()


@both
def test_gymnasium_finds_nothing_wrong(name):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", ".*AgendaParse-v0 is out of date")
        check_env(gymnasium.make(name).unwrapped)


@both
@pytest.mark.parametrize(
    "reward", [Reward(0.01), Reward(0.1, 0, "recall"), lambda t, g, c: -c.pops]
)
def test_rewards_sum_to_the_reward_of_the_result(name, reward):
    env = gymnasium.make(name, reward=reward, treebank="sample:dev", model="english", budget=30)
    for seed in range(10):
        steps = finish(env, env.reset(seed=seed)[0], at_random(env, seed))
        info = steps[-1][4]
        costs = Costs(info["pops"], info["pushes"], info["words"])
        want = reward(info["tree"], env.unwrapped.gold, costs)
        assert sum(step[1] for step in steps) == pytest.approx(want)
        assert all(step[0] in env.observation_space and not step[3] for step in steps)
        assert costs.pops <= 30 * costs.words


@both
def test_the_default_action_is_the_figure_of_merit(name, sample_grammar, sample_dev):
    env = gymnasium.make(name, treebank=sample_dev, model=sample_grammar)
    parser = Parser(sample_grammar, search="fom", overtime=1)
    for index, want in enumerate(parser.analyse([tree.leaves() for tree in sample_dev])):
        info = finish(env, env.reset(options={"index": index})[0])[-1][4]
        assert (info["tree"], info["pops"], info["pushes"]) == (want.tree, want.pops, want.pushes)


@pytest.mark.parametrize("order", ["ucs", "astar", "astar-projected", "hastar"])
def test_exact_orders_run_dry_on_the_best_parse(order, sample_grammar, sample_dev):
    env = gymnasium.make(
        PARSE, treebank=sample_dev, model=sample_grammar, order=order, budget=10**6
    )
    finish(env, env.reset(options={"index": 0})[0], lambda _: 0)
    (want,) = Parser(sample_grammar).analyse([sample_dev[0].leaves()])
    assert env.unwrapped.episode.logprob == pytest.approx(want.logprob)


def test_the_window_is_the_head_of_the_agenda():
    env = gymnasium.make(PARSE, window=5).unwrapped
    width = CANDIDATE_FEATURES.index("width")

    def checked(seen):
        head = env.episode.agenda()[:5]
        assert env.episode.candidates() == head
        widths = [item.end - item.start for item in head] + [0] * (5 - len(head))
        assert seen["candidates"][:, width] * 20 == pytest.approx(widths)
        mask = [k < len(head) for k in range(5)] + [env.episode.has_parse]
        assert seen["action_mask"].tolist() == env.action_masks().tolist() == mask
        return env.action_space.sample()

    for seed in range(8):
        env.action_space.seed(seed)
        assert finish(env, env.reset(seed=seed)[0], checked)[-1][0]["action_mask"].any()


def test_any_item_can_be_popped_and_masked_actions_pop_the_first():
    env = gymnasium.make(PARSE, window=2).unwrapped
    env.reset(seed=0)
    last = env.episode.agenda()[-1]
    env.pop(last)
    first = env.episode.candidates()[0]
    env.step(2)
    assert env.episode.chart() == [last, first]
    with pytest.raises(InputError, match="not on the agenda"):
        env.pop(last)
    for action in (3, -1, 0.5, "0"):
        with pytest.raises(InputError, match="from 0 to 2"):
            env.step(action)


@both
def test_a_chart_that_must_grow_changes_nothing(name, monkeypatch):
    def run():
        env = gymnasium.make(name)
        return [finish(env, env.reset(seed=k)[0], at_random(env, k)) for k in range(5)]

    want = run()
    monkeypatch.setattr(episode, "_USUAL", Capacity(64, 0, 8, 2, 16, 8, 4))
    assert data_equivalence(run(), want, exact=True)


@both
@pytest.mark.parametrize(
    "duplicate",
    [copy.deepcopy, lambda e: pickle.loads(pickle.dumps(e)), lambda e: e.unwrapped.clone()],
)
def test_copies_keep_the_state_and_go_their_own_way(name, duplicate):
    env = gymnasium.make(name, min_length=8, **({"pops_a_word": 1} if name == PRIORITY else {}))
    env.reset(seed=4)
    seen = env.step(at_random(env, 0)(None))[0]
    twin, other = duplicate(env), duplicate(env)
    finish(other, seen, at_random(env, 2))
    runs = [(finish(each, seen, at_random(env, 1)), each.reset()) for each in (env, twin)]
    assert data_equivalence(*runs, exact=True)


def test_sentences_are_chosen_by_seed_index_and_length():
    env = gymnasium.make(PARSE).unwrapped
    first, second = ([env.reset(seed=s)[1]["sentence"] for s in (7, None, None)] for _ in range(2))
    assert first == second and len(set(first)) > 1
    assert env.reset(options={"index": 12})[1] == {"sentence": 12}
    env.set_lengths(9, 10)
    for options, want in (({}, {9, 10}), ({"min_length": 3, "max_length": 4}, {3, 4})):
        assert {env.reset(options=options) and len(env.episode.words) for _ in range(40)} == want


@both
def test_a_sentence_with_no_items_still_ends(name, cases):
    env = gymnasium.make(name, model=cases / "grammars" / "mixed_rhs.pcfg")
    (step,) = finish(env, env.reset(options={"words": ["two"]})[0])
    assert step[4]["tree"].leaves() == ["two"] and not step[4]["parsed"]
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(env.action_space.sample())


class Pops:
    space = gymnasium.spaces.Box(0, 1e6, (1,))

    def __call__(self, episode, default):
        return np.array([episode.costs.pops], np.float32)


def test_the_observation_can_be_replaced():
    env, envs = (
        gymnasium.make(PARSE, observation=Pops()),
        gymnasium.make_vec(PARSE, 2, observation=Pops()),
    )
    env.reset(seed=0), envs.reset(seed=0)
    assert env.observation_space == Pops.space
    assert env.step(0)[0].tolist() == [1] and envs.step([0, 0])[0].tolist() == [[1], [1]]


def test_environments_share_one_corpus(monkeypatch):
    first, second = (gymnasium.make(PARSE).unwrapped for _ in range(2))
    assert first.grammar is second.grammar is copy.deepcopy(first).grammar
    assert first._sentences is second._sentences is copy.deepcopy(first)._sentences
    trees = [Tree.fromstring("(S (N Rain) (V fell))")] * 3
    monkeypatch.setattr(Tree, "__deepcopy__", None)
    env = gymnasium.make(PARSE, treebank=trees)
    for twin in (copy.deepcopy(env), gymnasium.make(env.spec)):
        assert twin.unwrapped._sentences is env.unwrapped._sentences


@both
@pytest.mark.parametrize(
    "keywords",
    [
        {"window": 0},
        {"window": 2.5},
        {"budget": -1},
        {"alpha": -0.1},
        {"alpha": "high"},
        {"reward": "f1"},
        {"observation": "full"},
        {"order": "random"},
        {"treebank": 3},
        {"treebank": "nowhere.ptb"},
        {"model": 3},
        {"min_length": 400},
    ],
)
def test_bad_arguments_are_named(name, keywords):
    with pytest.raises(InputError, match=str(*keywords.values())):
        gymnasium.make(name, **keywords)


def test_a_trained_priority_can_order_the_agenda(linear_parser):
    env = gymnasium.make(PARSE, model=linear_parser, order=linear_parser.priority)
    plain = gymnasium.make(PARSE, model=linear_parser, order=Priority({"inside": 1, "unigram": 1}))
    pops = [sum(len(finish(e, e.reset(seed=k)[0])) for k in range(10)) for e in (env, plain)]
    assert 3 * pops[0] < pops[1]


def test_text_shows_chart_agenda_and_gold_and_sends_no_commands():
    tree = Tree("S", [Tree("N", ["\x1b[2J"]), Tree("V", ["fell"])])
    env = gymnasium.make(PARSE, treebank=[tree], render_mode="ansi")
    env.reset(seed=0)
    env.step(0)
    text = env.render()
    assert "\x1b" not in text and "fell" in text and "[ _]" in text and "1 pops" in text


def test_frames_make_a_video(tmp_path):
    env = gymnasium.make(PARSE, render_mode="rgb_array", max_length=4)
    env = gymnasium.wrappers.RecordVideo(env, str(tmp_path / "video"), lambda _: True)
    seen, _ = env.reset(seed=0)
    first = env.render()
    finish(env, seen)
    assert first.shape == env.render().shape and not np.array_equal(first, env.render())
    env.close()
    assert next(Path(tmp_path, "video").glob("*.mp4")).stat().st_size > 1000


def test_an_item_of_another_episode_is_refused():
    env = gymnasium.make(PARSE).unwrapped
    env.reset(options={"words": ["The", "dog"]})
    (kept,) = [item for item in env.episode.agenda() if item.id == 0]
    env.reset(options={"words": ["Rain", "fell"]})
    with pytest.raises(InputError, match="not on the agenda"):
        env.pop(kept)
