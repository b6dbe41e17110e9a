"""MaskablePPO and PPO against a random agent and the default order, on craft:dev.

python benchmarks/ppo.py maskable|priority [--seeds 0 1 2]
python benchmarks/ppo.py report

Each run leaves its figures in out/ppo/. The report prints them, and draws docs/ppo.png.
"""

import argparse
import json
import time
from pathlib import Path

import gymnasium
import numpy as np
import torch
from matplotlib.figure import Figure
from shared import grammar, mean_reward, measure, trees, with_range
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv

from parsegym import Parser
from parsegym.agents.sb3 import train_ppo
from parsegym.agents.training.splits import split
from parsegym.eval import evaluate

OUT = Path("out/ppo")
ALPHA = 0.001  # the environments' default
NAMES = {"maskable": "MaskablePPO", "priority": "PPO"}
IDS = {"maskable": "parsegym:AgendaParse-v0", "priority": "parsegym:AgendaPriority-v0"}


def figures(found) -> dict[str, float]:
    return {
        "reward": mean_reward(found, ALPHA),
        "f1": found.f1,
        "pops": found.pops / found.sentences,
    }


def maskable(seed: int, steps: int = 600_000):
    began, curve = time.process_time(), []

    def log(line):
        curve.append((time.process_time() - began, line.reward))
        print(f"{curve[-1][0]:.0f} s", line, flush=True)

    return train_ppo(
        trees("craft:train"), grammar("default"), seed=seed, steps=steps, log=log
    ), curve


def priority(seed: int, steps: int = 100_000):
    began, curve, short = time.process_time(), [], trees("craft:train", 40)
    parts = split(len(short))
    keywords = {"treebank": [short[k] for k in parts.fitting], "model": grammar("default")}
    env = gymnasium.make(IDS["priority"], forget=2, **keywords).unwrapped
    model = PPO(
        "MlpPolicy",
        DummyVecEnv([env.clone] * 16),
        n_steps=256,
        batch_size=512,
        gamma=1.0,
        learning_rate=lambda remaining: 1e-3 * remaining,
        policy_kwargs={"log_std_init": -1.2},
        seed=seed,
    )

    def log(*_):
        if model.num_timesteps >= len(curve) * steps // 8:
            found = evaluate(model, [short[k] for k in parts.held_out[::2]])
            curve.append((time.process_time() - began, mean_reward(found, ALPHA)))
            print(curve[-1], figures(found), flush=True)
        return True

    return model.learn(steps, log), curve


def report() -> None:
    dev = trees("craft:dev", 40)
    rows = {
        "default order": [
            figures(measure(Parser(grammar("default"), None, "fom", overtime=1), dev, 1))
        ]
    }
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    for (kind, name), axes in zip(NAMES.items(), figure.subplots(1, 2), strict=True):
        env = gymnasium.make(IDS[kind], model=grammar("default"))
        rng = np.random.default_rng(0)

        def at_random(seen, rng=rng, kind=kind):
            if kind == "priority":
                return rng.uniform(-1, 1, 14)
            allowed = np.flatnonzero(seen["action_mask"])
            return allowed[int(rng.random() * len(allowed))]

        rows[f"random on {env.spec.id}"] = [figures(evaluate(at_random, dev, env=env))]
        rows[name] = [json.loads(path.read_text()) for path in sorted(OUT.glob(f"{kind}-*.json"))]
        for run in rows[name]:
            axes.plot(*zip(*run["curve"], strict=True), marker=".", label=f"seed {run['seed']}")
        axes.set(title=f"{name} on {env.spec.id}", xlabel="CPU seconds", ylabel="Held-out reward")
        axes.legend()
    figure.savefig("docs/ppo.png", dpi=100)
    print("| Agent | Reward | F1 | Pops | Training s |\n|---|---|---|---|---|")
    for name, runs in rows.items():
        cells = [
            with_range([run[key] for run in runs], digits) if key in runs[0] else ""
            for key, digits in (("reward", 4), ("f1", 1), ("pops", 0), ("seconds", 0))
        ]
        print(f"| {name} | {' | '.join(cells)} |")


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    options.add_argument("what", choices=[*NAMES, "report"])
    options.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = options.parse_args()
    torch.set_num_threads(1)
    if arguments.what == "report":
        report()
        return
    OUT.mkdir(parents=True, exist_ok=True)
    for seed in arguments.seeds:
        began = time.process_time()
        agent, curve = (maskable if arguments.what == "maskable" else priority)(seed)
        run = {"seed": seed, "seconds": time.process_time() - began}
        run |= figures(evaluate(agent, trees("craft:dev", 40)))
        print(run, flush=True)
        (OUT / f"{arguments.what}-{seed}.json").write_text(json.dumps(run | {"curve": curve}))


if __name__ == "__main__":
    main()
