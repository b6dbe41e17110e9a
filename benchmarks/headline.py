"""The learned linear priority against exact and pruned searches on the latent grammar.

python benchmarks/headline.py table [--treebank craft:dev] [--sentences 600]
python benchmarks/headline.py exact        # the slow exact searches, on a small sample
python benchmarks/headline.py long         # how often long sentences fall back
python benchmarks/headline.py curve        # draws docs/curve.png
python benchmarks/headline.py hierarchies  # how HA* was tuned
"""

import argparse
import time
from pathlib import Path

import numpy as np
from shared import SEEDS, grammar, measure, policy, print_table, spread, trees, with_range

from parsegym import Parser
from parsegym.agents.search.hastar import HierarchicalAStar
from parsegym.eval import curve

LATENT, ALPHA = "4", 0.003
TURNS = 3


def policies() -> dict[str, list[Parser]]:
    return {
        "supervised start": [policy(LATENT, seed=seed) for seed in SEEDS],
        f"trained, α = {ALPHA}": [policy(LATENT, alpha=ALPHA, seed=seed) for seed in SEEDS],
    }


def table(golds: list) -> None:
    """The searches take turns, and each keeps its fastest."""
    base = Parser(grammar(LATENT))
    rows = {name: [base.with_search(name)] for name in ("cky", "coarse-to-fine")} | policies()
    turns = [
        {name: [measure(parser, golds, 1) for parser in row] for name, row in rows.items()}
        for _ in range(TURNS)
    ]
    seconds = {
        name: np.min([[e.seconds for e in turn[name]] for turn in turns], 0) for name in rows
    }
    print(f"{len(golds):,} sentences\n\n| Search | F1 | Pops | Pushes | ms | Times CKY's speed |")
    for name, found in turns[0].items():
        cells = (
            with_range([each.f1 for each in found], 1),
            with_range([each.pops / len(golds) for each in found], 0),
            with_range([each.pushes / len(golds) for each in found], 0),
            with_range(1e3 * seconds[name] / len(golds), 2),
            with_range(seconds["cky"] / seconds[name], 1),
        )
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def exact(golds: list) -> None:
    learned = policy(LATENT, alpha=ALPHA)
    searches = "ucs", "astar", "hastar", "cky", "learned"
    print_table("Exact", {name: measure(learned.with_search(name), golds, 1) for name in searches})


def long_sentences() -> None:
    golds = [t for name in ("dev", "test") for t in trees(f"craft:{name}") if len(t.leaves()) >= 80]
    print(f"{len(golds)} sentences\n\n| Priority | Fallbacks, % | F1 | ms |")
    for name, parsers in policies().items():
        found = [measure(parser, golds, 1) for parser in parsers]
        cells = (
            with_range([100 - each.coverage for each in found], 1),
            with_range([each.f1 for each in found], 1),
            with_range([1e3 * each.seconds / len(golds) for each in found], 0),
        )
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def draw(golds: list) -> None:
    base, english = Parser(grammar(LATENT)), Parser.load("english")

    def line(parser, search, knob, values):
        return [parser.with_search(search, **{knob: value}) for value in values]

    lines = {
        "linear": line(policy(LATENT, alpha=ALPHA), "learned", "effort", (-1, 0, 1, 3)),
        "english (neural)": line(english, "learned", "effort", (-3, 0, 3)),
        "fom": [base.with_search("fom", overtime=times, beam=12) for times in (1, 2, 4)],
        "beam": line(base, "beam", "beam", (8, 16, 32)),
        "coarse-to-fine": line(base, "coarse-to-fine", "threshold", (1e-2, 1e-3, 1e-4)),
        "cky": base,
        "hastar": base.with_search("hastar"),
    }
    curve(lines, golds, title="craft:dev", clock=time.process_time).save("out/headline")
    Path("docs/curve.png").write_bytes(Path("out/headline/curve.png").read_bytes())


def hierarchies(golds: list) -> None:
    parser, rows = Parser(grammar(LATENT)), {}
    choices = [(levels, 0.6) for levels in ([0], [1], [2], [3], [1, 3], [2, 3], [0, 1, 2, 3])]
    for levels, tilt in choices + [([3], tilt) for tilt in (0, 0.3, 1)]:
        parser._search = HierarchicalAStar(grammar(LATENT), levels, tilt=tilt)
        rows[f"{levels}, tilt {tilt}"] = measure(parser, golds, 1)
    for bounds in ("context", "projected"):
        rows[f"A*, {bounds}"] = measure(parser.with_search("astar", bounds=bounds), golds, 1)
    print_table("HA*'s coarser levels", rows)


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    options.add_argument("what", choices=["table", "exact", "long", "curve", "hierarchies"])
    options.add_argument("--treebank", default="craft:dev")
    options.add_argument("--sentences", type=int, help="at least so many, evenly spaced")
    given = options.parse_args()
    if given.what == "long":
        return long_sentences()
    action, count, longest = {
        "table": (table, 1200, 40),
        "exact": (exact, 50, 40),
        "curve": (draw, 300, 40),
        "hierarchies": (hierarchies, 100, 15),
    }[given.what]
    return action(spread(trees(given.treebank, longest), given.sentences or count))


if __name__ == "__main__":
    main()
