import pickle
from dataclasses import replace

import numpy as np
import pytest
from random_networks import GRAMMAR, SENTENCES, TREES, random_network

from parsegym import InputError, Parser
from parsegym.agents.scorers.cascade import FEATURES, CascadePolicy, CascadeScorer
from parsegym.agents.scorers.ensemble import Ensemble
from parsegym.agents.search import cascade
from parsegym.agents.search.cascade import CascadeSearch
from parsegym.agents.training.cascade import Trials, fit_policy, replay, try_networks
from parsegym.agents.training.pretraining import pretrain
from parsegym.corpus import format_tree
from parsegym.eval import tracing

NETWORKS = [random_network(hidden).quantized() for hidden in (16, 32, 48)]
PRIORITY = pretrain(GRAMMAR, NETWORKS[0], None, [], 0)
WORDS = SENTENCES[1:]
DOUBT = FEATURES.index("phrase_doubt")


def alone(index):
    return Parser(GRAMMAR, replace(PRIORITY, scorer=NETWORKS[index]))


@pytest.fixture(scope="module")
def trials():
    return try_networks(GRAMMAR, PRIORITY, NETWORKS, TREES)


@pytest.fixture(scope="module")
def parser(trials):
    """Effort 0 goes on where doubt is above its median; the ends take one network each."""
    weights = np.zeros((7, 3, 3, len(FEATURES)))
    weights[4:, 0, 2, 0] = 1
    for stage in (1, 2):
        middle = np.median(trials.features[:, stage - 1, DOUBT]) + 1e-9
        weights[3, stage, stage, [0, DOUBT]] = -middle, 1
    scorer = CascadeScorer(NETWORKS, CascadePolicy(np.ones(7), weights), 1)
    return Parser(GRAMMAR, replace(PRIORITY, scorer=scorer))


def route(parser, effort=0):
    priority = parser.priority
    return CascadeSearch(GRAMMAR, priority, priority.scorer, effort).route(WORDS)[0]


def test_each_sentence_gets_its_network_s_tree_and_pays_for_every_pass(parser, trials):
    network, has_run = replay(trials, parser.priority.scorer.policy.at(0))
    assert route(parser).tolist() == network.tolist() and set(network) == {0, 1, 2}
    singles = [alone(index).analyse(WORDS) for index in range(3)]
    for k, found in enumerate(parser.analyse(WORDS)):
        assert found.tree == singles[network[k]][k].tree
        assert found.pops == sum(singles[index][k].pops for index in np.flatnonzero(has_run[k]))


@pytest.mark.parametrize(("effort", "network"), [(-9, 0), (-3, 0), (1.5, 2), (3, 2), (9, 2)])
def test_effort_chooses_the_network(parser, effort, network):
    assert set(route(parser, effort)) == {network}


def test_below_the_lowest_effort_the_agenda_prunes_more(parser):
    low, lower = (parser.with_search("learned", effort=e).analyse(WORDS) for e in (-3, -5))
    assert low == alone(0).analyse(WORDS)
    assert lower == alone(0).with_search("learned", effort=-2).analyse(WORDS) != low


def test_no_result_depends_on_the_batch(parser):
    assert [parser.analyse([words])[0] for words in WORDS] == parser.analyse(WORDS)


def test_further_trees_and_confidence_come_from_the_last_network(parser):
    singles = [alone(index).kbest_sents(WORDS, 3) for index in range(3)]
    lists, network = parser.kbest_sents(WORDS, 3), route(parser)
    assert [found[0] for found in lists] == parser.analyse(WORDS)
    assert sum(len(found) == 3 for found in lists) > len(lists) / 2
    for k, found in enumerate(lists):
        want = singles[network[k]][k]
        assert [(a.tree, a.confidence) for a in found] == [(b.tree, b.confidence) for b in want]


def test_brackets_hold_whichever_network_answers(parser):
    for found in parser.analyse(WORDS, brackets=[[(0, 2, "NP")]] * len(WORDS)):
        phrases = {(one.start, one.end, one.label): one.confidence for one in found.phrases}
        assert 0 < phrases[0, 2, "NP"] < 1


def test_a_trace_shows_the_last_pass_and_counts_the_others(parser):
    words = WORDS[route(parser).tolist().index(2)]
    shown, (found,) = tracing._record("cascade", parser, words), alone(2).analyse([words])
    assert shown["tree"] == format_tree(found.tree) and shown["earlier"] > 0
    assert shown["earlier"] + shown["total"] == parser.analyse([words])[0].pops > found.pops


def test_other_searches_take_the_usual_network(parser):
    have, want = (each.with_search("span-cky").analyse(WORDS) for each in (parser, alone(1)))
    assert [each.tree for each in have] == [each.tree for each in want]


def test_it_is_saved_with_one_copy_of_the_embeddings(parser, tmp_path):
    parser.save(tmp_path / "model")
    for twin in (Parser.load(tmp_path / "model"), pickle.loads(pickle.dumps(parser))):
        assert twin.analyse(WORDS) == parser.analyse(WORDS)
    names = parser.priority.scorer.to_saved().arrays
    assert [name for name in names if name.endswith("embedding")] == ["shared/encoder.embedding"]


def test_an_ensemble_scores_each_span_as_the_mean_of_its_networks():
    def phrase_scores(scorer):
        t = scorer.tables(WORDS[:1])
        return np.maximum(t.left[0] + t.right[3], 0) @ t.output + t.width[3, : t.output.shape[1]]

    mean = Ensemble(NETWORKS[1:])
    for scores in (phrase_scores, lambda scorer: scorer.tables(WORDS).begin):
        want = (scores(NETWORKS[1]) + scores(NETWORKS[2])) / 2
        assert np.allclose(scores(mean), want, atol=1e-5)
        assert not np.allclose(scores(NETWORKS[1]), want, atol=1e-2)


def test_the_last_level_may_be_an_ensemble_and_is_saved(tmp_path):
    weights = np.zeros((7, 4, 4, len(FEATURES)))
    weights[:, 0, 3, 0] = 1
    scorer = CascadeScorer(NETWORKS, CascadePolicy(np.ones(7), weights), 1, [1, 2])
    Parser(GRAMMAR, replace(PRIORITY, scorer=scorer)).save(tmp_path / "model")
    want = Parser(GRAMMAR, replace(PRIORITY, scorer=Ensemble(NETWORKS[1:]))).analyse(WORDS)
    assert Parser.load(tmp_path / "model").analyse(WORDS) == want != alone(2).analyse(WORDS)
    with pytest.raises(InputError, match="names network 3"):
        replace(scorer, ensemble=[1, 3])


def test_the_ensemble_takes_over_what_a_member_has_worked_out(monkeypatch):
    weights = np.zeros((7, 4, 4, len(FEATURES)))
    weights[:, 2, 3, 0], weights[:, 0, 3, 0] = 1, np.log(np.median([*map(len, WORDS)]))
    weights[:, 0, 1, FEATURES.index("log_words")] = 1  # long sentences begin with network 1
    want = Parser(GRAMMAR, replace(PRIORITY, scorer=Ensemble(NETWORKS[1:]))).analyse(WORDS * 2)
    read, tables = [], NETWORKS[1].tables
    monkeypatch.setattr(NETWORKS[1], "tables", lambda some: read.extend(some) or tables(some))
    scorer = CascadeScorer(NETWORKS, CascadePolicy(np.ones(7), weights), 1, [1, 2])
    parser = Parser(GRAMMAR, replace(PRIORITY, scorer=scorer))
    for calls in (1, 2):
        have = parser.analyse(WORDS)
        assert len(read) == calls * len(WORDS)
    assert 0 < sum(a.pops > b.pops for a, b in zip(have, want, strict=False)) < len(WORDS)
    monkeypatch.setattr(cascade, "_PART_WORDS", 50)
    assert [each.tree for each in parser.analyse(WORDS * 2)] == [each.tree for each in want]


def test_a_policy_for_other_networks_is_refused(parser):
    with pytest.raises(InputError, match="a policy for 2 networks"):
        parser.priority.scorer.with_networks(NETWORKS[:2])


def test_the_policy_learns_to_spend_where_it_pays():
    """A larger network mends a tenth of a bracket a word for each unit of the small one's doubt."""

    def made_up(seed):
        rng = np.random.default_rng(seed)
        words, doubt = rng.integers(5, 40, 2000), rng.uniform(size=2000)
        features = rng.normal(size=(2000, 2, len(FEATURES)))
        features[..., 0], features[:, 0, DOUBT] = 1, doubt
        counts = np.zeros((2000, 2, 3))
        counts[:, 1, 0] = 0.1 * words * (doubt + rng.normal(0, 0.2, 2000))
        return Trials(words, counts, features, np.array([0.1, 4])), doubt

    policy = fit_policy(made_up(0)[0], [1, 0.02, 0.015, 0.0125, 0.01, 1e-4, 0])
    fresh, doubt = made_up(1)
    for effort, worthwhile in [(-3, 1), (-2, 0.8), (-1, 0.6), (1, 0.4), (3, 0)]:
        network, _ = replay(fresh, policy.at(effort))
        assert np.mean(network == (doubt > worthwhile)) > 0.95

    # Where the small network costs nearly as much as the large one, asking it first is a waste.
    dear = fit_policy(made_up(0)[0]._replace(costs=np.array([3, 4])), [0.01] * 7)
    assert not replay(fresh, dear.at(0))[1][:, 0].any()
