"""Networks of rising size, and the policy that says which of them a sentence is worth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from ...core.errors import InputError
from ...core.saving import Saved, require
from ...corpus.trees import Sentences
from ...engine.spans import SpanTables
from .ensemble import Ensemble
from .neural.scorer import NeuralScorer

EFFORTS = np.arange(-3, 4)
# What the policy sees of a sentence. Doubt is one less the probability of a node of the tree.
WORD_FEATURES = ("bias", "log_words", "inverse_words")
PARSE_FEATURES = (
    "phrase_doubt",  # these three are sums, divided by the words
    "hidden_doubt",
    "tag_doubt",
    "root_of_doubt",
    "most_doubt",
    "log_pops",
    "fallback",
)
FEATURES = WORD_FEATURES + PARSE_FEATURES


@dataclass(frozen=True, eq=False)
class CascadePolicy:
    """Linear estimates of the reward, accuracy − α · cost, that each network would add a word.

    Attributes:
        alphas: (efforts,), the α that each of `EFFORTS` stands for.
        weights: (efforts, stages, levels, features). Stage 0 comes before any network, and sees
            the words alone. Stage k comes after network k − 1, which it may keep, or it may go on
            to any larger one.
    """

    alphas: np.ndarray
    weights: np.ndarray

    def at(self, effort: float) -> np.ndarray:
        """The weights for an effort. Past either end, they stay as they are there."""
        shares = [np.interp(effort, EFFORTS, row) for row in np.eye(len(EFFORTS))]
        return np.tensordot(shares, self.weights, 1)


def choose(weights: np.ndarray, stage: int, features: np.ndarray) -> np.ndarray:
    """Each sentence's next network, by one effort's weights. Network `stage` − 1 means stopping."""
    least = max(stage - 1, 0)
    # BLAS could round a row differently in another batch.
    values = (features[:, None] * weights[stage, least:, : features.shape[1]]).sum(2)
    return least + values.argmax(1)


@dataclass(frozen=True, eq=False, repr=False)
class CascadeScorer:
    """A `SpanScorer` that is several networks, smallest first, for the same labels.

    The search `learned` chooses among its `levels`: the networks and then, if `ensemble` numbers
    some of them, the mean of those. All else takes the tables of `networks[usual]`.
    """

    kind: ClassVar[str] = "cascade"

    networks: Sequence[NeuralScorer]
    policy: CascadePolicy
    usual: int
    ensemble: Sequence[int] = ()

    def __post_init__(self) -> None:
        count, (alphas, weights) = len(self.networks), (self.policy.alphas, self.policy.weights)
        levels = count + bool(self.ensemble)
        shape = len(EFFORTS), levels, levels, len(FEATURES)
        if (alphas.shape, weights.shape) != (shape[:1], shape) or not np.isfinite(weights).all():
            raise InputError(f"a policy for {count} networks needs finite weights of shape {shape}")
        if missing := [k for k in (self.usual, *self.ensemble) if k not in range(count)]:
            raise InputError(f"the cascade names network {missing[0]}, but there are {count}")
        if any(network.labels != self.labels for network in self.networks):
            raise InputError("a cascade's networks must have the same labels")

    @property
    def default(self) -> NeuralScorer:
        return self.networks[self.usual]

    @property
    def levels(self) -> list[NeuralScorer | Ensemble]:
        members = [self.networks[k] for k in self.ensemble]
        return [*self.networks, *([Ensemble(members)] if members else [])]

    @property
    def labels(self) -> list[str]:
        return self.default.labels

    def tables(self, sentences: Sentences) -> SpanTables:
        return self.default.tables(sentences)

    def with_networks(self, networks: Sequence[NeuralScorer]) -> "CascadeScorer":
        """The same policy over other networks of about the same sizes."""
        return replace(self, networks=list(networks))

    def to(self, device: str) -> "CascadeScorer":
        return self.with_networks([network.to(device) for network in self.networks])

    def to_saved(self) -> Saved:
        """What all the networks have in common, such as the embeddings, is saved once."""
        parts = [network.to_saved() for network in self.networks]
        shared = Saved(
            NeuralScorer.kind,
            _common([part.fields for part in parts], lambda a, b: a == b),
            _common([part.arrays for part in parts], np.array_equal),
        )
        fields = {"networks": len(parts), "usual": self.usual, "features": FEATURES}
        fields["ensemble"] = list(self.ensemble)
        arrays = {"alphas": self.policy.alphas, "policy": self.policy.weights}
        saved = Saved(self.kind, fields, arrays).with_part("shared", shared)
        for index, (kind, own_fields, own_arrays) in enumerate(parts):
            own = _without(own_fields, shared.fields), _without(own_arrays, shared.arrays)
            saved = saved.with_part(f"network{index}", Saved(kind, *own))
        return saved

    @classmethod
    def from_saved(cls, saved: Saved) -> "CascadeScorer":
        require(tuple(saved.fields["features"]) == FEATURES, "the policy's features are unknown")
        shared = saved.part("shared")
        networks: list[NeuralScorer] = []
        for index in range(saved.fields["networks"]):
            kind, fields, arrays = saved.part(f"network{index}")
            whole = Saved(kind, shared.fields | fields, shared.arrays | arrays)
            known = networks[0].vocabulary if networks and "vocabulary" not in fields else None
            networks.append(NeuralScorer.from_saved(whole, vocabulary=known))
        policy = CascadePolicy(saved.arrays["alphas"], saved.arrays["policy"])
        return cls(networks, policy, saved.fields["usual"], saved.fields.get("ensemble", ()))


def networks_of(scorer: Any) -> Sequence[NeuralScorer]:
    """Smallest first. Other kinds of scorer have none."""
    if isinstance(scorer, CascadeScorer):
        return scorer.networks
    return [scorer] if isinstance(scorer, NeuralScorer) else []


def _common(parts: list[dict[str, Any]], equal: Any) -> dict[str, Any]:
    first, *rest = parts
    return {
        name: value
        for name, value in first.items()
        if all(name in other and equal(value, other[name]) for other in rest)
    }


def _without(part: dict[str, Any], shared: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in part.items() if name not in shared}
