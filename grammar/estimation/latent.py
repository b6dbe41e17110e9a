"""Split-merge training of latent-variable grammars (Petrov, Barrett, Thibaux and Klein 2006)."""

from collections.abc import Callable
from concurrent.futures import Executor
from itertools import pairwise
from typing import Any

import numpy as np

from ...core.checkpoint import Checkpoint
from ...core.saving import require, require_indices
from ..binarization import Binarized
from .emissions import SubstateShares, WordTags
from .expectation import EStepBuffers, Tallies, TrainingTrees, expect
from .markov import neighbouring_tags
from .maximization import LatentModel
from .substates import PairColumns, Substates, first_twins, merge, split

# Rounds of EM in each stage. Between stages, negligible rules are dropped.
AFTER_SPLIT = (20, 10, 10)
AFTER_MERGE = (10, 10)
ROUNDS_PER_CYCLE = sum(AFTER_SPLIT) + sum(AFTER_MERGE)
MERGED_SHARE = 0.5
# Shards depend on the treebank alone and are summed in order, so threads cannot change a result.
NODES_PER_SHARD = 50_000
MAX_SHARDS = 64


class SplitMergeTrainer:
    """Refines the base symbols that `symbol` gives to the treebank's nodes."""

    def __init__(
        self,
        treebank: Binarized,
        pairs: WordTags,
        symbol: np.ndarray,
        pool: Executor,
        after_round: Callable[[int], None],
    ) -> None:
        nodes, self._label_count = treebank.nodes, len(treebank.labels)
        self._pool, self._after_round = pool, after_round
        self._rounds = 0
        self._start = int(symbol[0])
        size = symbol.max() + 1
        label_of = np.empty(size, np.int32)
        label_of[symbol] = nodes.label
        self._columns = PairColumns(label_of, pairs.tag[: len(pairs.seen)])
        self._shares = SubstateShares(pairs, self._label_count)

        leaves, inner = np.flatnonzero(nodes.arity == 0), np.flatnonzero(nodes.arity)
        right = np.where(nodes.right[inner] < 0, -1, symbol[nodes.right[inner]])
        rules = np.column_stack((symbol[inner], symbol[inner + 1], right))
        keys = (rules[:, 0] * size + rules[:, 1]) * (size + 1) + right
        _, example, inner_rule, seen = np.unique(keys, True, True, True)
        rule = np.empty(len(symbol), np.int32)
        rule[inner], rule[leaves] = inner_rule, pairs.token_pair
        roots = np.append(np.flatnonzero(nodes.parent < 0), len(symbol)).astype(np.int32)
        base = symbol.astype(np.int32)
        neighbours = neighbouring_tags(treebank)
        self._forest = TrainingTrees(roots, base, nodes.arity, nodes.right, rule, *neighbours)
        shards = min(len(symbol) // NODES_PER_SHARD + 1, MAX_SHARDS)
        cuts = np.searchsorted(roots, np.linspace(0, len(symbol), shards + 1))
        self._shards = list(pairwise(cuts.tolist()))

        unsplit = np.arange(size, dtype=np.int32)
        ones = np.ones(len(leaves))
        pair_counts = self._columns.table(unsplit, pairs.token_pair, symbol[leaves], ones)
        rules = rules[example].astype(np.int32)
        self.model = self._lay_out(
            Substates((unsplit,), np.arange(len(seen)), rules, seen, pair_counts)
        )

    def run(self, cycles: int, rng: np.random.Generator, checkpoint: Checkpoint) -> None:
        base = self.model.state()

        def restore(saved: dict[str, Any]) -> Substates:
            rng.bit_generator.state = saved["random"]
            lineage, *arrays = saved["substates"]
            state = Substates(tuple(lineage), *arrays)
            _require_refinement(state, base, self._columns)
            require(len(lineage) <= cycles, "it has too many cycles")
            return state

        def capture() -> dict[str, Any]:
            return {"substates": state, "random": rng.bit_generator.state}

        state = checkpoint.load(restore) or base
        self._rounds = (len(state.lineage) - 1) * ROUNDS_PER_CYCLE
        while True:
            self._cycle(state, rng)
            if len(self.model.lineage) > cycles:
                return
            state = self.model.state()
            checkpoint.save(capture)

    def _cycle(self, state: Substates, rng: np.random.Generator) -> None:
        """Split every symbol, train, undo the splits that gained least, and train again."""
        self._train(split(state, self._columns, self._start, rng), AFTER_SPLIT)
        state = self.model.state()
        twins = first_twins(state)
        least_useful = np.argsort(self.tally(twins).merge_loss[twins], kind="stable")
        undone = twins[least_useful[: int(MERGED_SHARE * len(twins))]]
        self._train(merge(state, self._columns, undone), AFTER_MERGE)

    def tally(self, twins: np.ndarray | None = None) -> Tallies:
        """Counts by neighbouring tag, and what merging each of `twins` would lose."""
        _, counts = self.model.symbol_counts()
        share = np.ones(len(counts))
        if twins is not None:
            share[twins] = counts[twins] / (counts[twins] + counts[twins + 1])
            share[twins + 1] = 1 - share[twins]
        return self._round(share)[1]

    def step(self) -> float:
        """One round of EM. Returns the trees' log-likelihood before it."""
        return self._round(np.zeros(0))[0]

    def _lay_out(self, state: Substates) -> LatentModel:
        return LatentModel(state, self._columns, self._shares)

    def _train(self, state: Substates, stages: tuple[int, ...]) -> None:
        for stage, rounds in enumerate(stages):
            self.model = self._lay_out(self.model.state() if stage else state)
            for _ in range(rounds):
                self.step()
                self._rounds += 1
                self._after_round(self._rounds)

    def _round(self, share: np.ndarray) -> tuple[float, Tallies]:
        model, weights = self.model, self.model.weights()
        rows = np.diff(self._forest.roots).max() + 1
        cells, width = (rows, np.diff(weights.first).max()), np.diff(weights.columns).max(initial=0)

        def zeros(dtype: type) -> list[np.ndarray]:
            by_tag = np.zeros((2, self._label_count + 1, len(share)))
            rules, emission = weights.rules.shape, weights.emission.shape
            return [
                np.zeros(rules, dtype),
                np.zeros(emission, dtype),
                np.zeros(len(share)),
                *by_tag,
            ]

        def count(trees: tuple[int, int]) -> tuple[float, list[np.ndarray]]:
            shapes = (cells, cells, rows, width, width)
            space = EStepBuffers(*(np.ones(shape, np.float32) for shape in shapes))
            gradient, pair_counts, *tallied = sums = zeros(np.float32)
            tallies = Tallies(share, *tallied)
            return expect(self._forest, trees, weights, space, gradient, pair_counts, tallies), sums

        likelihood, totals = 0.0, zeros(np.float64)
        for part, sums in self._pool.map(count, self._shards):
            likelihood += part
            for total, addition in zip(totals, sums, strict=True):
                total += addition
        gradient, model.pair_counts, *tallied = totals
        model.rule_counts = gradient * weights.rules
        return likelihood, Tallies(share, *tallied)


def _require_refinement(state: Substates, base: Substates, columns: PairColumns) -> None:
    """Compiled code trusts each latent rule to refine its base rule."""
    base_of = state.base_of
    is_sorted = np.array_equal(np.unique(base_of), base.base_of) and (np.diff(base_of) >= 0).all()
    require(is_sorted, "the symbols do not refine the treebank's")
    require_indices(state.rules + np.array([0, 0, 1]), len(base_of) + 1, "the rules' symbols")
    refined = np.append(base_of, -1)[state.rules]
    is_whole = np.array_equal(np.unique(state.base_rule), base.base_rule)
    require(is_whole and np.array_equal(refined, base.rules[state.base_rule]), "a rule is wrong")
    widest = np.diff(columns.first_symbol(base_of))[columns.pair_tag].max()
    require(state.pair_counts.shape == (len(base.pair_counts), widest), "the words do not fit")
