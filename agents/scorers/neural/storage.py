"""The built-in network's weights in 8 bits."""

from collections.abc import Mapping

import numpy as np

from ....core.saving import require
from ....core.simd.int8 import can_overflow, quantize
from .compiled import check_shapes

SCALE = ".scale"  # an array of integers has its scales under its name and this
EMBEDDING = "encoder.embedding"
_MATRICES = ("inputs", "recurrent", "sides", "tagger")

Arrays = Mapping[str, np.ndarray]


def _matrices(arrays: Arrays) -> list[str]:
    return [name for name in arrays if name.endswith(_MATRICES)]


def is_quantized(arrays: Arrays) -> bool:
    return "sides" + SCALE in arrays


def quantize_embedding(weights: Arrays) -> dict[str, np.ndarray]:
    table = weights[EMBEDDING]
    scale = (np.abs(table).max(axis=1, keepdims=True) / 127 + 1e-6).astype(np.float16)
    values = np.round(table / scale).clip(-127, 127).astype(np.int8)
    return {EMBEDDING: values, EMBEDDING + SCALE: scale}


def quantize_network(weights: Arrays) -> dict[str, np.ndarray]:
    arrays = {**weights, **quantize_embedding(weights)}
    for name in _matrices(weights):
        arrays[name], arrays[name + SCALE] = quantize(weights[name])
    return arrays


def check_quantized(arrays: Arrays, rows: int, phrases: int, labels: int) -> int:
    """As `check_shapes`."""
    integers = [EMBEDDING, *_matrices(arrays)]
    layers = check_shapes(arrays, rows, phrases, labels, integers)
    for name in integers:
        values, scale = arrays[name], arrays[name + SCALE]
        shape = (rows, 1) if name == EMBEDDING else (*values.shape[:-2], 1, values.shape[-1])
        is_sound = scale.shape == shape and np.isfinite(scale).all()
        require(is_sound, f"{name}{SCALE} must be finite, with shape {shape}")
        require(name == EMBEDDING or not can_overflow(values), f"{name} has sums out of range")
    return layers
