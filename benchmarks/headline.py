"""Learned linear priorities against exact and pruned searches on the latent grammar.

python benchmarks/headline.py table [--treebank craft:dev] [--brief]
python benchmarks/headline.py curve        # draws docs/curve.png
python benchmarks/headline.py hierarchies  # how HA*'s levels were chosen
"""

import argparse
import time
from pathlib import Path

from shared import grammar, measure, policy, print_table, spread, trees

from parsegym import Parser
from parsegym.agents.search.hastar import HierarchicalAStar
from parsegym.eval import curve

LATENT = "5"
ALPHAS = {"rich": (0.01, 0.003, 0.001, 0.0003), "paper": (0.003, 0.0002)}
HEADLINE = [("rich", 0.001), ("paper", 0.0002), ("rich", 0.002)]


class Recording:
    """Keeps a parser's scores, so that the slow searches need run only once."""

    def __init__(self, parser: Parser) -> None:
        self.parser, self.scores, self.finest = parser, {}, {}

    def analyse(self, sentences):
        search, found = self.parser._search, []
        for batch in (
            [[each] for each in sentences] if hasattr(search, "finest_pops") else [sentences]
        ):
            before = getattr(search, "finest_pops", 0)
            found += self.parser.analyse(batch)
            self.finest[tuple(batch[0])] = getattr(search, "finest_pops", 0) - before
        self.scores |= {tuple(s): each.logprob for s, each in zip(sentences, found, strict=True)}
        return found


def table(treebank: str, is_brief: bool) -> None:
    golds, base = trees(treebank, 40), Parser(grammar(LATENT))
    fast = {"cky": base} | {
        f"{features} features, α = {alpha}": policy(LATENT, features, alpha)
        for features, alpha in HEADLINE
    }
    fast |= {search: base.with_search(search) for search in ("coarse-to-fine", "max-rule")}
    print_table(
        treebank,
        {name: measure(parser, golds, 1 + (len(golds) < 3000)) for name, parser in fast.items()},
    )
    if is_brief:
        return

    sample = spread(golds)
    exact = {name: Recording(base.with_search(name)) for name in ("ucs", "astar", "hastar", "cky")}
    rows = {name: measure(parser, sample, 1) for name, parser in exact.items()}
    print_table(treebank, rows | {name: measure(p, sample) for name, p in list(fast.items())[:3]})
    finest = sum(exact["hastar"].finest[tuple(tree.leaves())] for tree in sample) / len(sample)
    best = exact["cky"].scores
    gap = max(abs(each.scores[words] - best[words]) for each in exact.values() for words in best)
    print(f"\nHA*'s finest level: {finest:,.0f} pops. Best scores differ by at most {gap:.0e}.")


def draw() -> None:
    base, english = Parser(grammar(LATENT)), Parser.load("english")

    def line(parser, search, knob, values):
        return [parser.with_search(search, **{knob: value}) for value in values]

    lines = {
        "linear": [policy(LATENT, "rich", alpha) for alpha in ALPHAS["rich"]],
        "paper's features": [policy(LATENT, "paper", alpha) for alpha in ALPHAS["paper"]],
        "english (neural)": line(english, "learned", "effort", (-3, 0, 3)),
        "fom": [base.with_search("fom", overtime=times, beam=12) for times in (1, 2, 4, 8)],
        "beam": line(base, "beam", "beam", (8, 16, 32, 64)),
        "coarse-to-fine": line(base, "coarse-to-fine", "threshold", (1e-2, 1e-3, 1e-4, 1e-5)),
        "cky": base,
        "hastar": base.with_search("hastar"),
        "span-cky": english.with_search("span-cky"),
    }
    golds = spread(trees("craft:dev", 40), 600)
    drawn = curve(lines, golds, title="craft:dev", clock=time.process_time)
    drawn.save("out/headline")
    Path("docs/curve.png").write_bytes(Path("out/headline/curve.png").read_bytes())
    for name, point in drawn.points:
        pops, seconds = (point.work[cost].mean() for cost in ("pops", "seconds"))
        print(
            f"| {name} {point.setting} | {point.quality:.1f} | {pops:,.0f} | {1e3 * seconds:.2f} |"
        )


def hierarchies() -> None:
    parser, rows = Parser(grammar(LATENT)), {}
    for levels in ([0], [2], [3], [4], [0, 3], [2, 4], [3, 4], [0, 1, 2, 3, 4]):
        parser._search = HierarchicalAStar(grammar(LATENT), levels)
        rows[str(levels)] = measure(parser, spread(trees("craft:dev", 40), 40), 2)
    print_table("HA*'s coarser levels", rows)


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    options.add_argument("what", choices=["table", "curve", "hierarchies"])
    options.add_argument("--treebank", default="craft:dev")
    options.add_argument("--brief", action="store_true", help="leave out the slow searches")
    arguments = options.parse_args()
    actions = {
        "table": lambda: table(arguments.treebank, arguments.brief),
        "curve": draw,
        "hierarchies": hierarchies,
    }
    actions[arguments.what]()


if __name__ == "__main__":
    main()
