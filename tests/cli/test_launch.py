import json
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from distributed_work import fit_span_table
from processes import finish, started, two_ranks, wait_for

from parsegym import Parser
from parsegym.cli import main
from parsegym.cli.common.launch import together
from parsegym.corpus import read_text

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")


@pytest.fixture(scope="module")
def grammar(sample_grammar, tmp_path_factory):
    sample_grammar.save(path := tmp_path_factory.mktemp("grammar") / "grammar")
    return path


def run(*arguments):
    assert main([*map(str, arguments)]) == 0


def run_on_ranks(*arguments, given=None, prelude=""):
    with two_ranks(*arguments, prelude=prelude) as (first, second):
        status, out, err = finish(first, given)
        assert status == 0, err
        assert finish(second)[:2] == (0, "")
    return out


def test_jobs_and_ranks_train_the_same_model_as_one_process(grammar, tmp_path):
    command = "train", "sample", "--model", grammar, "--alpha", 0.05, "--epochs", 2, "--out"
    run(*command, tmp_path / "one")
    run(*command, tmp_path / "jobs", "--jobs", 2)
    run_on_ranks(*command, tmp_path / "ranks")
    assert len({path.read_bytes() for path in tmp_path.iterdir()}) == 1
    log = Parser.load(tmp_path / "ranks").priority.origin["log"]
    assert max(line["reward"] for line in log) > log[0]["reward"]


def test_a_group_sums_a_network_s_gradients(tmp_path):
    one, jobs, ranks = (str(tmp_path / f"{name}.npz") for name in ("one", "jobs", "ranks"))
    fit_span_table(one)
    together(partial(fit_span_table, jobs), 2)
    program = f"""
import sys
sys.path.append({str(Path(__file__).parents[1])!r})
from parsegym.cli.common.launch import together
from distributed_work import fit_span_table
sys.exit(together(lambda: fit_span_table({ranks!r}), 1))"""
    run_on_ranks(prelude=program)
    for name, weights in np.load(one).items():
        assert np.abs(weights).max() > 0.01
        for path in (jobs, ranks):
            assert np.allclose(np.load(path)[name], weights, atol=1e-4)


def test_ranks_parse_the_first_one_s_input_in_order(tmp_path, capfd):
    text = "".join(" ".join(words) + "\n" for words in [[], *read_text("sample")])
    (tmp_path / "text").write_text(text)
    run("parse", tmp_path / "text")
    assert run_on_ranks("parse", "--batch-size", 7, given=text.encode()) == capfd.readouterr().out


def test_jobs_and_ranks_score_as_one_process(grammar, tmp_path, capfd):
    scores = []
    for jobs in (1, 2):
        run("evaluate", "sample:dev", "--model", grammar, "--json", "--jobs", jobs)
        scores.append(json.loads(capfd.readouterr().out))
        assert scores[-1].pop("seconds") > 0
    assert scores[0] == scores[1]
    run_on_ranks("curve", "sample:dev", "--model", grammar, "--search", "cky", "--out", tmp_path)
    (point,) = json.loads((tmp_path / "curve.json").read_text())["points"]
    assert (point["f1"], point["pops"]) == (pytest.approx(scores[0]["f1"]), scores[0]["pops"])


def test_a_dead_rank_leaves_the_old_model_and_a_checkpoint(grammar, tmp_path):
    (out := tmp_path / "model").write_text("the last good model")
    with two_ranks("train", "sample", "--model", grammar, "--epochs", 999, "--out", out) as ranks:
        wait_for(tmp_path / "model.checkpoint", ranks[0])
        ranks[1].kill()
        status, _, err = finish(ranks[0])
    assert status == 1 and "lost touch with another rank" in err and "Add --resume" in err
    assert out.read_text() == "the last good model"


@pytest.mark.parametrize("command", ["train", "parse"])
def test_workers_do_not_outlive_a_killed_command(command, grammar, tmp_path):
    (tmp_path / "text").write_text("The rain fell .\n" * 3_000_000)
    given = ["sample", "--epochs", 999] if command == "train" else [tmp_path / "text"]
    options = "--model", grammar, "--jobs", 2, "--out", tmp_path / "out"
    with started(command, *given, *options) as process:
        wait_for(tmp_path / "out.checkpoint", process)
        assert Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()
        process.kill()
        process.communicate(timeout=60)  # returns once no process holds the pipes


def test_what_a_team_cannot_do_is_refused(monkeypatch, capfd):
    assert main(["evaluate", "-", "--jobs", "2"]) == 2
    assert "can be read only once" in capfd.readouterr().err
    assert main(["evaluate", "no-such-file", "--jobs", "2"]) == 2
    assert capfd.readouterr().err.count("no-such-file") == 1
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("RANK", "0")
    assert main(["grammar", "sample", "--out", "unwritten"]) == 2
    assert "without torchrun" in capfd.readouterr().err
