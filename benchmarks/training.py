"""What each part of training adds, and what α does, on craft:dev over three seeds.

python benchmarks/training.py paper    # the paper's experiment; draws docs/learning.png
python benchmarks/training.py alphas
python benchmarks/training.py stages [--grammar default] [--priority neural] [--alpha 0.003]
"""

import argparse
import time
from pathlib import Path

import numpy as np
from shared import grammar, mean_reward, measure, policy, spread, trees, with_range

from parsegym import Parser
from parsegym.agents import TrainingSettings, train
from parsegym.engine.weights import FEATURE_COUNT, ITEM_FEATURES, NAMES, SPAN_FEATURES
from parsegym.eval import Evaluation
from parsegym.eval.learning_curves import draw_learning
from parsegym.oracles import DeltaSchedule

SEEDS = (0, 1, 2)
ALPHAS = (0.0001, 0.001, 0.006, 0.03)
SCHEDULES = {
    "δ decaying": DeltaSchedule(),
    "imitation alone (δ = 1)": DeltaSchedule(1, 1),
    "no oracle (δ = 0)": DeltaSchedule(0),
}
STAGES = {
    "order": {"explore": False, "fixed": NAMES[FEATURE_COUNT:]},
    "pruning": {"explore": False, "fixed": ITEM_FEATURES + SPAN_FEATURES},
    "gradient": {"explore": False},
    "default": {},
}
NEURAL_TREES, NEURAL_EPOCHS = 6000, 3  # a small network's start, which the seeds share
HEADER = "| Search | Reward | F1 | Pops | Pushes | Training s |\n|---|--:|--:|--:|--:|--:|"


def print_row(name: str, found: list[Evaluation], alpha: float, seconds=()) -> None:
    cells = (
        with_range([mean_reward(each, alpha) for each in found], 4),
        with_range([each.f1 for each in found], 1),
        with_range([each.pops / each.sentences for each in found], 0),
        with_range([each.pushes / each.sentences for each in found], 0),
        f"{np.mean(seconds):.0f}" if seconds else "",
    )
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def over_seeds(make, golds) -> tuple[list[Evaluation], list[float]]:
    found, seconds = [], []
    for seed in SEEDS:
        began = time.process_time()
        parser = make(seed)
        seconds.append(time.process_time() - began)
        found.append(measure(parser, golds, 1))
    return found, seconds


def paper(alpha: float = 0.001) -> None:
    training, dev = (
        [tree for tree in trees(name, 15) if len(tree.leaves()) >= 5]
        for name in ("craft:train", "craft:dev")
    )
    latent, curves = grammar("4"), {name: [[] for _ in SEEDS] for name in SCHEDULES}
    print(f"{len(dev)} sentences\n\n{HEADER}")
    for search in ("hastar", "astar"):
        print_row(search, [measure(Parser(latent, search=search), dev, 1)], alpha)
    print_row("fom", [measure(Parser(latent, search="fom", overtime=1), dev, 1)], alpha)
    for name, delta in SCHEDULES.items():

        def make(seed, name=name, delta=delta):
            settings = TrainingSettings(delta=delta, explore=False, start="ucs")
            keywords = {"features": "paper", "alpha": alpha, "seed": seed, "settings": settings}
            return train(training, latent, watch=curves[name][seed].append, **keywords)

        found, seconds = over_seeds(make, dev)
        print_row(name, found, alpha, seconds)
    title = "From uniform-cost search, on held-out CRAFT sentences of 5 to 15 words; three seeds"
    draw_learning(curves, title).savefig("docs/learning.png", dpi=80)


def trained(start: Parser, seed: int, alpha: float, **changes: object) -> Parser:
    kind, settings = start.priority.kind, TrainingSettings(**changes)
    golds = spread(trees("craft:train"), NEURAL_TREES) if kind == "neural" else trees("craft:train")
    return train(golds, start, priority=kind, alpha=alpha, seed=seed, settings=settings)


def alphas(name: str) -> None:
    prices = " | ".join(f"Reward at {alpha}" for alpha in ALPHAS)
    print(f"| Trained for α | F1 | Pops | {prices} |\n|---|{'--:|' * (2 + len(ALPHAS))}")
    for alpha in ALPHAS:
        found, _ = over_seeds(
            lambda seed, a=alpha: trained(policy(name, seed=seed), seed, a, explore=False),
            trees("craft:dev", 40),
        )
        cells = [with_range([each.f1 for each in found], 1)]
        cells += [with_range([each.pops / each.sentences for each in found], 0)]
        cells += [with_range([mean_reward(each, price) for each in found], 4) for price in ALPHAS]
        print(f"| {alpha} | {' | '.join(cells)} |", flush=True)


def neural_start(name: str) -> Parser:
    if not (path := Path(f"out/policies/{name}-neural-start.model")).exists():
        golds = spread(trees("craft:train"), NEURAL_TREES)
        settings = TrainingSettings(epochs=0, scorer_epochs=NEURAL_EPOCHS)
        train(golds, grammar(name), priority="neural", settings=settings).save(path)
    return Parser.load(path)


def stages(name: str, priority: str, alpha: float, chosen: list[str]) -> None:
    def start(seed):
        return neural_start(name) if priority == "neural" else policy(name, seed=seed)

    dev = trees("craft:dev", 40)
    print(HEADER)
    print_row("supervised start, or a zero gradient", over_seeds(start, dev)[0], alpha)
    for stage in chosen:
        changes = STAGES[stage]
        found, seconds = over_seeds(lambda k, c=changes: trained(start(k), k, alpha, **c), dev)
        print_row(stage, found, alpha, seconds)


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    options.add_argument("table", choices=["paper", "alphas", "stages"])
    options.add_argument("--grammar", default="default")
    options.add_argument("--priority", choices=["linear", "neural"], default="linear")
    options.add_argument("--alpha", type=float, default=0.003, help="for stages")
    options.add_argument("--stages", nargs="*", choices=STAGES, default=[*STAGES])
    given = options.parse_args()
    if given.table == "paper":
        paper()
    elif given.table == "alphas":
        alphas(given.grammar)
    else:
        stages(given.grammar, given.priority, given.alpha, given.stages)


if __name__ == "__main__":
    main()
