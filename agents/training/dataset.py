"""Sentences with gold trees, made ready for a policy to be tried on them."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple, TypeVar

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
from ...envs.reward import Answers, Costs, RewardFunction, answers_for, inherits, node_accuracy, pay
from ...grammar import Grammar
from ...grammar.vocabulary import RARE
from ..search.agenda import AgendaSearch

Result = TypeVar("Result")

_PRACTICE_LENGTH = 50  # longer sentences cost much and teach the weights nothing new


class Metrics(NamedTuple):
    """Means over sentences."""

    reward: float
    f1: float  # in percent
    pops: float
    pushes: float


class Example:
    """A gold tree, and what training reads off it, each worked out once."""

    def __init__(self, tree: Tree, grammar: Grammar) -> None:
        self.tree, self.grammar, self.words = tree, grammar, words_of(tree)

    @cached_property
    def gold_items(self) -> np.ndarray:
        return np.ascontiguousarray(self.grammar.gold_items(self.tree, RARE), np.int32)

    @cached_property
    def answers(self) -> Answers:
        return answers_for(self.grammar, [self.tree])


def examples_of(trees: Sequence[Tree], grammar: Grammar) -> list[Example]:
    examples = [Example(tree, grammar) for tree in trees]
    longest = max(_PRACTICE_LENGTH, np.median([len(each.words) for each in examples]))
    return [each for each in examples if len(each.words) <= longest]


@kernel
def _write_features(
    chart: Chart, rules: RuleIndex, batch: Batch, pushes: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(pushes)):
        item_features(chart, rules, batch, pushes[row], out[row])


class Dataset:
    """Runs weights on this rank's share of some examples, and says what each run earns.

    Rare words count as unknown, since the lexicon has seen their gold tags.

    Attributes:
        examples: the share, which an `index` counts.
        numbers: their places among all the examples.
    """

    def __init__(
        self, agenda: AgendaSearch, examples: Sequence[Example], reward: RewardFunction
    ) -> None:
        self.agenda, self.reward, group = agenda, reward, process_group()
        self.numbers = range(group.rank, len(examples), group.world_size)
        self.examples = [examples[number] for number in self.numbers]
        sentences = [example.words for example in self.examples or examples[:1]]
        self.batch = agenda.prepare(sentences, unk_threshold=RARE, scorer_forgets=True)

    def map(self, work: Callable[[int], Result]) -> list[Result]:
        """Every rank's results, in the order of all the examples."""
        return process_group().collate([*map(work, range(len(self.examples)))])

    def run(self, weights: np.ndarray, index: int) -> Decoded:
        return search(self.agenda.space, self.batch, weights, index, self.agenda.priority.budget)

    def features(self, pushes: np.ndarray) -> np.ndarray:
        """(pushes, features), for pushes of the last run."""
        space, out = self.agenda.space, np.empty((len(pushes), FEATURE_COUNT))
        _write_features(space.chart, space.rules, self.batch, pushes.astype(np.int64), out)
        return out

    def episode_return(self, outcome: Decoded, index: int) -> float:
        example, reward = self.examples[index], self.reward
        costs = Costs(outcome.pops, outcome.pushes, len(example.words))
        if inherits(reward, "__call__", "of", "speed"):
            accuracy = node_accuracy(outcome.nodes, example.answers, 0, reward.accuracy == "recall")
            return accuracy + reward.alpha * reward.speed(costs)
        tree = example.grammar.tree(outcome.nodes, example.words)
        return pay(reward, tree, example.tree, costs, example.grammar)

    def evaluate(self, weights: np.ndarray) -> Metrics:
        """Decode greedily, as the finished parser will."""

        def decode(index: int) -> Metrics:
            outcome = self.run(weights, index)
            f1 = 100 * node_accuracy(outcome.nodes, self.examples[index].answers, 0, False)
            return Metrics(self.episode_return(outcome, index), f1, outcome.pops, outcome.pushes)

        return Metrics(*np.mean(self.map(decode), axis=0).tolist())
