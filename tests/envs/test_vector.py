import copy

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode

from parsegym import InputError
from parsegym.engine.chart import Capacity
from parsegym.envs import AgendaParseVectorEnv, episode

PARSE = "parsegym:AgendaParse-v0"


def run(envs, steps=400):
    rng, results = np.random.default_rng(0), [envs.reset(seed=3)]
    for _ in range(steps):
        results.append(envs.step(rng.integers(0, 5, envs.num_envs)))
        if envs.metadata["autoreset_mode"] == AutoresetMode.DISABLED and results[-1][2].any():
            results.append(envs.reset(options={"reset_mask": results[-1][2]}))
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
