"""Masks, constraints and partial labels, against enumeration; and chains with many labels."""

import itertools
import tracemalloc

import pytest
import torch
from torch.testing import assert_close

from parsegym import InputError, dp

DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
MASK = torch.tensor([[0, 1, 0, 1, 1], [1, 1, 1, 0, 0], [0, 0, 0, 0, 0], [1, 0, 0, 0, 1]])
BIO = ["O", "B-X", "I-X"]


def randoms(*shapes, device="cpu"):
    generator = torch.Generator().manual_seed(0)
    drawn = (torch.randn(shape, generator=generator, dtype=torch.float64) for shape in shapes)
    return [each.to(device).requires_grad_() for each in drawn]


def taggings(b, emissions, transitions, start, end, is_bio):
    """A sentence's taggings, with -1 where it is masked, and their scores."""
    kept, found, scores = MASK[b].nonzero()[:, 0].tolist(), [], []
    for tags in itertools.product(range(3), repeat=len(kept)):
        if is_bio and (0, 2) in itertools.pairwise((0, *tags)):
            continue
        at = dict(zip(kept, tags, strict=True))
        score = sum((emissions[b, t, y] for t, y in at.items()), emissions.new_zeros(()))
        for s, t in itertools.pairwise(kept):
            step = transitions[b, t - 1] if transitions.dim() == 4 else transitions
            score = score + step[at[s], at[t]]
        scores.append(score + start[tags[0]] + end[tags[-1]] if kept else score)
        found.append([at.get(t, -1) for t in range(5)])
    return torch.tensor(found, device=emissions.device), torch.stack(scores)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("is_bio", [False, True])
@pytest.mark.parametrize(
    ("backend", "steps"), [("auto", ()), ("reference", ()), ("auto", (4, 4))], ids=str
)
def test_holes_constraints_and_partial_labels_match_enumeration(backend, steps, is_bio, device):
    tensors = randoms((4, 5, 3), (*steps, 3, 3), (3,), (3,), device=device)
    emissions, transitions, start, end = tensors
    dirty = emissions.where(MASK.to(device)[..., None] == 1, torch.nan)
    allowed = dp.allowed_transitions(BIO) if is_bio else None
    options = {"mask": MASK, "start": start, "end": end, "allowed": allowed, "backend": backend}
    chain, flatter = (dp.LinearChain(each, transitions, **options) for each in (dirty, dirty / 2))
    known = torch.tensor([[-100, -1, 9, 2, -1], [-1, 1, -1, 0, 0], [1] * 5, [0, 0, 0, 0, 1]])
    candidates = (known[..., None] == -1) | (known[..., None] == torch.arange(3))
    best, top, samples = chain.argmax(), chain.topk(2), chain.sample(30)
    with torch.no_grad():
        marginals, entropy = chain.marginals(), chain.entropy()
    have = [
        chain.log_partition(),
        chain.log_prob(best.where(best >= 0, -100)),
        chain.partial_log_prob(known),
        chain.partial_log_prob(candidates),
        chain.entropy(),
        chain.kl(flatter),
    ]
    want = []
    for b in range(4):
        tags, scores = taggings(b, *tensors, is_bio)
        log_q = taggings(b, emissions / 2, *tensors[1:], is_bio)[1].log_softmax(0)
        log_p, own = scores.log_softmax(0), known[b].to(device)
        fitting = log_p[((tags == own) | (own == -1) | (tags == -1)).all(1)].logsumexp(0)
        spread = [-log_p.exp() @ log_p, log_p.exp() @ (log_p - log_q)]
        want.append(torch.stack([scores.logsumexp(0), log_p.max(), fitting, fitting, *spread]))
        assert_close(best[b], tags[scores.argmax()])
        assert_close(top.structures[: len(tags), b], tags[scores.argsort(descending=True)[:2]])
        assert all(sample in tags.tolist() for sample in samples[:, b].tolist())
        one_hot = torch.nn.functional.one_hot(tags + 1, 4)[..., 1:].double()
        assert_close(marginals[b], torch.einsum("k,knl->nl", log_p.exp(), one_hot))
    have, want = torch.stack(have, 1), torch.stack(want)
    assert_close((have, entropy, chain.marginals()), (want, want[:, 4], marginals))
    assert_close(*(torch.autograd.grad(each.sum(), tensors) for each in (have, want)))
    assert_close(chain.rsample(1).sum(-1)[0], MASK.to(marginals))


def test_a_mask_and_lengths_both_apply():
    emissions, transitions = randoms((4, 5, 3), (3, 3))
    have = dp.LinearChain(emissions, transitions, [3] * 4, mask=MASK)
    want = dp.LinearChain(emissions[:, :3], transitions, mask=MASK[:, :3])
    assert_close(have.log_partition(), want.log_partition())


def test_constraints_that_no_path_meets():
    emissions, transitions = randoms((2, 2, 2), (2, 2))
    allowed = dp.allowed_transitions(["B-X", "E-X"], "BIOES")
    chain = dp.LinearChain(emissions, transitions, [2, 1], allowed=allowed)
    assert chain.argmax().tolist() == chain.sample(1)[0].tolist() == [[0, 1], [-1, -1]]
    log_prob = chain.partial_log_prob(torch.tensor([[1, -1], [-1, -1]]))
    assert log_prob.tolist() == [-torch.inf] * 2
    assert not torch.autograd.grad(log_prob.sum(), emissions)[0].any()


def test_bad_input_is_named():
    tensors = randoms((4, 5, 3), (3, 3))
    for options, message in [
        ({"mask": MASK.T}, r"mask has shape \(5, 4\), but must be \(batch=4, n=5\)"),
        ({"mask": MASK.log()}, "mask holds torch.float32, but must hold booleans"),
        ({"mask": MASK * 2}, r"mask\[0, 1\] is 2"),
        ({"allowed": dp.allowed_transitions(BIO[:2])}, r"allowed.start has shape \(2,\)"),
        ({"allowed": torch.ones(3, 3, dtype=torch.bool)}, "allowed must be three"),
    ]:
        with pytest.raises(InputError, match=message):
            dp.LinearChain(*tensors, **options)
    chain = dp.LinearChain(*tensors, mask=MASK)
    with pytest.raises(InputError, match="same lengths and mask"):
        chain.kl(dp.LinearChain(*tensors, mask=MASK.flip(1)))
    with pytest.raises(
        InputError, match=r"scores of shape \(4, 5, 2\), where this has \(4, 5, 3\)"
    ):
        chain.kl(dp.LinearChain(*randoms((4, 5, 2), (2, 2))))
    with pytest.raises(InputError, match=r"labels has shape \(4, 4\)"):
        chain.partial_log_prob(MASK[:, 1:])


@pytest.mark.parametrize(
    ("kind", "shapes"),
    [
        (dp.LinearChain, [(2, 4, 40), (40, 40)]),
        (dp.SemiMarkovChain, [(2, 4, 2, 40), (40, 40)]),
        (dp.DensePCFG, [(2, 4, 9), (3, 9, 9), (9,)]),
    ],
)
def test_entropy_at_many_labels_is_the_references(kind, shapes):
    tensors = randoms(*shapes)
    masked = [t.masked_fill(t < -1.5, -torch.inf).masked_fill(t > 1.5, -1e300) for t in tensors]
    results = []
    for backend in ("auto", "reference"):
        structure = kind(*masked, [4, 2], backend=backend)
        with torch.no_grad():
            quick = structure.entropy()
        entropy = structure.entropy()
        gradients = torch.autograd.grad(entropy.sum(), tensors, retain_graph=True)
        results.append((quick, entropy, gradients))
    assert_close(*results)


def test_samples_and_the_k_best_hold_nothing_like_labels_squared_a_word():
    chain = dp.LinearChain(*randoms((8, 10, 300), (300, 300)))
    chain.sample(1), chain.topk(1)
    tracemalloc.start()
    chain.sample(4), chain.topk(4)
    arrays = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        chain.sample(4), chain.topk(4)
    tensors = max(event.cpu_memory_usage for event in profile.function_events)
    assert max(arrays, tensors) < 4 * 300 * 300 * 8
