"""The two forward-backward passes that CRF training can use, on exponentiated scores.

Both take (n, tags) `emitted`, whose largest entry in each row is 1. They write tag marginals, add
to the (states, tags + 1) gradient of the arcs' scores, and return the log of the sum. Unlike the
kernels of `dp`, they trade exactness at extreme scores for speed.
"""

from typing import NamedTuple

import numpy as np

from ...core.kernels import kernel
from .histories import Histories


class Machine(NamedTuple):
    start: int
    next_state: np.ndarray  # int32 (states, tags)
    failure: np.ndarray  # int32 (states,)
    explicit: np.ndarray  # int32 (k, 2): state and tag of the arcs that do not defer to `failure`


def machine(histories: Histories, weighted: np.ndarray | None = None) -> Machine:
    """`weighted` (states, tags + 1) marks the strings that may have weight, for failure arcs."""
    next_state, explicit = histories.next_state, np.zeros((0, 2), np.intp)
    if weighted is not None:
        needed = weighted[:, :-1] | (next_state != next_state[histories.failure])
        needed[0] = True
        explicit = np.argwhere(needed)
    explicit = np.ascontiguousarray(explicit, np.int32)
    return Machine(histories.start, next_state, histories.failure, explicit)


class SumWork(NamedTuple):
    alpha: np.ndarray  # float64 (n + 1, states), each row summing to 1
    live: np.ndarray  # int32 (n + 1, states), the states kept
    choices: np.ndarray  # int32 (n, tags), the tags kept
    sizes: np.ndarray  # int32 (n + 1, 2), how many of each
    totals: np.ndarray  # float64 (n,), what each row of alpha was divided by
    dense: np.ndarray  # float64 (2, states), zero between calls


def sum_work(longest: int, states: int, tags: int) -> SumWork:
    return SumWork(
        np.empty((longest + 1, states)),
        np.empty((longest + 1, states), np.int32),
        np.empty((longest, tags), np.int32),
        np.empty((longest + 1, 2), np.int32),
        np.empty(longest),
        np.zeros((2, states)),
    )


@kernel
def pruned_sum(
    arcs: Machine,
    weights: np.ndarray,
    emitted: np.ndarray,
    floor: float,
    work: SumWork,
    marginals: np.ndarray,
    counts: np.ndarray,
) -> float:
    """Skips tags emitted at less than `floor`, and states with less than that of the best's mass.

    Once a model has learned a little, that leaves a few dozen arcs a word at any order. Here
    ``alpha[t, i]`` belongs to state ``live[t, i]``.
    """
    n, tags = emitted.shape
    alpha, live, choices, sizes = work.alpha, work.live, work.choices, work.sizes
    alpha[0, 0], live[0, 0], sizes[0, 0] = 1.0, arcs.start, 1
    log_sum, arriving = 0.0, work.dense[0]
    for t in range(n):
        kept = 0
        for tag in range(tags):
            choices[t, kept], marginals[t, tag] = tag, 0.0
            kept += emitted[t, tag] > floor
        sizes[t, 1], reached, top = kept, 0, 0.0
        for i in range(sizes[t, 0]):
            state, mass = np.uint32(live[t, i]), alpha[t, i]
            for choice in range(kept):
                chosen = np.uint32(choices[t, choice])
                target = np.uint32(arcs.next_state[state, chosen])
                flow = mass * weights[state, chosen] * emitted[t, chosen]
                if arriving[target] == 0 and flow > 0:
                    live[t + 1, reached] = target
                    reached += 1
                arriving[target] += flow
                top = max(top, flow)
        kept, total = 0, 0.0
        for i in range(reached):
            target = np.uint32(live[t + 1, i])
            if arriving[target] > floor * top:
                live[t + 1, kept], alpha[t + 1, kept] = target, arriving[target]
                total += arriving[target]
                kept += 1
            arriving[target] = 0.0
        for i in range(kept):
            alpha[t + 1, i] /= total
        sizes[t + 1, 0], work.totals[t] = kept, total
        log_sum += np.log(total)

    total = 0.0
    for i in range(sizes[n, 0]):
        total += alpha[n, i] * weights[live[n, i], tags]
    for i in range(sizes[n, 0]):
        beta = work.dense[n % 2, live[n, i]] = weights[live[n, i], tags] / total
        counts[live[n, i], tags] += alpha[n, i] * beta
    for t in range(n - 1, -1, -1):
        earlier, later, scale = work.dense[t % 2], work.dense[(t + 1) % 2], 1 / work.totals[t]
        for i in range(sizes[t, 0]):
            state, mass, beta = np.uint32(live[t, i]), alpha[t, i] * scale, 0.0
            for choice in range(sizes[t, 1]):
                chosen = np.uint32(choices[t, choice])
                onward = weights[state, chosen] * emitted[t, chosen]
                onward *= later[np.uint32(arcs.next_state[state, chosen])]
                beta += onward
                marginals[t, chosen] += mass * onward
                counts[state, chosen] += mass * onward
            earlier[state] = beta * scale
        for i in range(sizes[t + 1, 0]):
            later[live[t + 1, i]] = 0.0
    work.dense[0, arcs.start] = 0.0
    return log_sum + np.log(total)


@kernel
def failure_sum(
    arcs: Machine,
    weights: np.ndarray,
    emitted: np.ndarray,
    work: SumWork,
    marginals: np.ndarray,
    counts: np.ndarray,
) -> float:
    """Visits only the explicit arcs. Each state's mass also flows down its failure arc, and an
    explicit arc subtracts what that would have counted in its place. Maxima cannot be subtracted,
    so there is no Viterbi like this.

    `counts` is right once summed into strings, for those that may have weight.
    """
    (n, tags), states, alpha = emitted.shape, len(weights), work.alpha
    for state in range(states):
        alpha[0, state] = 1.0 if state == arcs.start else 0.0
    log_sum = 0.0
    for t in range(n):
        for state in range(states - 1, -1, -1):
            alpha[t + 1, state] = 0.0
            if state:
                alpha[t, arcs.failure[state]] += alpha[t, state]
        for arc in range(len(arcs.explicit)):
            state, tag = arcs.explicit[arc, 0], arcs.explicit[arc, 1]
            mass, below = alpha[t, state] * emitted[t, tag], arcs.failure[state]
            alpha[t + 1, arcs.next_state[state, tag]] += mass * weights[state, tag]
            if state:
                alpha[t + 1, arcs.next_state[below, tag]] -= mass * weights[below, tag]
        total = 0.0
        for state in range(states):
            alpha[t + 1, state] = max(alpha[t + 1, state], 0.0)  # rounding can leave less
            total += alpha[t + 1, state]
        for state in range(states):
            alpha[t + 1, state] /= total
        work.totals[t] = total
        log_sum += np.log(total)

    total = 0.0
    for state in range(states):
        total += alpha[n, state] * weights[state, tags]
    for state in range(states):
        work.dense[n % 2, state] = weights[state, tags] / total
        counts[state, tags] += alpha[n, state] * work.dense[n % 2, state]
    for t in range(n - 1, -1, -1):
        earlier, later = work.dense[t % 2], work.dense[(t + 1) % 2]
        for tag in range(tags):
            marginals[t, tag] = 0.0
        for arc in range(len(arcs.explicit)):
            state, tag = arcs.explicit[arc, 0], arcs.explicit[arc, 1]
            scale, below = emitted[t, tag] / work.totals[t], arcs.failure[state]
            own = scale * weights[state, tag] * later[arcs.next_state[state, tag]]
            replaced = scale * weights[below, tag] * later[arcs.next_state[below, tag]]
            replaced = replaced if state else 0.0
            earlier[state] += own - replaced
            marginals[t, tag] += alpha[t, state] * (own - replaced)
            counts[state, tag] += alpha[t, state] * own
            counts[below, tag] -= alpha[t, state] * replaced
        for state in range(states):
            later[state] = 0.0
            if state:
                earlier[state] += earlier[arcs.failure[state]]
    for state in range(states):
        work.dense[0, state] = 0.0
    return log_sum + np.log(total)
