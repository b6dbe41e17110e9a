"""Sentences with gold trees, made ready for a policy to be tried on them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from nltk import Tree

from ..core.kernels import kernel
from ..core.team import team
from ..corpus.trees import words_of
from ..envs.batch import Batch
from ..envs.chart import Chart
from ..envs.features import item_features
from ..envs.greedy import Outcome, search
from ..envs.reward import Costs, Reward, RewardFunction, answers_for, checked_reward, node_accuracy
from ..envs.rules import RuleIndex
from ..envs.weights import FEATURE_COUNT
from .priority import AgendaSearch

# Words seen this rarely count as unknown. The lexicon has seen the training sentences, which would
# otherwise look easier than new ones are.
RARE = 2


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
    """Runs weights on numbered sentences, and says what each run earns."""

    def __init__(self, agenda: AgendaSearch, trees: Sequence[Tree], reward: RewardFunction) -> None:
        self.agenda, self.trees, self.reward = agenda, trees, reward
        self.sentences = [words_of(tree) for tree in trees]
        self.batch = agenda.prepare(self.sentences, forget=RARE)
        self._answers = answers_for(agenda.grammar, trees)

    def __len__(self) -> int:
        return len(self.trees)

    def gold_items(self, index: int) -> np.ndarray:
        items = self.agenda.grammar.gold_items(self.trees[index], RARE)
        return np.ascontiguousarray(items, np.int32)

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
            accuracy = node_accuracy(
                outcome.nodes, self._answers, index, reward.accuracy == "recall"
            )
            return accuracy + reward.alpha * reward.speed(costs)
        tree = self.agenda.grammar.tree(outcome.nodes, words)
        return checked_reward(reward, tree, self.trees[index], costs)

    def tally(self, weights: np.ndarray) -> Tally:
        """Decode greedily, as the finished parser will."""

        def decode(index: int) -> tuple[float, int, int]:
            outcome = self.run(weights, index)
            return self.earned(outcome, index), outcome.pops, outcome.pushes

        return Tally(*np.mean(team().map(decode, len(self)), axis=0).tolist())
