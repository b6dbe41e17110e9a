"""A matrix product that compiled loops can call.

A recurrent step multiplies a few rows by the same weights again and again. BLAS repacks the
weights on every call and Numba's own loops leave half of the vector width unused, so the weights
are packed once, and the innermost tile is written in LLVM's portable vector types.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..kernels import kernel
from ..numba_compat import IS_INTERPRETED, cgutils, cpu_features
from .vectors import aligned_empty

LANES = 16
# Six rows of a panel must fit in the vector registers.
PANEL = 64 if "+avx512f" in cpu_features() else LANES
_ROW_BLOCK = 96


def padded(columns: int) -> int:
    """How many columns `multiply_add` writes for weights that have this many."""
    return -(-columns // LANES) * LANES


def pack(weights: np.ndarray) -> np.ndarray:
    """Cut (inputs, columns) into zero-padded panels, (panels, inputs, PANEL)."""
    inputs, columns = weights.shape
    packed = aligned_empty(-(-columns // PANEL), inputs, PANEL)
    packed[-1:] = 0
    for index, panel in enumerate(packed):
        part = weights[:, index * PANEL : (index + 1) * PANEL]
        panel[:, : part.shape[1]] = part
    return packed


def _tile(rows: int, columns: int) -> Callable[..., None]:
    """Make a function that adds one product of a fixed size, held in registers, to `out`."""

    def interpreted(x, x_row, x_column, packed, column, out, out_row, out_column):  # type: ignore[no-untyped-def]
        weights = packed[column // PANEL, :, column % PANEL :][:, :columns]
        product = x[x_row : x_row + rows, x_column : x_column + len(weights)] @ weights
        out[out_row : out_row + rows, out_column : out_column + columns] += product

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        _, x_row, x_column, _, column, _, out_row, out_column = arguments
        x, packed, out = (
            context.make_array(signature.args[k])(context, builder, arguments[k]) for k in (0, 3, 5)
        )
        vector = ir.VectorType(ir.FloatType(), LANES)
        lane = ir.IntType(32)
        fused = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{LANES}f32"
        )
        number = column.type

        def address(array: Any, row: Any, offset: Any, axis: int = 1) -> Any:
            width = builder.extract_value(array.shape, axis)
            return builder.gep(array.data, [builder.add(builder.mul(row, width), offset)])

        def vectors(first: Any) -> list[Any]:
            places = (builder.gep(first, [number(k)]) for k in range(0, columns, LANES))
            return [builder.bitcast(place, vector.as_pointer()) for place in places]

        def load(place: Any) -> Any:
            return builder.load(place, align=4, typ=vector)

        sources = [address(x, builder.add(x_row, number(r)), x_column) for r in range(rows)]
        targets = [
            vectors(address(out, builder.add(out_row, number(r)), out_column)) for r in range(rows)
        ]
        sums = [[cgutils.alloca_once_value(builder, load(at)) for at in row] for row in targets]
        inputs = builder.extract_value(packed.shape, 1)
        panel_row = builder.mul(builder.udiv(column, number(PANEL)), inputs)
        panel = address(packed, panel_row, builder.urem(column, number(PANEL)), axis=2)
        with cgutils.for_range(builder, inputs) as loop:
            first = builder.gep(panel, [builder.mul(loop.index, number(PANEL))])
            weights = [load(place) for place in vectors(first)]
            for source, row in zip(sources, sums, strict=True):
                value = builder.load(builder.gep(source, [loop.index]))
                spread = builder.insert_element(vector(None), value, lane(0))
                spread = builder.shuffle_vector(spread, spread, ir.VectorType(lane, LANES)(None))
                for weight, total in zip(weights, row, strict=True):
                    builder.store(builder.call(fused, [spread, weight, load(total)]), total)
        for row, places in zip(sums, targets, strict=True):
            for total, place in zip(row, places, strict=True):
                builder.store(load(total), place, align=4)

    def compiled(_, x, x_row, x_column, packed, column, out, out_row, out_column):  # type: ignore[no-untyped-def]
        index = types.intp
        return types.void(x, index, index, packed, index, out, index, index), generate

    return interpreted if IS_INTERPRETED else intrinsic(compiled)


_six_wide, _two_wide, _one_wide = _tile(6, PANEL), _tile(2, PANEL), _tile(1, PANEL)
_six_narrow, _one_narrow = _tile(6, LANES), _tile(1, LANES)

Place = tuple[int, int]


@kernel
def multiply_add(
    x: np.ndarray, x_at: Place, packed: np.ndarray, out: np.ndarray, out_at: Place, size: Place
) -> None:
    """Add a block of `x` times packed weights to a block of `out`. Both are C-ordered float32.

    `x_at` and `out_at` are the blocks' first row and column. `size` is the result's rows and
    columns, the latter a multiple of `LANES`.
    """
    x_row, x_column = x_at
    out_row, out_column = out_at
    rows, columns = size
    for first in range(0, rows, _ROW_BLOCK):
        last = min(rows, first + _ROW_BLOCK)
        column = 0
        while column < columns:
            wide = column + PANEL <= columns
            row, target = first, out_column + column
            while row < last:
                place = (x, x_row + row, x_column, packed, column, out, out_row + row, target)
                if row + 6 <= last:
                    if wide:
                        _six_wide(*place)
                    else:
                        _six_narrow(*place)
                    row += 6
                elif not wide:
                    _one_narrow(*place)
                    row += 1
                elif row + 2 <= last:
                    _two_wide(*place)
                    row += 2
                else:
                    _one_wide(*place)
                    row += 1
            column += PANEL if wide else LANES


def affine(x: np.ndarray, packed: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """`x` times packed weights, plus `bias`, whose length must be a multiple of `LANES`."""
    out = aligned_empty(len(x), len(bias))
    out[:] = bias
    multiply_add(x, (0, 0), packed, out, (0, 0), out.shape)
    return out
