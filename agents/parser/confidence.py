"""From the model's log-odds for a tree's nodes to calibrated probabilities.

Two logistic regressions do it, one for phrases and one for whole trees. Until they are fitted, a
phrase has the model's own probability, and a tree the product of its phrases'.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...core.saving import require
from ...corpus.trees import Sentences
from ...engine.chart import Decoded
from ...engine.constraints import phrase_labels
from ...grammar import Grammar
from ..scorers.base import SpanScorer

Span = tuple[str, int, int]
_CHUNK = 256  # trees to work out at once, where their scores are at hand
_SUREST = 14.0  # log-odds
_RIDGE = 2.0  # towards the model's present calibration, which matters only with few trees


class Confidence(NamedTuple):
    tree: float
    phrases: dict[Span, float]


class Calibration(NamedTuple):
    """The weights of `Features.of_phrases` and `Features.of_trees`."""

    phrase: tuple[float, ...] = (1.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    tree: tuple[float, ...] = (1.0, 0.0, 0.0, 0.0)

    @classmethod
    def from_fields(cls, fields: Sequence[Sequence[float]]) -> "Calibration":
        found = cls(*(tuple(map(float, weights)) for weights in fields))
        fits = [*map(len, found)] == [*map(len, cls())]
        require(fits and np.isfinite(np.concatenate(found)).all(), "the calibration does not fit")
        return found


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-x.clip(-30, 30)))


class Features:
    """Of some trees' phrases, one tree after another. Doubt is one less a node's probability."""

    def __init__(
        self, grammar: Grammar, trees: Sequence[np.ndarray], scores: Sequence[np.ndarray]
    ) -> None:
        sizes, nodes = np.array([*map(len, trees)]), np.concatenate(trees)
        odds = np.concatenate(scores).astype(np.float64).clip(-_SUREST, _SUREST)
        labels, tree_of = grammar.label_of[nodes[:, 0]], np.repeat(np.arange(len(sizes)), sizes)
        has_child = np.append((np.diff(nodes[:, 1]) == 0) & (np.diff(tree_of) == 0), False)
        chosen = np.flatnonzero(phrase_labels(grammar)[labels] & has_child)
        self._words = nodes[sizes.cumsum() - sizes, 2]
        self._doubt = np.bincount(tree_of, _sigmoid(-odds))
        self._odds, self._tree_of = odds[chosen], tree_of[chosen]
        starts, ends = nodes[chosen, 1:].T
        self._widths = ends - starts
        names = map(grammar.labels.__getitem__, labels[chosen].tolist())
        self.spans: list[Span] = list(zip(names, starts.tolist(), ends.tolist(), strict=True))
        firsts = np.searchsorted(self._tree_of, np.arange(len(sizes) + 1)).tolist()
        self.rows = [slice(*pair) for pair in pairwise(firsts)]  # of each tree

    def of_phrases(self) -> np.ndarray:
        odds, words = self._odds, self._words[self._tree_of]
        doubt = np.sqrt(self._doubt[self._tree_of] / words)
        columns = odds, np.ones(len(odds)), np.tanh(odds / 3), doubt, np.log(self._widths)
        return np.column_stack((*columns, self._widths == words))

    def of_trees(self, probabilities: np.ndarray) -> np.ndarray:
        logs = np.bincount(self._tree_of, np.log(probabilities), len(self._words))
        logs = np.minimum(logs, -np.exp(-_SUREST))
        odds = logs - np.log(-np.expm1(logs))
        return np.column_stack(
            (odds, np.ones(len(odds)), np.sqrt(self._doubt), np.log(self._words))
        )

    def confidences(self, calibration: Calibration) -> list[Confidence]:
        phrases = _predict(self.of_phrases(), calibration.phrase)
        trees, listed = _predict(self.of_trees(phrases), calibration.tree), phrases.tolist()
        return [
            Confidence(tree, dict(zip(self.spans[rows], listed[rows], strict=True)))
            for tree, rows in zip(trees.tolist(), self.rows, strict=True)
        ]

    def fit(self, golds: Sequence[set[Span]], prior: Calibration) -> Calibration:
        """With few trees, it stays near `prior`."""
        found = [self.spans[rows] for rows in self.rows]
        right = [span in gold for own, gold in zip(found, golds, strict=True) for span in own]
        exact = [set(own) == gold for own, gold in zip(found, golds, strict=True)]
        phrase = _regress(self.of_phrases(), np.array(right), prior.phrase)
        of_trees = self.of_trees(_predict(self.of_phrases(), phrase))
        return Calibration(phrase, _regress(of_trees, np.array(exact), prior.tree))


def _predict(features: np.ndarray, weights: Sequence[float]) -> np.ndarray:
    return _sigmoid((features * weights).sum(1))  # BLAS could round differently in another batch


def _regress(features: np.ndarray, right: np.ndarray, prior: Sequence[float]) -> tuple[float, ...]:
    from scipy.optimize import minimize

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds, moved = features @ weights, weights - prior
        total = np.logaddexp(0, odds).sum() - odds @ right + _RIDGE / 2 * moved @ moved
        return total, (_sigmoid(odds) - right) @ features + _RIDGE * moved

    return tuple(minimize(loss, prior, jac=True, method="L-BFGS-B").x.round(5).tolist())


class Estimator:
    """A model's confidence: by its span scorer, or else by its grammar's posteriors."""

    def __init__(
        self, grammar: Grammar, scorer: SpanScorer | None, calibration: Calibration
    ) -> None:
        self.grammar, self.scorer, self.calibration = grammar, scorer, calibration

    @cached_property
    def evidence(self) -> Callable[..., np.ndarray | None]:
        from .evidence import PosteriorEvidence, SpanEvidence

        if self.scorer is None:
            return PosteriorEvidence(self.grammar)
        return SpanEvidence(self.grammar, self.scorer)

    def scores(
        self, words: Sequence[str], tags: Sequence[str] | None, trees: Sequence[Decoded | None]
    ) -> list[np.ndarray] | None:
        """The log-odds of the nodes of one sentence's trees."""
        found = [one for one in trees if one is not None and len(one.nodes)]
        if len(found) < len(trees):
            return None
        if len(kept := [one.scores for one in found if one.scores is not None]) == len(found):
            return kept
        scores = self.evidence(words, tags, np.concatenate([one.nodes for one in found]))
        ends = np.cumsum([len(one.nodes) for one in found])
        return None if scores is None else np.split(scores, ends[:-1])


class Confidences:
    """Those of one tree for each sentence of a batch, each worked out when it is first wanted."""

    def __init__(
        self,
        estimator: Estimator,
        sentences: Sentences,
        tags: Sentences | None,
        trees: Sequence[Decoded | None],
    ) -> None:
        self._estimator, self._sentences, self._tags = estimator, sentences, tags
        self._trees = trees
        self._known: dict[int, Confidence | None] = {}

    def is_cheap(self, index: int) -> bool:
        tree = self._trees[index]
        return index in self._known or tree is None or tree.scores is not None

    def of(self, index: int) -> Confidence | None:
        if index not in self._known:
            self._known.update(self._work_out(index))
        return self._known[index]

    def features(self, indices: Sequence[int]) -> tuple[list[int], Features | None]:
        """Those of some trees that can be scored, and their features."""
        scored = {}
        for k in indices:
            tree, tags = self._trees[k], None if self._tags is None else self._tags[k]
            scores = self._estimator.scores(self._sentences[k], tags, [tree])
            if tree is not None and scores is not None:
                scored[k] = tree.nodes, scores[0]
        columns = zip(*scored.values(), strict=True)
        return [*scored], Features(self._estimator.grammar, *columns) if scored else None

    def _work_out(self, index: int) -> dict[int, Confidence | None]:
        near = range(index, min(index + _CHUNK, len(self._trees)))
        wanted = [k for k in near if k == index or (k not in self._known and self.is_cheap(k))]
        scored, features = self.features(wanted)
        found = features.confidences(self._estimator.calibration) if features else []
        return dict.fromkeys(wanted) | dict(zip(scored, found, strict=True))


class RankedConfidences(Confidences):
    """Those of one sentence's best trees. The others share what the first one leaves."""

    def _work_out(self, index: int) -> dict[int, Confidence | None]:
        estimator, trees = self._estimator, [one for one in self._trees if one is not None]
        tags = None if self._tags is None else self._tags[0]
        scores = estimator.scores(self._sentences[0], tags, self._trees)
        if scores is None:
            return dict.fromkeys(range(len(self._trees)))
        features = Features(estimator.grammar, [one.nodes for one in trees], scores)
        first, *others = features.confidences(estimator.calibration)
        if not others:
            return {0: first}
        totals = np.array(
            [one.logprob if one.scores is None else one.scores.sum() for one in trees], np.float64
        )
        odds = np.exp(np.maximum(np.minimum.accumulate(totals)[1:] - totals[0], -80.0))
        shares = (odds * min(first.tree, (1 - first.tree) / odds.sum())).tolist()
        rest = [one._replace(tree=share) for one, share in zip(others, shares, strict=True)]
        return dict(enumerate([first, *rest]))
