"""Linear policies on the two treebank grammars, beside exact search and NLTK.

python benchmarks/treebank_grammars.py
"""

import math
import time

from nltk import ViterbiParser
from shared import grammar, measure, policy, print_table, spread, trees

from parsegym import Parser


def against_nltk() -> None:
    xbar = grammar("xbar")
    short = [tree.leaves() for tree in trees("craft:dev", 10) if len(tree.leaves()) >= 5][::20]
    words, ours = sum(map(len, short)), Parser(xbar, search="cky")
    theirs = ViterbiParser(xbar.to_nltk(), max_time=None)
    ours.analyse(short)
    began = time.process_time()
    have = ours.analyse(short)
    middle = time.process_time()
    want = [next(theirs.parse(xbar.terminals(sentence))) for sentence in short]
    rates = words / (middle - began), words / (time.process_time() - middle)
    gap = max(abs(a.logprob - math.log(b.prob())) for a, b in zip(have, want, strict=True))
    print(
        f"\nX-bar, {len(short)} sentences of 5 to 10 words: CKY {rates[0]:,.0f} words a second, "
        f"NLTK {rates[1]:.1f}, {rates[0] / rates[1]:,.0f} times; scores differ by {gap:.0e}"
    )


def main() -> None:
    dev = trees("craft:dev", 40)
    for name in ("default", "xbar"):
        learned = policy(name, alpha=0.001)
        fast = {"cky": learned.with_search("cky"), "linear, α = 0.001": learned}
        print_table(name, {label: measure(parser, dev) for label, parser in fast.items()})
        rows = {"ucs": measure(learned.with_search("ucs"), spread(dev), repeats=1)}
        rows |= {label: measure(parser, spread(dev)) for label, parser in fast.items()}
        print_table(name, rows)
    against_nltk()


if __name__ == "__main__":
    main()
