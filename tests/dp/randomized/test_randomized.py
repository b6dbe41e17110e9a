import itertools
import math

import pytest
import torch
from torch.testing import assert_close

from parsegym import InputError, dp
from parsegym.dp.randomized import proposals

STATES = 3


def normal(*shape, seed=0):
    return torch.randn(*shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))


# For each kind: its scores' shapes, the exact structure, the randomized one, and its draws' nodes.
KINDS = {
    "chain": ([(1, 3, STATES), (STATES,) * 2], dp.LinearChain, dp.RandomizedChain, 3),
    "semi-markov": (
        [(1, 3, 2, STATES), (STATES,) * 2], dp.SemiMarkovChain, dp.RandomizedSemiMarkovChain, 3,
    ),
    "span tree": ([(1, 2, 3, STATES)], dp.SpanTree, dp.RandomizedSpanTree, 3),
    "pcfg": ([(1, 2, STATES), (STATES,) * 3, (STATES,)], dp.DensePCFG, dp.RandomizedPCFG, 3),
}  # fmt: skip
kinds = pytest.mark.parametrize("kind", KINDS)


def tensors(kind):
    return [normal(*shape, seed=seed) for seed, shape in enumerate(KINDS[kind][0])]


@kinds
@pytest.mark.parametrize("proposal", ["uniform", "local", "global", "mixed"])
def test_the_estimate_of_z_is_unbiased_over_every_possible_draw(kind, proposal, monkeypatch):
    _, exact, randomized, nodes = KINDS[kind]
    sampler, chances = dp.StateSampler(1, 2, proposal, prior=normal(STATES)), []

    def dictated(tail, shape, generator):
        allowed = (tail > 0).nonzero()[:, 1].view(len(tail), -1).expand(nodes, -1)
        drawn = allowed.gather(1, torch.tensor(choice).view(nodes, 2))
        chances.append(tail.expand(nodes, -1).gather(1, drawn).prod())
        return drawn.view(len(tail), -1)

    monkeypatch.setattr(proposals, "draw_from", dictated)
    mean = 0
    for choice in itertools.product(range(STATES - 1), repeat=2 * nodes):  # noqa: B007
        mean += randomized(*tensors(kind), sampler=sampler).log_partition().exp() * chances[-1]
    assert sum(chances).item() == pytest.approx(1)
    assert_close(mean, exact(*tensors(kind)).log_partition().exp())


def test_draws_follow_the_proposal():
    tail = torch.tensor([[0.0, 0.1, 0.6, 0.0, 0.3]], dtype=torch.float64)
    drawn = proposals.draw_from(tail, (20_000, 1), torch.Generator().manual_seed(0))
    assert_close(drawn.flatten().bincount() / 20_000, tail[0].float(), atol=0.01, rtol=0)


@kinds
def test_all_states_are_exact_and_top_k_is_a_lower_bound(kind):
    _, exact, randomized, _ = KINDS[kind]
    want, have = exact(*tensors(kind)), randomized(*tensors(kind), sampler=dp.StateSampler(9, 2))
    for method in ("log_partition", "entropy", "marginals"):
        assert_close(getattr(have, method)(), getattr(want, method)())
    assert want.score(have.sample(20)).isfinite().all()
    top = randomized(*tensors(kind), sampler=dp.StateSampler(2, 0))
    assert top.log_partition() < want.log_partition()


@kinds
def test_gradients_hold_the_draw_fixed_and_samples_have_them(kind):
    def structure(*scores):
        sampler = dp.StateSampler(1, 2, "uniform", generator=torch.Generator().manual_seed(1))
        return KINDS[kind][2](*scores, sampler=sampler)

    inputs = [tensor.requires_grad_() for tensor in tensors(kind)]
    assert torch.autograd.gradcheck(lambda *x: structure(*x).log_partition(), inputs)
    samples = structure(*inputs).rsample(2, generator=torch.Generator().manual_seed(0))
    (gradient,) = torch.autograd.grad((samples * normal(*samples.shape)).sum(), inputs[0])
    assert gradient.isfinite().all() and gradient.abs().sum() > 0


def test_entropy_converges_where_the_reduced_chains_own_does_not():
    emissions, transitions = normal(1, 4, 400), 0.5 * normal(400, 400)
    sampler = dp.StateSampler(20, 20, generator=torch.Generator().manual_seed(0))
    estimates = dp.RandomizedChain(emissions.expand(200, -1, -1), transitions, sampler=sampler)
    want = dp.LinearChain(emissions, transitions).entropy().item()
    assert estimates.entropy().mean().item() == pytest.approx(want, abs=0.15)
    assert want - 4 * math.log(40) > 5


def test_embeddings_and_functions_give_the_tables_result():
    emissions, source, target = normal(2, 4, 50), normal(50, 6, seed=1), normal(50, 6, seed=2)
    sizes = []

    def function(before, after):
        sizes.append(before.shape[-1])
        return source[before] @ target[after].mT

    found = [
        dp.RandomizedChain(
            emissions, each, [4, 2], sampler=dp.StateSampler(3, 2, generator=torch.Generator())
        ).log_partition()
        for each in (source @ target.T, (source, target), function)
    ]
    assert_close(found[1:], [found[0]] * 2)
    assert sizes == [5]


def test_a_draw_that_allows_nothing_gives_minus_infinity_and_no_nan():
    emissions = torch.tensor([[[0.0, -1.0], [0.0, -1.0]]], requires_grad=True)
    transitions = torch.tensor([[-math.inf, 0.0], [0.0, 0.0]])
    chain = dp.RandomizedChain(emissions, transitions, sampler=dp.StateSampler(1, 0))
    chain.log_partition().backward()
    assert chain.log_partition() == -math.inf and chain.entropy() == 0 and not emissions.grad.any()


def test_a_guide_chooses_the_symbols_and_changes_no_score():
    guide = torch.tensor([0.0, 5.0, 0.0]).expand(1, 2, 3, STATES)
    terminals, rules, roots = tensors("pcfg")
    have = dp.RandomizedPCFG(terminals, rules, roots, sampler=dp.StateSampler(1, 0), guide=guide)
    assert_close(have.log_partition()[0], terminals[0, :, 1].sum() + rules[1, 1, 1] + roots[1])


def test_wrong_settings_are_named():
    with pytest.raises(InputError, match="top \\+ sampled is 0"):
        dp.StateSampler(0, 0)
    with pytest.raises(InputError, match="needs a prior"):
        dp.RandomizedChain(*tensors("chain"), sampler=dp.StateSampler(1, 1, "global"))


@pytest.mark.parametrize("top", [0, 1])
@pytest.mark.parametrize("spread", [0.0, 1.0, 1.5])
def test_without_replacement_each_states_weight_is_one_on_average(top, spread, monkeypatch):
    nodes, scores = 20_000, spread * normal(7)
    scores[2] = -math.inf
    grid = (torch.arange(nodes, dtype=torch.float64)[:, None] + 0.5) / nodes
    monkeypatch.setattr(proposals, "_CPU_ELEMENTS", 7 * nodes)
    monkeypatch.setattr(torch, "rand", lambda *shape, **keywords: grid)
    sampler = dp.StateSampler(top, 3 - top, uniform_share=0.2, replacement=False)
    states, log_weights = sampler.draw((nodes,), scores, None)
    assert (states.diff() > 0).all()
    means = states.flatten().bincount(log_weights.exp().flatten()) / nodes
    assert_close(means, torch.ones_like(scores), atol=1e-3, rtol=0)


def test_without_replacement_peaked_scores_keep_the_best_for_certain():
    scores = 500 * normal(50, 7)
    states, log_weights = dp.StateSampler(0, 3, replacement=False).draw((50,), scores, None)
    certain = scores.topk(3).indices[:, :2]
    assert (states[:, :, None] == certain[:, None]).any(1).all()
    assert_close(log_weights.sort().values[:, :2], torch.zeros(50, 2, dtype=torch.float64))


@kinds
def test_without_replacement_z_is_unbiased(kind):
    _, exact, randomized, _ = KINDS[kind]
    first, *others = tensors(kind)
    generator = torch.Generator().manual_seed(0)
    # A span tree's own scores would be a perfect proposal, and leave no variance to test.
    sampler = dp.StateSampler(0, 2, "mixed", normal(STATES), generator=generator, replacement=False)
    many = randomized(first.expand(20_000, *first.shape[1:]), *others, sampler=sampler)
    ratios = (many.log_partition() - exact(first, *others).log_partition()).exp()
    assert 0 < ratios.std() < 2 and ratios.mean().item() == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("spread", [1, 4, 10])
def test_without_replacement_beats_top_k_and_a_fixed_split_flat_or_peaked(spread):
    emissions, transitions = spread * normal(40, 6, 300), 0.3 * normal(300, 300)
    want = dp.LinearChain(emissions, transitions).log_partition()

    def error(*counts, **keywords):
        sampler = dp.StateSampler(*counts, generator=torch.Generator().manual_seed(0), **keywords)
        have = dp.RandomizedChain(emissions, transitions, sampler=sampler).log_partition()
        return (have - want).square().mean()

    assert error(0, 10, replacement=False) < min(error(10, 0), error(5, 5))


def test_a_chain_of_embeddings_has_the_exact_ones_gradients():
    inputs = [normal(*shape, seed=len(shape)).requires_grad_() for shape in ((3, 4, 2), (5, 2))]
    inputs.append(
        normal(5, 5).masked_fill(torch.eye(5, dtype=torch.bool), -math.inf).requires_grad_()
    )
    words, states, steps = inputs
    have = dp.RandomizedChain((words, states), steps, [4, 1, 2], sampler=dp.StateSampler(5, 0))
    want = dp.LinearChain(words @ states.T, steps, [4, 1, 2])
    assert_close(
        *(torch.autograd.grad(each.log_partition(), inputs, normal(3)) for each in (have, want))
    )


@kinds
def test_nan_is_refused_even_where_no_draw_would_meet_it(kind):
    for index in range(len(KINDS[kind][0])):
        scores = tensors(kind)
        scores[index][..., -1] = math.nan
        with pytest.raises(InputError, match="NaN"):
            KINDS[kind][2](*scores, sampler=dp.StateSampler(1, 0, "uniform"))


def test_nan_in_padding_is_ignored_and_from_a_function_is_passed_on():
    emissions, transitions = tensors("chain")
    emissions[:, 2], sampler = math.nan, dp.StateSampler(0, 2, replacement=False)
    assert (
        dp.RandomizedChain(emissions, transitions, [2], sampler=sampler).log_partition().isfinite()
    )
    spoiled = dp.RandomizedChain(
        emissions,
        lambda a, b: (a[..., None] + b[..., None, :]).double() * math.nan,
        [2],
        sampler=sampler,
    )
    assert spoiled.log_partition().isnan()


@kinds
def test_divergences_are_refused(kind):
    structure = KINDS[kind][2](*tensors(kind), sampler=dp.StateSampler(1, 1))
    for method in (structure.kl, structure.cross_entropy):
        with pytest.raises(InputError, match="exact structure"):
            method(structure)
