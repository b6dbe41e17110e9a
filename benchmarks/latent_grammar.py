"""Training time, size and exact F1 of treebank and latent grammars.

python benchmarks/latent_grammar.py [--grammars xbar default 3 4 5] [--jobs 1]

A number stands for that many split-merge cycles. Seconds are CPU time, with reading the treebank
and without compiling. The grammars are saved under out/grammars/.
"""

import argparse
import time
from pathlib import Path

from shared import grammar_settings

from parsegym import Parser
from parsegym.eval import evaluate
from parsegym.grammar import induce


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    options.add_argument("--grammars", nargs="+", default=["xbar", "default", "3", "4", "5"])
    options.add_argument("--train", default="craft:train")
    options.add_argument("--dev", default="craft:dev")
    options.add_argument("--jobs", type=int, default=1)
    arguments = options.parse_args()

    induce("sample", splits=1, jobs=1)  # compiles the kernels
    print("| Grammar | Symbols | Rules | Lexical rules | Training s | F1 | Coverage |")
    print("|---|---|---|---|---|---|---|")
    for name in arguments.grammars:
        began = time.process_time()
        grammar = induce(arguments.train, jobs=arguments.jobs, **grammar_settings(name))
        seconds = time.process_time() - began
        grammar.save(Path("out/grammars") / f"{name}.grammar")
        result = evaluate(Parser(grammar, search="cky"), arguments.dev, max_length=40)
        print(
            f"| {name} | {len(grammar.symbols):,} | {len(grammar.binary) + len(grammar.unary):,} "
            f"| {len(grammar.lexicon.symbols):,} | {seconds:.0f} | {result.f1:.1f} "
            f"| {result.coverage:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
