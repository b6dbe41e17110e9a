"""One test for each private part of Numba that we lean on."""

import numpy as np
import pytest
from numba import TypingError, njit, types
from numba.extending import intrinsic
from numba.typed import List

from parsegym.core import numba_compat


def test_reference_counting_can_be_switched_off():
    def allocate():
        return len(np.zeros(3))

    assert njit(allocate)() == 3
    with pytest.raises(TypingError, match="zeros"):
        njit(**numba_compat.NO_REFCOUNTS)(allocate)()


def test_a_list_lends_its_items():
    borrow = numba_compat.borrow

    @njit
    def second():
        items = List()
        items.append(3)
        items.append(5)
        return borrow(items, 1)[1]

    assert second() == 5


def test_compiling_is_announced():
    with numba_compat.event.install_recorder("numba:compile") as recorder:
        njit(lambda: 1)()
    assert recorder.buffer


def test_an_intrinsic_can_build_a_loop():
    cgutils = numba_compat.cgutils

    @intrinsic
    def triangle(_, count):
        def generate(context, builder, signature, values):
            total = cgutils.alloca_once_value(builder, values[0].type(0))
            with cgutils.for_range(builder, values[0]) as loop:
                builder.store(builder.add(builder.load(total), loop.index), total)
            return builder.load(total)

        return types.intp(types.intp), generate

    assert njit(lambda count: triangle(count))(5) == 10


def test_the_processor_s_features_are_listed():
    assert all(feature[0] in "+-" for feature in numba_compat.cpu_features().split(",") if feature)
