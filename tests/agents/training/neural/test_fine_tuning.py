import numpy as np
import pytest
from stopped_runs import Stop, stopping_after

from parsegym import InputError, Parser
from parsegym.agents import Priority, TrainingSettings, distill, train
from parsegym.agents.scorers.cascade import EFFORTS, FEATURES, CascadePolicy, CascadeScorer
from parsegym.agents.scorers.neural.scorer import NeuralScorer
from parsegym.agents.scorers.neural.settings import ScorerSettings
from parsegym.agents.training.neural import distillation
from parsegym.agents.training.neural.fine_tuning import fine_tune, fine_tuning_grammar
from parsegym.core import checkpoint
from parsegym.corpus.trees import load_treebank
from parsegym.eval import score
from parsegym.grammar import induce
from parsegym.grammar.estimation.extension import label_map

TREES = load_treebank("sample:train", max_length=12, limit=16)
SENTENCES = [tree.leaves() for tree in TREES]


def renamed(tree):
    """With a new phrase label, a new tag and a new word."""
    tree = tree.copy(deep=True)
    for node in tree.subtrees():
        node.set_label({"VP": "PREDICATE", "DT": "ARTICLE"}.get(node.label(), node.label()))
        node[0] = "ye" if node[0] == "the" else node[0]
    return tree


NEW = [renamed(tree) for tree in TREES]


@pytest.fixture(scope="module")
def start():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(distillation.SIZES, "small", ScorerSettings(32, 32, 1, 0.0, 32))
        return distill(SENTENCES[:1], induce(TREES), TREES * 2, epochs=20)


def f1(parser, trees):
    return score(trees, [found.tree for found in parser.analyse([t.leaves() for t in trees])]).f1


def tuned(start, scorer_epochs, **keywords):
    settings = TrainingSettings(epochs=0, scorer_epochs=scorer_epochs)
    return train(NEW, start, priority="neural", settings=settings, **keywords)


def test_train_goes_on_from_the_network_with_new_labels_and_words(start, tmp_path):
    before = f1(start, NEW)
    tuned(start, 40).save(tmp_path / "model")
    after = Parser.load(tmp_path / "model")
    assert before < 85 and f1(after, NEW) > 92
    assert "ye" in after.priority.scorer.vocabulary.values[0]
    assert f1(start, NEW) == before


def test_scorer_epochs_is_obeyed(start):
    for epochs in (0, 1, 2):
        reports = []
        result = tuned(start, epochs, watch=reports.append)
        assert sum(report.stage == "supervised" for report in reports) == epochs
        assert ("PREDICATE" in result.grammar().labels) == (epochs > 0)
    with pytest.raises(InputError, match="scorer_epochs is 0"):
        tuned(start.grammar(), 0)


def test_a_network_is_never_dropped_in_silence(start):
    settings = TrainingSettings(epochs=0, scorer_epochs=1)
    assert train(TREES, start, priority=None, settings=settings).priority.kind == "neural"
    with pytest.warns(UserWarning, match="choose the priority 'neural'"):
        assert train(TREES, start, settings=settings).priority.kind == "linear"
    with pytest.warns(UserWarning, match="'ucs' needs a new network"):
        train(TREES, start, priority="neural", settings=TrainingSettings(epochs=0, start="ucs"))


def test_a_few_trees_do_not_replace_a_model_s_calibration(sample_dev):
    english, settings = Parser.load(), TrainingSettings(epochs=0, scorer_epochs=0)
    before, after = (
        np.mean([found.confidence for found in parser.analyse(t.leaves() for t in sample_dev)])
        for parser in (english, train(TREES, english, priority="neural", settings=settings))
    )
    assert after == pytest.approx(before, abs=0.02)


def test_a_grown_network_scores_as_before(start):
    old, saved = start.grammar(), start.priority.scorer._learning()
    network = NeuralScorer(saved.fields, saved.weights())
    new = fine_tuning_grammar(old, network, NEW)
    grown, to = fine_tune(network, old, new, NEW, epochs=0), label_map(old, new)
    have, want = (scorer.tables([tree.leaves() for tree in NEW]) for scorer in (grown, network))
    np.testing.assert_allclose(have.left, want.left, atol=1e-5)
    np.testing.assert_allclose(have.begin[:, to], want.begin, atol=1e-5)
    np.testing.assert_array_equal(have.width[:, to], want.width)
    np.testing.assert_array_equal(have.output[:, to[: old.phrase_count]], want.output)


def test_every_network_of_a_cascade_is_tuned_on_one_embedding(start):
    policy = CascadePolicy(np.ones(len(EFFORTS)), np.zeros((len(EFFORTS), 2, 2, len(FEATURES))))
    cascade = CascadeScorer([start.priority.scorer] * 2, policy, 1)
    result = tuned(Parser(start.grammar(), Priority(start.priority.weights, cascade)), 1)
    before, saved = start.priority.scorer.to_saved(), result.priority.scorer.to_saved()
    assert saved.arrays["shared/encoder.embedding"].dtype == np.int8
    for network in result.priority.scorer.networks:
        assert (network.to_saved().arrays["sides_bias"] != before.arrays["sides_bias"]).any()


def test_it_resumes_to_the_same_file(start, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "REST", 0)
    progress, heard = stopping_after(None)
    tuned(start, 3, progress=progress).save(tmp_path / "unbroken")
    with pytest.raises(Stop):
        tuned(start, 3, progress=stopping_after(len(heard) - 2)[0], checkpoint=tmp_path / "state")
    tuned(start, 3, checkpoint=tmp_path / "state").save(tmp_path / "resumed")
    assert (tmp_path / "resumed").read_bytes() == (tmp_path / "unbroken").read_bytes()
