"""Sums of exponentials as products of plain numbers, with a way to tell when that is exact.

A kernel shifts its scores so that the largest is 0, and exponentiates them with ``floored_exp``.
No product of three such factors underflows, so a sum of products is 0 only if every term is
forbidden. A sum of at least ``TRUSTED`` is exact to rounding, because the floor added at most
1e-100 a term. The rare sum in between is computed again from the scores.
"""

import numpy as np

from ..core.kernels import inline_kernel, vector_kernel

FLOOR = -230.0
TRUSTED = 1e-75

_LN2 = 0.6931471805599453
_TWO_52 = 4503599627370496.0
_TWO_52_BITS = 0x4330000000000000
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
_ONE_BITS = 0x3FF0000000000000


# The C library's exp and log are calls, which keep a loop from being vectorized. These are
# polynomials, accurate to the rounding error of their argument.
@inline_kernel
def floored_exp(x: float) -> float:
    """exp(max(x, FLOOR)) for x <= 0, but exactly 0 for -inf."""
    floored = max(x, FLOOR)
    exponent = np.floor(floored * (1 / _LN2) + 0.5)
    r = floored - exponent * _LN2
    square = r * r
    even = 1 / 40320 + square * (1 / 3628800 + square * (1 / 479001600))
    even = 1 + square * (1 / 2 + square * (1 / 24 + square * (1 / 720 + square * even)))
    odd = 1 / 5040 + square * (1 / 362880 + square * (1 / 39916800))
    odd = 1 + square * (1 / 6 + square * (1 / 120 + square * odd))
    biased = np.float64(exponent + (_TWO_52 + 1023)).view(np.int64)
    power = np.int64(biased << 52).view(np.float64)
    return (even + r * odd) * power if x > -np.inf else 0.0


@inline_kernel
def fast_log(x: float) -> float:
    """log(x) for a normal number, and -inf for 0."""
    bits = np.float64(x).view(np.int64)
    biased = (bits + (_ONE_BITS - _SQRT_HALF_BITS)) >> 52
    mantissa = np.int64(bits - (biased << 52) + _ONE_BITS).view(np.float64)
    exponent = np.floor(np.int64(biased | _TWO_52_BITS).view(np.float64) - (_TWO_52 + 1023))
    s = (mantissa - 1) / (mantissa + 1)
    square = s * s
    series = 1 / 11 + square * (1 / 13 + square * (1 / 15 + square * (1 / 17 + square * (1 / 19))))
    series = 1 / 3 + square * (1 / 5 + square * (1 / 7 + square * (1 / 9 + square * series)))
    return float(exponent * _LN2 + 2 * s * (1 + square * series)) if x > 0 else -np.inf


@inline_kernel
def shift_for(largest: float) -> float:
    """What to subtract from scores: their maximum, unless all are -inf."""
    return largest if largest > -np.inf else 0.0


@vector_kernel
def rescale(scores: np.ndarray, scaled: np.ndarray) -> float:
    """Write exp(scores - shift) to ``scaled`` and return the shift."""
    largest = -np.inf
    for i in range(len(scores)):
        largest = max(largest, scores[i])
    shift = shift_for(largest)
    for i in range(len(scores)):
        scaled[i] = floored_exp(scores[i] - shift)
    return shift


@vector_kernel
def normalize(scores: np.ndarray, shares: np.ndarray, weight: float) -> float:
    """Write weight * softmax(scores) to ``shares`` (0 if all are -inf); return their logsumexp."""
    shift = rescale(scores, shares)
    total = 0.0
    for i in range(len(shares)):
        total += shares[i]
    factor = weight / total if total > 0 else 0.0
    for i in range(len(shares)):
        shares[i] *= factor
    return shift + fast_log(total)
