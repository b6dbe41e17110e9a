import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from span_scores import span_scores

from parsegym import InputError
from parsegym.agents.scorers.neural.examples import Targets
from parsegym.agents.scorers.neural.scorer import NeuralScorer
from parsegym.agents.scorers.neural.settings import ScorerSettings
from parsegym.agents.search.span_cky import SpanCky
from parsegym.agents.training.supervised_neural import fit_neural
from parsegym.core import saving
from parsegym.corpus.brackets import match
from parsegym.corpus.trees import load_treebank
from parsegym.grammar import induce

TREES = load_treebank("sample:train", max_length=12, limit=16)
SENTENCES = [tree.leaves() for tree in TREES]
LENGTHS = [len(words) for words in SENTENCES]
GRAMMAR = induce(TREES, vertical=1, horizontal=0)
TARGETS = Targets.of([GRAMMAR.labelled_spans(tree) for tree in TREES])
GOLD = np.column_stack([TARGETS.sentence, TARGETS.spans]).astype(np.int32)
SMALL = ScorerSettings(embedding=32, hidden=32, layers=2, dropout=0.0, span_hidden=32)


class Boundaries(torch.nn.Module):
    def __init__(self, size=24):
        super().__init__()
        self.ids = {word: k for k, word in enumerate(sorted({*sum(SENTENCES, [])}), 1)}  # noqa: RUF017
        self.embedding = torch.nn.Embedding(len(self.ids) + 1, size, sparse=True)

    def forward(self, sentences):
        rows = [torch.tensor([0, *map(self.ids.get, words), 0]) for words in sentences]
        x = self.embedding(torch.nn.utils.rnn.pad_sequence(rows, batch_first=True))
        return torch.cat([x[:, :-1], x[:, 1:]], -1)


class Dense(Boundaries):
    def __init__(self):
        super().__init__()
        self.starts, self.ends = (torch.nn.Linear(48, len(GRAMMAR.labels)) for _ in range(2))

    def forward(self, sentences):
        x = super().forward(sentences)
        return self.starts(x)[:, :-1, None] + self.ends(x)[:, None]


def fit(**options):
    return fit_neural(TREES, GRAMMAR, **{"epochs": 1, "settings": SMALL} | options)


def scores(scorer, spans=GOLD):
    tables, labels = scorer.tables(SENTENCES), len(GRAMMAR.labels)
    return np.array([span_scores(tables, LENGTHS, k, i, j, labels)[a] for k, a, i, j in spans])


def reopened(scorer, path, encoder=None):
    saving.save(path, scorer.to_saved())
    return saving.load(path, {"neural": lambda saved: NeuralScorer.from_saved(saved, encoder)})


@pytest.fixture(scope="module")
def fitted():
    return fit(epochs=25)


@pytest.fixture(params=[None, Boundaries, Dense])
def make_encoder(request):
    torch.manual_seed(0)
    return request.param or (lambda: None)


def test_learns_its_training_trees(fitted):
    found = SpanCky(GRAMMAR, fitted).decode(SENTENCES)
    pairs = zip(found, TREES, strict=True)
    assert np.mean([match(GRAMMAR.tree(d.nodes, t.leaves()), t).f1 for d, t in pairs]) > 0.9


def test_every_kind_of_encoder_lowers_its_loss(make_encoder):
    losses, steps = [], []
    fit(
        encoder=make_encoder(),
        epochs=8,
        after_epoch=lambda scorer, loss: losses.append(loss),
        progress=lambda *step: steps.append(step),
    )
    assert losses[-1] < 0.8 * losses[0]
    assert steps == [(k + 1, len(steps)) for k in range(len(steps))]


def test_tables_hold_the_scores_that_training_differentiates(make_encoder):
    scorer = fit(encoder=make_encoder())
    want = scorer._learning().network.scores(SENTENCES, GOLD).detach()
    np.testing.assert_allclose(scores(scorer), want, atol=1e-4)


def test_the_sampled_loss_averages_to_the_full_one(make_encoder):
    scorer = fit(encoder=make_encoder())
    tables, labels, total = scorer.tables(SENTENCES), len(GRAMMAR.labels), 0
    for k, n in enumerate(LENGTHS):
        for i, j in zip(*np.triu_indices(n + 1, 1), strict=True):
            z = span_scores(tables, LENGTHS, k, i, j, labels)
            total += np.logaddexp(0, z if j == i + 1 else z[: GRAMMAR.phrase_count]).sum()
    soft = TARGETS._replace(probabilities=np.linspace(0, 1, len(GOLD), dtype=np.float16))
    want = total - scores(scorer) @ soft.probabilities
    with torch.no_grad():
        draws = [scorer._learning().network.loss(SENTENCES, soft) for _ in range(20)]
    assert np.mean(draws) == pytest.approx(want, rel=2e-3)


@pytest.mark.parametrize("sign", [1, -1])
def test_reinforce_climbs_and_leaves_earlier_copies_alone(make_encoder, sign):
    scorer = fit(encoder=make_encoder())
    before, saved = scores(scorer), scorer.to_saved()
    kept = {name: array.copy() for name, array in saved.arrays.items()}
    scorer.update(SENTENCES, GOLD, np.full(len(GOLD), sign, np.float32))
    assert sign * (scores(scorer) - before).sum() > 0
    for name, array in scorer.to_saved().arrays.items():
        assert (saved.arrays[name] == kept[name]).all()
        assert (array != kept[name]).any(), f"the gradient did not reach {name}"


def test_soft_targets_are_the_probabilities_of_the_likely_spans(fitted):
    soft = fitted._learning().network.soft_targets(SENTENCES)
    rows = np.column_stack([soft.sentence, soft.spans]).tolist()
    have = dict(zip(map(tuple, rows), soft.probabilities, strict=True))
    tables, labels, want = fitted.tables(SENTENCES), len(GRAMMAR.labels), {}
    for k, n in enumerate(LENGTHS):
        for i, j in zip(*np.triu_indices(n + 1, 1), strict=True):
            z = span_scores(tables, LENGTHS, k, i, j, labels)
            z = z if j == i + 1 else z[: GRAMMAR.phrase_count]
            want |= {(k, a, i, j): 1 / (1 + np.exp(-z[a])) for a in np.flatnonzero(z > -6)}
    assert {span for span, p in want.items() if p > 0.02} <= have.keys()
    np.testing.assert_allclose([*have.values()], [want[span] for span in have], atol=1e-3)


def test_saving_keeps_every_score(make_encoder, tmp_path):
    scorer = fit(encoder=make_encoder())
    assert (scores(reopened(scorer, tmp_path / "model", make_encoder())) == scores(scorer)).all()


def test_rounding_is_small_and_saves_exactly(fitted, tmp_path):
    rounded = fitted.rounded()
    np.testing.assert_allclose(scores(rounded), scores(fitted), atol=0.2)
    assert (scores(reopened(rounded, tmp_path / "small")) == scores(rounded)).all()
    reopened(fitted, tmp_path / "full")
    assert (tmp_path / "small").stat().st_size < 0.55 * (tmp_path / "full").stat().st_size


def test_a_sentence_scores_the_same_in_any_batch(fitted):
    first = sum(LENGTHS[:5]) + 5
    alone, together = fitted.tables(SENTENCES[5:6]), fitted.tables(SENTENCES)
    assert (alone.left == together.left[first : first + LENGTHS[5] + 1]).all()


def test_the_seed_fixes_the_result_and_spares_the_callers_state():
    state = torch.get_rng_state()
    first, again, other = (scores(fit(seed=seed)) for seed in (1, 1, 2))
    assert (first == again).all() and (first != other).any()
    assert (torch.get_rng_state() == state).all()


def test_goes_on_from_a_start_without_changing_it(fitted):
    before = scores(fitted)
    assert (scores(fit(start=fitted, epochs=0)) == before).all()
    assert (scores(fit(start=fitted)) != before).any()
    assert (scores(fitted) == before).all()


def test_a_tree_with_no_chance_is_never_seen():
    seen = []

    class Watching(Boundaries):
        def forward(self, sentences):
            seen.extend(sentences if self.training else [])
            return super().forward(sentences)

    fit(encoder=Watching(), chances=[1] * 4 + [0] * 12)
    assert sorted(seen) == sorted(SENTENCES[:4])


def test_weights_of_the_wrong_shape_never_reach_compiled_code(fitted):
    saved = fitted.to_saved()
    for name in set(saved.arrays) - {"width"}:
        with pytest.raises(InputError, match="damaged"):
            NeuralScorer.from_saved(
                saved._replace(arrays=saved.arrays | {name: saved.arrays[name][1:]})
            )
    for bad in (saved.arrays["output"] * np.nan, saved.arrays["output"].astype(np.int32)):
        with pytest.raises(InputError, match="finite"):
            NeuralScorer.from_saved(saved._replace(arrays=saved.arrays | {"output": bad}))


def test_mistakes_are_named(tmp_path):
    class Flat(torch.nn.Module):
        def forward(self, sentences):
            return torch.zeros(len(sentences), 7)

    with pytest.raises(ValueError, match=r"Flat returned \(3, 7\)"):
        fit(encoder=Flat())
    with pytest.raises(InputError, match="device 'abacus'"):
        fit(device="abacus")
    with pytest.raises(ValueError, match="multiple of 16"):
        replace(SMALL, hidden=100)
    own = fit(encoder=Boundaries())
    with pytest.raises(InputError, match=r"encoder=Boundaries\("):
        reopened(own, tmp_path / "model")
    with pytest.raises(InputError, match="do not fit the encoder"):
        reopened(own, tmp_path / "model", Boundaries(8))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_trains_on_cuda():
    scorer = fit(device="cuda", epochs=25)
    assert (scores(scorer) > 0).mean() > 0.9


def test_the_bundled_model_parses_without_torch():
    program = (
        "import sys, parsegym\n"
        "print(next(parsegym.Parser.load('english').parse('The rain fell on Monday .'.split())))\n"
        "assert 'torch' not in sys.modules"
    )
    result = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    want = "(S (NP (DT The) (NN rain)) (VP (VBD fell) (PP (IN on) (NP (NNP Monday)))) (. .))"
    assert " ".join(result.stdout.split()) == f"(TOP {want})"
