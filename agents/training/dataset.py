"""Sentences with gold trees, made ready for a policy to be tried on them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from nltk import Tree

from ...core.distributed import process_group
from ...core.kernels import kernel
from ...corpus.trees import words_of
from ...engine.batch import Batch
from ...engine.chart import Chart, Decoded
from ...engine.features import item_features
from ...engine.greedy import search
from ...engine.rules import RuleIndex
from ...engine.weights import FEATURE_COUNT
from ...envs.reward import Costs, RewardFunction, answers_for, inherits, node_accuracy, pay
from ...grammar.vocabulary import RARE
from ..search.agenda import AgendaSearch


class Metrics(NamedTuple):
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


class Dataset:
    """Runs weights on numbered sentences, and says what each run earns."""

    def __init__(self, agenda: AgendaSearch, trees: Sequence[Tree], reward: RewardFunction) -> None:
        self.agenda, self.trees, self.reward = agenda, trees, reward
        self.sentences = [words_of(tree) for tree in trees]
        self.batch = agenda.prepare(self.sentences, unk_threshold=RARE)
        self._answers = answers_for(agenda.grammar, trees)

    def __len__(self) -> int:
        return len(self.trees)

    def gold_items(self, index: int) -> np.ndarray:
        items = self.agenda.grammar.gold_items(self.trees[index], RARE)
        return np.ascontiguousarray(items, np.int32)

    def run(self, weights: np.ndarray, index: int) -> Decoded:
        return search(self.agenda.space, self.batch, weights, index, self.agenda.priority.budget)

    def features(self, pushes: np.ndarray) -> np.ndarray:
        """(pushes, features), for pushes of the last `run`."""
        space, out = self.agenda.space, np.empty((len(pushes), FEATURE_COUNT))
        _write_features(space.chart, space.rules, self.batch, pushes.astype(np.int64), out)
        return out

    def episode_return(self, outcome: Decoded, index: int) -> float:
        words, reward = self.sentences[index], self.reward
        costs = Costs(outcome.pops, outcome.pushes, len(words))
        if inherits(reward, "__call__", "of"):
            accuracy = node_accuracy(
                outcome.nodes, self._answers, index, reward.accuracy == "recall"
            )
            return accuracy + reward.alpha * reward.speed(costs)
        tree = self.agenda.grammar.tree(outcome.nodes, words)
        return pay(reward, tree, self.trees[index], costs, self.agenda.grammar)

    def evaluate(self, weights: np.ndarray) -> Metrics:
        """Decode greedily, as the finished parser will."""

        def decode(index: int) -> tuple[float, int, int]:
            outcome = self.run(weights, index)
            return self.episode_return(outcome, index), outcome.pops, outcome.pushes

        return Metrics(*np.mean(process_group().map(decode, len(self)), axis=0).tolist())
