"""Fit the time of a push, in pops, which the reward takes as a constant.

python benchmarks/push_cost.py
"""

import time

import numpy as np
from scipy.optimize import nnls
from shared import policy, spread, trees


def main() -> None:
    sentences = [tree.leaves() for tree in spread(trees("craft:dev", 40))]
    for name in ("xbar", "default", "5"):
        learned, rows = policy(name), []
        searches = [learned.with_search("learned", effort=effort) for effort in (-2, 0, 2)]
        searches += [learned.with_search("fom", overtime=1, beam=beam) for beam in (6, 12, 100)]
        for parser in searches:
            parser.analyse(sentences[:2])
            for words in sentences:
                began = time.process_time()
                (found,) = parser.analyse([words])
                rows.append((1, len(words), found.pops, found.pushes, time.process_time() - began))
        table = np.array(rows)
        # Errors are relative, or a few hard sentences would decide the fit.
        _, _, pop, push = nnls(table[:, :4] / table[:, 4:], np.ones(len(table)))[0]
        print(
            f"{name}: a pop {1e9 * pop:.0f} ns, a push {1e9 * push:.0f} ns, ratio {push / pop:.2f}"
        )


if __name__ == "__main__":
    main()
