"""Three semirings over SIMD vectors."""

from math import factorial
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types

from ...core.simd.vectors import _address, _call, _operation


class MaxPlus(NamedTuple):
    """Best derivations, as log weights."""

    zero: float = -np.inf
    one: float = 0.0
    negligible: float = 0.0  # a term no greater than this times a total leaves the total alone


class SumProduct(NamedTuple):
    """Sums over derivations, as plain weights: fast, but the caller must watch their range."""

    zero: float = 0.0
    one: float = 1.0
    negligible: float = 1e-16


class LogSumExp(NamedTuple):
    """Sums over derivations, as log weights: slow, but nothing underflows."""

    zero: float = -np.inf
    one: float = 0.0
    negligible: float = -37.0


Semiring = MaxPlus | SumProduct | LogSumExp


def _plus(builder: Any, semiring: Any, a: Any, b: Any) -> Any:
    if semiring.instance_class is SumProduct:
        return builder.fadd(a, b, flags=("contract",))
    # Not a select: LLVM turns that into a masked store, which the next load has to wait for.
    high = _call(builder, "maxnum", a, b, flags=("nnan", "nsz"))
    if semiring.instance_class is MaxPlus:
        return high
    gap = builder.fneg(_call(builder, "fabs", builder.fsub(a, b)))
    return builder.fadd(high, _softplus(builder, gap))


def _softplus(builder: Any, gap: Any) -> Any:
    """log(1 + exp(gap)) to 1e-14, by series: LLVM's own exp and log take one lane at a time.

    `gap` is at most 0, or the NaN that two infinities leave.
    """

    def constant(value: float) -> Any:
        return gap.type([value] * gap.type.count)

    def polynomial(x: Any, coefficients: list[float]) -> Any:
        value = constant(coefficients.pop())
        for coefficient in reversed(coefficients):
            value = _call(builder, "fmuladd", value, x, constant(coefficient))
        return value

    small = builder.fmul(_call(builder, "maxnum", gap, constant(-64.0)), constant(1 / 64))
    ratio = polynomial(small, [1 / factorial(power) for power in range(9)])
    for _ in range(6):
        ratio = builder.fmul(ratio, ratio)
    z = builder.fdiv(ratio, builder.fadd(ratio, constant(2.0)))
    return builder.fmul(z, polynomial(builder.fmul(z, z), [2 / odd for odd in range(1, 29, 2)]))


@_operation(lambda semiring, a, b: a)
def plus(context: Any, builder: Any, signature: Any, semiring: Any, a: Any, b: Any) -> Any:
    return _plus(builder, signature.args[0], a, b)


@_operation(lambda semiring, a, b: a)
def times(context: Any, builder: Any, signature: Any, semiring: Any, a: Any, b: Any) -> Any:
    multiplies = signature.args[0].instance_class is SumProduct
    return builder.fmul(a, b, flags=("contract",)) if multiplies else builder.fadd(a, b)


@_operation(lambda semiring, array, index, vector: types.none)
def accumulate(
    context: Any, builder: Any, signature: Any, semiring: Any, array: Any, index: Any, vector: Any
) -> Any:
    """Add a vector to the one that starts at an index."""
    address = _address(context, builder, signature.args[1:3], array, index)
    total = _plus(builder, signature.args[0], vector, builder.load(address, align=4))
    builder.store(total, address, align=4)
    return context.get_dummy_value()


@_operation(lambda semiring, vector: vector.dtype)
def fold(context: Any, builder: Any, signature: Any, semiring: Any, vector: Any) -> Any:
    """The semiring's sum over the lanes."""
    lanes = vector.type.count
    step = lanes // 2
    while step:
        partners = ir.VectorType(ir.IntType(32), lanes)([lane ^ step for lane in range(lanes)])
        swapped = builder.shuffle_vector(vector, vector, partners)
        vector = _plus(builder, signature.args[0], vector, swapped)
        step //= 2
    return builder.extract_element(vector, ir.IntType(32)(0))
