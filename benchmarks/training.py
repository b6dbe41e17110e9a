"""What each part of training adds, and what α does, on craft:dev over three seeds.

python benchmarks/training.py stages [--grammar default] [--features rich] [--alpha 0.003] [--brief]
python benchmarks/training.py alphas
"""

import argparse

from shared import SETTINGS, mean_reward, measure, policy, trees, with_range

from parsegym import Parser
from parsegym.agents import TrainingSettings, train
from parsegym.oracles import DeltaSchedule

SEEDS = (0, 1, 2)
STAGES = {
    "imitation alone (δ = 1)": {"delta": DeltaSchedule(1, 1), "explore": False},
    "policy gradient alone (δ = 0)": {"delta": DeltaSchedule(0), "explore": False},
    "δ-oracle with decay": {"explore": False},
}


def print_row(name: str, parsers: list[Parser], alpha: float) -> None:
    found = [measure(parser, trees("craft:dev", 40), repeats=1) for parser in parsers]
    rewards = with_range([mean_reward(each, alpha) for each in found], 4)
    pops = with_range([each.pops / each.sentences for each in found], 0)
    print(
        f"| {name} | {rewards} | {with_range([each.f1 for each in found], 1)} | {pops} |",
        flush=True,
    )


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    options.add_argument("table", choices=["stages", "alphas"])
    options.add_argument("--grammar", default="default")
    options.add_argument("--features", default="rich")
    options.add_argument("--alpha", type=float, default=0.003)
    options.add_argument("--brief", action="store_true", help="only the start and the default")
    arguments = options.parse_args()
    name, features, alpha = arguments.grammar, arguments.features, arguments.alpha
    starts = [policy(name, features, None, seed) for seed in SEEDS]

    def trained(seed: int, alpha: float, **changes: object) -> Parser:
        settings = TrainingSettings(**SETTINGS[features], **changes)
        keywords = {"features": features, "alpha": alpha, "seed": seed, "settings": settings}
        return train(trees("craft:train"), starts[seed], **keywords)

    print("| Training | Reward | F1 | Pops |\n|---|---|---|---|")
    if arguments.table == "alphas":
        for alpha in (0.03, 0.003, 0.0003):
            print_row(f"α = {alpha}", [trained(0, alpha, fixed=("floor",))], alpha)
        return
    if not arguments.brief:
        print_row("none: the figure of merit", [starts[0].with_search("fom", overtime=1)], alpha)
    print_row("supervised start", starts, alpha)
    for stage, changes in {} if arguments.brief else STAGES.items():
        print_row(stage, [trained(seed, alpha, **changes) for seed in SEEDS], alpha)
    full = [policy(name, features, alpha, seed) for seed in SEEDS]
    print_row("δ-oracle with decay and exploration (the default)", full, alpha)


if __name__ == "__main__":
    main()
