"""One step of an LSTM cell for the 8-bit network, as a single pass in vector registers.

The formula is written once. NumPy runs it when compiling is off, and otherwise it emits code.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ....core.numba_compat import IS_INTERPRETED, cgutils
from ....core.simd.int8 import LEVELS, ZERO_POINT
from ....core.simd.matmul import LANES
from .lstm import GATES

# With coupled gates a cell stays within ±1, and so a state within ±tanh(1).
STATE_LEVELS = float(LEVELS / np.tanh(1))
# σ(x) is (1 + tanh(x / 2)) / 2. The halving of x is left to the weights' scales.
HALVING = np.array([[0.5], [1], [0.5]], np.float32)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)


def _tanh(x: Any) -> Any:
    """A Padé approximant, within 0.0014, which is a tenth of a state's rounding step."""
    x = x.clip(-3.64, 3.64)
    s = x * x
    return x * ((s + 105) * s + 945) / ((s * 15 + 420) * s + 945)


def _advance(gates: Iterable[Any], cell: Any) -> tuple[Any, Any, Any]:
    """The next cell, the state, and what truncates to the state's integer."""
    forget, candidate, output = map(_tanh, gates)
    cell = (forget * 0.5 + 0.5) * (cell - candidate) + candidate
    s = cell * cell
    squashed = cell * ((s * 0.0728 - 0.30798) * s + 0.99716)  # tanh on ±1, within 0.0004
    state = (output * 0.5 + 0.5) * squashed
    return cell, state, state * STATE_LEVELS + (ZERO_POINT + 0.5)


def _operator(name: str) -> Callable[["_Lanes", Any], "_Lanes"]:
    def apply(self: "_Lanes", other: Any) -> "_Lanes":
        value = other.value if isinstance(other, _Lanes) else _FLOATS([float(other)] * LANES)
        emit = getattr(self.builder, name)
        return _Lanes(self.builder, emit(self.value, value, flags=["contract"]))

    return apply


class _Lanes:
    """A vector in code that is being built."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value

    __add__, __sub__ = _operator("fadd"), _operator("fsub")
    __mul__, __truediv__ = _operator("fmul"), _operator("fdiv")

    def clip(self, low: float, high: float) -> "_Lanes":
        builder, value = self.builder, self.value
        for within, limit in ((">", _FLOATS([low] * LANES)), ("<", _FLOATS([high] * LANES))):
            value = builder.select(builder.fcmp_ordered(within, value, limit), value, limit)
        return _Lanes(builder, value)


def _interpreted(inputs, recurrent, cell, integers, total):  # type: ignore[no-untyped-def]
    cell[:], state, integers[:] = _advance((inputs + recurrent).reshape(GATES, -1), cell)
    total += state


def _generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    inputs, recurrent, cell, integers, total = (
        context.make_array(kind)(context, builder, argument)
        for kind, argument in zip(signature.args, arguments, strict=True)
    )

    def load(array: Any, index: Any) -> _Lanes:
        place = builder.bitcast(builder.gep(array.data, [index]), _FLOATS.as_pointer())
        return _Lanes(builder, builder.load(place, align=4, typ=_FLOATS))

    def store(array: Any, index: Any, value: Any) -> None:
        place = builder.bitcast(builder.gep(array.data, [index]), value.type.as_pointer())
        builder.store(value, place, align=1)

    size = builder.extract_value(cell.shape, 0)
    with cgutils.for_range(builder, builder.udiv(size, size.type(LANES))) as loop:
        k = builder.mul(loop.index, size.type(LANES))
        starts = [builder.add(k, builder.mul(size, size.type(gate))) for gate in range(GATES)]
        gates = [load(inputs, at) + load(recurrent, at) for at in starts]
        new_cell, state, rounded = _advance(gates, load(cell, k))
        store(cell, k, new_cell.value)
        store(total, k, (load(total, k) + state).value)
        whole = builder.fptosi(rounded.value, ir.VectorType(ir.IntType(32), LANES))
        store(integers, k, builder.trunc(whole, ir.VectorType(ir.IntType(8), LANES)))


def _compiled(_, inputs, recurrent, cell, integers, total):  # type: ignore[no-untyped-def]
    return types.void(inputs, recurrent, cell, integers, total), _generate


# Takes contiguous rows: the two parts of the gates' inputs; the cell, which it advances; where to
# write the state's integers; and a total, to which it adds the state.
cell_step: Callable[..., None] = _interpreted if IS_INTERPRETED else intrinsic(_compiled)
