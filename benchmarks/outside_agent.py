"""The single-file agent of examples/dagger.py beside the built-in linear priority, on craft:dev.

python benchmarks/outside_agent.py [--epochs N] [--seed S]
"""

import argparse
import runpy
import time
from pathlib import Path

import gymnasium
import torch
from shared import grammar, measure, policy, print_table, trees

from parsegym.eval import evaluate


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    options.add_argument("--epochs", type=int, default=1)
    options.add_argument("--seed", type=int, default=0)
    arguments = options.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "dagger.py"))
    model, dev = grammar("default"), trees("craft:dev", 40)
    settings = example["Settings"]("craft:train", "craft:dev", model, **vars(arguments))
    began = time.process_time()
    agent = example["train"](settings)
    print(f"Training took {time.process_time() - began:.0f} s of CPU time", flush=True)
    env = gymnasium.make("parsegym:AgendaScore-v0", model=model, forget=2)
    rows = {"examples/dagger.py": evaluate(agent, dev, env=env, clock=time.process_time)}
    print(rows, flush=True)
    rows["The built-in linear priority"] = measure(policy("default", alpha=0.001), dev, 1)
    print_table("craft:dev", rows)


if __name__ == "__main__":
    main()
