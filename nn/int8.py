"""Linear layers that multiply in 8 bits, for reading much text with a frozen encoder on a CPU."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from ..core.kernels import kernel, vector_kernel
from ..core.simd.int8 import QuantizedMatrix, QuantizedRows, multiply, quantize, quantize_row
from ..core.simd.matmul import LANES
from ..core.simd.vectors import aligned_empty


@vector_kernel
def _standardize(x: np.ndarray, mean: np.ndarray, gain: np.ndarray, out: np.ndarray) -> None:
    for k in range(len(x)):
        out[k] = (x[k] - mean[k]) * gain[k]


@kernel
def _quantize(
    x: np.ndarray, mean: np.ndarray, gain: np.ndarray, row: np.ndarray, out: QuantizedRows
) -> None:
    for k in range(len(x)):
        _standardize(x[k], mean, gain, row)
        quantize_row(row, out, k)


class Int8Linear(nn.Module):
    """Stands in for `linear` on inputs like `sample`, and has no gradient.

    A few of a transformer's channels are far larger than the rest, and would take all of a row's
    levels. So each is centred, and half its spread moves into the weights (Xiao et al. 2023).
    """

    def __init__(self, linear: nn.Linear, sample: Tensor) -> None:
        super().__init__()
        sample, weights = sample.flatten(0, -2), linear.weight.detach().T
        mean = sample.median(0).values
        spread = (sample - mean).square().mean(0).sqrt()
        gain = (weights.norm(dim=1) / (spread + 0.1 * spread.mean())).sqrt()
        bias = mean @ weights + (0 if linear.bias is None else linear.bias.detach())
        values, scale = quantize((weights / gain[:, None]).contiguous().numpy())
        self._matrix = QuantizedMatrix.of(values, scale[0], bias.numpy())
        self._mean, self._gain = mean.numpy(), gain.numpy()

    def forward(self, x: Tensor) -> Tensor:
        inputs = x.flatten(0, -2).contiguous().numpy()
        rows = QuantizedRows.empty(*inputs.shape)
        out = aligned_empty(len(inputs), len(self._matrix.bias))
        _quantize(inputs, self._mean, self._gain, np.empty_like(self._mean), rows)
        multiply(rows, len(inputs), self._matrix, out)
        return torch.from_numpy(out).view(*x.shape[:-1], -1)


@torch.no_grad()
def quantize_linears(model: nn.Module, run: Callable[[], object]) -> None:
    """Replace the model's linear layers in place. `run` calls it on typical input."""
    samples: dict[nn.Module, list[Tensor]] = {}

    def keep(module: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        samples.setdefault(module, []).append(inputs[0].flatten(0, -2))

    hooks = [
        module.register_forward_pre_hook(keep)
        for module in model.modules()
        if type(module) is nn.Linear
        and not module.in_features % LANES | module.out_features % LANES
    ]
    run()
    for hook in hooks:
        hook.remove()
    for name, module in list(model.named_modules()):
        if isinstance(module, nn.Linear) and module in samples:
            model.set_submodule(name, Int8Linear(module, torch.cat(samples[module])))
