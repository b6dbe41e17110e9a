"""The Triton kernels against the reference. test_triton.py runs this file in a process of its own.

Triton reads TRITON_INTERPRET when it is imported. With it set, kernels run on the CPU, and each
launch is written to the file that PARSEGYM_LAUNCHES names, to be compiled for a GPU afterwards.
"""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import torch
from random_grammars import random_pcfg, random_sentences
from torch.testing import assert_close

from parsegym import InputError, Parser, dp
from parsegym.agents import Priority
from parsegym.dp import self_check
from parsegym.dp.structure import check_kernels
from parsegym.grammar import Grammar

IS_INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
DEVICE = "cpu:0" if IS_INTERPRETED else "cuda"
pytestmark = pytest.mark.filterwarnings(
    "ignore::RuntimeWarning", "ignore::DeprecationWarning", "error:The Triton kernels"
)
# The interpreter is slow, and meets float32 in the self-checks.
REGIMES = [(300, 0.2, torch.float64), (1, 0, torch.float32)][: 1 if IS_INTERPRETED else 2]
regimes = pytest.mark.parametrize(("deviation", "forbidden", "dtype"), REGIMES)
on_a_gpu = pytest.mark.skipif(IS_INTERPRETED, reason="needs a GPU")


@pytest.fixture(scope="module", autouse=True)
def _record_launches():
    if not IS_INTERPRETED:
        yield
        return
    from triton.runtime.interpreter import InterpretedFunction
    from triton.runtime.jit import mangle_type

    launches, run = set(), InterpretedFunction.run

    def recorded(kernel, *arguments, **keywords):
        given = dict(zip(kernel.arg_names, arguments, strict=False)) | keywords
        fixed = {n for n, kind in kernel.fn.__annotations__.items() if "constexpr" in str(kind)}
        types = {n: "constexpr" if n in fixed else mangle_type(given[n]) for n in kernel.arg_names}
        constants = {name: given[name] for name in sorted(fixed)}
        launches.add(json.dumps([kernel.fn.__module__, kernel.fn.__name__, types, constants]))
        return run(kernel, *arguments, **keywords)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(InterpretedFunction, "run", recorded)
        yield
    Path(os.environ["PARSEGYM_LAUNCHES"]).write_text("\n".join(sorted(launches)))


def scores(deviation, forbidden, dtype, *shapes):
    rng = np.random.default_rng(0)
    arrays = [
        np.where(rng.random(s) < forbidden, -np.inf, rng.normal(0, deviation, s)) for s in shapes
    ]
    return [torch.tensor(array, dtype=dtype, device=DEVICE, requires_grad=True) for array in arrays]


def assert_like_the_reference(make, tensors):
    results = []
    for structure in (make("triton"), make("reference")):
        log_z = structure.log_partition()
        upstream = torch.arange(1, len(log_z) + 1).to(log_z)
        gradients = torch.autograd.grad(log_z, tensors, upstream)
        with torch.no_grad():
            results.append(
                (log_z, gradients, structure.marginals(), structure.score(structure.argmax()))
            )
    tolerance = 1e-3 if tensors[0].dtype == torch.float32 else 1e-7
    assert results[1][0].isfinite().any()
    assert_close(*results, atol=tolerance, rtol=tolerance)


@regimes
@pytest.mark.parametrize("labels", [3, 150])
def test_chains(deviation, forbidden, dtype, labels):
    tensors = scores(deviation, forbidden, dtype, (3, 5, labels), (labels, labels))
    assert_like_the_reference(lambda b: dp.LinearChain(*tensors, [5, 1, 3], backend=b), tensors)


@regimes
def test_a_chains_best_and_samples(deviation, forbidden, dtype, labels=17):
    tensors = scores(deviation, forbidden, dtype, (2, 3, labels), (labels, labels))
    have, want = (dp.LinearChain(*tensors, [3, 2], backend=b) for b in ("triton", "reference"))
    assert_close(have.topk(3), want.topk(3))
    seen = torch.nn.functional.one_hot(have.sample(2000) + 1, labels + 1)[..., 1:]
    assert_close(seen.to(dtype).mean(0), want.marginals(), atol=0.06, rtol=0)


@regimes
@pytest.mark.parametrize(("widths", "labels"), [(2, 70), (10, 3)])
def test_semi_markov_chains(deviation, forbidden, dtype, widths, labels):
    n = widths + 1
    tensors = scores(deviation, forbidden, dtype, (2, n, widths, labels), (labels, labels))
    assert_like_the_reference(lambda b: dp.SemiMarkovChain(*tensors, [n, 1], backend=b), tensors)


@regimes
@pytest.mark.parametrize(("n", "each", "parents", "symbols"), [(6, (), 2, 3), (3, (2,), 2, 35)])
def test_dense_grammars(deviation, forbidden, dtype, n, each, parents, symbols):
    shapes = (2, n, symbols), (*each, parents, symbols, symbols), (*each, symbols)
    *given, spans = tensors = scores(
        deviation, forbidden / 2, dtype, *shapes, (2, n, n + 1, symbols)
    )
    assert_like_the_reference(
        lambda b: dp.DensePCFG(*given, [n, 1], spans=spans, backend=b), tensors
    )


@on_a_gpu
@regimes
@pytest.mark.parametrize(
    ("kind", "shapes"),
    [
        (dp.LinearChain, [(40, 60, 17), (17, 17)]),
        (dp.LinearChain, [(8, 20, 50), (50, 50)]),
        (dp.LinearChain, [(8, 20, 400), (400, 400)]),
        (dp.LinearChain, [(3, 6, 1100), (1100, 1100)]),
        (dp.LinearChain, [(3, 6, 1), (1, 1)]),
        (dp.SemiMarkovChain, [(32, 30, 6, 17), (17, 17)]),
        (dp.SpanTree, [(4, 80, 81, 70)]),
        (dp.DensePCFG, [(4, 14, 90), (4, 30, 90, 90), (90,)]),
        (dp.DensePCFG, [(5, 20, 40), (40, 40, 40), (40,)]),
        (dp.DensePCFG, [(2, 1, 4), (1, 4, 4), (4,)]),
    ],
)
def test_real_sizes_and_that_results_repeat(deviation, forbidden, dtype, kind, shapes):
    tensors, (batch, n) = scores(deviation, forbidden / 4, dtype, *shapes), shapes[0][:2]
    lengths = torch.linspace(n, 1, batch).long()
    assert_like_the_reference(lambda b: kind(*tensors, lengths, backend=b), tensors)
    first, *others = (
        torch.autograd.grad(
            kind(*tensors, lengths, backend="triton").log_partition().sum(), tensors
        )
        for _ in range(20)
    )
    assert_close(others, [first] * len(others), atol=0, rtol=0)


KINDS = [dp.LinearChain, dp.SemiMarkovChain, dp.SpanTree, dp.DensePCFG, dp.SparsePCFG]


def passes_self_check(kind):
    self_check.passes.cache_clear()
    with torch.inference_mode():
        arguments = kind.__name__, torch.device(DEVICE), kind, torch.float32
        is_sound = self_check.passes(check_kernels, *arguments)
    self_check.passes.cache_clear()
    return is_sound


@pytest.mark.parametrize("kind", KINDS[:3] if IS_INTERPRETED else KINDS)
def test_the_self_check_passes_and_draws_no_random_numbers(kind):
    state = torch.get_rng_state()
    assert passes_self_check(kind)
    assert torch.equal(torch.get_rng_state(), state)


def test_the_self_check_notices_a_wrong_gradient(monkeypatch):
    from parsegym.dp.chain.triton import _Sums

    backward = _Sums.backward
    monkeypatch.setattr(_Sums, "backward", lambda sums, up, needed: backward(sums, 2 * up, needed))
    with pytest.warns(RuntimeWarning, match="LinearChain failed their self-check"):
        assert not passes_self_check(dp.LinearChain)


@on_a_gpu
def test_a_failed_kernel_gives_way_to_the_reference(monkeypatch):
    tensors = scores(1, 0, torch.float32, (2, 4, 3), (3, 3))
    self_check.passes.cache_clear()
    monkeypatch.setattr("parsegym.dp.chain.triton.launch", lambda *_, **__: 1 / 0)
    with pytest.warns(RuntimeWarning, match="LinearChain failed .* ZeroDivisionError"):
        have = dp.LinearChain(*tensors).log_partition()
    self_check.passes.cache_clear()
    assert_close(have, dp.LinearChain(*tensors, backend="reference").log_partition())


def test_failed_bounds_give_way_to_the_cpu(monkeypatch):
    grammar, sentences = Grammar.from_nltk(random_pcfg(1)), random_sentences(1, count=4, longest=4)
    self_check.passes.cache_clear()
    monkeypatch.setattr("parsegym.dp.sparse.triton.DeviceGrammar._apply", lambda *_: 1 / 0)
    with pytest.warns(RuntimeWarning, match="bounds failed their self-check"):
        have, want = (
            Parser(grammar, search="astar", bounds="projected", device=device).analyse(sentences)
            for device in (DEVICE, "cpu")
        )
    self_check.passes.cache_clear()
    assert [each.logprob for each in have] == [each.logprob for each in want]


@on_a_gpu
@pytest.mark.parametrize("kind", KINDS[:4])
@pytest.mark.parametrize("spoiler", [torch.nan, torch.inf])
def test_nan_does_not_go_unnoticed(kind, spoiler):
    def draw(*shape):
        drawn = torch.randn(shape, device=DEVICE)
        if shape[0] == 2:
            drawn[1, 1, ..., 0] = spoiler
        return drawn

    spoiled = kind._example(draw, "triton")
    assert spoiled.log_partition().isnan().tolist() == [False, True]
    assert spoiled.marginals().flatten(1).isnan().any(1).tolist() == [False, True]
    with pytest.raises(InputError, match="sentence 1 hold NaN"):
        spoiled.argmax()


@regimes
@pytest.mark.parametrize("n", [5, 19])
def test_span_trees(deviation, forbidden, dtype, n):
    tensors = scores(deviation, forbidden, dtype, (3, n, n + 1, 5))
    assert_like_the_reference(lambda b: dp.SpanTree(*tensors, [n, 1, 3], backend=b), tensors)


@regimes
def test_grammars(deviation, forbidden, dtype):
    grammar = Grammar.from_nltk(random_pcfg(1))
    shapes = (3, 4, len(grammar.symbols)), (len(grammar.binary),)
    terminals, binary = scores(deviation, forbidden / 2, dtype, *shapes)
    unary = torch.tensor(grammar.unary_logp, dtype=dtype, device=DEVICE, requires_grad=True)
    rules = grammar.binary, binary, grammar.unary, unary, grammar.start
    assert_like_the_reference(
        lambda b: dp.SparsePCFG(terminals, *rules, [4, 1, 3], backend=b), [terminals, binary, unary]
    )


@pytest.mark.parametrize(
    ("search", "options"),
    [("astar", {"bounds": "projected"}), ("hastar", {}), ("max-rule", {}), ("learned", {})],
)
def test_the_parser_takes_its_bounds_from_the_device(search, options):
    grammar, sentences = Grammar.from_nltk(random_pcfg(1)), random_sentences(1, count=4, longest=4)
    priority = Priority({"inside": 1.0, "bound": 1.0}, bounds="posterior")
    have, want = (
        Parser(grammar, priority, search, device=device, **options).analyse(sentences)
        for device in (DEVICE, "cpu")
    )
    assert any(each.status == "ok" for each in want)
    assert [each.logprob for each in have] == pytest.approx([each.logprob for each in want])
