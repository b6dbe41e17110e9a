"""The trees that come after a search's best one."""

from functools import cached_property
from itertools import pairwise

import numpy as np

from ...core.errors import InputError
from ...corpus.trees import Sentences
from ...dp.sparse.semirings import MaxPlus
from ...dp.sparse.sweep import SparseChart, Sweep, best_scores
from ...engine.batch import Batch
from ...engine.chart import Decoded
from ...engine.spans import NO_TABLE
from ...grammar.hierarchy import rules_of
from ...grammar.lexicon import Axioms
from ...grammar.pcfg import MAX_CHART_CELLS, Grammar
from .kbest_kernel import (
    CANDIDATE,
    ITEM,
    OUT_OF_ROOM,
    Inside,
    RulesByParent,
    Scratch,
    best_trees,
    fill,
)

# Each is tried until there are enough trees: how far a tree may trail the best one, in nats;
_MARGINS = (10.0, 30.0, np.inf)
# and how far a span's score may fall below even odds, or below the best tree's lowest.
_SLACKS = (3.0, 7.0, 14.0, 28.0, np.inf)
_MAX_CANDIDATES = 1 << 24  # 2 GB


class KBest:
    """Each list begins with the search's own tree, whose costs all of them carry."""

    def __init__(self, grammar: Grammar) -> None:
        self._grammar, self._scratch = grammar, _scratch(1 << 12)

    def require_charts(self, sentences: Sentences, k: int) -> None:
        """Refuse sentences too long for `by_grammar`, before their best trees are sought."""
        if k > 1:
            length = max(map(len, sentences), default=0)
            self._require_room(length, length * (length + 1))

    def by_grammar(self, axioms: Axioms, best: Decoded, k: int) -> list[Decoded]:
        """Exact: the trees with the most probable derivations."""
        if k == 1 or best.logprob == -np.inf:
            return [best]
        length, symbols = len(axioms.unigram), len(self._grammar.symbols)
        scores = SparseChart(self._sweep, [axioms], [best_scores(axioms)]).log_inside(0)
        row_of = np.arange((length + 1) ** 2, dtype=np.int32).reshape(length + 1, -1)
        leaves = self._leaves(axioms.offsets, axioms.symbols, axioms.logp)
        inside = Inside(row_of, scores.reshape(-1, symbols), NO_TABLE, 0.0, leaves)
        return self._after(best, self._all_rules, inside, k)

    def by_span_scores(
        self, batch: Batch, sentence: int, weight: float, best: Decoded, k: int
    ) -> list[Decoded]:
        """By log probability plus `weight` times the span scores, over the likelier spans."""
        if k == 1 or best.logprob == -np.inf or best.scores is None:
            return [best]
        first, length, dense_row = batch.sentences[sentence].tolist()
        offsets = batch.boundaries["first_axiom"][first : first + length + 1]
        leaves = self._leaves(offsets, batch.axiom_symbols, batch.axiom_logp)
        hidden = np.empty(batch.spans.left.shape[1], np.float32)
        rules, lowest, found = self._acyclic_rules, min(float(best.scores.min()), 0.0), [best]
        for slack in _SLACKS:
            room, rows = 4 * length, OUT_OF_ROOM
            while rows == OUT_OF_ROOM:
                room = min(4 * room, length * (length + 1))
                self._require_room(length, room)
                inside = Inside(
                    np.full((length + 1, length + 1), -1, np.int32),
                    np.empty((room, leaves.shape[1]), np.float32),
                    np.empty((room, len(self._grammar.labels)), np.float32),
                    weight,
                    leaves,
                )
                place, floor = (first, dense_row), lowest - slack
                rows = fill(rules, inside, self._scratch, batch.spans, place, floor, hidden)
            if inside.row_of[0, length] >= 0:
                found = self._after(best, rules, inside._replace(scores=inside.scores[:rows]), k)
            if len(found) == k:
                break
        return found

    def _after(self, best: Decoded, rules: RulesByParent, inside: Inside, k: int) -> list[Decoded]:
        out = np.empty((k, 3))
        for margin in _MARGINS:
            count, margin = OUT_OF_ROOM, margin * (1 + inside.span_weight)
            while count == OUT_OF_ROOM:
                item_at = np.zeros(inside.scores.shape, np.int32)
                count = best_trees(rules, inside, self._scratch, item_at, margin, out)
                if count == OUT_OF_ROOM:
                    self._grow(k, len(inside.leaves))
            if count == k:
                break
        totals, logprobs, _ = out[:count].T.tolist()
        ends = [0, *out[:count, 2].astype(int).tolist()]
        nodes = self._scratch.nodes[: ends[-1]].copy()
        scores = self._scratch.node_scores[: ends[-1]].copy() if len(inside.span_scores) else None
        labelled, known = self._labelled(nodes), self._labelled(best.nodes).tobytes()
        others = [
            (total, nodes[rows], logprob, None if scores is None else scores[rows])
            for total, logprob, rows in zip(
                totals, logprobs, (slice(*pair) for pair in pairwise(ends)), strict=True
            )
            if labelled[rows].tobytes() != known
        ]
        others.sort(key=lambda other: -other[0])  # the chart's float32 may swap near ties
        costs = best.pops, best.pushes
        return [best, *(Decoded(*one[1:3], *costs, one[3]) for one in others[: k - 1])]

    def _labelled(self, nodes: np.ndarray) -> np.ndarray:
        labelled = nodes.astype(np.int32)
        labelled[:, 0] = self._grammar.label_of[nodes[:, 0]]
        return labelled

    def _leaves(self, offsets: np.ndarray, symbols: np.ndarray, logp: np.ndarray) -> np.ndarray:
        leaves = np.full((len(offsets) - 1, len(self._grammar.symbols)), -np.inf)
        words = np.repeat(np.arange(len(leaves)), offsets[1:] - offsets[:-1])
        leaves[words, symbols[offsets[0] : offsets[-1]]] = logp[offsets[0] : offsets[-1]]
        return leaves

    def _require_room(self, length: int, rows: int) -> None:
        if (cells := rows * len(self._grammar.symbols)) > MAX_CHART_CELLS:
            raise InputError(
                f"the best trees of {length:,} words need a chart of {cells:,} cells, and the "
                f"limit is {MAX_CHART_CELLS:,}. Lower max_length."
            )

    def _grow(self, k: int, length: int) -> None:
        if len(self._scratch.items) >= _MAX_CANDIDATES:
            raise InputError(f"{k:,} trees of {length:,} words need more than 2 GB; ask for fewer")
        self._scratch = _scratch(4 * len(self._scratch.items))

    @cached_property
    def _sweep(self) -> Sweep:
        return Sweep(rules_of(self._grammar), MaxPlus(), np.float32)

    @cached_property
    def _all_rules(self) -> RulesByParent:
        grammar = self._grammar
        return _by_parent(grammar, np.ones(len(grammar.unary), bool), grammar.label_of)

    @cached_property
    def _acyclic_rules(self) -> RulesByParent:
        """A unary cycle could collect span scores for ever, so each loses its rarest rule."""
        grammar, size = self._grammar, len(self._grammar.labels)
        parents, children = grammar.label_of[grammar.unary].T
        pairs, pair_of = np.unique(parents.astype(np.int64) * size + children, return_inverse=True)
        uses = np.bincount(
            pair_of, grammar.counts[grammar.unary[:, 0]] * np.exp(grammar.unary_logp)
        )
        reaches, is_kept = np.eye(size, dtype=bool), np.zeros(len(pairs), bool)
        for pair in np.argsort(-uses, kind="stable"):
            parent, child = divmod(pairs[pair], size)
            if not reaches[child, parent]:
                is_kept[pair] = True
                reaches[reaches[:, parent].copy()] |= reaches[child]
        return _by_parent(grammar, is_kept[pair_of], reaches.sum(1)[grammar.label_of])


def _by_parent(grammar: Grammar, unary: np.ndarray, heights: np.ndarray) -> RulesByParent:
    padded = np.pad(grammar.unary[unary], ((0, 0), (0, 1)), constant_values=-1)
    parent, left, right = np.concatenate([grammar.binary, padded]).astype(np.int64).T
    logp = np.concatenate([grammar.binary_logp, grammar.unary_logp[unary]])
    size = len(grammar.symbols)
    keys = (2 * parent + (right < 0)) * size + left
    order = np.argsort(keys, kind="stable")
    _, first, counts = np.unique(keys[order], return_index=True, return_counts=True)
    return RulesByParent(
        np.searchsorted(parent[order][first], np.arange(size + 1)),
        np.column_stack((left[order][first], first, first + counts)),
        right[order],
        logp[order],
        np.array(grammar.label_of, np.int64),
        np.argsort(heights, kind="stable"),
        int(grammar.start),
        int(grammar.phrase_count),
    )


def _scratch(room: int) -> Scratch:
    return Scratch(
        np.empty(room, CANDIDATE),
        np.empty(room, ITEM),
        np.empty(room, np.int32),
        np.zeros(2, np.int64),
        np.empty((room, 3), np.int32),
        np.empty(room, np.float32),
    )
