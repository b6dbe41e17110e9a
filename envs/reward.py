"""Reward = accuracy + α · speed, for trees and, in compiled form, for the engine's nodes."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from numbers import Real
from typing import Any, Literal, NamedTuple, TypeGuard

import numpy as np
from nltk import Tree

from ..core.errors import InputError
from ..core.kernels import inline_kernel, kernel
from ..corpus.brackets import Matches, brackets, match, scored_label, scored_positions
from ..corpus.trees import words_of
from ..grammar import Grammar

DEFAULT_ALPHA = 0.001
PUSH_COST = 0.1  # the time of a push, in pops; benchmarks/push_cost.py fits it


class Costs(NamedTuple):
    """What a search spent on a sentence, and the sentence's length."""

    pops: int
    pushes: int
    words: int


RewardFunction = Callable[[Tree, Tree, Costs], float]


@dataclass(frozen=True)
class Reward:
    """accuracy − alpha · (pops + push_cost · pushes) / words.

    Accuracy is the sentence's labelled F1 or recall, from 0 to 1. Any other function of the tree,
    the gold tree and the `Costs` can serve as a reward too; this one needs no trees to be built,
    and environments pay its α · `speed` step by step, a subclass's too.
    """

    alpha: float = DEFAULT_ALPHA
    push_cost: float = PUSH_COST
    accuracy: Literal["f1", "recall"] = "f1"

    def __post_init__(self) -> None:
        for name, value in (("alpha", self.alpha), ("push_cost", self.push_cost)):
            if not (isinstance(value, Real) and 0 <= value < np.inf):
                raise InputError(f"{name} is {value!r}, but must be a finite number, 0 or more")
        if self.accuracy not in ("f1", "recall"):
            raise InputError(f"accuracy is {self.accuracy!r}, but must be 'f1' or 'recall'")

    def speed(self, costs: Costs) -> float:
        return -(costs.pops + self.push_cost * costs.pushes) / costs.words

    def __call__(self, tree: Tree, gold: Tree, costs: Costs) -> float:
        return self.of(match(tree, gold), costs)

    def of(self, matches: Matches, costs: Costs) -> float:
        return getattr(matches, self.accuracy) + self.alpha * self.speed(costs)


def choose_reward(alpha: float | None, reward: RewardFunction | None) -> RewardFunction:
    if reward is None:
        return Reward(DEFAULT_ALPHA if alpha is None else alpha)
    if not callable(reward):
        raise InputError(f"reward is {reward!r}; give a function of the tree, gold tree and costs")
    if isinstance(reward, type):
        raise InputError(f"reward is a class; give an instance, such as {reward.__name__}()")
    if alpha is not None:
        warnings.warn(f"alpha={alpha} has no effect, since reward is given too", stacklevel=3)
    return reward


def inherits(reward: RewardFunction, *methods: str) -> TypeGuard[Reward]:
    """Whether it is a `Reward` that leaves these methods as they are."""
    return all(getattr(type(reward), name, None) is getattr(Reward, name) for name in methods)


def accrued(reward: RewardFunction, pops: Any, pushes: Any, words: Any) -> Any:
    """What an unfinished parse, or an array of them, has earned. Other rewards pay at the end."""
    if not isinstance(reward, Reward):
        return 0.0 * pops
    if type(reward).speed is Reward.speed:
        return -reward.alpha * (pops + reward.push_cost * pushes) / words
    speed = np.vectorize(lambda *costs: reward.speed(Costs(*costs)), otypes=[float])
    if not np.isfinite(speeds := speed(pops, pushes, words)).all():
        raise InputError(f"{type(reward).__name__}.speed gave {speeds}; it must be finite")
    return reward.alpha * speeds


def pay(reward: RewardFunction, tree: Tree, gold: Tree, costs: Costs, grammar: Grammar) -> float:
    """A finished parse's whole reward."""
    try:
        if inherits(reward, "__call__"):
            value = reward.of(match(tree, gold, grammar.conventions.punctuation), costs)
        else:
            value = float(reward(tree, gold, costs))
    except Exception as error:
        error.add_note(f"It arose in the reward, for {' '.join(words_of(gold))!r}.")
        raise
    if not np.isfinite(value):
        raise InputError(
            f"the reward is {value} for {' '.join(words_of(gold))!r}; it must be finite"
        )
    return value


class Answers(NamedTuple):
    """The gold brackets of a batch's sentences."""

    keys: np.ndarray  # int64: label, start and end, packed
    first_key: np.ndarray  # int64 (sentences + 1,)
    positions: np.ndarray  # int64: each boundary's place once punctuation is deleted
    first_position: np.ndarray  # int64 (sentences + 1,)
    scored_as: np.ndarray  # int64 (symbols,): the label in a key, or -1


def answers_for(grammar: Grammar, trees: Sequence[Tree]) -> Answers:
    names = [
        None if hidden else scored_label(label)
        for label, hidden in zip(grammar.labels, grammar.hidden, strict=True)
    ]
    ids = {name: index for index, name in enumerate(names) if name is not None}
    positions = [scored_positions(tree, grammar.conventions.punctuation) for tree in trees]
    keys = [
        [
            ids.get(label, len(names)) << 32 | start << 16 | end
            for label, start, end in brackets(tree, places).elements()
        ]
        for tree, places in zip(trees, positions, strict=True)
    ]
    return Answers(
        np.fromiter(chain.from_iterable(keys), np.int64),
        np.cumsum([0, *map(len, keys)]),
        np.fromiter(chain.from_iterable(positions), np.int64),
        np.cumsum([0, *map(len, positions)]),
        np.array([-1 if name is None else ids[name] for name in names])[grammar.label_of],
    )


@inline_kernel
def _key(nodes: np.ndarray, node: int, answers: Answers, first: int) -> int:
    """A node's bracket, or -1 if it is not scored."""
    label = answers.scored_as[nodes[node, 0]]
    has_children = node + 1 < len(nodes) and nodes[node + 1, 1] == nodes[node, 1]
    start = answers.positions[first + nodes[node, 1]]
    end = answers.positions[first + nodes[node, 2]]
    return label << 32 | start << 16 | end if label >= 0 and has_children and start < end else -1


@kernel
def node_accuracy(nodes: np.ndarray, answers: Answers, sentence: int, use_recall: bool) -> float:
    """The accuracy that `Reward` gives the tree of these pre-order nodes."""
    gold = answers.keys[answers.first_key[sentence] : answers.first_key[sentence + 1]]
    first = answers.first_position[sentence]
    matched = found = 0
    for node in range(len(nodes)):
        key = _key(nodes, node, answers, first)
        if key < 0:
            continue
        found += 1
        unmatched = 0
        for wanted in gold:
            unmatched += wanted == key
        for earlier in range(node if unmatched else 0):
            if nodes[earlier, 2] >= nodes[node, 2]:
                unmatched -= _key(nodes, earlier, answers, first) == key
        matched += unmatched > 0
    if len(gold) == 0:
        return 1.0 if found == 0 else 0.0
    return matched / len(gold) if use_recall else 2 * matched / (len(gold) + found)
