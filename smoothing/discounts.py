"""Discounts estimated from how many pairs were seen once, twice and so on."""

import warnings

import numpy as np

FIXED_DISCOUNT = 0.5


class SmoothingWarning(UserWarning):
    """The counts do not support a method's estimate, so it took a simpler one."""


def warn_fixed(method: str, reason: str) -> None:
    message = f"{method}: {reason}, so it discounts by {FIXED_DISCOUNT}."
    warnings.warn(message, SmoothingWarning, stacklevel=3)


def frequencies(values: np.ndarray, up_to: int) -> np.ndarray:
    """n[r] for r in 0..up_to: how many of the values equal r."""
    return np.bincount(values[values <= up_to].astype(np.int64), minlength=up_to + 1)


def one_discount(values: np.ndarray, method: str) -> float:
    _, once, twice = frequencies(values, 2)
    if once and twice:
        return float(once / (once + 2 * twice))
    warn_fixed(method, "no pair was seen exactly once, or none twice")
    return FIXED_DISCOUNT


def three_discounts(values: np.ndarray, method: str) -> np.ndarray:
    """Each value's discount: one for counts of 1, one for 2, and one for all higher."""
    n = frequencies(values, 4)
    if n[1:].all():
        r = np.arange(1, 4)
        discounts = r - (r + 1) * n[1] / (n[1] + 2 * n[2]) * n[2:] / n[1:4]
        if (discounts > 0).all():
            return discounts[values.clip(max=3).astype(np.int64) - 1]
    warn_fixed(method, "the numbers of pairs seen one to four times give no valid discounts")
    return np.full(len(values), FIXED_DISCOUNT)


def katz_counts(values: np.ndarray, threshold: int) -> np.ndarray:
    """Good–Turing counts up to the highest threshold at which each is a true discount."""
    n = frequencies(values, threshold + 1)
    for k in range(threshold, 1, -1):
        if not n[1 : k + 2].all() or (k + 1) * n[k + 1] >= n[1]:
            continue
        r = np.arange(1, k + 1)
        common = (k + 1) * n[k + 1] / n[1]
        ratios = ((r + 1) * n[r + 1] / (r * n[r]) - common) / (1 - common)
        if ((ratios > 0) & (ratios <= 1)).all():
            if k < threshold:
                message = f"katz: the counts support a threshold of {k}, not {threshold}."
                warnings.warn(message, SmoothingWarning, stacklevel=2)
            return values * np.append(ratios, 1.0)[values.clip(max=k + 1).astype(np.int64) - 1]
    warn_fixed("katz", "no threshold gives valid discounts")
    return np.where(values <= threshold, values - FIXED_DISCOUNT, values)


def good_turing_counts(values: np.ndarray) -> np.ndarray | None:
    """Gale and Sampson's smoothed r* for each value; None if the fitted slope is not below -1."""
    r, inverse, n = np.unique(values, return_inverse=True, return_counts=True)
    if len(r) < 2:
        return None
    before, after = np.append(0, r[:-1]), np.append(r[1:], 2 * r[-1] - r[-2])
    slope = np.polyfit(np.log(r), np.log(2 * n / (after - before)), 1)[0]
    if slope >= -1:
        return None
    fitted = r * (1 + 1 / r) ** (slope + 1)
    following = np.append(np.where(np.diff(r) == 1, n[1:], 0), 0)
    raw = (r + 1) * following / n
    deviation = (r + 1) / n * np.sqrt(following * (1 + following / n))
    use_raw = np.logical_and.accumulate((following > 0) & (abs(raw - fitted) > 1.96 * deviation))
    return np.where(use_raw, raw, fitted)[inverse]


def share_with_unseen(values: np.ndarray, adjusted: np.ndarray) -> tuple[np.ndarray, float]:
    """Set aside n₁ for unseen pairs, leaving neither side empty, and rescale the rest to fit."""
    total = values.sum()
    unseen = float(np.clip((values == 1).sum(), FIXED_DISCOUNT, total - FIXED_DISCOUNT))
    return adjusted * (total - unseen) / adjusted.sum(), unseen
