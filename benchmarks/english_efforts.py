"""A cascade at each effort, beside the first release and beside simpler choices of network.

python benchmarks/english_efforts.py [--split test] [--every N]

The release runs its own code in a process of its own. All take turns on batches in the
treebanks' order, once each, so that nothing has seen the words before. Times are CPU times.
"""

import argparse
import gc
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from itertools import combinations, permutations

import numpy as np
from english_data import plain_penn, plain_treebank
from release import checked_out

from parsegym import Parser
from parsegym.corpus.brackets import brackets, scored_positions
from parsegym.eval.timing import timed

RELEASE, BATCH, LONGEST = "8502055", 256, 40
WORKER = """
import gc, pickle, sys, time
from parsegym import Parser
parser = Parser.load("english")
gc.disable()
while sentences := pickle.load(sys.stdin.buffer):
    began = time.process_time()
    found = parser.analyse(sentences)
    seconds = time.process_time() - began
    pickle.dump(([each.tree for each in found], seconds), sys.stdout.buffer)
    sys.stdout.flush()
    del found
"""

System = Callable[[list[list[str]]], tuple[list, float]]


def in_process(parser: Parser) -> System:
    def parse(sentences):
        found, seconds = timed(parser.analyse, sentences, time.process_time)
        return [each.tree for each in found], seconds

    return parse


def released(worker: subprocess.Popen) -> System:
    def parse(sentences):
        pickle.dump(sentences, worker.stdin)
        worker.stdin.flush()
        trees, seconds = pickle.load(worker.stdout)
        return [plain_penn(tree) for tree in trees], seconds

    return parse


def one_network(model: str, index: int, effort: float = 0) -> Parser:
    parser = Parser.load(model)
    priority = replace(parser.priority, scorer=parser.priority.scorer.levels[index])
    return Parser(parser.grammar(), priority, effort=effort)


def run(systems: dict[str, System], golds: list) -> tuple[dict, dict]:
    """Each system's (sentences, 2) of twice the matches and both sides' brackets; its seconds."""
    counts, seconds = {name: [] for name in systems}, dict.fromkeys(systems, 0.0)
    for first in range(0, len(golds), BATCH):
        batch = golds[first : first + BATCH]
        sentences, places = [gold.leaves() for gold in batch], list(map(scored_positions, batch))
        wanted = list(map(brackets, batch, places))
        for name, parse in systems.items():
            trees, spent = parse(sentences)
            seconds[name] += spent
            for want, have in zip(wanted, map(brackets, trees, places), strict=True):
                counts[name].append((2 * (want & have).total(), want.total() + have.total()))
    return {name: np.array(rows) for name, rows in counts.items()}, seconds


def f1(counts: np.ndarray) -> float:
    return 100 * counts[..., 0].sum() / counts[..., 1].sum()


def random_choice(counts: list[np.ndarray], seconds: list[float], allowed: float) -> float:
    """The best expected F1 of tossing a coin between two networks, in this time."""
    best = f1(counts[0])
    for a, b in combinations(range(len(counts)), 2):
        if (share := min(1, (allowed - seconds[a]) / (seconds[b] - seconds[a]))) > 0:
            best = max(best, f1((1 - share) * counts[a] + share * counts[b]))
    return best


def choice_by_length(
    counts: list[np.ndarray], seconds: list[float], allowed: float, lengths: np.ndarray
) -> float:
    """The best F1 of giving each network one range of lengths, chosen on these very sentences."""
    order = np.argsort(lengths, kind="stable")
    cuts = np.linspace(0, len(order), 201).astype(int)
    totals = []  # of the two counts and the seconds, over the sentences before each cut
    for rows, spent in zip(counts, seconds, strict=True):
        table = np.column_stack([rows, spent * lengths / lengths.sum()])[order]
        totals.append(np.vstack([np.zeros(3), table.cumsum(0)])[cuts])
    best, (low, high) = f1(counts[0]), np.triu_indices(len(cuts))
    for short, middle, long in permutations(totals, 3):
        mixes = short[low] + middle[high] - middle[low] + long[-1] - long[high]
        mixes = mixes[mixes[:, 2] <= allowed]
        best = (100 * mixes[:, 0] / mixes[:, 1]).max(initial=best)
    return best


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    flags.add_argument("--model", default="english")
    flags.add_argument("--split", default="test")
    flags.add_argument("--every", type=int, default=1, help="take one sentence in so many")
    flags.add_argument("--efforts", type=float, nargs="+", default=range(-3, 4))
    options = flags.parse_args()
    names = [f"{corpus}:{options.split}" for corpus in ("craft", "masc")]
    golds = {name: plain_treebank(name, LONGEST)[:: options.every] for name in names}
    lengths = {name: np.array([len(t.leaves()) for t in trees]) for name, trees in golds.items()}
    efforts = {
        f"Effort {effort:g}": in_process(Parser.load(options.model, effort=effort))
        for effort in options.efforts
    }
    # Above effort 0 the cascade prunes less, and so must what it is compared with.
    alone = {
        patience: {
            f"{level.title()} alone, at effort {patience:g}": in_process(
                one_network(options.model, index, patience)
            )
            for index, level in enumerate(("small", "medium", "large", "ensemble"))
        }
        for patience in sorted({0, *(max(0, effort) for effort in options.efforts)})
    }
    path = os.pathsep.join(filter(None, [str(checked_out(RELEASE)), os.environ.get("PYTHONPATH")]))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command, environment = [sys.executable, "-c", WORKER], os.environ | {"PYTHONPATH": path}
    with subprocess.Popen(command, env=environment, **pipes) as worker:
        systems = {"The first release": released(worker)} | efforts
        for some in alone.values():
            systems |= some
        run(systems, plain_treebank("sample:dev"))  # loads the compiled code
        gc.freeze()
        results = {name: run(systems, trees) for name, trees in golds.items()}
        pickle.dump([], worker.stdin)

    print("| | " + " | ".join(f"F1 on `{name}` | Words a second" for name in names) + " |")
    for system in systems:
        cells = [
            f"{f1(counts[system]):.2f} | {lengths[name].sum() / seconds[system]:,.0f} "
            f"({seconds['The first release'] / seconds[system]:.2f}×)"
            for name, (counts, seconds) in results.items()
        ]
        print(f"| {system} | {' | '.join(cells)} |")
    print("\n| Both treebanks, at equal time | Learned | Random | By length |")
    counts = {s: np.vstack([found[s] for found, _ in results.values()]) for s in systems}
    seconds = {s: sum(spent[s] for _, spent in results.values()) for s in systems}
    for effort, system in zip(options.efforts, efforts, strict=True):
        rivals = [
            ([counts[s] for s in some], [seconds[s] for s in some], seconds[system])
            for some in (alone[0], alone[max(0, effort)])
        ]
        by_chance = max(random_choice(*each) for each in rivals)
        by_length = max(choice_by_length(*each, np.hstack([*lengths.values()])) for each in rivals)
        print(f"| {system} | {f1(counts[system]):.2f} | {by_chance:.2f} | {by_length:.2f} |")


if __name__ == "__main__":
    main()
