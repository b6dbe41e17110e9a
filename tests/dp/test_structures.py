"""One suite that every structure inherits, with enumeration as the oracle.

A structure's class says how to build it and lists its members. A member is its labelled parts,
{place: label}, and the scores that it adds up, [(which tensor, index)].
"""

import functools
import itertools
import math
from collections import Counter
from functools import partial

import numpy as np
import pytest
import torch
from scipy.special import logsumexp
from torch.testing import assert_close

from parsegym import InputError, dp

# A GPU path that gave way to the reference would pass every test.
pytestmark = pytest.mark.filterwarnings("error:The Triton kernels")
DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
LENGTHS = (4, 1, 3, 2)
BATCH, N = len(LENGTHS), max(LENGTHS)
# The scores' standard deviation, and the share of them that are -inf.
REGIMES = {"mild": (1, 0), "forbidding": (1, 0.15), "extreme": (300, 0.1), "hopeless": (1, 0.6)}


class Oracle:
    """Everything about one sentence, from the list of its members."""

    def __init__(self, members, tensors):
        arrays = [tensor.detach().cpu().double().numpy() for tensor in tensors]
        scored = [(sum(arrays[t][index] for t, index in terms), p, terms) for p, terms in members]
        allowed = sorted((m for m in scored if m[0] > -np.inf), key=lambda m: -m[0])
        self.scores = np.array([score for score, _, _ in allowed])
        self.parts = [parts for _, parts, _ in allowed]
        self.log_z = logsumexp(self.scores) if allowed else -np.inf
        self.p = np.exp(self.scores - self.log_z)
        self.entropy = float(-(self.p * (self.scores - self.log_z)).sum())
        self.gradients = [np.zeros(array.shape) for array in arrays]
        for p, (_, _, terms) in zip(self.p, allowed, strict=True):
            for t, index in terms:
                self.gradients[t][index] += p


def parts_of(structure):
    return {tuple(p): int(structure[tuple(p)]) for p in (structure >= 0).nonzero().tolist()}


def key(parts):
    return frozenset(parts.items())


def same(have, want, tolerance=1e-9):
    want = torch.as_tensor(np.array(want), dtype=torch.float64)
    assert_close(have.detach().cpu().double(), want, atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("backend", ["reference", "auto"])
class Suite:
    shapes: tuple
    per_sentence = (0,)  # the tensors that have padding

    @pytest.fixture(autouse=True)
    def _route(self, backend, device):
        self.backend, self.device = backend, device

    def tensors(self, regime="mild", seed=0, dtype=torch.float64):
        deviation, forbidden = REGIMES[regime]
        rng = np.random.default_rng(seed)
        arrays = [rng.normal(0, deviation, shape) for shape in self.shapes]
        arrays = [np.where(rng.random(a.shape) < forbidden, -np.inf, a) for a in arrays]
        return [torch.tensor(a, dtype=dtype, device=self.device) for a in arrays]

    def make(self, tensors, lengths=LENGTHS):
        return self.build(*tensors, lengths=lengths, backend=self.backend)

    @classmethod
    @functools.cache
    def listed(cls, b):
        return list(cls.members(b, LENGTHS[b]))

    def oracles(self, tensors):
        return [Oracle(self.listed(b), tensors) for b in range(BATCH)]

    def counted(self, place):
        """Where a part is counted in the marginals."""
        return place

    def one_hot(self, parts, shape):
        marks = np.zeros(shape)
        for place, label in parts.items():
            marks[(*self.counted(place), label)] += 1
        return marks

    @pytest.mark.parametrize("regime", REGIMES)
    @pytest.mark.parametrize("dtype", [torch.float64, torch.float32])
    def test_sums_match_enumeration(self, regime, dtype):
        tolerance = 1e-9 if dtype == torch.float64 else 2e-5 * REGIMES[regime][0] ** 0.5
        tensors = [t.requires_grad_() for t in self.tensors(regime, dtype=dtype)]
        oracles, structure = self.oracles(tensors), self.make(tensors)
        log_z = structure.log_partition()
        same(log_z, [o.log_z for o in oracles], tolerance)
        upstream = [1.0, -2.0, 0.5, 3.0]
        for t, have in enumerate(torch.autograd.grad(log_z, tensors, log_z.new_tensor(upstream))):
            want = sum(u * o.gradients[t] for u, o in zip(upstream, oracles, strict=True))
            same(have, want, tolerance)
        shape = structure.marginals().shape[1:]
        want = np.zeros((BATCH, *shape))
        for b, oracle in enumerate(oracles):
            for p, parts in zip(oracle.p, oracle.parts, strict=True):
                want[b] += p * self.one_hot(parts, shape)
        for mode in (torch.enable_grad, torch.no_grad):
            with mode():
                marginals, entropy = structure.marginals(), structure.entropy()
            assert log_z.dtype == marginals.dtype == entropy.dtype == dtype
            same(marginals, want, tolerance)
            same(entropy, [o.entropy for o in oracles], tolerance)

    @pytest.mark.parametrize("regime", REGIMES)
    def test_best_structures_match_enumeration(self, regime):
        tensors = self.tensors(regime, seed=1)
        structure, k = self.make(tensors), 5
        best, (scores, top) = structure.argmax(), structure.topk(k)
        log_probs = structure.log_prob(top)
        for b, oracle in enumerate(self.oracles(tensors)):
            want = [*oracle.scores, *[-np.inf] * k][:k]
            same(scores[:, b], want)
            same(log_probs[:, b], [s - oracle.log_z if s > -np.inf else s for s in want])
            score_of = dict(zip(map(key, oracle.parts), oracle.scores, strict=True))
            found = [key(parts_of(member)) for member in (best[b], *top[:, b])]
            have = [score_of[member] if member else -np.inf for member in found]
            np.testing.assert_allclose(have, [want[0], *want])
            assert len(set(filter(None, found[1:]))) == min(k, len(oracle.parts))

    @pytest.mark.parametrize(
        "regimes", ["mild mild", "forbidding mild", "extreme extreme", "hopeless forbidding"]
    )
    def test_kl_and_cross_entropy_match_enumeration(self, regimes):
        tensors = [self.tensors(regime, seed) for seed, regime in enumerate(regimes.split(), 4)]
        p, q = map(self.make, tensors)
        want, entropies = [], []
        for own, other in zip(*map(self.oracles, tensors), strict=True):
            log_q = dict(zip(map(key, other.parts), other.scores - other.log_z, strict=True))
            theirs = np.array([log_q.get(key(parts), -np.inf) for parts in own.parts])
            want.append(np.inf if np.isinf(theirs).any() else -own.p @ theirs)
            entropies.append(own.entropy)
        same(p.cross_entropy(q), want)
        same(p.kl(q), np.subtract(want, entropies))
        same(p.kl(p), np.zeros(BATCH))

    def test_kl_has_gradients_for_both(self):
        both = [t.requires_grad_() for seed in (0, 1) for t in self.tensors(seed=seed)]

        def divergences(*tensors):
            p, q = self.make(tensors[: len(self.shapes)]), self.make(tensors[len(self.shapes) :])
            return p.kl(q) + 2 * p.cross_entropy(q)

        assert torch.autograd.gradcheck(divergences, both, fast_mode=True, nondet_tol=1e-10)

    def test_ties_give_whole_structures(self):
        structure = self.make([torch.zeros_like(t) for t in self.tensors()])
        for members in (structure.argmax(), *structure.topk(2).structures[:1]):
            for b, member in enumerate(members):
                assert parts_of(member) in [parts for parts, _ in self.listed(b)]

    def test_samples_follow_the_distribution(self):
        tensors, k = self.tensors("forbidding", seed=2), 1500
        generator = torch.Generator(self.device).manual_seed(0)
        samples = self.make(tensors).sample(k, generator)
        assert len(samples) == k
        for b, oracle in enumerate(self.oracles(tensors)):
            distinct, counts = samples[:, b].unique(dim=0, return_counts=True)
            keys = [key(parts_of(member)) for member in distinct]
            seen = Counter(dict(zip(keys, counts.tolist(), strict=True)))
            assert set(seen) <= (set(map(key, oracle.parts)) or {key({})})
            for p, parts in zip(oracle.p, oracle.parts, strict=True):
                assert abs(seen[key(parts)] - k * p) <= 4.5 * math.sqrt(k * p * abs(1 - p)) + 3

    def test_relaxed_samples_are_structures_and_differentiable(self):
        tensors = [t.requires_grad_() for t in self.tensors("forbidding", seed=2)]

        def draw(*tensors, k=1, **options):
            generator = torch.Generator(self.device).manual_seed(0)
            return self.make(tensors).rsample(k, generator=generator, **options)

        with torch.no_grad():
            hard = draw(*tensors, k=400, hard=True)
            assert_close(hard.mean(0), self.make(tensors).marginals(), atol=0.12, rtol=0)
            assert_close(draw(*tensors, temperature=1e-8), draw(*tensors, hard=True))
        assert set(hard.unique().tolist()) == {0, 1}
        assert torch.autograd.gradcheck(draw, tensors, fast_mode=True, nondet_tol=1e-10)

    def test_gradients(self):
        tensors = [t.requires_grad_() for t in self.tensors()]
        best = self.make(tensors).argmax()
        options = {"fast_mode": True, "nondet_tol": 1e-10}
        for quantity in (
            lambda s: s.marginals(),
            lambda s: s.entropy(),
            lambda s: s.log_prob(best),
            lambda s: s.topk(1).scores,
        ):
            assert torch.autograd.gradcheck(
                lambda *t, f=quantity: f(self.make(t)), tensors, **options
            )
        assert torch.autograd.gradgradcheck(
            lambda *t: self.make(t).log_partition(), tensors, **options
        )

    @pytest.mark.parametrize("regime", ["forbidding", "hopeless"])
    def test_forbidding_never_gives_nan(self, regime):
        tensors = self.tensors(regime, seed=3)
        tensors[0][0] = -torch.inf
        structure = self.make([t.requires_grad_() for t in tensors])
        best, samples = structure.argmax(), structure.sample(2)
        assert structure.log_partition()[0] == structure.log_prob(best)[0] == -torch.inf
        assert (best[0] == -1).all() and (samples[:, 0] == -1).all()
        for value in (
            structure.log_prob(samples),
            structure.entropy(),
            structure.kl(self.make([t.flip(-1) for t in tensors])),
            structure.marginals().square(),
            structure.rsample(1, hard=True).square(),
        ):
            assert not value.isnan().any()
            gradients = torch.autograd.grad(value.sum(), tensors, retain_graph=True)
            assert all(gradient.isfinite().all() for gradient in gradients)

    @pytest.mark.parametrize("filler", [torch.nan, torch.inf, -torch.inf])
    def test_padding_changes_nothing(self, filler):
        clean, dirty = self.tensors(), self.tensors()
        for t in self.per_sentence:
            used = torch.zeros_like(dirty[t], dtype=torch.bool)
            terms = {term for b in range(BATCH) for _, terms in self.listed(b) for term in terms}
            for index in {index[: self.places(t)] for which, index in terms if which == t}:
                used[index] = True
            dirty[t][~used] = filler

        def results(tensors):
            structure = self.make([t.requires_grad_() for t in tensors])
            best = structure.argmax()
            value = structure.log_prob(best) + structure.entropy()
            value = value + structure.kl(self.make([t / 2 for t in tensors]))
            with torch.no_grad():
                tuned = structure.marginals(), structure.entropy()
            return best, value, *tuned, *torch.autograd.grad(value.sum(), tensors)

        assert_close(results(dirty), results(clean))

    def places(self, t):
        """How many of a tensor's axes say where in the batch, rather than which labels."""
        return len(self.shapes[t]) - 1

    def test_only_members_have_a_score(self):
        tensors = self.tensors()
        structure, rng = self.make(tensors), np.random.default_rng(0)
        altered = structure.sample(60, torch.Generator(self.device).manual_seed(0)).cpu()
        labels = structure.marginals().shape[-1]
        inside = [
            {p[: self.span_axes] for parts, _ in self.listed(b) for p in parts}
            for b in range(BATCH)
        ]
        for member, b in itertools.product(altered, range(BATCH)):
            for _ in range(rng.integers(3)):
                place = sorted(inside[b])[rng.integers(len(inside[b]))]
                place += tuple(rng.integers(n) for n in member[b][place].shape)
                member[b][place] = rng.choice([-1, rng.integers(labels)])
        have = structure.score(altered)
        for b, oracle in enumerate(self.oracles(tensors)):
            score_of = dict(zip(map(key, oracle.parts), oracle.scores, strict=True))
            same(have[:, b], [score_of.get(key(parts_of(m)), -np.inf) for m in altered[:, b]])
        assert have.isinf().any()

    span_axes = 2

    def test_leaves_the_callers_tensors_alone_and_runs_in_inference_mode(self):
        def results():
            structure = self.make(tensors := self.tensors())
            found = (
                structure.marginals(),
                structure.argmax(),
                structure.topk(2),
                structure.entropy(),
                structure.kl(self.make(self.tensors(seed=1))),
            )
            structure.sample(1), structure.rsample(1)
            assert not any(t.requires_grad for t in tensors)
            assert_close(tensors, self.tensors())
            return found

        with torch.inference_mode():
            have = results()
        assert_close(have, results())

    def test_strided_tensors(self):
        tensors = self.tensors()
        strided = self.make([torch.stack([t, t], -1)[..., 0] for t in tensors])
        assert_close(strided.marginals(), self.make(tensors).marginals())
        assert_close(strided.argmax(), self.make(tensors).argmax())

    @pytest.mark.parametrize("spoiler", [torch.nan, torch.inf])
    def test_nan_does_not_go_unnoticed(self, spoiler):
        clean = self.make(self.tensors())
        best = clean.argmax()
        for t in range(len(self.shapes)):
            tensors = self.tensors()
            tensors[t][(2, 0) if t in self.per_sentence else ...] = spoiler
            structure = self.make(tensors)
            for search in (
                structure.argmax,
                partial(structure.topk, 2),
                partial(structure.sample, 1),
            ):
                with pytest.raises(ValueError, match="NaN"):
                    search()
            for method, *arguments in [
                (structure.log_partition,),
                (structure.marginals,),
                (structure.entropy,),
                (structure.rsample, 1),
                (structure.log_prob, best),
                (structure.kl, clean),
                (clean.cross_entropy, structure),
            ]:
                try:
                    result = method(*arguments)
                except ValueError as error:
                    assert "NaN" in str(error)
                    continue
                result = result[0] if method == structure.rsample else result
                spoiled = result.reshape(BATCH, -1).isnan().any(1).tolist()
                assert spoiled[2], (t, method)
                assert sum(spoiled) == 1 or t not in self.per_sentence

    def quantities(self, *tensors):
        structure = self.make(tensors)
        best, other = structure.argmax(), self.make([t / 2 for t in tensors])
        values = structure.log_prob(best), structure.entropy(), structure.kl(other)
        return sum(values).sum() + structure.marginals().square().sum(), best

    def test_autocast_and_bfloat16_inputs_are_computed_in_float32(self):
        halves = [t.bfloat16().requires_grad_() for t in self.tensors()]
        with torch.autocast(self.device, torch.bfloat16):
            have = self.quantities(*halves)
            gradients = torch.autograd.grad(have[0], halves)
        singles = [t.detach().float().requires_grad_() for t in halves]
        assert_close(have, want := self.quantities(*singles))
        for gradient, single in zip(gradients, torch.autograd.grad(want[0], singles), strict=True):
            assert_close(gradient, single.bfloat16(), atol=0.05, rtol=0.02)

    def test_torch_func(self):
        tensors = [t.requires_grad_() for t in self.tensors()]
        value, best = self.quantities(*tensors)
        want = torch.autograd.grad(value, tensors), best
        gradient = torch.func.grad(self.quantities, tuple(range(len(tensors))), has_aux=True)
        assert_close(gradient(*tensors), want)
        if self.has_fixed_shapes:
            pairs = zip(self.tensors("forbidding"), tensors, strict=True)
            gradients, bests = torch.vmap(gradient)(*map(torch.stack, pairs))
            assert_close(([each[1] for each in gradients], bests[1]), want)

    has_fixed_shapes = True

    def test_bad_input_is_named(self):
        tensors = self.tensors()
        for lengths, message in [
            ((4, 0, 3, 2), r"lengths\[1\] is 0, but must be from 1 to 4"),
            ((4, 1, 5, 2), r"lengths\[2\] is 5"),
            ((4, 1), r"lengths has shape \(2,\), but must be \(batch=4\)"),
            (torch.ones(4), "lengths holds torch.float32"),
        ]:
            with pytest.raises(InputError, match=message):
                self.make(tensors, lengths)
        for t, tensor in enumerate(tensors):
            for wrong, message in [(tensor[None, None], "has shape"), (tensor.long(), "floating")]:
                with pytest.raises(InputError, match=message):
                    self.make([*tensors[:t], wrong, *tensors[t + 1 :]])
        structure = self.make(tensors)
        with pytest.raises(InputError, match="structures has shape"):
            structure.log_prob(structure.argmax()[:2])
        with pytest.raises(InputError, match=r"structures\[0, .*must be from -1 to"):
            structure.log_prob(structure.argmax() + 9)
        with pytest.raises(InputError, match="other must have the same lengths"):
            structure.kl(self.make(tensors, (4, 2, 3, 2)))
        with pytest.raises(InputError, match="other is a Tensor"):
            structure.cross_entropy(tensors[0])
        with pytest.raises(InputError, match="k is 0"):
            structure.topk(0)
        with pytest.raises(InputError, match="no backend 'jax'"):
            self.build(*tensors, lengths=LENGTHS, backend="jax")


def taggings(b, n, labels):
    for tags in itertools.product(range(labels), repeat=n):
        yield tags, {(t,): y for t, y in enumerate(tags)}, [(0, (b, *p)) for p in enumerate(tags)]


class TestLinearChain(Suite):
    shapes = ((BATCH, N, 3), (3, 3), (3,), (3,))

    def build(self, emissions, transitions, start, end, **options):
        return dp.LinearChain(emissions, transitions, start=start, end=end, **options)

    @staticmethod
    def members(b, n):
        for tags, parts, terms in taggings(b, n, 3):
            steps = [(1, pair) for pair in itertools.pairwise(tags)]
            yield parts, [*terms, *steps, (2, tags[:1]), (3, tags[-1:])]


class TestLinearChainByPosition(Suite):
    shapes = ((BATCH, N, 2), (BATCH, N - 1, 2, 2))
    per_sentence = (0, 1)
    build = staticmethod(dp.LinearChain)

    def places(self, t):
        return 2

    @staticmethod
    def members(b, n):
        for tags, parts, terms in taggings(b, n, 2):
            yield parts, terms + [(1, (b, t, tags[t], tags[t + 1])) for t in range(n - 1)]


class TestTagAutomaton(Suite):
    # State 3 has no way out, state 4 no way in, and state 1 is entered by several tags.
    next_state = ((1, 0, 2), (1, -1, 3), (0, 1, 1), (-1, -1, -1), (0, 1, 2))
    shapes = ((BATCH, N, 3), (5, 3), (5,))

    def build(self, emissions, weights, final, **options):
        return dp.TagAutomaton(
            emissions, np.array(self.next_state), weights, final=final, **options
        )

    @classmethod
    def members(cls, b, n):
        for tags, parts, terms in taggings(b, n, 3):
            state = 0
            for tag in tags:
                terms.append((1, (state, tag)))
                if (state := cls.next_state[state][tag]) < 0:
                    break
            else:
                yield parts, [*terms, (2, (state,))]


def segmentations(start, n):
    if start == n:
        yield []
    for width, label in itertools.product(range(min(3, n - start)), range(2)):
        for rest in segmentations(start + width + 1, n):
            yield [(start, width, label), *rest]


class TestSemiMarkovChain(Suite):
    shapes = ((BATCH, N, 3, 2), (2, 2))
    build = staticmethod(dp.SemiMarkovChain)

    @staticmethod
    def step(b, segment, following):
        return segment[2], following[2]

    @classmethod
    def members(cls, b, n):
        for segments in segmentations(0, n):
            steps = [(1, cls.step(b, *pair)) for pair in itertools.pairwise(segments)]
            yield {s[:2]: s[2] for s in segments}, [(0, (b, *s)) for s in segments] + steps


class TestSemiMarkovChainBySegment(TestSemiMarkovChain):
    shapes = ((BATCH, N, 3, 2), (BATCH, N, 3, 2, 2))
    per_sentence = (0, 1)

    def places(self, t):
        return 3

    @staticmethod
    def step(b, segment, following):
        return b, *segment, following[2]


def bracketings(i, j):
    """Every binary tree over words[i:j], as its (start, split, end) with no split for a word."""
    if j == i + 1:
        yield [(i, None, j)]
    for k in range(i + 1, j):
        for left, right in itertools.product(bracketings(i, k), bracketings(k, j)):
            yield [(i, k, j), *left, *right]


class TestSpanTree(Suite):
    shapes = ((BATCH, N, N + 1, 2),)
    build = staticmethod(dp.SpanTree)

    @staticmethod
    def members(b, n):
        for tree in bracketings(0, n):
            for labels in itertools.product(range(2), repeat=len(tree)):
                parts = {(i, j): a for (i, _, j), a in zip(tree, labels, strict=True)}
                yield parts, [(0, (b, *span, a)) for span, a in parts.items()]


class TestDensePCFG(Suite):
    shapes = ((BATCH, N, 2), (2, 2, 2), (2,), (BATCH, N, N + 1, 2))
    per_sentence = (0, 3)

    def build(self, terminals, rules, roots, spans, **options):
        return dp.DensePCFG(terminals, rules, roots, spans=spans, **options)

    @classmethod
    def members(cls, b, n):
        *own, parents, symbols, _ = cls.shapes[1]
        own = (b,) * len(own)
        for tree in bracketings(0, n):
            choices = [range(parents if k else symbols) for _, k, _ in tree]
            for labels in itertools.product(*choices):
                at = {(i, j): a for (i, _, j), a in zip(tree, labels, strict=True)}
                terms = [(2, (*own, at[0, n]))] + [(3, (b, *span, a)) for span, a in at.items()]
                for i, k, j in tree:
                    if k:
                        terms.append((1, (*own, at[i, j], at[i, k], at[k, j])))
                    else:
                        terms.append((0, (b, i, at[i, j])))
                yield at, terms


class TestDensePCFGBySentence(TestDensePCFG):
    shapes = ((BATCH, N, 3), (BATCH, 1, 3, 3), (BATCH, 3), (BATCH, N, N + 1, 3))


class TestSparsePCFG(Suite):
    binary = ((0, 1, 2), (1, 3, 3), (0, 3, 1), (1, 1, 3), (2, 3, 3))
    unary = ((0, 1), (1, 2), (0, 2))
    shapes = ((BATCH, N, 4), (5,), (3,))
    has_fixed_shapes = False

    def build(self, terminals, binary_logp, unary_logp, **options):
        binary, unary = np.array(self.binary), np.array(self.unary)
        return dp.SparsePCFG(terminals, binary, binary_logp, unary, unary_logp, 0, **options)

    def counted(self, place):
        return place[:2]

    @classmethod
    def members(cls, b, n):
        def derive(symbol, i, j):
            if j == i + 1:
                yield {(i, j, 0): symbol}, [(0, (b, i, symbol))]
            for rule, (parent, child) in enumerate(cls.unary):
                for parts, terms in derive(child, i, j) if parent == symbol else ():
                    depth = sum(place[:2] == (i, j) for place in parts)
                    yield {**parts, (i, j, depth): symbol}, [*terms, (2, (rule,))]
            for (rule, (parent, left, right)), k in itertools.product(
                enumerate(cls.binary), range(i + 1, j)
            ):
                if parent == symbol:
                    for x, y in itertools.product(derive(left, i, k), derive(right, k, j)):
                        yield {**x[0], **y[0], (i, j, 0): symbol}, [*x[1], *y[1], (1, (rule,))]

        return derive(0, 0, n)

    def test_unary_cycles_are_summed_to_the_limit(self):
        """One word, and 0 -> 1 -> 0 with weight 1/4: the number of laps is geometric."""
        terminals = torch.tensor([[[0, -torch.inf]]], dtype=torch.float64, device=self.device)
        cycle, half = np.array([[0, 1], [1, 0]]), np.log([0.5, 0.5])
        none = np.empty((0, 3), int), np.empty(0)
        pcfg = dp.SparsePCFG(terminals, *none, cycle, half, 0, backend=self.backend)
        same(pcfg.log_partition(), [np.log(4 / 3)])
        same(pcfg.marginals()[0, 0, 1], [4 / 3, 1 / 3])
        same(pcfg.entropy(), [np.log(4 / 3) + np.log(4) / 3])
        scores, chains = pcfg.topk(3)
        same(scores[:, 0], np.log([1, 1 / 4, 1 / 16]))
        assert chains[2, 0, 0, 1].tolist() == [0, 1, 0, 1, 0]
        with pytest.raises(ValueError, match="cycles of unary rules"):
            dp.SparsePCFG(terminals, *none, cycle, -half, 0, backend=self.backend).log_partition()

    def test_bad_rules_are_named(self):
        terminals, binary_logp, unary_logp = self.tensors()
        for rules, message in [
            ([(0, 1), (1, 2), (0, 1)], r"unary lists the rule \[0, 1\] twice"),
            ([(0, 1), (1, 4), (0, 2)], r"unary\[1, 1\] is 4, but must be from 0 to 3"),
        ]:
            with pytest.raises(InputError, match=message):
                dp.SparsePCFG(terminals, self.binary, binary_logp, rules, unary_logp, 0)
