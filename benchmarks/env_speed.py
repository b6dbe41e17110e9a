"""Steps a second and memory of the environments, beside CartPole-v1.

python benchmarks/env_speed.py

Every environment is made by `gymnasium.make` or `make_vec`, and resets are inside the time.
"""

import argparse
import time
from pathlib import Path

import gymnasium
import numpy as np

SECONDS = 2.0


def megabytes(field: str) -> float:
    """VmRSS is the process's resident memory now, and VmHWM the most that it has been."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def single_rate(env, choose) -> float:
    seen, _ = env.reset(seed=0)
    steps, began = 0, time.process_time()
    while time.process_time() - began < SECONDS:
        for _ in range(1000):
            seen, _, has_ended, is_cut, _ = env.step(choose(seen, steps))
            steps += 1
            if has_ended or is_cut:
                seen, _ = env.reset()
    return steps / (time.process_time() - began)


def vector_rate(envs, choose) -> float:
    seen, _ = envs.reset(seed=0)
    steps, began = 0, time.process_time()
    while time.process_time() - began < 2 * SECONDS:
        seen = envs.step(choose(seen, steps))[0]
        steps += 1
    return steps * envs.num_envs / (time.process_time() - began)


def soak(envs, steps: int) -> None:
    """Random actions, masked ones included."""
    rng, episodes, used = np.random.default_rng(0), 0, []
    envs.reset(seed=1)
    for _ in range(4):
        for _ in range(steps // 4 // envs.num_envs):
            episodes += envs.step(rng.integers(0, 33, envs.num_envs))[2].sum()
        used.append(f"{megabytes('VmRSS'):.0f}")
    print(f"{steps:,} random steps end {episodes:,} episodes; MB each quarter: {', '.join(used)}")


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    options.add_argument("--treebank", default="craft:train")
    options.add_argument("--model", default="out/grammars/default.grammar")
    options.add_argument("--soak", type=int, default=4_000_000)
    arguments = options.parse_args()
    keywords = {"treebank": arguments.treebank, "model": arguments.model}
    draws = np.random.default_rng(0).integers(0, 33, (4096, 64))
    actions, pushes = draws[:, 0].tolist(), (draws[:, 0] % 2).tolist()

    cartpole = gymnasium.make("CartPole-v1")
    env = gymnasium.make("parsegym:AgendaParse-v0", **keywords)
    envs = gymnasium.make_vec("parsegym:AgendaParse-v0", 64, **keywords)
    runs = {
        "CartPole-v1": (single_rate, cartpole, lambda _, t: pushes[t % 4096]),
        "One, default order": (single_rate, env, lambda s, _: 32 if s["action_mask"][32] else 0),
        "One, random": (single_rate, env, lambda _, t: actions[t % 4096]),
        "64, default order": (vector_rate, envs, lambda s, _: 32 * s["action_mask"][:, 32]),
        "64, random": (vector_rate, envs, lambda _, t: draws[t % 4096]),
    }
    # The first round compiles, so the best of three leaves it out.
    rounds = [[rate(*rest) for rate, *rest in runs.values()] for _ in range(3)]
    best = np.max(rounds, axis=0)
    print("| Environment | Steps a second | Against CartPole |\n|---|---|---|")
    for name, rate in zip(runs, best, strict=True):
        print(f"| {name} | {rate:,.0f} | {rate / best[0]:.2f} |")
    soak(envs, arguments.soak)
    print(f"Peak memory of the whole process: {megabytes('VmHWM'):.0f} MB")


if __name__ == "__main__":
    main()
