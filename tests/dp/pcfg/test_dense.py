"""The tuned path on sentences longer than can be enumerated, against the reference."""

import pytest
import torch
from torch.testing import assert_close

from parsegym import dp
from parsegym.dp.pcfg import dense_cpu


@pytest.mark.parametrize("each", [(), (3,)])
@pytest.mark.parametrize(("deviation", "gives_way"), [(1, False), (8, False), (300, True)])
def test_matches_the_reference(each, deviation, gives_way, monkeypatch):
    generator = torch.Generator().manual_seed(0)
    shapes = (3, 9, 7), (*each, 4, 7, 7), (*each, 7), (3, 9, 10, 7)
    drawn = [torch.randn(shape, generator=generator, dtype=torch.float64) for shape in shapes]
    tensors = [(deviation * t).masked_fill(t < -1, -torch.inf).requires_grad_() for t in drawn]
    monkeypatch.setattr(dense_cpu, "_GROUP_ELEMENTS", 2 * 9 * 4 * 7)
    results, calls, untuned = [], [], dp.DensePCFG._untuned_forward
    monkeypatch.setattr(dp.DensePCFG, "_untuned_forward", lambda *a: calls.append(1) or untuned(*a))
    for backend in ("auto", "reference"):
        pcfg = dp.DensePCFG(*tensors[:3], [9, 1, 6], spans=tensors[3], backend=backend)
        log_z = pcfg.log_partition()
        gradients = torch.autograd.grad(log_z, tensors, log_z.new_tensor([1, 2, -3]))
        results.append((log_z, gradients, pcfg.argmax()))
    assert_close(*results, atol=1e-9, rtol=1e-9)
    assert log_z.isfinite().all() and bool(calls) == gives_way
