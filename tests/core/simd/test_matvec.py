import numpy as np
import pytest
from numba import njit

from parsegym.core.simd.matvec import multiply_vector

compiled = njit(lambda matrix, vector, out: multiply_vector(matrix, vector, out))


@pytest.mark.parametrize("rows", [1, 7, 8, 21])
@pytest.mark.parametrize("size", [3, 8, 29, 96])
def test_product_is_numpys_and_writes_no_more(rows, size):
    rng = np.random.default_rng(0)
    matrix, vector, have = (rng.normal(size=s).astype("f4") for s in ((rows, size), 99, 30))
    want = np.concatenate([matrix @ vector[:size], have[rows:]])
    compiled(matrix, vector, have)
    np.testing.assert_allclose(have, want, atol=1e-4)
