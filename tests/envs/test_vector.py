import copy
import pickle
from contextlib import suppress
from itertools import product

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode

from parsegym import InputError
from parsegym.engine.chart import Capacity
from parsegym.envs import AgendaParseVectorEnv, Reward, episode

PARSE, PRIORITY = "parsegym:AgendaParse-v0", "parsegym:AgendaPriority-v0"
POP, SCORE = "parsegym:AgendaParse-v1", "parsegym:AgendaScore-v0"
every = pytest.mark.parametrize("name", [PARSE, POP, SCORE])


def run(envs, steps=400):
    results = [envs.reset(seed=3)]
    envs.action_space.seed(0)
    for _ in range(steps):
        results.append(envs.step(envs.action_space.sample()))
        ended = results[-1][2] | results[-1][3]
        if envs.metadata["autoreset_mode"] == AutoresetMode.DISABLED and ended.any():
            results.append(envs.reset(options={"reset_mask": ended}))
    return results


def assert_alike(have, want):
    if isinstance(want, dict):
        assert have.keys() == want.keys()
        have, want = [have[key] for key in want], list(want.values())
    if isinstance(want, list | tuple) or getattr(want, "dtype", None) == np.dtype(object):
        for pair in zip(have, want, strict=True):
            assert_alike(*pair)
    else:
        assert data_equivalence(have, want, exact=True)


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("is_cramped", [False, True])
def test_it_matches_single_environments_in_every_mode(mode, is_cramped, monkeypatch):
    want = run(gymnasium.make_vec(PARSE, 4, "sync", {"autoreset_mode": mode}, window=4))
    if is_cramped:
        monkeypatch.setattr(episode, "_USUAL", Capacity(64, 0, 8, 2, 16, 8, 4))
    native = gymnasium.make_vec(PARSE, 4, window=4, autoreset_mode=mode)
    assert isinstance(native, AgendaParseVectorEnv)
    assert sum(len(result) == 5 and result[2].sum() for result in want) > 5
    assert_alike(run(native), want)


@pytest.mark.parametrize("context", ["fork", "spawn", "forkserver"])
@pytest.mark.filterwarnings("ignore:.*multi-threaded")
def test_workers_find_the_environments(context):
    workers = gymnasium.make_vec(PARSE, 2, "async", {"context": context}, window=4)
    assert_alike(run(workers, 60), run(native := gymnasium.make_vec(PARSE, 2, window=4), 60))
    assert np.array_equal(workers.call("action_masks"), native.action_masks())
    workers.close()
    workers = gymnasium.make_vec("parsegym:AgendaPriority-v0", 1, "async", {"context": context})
    workers.reset(seed=0)
    assert workers.step(np.zeros((1, 14)))[1] != 0
    workers.close()


def test_a_copy_goes_on_alike():
    envs = gymnasium.make_vec(PARSE, 3, window=4)
    run(envs, 20)
    twin = copy.deepcopy(envs)
    for _ in range(100):
        assert_alike(twin.step([0, 4, 1]), envs.step([0, 4, 1]))


def test_bad_use_is_named():
    with pytest.raises(InputError, match="num_envs is 0"):
        gymnasium.make_vec(PARSE, 0)
    with pytest.raises(InputError, match="autoreset_mode is 'never'"):
        gymnasium.make_vec(PARSE, 2, autoreset_mode="never")
    envs = gymnasium.make_vec(PARSE, 2)
    with pytest.raises(gymnasium.error.ResetNeeded):
        envs.step([0, 0])
    envs.reset(seed=0)
    for actions in ([0], [0, 33], [-2, 0], [0.5, 0]):
        with pytest.raises(InputError, match="2 whole numbers"):
            envs.step(actions)
    for name, value, cause in (("reward", 1, "reward is 1"), ("window", 4, "set"), ("a", 1, "set")):
        with pytest.raises(InputError, match=cause):
            envs.set_attr(name, value)


@every
def test_a_refused_reset_changes_nothing(name):
    envs = gymnasium.make_vec(name, 2)
    envs.reset(options={"index": [5, 6]})
    words = [env.episode.words for env in envs.envs]
    with pytest.raises(InputError, match="index is 1000000"):
        envs.reset(options={"index": [1, 10**6]})
    assert [env.episode.words for env in envs.envs] == words


@every
@pytest.mark.parametrize("mode", AutoresetMode)
def test_time_limits_and_set_attr_match_too(name, mode):
    keywords = {"window": 4, "max_length": 6, "max_episode_steps": 30}
    keywords |= {} if name == PARSE else {"shaped": True, "max_episode_steps": 8, "budget": 2}
    stock = gymnasium.make_vec(name, 3, "sync", {"autoreset_mode": mode}, **keywords)
    native = gymnasium.make_vec(name, 3, autoreset_mode=mode, **keywords)
    for envs in (stock, native):
        envs.set_attr("reward", [Reward(0.1), Reward(0.5), lambda tree, gold, costs: 1.0])
    want = run(stock, 200)
    for flag in (2, 3):
        assert any(len(result) == 5 and result[flag].any() for result in want)
    assert_alike(run(native, 200), want)


@every
def test_resetting_through_call_is_a_reset(name):
    first, second = (gymnasium.make_vec(name, 2, window=4) for _ in range(2))
    run(first, 10), run(second, 3)
    first.call("reset", options={"index": 7})
    second.reset(options={"index": [7, 7]})
    assert np.array_equal(first.action_masks(), second.action_masks())
    for _ in range(5):
        actions = first.action_space.sample()
        assert_alike(first.step(actions), second.step(actions))


@pytest.mark.parametrize("name", [POP, SCORE])
def test_with_no_autoreset_an_ended_episode_waits(name):
    envs = gymnasium.make_vec(name, 4, autoreset_mode="Disabled", alpha=0)
    envs.reset(options={"index": [0, 1, 2, 3]})
    steps = [envs.step(envs.oracle_action()) for _ in range(100)]
    assert steps[-1][2].all() and sum(step[1] for step in steps) == pytest.approx(1)
    assert sum(step[4].get("_f1", 0) for step in steps).tolist() == [1] * 4


@pytest.mark.parametrize("name", [PARSE, PRIORITY, POP, SCORE])
def test_episodes_end_under_numpy_to_torch(name):
    pytest.importorskip("array_api_compat")
    keywords = {"max_length": 6} | ({"tree_in_info": False} if name in (PARSE, PRIORITY) else {})
    single = gymnasium.wrappers.NumpyToTorch(gymnasium.make(name, **keywords))
    vector = gymnasium.wrappers.vector.NumpyToTorch(gymnasium.make_vec(name, 2, **keywords))
    for env in (single, vector):
        _, info = env.reset(seed=0, options={"index": 1})
        while "f1" not in info:
            info = env.step(torch.as_tensor(env.action_space.sample()))[4]
        assert 0 <= info["f1"].max() <= 1


@pytest.mark.parametrize(
    ("name", "mode"), [(PARSE, "Disabled"), *product([POP, SCORE], ["SameStep", "Disabled"])]
)
def test_episodes_end_under_torchrl(name, mode):
    wrapper = pytest.importorskip("torchrl.envs").GymWrapper
    keywords = {"max_length": 4, "budget": 2, "window": 4}
    keywords |= {"tree_in_info": False} if name == PARSE else {}
    envs = gymnasium.make_vec(name, 2, autoreset_mode=mode, **keywords)
    rollout = wrapper(envs, categorical_action_encoding=True).rollout(40, break_when_any_done=False)
    assert rollout["next", "terminated"].sum() >= 4


@pytest.mark.parametrize("name", [PARSE, PRIORITY, POP, SCORE])
@pytest.mark.parametrize("seed", range(6))
def test_no_order_of_calls_crashes(name, seed):
    """Whatever is refused is refused by name, and a seeded episode afterwards is the usual one."""
    rng, keywords = np.random.default_rng(seed), {"window": 3, "max_length": 12, "budget": 4}
    is_vector = seed % 2 and name != PRIORITY

    def make():
        if is_vector:
            return gymnasium.make_vec(
                name, 3, autoreset_mode=[*AutoresetMode][seed // 2], **keywords
            )
        return gymnasium.make(name, render_mode="ansi", **keywords).unwrapped

    def pick(choices):
        return choices[rng.integers(len(choices))]

    def action(target):
        good = target.action_space.sample()
        return pick([*[good] * 12, good + 100, good * np.nan, -2, None, "stop", [], *kept[-2:]])

    def options():
        words = pick([["Rain"], ["a"] * 11, ["b"] * 30, [], "text", 3])
        return pick([None, {"index": rng.integers(-1, 310)}, {"words": words}, {"min_length": 99}])

    def to_the_end(one):
        while not (step := one.step(one.action_space.sample()))[2]:
            pass
        return step

    env, kept, ended = make(), [], 0
    on_one = [
        to_the_end,
        *[lambda one: one.step(action(one))] * 4,
        lambda one: one.reset(options=options()),
        lambda one: kept.extend(one.episode.agenda()[-1:]),
        lambda one: (
            one.render(),
            one.episode.candidates(),
            one.episode.chart(),
            one.episode.tree(),
        ),
        lambda one: getattr(one, pick(["oracle_action", "action_masks"]), one.close)(),
        lambda one: one.clone().step(action(one)),
        lambda one: one.set_lengths(*rng.integers(0, 14, 2)),
    ]
    on_all = [
        *[lambda _: env.step(action(env))] * 20,
        lambda _: env.reset(options=options()),
        lambda _: env.reset(options={"reset_mask": rng.random(3) < 0.5}),
        lambda _: env.call("reset", options=options()),
        lambda _: env.call("step", action(env.envs[0])),
        lambda _: env.set_attr("reward", Reward(rng.random())),
        lambda _: getattr(env, pick(["oracle_action", "action_masks"]), env.close)(),
    ]
    env.action_space.seed(seed)
    for _ in range(400):
        with suppress(InputError, gymnasium.error.ResetNeeded):
            result = pick(on_one + on_all * is_vector)(pick(env.envs) if is_vector else env)
            ended += isinstance(result, tuple) and len(result) == 5 and np.any(result[2])
        if rng.random() < 0.01:
            env = pick([copy.deepcopy, lambda e: pickle.loads(pickle.dumps(e))])(env)
    fresh, actions = make(), env.action_space.sample()
    assert_alike(*(each.reset(options={"index": 1}) for each in (env, fresh)))
    assert_alike(*(each.step(actions)[0] for each in (env, fresh)))
    assert ended
