"""Tests that notice a broken learner. All run with no line search and no evolution steps."""

import numpy as np
import pytest
from nltk import PCFG, Tree

from parsegym import Parser
from parsegym.agents import Priority, TrainingSettings, train
from parsegym.agents.search.agenda import AgendaSearch
from parsegym.agents.training.dataset import Dataset, Example
from parsegym.agents.training.log_prob import grad_log_prob
from parsegym.agents.training.pop_gradient import advantages, pop_gradient, roll_out
from parsegym.agents.training.pruning import action_gradient, mirrored_gain
from parsegym.engine.chart import WAITING
from parsegym.engine.steps import pop, start_parse
from parsegym.engine.weights import NAMES, weight_vector
from parsegym.envs import Costs, Reward
from parsegym.eval import evaluate
from parsegym.grammar import Grammar
from parsegym.oracles import DeltaSchedule
from parsegym.oracles.rollout import STEP, STOP, Mixture, Sampler

WEIGHTS = {"inside": 0.7, "prior": 0.3, "width": 0.4, "stop_parse": 0.5, "stop_bias": -0.5}
VARIED = [NAMES.index(name) for name in (*WEIGHTS, "touches_end", "stop_overtime")]
ALPHA = 0.2

pytestmark = pytest.mark.filterwarnings("ignore:Training got worse")


@pytest.fixture(scope="module")
def tiny():
    """Two words, the second with two tags. The gold parse is the more probable."""
    rules = "TOP -> S [.6] | X [.4]", "S -> A B [1]", "X -> A C [1]"
    words = "A -> 'a' [1]", "B -> 'b' [1]", "C -> 'b' [1]"
    grammar = Grammar.from_nltk(PCFG.fromstring([*rules, *words]))
    good = Tree.fromstring("(TOP (S (A a) (B b)))")
    priority = Priority(WEIGHTS | {"beam": 4})
    return Dataset(AgendaSearch(grammar, priority), [Example(good, grammar)], Reward(ALPHA))


def trajectories(tiny, weights, taken=()):
    """Every way to go on from these choices: its probability, return and STEPs, chart in place."""
    space, batch, grammar = tiny.agenda.space, tiny.batch, tiny.agenda.grammar
    chart, status = space.chart, space.chart.status[0]
    start_parse(chart, space.rules, batch, weights, 0, 0.0)
    probability, steps = 1.0, []
    for choice in (*taken, None):
        pushes = chart.pushes[: status["pushes"]]
        odds = {k: np.exp(pushes["priority"][k]) for k in np.flatnonzero(pushes["died"] == WAITING)}
        if odds and status["goal"] >= 0:
            overtime = np.log((status["pops"] + 1) / (status["pops_at_first_parse"] + 1))
            features = {
                "parse": pushes["priority"][status["goal"]],
                "bias": 1,
                "overtime": overtime,
            }
            odds[STOP] = np.exp(
                sum(weights[NAMES.index(f"stop_{k}")] * x for k, x in features.items())
            )
        if choice is None:
            break
        probability *= odds[choice] / sum(odds.values())
        steps.append((sum(odds.values()), odds.get(STOP, 0), status["goal"], choice, False, True))
        if choice == STOP:
            odds = {}
            break
        pop(chart, space.rules, batch, weights, int(choice))
    for choice in odds:
        yield from trajectories(tiny, weights, (*taken, choice))
    if not odds:
        phrase = pushes[pushes["left"][status["goal"]]]
        accuracy = grammar.labels[grammar.label_of[phrase["symbol"]]] == "S"
        speed = Reward().speed(Costs(status["pops"], status["pushes"], 2))
        yield probability, accuracy + ALPHA * speed, np.array(steps, STEP)


@pytest.fixture(scope="module")
def derivative(tiny):
    """Of the expected reward, by central differences."""
    weights, found = weight_vector(tiny.agenda.priority.weights), []
    for shift in 1e-3 * np.eye(len(weights))[VARIED]:
        up, down = (
            sum(p * r for p, r, _ in trajectories(tiny, moved))
            for moved in (weights + shift, weights - shift)
        )
        found.append((up - down) / 2e-3)
    assert np.abs(found).max() > 0.01
    return np.array(found)


def test_the_expected_gradient_is_the_derivative_of_the_expected_reward(tiny, derivative):
    weights, expected, chances = weight_vector(tiny.agenda.priority.weights), 0, []
    for probability, earned, steps in trajectories(tiny, weights):
        score = grad_log_prob(tiny.agenda.space, tiny.batch, weights, steps, 1, by_oracle=False)
        expected += probability * earned * score.by_weight[VARIED]
        chances.append(probability)
    assert len(chances) > 10 and sum(chances) == pytest.approx(1)
    assert expected == pytest.approx(derivative, abs=2e-4)


def test_the_trainer_s_samples_average_to_that_derivative(tiny, derivative):
    weights, sampler = weight_vector(tiny.agenda.priority.weights), Sampler(tiny.agenda.space)
    pairs = np.arange(8000).reshape(-1, 2).tolist()
    drawn = [roll_out(tiny, sampler, 0, weights, Mixture(0, 1), seeds, False) for seeds in pairs]
    gains = advantages(np.array([each.returns for each in drawn]))
    scores = np.array([each.by_weight[:, 0, VARIED] for each in drawn])
    terms = (gains[:, :, None] * scores).mean(axis=1)
    assert (abs(terms.mean(axis=0) - derivative) <= 4 * terms.std(axis=0) / 4000**0.5).all()
    step = pop_gradient(drawn, 0).by_weight[VARIED]
    assert step @ derivative > 0.95 * np.linalg.norm(step) * np.linalg.norm(derivative)


def test_the_gaussian_action_stops_sooner_when_going_on_only_costs(tiny):
    """The better parse comes first."""
    weights = weight_vector({"inside": 1, "width": 5, "stop_parse": 0, "prior": 0.01})
    noise = np.random.default_rng(0).standard_normal((200, 1))
    shifts = 20 * noise * (np.array(NAMES) == "stop_bias")
    gains = np.array([mirrored_gain(tiny, weights, shift, 0) for shift in shifts])
    assert action_gradient(gains, noise)[0] > 5


def from_ucs(grammar, features="paper", alpha=0.01, **changes):
    settings = TrainingSettings(
        6, start="ucs", explore=False, sentences=192, batch_size=16, **changes
    )
    lines = []
    keywords = {"features": features, "alpha": alpha, "settings": settings, "log": lines.append}
    return train("sample:train", grammar, **keywords), lines


@pytest.mark.parametrize("features", ["paper", "rich"])
def test_a_quick_run_from_uniform_cost_search_learns(sample_grammar, features):
    parser, lines = from_ucs(sample_grammar, features)
    learned, exact = (evaluate(p, "sample:dev") for p in (parser, parser.with_search("ucs")))
    assert learned.pops * 5 < exact.pops and learned.f1 > exact.f1 - 4
    assert lines[-1].delta == 0


def test_the_ucs_start_is_uniform_cost_search(sample_grammar, sample_dev):
    start = train("sample:train", sample_grammar, settings=TrainingSettings(0, start="ucs"))
    sentences = [tree.leaves() for tree in sample_dev]
    assert start.analyse(sentences) == start.with_search("ucs").analyse(sentences)


def test_imitation_alone_orders_the_pops_and_sees_no_reward(sample_grammar):
    parser, lines = from_ucs(sample_grammar, delta=DeltaSchedule(1, 1))
    assert {line.delta for line in lines[1:]} == {1} and lines[-1].pops * 5 < lines[0].pops
    assert "beam" not in parser.priority.weights
    _, dearer = from_ucs(sample_grammar, alpha=1.0, delta=DeltaSchedule(1, 1))
    assert [line.pops for line in dearer] == [line.pops for line in lines]


def test_the_reward_alone_orders_the_pops(sample_grammar):
    fixed = ("stop_parse", "stop_bias", "stop_overtime", "stop_effort", "margin")
    fixed += ("floor", "beam", "label_beam")
    _, lines = from_ucs(sample_grammar, delta=DeltaSchedule(0), fixed=fixed)
    assert lines[-1].pops * 2 < lines[0].pops


def test_alpha_steers_pruning_and_stopping(sample_grammar):
    """The order is fixed, so only the Gaussian action can learn."""
    weights = {"inside": 1, "prior": 1, "stop_parse": 0, "stop_bias": -14, "beam": 8}
    start = Parser(sample_grammar, Priority(weights))
    settings = TrainingSettings(
        4, DeltaSchedule(0), False, NAMES[: NAMES.index("<user 0>")], 192, 16
    )
    logs = {alpha: [] for alpha in (0.0, 0.1)}
    for alpha, lines in logs.items():
        train("sample", start, features="paper", alpha=alpha, settings=settings, log=lines.append)
    assert logs[0.1][-1].reward > logs[0.1][0].reward + 0.05
    assert logs[0.1][-1].pops * 1.3 < logs[0.0][-1].pops
