"""`parsegym demo`: a grammar, policies for several α, their curve, and how one of them learns."""

import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .common.options import Seed, progress_bar
from .curve import save_curve

if TYPE_CHECKING:
    from nltk import Tree

    from ..agents import Parser, Report
    from ..eval import Evaluation
    from ..grammar import Grammar

_ALPHAS = (0.03, 0.01, 0.001, 0.0001)
MODEL_FILES = {alpha: f"linear-{alpha}.model" for alpha in _ALPHAS}
LEARNING_FILE = "learning.png"
_MAX_LENGTH, _SHORT = 40, 15
_SHARES = (0.4, 0.5, 0.6, 0.8, 1.0, 1.5, 2.5)  # of the pops a word that a search takes when free
_ENOUGH_TO_TIME = 100  # sentences; fewer take a few milliseconds, which is mostly noise
_SENTENCES = 300  # uniform-cost search takes a third of a second for each, on a real treebank


def demo(
    treebank: Annotated[
        str,
        typer.Option(help="A named data set, or trees of which a fifth are kept for the curve."),
    ] = "sample",
    out: Annotated[Path, typer.Option(help="The folder for the curve and the models.")] = Path(
        "out/demo"
    ),
    seed: Seed = 0,
) -> None:
    """Induce a grammar, train linear priorities, and draw their curve beside the exact parsers."""
    from ..agents import Parser, Priority
    from ..core.saving import atomic_write, require_folder
    from ..corpus.splitting import train_and_dev
    from ..engine.weights import FIGURE_OF_MERIT
    from ..eval import curve
    from ..eval.learning_curves import draw_learning
    from ..grammar import induce

    require_folder(out)
    training, dev = train_and_dev(treebank, _MAX_LENGTH)
    grammar, title = induce(training), Path(treebank).name
    typer.echo(f"A grammar of {grammar}, from {len(training):,} trees", err=True)
    with progress_bar() as show, warnings.catch_warnings():
        # The best epoch is kept, and on so few held-out trees the others differ mostly by chance.
        warnings.filterwarnings("ignore", "Training got worse")
        policies = _train_policies(training, grammar, seed, show)
        for alpha, policy in policies.items():
            policy.save(out / MODEL_FILES[alpha])
        runs = _learn_from_uniform_cost(training, grammar, seed, show)
        spread, usual = dev[:: ceil(len(dev) / _SENTENCES)], policies[0.001]
        lines = {
            "linear": [*policies.values()],
            "linear, cut short": _on_budgets(usual, spread),
            "fom, cut short": _on_budgets(Parser(grammar, Priority(FIGURE_OF_MERIT)), spread),
            "ucs": usual.with_search("ucs"),
            "cky": usual.with_search("cky"),
        }
        parsing = partial(show, "Parsing")
        drawn = curve(lines, spread, title=title, progress=parsing, clock=time.process_time)
    if len(spread) < _ENOUGH_TO_TIME:
        drawn.axes = ("pops", "pushes")
    with atomic_write(out / LEARNING_FILE) as file:
        figure = draw_learning(runs, f"{title}: the paper's features, from uniform-cost search")
        figure.savefig(file, format="png", dpi=100)
    save_curve(drawn, out)
    typer.echo(f"Saved {out / LEARNING_FILE}", err=True)


def _train_policies(
    trees: list["Tree"], grammar: "Grammar", seed: int, show: Callable[[str, int, int], None]
) -> dict[float, "Parser"]:
    from ..agents import TrainingSettings, train
    from ..oracles import DeltaSchedule

    run = partial(train, trees, seed=seed, progress=show)
    start, policies = run(grammar, settings=TrainingSettings(epochs=0)), {}
    for alpha in _ALPHAS:
        typer.echo(f"Training for α = {alpha}", err=True)
        settings = TrainingSettings(4, DeltaSchedule(0.5, 0.5), sentences=240, batch_size=24)
        policies[alpha] = run(start, alpha=alpha, settings=settings)
    return policies


def _learn_from_uniform_cost(
    trees: list["Tree"], grammar: "Grammar", seed: int, show: Callable[[str, int, int], None]
) -> dict[str, list[list["Report"]]]:
    """The paper's experiment in small: by the gradient alone, with and without the oracle."""
    from ..agents import TrainingSettings, train
    from ..oracles import DeltaSchedule

    lengths = [len(tree.leaves()) for tree in trees]
    longest = max(_SHORT, sorted(lengths)[len(trees) // 10])
    short = [tree for tree, length in zip(trees, lengths, strict=True) if length <= longest]
    run = partial(train, short, grammar, features="paper", alpha=0.01, seed=seed, progress=show)
    runs: dict[str, list[list[Report]]] = {}
    for name, delta in {"δ-oracle": DeltaSchedule(1, 0.6), "no oracle": DeltaSchedule(0)}.items():
        typer.echo(f"Training from uniform-cost search: {name}", err=True)
        runs[name] = [reports := list["Report"]()]
        settings = TrainingSettings(8, delta, False, sentences=96, batch_size=16, start="ucs")
        run(settings=settings, watch=reports.append)
    return runs


def _on_budgets(parser: "Parser", trees: list["Tree"]) -> list["Evaluation"]:
    """A search that is cut short gives the best fragments that it has."""
    from ..agents import Parser
    from ..eval import evaluate

    assert parser.priority is not None
    free, line = evaluate(parser, trees), []
    for budget in sorted({ceil(share * free.pops / free.words) for share in _SHARES}):
        limited = Parser(parser.grammar(), replace(parser.priority, budget=budget))
        found = evaluate(limited, trees, clock=time.process_time)
        line.append(replace(found, setting=f"{budget} pops a word"))
    return line
