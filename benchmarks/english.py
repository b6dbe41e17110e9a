"""The bundled model: accuracy, the everyday sentences, speed and fine-tuning.

python benchmarks/english.py accuracy | everyday | speed | tuning
"""

import argparse
import json
import subprocess
import sys
import time

from english_data import PROBES, plain_penn
from shared import measure, trees

from parsegym import Parser
from parsegym.agents import train
from parsegym.eval import score

PEAK = """
import sys, time
from pathlib import Path
from parsegym import Parser

def megabytes(field):
    return int(Path("/proc/self/status").read_text().split(field)[1].split()[0]) / 1024

parser, words = Parser.load("english"), sys.stdin.read().split()
parser.analyse([words[:5]])
Path("/proc/self/clear_refs").write_text("5")  # resets the peak
idle, began = megabytes("VmRSS:"), time.process_time()
(found,) = parser.analyse([words])
seconds, above = time.process_time() - began, megabytes("VmHWM:") - idle
print(f"{len(words)} words: {found.status} in {seconds:.3f} s and {above:.0f} MB above idle")
"""


def accuracy(english: Parser) -> None:
    english.max_length = 10_000
    print("| Treebank | Sentences | F1 | Mapped | Mapped, up to 40 words |\n" + "|---" * 5 + "|")
    for name in ("craft:dev", "craft:test", "masc:test", "gum:test"):
        golds = trees(name)
        parses = [each.tree for each in english.analyse(tree.leaves() for tree in golds)]
        mapped = [(plain_penn(a), plain_penn(b)) for a, b in zip(golds, parses, strict=True)]
        short = [pair for pair in mapped if len(pair[0].leaves()) <= 40]
        found = [
            score(golds, parses),
            *(score(*zip(*some, strict=True)) for some in (mapped, short)),
        ]
        print(f"| `{name}` | {len(golds):,} | {' | '.join(f'{each.f1:.2f}' for each in found)} |")


def everyday(english: Parser) -> None:
    right = total = 0
    for case in json.loads((PROBES.parent / "more-cases.json").read_text("utf-8")):
        if "parses" not in case:
            continue
        lines = (PROBES.parent / case["file"]).read_text("utf-8").splitlines()
        analyses = english.analyse(line.split() for line in lines)
        for found, wanted in zip(analyses, case["parses"], strict=True):
            spans = [[phrase.label, phrase.start, phrase.end] for phrase in found.phrases]
            tags = [tag for _, tag in found.tree.pos()]
            is_right = (
                all(span in spans for span in wanted["must_have"])
                and all(tags[int(k)] == tag for k, tag in wanted["tags"].items())
                and not any(node.label() in case["forbidden"] for node in found.tree.subtrees())
            )
            right, total = right + is_right, total + 1
            if not is_right:
                print(found.tree.pformat(margin=1000))
    print(f"{right} of {total} are right")


def speed(english: Parser) -> None:
    rivals = {f"effort {e}": english.with_search("learned", effort=e) for e in (0, -3, 3)}
    rivals["span-cky"] = english.with_search("span-cky")
    for name, parser in rivals.items():
        found = measure(parser, trees("craft:dev", 40))
        pops, rate = found.pops / found.words, found.words / found.seconds
        print(f"| {name} | {found.f1:.1f} | {pops:.1f} | {rate:,.0f} |", flush=True)
    every = trees("craft:dev") + trees("masc:dev") + trees("gum:dev")
    bands = {"20 words": lambda n: n == 20, "80 words or more": lambda n: n >= 80}
    for band, holds in bands.items():
        some = [tree for tree in every if holds(len(tree.leaves()))]
        for search in ("learned", "span-cky"):
            found = measure(english.with_search(search), some)
            print(f"{len(some)} of {band}, {search}: {found.words / found.seconds:,.0f} words/s")
    line = " ".join([word for tree in every[200:240] for word in tree.leaves()][:400])
    subprocess.run([sys.executable, "-c", PEAK], input=line, text=True, check=True)


def tuning(english: Parser) -> None:
    """Two seeds, by the defaults of `train`."""
    some = trees("gum:train")[:: len(trees("gum:train")) // 500][:500]
    print(f"Before: F1 {measure(english, trees('gum:dev'), 1).f1:.2f}")
    for seed in range(2):
        began = time.process_time()
        tuned = train(some, english, priority="neural", seed=seed)
        seconds = time.process_time() - began
        print(f"After {seconds:.0f} CPU seconds: F1 {measure(tuned, trees('gum:dev'), 1).f1:.2f}")


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parts = {part.__name__: part for part in (accuracy, everyday, speed, tuning)}
    options.add_argument("what", choices=parts)
    options.add_argument("--model", default="english")
    chosen = options.parse_args()
    parts[chosen.what](Parser.load(chosen.model))
