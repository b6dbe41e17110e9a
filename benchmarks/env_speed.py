"""Steps a second and memory of the environments, beside CartPole-v1.

python benchmarks/env_speed.py [--only TEXT] [--soak STEPS]

Every environment is made by `gymnasium.make` or `make_vec`, and resets are inside the time. They
take turns with CartPole, and a figure is the median over the turns, in CPU time.
"""

import argparse
import gc
import time
from collections.abc import Callable
from itertools import cycle
from pathlib import Path

import gymnasium
import numpy as np
from shared import grammar

CHARTS, TURNS, SECONDS = 64, 9, 0.4
PARSE, POP, SCORE = "AgendaParse-v0", "AgendaParse-v1", "AgendaScore-v0"
SHORT_POP, SHORT_SCORE = "AgendaParse-Short-v1", "AgendaScore-Short-v0"


def megabytes(field: str = "VmRSS") -> float:
    """VmRSS is the process's resident memory now, and VmHWM the most that it has been."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def in_order(env) -> Callable:
    """The default order, which stops at the first parse."""
    space = getattr(env, "single_action_space", env.action_space)
    if isinstance(space, gymnasium.spaces.Discrete):
        last = int(space.n) - 1
        if env.action_space.shape:
            return lambda seen: last * seen["action_mask"][:, last].astype(np.int64)
        return lambda seen: last if seen["action_mask"][last] else 0
    action = np.ones(env.action_space.shape, np.float32)

    def score(seen):
        np.divide(seen["features"][..., 0], 100, out=action[..., :-1])
        return action

    return score


def at_random(env) -> Callable:
    """Masked actions included."""
    env.action_space.seed(0)
    draws = [env.action_space.sample() for _ in range(512)]
    actions = cycle([draw if draw.ndim else int(draw) for draw in draws])
    return lambda _: next(actions)


class Run:
    """An agent at play, which goes on from where its last turn ended."""

    def __init__(self, env, agent: Callable) -> None:
        self.env, self.choose, self.count = env, agent(env), getattr(env, "num_envs", 1)
        self.seen = env.reset(seed=0)[0]

    def play(self, steps: int) -> None:
        env, choose, seen, is_single = self.env, self.choose, self.seen, self.count == 1
        for _ in range(steps // self.count):
            seen, _, has_ended, is_cut, _ = env.step(choose(seen))
            if is_single and (has_ended or is_cut):
                seen, _ = env.reset()
        self.seen = seen

    def rate(self) -> float:
        steps, began = 0, time.process_time()
        while time.process_time() - began < SECONDS:
            self.play(16 * CHARTS)
            steps += 16 * CHARTS
        return steps / (time.process_time() - began)


def make(name: str, count: int):
    keywords = {} if "Short" in name else {"treebank": "craft:train", "model": grammar("default")}
    if count == 1:
        return gymnasium.make(f"parsegym:{name}", **keywords)
    return gymnasium.make_vec(f"parsegym:{name}", count, **keywords)


def make_ready(env) -> None:
    """A sentence is prepared at its first episode, which training on a task soon leaves behind."""
    one = env.envs[0] if hasattr(env, "envs") else env.unwrapped
    for index in range(len(one.sentence_lengths)):
        one.reset(options={"index": index})


def speeds(name: str) -> None:
    cartpole, cells = Run(gymnasium.make("CartPole-v1"), at_random), []
    for count in (1, CHARTS):
        env = make(name, count)
        if "Short" in name:
            make_ready(env)
        gc.freeze()  # or every collection would walk the libraries
        for agent in (in_order, at_random):
            run = Run(env, agent)
            run.play(1000 * count)  # until the episodes are out of step
            theirs, ours = np.array([(cartpole.rate(), run.rate()) for _ in range(TURNS)]).T
            cells.append(f"{np.median(ours):,.0f} ({np.median(ours / theirs):.2f})")
    print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


def memory(name: str) -> None:
    """What more charts add, once every sentence has been made ready."""
    envs = make(name, CHARTS)
    make_ready(envs)
    Run(make(name, 2), in_order).play(100)
    before = megabytes()
    for agent in (in_order, at_random):
        Run(envs, agent).play(2000 * CHARTS)
    allocated = max(env.episode.nbytes for env in envs.envs) / 2**20
    resident = (megabytes() - before) / CHARTS
    print(f"{name}: {resident:.2f} MB a chart resident, and at most {allocated:.2f} allocated")


def soak(name: str, steps: int) -> None:
    run, used = Run(make(name, CHARTS), at_random), []
    for _ in range(4):
        run.play(steps // 4)
        used.append(f"{megabytes():.0f}")
    print(f"{name}, {steps:,} random steps: MB each quarter: {', '.join(used)}")


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    options.add_argument("--only", default="", help="the ids that hold this text")
    options.add_argument("--soak", type=int, help="instead, watch the memory over so many steps")
    arguments = options.parse_args()
    names = [name for name in (PARSE, POP, SCORE, SHORT_POP, SHORT_SCORE) if arguments.only in name]
    if arguments.soak:
        for name in names:
            soak(name, arguments.soak)
        return
    for name in names:
        if "Short" in name:
            memory(name)
    print(
        f"| Steps a second (× CartPole) | One, in order | One, at random | {CHARTS}, in order "
        f"| {CHARTS}, at random |\n|---|--:|--:|--:|--:|"
    )
    for name in names:
        speeds(name)


if __name__ == "__main__":
    main()
