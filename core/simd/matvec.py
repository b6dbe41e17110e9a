"""A matrix times a vector, for compiled loops.

Left to itself, the compiler spends as long adding up the lanes of each short dot product as it
spends multiplying. Here eight rows share the work of adding them up.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..kernels import inline_kernel
from ..numba_compat import IS_INTERPRETED, cgutils

_LANES = 8
_FLOATS, _INDICES = (ir.VectorType(kind, _LANES) for kind in (ir.FloatType(), ir.IntType(32)))
# Pairs of shuffles that take eight vectors to four, two and one, whose lanes are their sums.
_WITHIN_HALVES = [0, 2, 8, 10, 4, 6, 12, 14], [1, 3, 9, 11, 5, 7, 13, 15]
_ACROSS_HALVES = [0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15]


def _interpreted(matrix, row, vector, out):  # type: ignore[no-untyped-def]
    size = matrix.shape[1] // _LANES * _LANES
    out[row : row + _LANES] = matrix[row : row + _LANES, :size] @ vector[:size]


def _generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    matrix, vector, out = (
        context.make_array(signature.args[k])(context, builder, arguments[k]) for k in (0, 2, 3)
    )
    first, size = arguments[1], builder.extract_value(matrix.shape, 1)
    number, kind = first.type, ir.FunctionType(_FLOATS, [_FLOATS] * 3)
    fused = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{_LANES}f32")

    def place(pointer: Any, index: Any) -> Any:
        return builder.bitcast(builder.gep(pointer, [index]), _FLOATS.as_pointer())

    def load(pointer: Any) -> Any:
        return builder.load(pointer, align=4, typ=_FLOATS)

    starts = [builder.mul(builder.add(first, number(k)), size) for k in range(_LANES)]
    rows = [builder.gep(matrix.data, [start]) for start in starts]
    totals = [cgutils.alloca_once_value(builder, _FLOATS(None)) for _ in rows]
    with cgutils.for_range(builder, builder.udiv(size, number(_LANES))) as loop:
        column = builder.mul(loop.index, number(_LANES))
        values = load(place(vector.data, column))
        for row, total in zip(rows, totals, strict=True):
            terms = values, load(place(row, column)), load(total)
            builder.store(builder.call(fused, terms), total)
    sums = list(map(load, totals))
    for shuffles in (_WITHIN_HALVES, _WITHIN_HALVES, _ACROSS_HALVES):
        sums = [
            builder.fadd(*(builder.shuffle_vector(a, b, _INDICES(lanes)) for lanes in shuffles))
            for a, b in zip(sums[::2], sums[1::2], strict=True)
        ]
    builder.store(sums[0], place(out.data, first), align=4)


def _compiled(_, matrix, row, vector, out):  # type: ignore[no-untyped-def]
    return types.void(matrix, types.intp, vector, out), _generate


_eight_rows: Any = _interpreted if IS_INTERPRETED else intrinsic(_compiled)


@inline_kernel
def multiply_vector(matrix: np.ndarray, vector: np.ndarray, out: np.ndarray) -> None:
    """All are C-ordered float32. `vector` and `out` may be longer than the matrix needs."""
    rows, size = matrix.shape
    done = 0 if rows < _LANES else size - size % _LANES
    if done:
        for row in range(0, rows, _LANES):
            _eight_rows(matrix, min(row, rows - _LANES), vector, out)  # the last may overlap
    if done < size:
        for row in range(rows):
            total, weights = out[row] if done else np.float32(0), matrix[row]
            for column in range(done, size):
                total += weights[column] * vector[column]
            out[row] = total
