import numpy as np
import pytest
import torch

from parsegym.agents.scorers.neural.encoder import LstmLayer, dropout
from parsegym.agents.scorers.neural.lstm import Packing
from parsegym.agents.scorers.neural.words import TEMPLATES, FeatureVocabulary, describe
from parsegym.core.simd.matmul import multiply_add, pack
from parsegym.nn.optimizers import RowRmsProp, orthogonalize


@pytest.mark.parametrize("rows", [0, 1, 2, 5, 6, 9, 101])
@pytest.mark.parametrize("columns", [16, 64, 96, 144])
def test_product_changes_its_block_alone(rows, columns):
    rng = np.random.default_rng(0)
    x, weights, have = (
        rng.normal(size=shape).astype(np.float32)
        for shape in ((110, 30), (19, columns - 3), (110, 160))
    )
    want = have.copy()
    want[1 : 1 + rows, 5 : 2 + columns] += x[2 : 2 + rows, 7:26] @ weights
    multiply_add(x, (2, 7), pack(weights), have, (1, 5), (rows, columns))
    np.testing.assert_allclose(have, want, atol=1e-4)


def test_packing_is_pytorchs():
    lengths = np.array([3, 7, 1, 6, 4, 2])
    packing = Packing.of(lengths)
    sentences = torch.arange(lengths.sum()).split(lengths.tolist())
    want = torch.nn.utils.rnn.pack_sequence(sentences, enforce_sorted=False)
    assert packing.words.tolist() == want.data.tolist()
    assert np.diff(packing.steps).tolist() == want.batch_sizes.tolist()


@pytest.mark.parametrize("lengths", [[1], [9], [3, 7, 1, 7, 4, 2, 2, 2]])
@pytest.mark.parametrize("scale", [1, 10])
def test_compiled_lstm_has_the_values_and_gradients_of_pytorchs(lengths, scale):
    torch.manual_seed(0)
    layer, steps = LstmLayer(32, 16), Packing.of(np.array(lengths)).steps
    torch.nn.init.normal_(layer.bias)
    x = (scale * torch.randn(sum(lengths), 32)).requires_grad_()
    direction = torch.randn(sum(lengths), 32)
    have, want = layer(x, steps), layer.portable(x, steps)
    torch.testing.assert_close(have, want, atol=5e-4, rtol=0)
    gradients = [torch.autograd.grad(y, [x, *layer.parameters()], direction) for y in (have, want)]
    torch.testing.assert_close(*gradients, atol=1e-3 * scale, rtol=1e-3)


def test_medium_precision_rounds_the_products_and_changes_little(monkeypatch):
    torch.manual_seed(0)
    layer, steps = LstmLayer(32, 16), Packing.of(np.array([3, 7, 1])).steps
    torch.nn.init.normal_(layer.bias)
    x, direction = torch.randn(11, 32, requires_grad=True), torch.randn(11, 32)

    def results():
        y = layer(x, steps)
        gradients = torch.autograd.grad(y, [x, *layer.parameters()], direction)
        return y, *gradients, orthogonalize(direction[None])

    exact = results()
    monkeypatch.setattr("parsegym.nn.devices.has_bfloat16", lambda _: True)
    monkeypatch.setattr(torch, "get_float32_matmul_precision", lambda: "medium")
    for have, want in zip(results(), exact, strict=True):
        assert have.dtype == torch.float32
        assert 1e-4 < (have - want).norm() / want.norm() < 0.05


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = dropout(torch.ones(333, 301), 0.25)
    assert (dropped == 0).float().mean() == pytest.approx(0.25, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.01)


def test_descriptions_stay_as_saved_models_know_them():
    want = ("pygo00", "Aaa00", "0", "00", "o00", "go00", "p", "py", "pyg")
    assert describe("Pygo12") == want
    assert describe("(") == describe("-LRB-")


def test_an_unknown_word_keeps_its_affixes():
    vocabulary = FeatureVocabulary.of(["walking", "talking", "stalking", "talking"])
    rows, which = vocabulary.encode([["talking", "balking"], ["talking"]])
    assert which.tolist() == [0, 1, 0]
    assert rows[0, 0] >= TEMPLATES > rows[1, 0]
    assert (rows[0, 1:6] == rows[1, 1:6]).all() and (rows[1, 1:6] >= TEMPLATES).all()


def test_dense_and_sparse_gradients_move_an_embedding_alike():
    tables = []
    for sparse in (False, True):
        torch.manual_seed(0)
        table = torch.nn.Embedding(20, 4, sparse=sparse)
        optimizer = RowRmsProp(table.parameters(), 0.1)
        for rows in torch.randint(18, (8, 5)):
            table(rows).sin().sum().backward()
            optimizer.step()
            table.zero_grad()
        tables.append(table.weight)
    torch.testing.assert_close(*tables)


@pytest.mark.parametrize("shape", [(3, 16, 48), (2, 48, 16)])
def test_orthogonalize_evens_out_singular_values(shape):
    torch.manual_seed(0)
    matrices = 1e-4 * torch.randn(shape) * torch.logspace(0, 1.5, shape[-1])
    values = torch.linalg.svdvals(orthogonalize(matrices))
    assert values.min() > 0.4 and values.max() < 1.7
