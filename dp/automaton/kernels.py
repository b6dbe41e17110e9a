"""Forward-backward and Viterbi for a deterministic automaton over tags, on NumPy arrays.

``emissions`` is (n, tags), ``weights`` (states, tags) and ``final`` (states,); -inf forbids. Every
path starts in state 0. Nothing here checks shapes.
"""

from typing import NamedTuple

import numpy as np

from ...core.kernels import int64, kernel, vector_kernel
from ..rescaling import TRUSTED, fast_log, floored_exp, normalize, rescale, shift_for


class Arcs(NamedTuple):
    """Arcs sorted by the state they enter. Unsigned indices spare Numba a check for negatives."""

    first: np.ndarray  # uint32 (states + 1,)
    source: np.ndarray  # uint32 (arcs,)
    tag: np.ndarray  # uint32 (arcs,)


def incoming_arcs(next_state: np.ndarray) -> Arcs:
    """Index a (states, tags) table of the state that each tag leads to, -1 for no arc."""
    source, tag = np.nonzero(next_state >= 0)
    target = next_state[source, tag]
    order = np.argsort(target, kind="stable")
    first = np.searchsorted(target[order], np.arange(len(next_state) + 1))
    return Arcs(*(part.astype(np.uint32) for part in (first, source[order], tag[order])))


class AutomatonWork(NamedTuple):
    """Scratch space, all float64. Row t is the point after t words."""

    weights: np.ndarray  # (arcs,), exp(weight - state_shift of the state entered)
    state_shift: np.ndarray  # (states,)
    emitted: np.ndarray  # (n, tags), rescaled emissions
    alpha: np.ndarray  # (n + 1, states), forward scores
    scaled: np.ndarray  # (n + 1, states), rescaled forward scores
    sums: np.ndarray  # (n + 1, states)
    occupancy: np.ndarray  # (2, states), state marginals at two neighbouring points
    spare: np.ndarray  # (2, max(arcs, states))


def automaton_work(max_length: int, arcs: Arcs, tags: int) -> AutomatonWork:
    """Scratch space for sentences of up to ``max_length`` words. Each thread needs its own."""
    states, count = len(arcs.first) - 1, len(arcs.source)
    alpha, scaled, sums = np.empty((3, max_length + 1, states))
    return AutomatonWork(
        np.empty(count),
        np.empty(states),
        np.empty((max_length, tags)),
        alpha,
        scaled,
        sums,
        np.empty((2, states)),
        np.empty((2, max(count, states))),
    )


@vector_kernel
def prepare_automaton(arcs: Arcs, weights: np.ndarray, work: AutomatonWork) -> None:
    """Exponentiate the arcs' weights. Call it again whenever they change."""
    shifted = work.weights
    for state in range(len(weights)):
        largest = -np.inf
        for arc in range(arcs.first[state], arcs.first[state + 1]):
            shifted[arc] = weights[arcs.source[arc], arcs.tag[arc]]
            largest = max(largest, shifted[arc])
        shift = work.state_shift[state] = shift_for(largest)
        for arc in range(arcs.first[state], arcs.first[state + 1]):
            shifted[arc] -= shift
    for arc in range(len(shifted)):
        shifted[arc] = floored_exp(shifted[arc])


@kernel
def _exact_state(
    emission: np.ndarray,
    arcs: Arcs,
    weights: np.ndarray,
    work: AutomatonWork,
    t: int,
    state: int,
    share: float,
) -> float:
    """Log of all ways into a state on word t, leaving each arc's part of ``share`` in spare[1]."""
    first, stop = arcs.first[state], arcs.first[state + 1]
    for arc in range(first, stop):
        source, tag = arcs.source[arc], arcs.tag[arc]
        work.spare[0, arc] = work.alpha[t, source] + weights[source, tag] + emission[tag]
    return normalize(work.spare[0, first:stop], work.spare[1, first:stop], share)


@kernel
def _stop(final: np.ndarray, work: AutomatonWork, n: int, share: float) -> float:
    """The log-partition, leaving each last state's part of ``share`` in occupancy[n % 2]."""
    for state in range(len(final)):
        work.spare[0, state] = work.alpha[n, state] + final[state]
    return normalize(work.spare[0, : len(final)], work.occupancy[n % 2], share)


@vector_kernel
def automaton_forward(
    emissions: np.ndarray, arcs: Arcs, weights: np.ndarray, final: np.ndarray, work: AutomatonWork
) -> float:
    """The log-partition of one sentence, after ``prepare_automaton``."""
    n, states = len(emissions), len(weights)
    for state in range(states):
        work.alpha[0, state] = 0.0 if state == 0 else -np.inf
    for t in range(n):
        scaled, emitted = work.scaled[t], work.emitted[t]
        sums, alpha = work.sums[t + 1], work.alpha[t + 1]
        shift = rescale(work.alpha[t], scaled) + rescale(emissions[t], emitted)
        for state in range(states):
            total = 0.0
            for arc in range(arcs.first[state], arcs.first[state + 1]):
                total += scaled[arcs.source[arc]] * work.weights[arc] * emitted[arcs.tag[arc]]
            sums[state] = total
        for state in range(states):
            alpha[state] = fast_log(sums[state]) + shift + work.state_shift[state]
        for state in range(states):
            if 0 < sums[state] < TRUSTED:
                alpha[state] = _exact_state(emissions[t], arcs, weights, work, t, state, 1.0)
    return _stop(final, work, n, 1.0)


@vector_kernel
def automaton_forward_backward(
    emissions: np.ndarray,
    arcs: Arcs,
    weights: np.ndarray,
    final: np.ndarray,
    work: AutomatonWork,
    marginals: np.ndarray,
    counts: np.ndarray,
    final_counts: np.ndarray,
    scale: float,
) -> float:
    """The log-partition of one sentence and its gradient times ``scale``, after preparing.

    Writes the first n rows of ``marginals`` and adds to ``counts`` (states, tags) and
    ``final_counts``, all float64. Where no tagging is allowed the result is -inf, the gradient 0.
    """
    n, states = len(emissions), len(weights)
    log_z = automaton_forward(emissions, arcs, weights, final, work)
    _stop(final, work, n, scale)
    for state in range(states):
        final_counts[state] += work.occupancy[n % 2, state]
    for t in range(n - 1, -1, -1):
        earlier, later = work.occupancy[t % 2], work.occupancy[(t + 1) % 2]
        scaled, emitted, marginal = work.scaled[t], work.emitted[t], marginals[t]
        for state in range(states):
            earlier[state] = 0.0
        for tag in range(len(marginal)):
            marginal[tag] = 0.0
        for state in range(states):
            if later[state] == 0:
                continue
            trusted = work.sums[t + 1, state] >= TRUSTED
            if not trusted:
                _exact_state(emissions[t], arcs, weights, work, t, state, later[state])
            ratio = later[state] / work.sums[t + 1, state]
            for arc in range(arcs.first[state], arcs.first[state + 1]):
                source, tag = arcs.source[arc], arcs.tag[arc]
                if trusted:
                    flow = scaled[source] * work.weights[arc] * emitted[tag] * ratio
                else:
                    flow = work.spare[1, arc]
                earlier[source] += flow
                marginal[tag] += flow
                counts[source, tag] += flow
    return log_z


@vector_kernel
def automaton_viterbi(
    emissions: np.ndarray,
    arcs: Arcs,
    weights: np.ndarray,
    final: np.ndarray,
    work: AutomatonWork,
    tags: np.ndarray,
) -> float:
    """Write the best tagging to tags[:n] and return its score; -1s and -inf if there is none."""
    n, states, best = len(emissions), len(weights), work.alpha
    for state in range(states):
        best[0, state] = 0.0 if state == 0 else -np.inf
    for t in range(n):
        before, emission = best[t], emissions[t]
        for state in range(states):
            top = -np.inf
            for arc in range(arcs.first[state], arcs.first[state + 1]):
                source, tag = arcs.source[arc], arcs.tag[arc]
                top = max(top, before[source] + (weights[source, tag] + emission[tag]))
            best[t + 1, state] = top
    score, current = -np.inf, 0
    for state in range(states):
        if best[n, state] + final[state] > score:
            score, current = best[n, state] + final[state], state
    for t in range(n - 1, -1, -1):
        tags[t], top = -1, -np.inf
        if score > -np.inf:
            for arc in range(arcs.first[current], arcs.first[current + 1]):
                source, tag = arcs.source[arc], arcs.tag[arc]
                through = best[t, source] + (weights[source, tag] + emissions[t, tag])
                if through > top:
                    top, tags[t], current = through, tag, int64(source)
    return score
