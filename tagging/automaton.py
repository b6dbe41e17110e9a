"""Decoding for every tagger whose states are tag histories, exactly or within a beam."""

from functools import cached_property
from itertools import pairwise

import numpy as np

from ..core.checks import require_setting
from ..core.kernels import allocating_kernel, kernel
from ..dp.automaton.kernels import (
    Arcs,
    AutomatonWork,
    automaton_forward,
    automaton_forward_backward,
    automaton_viterbi,
    automaton_work,
    incoming_arcs,
    prepare_automaton,
)
from ..dp.chain.kernels import chain_viterbi


class Automaton:
    """A deterministic automaton that starts in state 0 and has an arc for every tag.

    Args:
        next_state: (states, tags).
        scores: (states, tags + 1). The last column is for ending the sentence.
    """

    def __init__(self, next_state: np.ndarray, scores: np.ndarray) -> None:
        self.next_state = np.ascontiguousarray(next_state, np.int32)
        self.weights = np.ascontiguousarray(scores[:, :-1], np.float32)
        self.final = np.ascontiguousarray(scores[:, -1], np.float32)
        self._is_chain = bool((self.next_state == self.next_state[0]).all())
        self._constrained: dict[bytes, Automaton] = {}

    @classmethod
    def without_history(cls, tags: int) -> "Automaton":
        return cls(np.zeros((1, tags), np.int32), np.zeros((1, tags + 1)))

    def constrained(self, allowed: np.ndarray) -> "Automaton":
        """With states that also know the last tag, so as to forbid what may not follow it.

        Args:
            allowed: (tags + 1, tags + 1) booleans, from and to; the last tag is a sentence's edge.
        """
        if (key := allowed.tobytes()) not in self._constrained:
            size = len(allowed)
            entered = self.next_state.astype(np.int64) * size + np.arange(size - 1)
            pairs, number = np.unique(entered, return_inverse=True)
            state, last = np.divmod(np.append(size - 1, pairs), size)
            scores = np.column_stack([self.weights, self.final])[state]
            next_state = number.reshape(entered.shape)[state] + 1
            self._constrained[key] = Automaton(next_state, np.where(allowed[last], scores, -np.inf))
        return self._constrained[key]

    @cached_property
    def _arcs(self) -> Arcs:
        return incoming_arcs(self.next_state)

    def best(self, emissions: np.ndarray, offsets: np.ndarray, beam: float | None) -> np.ndarray:
        """The best tags for float32 (tokens, tags) emissions, which are finite and get altered."""
        if len(self.weights) == 1:
            emissions += self.weights[0]
            return emissions.argmax(axis=1)
        tags = np.zeros(len(emissions), np.int64)
        if beam is not None:
            _beam_search(emissions, offsets, self.next_state, self.weights, self.final, beam, tags)
            return tags
        longest = int(np.diff(offsets).max())
        if self._is_chain:
            after = self.next_state[0]
            steps, edges = self.weights[after], np.stack([self.weights[0], self.final[after]])
            scratch = np.empty((longest, len(after)), np.float32)
            _chains(emissions, offsets, steps, edges, scratch, tags)
        else:
            work = automaton_work(longest, self._arcs, emissions.shape[1])
            _automata(emissions, offsets, self._arcs, self.weights, self.final, work, tags)
        return tags

    def score(self, emissions: np.ndarray, tags: np.ndarray) -> float:
        """The score of one sentence's tagging."""
        state, total = 0, 0.0
        for emission, tag in zip(emissions, tags, strict=True):
            total += float(emission[tag]) + float(self.weights[state, tag])
            state = self.next_state[state, tag]
        return total + float(self.final[state])

    def log_partition(self, emissions: np.ndarray) -> float:
        """The log of the sum over one sentence's taggings."""
        scores, weights, final = (a.astype(float) for a in (emissions, self.weights, self.final))
        work = automaton_work(len(scores), self._arcs, weights.shape[1])
        prepare_automaton(self._arcs, weights, work)
        return automaton_forward(scores, self._arcs, weights, final, work)

    def marginals(self, emissions: np.ndarray, offsets: np.ndarray) -> list[np.ndarray]:
        """Each sentence's (words, tags) probabilities."""
        scores, weights, final = (a.astype(float) for a in (emissions, self.weights, self.final))
        work = automaton_work(int(np.diff(offsets).max()), self._arcs, weights.shape[1])
        prepare_automaton(self._arcs, weights, work)
        unused, found = (np.zeros_like(weights), np.zeros_like(final)), []
        for start, end in pairwise(offsets.tolist()):
            found.append(np.empty_like(sentence := scores[start:end]))
            automaton_forward_backward(
                sentence, self._arcs, weights, final, work, found[-1], *unused, 1.0
            )
        return found


def checked_beam(beam: float | None) -> float | None:
    """A beam as kernels take it: None for an exact search."""
    require_setting(beam is None or beam >= 0, "beam", beam, "0 or more")
    return None if beam is None or beam == np.inf else float(beam)


@kernel
def _chains(
    emissions: np.ndarray,
    offsets: np.ndarray,
    steps: np.ndarray,
    edges: np.ndarray,
    scratch: np.ndarray,
    tags: np.ndarray,
) -> None:
    for sentence in range(len(offsets) - 1):
        start, end = offsets[sentence], offsets[sentence + 1]
        if end > start:
            for tag in range(len(steps)):
                emissions[start, tag] += edges[0, tag]
                emissions[end - 1, tag] += edges[1, tag]
            chain_viterbi(emissions[start:end], steps, scratch, tags[start:end])


@kernel
def _automata(
    emissions: np.ndarray,
    offsets: np.ndarray,
    arcs: Arcs,
    weights: np.ndarray,
    final: np.ndarray,
    work: AutomatonWork,
    tags: np.ndarray,
) -> None:
    for sentence in range(len(offsets) - 1):
        start, end = offsets[sentence], offsets[sentence + 1]
        automaton_viterbi(emissions[start:end], arcs, weights, final, work, tags[start:end])


@allocating_kernel
def _beam_search(
    emissions: np.ndarray,
    offsets: np.ndarray,
    next_state: np.ndarray,
    weights: np.ndarray,
    final: np.ndarray,
    beam: float,
    tags: np.ndarray,
) -> None:
    """Viterbi over the tags within `beam` of a word's best, and the states within it of theirs."""
    states, size = weights.shape
    candidates = np.empty(size, np.int32)
    slot = np.full(states, -1, np.int32)
    live, arrived = np.empty(states, np.int32), np.empty(states, np.int32)
    score, arriving = np.empty(states), np.empty(states)
    came = np.empty((states, 2), np.int32)
    trail = np.empty((4 * states, 2), np.int32)  # for each state kept: the one before, its tag
    for sentence in range(len(offsets) - 1):
        start, end = offsets[sentence], offsets[sentence + 1]
        live[0], score[0], count, first = 0, 0.0, 1, 0
        for t in range(start, end):
            top = emissions[t, 0]
            for tag in range(1, size):
                top = max(top, emissions[t, tag])
            choices = 0
            for tag in range(size):
                candidates[choices] = tag
                choices += emissions[t, tag] >= top - beam
            reached, best = 0, -np.inf
            for i in range(count):
                state = live[i]
                for choice in range(choices):
                    tag = candidates[choice]
                    total = score[i] + weights[state, tag] + emissions[t, tag]
                    if total < best - beam:
                        continue
                    best, target = max(best, total), next_state[state, tag]
                    j = slot[target]
                    if j < 0:
                        j = slot[target] = reached
                        arrived[j] = target
                        reached += 1
                    elif total <= arriving[j]:
                        continue
                    arriving[j], came[j, 0], came[j, 1] = total, first + i, tag
            first, count = first + count, 0
            if first + reached > len(trail):
                trail = np.concatenate((trail, trail))
            for j in range(reached):
                slot[arrived[j]] = -1
                if arriving[j] >= best - beam:
                    live[count], score[count] = arrived[j], arriving[j]
                    trail[first + count, 0], trail[first + count, 1] = came[j, 0], came[j, 1]
                    count += 1
        winner = 0
        for i in range(1, count):
            if score[i] + final[live[i]] > score[winner] + final[live[winner]]:
                winner = i
        step = first + winner
        for t in range(end - 1, start - 1, -1):
            tags[t], step = trail[step, 1], trail[step, 0]
