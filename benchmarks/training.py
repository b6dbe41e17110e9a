"""What each part of training adds, and what α does, on craft:dev over three seeds.

python benchmarks/training.py paper    # the paper's experiment; draws docs/learning.png
python benchmarks/training.py alphas
python benchmarks/training.py stages [--priority neural] [--alpha 0.003]

Trained policies are kept in out/policies/. Delete them after a change to the trainer.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from unittest.mock import patch

import numpy as np
from shared import SEEDS, grammar, kept, mean_reward, measure, policy, spread, trees, with_range

from parsegym import Parser
from parsegym.agents import Report, TrainingSettings, train
from parsegym.agents.scorers.neural.settings import ScorerSettings
from parsegym.agents.search.agenda import AgendaSearch
from parsegym.agents.training import policy_gradient, pop_gradient
from parsegym.agents.training.dataset import Dataset, examples_of
from parsegym.agents.training.line_search import best_effort
from parsegym.agents.training.pretraining import pretrain
from parsegym.agents.training.splits import split_trees
from parsegym.agents.training.supervised_neural import fit_neural
from parsegym.engine.weights import NAMES, named_weights, weight_vector
from parsegym.envs import Reward
from parsegym.eval.learning_curves import draw_learning
from parsegym.oracles import DeltaSchedule

ALPHAS = (0.0001, 0.003, 0.03)
SCHEDULES = {
    "δ decaying": DeltaSchedule(),
    "imitation alone (δ = 1)": DeltaSchedule(1, 1),
    "no oracle (δ = 0)": DeltaSchedule(0),
}
STAGES = {
    "gradient": {"explore": False},
    "default": {},
}
SMALL_NETWORK = ScorerSettings(embedding=64, hidden=64, layers=1, span_hidden=64)
HEADER = "| Search | Reward | F1 | Pops | Pushes | Training s |\n|---|--:|--:|--:|--:|--:|"


def print_row(name: str, parsers: Sequence[Parser], golds: list, alpha: float) -> None:
    found = [measure(parser, golds, 1) for parser in parsers]
    origins = [parser.priority.origin for parser in parsers if parser.priority]
    seconds = [origin["seconds"] for origin in origins if "seconds" in origin]
    cells = (
        with_range([mean_reward(each, alpha) for each in found], 4),
        with_range([each.f1 for each in found], 1),
        with_range([each.pops / each.sentences for each in found], 0),
        with_range([each.pushes / each.sentences for each in found], 0),
        f"{np.mean(seconds):.0f}" if seconds else "",
    )
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def short(name: str) -> list:
    return [tree for tree in trees(name) if 5 <= len(tree.leaves()) <= 15]


def from_ucs(delta: DeltaSchedule, alpha: float, seed: int, variant: str = "") -> Parser:
    def make() -> Parser:
        settings, reports = TrainingSettings(delta=delta, explore=False, start="ucs"), []
        keywords = {"features": "paper", "alpha": alpha, "seed": seed, "settings": settings}
        parser = train(short("craft:train"), grammar("4"), watch=reports.append, **keywords)
        parser.priority.origin["reports"] = reports
        return parser

    return kept(f"ucs-{delta.initial}-{delta.decay}-{alpha}-{seed}{variant}", make)


def without_reward(alpha: float, seed: int) -> Parser:
    """δ decays and the thresholds are set wide as usual, but only imitation has a gradient."""
    with (
        patch.object(pop_gradient, "_ADVANTAGE_WEIGHT", 0.0),
        patch.object(policy_gradient, "_PRUNING_RATE", 0.0),
    ):
        return from_ucs(DeltaSchedule(), alpha, seed, "-no-reward")


def paper(alpha: float, treebank: str) -> None:
    golds, curves = short(treebank), {}
    print(f"{len(golds)} sentences\n\n{HEADER}")
    for search, options in {"hastar": {}, "astar": {}, "fom": {"overtime": 1}}.items():
        print_row(search, [Parser(grammar("4"), search=search, **options)], golds, alpha)
    for name, delta in SCHEDULES.items():
        parsers = [from_ucs(delta, alpha, seed) for seed in SEEDS]
        print_row(name, parsers, golds, alpha)
        curves[name] = [[Report(*r) for r in each.priority.origin["reports"]] for each in parsers]
    print_row("δ decaying, no reward in the gradient", [without_reward(alpha, 0)], golds, alpha)
    title = "From uniform-cost search, on held-out CRAFT sentences of 5 to 15 words; three seeds"
    draw_learning(curves, title).savefig("docs/learning.png", dpi=80)


def start_of(priority: str, seed: int) -> Parser:
    """Linear on the default grammar; or on X-bar a small network, which the seeds share."""

    def make() -> Parser:
        xbar, seen = grammar("xbar"), split_trees(trees("craft:train"), True)[0]
        scorer = fit_neural(spread(seen, 8000), xbar, epochs=3, settings=SMALL_NETWORK)
        return Parser(xbar, pretrain(xbar, scorer, None, [], 0))

    return kept("xbar-neural-start", make) if priority == "neural" else policy("default", seed=seed)


def line_search_alone(start: Parser, alpha: float) -> Parser:
    rules, practice = start.grammar(), split_trees(trees("craft:train"), True)[1]
    examples = examples_of(spread(practice, 400), rules)
    dataset = Dataset(AgendaSearch(rules, start.priority), examples, Reward(alpha))
    weights = best_effort(dataset, weight_vector(start.priority.weights), np.ones(len(NAMES)))
    return Parser(rules, replace(start.priority, weights=named_weights(weights), origin={}))


def trained(priority: str, stage: str, alpha: float, seed: int) -> Parser:
    def make() -> Parser:
        no_tuning = {"scorer_epochs": 0} if priority == "neural" else {}
        settings, start = TrainingSettings(**STAGES[stage], **no_tuning), start_of(priority, seed)
        return train(trees("craft:train"), start, alpha=alpha, seed=seed, settings=settings)

    return kept(f"{priority}-{stage}-{alpha}-{seed}", make)


def alphas(treebank: str) -> None:
    prices = " | ".join(f"Reward at {alpha}" for alpha in ALPHAS)
    print(f"| Trained for α | F1 | Pops | {prices} |\n|---|{'--:|' * (2 + len(ALPHAS))}")
    for alpha in ALPHAS:
        parsers = (trained("linear", "gradient", alpha, seed) for seed in SEEDS)
        found = [measure(parser, trees(treebank, 40), 1) for parser in parsers]
        cells = [with_range([each.f1 for each in found], 1)]
        cells += [with_range([each.pops / each.sentences for each in found], 0)]
        cells += [with_range([mean_reward(each, price) for each in found], 4) for price in ALPHAS]
        print(f"| {alpha} | {' | '.join(cells)} |", flush=True)


def stages(priority: str, alpha: float, chosen: list[str], seeds: list[int], treebank: str) -> None:
    golds = trees(treebank, 40)
    print(HEADER)
    # With no exploration, a zero gradient leaves the start as it is.
    starts = [start_of(priority, seed) for seed in SEEDS[: 1 if priority == "neural" else None]]
    print_row("supervised start", starts, golds, alpha)
    print_row("line search alone", [line_search_alone(s, alpha) for s in starts], golds, alpha)
    for stage in chosen:
        print_row(stage, [trained(priority, stage, alpha, seed) for seed in seeds], golds, alpha)


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    options.add_argument("table", choices=["paper", "alphas", "stages"])
    options.add_argument("--treebank", default="craft:dev")
    options.add_argument("--priority", choices=["linear", "neural"], default="linear")
    options.add_argument("--alpha", type=float, help="0.001 for paper, and 0.003 for stages")
    options.add_argument("--stages", nargs="*", choices=STAGES, default=[*STAGES])
    options.add_argument("--seeds", nargs="+", type=int, default=SEEDS, help="for stages")
    given = options.parse_args()
    if given.table == "paper":
        paper(given.alpha or 0.001, given.treebank)
    elif given.table == "alphas":
        alphas(given.treebank)
    else:
        stages(given.priority, given.alpha or 0.003, given.stages, given.seeds, given.treebank)


if __name__ == "__main__":
    main()
