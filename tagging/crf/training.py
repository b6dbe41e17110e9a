"""Training CRFs of fixed order, and learning a variable order with an active set."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from math import inf
from typing import Any

import numpy as np

from ...core.checkpoint import Checkpoint, refill
from ...core.checks import require_setting
from ...core.epochs import resumable_epochs
from ...core.key_table import find_rows, key_table
from ...core.saving import require
from ..data import Examples, Index, Progress, require_table
from . import features
from .group_lasso import budget_step, nonzero_groups, proximal_step
from .histories import BEGIN, MAX_ARCS, Histories, saved_histories
from .steps import AdaGradState, Encoded, learn_from, step_work
from .sums import machine, sum_work

_BATCH = 25  # sentences between updates of the tag strings' weights
_INITIAL_SQUARE = 0.1
_STRING_RATE = 0.07
_SEARCH_RATE = 0.3
_LEAST_OCCURRENCES = 5
_LEAST_FEATURE = (2, 2)
_LARGEST_SCORE = 60.0  # keeps the sums' products of exponentials within float64

Weights = tuple[np.ndarray, np.ndarray]  # of the features, and of the tag strings
Score = Callable[[np.ndarray, np.ndarray], float]


@dataclass(frozen=True, kw_only=True)
class CRFSettings:
    """How to train a CRF. Giving `budget` or `penalty` makes its order variable.

    Attributes:
        order: How many earlier tags a fixed-order CRF sees: 0, 1 or 2.
        budget: The most arcs, states × tags, that the model may have.
        penalty: The group lasso's weight for each sentence; more leaves fewer states.
        selection: How a budget's states are chosen: by "saliency", which is the default, or by
            the paper's group "lasso".
        features: "rich", or "basic" for less about the neighbouring words.
        rounds: How often the active set grows, which is also the longest history.
        epochs: Passes over the corpus once the states are chosen.
        rate: AdaGrad's step for feature weights.
        dropout: The share of a token's features hidden at each step.
        l2: The weight of half the squared norm of the tag strings' weights.
        floor: Training's sums skip tags and states below this share of the best. 0 is exact.
        failure_arcs: Weigh only tag strings in the corpus, and sum exactly over them alone.
    """

    order: int = 1
    budget: int | None = None
    penalty: float | None = None
    selection: str | None = None
    features: str = "rich"
    rounds: int = 3
    epochs: int = 10
    rate: float = 0.2
    dropout: float = 0.3
    l2: float = 1.0
    floor: float = 1e-4
    failure_arcs: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        for name, holds, rule in (
            ("order", self.order in (0, 1, 2), "0, 1 or 2"),
            ("budget", (self.budget or 0) <= MAX_ARCS, f"at most {MAX_ARCS:,} arcs"),
            ("penalty", self.penalty is None or 0 <= self.penalty < inf, "0 or more"),
            ("penalty", None in (self.penalty, self.budget), "left out when there is a budget"),
            ("selection", self.selection in (None, "saliency", "lasso"), "saliency or lasso"),
            ("selection", self.selection is None or self.budget is not None, "given with a budget"),
            ("features", self.features in features.TEMPLATES, "rich or basic"),
            ("rounds", self.rounds >= 1, "1 or more"),
            ("epochs", self.epochs >= 1, "1 or more"),
            ("rate", 0 < self.rate <= 10, "above 0 and at most 10"),
            ("dropout", 0 <= self.dropout < 1, "at least 0 and below 1"),
            ("l2", 0 <= self.l2 < inf, "0 or more"),
            ("floor", 0 <= self.floor < 1, "at least 0 and below 1"),
            ("seed", self.seed >= 0, "0 or more"),
        ):
            require_setting(holds, name, getattr(self, name), rule)

    @property
    def variable(self) -> bool:
        return self.budget is not None or self.penalty is not None

    @property
    def passes(self) -> int:
        return self.epochs + self.variable * self.rounds

    def first_histories(self, tags: int) -> Histories:
        """It refuses too many arcs, so call it before the features are worked out."""
        if self.budget is not None:
            rule = f"from {tags}, one arc for each tag, to {MAX_ARCS:,}"
            require_setting(tags <= self.budget <= MAX_ARCS, "budget", self.budget, rule)
        return Histories.of_order(0 if self.variable else self.order, tags)

    def given(self) -> dict[str, Any]:
        """For a checkpoint's fingerprint, which must stay that of the first release's."""
        return {k: v for k, v in asdict(self).items() if (k, v) != ("selection", None)}

    def record(self) -> dict[str, Any]:
        return self.given() | ({"order": None} if self.variable else {})


def encode(
    examples: Examples, words: Index, templates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The keys of the features that are common enough, and their (tokens, templates) rows or -1."""
    text = examples.text
    keys = np.empty((len(templates), len(text.words)), np.uint64)
    hashes = features.describe(words.items)
    features.token_keys(templates, hashes, words.known(text.words), text.offsets, keys)
    common = []
    for (attribute, _, _), found in zip(templates, keys, strict=True):
        distinct, counts = np.unique(found[found != 0], return_counts=True)
        least = (
            1 if attribute < features.PREFIX else _LEAST_FEATURE[int(attribute == features.PAIR)]
        )
        common.append(distinct[counts >= least])
    kept = np.concatenate(common)
    return kept, find_rows(key_table(kept), keys.T)


class CRFTrainer:
    """Holds the feature weights, the active states and their strings' weights."""

    def __init__(
        self, data: Encoded, rows: int, histories: Histories, settings: CRFSettings
    ) -> None:
        self.data, self.histories, self.settings = data, histories, settings
        self.tags, shape = histories.tags, (rows, histories.tags)
        require_table(*shape, np.float32)
        self.strings = np.zeros((len(self.histories), self.tags + 1))
        self.squares = np.full_like(self.strings, _INITIAL_SQUARE)
        self.learner = AdaGradState(
            np.zeros(shape, np.float32),
            np.full(shape, _INITIAL_SQUARE, np.float32),
            float(settings.rate),
            float(settings.dropout),
            float(settings.floor),
        )
        self.random = np.random.default_rng(settings.seed)
        self._best_score = -1.0
        self._mean: list[np.ndarray] = []
        self._best: list[np.ndarray] = []

    def run(
        self, score: Score | None, checkpoint: Checkpoint, progress: Progress | None
    ) -> Weights:
        """The weights averaged over the later epochs: up to the last, or the best by `score`."""
        settings = self.settings
        rounds = settings.passes - settings.epochs
        for done in resumable_epochs(settings.passes, checkpoint, self._restore, self._state):
            passes = done + 1
            if passes <= rounds:
                self._search()
            else:
                self._epoch(self._adagrad_step)
            if (averaged := passes - rounds - settings.epochs // 2) > 0:
                self._average(averaged, score)
            if progress is not None:
                progress(passes, settings.passes)
        weights, strings = self._best or self._mean
        return weights, strings

    def _search(self) -> None:
        self._grow()
        budget, items = self.settings.budget, self.histories.items
        if budget is None or self.settings.selection == "lasso":
            self._epoch(self._sparsifying_step)
            alive = nonzero_groups(self.strings, self.histories.parent)
            self._move_to([items[state] for state in np.flatnonzero(alive)])
            return
        self._epoch(self._adagrad_step)
        self._move_to([items[state] for state in self._by_saliency()[: budget // self.tags]])

    def _by_saliency(self) -> np.ndarray:
        """States by what the likelihood would lose without them; each comes after its prefixes.

        That is weight² × curvature (LeCun, Denker and Solla 1990), for which AdaGrad's sums serve.
        """
        saliency = (self.strings**2 * (self.squares - _INITIAL_SQUARE)).sum(axis=1)
        for state, parent in reversed(list(enumerate(self.histories.parent.tolist()))):
            saliency[parent] = max(saliency[parent], saliency[state])
        return np.argsort(-saliency, kind="stable")

    def _average(self, epochs: int, score: Score | None) -> None:
        latest = self.learner.weights, self.strings
        self._mean = self._mean or [np.zeros_like(weights) for weights in latest]
        for mean, weights in zip(self._mean, latest, strict=True):
            mean += (weights - mean) / epochs
        if score is not None and (reached := score(*self._mean)) > self._best_score:
            self._best, self._best_score = [mean.copy() for mean in self._mean], reached

    def _arrays(self) -> list[np.ndarray]:
        return [self.learner.weights, self.strings, self.learner.squares, self.squares]

    def _state(self, passes: int) -> dict[str, Any]:
        return {
            "passes": passes,
            "histories": self.histories.items,
            "arrays": self._arrays(),
            "mean": self._mean,
            "best": self._best,
            "best_score": self._best_score,
            "random": self.random.bit_generator.state,
        }

    def _restore(self, state: dict[str, Any]) -> int:
        self._move_to(saved_histories(state["histories"], self.tags).items)
        for array, saved in zip(self._arrays(), state["arrays"], strict=True):
            refill(array, saved)
        self._mean, self._best, self._best_score = state["mean"], state["best"], state["best_score"]
        for pair in filter(None, (self._mean, self._best)):
            shapes = [array.shape for array in (*pair, *self._arrays()[:2])]
            require(shapes[:2] == shapes[2:], "the averaged weights have the wrong shape")
        self.random.bit_generator.state = state["random"]
        return int(state["passes"])

    def _occurrences(self) -> np.ndarray:
        arcs = self.histories.count_arcs(self.data.gold, self.data.offsets)
        return self.histories.string_counts(arcs)

    def _grow(self) -> None:
        """Extend each state by every tag that follows it often enough, commonest first."""
        items, occurrences = self.histories.items, self._occurrences()[:, :-1]
        room = max(MAX_ARCS // self.tags - len(items) - 1, 0)
        commonest = np.argsort(-occurrences, axis=None, kind="stable")[:room]
        commonest = commonest[occurrences.flat[commonest] >= _LEAST_OCCURRENCES]
        longer = [(*items[i // self.tags], i % self.tags) for i in commonest.tolist()]
        self._move_to([*items, (BEGIN,), *longer])

    def _move_to(self, items: list[tuple[int, ...]]) -> None:
        """Carry weights and AdaGrad's sums over to other states."""
        histories = Histories(items, self.tags)
        old = np.array([self.histories.index.get(history, -1) for history in histories.items])
        self.strings = np.where(old[:, None] >= 0, self.strings[old], 0.0)
        self.squares = np.where(old[:, None] >= 0, self.squares[old], _INITIAL_SQUARE)
        self.histories = histories

    def _epoch(self, update: Callable[[np.ndarray, int], None]) -> None:
        histories, lengths = self.histories, np.diff(self.data.offsets)
        weighted = self._occurrences() > 0 if self.settings.failure_arcs else None
        arcs = machine(histories, weighted)
        work = step_work(self.data, self.tags)
        sums = sum_work(lengths.max(), len(histories), self.tags)
        order = self.random.permutation(len(lengths))
        for first in range(0, len(order), _BATCH):
            batch, seed = order[first : first + _BATCH], int(self.random.integers(2**62))
            scores = histories.arc_scores(self.strings).clip(-_LARGEST_SCORE, _LARGEST_SCORE)
            counts = np.zeros_like(scores)
            learn_from(
                batch, self.data, self.learner, arcs, np.exp(scores), work, sums, seed, counts
            )
            gradient = histories.string_counts(counts)
            gradient += self.settings.l2 * len(batch) / len(order) * self.strings
            update(gradient if weighted is None else gradient * weighted, len(batch))

    def _adagrad_step(self, gradient: np.ndarray, sentences: int) -> None:
        self.squares += gradient**2
        self.strings -= _STRING_RATE * gradient / np.sqrt(self.squares)

    def _sparsifying_step(self, gradient: np.ndarray, sentences: int) -> None:
        """One step size serves the whole tree, or the proximal step would not be exact."""
        self.squares += gradient**2
        step = _SEARCH_RATE / np.sqrt(self.squares.max())
        strings, parent = self.strings - step * gradient, self.histories.parent
        if self.settings.budget is not None:
            self.strings = budget_step(strings, parent, self.settings.budget // self.tags)
        elif self.settings.penalty is not None:
            self.strings = proximal_step(strings, parent, step * sentences * self.settings.penalty)
