"""Fit the time of a push, in pops, which the reward takes as a constant.

python benchmarks/push_cost.py

The figure of merit under several beams makes much the same pops with very different pushes.
"""

import numpy as np
from scipy.optimize import nnls
from shared import grammar, measure, spread, trees

from parsegym import Parser


def main() -> None:
    golds = spread(trees("craft:dev", 40))
    for name in ("xbar", "default", "5"):
        found = [
            measure(Parser(grammar(name), search="fom", overtime=times, beam=beam), golds, 2)
            for times in (1, 2)
            for beam in (4, 8, 100)
        ]
        counts = np.array([(each.words, each.pops, each.pushes) for each in found])
        seconds = np.array([each.seconds for each in found])
        _, pop, push = 1e9 * nnls(counts / seconds[:, None], np.ones(len(found)))[0]
        print(f"{name}: a pop {pop:.0f} ns, a push {push:.0f} ns, ratio {push / pop:.2f}")


if __name__ == "__main__":
    main()
