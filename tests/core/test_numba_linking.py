import numpy as np
import pytest
from numba import njit

from parsegym.core.kernels import allocating_kernel, inline_kernel, kernel


@inline_kernel
def square(x):
    if x < 0:
        raise ValueError("below zero")
    return x * x


@kernel
def total(values):
    result = 0.0
    for value in values:
        result += square(value)
    return result


@allocating_kernel
def twice(values):
    return np.full(2, total(values))


def test_a_callee_becomes_machine_code_only_when_python_calls_it():
    caller = njit(lambda values: twice(values) + 1)
    assert caller(np.arange(4.0)).tolist() == [15, 15]
    assert not total.signatures and not twice.signatures
    [part] = total._twin.overloads.values()
    assert part.library.get_pointer_to_function(part.fndesc.llvm_func_name) == 0
    assert total(np.arange(3.0)) == 5 and len(total.signatures) == 1
    with pytest.raises(ValueError, match="below zero"):
        caller(-np.ones(1))
