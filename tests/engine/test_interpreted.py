"""The engine under NUMBA_DISABLE_JIT=1, as a debugger runs it."""

import json
import os
import subprocess
import sys

PROGRAM = """
import json
import gymnasium
from parsegym import Parser
from parsegym.agents import TrainingSettings, train
from parsegym.corpus import read_trees
from parsegym.grammar import induce

trees = sorted(read_trees("sample:dev"), key=lambda tree: len(tree.leaves()))[:4]
grammar, words, found = induce(trees), trees[0].leaves(), []
settings = TrainingSettings(epochs=1, scorer_epochs=1, explore=False)
linear = train(trees, grammar, settings=settings)
found.append(len(linear.parse_one(words).leaves()))
for parser in (Parser(grammar, search="fom"), Parser(grammar, search="ucs"), Parser.load()):
    (analysis,) = parser.analyse([words])
    found.append([str(analysis.tree), analysis.status])
env = gymnasium.make("parsegym:AgendaParse-v0", treebank=trees, model=grammar)
(seen, _), has_ended = env.reset(seed=0), False
found.append(round(float(seen["candidates"].sum()), 1))
while not has_ended:
    seen, _, has_ended, _, info = env.step(32 if seen["action_mask"][32] else 0)
print(json.dumps([*found, str(info["tree"]), info["pops"], info["pushes"]]))
"""


def test_python_takes_the_same_steps_as_compiled_code(capsys):
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    command = [sys.executable, "-W", "error::RuntimeWarning", "-c", PROGRAM]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    exec(PROGRAM, {})
    assert json.loads(done.stdout) == json.loads(capsys.readouterr().out)
