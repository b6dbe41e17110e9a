"""Two commits side by side: whether they give the same trees and weights, and their speeds.

python benchmarks/release.py [--old 8502055] [--new HEAD]

Each commit runs in a process of its own, and they take turns. A ratio is the median over the
turns, in CPU time. Only names that the first release offered are used.
"""

import argparse
import hashlib
import io
import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

TURNS = 61
RESULTS = ["grammar", "paper", "linear", "neural", "vocrf", "bilstm_crf", "trees"]
RATES = ["parsing", "linear_parsing", "one_environment", "chain_gradient"]


def digest(model) -> str:
    """Of a saved file's arrays, and of a priority's named weights."""
    from safetensors.numpy import load_file

    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model"))
        parts = [array.tobytes() for _, array in sorted(load_file(path).items())]
    weights = getattr(getattr(model, "priority", None), "weights", {})
    return hashlib.sha256(repr((parts, sorted(weights.items()))).encode()).hexdigest()[:12]


def serve() -> None:
    """Answer each name on standard input with its digest, or with the seconds that it takes."""
    import gymnasium
    import torch

    from parsegym import Parser, dp
    from parsegym.agents import TrainingSettings, train
    from parsegym.corpus import read_tagged, read_trees
    from parsegym.grammar import induce
    from parsegym.tagging import BiLSTMCRFTagger, CRFTagger

    trees, tagged = list(read_trees("sample:train")), list(read_tagged("sample:train"))
    grammar, english = induce(trees), Parser.load("english")
    sentences = [tree.leaves() for tree in read_trees("craft:dev")][:100]
    settings = TrainingSettings(epochs=2, scorer_epochs=2)
    linear = train(trees, grammar, alpha=0.01, seed=1, settings=settings)
    env = gymnasium.make("parsegym:AgendaParse-v0", treebank=trees, model=grammar)
    scores = [torch.randn(*shape, requires_grad=True) for shape in ((32, 30, 17), (17, 17))]

    def one_environment():
        env.reset(seed=0)
        for _ in range(3000):
            if env.step(0)[2]:
                env.reset()

    def chain_gradient():
        for _ in range(100):
            dp.LinearChain(*scores, torch.full((32,), 30)).log_partition().sum().backward()

    work = {
        "grammar": lambda: digest(induce(trees, splits=2, jobs=1, seed=1)),
        "paper": lambda: digest(train(trees, grammar, features="paper", settings=settings)),
        "linear": lambda: digest(linear),
        "neural": lambda: digest(train(trees[:60], grammar, priority="neural", settings=settings)),
        "vocrf": lambda: digest(CRFTagger.train(tagged, budget=300, epochs=3)),
        "bilstm_crf": lambda: digest(BiLSTMCRFTagger.train(tagged, epochs=2, width=8, hidden=8)),
        "trees": lambda: hashlib.sha256(repr(english.analyse(sentences)).encode()).hexdigest()[:12],
        "parsing": lambda: english.analyse(sentences),
        "linear_parsing": lambda: linear.analyse([tree.leaves() for tree in trees]),
        "one_environment": one_environment,
        "chain_gradient": chain_gradient,
    }
    for name in map(str.strip, sys.stdin):
        began = time.process_time()
        result = work[name]()
        print(result if name in RESULTS else time.process_time() - began, flush=True)


def checked_out(commit: str) -> Path:
    """A folder from which that commit's package can be imported."""
    whole = subprocess.check_output(["git", "rev-parse", commit], text=True).strip()
    if not (folder := Path("out/commits", whole).resolve()).exists():
        archive = subprocess.check_output(["git", "archive", "--prefix=parsegym/", whole])
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
    return folder


def start(commit: str) -> subprocess.Popen:
    path = os.pathsep.join(filter(None, [str(checked_out(commit)), os.environ.get("PYTHONPATH")]))
    return subprocess.Popen(
        [sys.executable, __file__, "--serve"],
        env=os.environ | {"PYTHONPATH": path, "OMP_NUM_THREADS": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def ask(worker: subprocess.Popen, name: str) -> str:
    print(name, file=worker.stdin, flush=True)
    return worker.stdout.readline().strip() or sys.exit(f"A worker failed at {name}.")


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    options.add_argument("--old", default="8502055")
    options.add_argument("--new", default="HEAD")
    options.add_argument("--speeds", action="store_true", help="Leave out the results.")
    options.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    arguments = options.parse_args()
    if arguments.serve:
        return serve()
    with start(arguments.old) as old, start(arguments.new) as new:
        for name in () if arguments.speeds else RESULTS:
            print(f"{name:16} {'same' if ask(old, name) == ask(new, name) else 'DIFFERENT'}")
        for name in RATES:
            turns = [(float(ask(old, name)), float(ask(new, name))) for _ in range(TURNS)]
            low, middle, high = statistics.quantiles(before / after for before, after in turns)
            print(f"{name:16} {middle:.3f} times as fast (quartiles {low:.3f} and {high:.3f})")
    return None


if __name__ == "__main__":
    main()
