"""Matrix products in 8-bit integers: with VNNI, AVX-512, AVX2 or portable vector code.

Activations have seven bits and a scale for each row, so a row's result does not depend on the
other rows. Weights have a scale for each column. AVX2 multiplies into 16-bit sums that saturate,
so that scale keeps any such sum in range, and every instruction set gives the same integers.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..kernels import kernel, vector_kernel
from ..numba_compat import IS_INTERPRETED, cgutils, cpu_features
from .matmul import LANES, padded
from .vectors import aligned_empty

ZERO_POINT, LEVELS = 64, 63  # an activation is stored as ZERO_POINT ± LEVELS
_QUAD = 4  # consecutive inputs, which one 32-bit lane multiplies at once
_DEPTH = 4  # quads that are added in 16 bits before they are widened
_GROUP = _QUAD * _DEPTH
_MAX_SUM = (2**15 - 1) // (ZERO_POINT + LEVELS)
_ROW_BLOCK = 48

_FEATURES = {"avx512-vnni": "+avx512vnni", "avx-vnni": "+avxvnni"}
_FEATURES |= {"avx512": "+avx512bw", "avx2": "+avx2"}
_MULTIPLY_ADDS = {  # by the lanes of a register
    8: ("avx2.pmadd.ub.sw", "avx2.pmadd.wd"),
    16: ("avx512.pmaddubs.w.512", "avx512.pmaddw.d.512"),
}
# Those that this processor has, best first.
INSTRUCTION_SETS = (
    *(name for name, feature in _FEATURES.items() if feature in cpu_features().split(",")),
    "portable",
)


def _largest_sum(weights: np.ndarray) -> np.ndarray:
    """For each column, how far from 0 the weights of one sign that share a 16-bit sum can get."""
    *stack, inputs, columns = weights.shape
    groups = weights.reshape(*stack, inputs // _GROUP, _DEPTH, 2, 2, columns)
    kind = np.result_type(weights, np.int16)
    above = np.maximum(groups, 0).sum((-4, -2), dtype=kind)
    below = np.minimum(groups, 0).sum((-4, -2), dtype=kind)
    return np.maximum(above, -below).max((-3, -2))[..., None, :]


def quantize(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(..., inputs, columns) as int8 and float32 scales, (..., 1, columns)."""
    largest = np.abs(weights).max(-2, keepdims=True)
    # Rounding adds at most a half to each of a sum's weights.
    scale = np.maximum(largest / 127, _largest_sum(weights) / (_MAX_SUM - _DEPTH))
    scale = np.maximum(scale, 1e-12).astype(np.float32)
    return np.round(weights / scale).astype(np.int8), scale


def can_overflow(values: np.ndarray) -> bool:
    """Never true of what `quantize` gives."""
    return bool(_largest_sum(values).max() > _MAX_SUM)


class QuantizedMatrix(NamedTuple):
    """Weights and a bias, with the columns padded to a multiple of `LANES`."""

    packed: np.ndarray  # int8 (panels, quads, LANES, _QUAD)
    offset: np.ndarray  # int32 (columns,), which takes the activations' zero point out again
    scale: np.ndarray  # float32 (columns,)
    bias: np.ndarray  # float32 (columns,)

    @classmethod
    def of(cls, values: np.ndarray, scale: np.ndarray, bias: Any = 0) -> "QuantizedMatrix":
        """`values` is int8 (inputs, columns), with a multiple of 16 inputs."""
        inputs, columns = values.shape
        width = padded(columns)
        values = np.pad(values, ((0, 0), (0, width - columns)))
        packed = aligned_empty(width // LANES, inputs // _QUAD, LANES, _QUAD, dtype=np.int8)
        for k in range(_QUAD):
            packed[..., k] = values[k::_QUAD].reshape(-1, len(packed), LANES).swapaxes(0, 1)
        floats = np.zeros((2, width), np.float32)
        floats[0, :columns], floats[1, :columns] = scale, bias
        return cls(packed, -ZERO_POINT * values.sum(0, dtype=np.int32), *floats)


class QuantizedRows(NamedTuple):
    values: np.ndarray  # uint8 (rows, inputs)
    scale: np.ndarray  # float32 (rows,)

    @classmethod
    def empty(cls, rows: int, inputs: int) -> "QuantizedRows":
        return cls(aligned_empty(rows, inputs, dtype=np.uint8), np.empty(rows, np.float32))


@vector_kernel
def quantize_row(x: np.ndarray, out: QuantizedRows, row: int) -> None:
    largest, values = np.float32(1e-12), out.values[row]
    for k in range(len(x)):
        largest = np.fmax(largest, abs(x[k]))
    out.scale[row], factor = largest / np.float32(LEVELS), np.float32(LEVELS) / largest
    for k in range(len(x)):
        values[k] = np.int32(x[k] * factor + np.float32(ZERO_POINT + 0.5))


def _integers(bits: int, count: int) -> ir.VectorType:
    return ir.VectorType(ir.IntType(bits), count)


def _call(builder: Any, name: str, result: ir.Type, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _splat(builder: Any, scalar: Any, count: int) -> Any:
    first = builder.insert_element(
        ir.VectorType(scalar.type, count)(None), scalar, ir.IntType(32)(0)
    )
    return builder.shuffle_vector(first, first, _integers(32, count)(None))


# Each of these adds to `total` the products of `_DEPTH` pairs of vectors, whose lanes are quads.


def _vnni(builder: Any, total: Any, pairs: list[tuple[Any, Any]]) -> Any:
    name = f"llvm.x86.avx512.vpdpbusd.{32 * total.type.count}"
    for activations, weights in pairs:
        total = _call(builder, name, total.type, total, activations, weights)
    return total


def _multiply_add(builder: Any, total: Any, pairs: list[tuple[Any, Any]]) -> Any:
    count = total.type.count
    narrow, wide = _integers(8, 4 * count), _integers(16, 2 * count)
    of_bytes, of_halves = (f"llvm.x86.{name}" for name in _MULTIPLY_ADDS[count])
    products = [
        _call(builder, of_bytes, wide, *(builder.bitcast(vector, narrow) for vector in pair))
        for pair in pairs
    ]
    sums, ones = reduce(builder.add, products), wide([1] * wide.count)
    return builder.add(total, _call(builder, of_halves, total.type, sums, ones))


def _portable(builder: Any, total: Any, pairs: list[tuple[Any, Any]]) -> Any:
    count = _QUAD * total.type.count

    def widen(quads: Any) -> Any:
        return builder.sext(builder.bitcast(quads, _integers(8, count)), _integers(16, count))

    def add_neighbours(vector: Any) -> Any:
        half = vector.type.count // 2
        lanes = (_integers(32, half)([*range(k, 2 * half, 2)]) for k in (0, 1))
        return builder.add(*(builder.shuffle_vector(vector, vector, each) for each in lanes))

    sums = reduce(builder.add, [builder.mul(*map(widen, pair)) for pair in pairs])
    halves = builder.sext(add_neighbours(sums), _integers(32, count // 2))
    return builder.add(total, add_neighbours(halves))


# How to multiply, the 32-bit lanes of a register, and the rows and panels best taken at once.
_METHODS = {
    "avx512-vnni": (_vnni, 16, 8, 2),
    "avx-vnni": (_vnni, 8, 4, 1),
    "avx512": (_multiply_add, 16, 8, 1),
    "avx2": (_multiply_add, 8, 2, 1),
    "portable": (_portable, 4, 2, 1),
}


def tile(rows: int, instruction_set: str, panels: int = 1) -> Callable[..., None]:
    """Make a function that writes so many rows of so many panels of the product."""
    accumulate, lanes = _METHODS[instruction_set][:2]
    integers, floats = _integers(32, lanes), ir.VectorType(ir.FloatType(), lanes)
    parts = range(0, panels * LANES, lanes)

    def interpreted(x, row, matrix, panel, out):  # type: ignore[no-untyped-def]
        block, columns = slice(row, row + rows), slice(panel * LANES, (panel + panels) * LANES)
        weights = matrix.packed[panel:][:panels].transpose(1, 3, 0, 2).reshape(-1, panels * LANES)
        sums = x.values[block].astype(np.int32) @ weights + matrix.offset[columns]
        scale = x.scale[block, None] * matrix.scale[columns]
        out[block, columns] = sums.astype(np.float32) * scale + matrix.bias[columns]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def arrays(k: int) -> list[Any]:
            fields = zip(
                signature.args[k], cgutils.unpack_tuple(builder, arguments[k]), strict=True
            )
            return [context.make_array(kind)(context, builder, field) for kind, field in fields]

        def load(kind: ir.Type, pointer: Any, index: Any) -> Any:
            place = builder.bitcast(builder.gep(pointer, [index]), kind.as_pointer())
            return builder.load(place, align=4, typ=kind)

        (x, row_scale), (packed, offset, column_scale, bias) = arrays(0), arrays(2)
        out = context.make_array(signature.args[4])(context, builder, arguments[4])
        number = arguments[1].type
        inputs, width = (builder.extract_value(array.shape, 1) for array in (x, out))
        row_numbers = [builder.add(arguments[1], number(r)) for r in range(rows)]
        sources = [builder.gep(x.data, [builder.mul(row, inputs)]) for row in row_numbers]
        first_column = builder.mul(arguments[3], number(LANES))
        columns = [builder.add(first_column, number(part)) for part in parts]
        firsts = [builder.mul(column, inputs) for column in columns[:: LANES // lanes]]
        tops = [
            builder.gep(packed.data, [builder.add(first, number(_QUAD * part))])
            for first in firsts
            for part in range(0, LANES, lanes)
        ]
        offsets = [load(integers, offset.data, column) for column in columns]
        totals = [[cgutils.alloca_once_value(builder, each) for each in offsets] for _ in sources]
        with cgutils.for_range(builder, builder.udiv(inputs, number(_GROUP))) as loop:
            first = builder.mul(loop.index, number(_GROUP))
            quads = [builder.add(first, number(k)) for k in range(0, _GROUP, _QUAD)]
            starts = [builder.mul(quad, number(LANES)) for quad in quads]
            weights = [[load(integers, top, at) for at in starts] for top in tops]
            for source, sums in zip(sources, totals, strict=True):
                values = [_splat(builder, load(ir.IntType(32), source, q), lanes) for q in quads]
                for vectors, total in zip(weights, sums, strict=True):
                    pairs = list(zip(values, vectors, strict=True))
                    before = builder.load(total, typ=integers)
                    builder.store(accumulate(builder, before, pairs), total)
        for row, sums in zip(row_numbers, totals, strict=True):
            own_scale = _splat(builder, load(ir.FloatType(), row_scale.data, row), lanes)
            for column, total in zip(columns, sums, strict=True):
                value = builder.sitofp(builder.load(total, typ=integers), floats)
                scale = builder.fmul(own_scale, load(floats, column_scale.data, column))
                terms = value, scale, load(floats, bias.data, column)
                result = _call(builder, f"llvm.fmuladd.v{lanes}f32", floats, *terms)
                place = builder.gep(out.data, [builder.add(builder.mul(row, width), column)])
                builder.store(result, builder.bitcast(place, floats.as_pointer()), align=4)

    def compiled(_, x, row, matrix, panel, out):  # type: ignore[no-untyped-def]
        return types.void(x, types.intp, matrix, types.intp, out), generate

    return interpreted if IS_INTERPRETED else intrinsic(compiled)


_TILE_ROWS, _TILE_PANELS = _METHODS[INSTRUCTION_SETS[0]][2:]
_several_rows, _one_row = (tile(n, INSTRUCTION_SETS[0], _TILE_PANELS) for n in (_TILE_ROWS, 1))
_one_panel = tile(1, INSTRUCTION_SETS[0])


@kernel
def multiply(x: QuantizedRows, rows: int, matrix: QuantizedMatrix, out: np.ndarray) -> None:
    """Write the first rows of `x` times the weights, plus the bias, to C-ordered float32 `out`."""
    panels = len(matrix.packed)
    if panels < _TILE_PANELS:
        for row in range(rows):
            _one_panel(x, row, matrix, 0, out)
        return
    for first in range(0, rows, _ROW_BLOCK):
        last = min(rows, first + _ROW_BLOCK)
        rest = last - (last - first) % _TILE_ROWS
        for start in range(0, panels, _TILE_PANELS):
            panel = min(start, panels - _TILE_PANELS)  # the last tile may overlap the one before
            for row in range(first, rest, _TILE_ROWS):
                _several_rows(x, row, matrix, panel, out)
            for row in range(rest, last):
                _one_row(x, row, matrix, panel, out)
