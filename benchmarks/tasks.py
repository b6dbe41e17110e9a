"""The graded tasks' reference scores, and MaskablePPO's learning curves on them.

python benchmarks/tasks.py references|built-in toy|short|full
python benchmarks/tasks.py ppo toy|short|full [--seeds 0 1 2] [--steps N]
python benchmarks/tasks.py oracle
python benchmarks/tasks.py report

Each run leaves its figures in out/tasks/. The report prints them, and draws docs/tasks.png.
"""

import argparse
import json
import time
from functools import cache
from pathlib import Path

import gymnasium
import numpy as np
import torch
from matplotlib.figure import Figure
from sb3_contrib import MaskablePPO
from shared import grammar, spread, with_range

from parsegym.agents import train
from parsegym.agents.sb3 import AgendaVecEnv, ItemPolicy
from parsegym.envs import TASKS
from parsegym.eval import evaluate
from parsegym.oracles import DeltaOracle

OUT = Path("out/tasks")
STEPS = {"toy": 200_000, "short": 400_000, "full": 200_000}
LEARNING_RATE = {"toy": 0.01, "short": 0.002, "full": 0.002}
ENTROPY = {"toy": 0.05, "short": 0.005, "full": 0.005}  # its bonus at first; it falls to 0
GAE_LAMBDA = {"toy": 0.95, "short": 0.9, "full": 0.9}
TEST_SENTENCES = {"toy": 500, "short": 500, "full": 100}
DEV_SENTENCES, POINTS = 100, 6


def env_id(task: str) -> str:
    return f"parsegym:AgendaParse-{task.title()}-v1"


@cache
def sentences(task: str, split: str) -> list:
    return spread(
        TASKS[task].trees(split), TEST_SENTENCES[task] if split == "test" else DEV_SENTENCES
    )


def figures(system, task: str, split: str, env=None) -> dict[str, float]:
    env = env or gymnasium.make(env_id(task), split=split)
    found = evaluate(system, sentences(task, split), env=env, reward=env.unwrapped.reward)
    pops = found.pops / found.sentences
    return {"reward": found.reward, "f1": found.f1, "parsed": found.coverage, "pops": pops}


def references(task: str, split: str) -> dict[str, dict[str, float]]:
    rng, env = np.random.default_rng(0), gymnasium.make(env_id(task), split=split)

    def at_random(seen):
        allowed = seen["action_mask"].nonzero()[0]
        return allowed[int(rng.random() * len(allowed))]

    def in_order(seen):
        return (len(seen["action_mask"]) - 1) * seen["action_mask"][-1]

    return {
        "Random": figures(at_random, task, split, env),
        "The default order": figures(in_order, task, split, env),
        "The oracle": figures(in_order, task, split, DeltaOracle(env, 1.0)),
    }


def dev_reward(model: MaskablePPO, task: str) -> float:
    """All the sentences at once, which is much quicker than `evaluate`."""
    envs, indices = dev_envs(task)
    seen, total, terminated = envs.reset(options={"index": indices})[0], 0.0, np.zeros(1, bool)
    while not terminated.all():
        seen, rewards, terminated, _, _ = envs.step(model.predict(seen, deterministic=True)[0])
        total += rewards.mean()
    return total


@cache
def dev_envs(task: str) -> tuple:
    indices = spread(range(len(TASKS[task].trees("dev"))), DEV_SENTENCES)
    keywords = {"split": "dev", "autoreset_mode": "Disabled"}
    return gymnasium.make_vec(env_id(task), len(indices), **keywords), list(indices)


def built_in(task: str) -> dict[str, float]:
    began, chosen = time.process_time(), TASKS[task]
    parser = train(chosen.trees("train"), chosen.grammar(), alpha=chosen.settings["alpha"])
    return {"seconds": time.process_time() - began} | figures(parser, task, "test")


def ppo(task: str, seed: int, steps: int) -> dict:
    """From scratch. The time leaves out the curve's own evaluations."""
    envs = AgendaVecEnv(128, env_id(task))
    model = MaskablePPO(
        ItemPolicy,
        envs,
        learning_rate=lambda remaining: LEARNING_RATE[task] * min(1, 0.05 + 1.5 * remaining),
        n_steps=32,
        batch_size=512,
        n_epochs=2,
        gamma=1.0,
        gae_lambda=GAE_LAMBDA[task],
        seed=seed,
    )
    dev_reward(model, task)  # loads the compiled code
    curve, began = [], time.process_time()

    def log(*_):
        nonlocal began
        model.ent_coef = ENTROPY[task] * max(0, 1 - 1.25 * model.num_timesteps / steps)
        if len(curve) <= POINTS and model.num_timesteps >= len(curve) * steps // POINTS:
            paused, found = time.process_time(), dev_reward(model, task)
            curve.append((paused - began, found))
            print(f"{model.num_timesteps:,} steps, {paused - began:.0f} s: {found:.3f}", flush=True)
            began += time.process_time() - paused
        return True

    model.learn(steps, log)
    run = {"seed": seed, "steps": steps, "seconds": time.process_time() - began, "curve": curve}
    return run | figures(model, task, "test")


def oracle(episodes: int = 500) -> None:
    """How well it does through each id's action space."""
    keywords = {"treebank": "craft:train", "min_length": 10, "max_length": 30}
    for name in ("AgendaParse-v1", "AgendaScore-v0"):
        env, rows = gymnasium.make(f"parsegym:{name}", model=grammar("default"), **keywords), []
        for seed in range(episodes):
            info, steps = env.reset(seed=seed)[1], 0
            while "f1" not in info:
                info, steps = env.step(env.unwrapped.oracle_action())[4], steps + 1
            rows.append((100 * info["f1"], steps / info["words"]))
        (f1, steps), most = np.mean(rows, 0), np.max(rows, 0)[1]
        print(f"{name}: mean F1 {f1:.1f} in {steps:.1f} steps a word, and at most {most:.1f}")


def report() -> None:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    panels = dict(zip(("toy", "short"), figure.subplots(1, 2), strict=True))
    print("| Task | Agent | Reward | F1 | Parsed % | Pops | Training s |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for task in (task for task in TASKS if (OUT / f"{task}.json").exists()):
        known = json.loads((OUT / f"{task}.json").read_text())
        rows = {name: [run] for name, run in known["test"].items()}
        for name, kind in (("MaskablePPO", "ppo"), ("The built-in trainer", "built-in")):
            if paths := sorted(OUT.glob(f"{task}-{kind}*.json")):
                rows[name] = [json.loads(path.read_text()) for path in paths]
        for name, runs in sorted(rows.items(), key=lambda row: row[1][0]["reward"]):
            cells = [
                with_range([run[key] for run in runs], digits) if key in runs[0] else ""
                for key, digits in (
                    ("reward", 3),
                    ("f1", 1),
                    ("parsed", 0),
                    ("pops", 0),
                    ("seconds", 0),
                )
            ]
            print(f"| {task} | {name} | {' | '.join(cells)} |")
        if task in panels:
            draw(panels[task], task, rows, known["dev"])
    figure.savefig("docs/tasks.png", dpi=100)


def draw(axes, task: str, rows: dict, levels: dict) -> None:
    for number, run in enumerate(rows.get("MaskablePPO", [])):
        label = None if number else "MaskablePPO, by seed"
        axes.plot(*zip(*run["curve"], strict=True), marker=".", color="C0", label=label)
    for (name, level), style in zip(levels.items(), (":", "--", "-."), strict=True):
        axes.axhline(level["reward"], color="grey", linestyle=style, label=name)
    axes.set(title=f"The {task} task", xlabel="CPU seconds", ylabel="Reward on dev")
    axes.legend(fontsize=8, loc="lower right")


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    options.add_argument("what", choices=["references", "built-in", "ppo", "oracle", "report"])
    options.add_argument("task", choices=TASKS, nargs="?", default="toy")
    options.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    options.add_argument("--steps", type=int)
    arguments = options.parse_args()
    task = arguments.task
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.distributions.Distribution.set_default_validate_args(False)
    OUT.mkdir(parents=True, exist_ok=True)
    if arguments.what == "report":
        report()
    elif arguments.what == "oracle":
        oracle()
    elif arguments.what == "references":
        splits = ("test",) if task == "full" else ("dev", "test")  # dev is for the plot
        known = {split: references(task, split) for split in splits}
        (OUT / f"{task}.json").write_text(json.dumps(known))
        print(known, flush=True)
    elif arguments.what == "built-in":
        (OUT / f"{task}-built-in.json").write_text(json.dumps(run := built_in(task)))
        print(run)
    for seed in arguments.seeds if arguments.what == "ppo" else ():
        run = ppo(task, seed, arguments.steps or STEPS[task])
        print({name: value for name, value in run.items() if name != "curve"}, flush=True)
        (OUT / f"{task}-ppo-{seed}.json").write_text(json.dumps(run))


if __name__ == "__main__":
    main()
