"""PyTorch's modes around a whole model. Every structure meets more of them in test_structures."""

import pytest
import torch
from torch.autograd import forward_ad
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

from parsegym import InputError, dp

DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
pytestmark = [
    pytest.mark.parametrize("device", DEVICES),
    pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning"),
]


@pytest.fixture
def example(device):
    """A CRF, and its emissions, tags and mask."""
    with torch.random.fork_rng():
        torch.manual_seed(0)
        crf, emissions, tags = dp.CRF(3, True), torch.randn(3, 4, 3), torch.randint(3, (3, 4))
    mask = torch.tensor([[0, 1, 0, 1], [1, 1, 1, 0], [0, 0, 0, 0]])
    return crf.to(device), emissions.to(device).requires_grad_(), tags.to(device), mask.to(device)


def test_gradients_for_each_sentence(example):
    crf, *batch = example

    def loss(weights, *sentence):
        return torch.func.functional_call(crf, weights, tuple(each[None] for each in sentence))

    weights = dict(crf.named_parameters())
    gradients = torch.vmap(torch.func.grad(loss), (None, 0, 0, 0))
    have = gradients(weights, *batch)
    for b, likelihood in enumerate(crf(*batch, reduction="none")):
        want = torch.autograd.grad(likelihood, list(weights.values()), retain_graph=True)
        assert_close([each[b] for each in have.values()], want)
    with pytest.raises(InputError, match="must be from -1 to 2"):
        gradients(weights, batch[0], batch[1] + 5, batch[2])


def test_forward_mode(example):
    crf, emissions, _, mask = example
    direction = emissions.detach().flip(-1)

    def marginals(emissions):
        return crf.distribution(emissions, mask).marginals()

    want = torch.autograd.functional.jvp(marginals, emissions, direction)[1]
    assert_close(torch.func.jvp(marginals, (emissions,), (direction,))[1], want)
    with forward_ad.dual_level():
        chain = crf.distribution(forward_ad.make_dual(emissions, direction), mask)
        slopes = [
            forward_ad.unpack_dual(t).tangent for t in (chain.log_partition(), chain.marginals())
        ]
    assert_close(slopes, [(marginals(emissions) * direction).sum((1, 2)), want])


def test_searches_under_vmap(example):
    crf, emissions, _, mask = example
    copies = emissions.detach().expand(20, -1, -1, -1)

    def search(emissions):
        chain = crf.distribution(emissions, mask)
        return chain.sample(1), chain.rsample(1, hard=True), *chain.topk(1), chain.marginals()

    for mode in (torch.enable_grad, torch.inference_mode):
        with mode():
            samples, relaxed, *others = torch.vmap(search, randomness="different")(copies)
        assert len(samples.unique(dim=0)) > 1 and len(relaxed.unique(dim=0)) > 1
        assert_close([each[7] for each in others], search(emissions)[2:])
    with pytest.raises(RuntimeError, match="randomness='different'"):
        torch.vmap(search)(copies)


def test_vectorized_jacobians(example):
    crf, *batch = example
    batch = [each[:2] for each in batch]
    values, rows = crf(*batch, "none"), torch.eye(2, device=batch[0].device)

    def gradient(upstream, **options):
        return torch.autograd.grad(values, batch[0], upstream, retain_graph=True, **options)[0]

    want = torch.stack([gradient(row) for row in rows])
    assert_close(gradient(rows, is_grads_batched=True), want)
    assert_close(torch.vmap(gradient)(rows), want)


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
def test_a_trace_serves_other_batches_of_its_shape(example):
    crf, emissions, tags, mask = example
    traced = torch.jit.trace(crf, (emissions, tags, torch.ones_like(mask)), check_trace=False)
    assert_close(traced(-emissions, 2 - tags, mask), crf(-emissions, 2 - tags, mask))


def test_checkpointing(example):
    crf, *batch = example
    losses = checkpoint(crf, *batch, use_reentrant=False), crf(*batch)
    assert_close(*(torch.autograd.grad(loss, batch[0]) for loss in losses))


def test_compiled_code_calls_the_kernels_between_its_graphs(example):
    crf, emissions, tags, mask = example

    def step(emissions):
        doubled = 2 * emissions
        loss = crf(doubled, tags, mask) + crf.distribution(doubled, mask).entropy().sum()
        return loss, crf.decode(doubled, mask)

    results = [run(emissions) for run in (torch.compile(step, backend="aot_eager"), step)]
    assert_close(*((*each, torch.autograd.grad(each[0], emissions)) for each in results))


def test_the_reference_compiles_to_one_graph(example):
    crf, emissions, tags, mask = example

    def loss(emissions, tags):
        chain = dp.LinearChain(emissions, crf.transitions, mask=mask, backend="reference")
        return chain.log_prob(tags).sum()

    compiled = torch.compile(loss, backend="aot_eager", fullgraph=True)
    results = [run(emissions, tags) for run in (compiled, loss)]
    assert_close(*((each, torch.autograd.grad(each, emissions)) for each in results))


def test_a_long_tree_is_scored_under_autocast(device):
    tree = dp.SpanTree(torch.linspace(0, 1, 300 * 301, device=device).view(1, 300, 301, 1).sin())
    best = tree.argmax()
    with torch.autocast(device, torch.bfloat16):
        have = tree.score(best)
    assert have.isfinite() and have == tree.score(best)
