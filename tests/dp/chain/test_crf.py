from copy import deepcopy

import pytest
import torch
from torch.testing import assert_close

from parsegym import InputError, dp

DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
HOLES = torch.tensor([[0, 1, 0, 1, 1], [1, 1, 1, 0, 0], [0, 0, 0, 0, 0]]).bool()


@pytest.fixture(autouse=True)
def _seeded():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        yield


@pytest.mark.filterwarnings("ignore:where received a uint8")
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("batch_first", [False, True])
@pytest.mark.parametrize("reduction", ["none", "sum", "mean", "token_mean"])
def test_gives_pytorch_crfs_losses_gradients_and_paths(batch_first, reduction, device):
    theirs = pytest.importorskip("torchcrf").CRF(6, batch_first).to(device)
    for weights in theirs.parameters():
        torch.nn.init.normal_(weights)
    ours = dp.CRF(6, batch_first).to(device)
    ours.load_state_dict(theirs.state_dict())
    assert repr(ours) == repr(theirs) and list(ours.state_dict()) == list(theirs.state_dict())
    padding = torch.arange(7) < torch.tensor([[7], [1], [4]])
    padding = (padding if batch_first else padding.T).to(device)
    emissions = torch.randn(*padding.shape, 6, device=device, requires_grad=True)
    tags = torch.randint(6, padding.shape, device=device)
    for mask in (None, padding, padding.byte()):
        results = []
        for crf in (ours, theirs):
            likelihood = crf(emissions, tags, mask=mask, reduction=reduction)
            gradients = torch.autograd.grad(likelihood.sum(), [emissions, *crf.parameters()])
            results.append((likelihood, gradients, crf.decode(emissions, mask=mask)))
        assert_close(*results, atol=1e-5, rtol=1e-5)


def test_masked_positions_are_as_if_they_were_not_there():
    crf, emissions = dp.CRF(4, batch_first=True), torch.randn(3, 5, 4)
    tags = torch.randint(4, (3, 5)).where(HOLES, -100)
    alone = [(emissions[b, None, HOLES[b]], tags[b, None, HOLES[b]]) for b in range(2)]
    want = torch.stack([*(crf(*pair) for pair in alone), torch.zeros(())])
    assert_close(crf(emissions, tags, HOLES.long(), "none"), want)
    assert_close(crf(emissions, tags, HOLES, "token_mean"), want.sum() / 6)
    assert crf.decode(emissions, HOLES) == [*(crf.decode(own)[0] for own, _ in alone), []]
    assert crf(emissions, tags, torch.zeros_like(HOLES), "token_mean") == 0


@pytest.mark.parametrize("batch_first", [False, True])
@pytest.mark.parametrize("allowed", [None, dp.allowed_transitions(["O", "B-X", "I-X"])])
def test_the_layer_agrees_with_its_distribution_to_the_second_derivative(batch_first, allowed):
    crf, mask = dp.CRF(3, batch_first, allowed=allowed).double(), HOLES.clone()
    mask[2, 2] = True
    mask = mask if batch_first else mask.T
    emissions = torch.randn(*mask.shape, 3, dtype=torch.float64, requires_grad=True)
    chain, inputs = crf.distribution(emissions, mask), [emissions, *crf.parameters()]
    tags, upstream = chain.sample(1)[0], torch.tensor([1.0, -2, 3]).double()
    results = []
    for values in (
        crf(emissions, tags if batch_first else tags.T, mask, "none"),
        chain.log_prob(tags),
    ):
        first = torch.autograd.grad(values, inputs, upstream, retain_graph=True)
        again = torch.autograd.grad(values, inputs, upstream, create_graph=True)
        second = torch.autograd.grad(sum(each.square().sum() for each in again), inputs)
        results.append((values, first, second))
    assert_close(*results)
    assert crf.decode(emissions, mask) == [row[row >= 0].tolist() for row in chain.argmax()]


def test_unknown_tags_are_summed_over():
    crf, emissions = dp.CRF(3), torch.randn(3, 1, 3)
    each = torch.stack([crf(emissions, torch.tensor([[2], [tag], [0]])) for tag in range(3)])
    assert_close(crf(emissions, torch.tensor([[2], [-1], [0]])), each.logsumexp(0))
    candidates = torch.tensor([[[0, 0, 1]], [[1, 1, 0]], [[1, 0, 0]]]).bool()
    assert_close(crf(emissions, candidates), each[:2].logsumexp(0))


def test_a_scheme_binds_decoding_and_the_likelihood():
    labels = ["O", "B-X", "I-X", "E-X", "S-X"]
    crf, free = dp.CRF(5, True, allowed=dp.allowed_transitions(labels)), dp.CRF(5, True)
    crf.load_state_dict(free.state_dict())
    emissions = torch.tensor([[[0.0, 0, 9, 0, 0]] * 3])
    assert (free.decode(emissions), crf.decode(emissions)) == ([[2, 2, 2]], [[1, 2, 3]])
    for tags, step in [
        ([2, 2, 3], "2 at the start"),
        ([0, 3, 0], "3 after tag 0"),
        ([-1, 1, 2], "2 at the end"),
    ]:
        batch, fresh = (emissions.expand(2, 3, 5), torch.tensor([[1, -1, 3], tags])), deepcopy(crf)
        with pytest.warns(RuntimeWarning, match=f"In sentence 1, tag {step} is not") as caught:
            assert fresh(*batch) == fresh(*batch) == -torch.inf
        assert len(caught) == 1
    assert crf(emissions, torch.tensor([[1, 2, 3]])) > -0.01
    only_pairs = dp.CRF(2, allowed=dp.allowed_transitions(["B-X", "E-X"], "BIOES"))
    assert only_pairs.decode(torch.zeros(3, 1, 2)) == [[-1, -1, -1]]


def test_a_models_labels_are_ordered_by_their_ids():
    want = dp.allowed_transitions(["O", "B-X", "I-X"])
    ids = {"B-X": 1, "I-X": 2, "O": 0}
    for labels in (ids, {i: name for name, i in ids.items()}, {str(i): n for n, i in ids.items()}):
        assert_close(dp.allowed_transitions(labels), want)
    for labels, message in [
        (set(ids), "labels is a set"),
        ("BIO", "labels is a str"),
        ({"O": 1, "B-X": 2}, "must count from 0"),
        ([0, 1], "labels holds 0"),
    ]:
        with pytest.raises(InputError, match=message):
            dp.allowed_transitions(labels)


def test_bad_input_is_named():
    crf, emissions, tags = dp.CRF(4), torch.randn(5, 3, 4), torch.zeros(5, 3, dtype=torch.long)
    for call, message in [
        (lambda: dp.CRF(0), "num_tags is 0"),
        (lambda: crf(emissions[..., :3], tags), r"emissions .* must be \(n, batch, num_tags=4\)"),
        (lambda: crf(emissions, tags.T), r"tags has shape \(3, 5\), but must be \(n=5, batch=3\)"),
        (lambda: crf(emissions, tags, HOLES), r"mask has shape \(3, 5\)"),
        (lambda: crf(emissions, tags - 100), "pass mask=tags != -100"),
        (lambda: crf(emissions, tags.index_fill(0, torch.tensor(4), 4)), r"tags\[4, 0\] is 4"),
        (lambda: crf(emissions, tags.float()), "tags holds torch.float32"),
        (lambda: crf(emissions, tags, reduction="max"), "reduction is 'max'"),
        (lambda: crf.decode(emissions * torch.nan), "sentence 0 hold NaN"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
    assert crf(emissions * torch.nan, tags).isnan()
