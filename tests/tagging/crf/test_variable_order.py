"""The automaton, its sums and the group lasso, against scoring every tagging by string matching."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax

from parsegym.tagging.crf.group_lasso import budget_step, nonzero_groups, proximal_step
from parsegym.tagging.crf.histories import BEGIN, Histories
from parsegym.tagging.crf.sums import failure_sum, machine, pruned_sum, sum_work

TAGS = 3
seeds = st.integers(0, 2**32 - 1)


def random_strings(rng):
    """An unclosed set of weighted strings; tag TAGS is the sentence's end."""
    strings = {}
    for _ in range(rng.integers(1, 12)):
        history = [BEGIN] * (rng.random() < 0.3) + rng.integers(TAGS, size=rng.integers(4)).tolist()
        strings[(*history, int(rng.integers(TAGS + 1)))] = rng.normal() * 2
    return strings


def closed(strings, extra=()):
    histories = Histories([string[:-1] for string in strings] + list(extra), TAGS)
    weights = np.zeros((len(histories), TAGS + 1))
    for string, weight in strings.items():
        weights[histories.index[string[:-1]], string[-1]] = weight
    return histories, weights


def occurrences(string, tags):
    padded = (BEGIN, *tags, TAGS)
    return sum(padded[i : i + len(string)] == string for i in range(len(padded)))


def enumerate_taggings(strings, emissions):
    taggings = list(product(range(TAGS), repeat=len(emissions)))
    return taggings, np.array(
        [
            sum(emissions[t, tag] for t, tag in enumerate(tags))
            + sum(weight * occurrences(string, tags) for string, weight in strings.items())
            for tags in taggings
        ]
    )


def run_sum(histories, weights, emissions, failure_arcs, floor=0.0):
    work = sum_work(len(emissions), len(histories), TAGS)
    scores, emitted = np.exp(histories.arc_scores(weights)), np.exp(emissions)
    for _ in range(2):  # the scratch space must be left fit for the next sentence
        marginals, counts = np.full_like(emissions, np.nan), np.zeros_like(weights)
        if failure_arcs:
            arcs = machine(histories, weights != 0)
            log_z = failure_sum(arcs, scores, emitted, work, marginals, counts)
        else:
            log_z = pruned_sum(machine(histories), scores, emitted, floor, work, marginals, counts)
    return log_z, marginals, histories.string_counts(counts)


@pytest.mark.parametrize("failure_arcs", [False, True])
@given(seed=seeds, n=st.integers(1, 4))
def test_sums_and_gradients_match_enumeration(failure_arcs, seed, n):
    rng = np.random.default_rng(seed)
    strings, emissions = random_strings(rng), rng.normal(size=(n, TAGS))
    histories, weights = closed(strings)
    log_z, marginals, counts = run_sum(histories, weights, emissions, failure_arcs)
    taggings, scores = enumerate_taggings(strings, emissions)
    shares = softmax(scores)
    assert log_z == pytest.approx(logsumexp(scores))
    np.testing.assert_allclose(
        marginals, np.tensordot(shares, np.eye(TAGS)[taggings], 1), atol=1e-9
    )
    for string in strings:
        expected = shares @ [occurrences(string, tags) for tags in taggings]
        assert counts[histories.index[string[:-1]], string[-1]] == pytest.approx(expected, abs=1e-9)


@given(seeds)
def test_the_gradient_matches_finite_differences(seed):
    rng = np.random.default_rng(seed)
    histories, weights = closed(random_strings(rng))
    emissions, direction = rng.normal(size=(9, TAGS)), rng.normal(size=weights.shape)
    up, down = (
        run_sum(histories, weights + e * direction, emissions, False)[0] for e in (1e-6, -1e-6)
    )
    gradient = run_sum(histories, weights, emissions, False)[2]
    assert (gradient * direction).sum() == pytest.approx((up - down) / 2e-6, abs=1e-6)


def test_the_floor_drops_only_a_little_mass():
    rng = np.random.default_rng(0)
    histories, weights = closed(random_strings(rng))
    emissions = rng.normal(size=(40, TAGS)) * 8
    emissions -= emissions.max(axis=1, keepdims=True)
    exact, pruned = (run_sum(histories, weights, emissions, False, floor) for floor in (0.0, 1e-5))
    assert 0 < exact[0] - pruned[0] < 0.05
    np.testing.assert_allclose(pruned[1], exact[1], atol=0.02)


@given(seed=seeds, n=st.integers(1, 4))
def test_decoding_matches_enumeration_with_or_without_zero_weight_strings(seed, n):
    rng = np.random.default_rng(seed)
    strings, emissions = random_strings(rng), rng.normal(size=(n, TAGS)).astype(np.float32)
    taggings, scores = enumerate_taggings(strings, emissions)
    for extra in ([], [string[:-1] for string in random_strings(rng)]):
        histories, weights = closed(strings, extra)
        automaton = histories.automaton(weights)
        assert automaton.log_partition(emissions) == pytest.approx(logsumexp(scores), abs=1e-4)
        for beam in (None, 1000.0):
            best = automaton.best(emissions.copy(), np.array([0, 0, n]), beam)
            assert scores[taggings.index(tuple(best))] == pytest.approx(scores.max(), abs=1e-4)


@given(seeds)
def test_observed_counts_match_string_matching(seed):
    rng = np.random.default_rng(seed)
    strings, tags = random_strings(rng), rng.integers(TAGS, size=30, dtype=np.int32)
    histories, _ = closed(strings)
    counts = histories.string_counts(histories.count_arcs(tags, np.array([0, 30])))
    for string in strings:
        assert counts[histories.index[string[:-1]], string[-1]] == occurrences(
            string, tags.tolist()
        )


@given(seed=seeds, threshold=st.floats(0.1, 4))
def test_the_proximal_step_minimizes_its_objective(seed, threshold):
    rng = np.random.default_rng(seed)
    histories, weights = closed(random_strings(rng))
    weights = rng.normal(size=weights.shape)
    groups = [[other[: len(h)] == h for other in histories.items] for h in histories.items[1:]]

    def objective(x):
        return ((x - weights) ** 2).sum() / 2 + threshold * sum(
            np.linalg.norm(x[g]) for g in groups
        )

    # The objective is convex, so no step from its minimum goes down.
    best = proximal_step(weights, histories.parent, threshold)
    steps = [1e-4 * np.eye(len(best))[row, :, None] * weights for row in range(len(best))]
    steps += [-step for step in steps] + list(1e-3 * rng.normal(size=(10, *best.shape)))
    assert min(objective(best + step) for step in steps) >= objective(best) - 1e-12


@given(seed=seeds, budget=st.integers(1, 12))
def test_the_budget_step_leaves_as_many_states_as_fit(seed, budget):
    rng = np.random.default_rng(seed)
    histories, weights = closed(random_strings(rng))
    weights, parent = rng.normal(size=weights.shape), histories.parent
    # A group can take its children with it, so not every count is possible.
    counts = [proximal_step(weights, parent, t).any(axis=1).sum() for t in np.arange(0, 9, 0.02)]
    left = nonzero_groups(budget_step(weights, parent, budget), parent).sum()
    assert max(count for count in counts if count <= budget) <= left <= budget
