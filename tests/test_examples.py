import re
import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
PRINTS = {
    "custom_reward_and_observation": "Widest first earns",
    "hand_written_agent": "my agent : F1",
    "own_feature": "Learned weight",
    "own_reward": "steps were charged",
    "own_scorer": "At the start",
    "own_search": "(TOP (VP (DT The) (VP (NN dog) (VP (VBD slept) (. .)))))",
    "own_network": "Evaluation(f1=",
    "own_treebank": "(S (NP (ART Die) (NN Katze)) (VVFIN singt))",
}
LEARNERS = {"dagger", "maskable_ppo", "ppo", "ppo_priority"}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def printed_by(name, arguments=""):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr("sys.argv", [name, *arguments.split()])
        runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        return capsys.readouterr().out

    return printed_by


def figures(name, printed):
    return [float(found) for found in re.findall(rf"{name}[ =](-?[\d.]+\d)", printed)]


@pytest.mark.parametrize("name", sorted({path.stem for path in EXAMPLES.glob("*.py")} - LEARNERS))
def test_an_example_runs(name, run):
    printed = run(name)
    assert PRINTS[name] in printed
    if "f1=" in printed:
        assert float(printed.split("f1=")[1].split(",")[0]) > 60


def test_single_file_ppo_learns_the_toy_task(run):
    first, *_, last = figures("F1", run("ppo", "--steps 24576"))
    assert last > max(3 * first, 25)


def test_maskable_ppo_learns_the_toy_task(run):
    """Sampled episodes are judged, since a blank policy's first choice is the default order's."""
    first, *_, last = figures("return", run("maskable_ppo", "--steps 49152"))
    assert last > first + 0.06


def test_ppo_learns_to_set_the_priority(run):
    before, after = figures("reward", run("ppo_priority"))
    assert after > max(before + 0.1, 0.45)


def test_dagger_learns_and_policy_gradient_then_trades_accuracy_for_speed(run):
    printed = run("dagger", "--hidden 32 --envs 16 --alpha 0.1 --updates 25")
    imitated, tuned = figures("reward", printed)
    assert figures("mean F1", printed)[0] > 55 and tuned > imitated + 0.02
