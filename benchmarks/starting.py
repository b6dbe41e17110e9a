"""From starting `parsegym parse` to its first tree, and what checking a model's file costs.

python benchmarks/starting.py [--model english] [--cold]

Beside the command, in turns, runs a process that only imports the libraries that it needs.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from unittest.mock import patch

from parsegym import Parser
from parsegym.core import saving

TURNS = 5
LIBRARIES = "import gymnasium, nltk, numba, typer; print()"


def until_first_line(*arguments: str, **variables: str) -> tuple[float, float]:
    """The seconds that pass, and the whole process's CPU seconds."""
    spent, began, pipe = sum(os.times()[2:4]), time.perf_counter(), subprocess.PIPE
    options = {"stdin": pipe, "stdout": pipe, "env": os.environ | variables}
    with subprocess.Popen([sys.executable, *arguments], **options) as process:
        process.stdin.write(b"The rain fell .\n")
        process.stdin.close()
        assert process.stdout.readline()
        waited = time.perf_counter() - began
    return waited, sum(os.times()[2:4]) - spent


def report(name: str, turns: list[tuple[float, float]]) -> None:
    waited, spent = map(statistics.median, zip(*turns, strict=True))
    print(f"{name}: {waited:.2f} s, and {spent:.2f} s of CPU time")


def checking_share(model: str) -> tuple[float, float]:
    """The seconds of loading, and those of the checksum within it."""
    spent, checksum = [], saving._checksum

    def timed(*arguments):
        began = time.perf_counter()
        digest = checksum(*arguments)
        spent.append(time.perf_counter() - began)
        return digest

    with tempfile.TemporaryDirectory() as folder, patch.object(saving, "_checksum", timed):
        Parser.load(model).save(path := f"{folder}/model")  # in case it is from before checksums
        spent.clear()
        loads = timeit.repeat(partial(Parser.load, path), repeat=3 * TURNS, number=1)
    return statistics.median(loads), statistics.median(spent)


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--model", default="english")
    options.add_argument("--cold", action="store_true", help="also time it with nothing compiled")
    given = options.parse_args()
    parse = partial(until_first_line, "-m", "parsegym", "parse", "--model", given.model)
    parse()
    turns = [(parse(), until_first_line("-c", LIBRARIES)) for _ in range(TURNS)]
    report("First tree", [first for first, _ in turns])
    report("Libraries alone", [second for _, second in turns])
    if given.cold:
        with tempfile.TemporaryDirectory() as empty:
            report("First tree, with nothing compiled", [parse(NUMBA_CACHE_DIR=empty)])
    loading, checking = checking_share(given.model)
    print(
        f"Loading takes {1e3 * loading:.0f} ms. Its checksum takes {1e3 * checking:.1f} ms, "
        f"and so adds {checking / (loading - checking):.1%}"
    )
