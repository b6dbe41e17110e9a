import os
import platform
import subprocess
import sys

import numpy as np
import pytest
from numba import njit

from parsegym.core.simd import int8


def operands(weights, activations):
    values, _ = int8.quantize(weights.astype(np.float32))
    x = int8.QuantizedRows(activations.astype(np.uint8), np.ones(len(activations), np.float32))
    want = (activations.astype(np.int64) - int8.ZERO_POINT) @ values
    return x, int8.QuantizedMatrix.of(values, 1), want


@pytest.mark.parametrize("instruction_set", int8.INSTRUCTION_SETS)
def test_every_instruction_set_gives_the_exact_integers(instruction_set):
    rng, tile = np.random.default_rng(0), int8.tile(3, instruction_set, 2)
    # Columns of one sign, under the largest activations, are what would saturate.
    weights = rng.normal(size=(80, 32))
    weights[:, :4], weights[:, 4:8] = [1, -1, 3, 0], abs(weights[:, 4:8]) * [1, -1, 1, -1]
    weights[::2, 8], weights[1::2, 8] = 5, -5
    activations = np.vstack([np.full(80, 127), [127, 1] * 40, rng.integers(1, 128, 80)])
    x, matrix, want = operands(weights, activations)
    have = np.empty((3, 32), np.float32)
    njit(lambda x, matrix, out: tile(x, 0, matrix, 0, out))(x, matrix, have)
    assert have.tolist() == want.tolist()


@pytest.mark.parametrize("rows", [0, 1, 2, 9, 48, 101])
@pytest.mark.parametrize(("inputs", "columns"), [(16, 5), (112, 48)])
def test_product_writes_its_rows_alone(rows, inputs, columns):
    rng = np.random.default_rng(0)
    x, matrix, want = operands(
        rng.normal(size=(inputs, columns)), rng.integers(1, 128, (102, inputs))
    )
    have = np.full((102, len(matrix.bias)), 0.5, np.float32)
    int8.multiply(x, rows, matrix, have)
    assert have[:rows, :columns].tolist() == want[:rows].tolist()
    assert (have[rows:] == 0.5).all()


def test_product_is_near_that_of_the_floats_whatever_a_row_or_column_s_size():
    rng = np.random.default_rng(0)
    rows, columns = np.logspace(-3, 3, 9)[:, None], np.logspace(-2, 2, 32)
    floats = (rng.normal(size=(9, 256)) * rows).astype(np.float32)
    weights = (rng.normal(size=(256, 32)) * columns).astype(np.float32)
    x, have, bias = int8.QuantizedRows.empty(9, 256), np.empty((9, 32), np.float32), columns
    for row in range(9):
        int8.quantize_row(floats[row], x, row)
    values, scale = int8.quantize(weights)
    int8.multiply(x, 9, int8.QuantizedMatrix.of(values, scale[0], bias), have)
    assert abs((have - floats @ weights - bias) / (16 * rows * columns)).max() < 0.08
    assert not int8.can_overflow(values)
    assert int8.can_overflow(np.full((16, 1), -33, np.int8))


EMIT = """
import numpy as np
from numba import njit, typeof
from parsegym.core.simd import int8
matrix = int8.QuantizedMatrix.of(np.ones((16, 16), np.int8), 1)
arguments = int8.QuantizedRows.empty(1, 16), 1, matrix, np.empty((1, 16), np.float32)
uncached = njit(tuple(map(typeof, arguments)))(int8.multiply.py_func)
print(*uncached.inspect_asm().values())
"""


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="compiles for x86")
@pytest.mark.parametrize(
    ("processor", "features", "register"),
    [("cascadelake", "+avx512f,+avx512vnni", "zmm"), ("alderlake", "+avx2,+avxvnni", "ymm")],
)
def test_a_processor_with_vnni_gets_its_instruction(processor, features, register):
    target = os.environ | {"NUMBA_CPU_NAME": processor, "NUMBA_CPU_FEATURES": features}
    code = subprocess.check_output([sys.executable, "-c", EMIT], env=target, text=True)
    assert any("vpdpbusd" in line and register in line for line in code.splitlines())
    assert "vpmaddubsw" not in code
