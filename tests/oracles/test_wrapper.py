import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import RecordEpisodeStatistics

from parsegym import InputError
from parsegym.oracles import DeltaOracle, DeltaSchedule


def play(env, seed):
    env.reset(seed=seed)
    infos = []
    while not infos or "tree" not in infos[-1]:
        infos.append(env.step(0)[4])
    return infos


def test_the_oracle_reaches_beyond_the_window_and_through_wrappers():
    env = DeltaOracle(
        RecordEpisodeStatistics(gymnasium.make("parsegym:AgendaParse-v0", window=1)), 1
    )
    episodes = [play(env, seed) for seed in range(30)]
    assert np.mean([infos[-1]["f1"] for infos in episodes]) > 0.98
    assert all(infos[-1]["pops"] < 3.5 * infos[-1]["words"] + 2 for infos in episodes)
    assert all(infos[-1]["episode"]["l"] == len(infos) for infos in episodes)


def test_with_no_share_it_changes_nothing():
    plain = gymnasium.make("parsegym:AgendaParse-v0", budget=20)
    wrapped = DeltaOracle(gymnasium.make("parsegym:AgendaParse-v0", budget=20), 0)
    assert play(wrapped, 3)[-1] == play(plain, 3)[-1] | {"by_oracle": False}


def test_the_schedule_sets_the_share_and_the_seed_fixes_it():
    env = DeltaOracle(gymnasium.make("parsegym:AgendaParse-v0"), DeltaSchedule(1, 0.5))
    env.epoch = 2
    chosen = [info["by_oracle"] for seed in range(40) for info in play(env, seed)]
    assert np.mean(chosen) == pytest.approx(0.25, abs=0.04)
    assert play(env, 1) == play(env, 1)


def test_wrong_arguments_are_named():
    with pytest.raises(InputError, match="from 0 to 1"):
        DeltaOracle(gymnasium.make("parsegym:AgendaParse-v0"), 1.5)
    with pytest.raises(InputError, match="AgendaParse-v0"):
        DeltaOracle(gymnasium.make("parsegym:AgendaPriority-v0"), 0.5)
    with pytest.raises(InputError, match="many AgendaParse-v1"):
        DeltaOracle(gymnasium.make_vec("parsegym:AgendaParse-v0", 2), 0.5)
    envs = DeltaOracle(gymnasium.make_vec("parsegym:AgendaParse-v1", 2), 1)
    envs.reset(seed=0)
    with pytest.raises(InputError, match="the actions are"):
        envs.step([0, 66])


@pytest.mark.parametrize("name", ["parsegym:AgendaParse-v1", "parsegym:AgendaScore-v0"])
@pytest.mark.parametrize("mode", [None, "sync", "single"])
def test_info_has_the_oracles_action_and_the_one_carried_out(name, mode):
    def make():
        return gymnasium.make(name) if mode == "single" else gymnasium.make_vec(name, 4, mode)

    env, plain, forced = DeltaOracle(make(), 0.7), make(), []
    seen = env.reset(seed=0)[0]
    plain.reset(seed=0), env.action_space.seed(0)
    for _ in range(150):
        best, own, mask = env.oracle_action(), env.action_space.sample(), seen["action_mask"]
        seen, reward, has_ended, _, info = env.step(own)
        np.testing.assert_equal(info["oracle_action"], best)
        if name.endswith("v1"):
            own = own * np.take_along_axis(mask, np.expand_dims(own, -1), -1)[..., 0]
        want = np.where(info["by_oracle"], np.transpose(best), np.transpose(own)).T
        np.testing.assert_equal(info["action"], want)
        np.testing.assert_equal(plain.step(info["action"])[:2], (seen, reward))
        forced += np.extract(info.get("_by_oracle", True), info["by_oracle"]).tolist()
        if mode == "single" and has_ended:
            seen = [env.reset(), plain.reset()][0][0]
    assert np.mean(forced) == pytest.approx(0.7, abs=0.1)
