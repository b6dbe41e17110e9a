"""All chains of unary rules between two symbols, added up once for the whole grammar."""

import numpy as np

from ...core.errors import InputError
from .rules import Rules


def unary_closure(rules: Rules, maximum: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Tops, bottoms and log weights of the sums (or the best) of chains, the empty ones included.

    Lehmann's algorithm, in log space. It visits only the pairs that a chain connects.
    """
    add = np.maximum if maximum else np.logaddexp
    parents, row = np.unique(rules.unary[:, 0], return_inverse=True)
    children, column = np.unique(rules.unary[:, 1], return_inverse=True)
    chains = np.full((len(parents), len(children)), -np.inf)
    chains[row, column] = rules.unary_logp
    loops = np.zeros(rules.symbols)
    middles, rows, columns = np.intersect1d(parents, children, return_indices=True)
    for as_parent, as_child in zip(rows, columns, strict=True):
        cycle = chains[as_parent, as_child]
        if cycle > 0 or (cycle == 0 and not maximum):
            raise InputError("The cycles of unary rules weigh 1 or more, so chains never end.")
        repeats = 0.0 if maximum else -np.log(-np.expm1(cycle))
        above = np.flatnonzero(chains[:, as_child] > -np.inf)
        below = np.flatnonzero(chains[as_parent] > -np.inf)
        through = chains[above, as_child, None] + repeats + chains[as_parent, below]
        block = np.ix_(above, below)
        chains[block] = add(chains[block], through)
    loops[middles] = add(0.0, chains[rows, columns])
    chains[rows, columns] = -np.inf
    row, column = np.nonzero(chains > -np.inf)
    itself = np.arange(rules.symbols)
    return (
        np.concatenate([itself, parents[row]]),
        np.concatenate([itself, children[column]]),
        np.concatenate([loops, chains[row, column]]),
    )
