"""Learning a cascade's policy, by fitted Q-iteration on accuracy − α · cost.

Every network parses every sentence once, so the reward of every choice is known and nothing has
to be explored. A network is too sure of what it was trained on: use other sentences.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from nltk import Tree

from ...corpus.brackets import match
from ...corpus.trees import words_of
from ...grammar import Grammar
from ..priority import Priority
from ..scorers.cascade import FEATURES, WORD_FEATURES, CascadePolicy, choose
from ..scorers.ensemble import Ensemble
from ..scorers.neural.scorer import NeuralScorer
from ..search.agenda import AgendaSearch
from ..search.cascade import parse_features, word_features

# The agenda takes about as long for a word as this many million multiply-adds in 8 bits.
SEARCH_COST = 0.5
_RIDGE = 1.0


class Trials(NamedTuple):
    """What each network makes of each sentence."""

    words: np.ndarray  # (sentences,)
    counts: np.ndarray  # (sentences, networks, 3): matched, gold and test brackets
    features: np.ndarray  # (sentences, networks, features)
    costs: np.ndarray  # (networks,) millions of multiply-adds a word, with the search
    reused: np.ndarray | None = None  # (networks,) what having run each saves the last one

    @property
    def accuracy(self) -> np.ndarray:
        """(sentences, networks): less half the brackets that are missed or wrong."""
        return self.counts @ [1, -0.5, -0.5]


def try_networks(
    grammar: Grammar,
    priority: Priority,
    networks: Sequence[NeuralScorer | Ensemble],
    trees: Sequence[Tree],
) -> Trials:
    sentences, punctuation = [words_of(tree) for tree in trees], grammar.conventions.punctuation
    counts, features, seen = [], [], word_features(sentences)
    for network in networks:
        found = AgendaSearch(grammar, replace(priority, scorer=network)).decode(sentences)
        rows = zip(found, sentences, trees, strict=True)
        counts.append([match(grammar.tree(d.nodes, w), tree, punctuation) for d, w, tree in rows])
        features.append(np.hstack([seen, parse_features(grammar, sentences, found)]))
    costs = np.array([network.multiply_adds / 1e6 + SEARCH_COST for network in networks])
    words = np.array([len(each) for each in sentences])
    members = getattr(networks[-1], "networks", ())
    reused = (costs - SEARCH_COST) * [network in members for network in networks]
    return Trials(words, np.stack(counts, 1), np.stack(features, 1), costs, reused)


def fit_policy(trials: Trials, alphas: Sequence[float]) -> CascadePolicy:
    """`alphas` has, for each effort, the brackets that a million multiply-adds must mend."""
    return CascadePolicy(np.array(alphas, float), np.stack([_fit(trials, a) for a in alphas]))


def _fit(trials: Trials, alpha: float) -> np.ndarray:
    words, accuracy, count = trials.words[:, None], trials.accuracy, len(trials.costs)
    weights = np.zeros((count, count, len(FEATURES)))
    # Of running each network and following the policy from there, filled in from the last.
    returns = accuracy - alpha * words * trials.costs
    for stage in reversed(range(count)):
        last = max(stage - 1, 0)
        x = trials.features[:, last, : None if stage else len(WORD_FEATURES)]
        advantages = returns[:, stage:] - accuracy[:, [last]]
        if stage and trials.reused is not None:
            advantages[:, -1] += alpha * trials.words * trials.reused[last]
        # Least squares on the advantage a word, in which a sentence weighs as its words do.
        gram = (x * words).T @ x + _RIDGE * np.eye(x.shape[1])
        weights[stage, stage:, : x.shape[1]] = np.linalg.solve(gram, x.T @ advantages).T
        if stage:
            chosen = choose(weights, stage, x)
            going_on = np.flatnonzero(chosen > last)
            returns[going_on, last] += advantages[going_on, chosen[going_on] - stage]
    return weights


def replay(trials: Trials, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Under one effort's weights: each sentence's last network, and which networks ran on it."""
    network = choose(weights, 0, trials.features[:, 0, : len(WORD_FEATURES)])
    has_run = np.zeros(trials.counts.shape[:2], bool)
    for index in range(len(trials.costs)):
        here = has_run[:, index] = network == index
        if index + 1 < len(trials.costs):
            network[here] = choose(weights, index + 1, trials.features[here, index])
    return network, has_run
