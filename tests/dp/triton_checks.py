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

from parsegym import Parser, dp
from parsegym.agents import Priority
from parsegym.grammar import Grammar

IS_INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
DEVICE = "cpu:0" if IS_INTERPRETED else "cuda"
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::DeprecationWarning")
regimes = pytest.mark.parametrize(
    ("deviation", "forbidden", "dtype"), [(1, 0, torch.float32), (300, 0.2, torch.float64)]
)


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
@pytest.mark.parametrize("labels", [3, 17, 150])
def test_chains(deviation, forbidden, dtype, labels):
    tensors = scores(deviation, forbidden, dtype, (3, 5, labels), (labels, labels))
    assert_like_the_reference(lambda b: dp.LinearChain(*tensors, [5, 1, 3], backend=b), tensors)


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
