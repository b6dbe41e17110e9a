import shutil
from pathlib import Path

import numpy as np
import pytest
import stopped_runs
from stopped_runs import Stop, stopping_after

from parsegym import InputError
from parsegym.core import checkpoint, saving
from parsegym.grammar import induce

RELEASED = Path(__file__).with_name("released")
EXACT = ["grammar", "linear", "neural", "own_network", "vocrf", "bilstm_crf"]


@pytest.fixture(autouse=True)
def save_at_every_chance(monkeypatch):
    monkeypatch.setattr(checkpoint, "REST", 0)


def calls_of(run, **keywords):
    progress, heard = stopping_after(None)
    return run(progress=progress, **keywords), len(heard)


def stop(run, calls, path):
    with pytest.raises(Stop):
        run(progress=stopping_after(calls)[0], checkpoint=path)


@pytest.mark.parametrize("kind", EXACT)
def test_a_resumed_run_does_less_and_ends_with_the_same_file(kind, tmp_path):
    run = getattr(stopped_runs, kind)
    unbroken, calls = calls_of(run)
    unbroken.save(tmp_path / "unbroken")
    for share in (0.55, 0.8, 1):
        stop(run, round(share * calls), path := tmp_path / f"{share}")
        resumed, remaining = calls_of(run, checkpoint=path)
        resumed.save(tmp_path / "resumed")
        assert remaining < calls
        assert (tmp_path / "resumed").read_bytes() == (tmp_path / "unbroken").read_bytes()


def test_ppo_goes_on_from_its_last_round(tmp_path):
    before, after = [], []
    with pytest.raises(Stop):
        stopped_runs.ppo(
            progress=stopping_after(3)[0], log=before.append, checkpoint=tmp_path / "state"
        )
    _, remaining = calls_of(stopped_runs.ppo, log=after.append, checkpoint=tmp_path / "state")
    assert remaining == 1 and after[:3] == before and len(after) == 4


@pytest.mark.parametrize("kind", sorted({*EXACT, "ppo"} - {"neural"}))
def test_a_released_checkpoint_goes_on(kind, tmp_path):
    run = getattr(stopped_runs, kind)
    shutil.copy(RELEASED / f"{kind}.checkpoint", tmp_path / "state")
    assert calls_of(run, checkpoint=tmp_path / "state")[1] < calls_of(run)[1]


def test_another_run_s_checkpoint_is_refused_and_kept(tmp_path):
    shutil.copy(RELEASED / "grammar.checkpoint", path := tmp_path / "state")
    for trees, seed in ((stopped_runs.trees(), 1), (stopped_runs.trees()[1:], 0)):
        with pytest.raises(InputError, match="state: is the checkpoint of a run with other data"):
            induce(trees, splits=2, seed=seed, checkpoint=path)
    assert path.read_bytes() == (RELEASED / "grammar.checkpoint").read_bytes()


def test_a_policy_s_checkpoint_is_refused_for_another_seed(tmp_path):
    shutil.copy(RELEASED / "linear.checkpoint", tmp_path / "state")
    with pytest.raises(InputError, match="other data or settings"):
        stopped_runs.linear(seed=1, checkpoint=tmp_path / "state")


def test_a_damaged_checkpoint_is_refused(tmp_path):
    saved = saving._read(RELEASED / "grammar.checkpoint")
    for name, array in saved.arrays.items():
        arrays = saved.arrays | {name: np.full_like(array, 10**6)}
        saving.save(tmp_path / "state", saved._replace(arrays=arrays))
        with pytest.raises(InputError, match="state: the saved data is damaged"):
            stopped_runs.grammar(checkpoint=tmp_path / "state")
