"""The tuned CPU path of a chain over slots, which has its own transitions at every step."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ...core.kernels import vector_kernel
from ..arrays import as_array
from ..rescaling import fast_log, floored_exp, normalize, shift_for
from ..structure import Structure
from ..tuned import Backward

# In float32, smaller shares would become denormal numbers, which slow products a hundredfold.
_NEGLIGIBLE = {np.dtype(np.float32): 1e-18, np.dtype(np.float64): 0.0}


def forward(chain: Structure, emissions: Tensor, transitions: Tensor) -> tuple[Tensor, Backward]:
    dtype = np.float64 if emissions.dtype == torch.float64 else np.float32
    scores, steps = as_array(emissions, dtype), as_array(transitions, dtype)
    lengths, least = as_array(chain.lengths), _NEGLIGIBLE[scores.dtype]
    batch, n, slots = scores.shape
    shares, last, log_z = np.empty_like(steps), np.empty((batch, slots)), np.empty(batch)
    _forward(scores, steps, lengths, least, np.empty((3, slots)), shares, last, log_z)

    tops = scores.max(axis=2)
    tops[:, 1:] = np.maximum(tops[:, 1:], steps.max(axis=(2, 3)))
    invalid = (~(tops < np.inf) & (np.arange(n) < lengths[:, None])).any(axis=1)
    log_z[invalid] = np.nan

    def backward(upstream: Tensor, needed: Sequence[bool]) -> tuple[Tensor, Tensor]:
        marginals, flows = np.zeros_like(scores), np.zeros_like(steps)
        weights = as_array(upstream, np.float64)
        _backward(shares, last, lengths, weights, least, marginals, flows)
        marginals[invalid], flows[invalid] = np.nan, np.nan
        return torch.from_numpy(marginals), torch.from_numpy(flows)

    return torch.from_numpy(log_z), backward


@vector_kernel
def _forward(
    scores: np.ndarray,
    steps: np.ndarray,
    lengths: np.ndarray,
    least: float,
    work: np.ndarray,
    shares: np.ndarray,
    last: np.ndarray,
    log_z: np.ndarray,
) -> None:
    """Leaves p(slot before | slot after) in `shares`, and the last slot's marginals in `last`."""
    slots, alpha, shift, total = scores.shape[2], work[0], work[1], work[2]
    for b in range(len(scores)):
        for j in range(slots):
            alpha[j] = scores[b, 0, j]
        for t in range(1, lengths[b]):
            step, share = steps[b, t - 1], shares[b, t - 1]
            for j in range(slots):
                shift[j], total[j] = -np.inf, 0.0
            for i in range(slots):
                before, row = alpha[i], step[i]
                for j in range(slots):
                    shift[j] = max(shift[j], before + row[j])
            for j in range(slots):
                shift[j] = shift_for(shift[j])
            for i in range(slots):
                before, row, out = alpha[i], step[i], share[i]
                for j in range(slots):
                    term = floored_exp(before + row[j] - shift[j])
                    total[j] += term
                    out[j] = term if term > least else 0.0
            for j in range(slots):
                alpha[j] = scores[b, t, j] + shift[j] + fast_log(total[j])
                total[j] = 1 / max(total[j], 1.0)
            for i in range(slots):
                out = share[i]
                for j in range(slots):
                    out[j] *= total[j]
        log_z[b] = normalize(alpha, last[b], 1.0)


@vector_kernel
def _backward(
    shares: np.ndarray,
    last: np.ndarray,
    lengths: np.ndarray,
    weights: np.ndarray,
    least: float,
    marginals: np.ndarray,
    flows: np.ndarray,
) -> None:
    slots = last.shape[1]
    for b in range(len(last)):
        for j in range(slots):
            marginals[b, lengths[b] - 1, j] = weights[b] * last[b, j] * (last[b, j] > least)
        smallest = least * abs(weights[b])
        for t in range(lengths[b] - 2, -1, -1):
            later = marginals[b, t + 1]
            for i in range(slots):
                share, out, total = shares[b, t, i], flows[b, t, i], 0.0
                for j in range(slots):
                    flow = np.float64(share[j]) * later[j]
                    flow = flow if abs(flow) > smallest else 0.0
                    out[j] = flow
                    total += flow
                marginals[b, t, i] = total
