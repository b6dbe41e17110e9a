"""A parser's accuracy and cost on a treebank."""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import gymnasium
import numpy as np
from nltk import Tree

from ..agents.parser.parser import Parser
from ..core import InputError
from ..core.distributed import process_group
from ..corpus.brackets import Matches, match
from ..corpus.conventions import PENN, Conventions
from ..corpus.trees import Treebank, load_treebank, words_of
from ..envs.reward import Costs, Reward, RewardFunction, choose_reward, inherits
from .agents import Player
from .measurement import Measurement
from .timing import BATCH_SIZE, Clock, batches_by_length, timed

Progress = Callable[[int, int], None]  # sentences done, and in all

_SUMMARY = (
    "f1", "precision", "recall", "coverage", "sentences", "words", "pops", "pushes", "seconds"
)  # fmt: skip


class Analyser(Protocol):
    """Whatever gives each sentence a `tree`, `status`, `pops` and `pushes`, as `Parser` does."""

    def analyse(self, sentences: list[list[str]], /) -> Sequence[Any]: ...


class PerSentence(NamedTuple):
    """Arrays of shape (sentences,), in the treebank's order."""

    lengths: np.ndarray
    matched: np.ndarray
    gold: np.ndarray
    test: np.ndarray
    parsed: np.ndarray  # bool: a full parse, not a fallback
    pops: np.ndarray
    pushes: np.ndarray
    seconds: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """Scores are in percent; `pops`, `pushes` and `seconds` are totals; `reward` is a mean."""

    per_sentence: PerSentence
    setting: str = ""
    rewards: np.ndarray | None = None  # (sentences,)

    @property
    def reward(self) -> float | None:
        return None if self.rewards is None else float(self.rewards.mean())

    @property
    def matches(self) -> Matches:
        """The matched, gold and test brackets of all the sentences."""
        each = self.per_sentence
        return Matches(int(each.matched.sum()), int(each.gold.sum()), int(each.test.sum()))

    @property
    def f1(self) -> float:
        """Of labelled brackets, counted over all the sentences together."""
        return 100 * self.matches.f1

    @property
    def precision(self) -> float:
        return 100 * self.matches.precision

    @property
    def recall(self) -> float:
        return 100 * self.matches.recall

    @property
    def coverage(self) -> float:
        """The share of sentences that got a full parse, and not a fallback."""
        return 100 * float(self.per_sentence.parsed.mean())

    @property
    def sentences(self) -> int:
        return len(self.per_sentence.lengths)

    @property
    def words(self) -> int:
        return int(self.per_sentence.lengths.sum())

    @property
    def pops(self) -> int:
        return int(self.per_sentence.pops.sum())

    @property
    def pushes(self) -> int:
        return int(self.per_sentence.pushes.sum())

    @property
    def seconds(self) -> float:
        return float(self.per_sentence.seconds.sum())

    def to_dict(self) -> dict[str, float]:
        """The scores and totals, by name."""
        return {name: getattr(self, name) for name in _SUMMARY} | self._mean_reward()

    def _mean_reward(self) -> dict[str, float]:
        return {} if self.reward is None else {"reward": self.reward}

    def measurement(self) -> Measurement:
        """As a point of a `Curve`."""
        each = self.per_sentence
        costs = {"pops": each.pops, "pushes": each.pushes, "seconds": each.seconds}
        details = {"precision": self.precision, "recall": self.recall, "coverage": self.coverage}
        details |= self._mean_reward()
        earned, possible = 2 * each.matched, each.gold + each.test
        return Measurement(earned, possible, each.lengths, costs, self.setting, details)

    def __repr__(self) -> str:
        figures = ", ".join(f"{name}={round(value, 3)}" for name, value in self.to_dict().items())
        return f"Evaluation({figures})"


def evaluate(
    parser_or_agent: Any,
    treebank: Treebank,
    *,
    env: gymnasium.Env | None = None,
    max_length: int | None = None,
    limit: int | None = None,
    conventions: Conventions | None = None,
    clock: Clock = time.perf_counter,
    repeats: int = 1,
    batch_size: int = BATCH_SIZE,
    progress: Progress | None = None,
    reward: RewardFunction | None = None,
) -> Evaluation:
    """Parse a treebank's words, and score the trees against it. The parser sees no gold tags.

    Args:
        parser_or_agent: A `Parser`, a function from observation to action, or a Stable-Baselines3
            model.
        env: Where an agent plays; by default a model's own, or else a plain `AgendaParse-v0`.
        max_length: Leave out sentences of more words.
        limit: Keep only so many of those that remain.
        conventions: How the treebank is read and scored; by default, as the grammar's own was.
        clock: The wall clock by default; `time.process_time` gives CPU time.
        repeats: Time each batch so many times and keep the least.
        batch_size: The most sentences, of similar length, in one call of the parser.
        reward: The one to report. By default an agent's environment's, or else `Reward` at the α
            that the parser was trained for.
    """
    parser = as_analyser(parser_or_agent, env)
    for name, value in (("repeats", repeats), ("batch_size", batch_size)):
        if value < 1:
            raise InputError(f"{name} is {value}, but must be at least 1")
    conventions = conventions or conventions_of(parser)
    punctuation = conventions.punctuation
    reward = reward_of(parser) if reward is None else choose_reward(None, reward)
    golds = load_treebank(treebank, max_length, limit, conventions)
    sentences = [words_of(gold) for gold in golds]
    lengths = [len(words) for words in sentences]
    counts = np.zeros((len(golds), 6), np.int64)
    seconds, rewards = np.zeros((2, len(golds)))
    given = golds if isinstance(parser, Player) and parser.wants_gold else sentences

    by_length = [given[index] for index in np.argsort(lengths, kind="stable")]
    warm_up = parser.analyse([by_length[0], by_length[len(by_length) // 2]])
    warm = {analysis.status for analysis in warm_up}
    group, done = process_group(), 0
    if any(theirs != lengths for theirs in group.all_gather(lengths)):
        raise InputError("the ranks differ in their trees")
    for shared in batches_by_length(lengths, batch_size * group.world_size):
        # Turning the shares keeps the odd sentence from always falling to one member.
        batch = shared[(group.rank + done) % group.world_size :: group.world_size]
        done += len(shared)
        if not batch:
            continue
        words = [given[index] for index in batch]
        analyses, elapsed = timed(parser.analyse, words, clock, repeats)
        if fresh := {analysis.status for analysis in analyses} - warm:
            # The first fallback, say, may have had to compile its own code.
            warm |= fresh
            elapsed = min(elapsed, timed(parser.analyse, words, clock)[1])
        for index, analysis in zip(batch, analyses, strict=True):
            matches = _checked_match(analysis.tree, golds[index], lengths[index], punctuation)
            counts[index] = *matches, analysis.status == "ok", analysis.pops, analysis.pushes
            rewards[index] = _earned(reward, analysis, golds[index], matches, lengths[index])
        effort = np.array([each.pushes for each in analyses]) + [lengths[k] for k in batch]
        seconds[batch] = elapsed * effort / effort.sum()
        if progress:
            progress(done, len(golds))

    matched, gold, test, parsed, pops, pushes = group.all_reduce(counts).T
    seconds = group.all_reduce(seconds)
    each = PerSentence(np.array(lengths), matched, gold, test, parsed > 0, pops, pushes, seconds)
    return Evaluation(each, getattr(parser, "setting", ""), group.all_reduce(rewards))


def reward_of(system: object) -> RewardFunction:
    if isinstance(system, Player):
        return system.reward
    return choose_reward(system.alpha, None) if isinstance(system, Parser) else Reward()


def _earned(
    reward: RewardFunction, analysis: Any, gold: Tree, matches: Matches, length: int
) -> float:
    costs = Costs(analysis.pops, analysis.pushes, length)
    if inherits(reward, "__call__"):
        return reward.of(matches, costs)
    if not np.isfinite(value := float(reward(analysis.tree, gold, costs))):
        raise InputError(
            f"the reward is {value} for {' '.join(words_of(gold))!r}; it must be finite"
        )
    return value


def conventions_of(system: object) -> Conventions:
    """Those of the treebank that a parser's grammar came from; Penn's for any other system."""
    return system.grammar().conventions if isinstance(system, Parser | Player) else PENN


def as_analyser(parser_or_agent: Any, env: gymnasium.Env | None) -> Analyser:
    return parser_or_agent if hasattr(parser_or_agent, "analyse") else Player(parser_or_agent, env)


def _checked_match(
    test: Tree | None, gold: Tree, length: int, punctuation: Collection[str]
) -> Matches:
    if test and (found := len(words_of(test))) != length:
        raise ValueError(f"the parser gave a tree of {found} words for a sentence of {length}")
    return match(test, gold, punctuation)
