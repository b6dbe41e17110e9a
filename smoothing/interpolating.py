"""Methods that mix every outcome's own count with the lower model.

c is a pair's count, C its context's total, T the outcomes seen there, S those seen once, and b
the lower model.
"""

from dataclasses import KW_ONLY, dataclass, replace
from math import inf

import numpy as np

from .counts import Counts
from .discounts import one_discount, three_discounts
from .method import Method
from .models import Backoff, Flat, Model

_EM_STEPS = 50
_WEIGHT_MARGIN = 1e-4


def _with_prior(counts: Counts, lower: Model, strength: np.ndarray | float) -> Model:
    """(c + strength·b) / (C + strength)."""
    totals = counts.totals + strength
    return Backoff.interpolated(
        counts, lower, counts.values / totals[counts.rows], strength / totals
    )


def _mixed(counts: Counts, lower: Model, weights: np.ndarray) -> Model:
    """weight·c/C + (1 − weight)·b."""
    own = counts.values * (weights / counts.totals)[counts.rows]
    return Backoff.interpolated(counts, lower, own, 1 - weights)


def _discounted(counts: Counts, lower: Model, discounts: np.ndarray | float) -> Model:
    taken = np.minimum(discounts, counts.values)
    own = (counts.values - taken) / counts.totals[counts.rows]
    return Backoff.interpolated(counts, lower, own, counts.sum_rows(taken) / counts.totals)


@dataclass(frozen=True)
class _Base(Method):
    """A method that ends a chain: with no `lower`, it rests on the uniform distribution."""

    def _fit_lower(self, counts: Counts, heldout: Counts | None) -> Model:
        return Flat(counts) if self.lower is None else super()._fit_lower(counts, heldout)


@dataclass(frozen=True)
class Uniform(_Base):
    """1/V, whatever the counts."""

    name = "uniform"

    def _check(self) -> None:
        self._require(self.lower is None, "lower", "nothing lies below the uniform distribution")

    def _estimate(self, counts: Counts, lower: Model, heldout: Counts | None) -> Model:
        return lower


@dataclass(frozen=True)
class MLE(_Base):
    """c/C. A context never seen takes `lower`; with none, asking about it is an error."""

    name = "mle"

    def _estimate(self, counts: Counts, lower: Model, heldout: Counts | None) -> Model:
        seen = counts.values / counts.totals[counts.rows]
        return Backoff(counts, lower, seen, np.zeros(len(counts.totals)), self.lower is not None)

    def _with_total_lower(self) -> Method:
        return replace(self, lower=(self.lower or Uniform())._with_total_lower())


@dataclass(frozen=True)
class AddOne(_Base):
    """Laplace: (c + 1)/(C + V). With a `lower`, the V added counts follow it."""

    name = "add-one"

    def _estimate(self, counts: Counts, lower: Model, heldout: Counts | None) -> Model:
        return _with_prior(counts, lower, len(counts.vocabulary))


@dataclass(frozen=True)
class AddLambda(_Base):
    """Lidstone: (c + amount)/(C + amount·V). With a `lower`, the added counts follow it."""

    _: KW_ONLY
    amount: float = 0.1
    name = "add-lambda"

    def _check(self) -> None:
        self._require(0 <= self.amount < inf, "amount", "it must be finite and not negative")

    def _estimate(self, counts: Counts, lower: Model, heldout: Counts | None) -> Model:
        return _with_prior(counts, lower, self.amount * len(counts.vocabulary))


@dataclass(frozen=True)
class OneCount(Method):
    """Chen and Goodman: (c + m·b)/(C + m), where m = scale·(S + offset)."""

    _: KW_ONLY
    scale: float = 1.0
    offset: float = 1.0
    name = "one-count"

    def _check(self) -> None:
        self._require(0 <= self.scale < inf, "scale", "it must be finite and not negative")
        self._require(0 <= self.offset < inf, "offset", "it must be finite and not negative")

    def _estimate(self, counts: Counts, lower: Model, heldout: Counts | None) -> Model:
        counts.require_whole(self.name)
        singletons = counts.sum_rows(counts.values == 1)
        return _with_prior(counts, lower, self.scale * (singletons + self.offset))


@dataclass(frozen=True)
class WittenBell(Method):
    """(c + m·b)/(C + m), where m = scale·T."""

    _: KW_ONLY
    scale: float = 1.0
    name = "witten-bell"

    def _check(self) -> None:
        self._require(0 <= self.scale < inf, "scale", "it must be finite and not negative")

    def _estimate(self, counts: Counts, lower: Model, heldout: Counts | None) -> Model:
        return _with_prior(counts, lower, self.scale * counts.distinct)


@dataclass(frozen=True)
class Interpolation(Method):
    """weight·c/C + (1 − weight)·b."""

    _: KW_ONLY
    weight: float = 0.9
    name = "interpolation"

    def _check(self) -> None:
        self._require(0 <= self.weight <= 1, "weight", "it must lie between 0 and 1")

    def _estimate(self, counts: Counts, lower: Model, heldout: Counts | None) -> Model:
        return _mixed(counts, lower, np.full(len(counts.totals), float(self.weight)))


@dataclass(frozen=True)
class JelinekMercer(Method):
    """Interpolation whose weights are fitted by `steps` of EM on held-out events.

    Contexts share a weight within each of `buckets` ranges of C, which hold about as many
    held-out events each.
    """

    _: KW_ONLY
    buckets: int = 5
    steps: int = _EM_STEPS
    name = "jelinek-mercer"

    def _check(self) -> None:
        whole = isinstance(self.buckets, int) and 1 <= self.buckets <= 10_000
        self._require(whole, "buckets", "it must be a whole number from 1 to 10,000")
        whole = isinstance(self.steps, int) and self.steps >= 0
        self._require(whole, "steps", "it must be a whole number, 0 or more")

    def _estimate(self, counts: Counts, lower: Model, heldout: Counts | None) -> Model:
        weights, edges = np.full(self.buckets, 0.5), np.zeros(0)
        if (tuning := self._tuning_data(counts, lower, heldout)) is not None:
            kept, kept_lower, held = tuning
            rows = kept.find_rows(held.contexts)[held.rows]
            entries = kept.find_entries(rows, held.columns)
            own = np.where(entries >= 0, kept.values[entries] / kept.totals[rows], 0.0)
            below = kept_lower.at_entries(held)
            telling = (rows >= 0) & (own + below > 0)
            if telling.any():
                totals, times = kept.totals[rows[telling]], held.values[telling]
                cuts = np.arange(1, self.buckets) / self.buckets
                edges = np.quantile(totals, cuts, weights=times, method="inverted_cdf")
                bucket = np.searchsorted(edges, totals)
                weights = self._fit_weights(own[telling], below[telling], times, bucket)
                edges = np.where(edges < totals.max(), edges, inf)  # no bucket without events
                edges *= counts.values.sum() / kept.values.sum()
        return _mixed(counts, lower, weights[np.searchsorted(edges, counts.totals)])

    def _fit_weights(
        self, own: np.ndarray, below: np.ndarray, times: np.ndarray, bucket: np.ndarray
    ) -> np.ndarray:
        weights = np.full(self.buckets, 0.5)
        events = np.bincount(bucket, times, self.buckets)
        for _ in range(self.steps):
            share = weights[bucket] * own
            share /= share + (1 - weights[bucket]) * below
            np.divide(
                np.bincount(bucket, times * share, self.buckets), events, weights, where=events > 0
            )
            weights = weights.clip(_WEIGHT_MARGIN, 1 - _WEIGHT_MARGIN)
        return weights


@dataclass(frozen=True)
class AbsoluteDiscounting(Method):
    """(c − D)/C + (D·T/C)·b. By default D = n₁/(n₁ + 2n₂), from this order's counts."""

    _: KW_ONLY
    discount: float | None = None
    name = "absolute-discounting"

    def _check(self) -> None:
        valid = self.discount is None or 0 <= self.discount <= 1
        self._require(valid, "discount", "it must lie between 0 and 1")

    def _estimate(self, counts: Counts, lower: Model, heldout: Counts | None) -> Model:
        if self.discount is not None:
            return _discounted(counts, lower, self.discount)
        counts.require_whole(f"{self.name} without a discount")
        return _discounted(counts, lower, one_discount(counts.values, self.name))


@dataclass(frozen=True)
class KneserNey(AbsoluteDiscounting):
    """Absolute discounting whose lower model counts the contexts that an outcome continues."""

    name = "kneser-ney"
    _lower_counts_continuations = True


@dataclass(frozen=True)
class ModifiedKneserNey(Method):
    """Kneser–Ney with one discount for counts of 1, one for 2 and one for the rest."""

    name = "modified-kneser-ney"
    _lower_counts_continuations = True

    def _estimate(self, counts: Counts, lower: Model, heldout: Counts | None) -> Model:
        counts.require_whole(self.name)
        return _discounted(counts, lower, three_discounts(counts.values, self.name))
