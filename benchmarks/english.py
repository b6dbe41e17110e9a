"""The bundled model: speed, accuracy, long sentences and start-up.

python benchmarks/english.py speed | test | training
python benchmarks/english.py pretrained    # trains out/minilm.model first, in half an hour
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

from build_english import training_trees
from shared import grammar, mean_reward, measure, trees, with_range

from parsegym import Parser
from parsegym.agents import TrainingSettings, train

PEAK = """
import sys, time
from pathlib import Path
from parsegym import Parser

def megabytes(field):
    return int(Path("/proc/self/status").read_text().split(field)[1].split()[0]) / 1024

parser, words = Parser.load("english"), sys.stdin.read().split()
parser.analyse([words[:5]])
Path("/proc/self/clear_refs").write_text("5")  # resets the peak
idle, began = megabytes("VmRSS:"), time.perf_counter()
(found,) = parser.analyse([words])
seconds, above = time.perf_counter() - began, megabytes("VmHWM:") - idle
print(f"{len(words)} words: {found.status} in {seconds:.3f} s and {above:.0f} MB above idle")
"""


def print_rows(rows: dict) -> None:
    print("\n| | Sentences | F1 | Coverage | Pops a word | Words a second |\n" + "|---" * 6 + "|")
    for name, found in rows.items():
        print(
            f"| {name} | {found.sentences:,} | {found.f1:.1f} | {found.coverage:.2f} "
            f"| {found.pops / found.words:.1f} | {found.words / found.seconds:,.0f} |",
            flush=True,
        )


def speed(english: Parser) -> None:
    both = {"english": english, "span-cky": english.with_search("span-cky")}
    efforts = {f"english, effort {e}": english.with_search("learned", effort=e) for e in (-3, 3)}
    rivals = both | efforts | {"cky, 5 splits": Parser(grammar("5"))}
    print_rows({name: measure(parser, trees("craft:dev", 40)) for name, parser in rivals.items()})
    every = trees("craft:dev") + trees("masc:dev") + trees("gum:dev")
    bands = {"20 words": lambda n: n == 20, "80 words or more": lambda n: n >= 80}
    print_rows(
        {
            f"{name}, {band}": measure(parser, [t for t in every if holds(len(t.leaves()))], 5)
            for band, holds in bands.items()
            for name, parser in both.items()
        }
    )
    line = " ".join([word for tree in every[200:240] for word in tree.leaves()][:400])
    subprocess.run([sys.executable, "-c", PEAK], input=line, text=True, check=True)
    times = []
    for _ in range(3):
        began, command = time.perf_counter(), [sys.executable, "-m", "parsegym", "parse"]
        subprocess.run(command, input=b"Rain fell .", capture_output=True, check=True)
        times.append(time.perf_counter() - began)
    print(f"From start to first tree: {with_range(times, 1)} s")


def test(english: Parser) -> None:
    english.max_length = 10_000
    print_rows(
        {name: measure(english, trees(name), 1) for name in ("craft:test", "masc:test", "gum:test")}
    )


def training(_: Parser, alpha: float = 0.01) -> None:
    """Needs the supervised start that build_english.py leaves."""
    start, golds = Parser.load("out/english/start.model"), training_trees()[0]
    keywords = {"priority": "neural", "alpha": alpha, "settings": TrainingSettings(epochs=4)}
    trained = [train(golds, start, seed=seed, **keywords) for seed in range(3)]
    for name, parsers in (("supervised start", [start]), ("policy gradient", trained)):
        found = [measure(parser, trees("craft:dev", 40), 1) for parser in parsers]
        rewards = with_range([mean_reward(each, alpha) for each in found], 4)
        pops = with_range([each.pops / each.words for each in found], 2)
        print(f"| {name} | {rewards} | {with_range([each.f1 for each in found], 1)} | {pops} |")
    before, after = (parser.priority.scorer.to_saved().arrays for parser in (start, trained[0]))
    moved = sum((before[name] != after[name]).any() for name in before)
    print(f"{moved} of the network's {len(before)} arrays changed")


def pretrained(_: Parser) -> None:
    path = Path("out/minilm.model")
    if not path.exists():
        encoder = "sentence-transformers/all-MiniLM-L6-v2"
        settings = TrainingSettings(epochs=0, scorer_epochs=10)
        keywords = {"priority": "neural", "encoder": encoder, "settings": settings}
        train("craft:train", grammar("xbar"), **keywords).save(path)
    parser = Parser.load(path)
    searches = ("learned", "span-cky")
    print_rows(
        {name: measure(parser.with_search(name), trees("craft:dev", 40), 1) for name in searches}
    )


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parts = {part.__name__: part for part in (speed, test, training, pretrained)}
    options.add_argument("what", choices=parts)
    parts[options.parse_args().what](Parser.load("english"))
