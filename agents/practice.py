"""Sentences with gold trees, made ready for a policy to be tried on them."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from nltk import Tree

from ..core.errors import InputError
from ..core.kernels import kernel
from ..corpus.trees import words_of
from ..envs.batch import Batch
from ..envs.chart import Chart
from ..envs.features import item_features
from ..envs.greedy import Outcome, search
from ..envs.reward import Costs, Reward, RewardFunction, answers_for, node_accuracy
from ..envs.rules import RuleIndex
from ..envs.weights import FEATURE_COUNT
from .priority import AgendaSearch


class Tally(NamedTuple):
    """Means over sentences."""

    reward: float
    pops: float
    pushes: float


@kernel
def _write_features(
    chart: Chart, rules: RuleIndex, batch: Batch, pushes: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(pushes)):
        item_features(chart, rules, batch, pushes[row], out[row])


class Practice:
    """Runs weights on numbered sentences, and says what each run earns.

    `forget` makes words seen that rarely count as unknown. The lexicon has seen the training
    sentences, so without it they would look easier than new ones are.
    """

    def __init__(
        self, agenda: AgendaSearch, trees: Sequence[Tree], reward: RewardFunction, forget: int
    ) -> None:
        self.agenda, self.trees, self.reward, self.forget = agenda, trees, reward, forget
        self.sentences = [words_of(tree) for tree in trees]
        self._answers = answers_for(agenda.grammar, trees)
        self._gold: dict[int, np.ndarray] = {}

    def __len__(self) -> int:
        return len(self.trees)

    @cached_property
    def batch(self) -> Batch:
        """All the sentences, under the span scorer as it was at the last `refresh`."""
        return self.agenda.prepare(self.sentences, forget=self.forget)

    def refresh(self) -> None:
        self.__dict__.pop("batch", None)

    def gold_items(self, index: int) -> np.ndarray:
        if index not in self._gold:
            items = self.agenda.grammar.gold_items(self.trees[index], self.forget)
            self._gold[index] = np.ascontiguousarray(items, np.int32)
        return self._gold[index]

    def run(self, weights: np.ndarray, index: int) -> Outcome:
        return search(self.agenda.space, self.batch, weights, index, self.agenda.priority.budget)

    def features(self, pushes: np.ndarray) -> np.ndarray:
        """(pushes, features), for pushes of the last `run`."""
        space, out = self.agenda.space, np.empty((len(pushes), FEATURE_COUNT))
        _write_features(space.chart, space.rules, self.batch, pushes.astype(np.int64), out)
        return out

    def earned(self, outcome: Outcome, index: int) -> float:
        words, reward = self.sentences[index], self.reward
        costs = Costs(outcome.pops, outcome.pushes, len(words))
        if type(reward) is Reward:
            accuracy = node_accuracy(outcome.nodes, self._answers, index, reward.accuracy == "recall")
            return accuracy + reward.alpha * reward.speed(costs)
        value = float(reward(self.agenda.grammar.tree(outcome.nodes, words), self.trees[index], costs))
        if not math.isfinite(value):
            raise InputError(f"the reward is {value} for {' '.join(words)!r}; it must be finite")
        return value

    def tally(self, weights: np.ndarray, indices: Sequence[int] | None = None) -> Tally:
        """Decode greedily, as the finished parser will."""
        rows = []
        for index in range(len(self)) if indices is None else indices:
            outcome = self.run(weights, index)
            rows.append((self.earned(outcome, index), outcome.pops, outcome.pushes))
        return Tally(*np.mean(rows, axis=0).tolist())
