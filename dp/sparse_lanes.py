"""Explicit SIMD values for Numba, and three semirings over them.

A grammar's loops are short and indirect, which defeats automatic vectorization. A *vector* here is
64 bytes of one float type; LLVM splits it on a processor whose registers are narrower.
"""

from collections.abc import Callable
from math import factorial
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

VECTOR_BYTES = 64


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


def aligned(size: int, dtype: Any) -> np.ndarray:
    """An uninitialized array that starts on a vector's boundary."""
    length = size * np.dtype(dtype).itemsize
    raw = np.empty(length + VECTOR_BYTES, np.uint8)
    skip = -raw.ctypes.data % VECTOR_BYTES
    return raw[skip : skip + length].view(dtype)


class _Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.count = VECTOR_BYTES * 8 // dtype.bitwidth
        super().__init__(f"Vector({dtype})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


def _operation(result: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Make an intrinsic of ``emit(context, builder, signature, *values)``.

    `result` maps the arguments' types to the result's, and lends the intrinsic its parameters.
    """

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return emit(context, builder, signature, *values)

        def typed(*arguments: Any) -> Any:
            return result(*arguments)(*arguments), generate

        by_arity = {
            1: lambda _, a: typed(a),
            2: lambda _, a, b: typed(a, b),
            3: lambda _, a, b, c: typed(a, b, c),
            4: lambda _, a, b, c, d: typed(a, b, c, d),
        }
        definition = by_arity[result.__code__.co_argcount]
        definition.__name__ = definition.__qualname__ = emit.__name__
        definition.__doc__ = emit.__doc__
        return intrinsic(definition)

    return decorate


def _address(context: Any, builder: Any, kinds: Any, array: Any, index: Any) -> Any:
    array_type, index_type = kinds
    data = context.make_array(array_type)(context, builder, array).data
    element = builder.gep(data, [context.cast(builder, index, index_type, types.intp)])
    return builder.bitcast(element, context.get_value_type(_Vector(array_type.dtype)).as_pointer())


def _broadcast(builder: Any, scalar: Any, count: int) -> Any:
    blank = ir.Constant(ir.VectorType(scalar.type, count), None)
    first = builder.insert_element(blank, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(ir.IntType(32), count)(None))


def _call(builder: Any, name: str, *vectors: Any, flags: tuple[str, ...] = ()) -> Any:
    vector = vectors[0].type
    suffix = f"v{vector.count}f{VECTOR_BYTES * 8 // vector.count}"
    kind = ir.FunctionType(vector, [vector] * len(vectors))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.{suffix}")
    return builder.call(function, vectors, fastmath=flags)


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


@_operation(lambda array: types.intp)
def lane_count(context: Any, builder: Any, signature: Any, array: Any) -> Any:
    """How many of an array's elements make a vector."""
    return context.get_constant(types.intp, _Vector(signature.args[0].dtype).count)


@_operation(lambda array, index: _Vector(array.dtype))
def load(context: Any, builder: Any, signature: Any, array: Any, index: Any) -> Any:
    """The vector that starts at an index of a contiguous array. Bounds are not checked."""
    return builder.load(_address(context, builder, signature.args[:2], array, index), align=4)


@_operation(lambda array, index, vector: types.none)
def store(context: Any, builder: Any, signature: Any, array: Any, index: Any, vector: Any) -> Any:
    builder.store(vector, _address(context, builder, signature.args[:2], array, index), align=4)
    return context.get_dummy_value()


@_operation(lambda array, scalar: _Vector(array.dtype))
def splat(context: Any, builder: Any, signature: Any, array: Any, scalar: Any) -> Any:
    """A scalar in every lane of a vector of the array's type."""
    vector = signature.return_type
    scalar = context.cast(builder, scalar, signature.args[1], vector.dtype)
    return _broadcast(builder, scalar, vector.count)


@_operation(lambda count, head, tail: head)
def blend(context: Any, builder: Any, signature: Any, count: Any, head: Any, tail: Any) -> Any:
    """The first `count` lanes of `head`, and the rest from `tail`."""
    lanes = head.type.count
    count = context.cast(builder, count, signature.args[0], types.int32)
    numbers = ir.VectorType(count.type, lanes)(list(range(lanes)))
    chosen = builder.icmp_signed("<", numbers, _broadcast(builder, count, lanes))
    return builder.select(chosen, head, tail)


@_operation(lambda a, b: types.int64)
def above(context: Any, builder: Any, signature: Any, a: Any, b: Any) -> Any:
    """One bit for each lane, set where `a` is greater than `b`."""
    bits = builder.bitcast(builder.fcmp_ordered(">", a, b), ir.IntType(a.type.count))
    return builder.zext(bits, ir.IntType(64))


@_operation(lambda bits: types.int64)
def lowest_bit(context: Any, builder: Any, signature: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set in a 64-bit integer other than 0."""
    return builder.cttz(bits, ir.IntType(1)(1))


@_operation(lambda counts, a, b: counts)
def count_above(context: Any, builder: Any, signature: Any, counts: Any, a: Any, b: Any) -> Any:
    """`counts`, plus one in the lanes where `a` is greater than `b`."""
    more = builder.fadd(counts, counts.type([1.0] * counts.type.count))
    return builder.select(builder.fcmp_ordered(">", a, b), more, counts)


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
