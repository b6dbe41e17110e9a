import copy
from collections import Counter

import gymnasium
import numpy as np
import pytest
import torch

from parsegym.agents import Priority
from parsegym.agents.search.agenda import AgendaSearch
from parsegym.agents.training.dataset import Dataset, Example
from parsegym.agents.training.log_prob import grad_log_prob, span_gradient
from parsegym.corpus.brackets import match
from parsegym.engine.greedy import search
from parsegym.engine.weights import FEATURE_COUNT, STOP_BIAS, weight_vector
from parsegym.envs import Reward
from parsegym.grammar.vocabulary import RARE
from parsegym.oracles.rollout import STOP, Mixture, Sampler


@pytest.fixture(scope="module")
def practice(linear_parser, sample_dev):
    weights = {"inside": 0.4, "prior": 0.2, "span": 1, "below": 0.2, "accumulate": 0.5, "beam": 9}
    priority = Priority(
        weights | {"stop_parse": 0.3, "stop_bias": -4}, linear_parser.priority.scorer
    )
    agenda = AgendaSearch(linear_parser.grammar(), priority)
    return Dataset(agenda, [Example(tree, agenda.grammar) for tree in sample_dev], Reward())


def roll_out(practice, index, mixture, seed, weights=None):
    if weights is None:
        weights = weight_vector(practice.agenda.priority.weights)
    gold = practice.examples[index].gold_items
    outcome, attempts = Sampler(practice.agenda.space).roll_out(
        practice.batch, weights, index, gold, mixture, seed
    )
    return outcome, attempts[-1]


def test_first_pops_follow_the_softmax(practice):
    draws = Counter(
        int(roll_out(practice, 0, Mixture(0, 3.0, 1), seed)[1]["choice"][0]) for seed in range(4000)
    )
    chart = practice.agenda.space.chart
    pushes = chart.pushes[: chart.status["pushes"][0]]
    want = np.exp(pushes["priority"][pushes["born"] == 0] / 3.0)
    assert [draws[k] / 4000 for k in range(len(want))] == pytest.approx(
        want / want.sum(), abs=0.025
    )


@pytest.mark.parametrize("thresholds", [{}, {"beam": 0.1, "span_floor": 3}, {"floor": 1e3}])
def test_the_oracle_builds_the_gold_tree_whatever_is_pruned(practice, thresholds):
    """The grammar lacks rules for some of these trees."""
    weights, grammar = weight_vector({"inside": 1.0} | thresholds), practice.agenda.grammar
    f1, bridged = [], 0
    for index, example in enumerate(practice.examples):
        outcome, steps = roll_out(practice, index, Mixture(1, 1), 0, weights)
        f1.append(match(grammar.tree(outcome.nodes, example.words), example.tree).f1)
        bridged += (~steps["counts"] & (steps["choice"] != STOP)).any()
        assert outcome.pops <= 1.2 * len(example.gold_items)
    assert np.mean(f1) > 0.99 and 0 < bridged < len(f1)


def test_a_cold_rollout_restarts_and_pays_as_the_parser_does(practice):
    weights = {"inside": 0.3, "prior": 0.2, "span": 1.0, "stop_parse": 0, "stop_bias": 1}
    weights = weight_vector(weights | {"beam": 1, "span_floor": -2, "retry_beam": 0.5})
    sampler, restarted = Sampler(practice.agenda.space), 0
    for index, example in enumerate(practice.examples):
        want = search(sampler.space, practice.batch, weights, index).copy()
        have, attempts = sampler.roll_out(
            practice.batch, weights, index, example.gold_items, Mixture(0, 0.1), 0
        )
        restarted += len(attempts) > 1
        assert have.pops == sum((steps["choice"] != STOP).sum() for steps in attempts)
        assert np.isfinite(have.logprob) == np.isfinite(want.logprob)
        assert have.pops == pytest.approx(want.pops, rel=0.5)
    assert restarted > 3


@pytest.mark.parametrize("delta", [0.2, 0.7])
def test_the_oracle_takes_its_share(practice, delta):
    steps = [roll_out(practice, k % 30, Mixture(delta, 1), k)[1][:5] for k in range(300)]
    assert np.concatenate(steps)["by_oracle"].mean() == pytest.approx(delta, abs=0.05)


@pytest.mark.parametrize("by_oracle", [False, True])
def test_the_gradient_is_autograds(practice, by_oracle):
    weights = weight_vector(practice.agenda.priority.weights)
    space, temperature = practice.agenda.space, 1.5
    for index in range(6):
        _, steps = roll_out(practice, index, Mixture(0.5, temperature), index)
        status = space.chart.status[0]
        pushes = space.chart.pushes[: status["pushes"]]
        leaf = torch.tensor(weights, requires_grad=True)
        priorities = torch.tensor(practice.features(np.arange(len(pushes)))) @ leaf[:FEATURE_COUNT]
        assert priorities.detach().numpy() == pytest.approx(pushes["priority"], abs=1e-3)
        total = 0 * leaf[0]
        for t, step in enumerate(steps):
            waiting = np.flatnonzero((pushes["born"] <= t) & (t < pushes["died"]))
            choices = priorities[waiting]
            if step["goal"] >= 0:
                spent = np.log(
                    (t + 1) / np.array([status["pops_at_first_parse"] + 1, status["length"]])
                )
                stop = priorities[step["goal"]] * leaf[FEATURE_COUNT] + leaf[STOP_BIAS]
                stop = stop + leaf[STOP_BIAS + 1 : STOP_BIAS + 3] @ torch.tensor(spent)
                choices = torch.cat([choices, stop[None]])
            place = -1 if step["choice"] == STOP else waiting.tolist().index(step["choice"])
            if step["counts"] and step["by_oracle"] == by_oracle:
                total = total + (choices / temperature).log_softmax(0)[place]
        total.backward()
        credit = grad_log_prob(
            space, practice.batch, weights, steps, temperature, by_oracle=by_oracle
        )
        assert credit.by_weight == pytest.approx(leaf.grad.numpy(), abs=1e-2)


def test_span_gradients_match_finite_differences(practice):
    """A tiny change to one label's scores leaves a seeded rollout's choices as they were."""
    weights, space = weight_vector(practice.agenda.priority.weights), practice.agenda.space
    label, width = practice.agenda.grammar.labels.index("NP"), practice.batch.spans.width

    def log_probability():
        _, steps = roll_out(practice, 1, Mixture(0, 1), 5)
        chosen = np.where(
            steps["choice"] == STOP,
            steps["stop_weight"],
            np.exp(space.chart.pushes["priority"][steps["choice"]]),
        )
        return np.log(chosen / steps["total"]).sum(), steps.copy()

    before, steps = log_probability()
    credit = grad_log_prob(space, practice.batch, weights, steps, 1, by_oracle=False)
    spans, slopes = span_gradient(space, weights, credit, smallest=0)
    kept = width.copy()
    width[:, label] += 1e-3
    after, moved = log_probability()
    width[:] = kept
    assert np.array_equal(steps["choice"], moved["choice"])
    assert slopes[spans[:, 0] == label].sum() == pytest.approx((after - before) / 1e-3, abs=0.02)


def test_the_environment_repeats_a_compiled_rollout(practice, linear_parser, sample_dev):
    env = gymnasium.make(
        "parsegym:AgendaParse-v0",
        treebank=sample_dev,
        model=linear_parser,
        order=practice.agenda.priority,
        forget=RARE,
    ).unwrapped
    practice = copy.copy(practice)
    practice.batch = practice.agenda.prepare([t.leaves() for t in sample_dev], unk_threshold=RARE)
    for index, gold in enumerate(sample_dev):
        outcome, steps = roll_out(practice, index, Mixture(0, 1), index)
        env.reset(options={"index": index})
        total = 0.0
        for choice in steps["choice"]:
            waiting = {item.id: item for item in env.episode.agenda()}
            _, reward, has_ended, _, info = env.step(waiting.get(choice, env.window))
            total += reward
        assert has_ended
        assert info["tree"] == env.grammar.tree(outcome.nodes, gold.leaves())
        assert total == pytest.approx(practice.episode_return(outcome, index))
