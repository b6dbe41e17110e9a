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
