import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
PRINTS = {
    "custom_reward_and_observation": "Widest first earns",
    "hand_written_agent": "my agent : F1",
    "maskable_ppo": "Evaluation(f1=",
    "own_feature": "Learned weight",
    "own_reward": "steps were charged",
    "own_scorer": "At the start",
    "own_search": "(TOP (VP (DT The) (VP (NN dog) (VP (VBD slept) (. .)))))",
    "own_network": "Evaluation(f1=",
    "own_treebank": "(S (NP (ART Die) (NN Katze)) (VVFIN singt))",
    "ppo_priority": "Evaluation(f1=",
}


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_an_example_runs(path, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(path, run_name="__main__")
    printed = capsys.readouterr().out
    assert PRINTS[path.stem] in printed
    if "f1=" in printed:
        assert float(printed.split("f1=")[1].split(",")[0]) > 60
