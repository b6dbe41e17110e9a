"""Explicit SIMD values for Numba.

A grammar's loops are short and indirect, which defeats automatic vectorization. A *vector* here is
64 bytes of one float type; LLVM splits it on a processor whose registers are narrower.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from ..errors import InputError
from ..numba_compat import IS_INTERPRETED, cgutils

VECTOR_BYTES = 64


def aligned_empty(*shape: int, dtype: Any = np.float32) -> np.ndarray:
    """An array that starts on a cache line, so that no vector straddles two."""
    length = int(math.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.empty(length + VECTOR_BYTES, np.uint8)
    skip = -raw.ctypes.data % VECTOR_BYTES
    return raw[skip : skip + length].view(dtype).reshape(shape)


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
        def interpreted(*_: Any) -> None:
            raise InputError("this search is written in SIMD, so it needs NUMBA_DISABLE_JIT unset")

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
        return interpreted if IS_INTERPRETED else intrinsic(definition)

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
