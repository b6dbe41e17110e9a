"""Hierarchical A* (Felzenszwalb and McAllester 2007; Pauls and Klein 2009)."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ...core.errors import InputError
from ...core.simd.vectors import aligned_empty
from ...corpus.trees import Sentences
from ...dp.sparse.rules import Fanout, Lexical, Rules, starts
from ...dp.sparse.semirings import MaxPlus
from ...dp.sparse.sweep import best_scores
from ...engine.chart import Decoded
from ...grammar.bounds import Contexts
from ...grammar.hierarchy import coarse_image, level_count, rules_of, sentence_axioms
from ...grammar.lexicon import Axioms
from ...grammar.pcfg import Grammar
from ...grammar.projection import Merge, relax
from .cky import Cky
from .hastar_kernel import (
    FINEST_POPS,
    FOUND,
    LANES,
    LEXICAL,
    OUT_OF_ROOM,
    POPS,
    PUSHES,
    SYMBOL,
    Items,
    Levels,
    search,
)


class HierarchicalAStar:
    """Exact search with the inside and outside items of a chain of grammars on one agenda.

    Each level's outside scores are the next finer level's heuristic, and are computed only as far
    as it needs them. The coarsest level's own heuristic is the precomputed one of `ContextBounds`.

    Args:
        levels: the coarser grammars to use. 0 is that of the plain labels, and k that of a latent
            grammar's k-th split-merge cycle. The default is the best that we found.
        tilt: of the coarser grammars' scores, as in `relax`. It was tuned on craft:dev too.

    Attributes:
        finest_pops: a running total of the pops in the grammar itself. `Decoded.pops` counts those
            of all levels.
    """

    def __init__(
        self,
        grammar: Grammar,
        levels: Sequence[int] | None = None,
        device: str = "cpu",
        tilt: float = 0.6,
    ) -> None:
        self.grammar = grammar
        self.levels = _best_levels(grammar) if levels is None else sorted(set(levels))
        if not self.levels:
            raise InputError("levels is empty, but hierarchical A* needs a coarser grammar")
        self.finest_pops = 0

        # From the finest level to the coarsest.
        chain, counts = [rules_of(grammar)], grammar.counts
        self._merges: list[Merge] = []
        image: np.ndarray = np.arange(len(grammar.symbols))
        for level in reversed(self.levels):
            step = np.zeros(chain[-1].symbols, np.int32)
            step[image] = coarse_image(grammar, level)
            coarse, merge = relax(chain[-1], counts, step, tilt)
            chain.append(coarse)
            self._merges.append(merge)
            image, counts = step[image], np.bincount(step, counts)
        self._contexts = Contexts(chain[-1], image[grammar.lexicon.symbols], device)
        sizes = np.array([rules.symbols for rules in chain])
        self._offsets = sizes.sum() - sizes.cumsum()
        self._rules = _union(chain, self._offsets)
        self._levels, self._window_rules = _index(self._rules, chain, self._merges, self._offsets)

    def decode(self, sentences: Sentences, tags: Sentences | None = None) -> list[Decoded]:
        return [self._decode(axioms) for axioms in sentence_axioms(self.grammar, sentences, tags)]

    def _decode(self, axioms: Axioms) -> Decoded:
        status, room = OUT_OF_ROOM, 1 << 18
        while status == OUT_OF_ROOM:
            room *= 16
            items, leaves = self._start(axioms, room)
            status = search(MaxPlus(), self._levels, items, leaves)
        self.finest_pops += int(items.counts[FINEST_POPS])
        pops, pushes = int(items.counts[POPS]), int(items.counts[PUSHES])
        if status == FOUND:
            return Decoded(*self._derivation(axioms, items.back), pops, pushes)
        del items
        # The bounds have kept out most fragments, as they are in no full parse.
        (fallback,) = self._exhaustive.decode_axioms([axioms])
        self.finest_pops += fallback.pops
        return fallback._replace(pops=pops + fallback.pops, pushes=pushes + fallback.pushes)

    @cached_property
    def _exhaustive(self) -> Cky:
        return Cky(self.grammar)

    def _start(self, axioms: Axioms, room: int) -> tuple[Items, np.ndarray]:
        """The tables with the words' items in them, and those items' symbols and positions."""
        length, coarse = len(axioms.unigram), self._levels.first_finest
        spans, shift = length * (length + 1) // 2, best_scores(axioms)
        words: list[Lexical] = [axioms]
        for merge in self._merges:
            words.append(merge.words(words[-1]))
        heuristic = self._contexts.outside(words[-1], shift)
        items = Items(
            _table(spans, self._rules.symbols),
            _table(spans, coarse),
            _table(spans, coarse + heuristic.shape[1]),
            np.empty((spans, len(self.grammar.symbols), 2), np.int32),
            np.zeros((2, length + 1, self._rules.symbols, length // 64 + 1), np.int64),
            np.empty(room, np.float32),
            np.empty(room, np.int64),
            np.zeros(4, np.int64),
        )
        items.bound[:, coarse : coarse + heuristic.shape[1]] = heuristic
        for level, offset in zip(words, self._offsets, strict=True):
            positions = np.repeat(np.arange(length), np.diff(level.offsets))
            rows = positions * (positions + 3) // 2
            items.inside[rows, level.symbols + offset] = level.logp - shift[positions]
            if level is axioms:
                items.back[rows, level.symbols] = LEXICAL, 0
        return items, np.column_stack((words[-1].symbols, positions))

    def _derivation(self, axioms: Axioms, back: np.ndarray) -> tuple[np.ndarray, float]:
        rules, offset = self._rules, self._levels.first_finest
        nodes, tags, logprob = [], [], 0.0
        stack = [(self.grammar.start, 0, len(axioms.unigram))]
        while stack:
            nodes.append(stack.pop())
            symbol, start, end = nodes[-1]
            rule, split = back[end * (end - 1) // 2 + start, symbol].tolist()
            if rule == LEXICAL:
                tags.append(symbol)
            elif split:
                rule = self._window_rules[rule]
                _, left, right = rules.binary[rule].tolist()
                stack += (right - offset, split, end), (left - offset, start, split)
                logprob += rules.binary_logp[rule]
            else:
                stack.append((rules.unary.item(rule, 1) - offset, start, end))
                logprob += rules.unary_logp[rule]
        logprob += axioms.logp[axioms.symbols == np.repeat(tags, np.diff(axioms.offsets))].sum()
        return np.array(nodes, np.int32), float(logprob)


def _best_levels(grammar: Grammar) -> list[int]:
    """The nearest level alone; `benchmarks/headline.py hierarchies` compares others."""
    return [level_count(grammar) - 1]


def _table(spans: int, columns: int) -> np.ndarray:
    table = aligned_empty(spans * -(-columns // LANES) * LANES, dtype=np.float32)
    table.fill(-np.inf)
    return table.reshape(spans, -1)


def _union(chain: list[Rules], offsets: np.ndarray) -> Rules:
    levels = list(zip(chain, offsets, strict=True))
    return Rules(
        sum(rules.symbols for rules in chain),
        chain[0].start + offsets[0],
        np.concatenate([rules.binary + offset for rules, offset in levels]),
        np.concatenate([rules.binary_logp for rules in chain]),
        np.concatenate([rules.unary + offset for rules, offset in levels]),
        np.concatenate([rules.unary_logp for rules in chain]),
    )


def _index(
    rules: Rules, chain: list[Rules], merges: list[Merge], offsets: np.ndarray
) -> tuple[Levels, np.ndarray]:
    """The kernel's tables, and the rule in each lane of the windows."""
    coarse, coarsest = int(offsets[0]), chain[-1].symbols
    symbols = np.zeros(rules.symbols, SYMBOL)
    symbols["bound"][:coarsest] = coarse + np.arange(coarsest)
    for level, (own, offset) in enumerate(zip(chain, offsets, strict=True)):
        rows = symbols[offset : offset + own.symbols]
        rows["root"] = own.start + offset
        if level < len(merges):
            rows["bound"] = merges[level].image + offsets[level + 1]
            rows["potential"] = merges[level].potential
    images = symbols["bound"][coarsest:]

    block, lane = np.divmod(rules.binary[:, 0], LANES)
    windows, window_of = np.unique(rules.pair_of * rules.symbols + block, return_inverse=True)
    lanes = window_of * LANES + lane
    weights = _table(len(windows), LANES).ravel() if len(windows) else np.empty(0, np.float32)
    weights[lanes] = rules.binary_logp
    window_rules = np.zeros(len(weights), np.int32)
    window_rules[lanes] = np.arange(len(lanes))
    first = starts(windows // rules.symbols, len(rules.pairs))
    sources = (2 * rules.pairs.astype(np.int64) + [0, 1]).ravel()
    partners = [rules.pairs[:, ::-1].ravel(), first[:-1].repeat(2), first[1:].repeat(2)]

    def single(fanout: Fanout) -> Fanout:
        return fanout._replace(weight=fanout.weight.astype(np.float32))

    levels = Levels(
        symbols,
        coarse,
        starts(images, coarse),
        (np.argsort(images, kind="stable") + coarsest).astype(np.uint32),
        single(rules.parents_of_child),
        single(rules.children_of_parent),
        single(rules.pairs_of_parent),
        rules.pairs,
        starts(sources, 2 * rules.symbols),
        np.column_stack(partners)[np.argsort(sources, kind="stable")],
        (windows % rules.symbols * LANES).astype(np.uint32),
        weights,
    )
    return levels, window_rules
