"""The time and memory that it takes to refuse input past each stated limit.

python benchmarks/limits.py [WORD ...]

Each case runs in a fork, after the imports. Its memory is the whole process's peak. The inputs are
far past their limits, and settings are tried on `craft:train`, so that a late check shows.
"""

import gzip
import io
import resource
import sys
import tempfile
import time
from contextlib import chdir, redirect_stderr, redirect_stdout
from functools import partial
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path

import gymnasium

from parsegym import InputError, Parser
from parsegym.cli import main
from parsegym.cli.common.starting import own_process
from parsegym.eval import trace
from parsegym.grammar import induce

PATIENCE = 10  # CPU seconds
WORDS = 4_950_000  # of a line that is just under its limit


def write_inputs() -> None:
    terminals = "".join(f'<t id="{k}" word="a" pos="N"/>\n' for k in range(1_000_000))
    pairs = range(12_000)
    texts = {
        "line": lambda: "a " * 25_000_000,
        "words": lambda: "a " * WORDS,
        "wide": lambda: "(S " + "(N a)" * (WORDS // 3) + ")",
        "tall": lambda: "(S\n" + " (N a)\n" * WORDS + ")",
        "deep": lambda: "(S" * WORDS,
        "export": lambda: "#BOS 1\n" + "a\tN\t--\t--\t0\n" * 1_000_000 + "#EOS 1\n",
        "tiger": lambda: (
            f"<corpus><s><graph><terminals>{terminals}</terminals></graph></s></corpus>"
        ),
        "nested": lambda: "<corpus>" + "<a>" * (WORDS // 2),
        "rule.pcfg": lambda: "S -> " + "A " * (WORDS - 9) + "[1.0]",
        "pairs.pcfg": lambda: "".join(
            f"S -> A{k} A{k} [{1 / len(pairs):.9f}]\nA{k} -> 'a' [1.0]\n" for k in pairs
        ),
        "one": lambda: "a a",
        "long": lambda: "the " * 5000,
    }
    for name, text in texts.items():
        Path(name).write_text(text())
    with gzip.open("line.gz", "wb", 1) as packed:
        packed.writelines([b"a " * 500_000] * 1000)
    induce("sample:train").save("grammar")


def command(line: str) -> None:
    with (
        redirect_stderr(io.StringIO()) as said,
        Path("printed").open("w") as out,
        redirect_stdout(out),
    ):
        if main(line.split()) == 2:
            raise InputError(said.getvalue())


def environment(name: str, **settings: int) -> partial:
    return partial(gymnasium.make, name, treebank="craft:train", model="grammar", **settings)


# What is too large: the command or call, and a part of its refusal.
CASES = {
    "A line of 50 MB, to parse": ("parse line", "10,000,000 bytes"),
    "The same, as raw text": ("parse line --raw", "10,000,000 bytes"),
    "The same, as tagged text": ("tagger train line --out out", "10,000,000 bytes"),
    "A line of 1 GB, gzipped": ("inspect line.gz", "10,000,000 bytes"),
    "A tree of 1.6 million nodes on a line": ("grammar wide --out out", "200,000"),
    "The same, to score": ("score sample wide", "200,000"),
    "The same, as EVALB does": ("score wide wide --evalb", "200,000"),
    "A tree of 5 million lines": ("inspect tall", "200,000"),
    "A million words in NEGRA export": ("inspect export", "200,000"),
    "A million words in TIGER-XML": ("inspect tiger", "200,000"),
    "Brackets 5 million deep": ("inspect deep", "10,000"),
    "XML 2 million deep": ("inspect nested", "10,000"),
    "A rule of 5 million symbols": ("parse one --model rule.pcfg", "10,000"),
    "Pairs of children, for an agenda": ("parse one --model pairs.pcfg --search ucs", "pairs"),
    "--max-length 40000": ("parse words --max-length 40000", "32766"),
    "--kbest 10001": ("parse words --kbest 10001", "10001"),
    "The chart of --kbest": ("parse long --model grammar --max-length 5000 --kbest 2", "cells"),
    "--splits 7": ("grammar craft:train --splits 7 --out out", "at most 6"),
    "A CRF of order 9": ("tagger train craft:train --order 9 --out out", "order"),
    "An HMM of order 9": ("tagger train craft:train --kind hmm --order 9 --out out", "order"),
    "A budget of 10⁹ arcs": (
        "tagger train craft:train --kind vocrf --budget 1000000000 --out out",
        "budget",
    ),
    "A million hidden states": ("tagger induce craft:train --states 1000000 --out out", "MB"),
    "A trace of 10,000 words": (lambda: trace({"": Parser.load()}, ["a"] * 10_000, "out"), "to 60"),
    "The chart of log_probability": (
        lambda: Parser.load("grammar").grammar().log_probability(["a"] * WORDS),
        "cells",
    ),
    "A window of 5,000": (environment("AgendaParse-v0", window=5000), "window"),
    "Items of 501 words": (environment("AgendaParse-v1", max_length=501), "max_length"),
}


def measure(name: str) -> None:
    resource.setrlimit(resource.RLIMIT_CPU, (PATIENCE, PATIENCE))
    attempt, cause = CASES[name]
    if "induce" in str(attempt):
        import_module("parsegym.tagging.induced.tagger")  # PyTorch is part of its start-up
    began, outcome = time.process_time(), " Not refused"
    try:
        command(attempt) if isinstance(attempt, str) else attempt()
    except InputError as error:
        outcome = "" if cause in str(error) else f" Refused otherwise: {error!s:.200}"
    seconds, peak = time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"| {name} | {seconds:.2f} | {peak / 1024:.0f} |{outcome}", flush=True)


def in_fork(work, *arguments) -> int:
    (process := get_context("fork").Process(target=work, args=arguments)).start()
    process.join()
    return process.exitcode


if __name__ == "__main__":
    own_process()
    for name in ("envs", "tagging"):
        import_module(f"parsegym.{name}")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        in_fork(write_inputs)
        print("| Input | CPU seconds | Peak MB |\n|---|---|---|", flush=True)
        for name in CASES:
            if any(word in name for word in sys.argv[1:] or [""]) and in_fork(measure, name):
                print(f"| {name} | | | Failed, or took over {PATIENCE} s", flush=True)
