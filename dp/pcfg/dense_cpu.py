"""A dense grammar's tuned CPU path. It keeps only charts, and scales the rules again to go back."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from ..arrays import as_array, poison
from ..semirings import NEVER
from ..tuned import Backward
from .dense import DensePCFG
from .dense_kernels import (
    DenseChart,
    WordRules,
    best_derivation,
    dense_inside,
    dense_outside,
    scale_rows,
)

# Sentences that share a grammar go through it together, while their words' rules are this few.
_GROUP_ELEMENTS = 2**21


def _scaled(scores: np.ndarray, rows: int) -> tuple[np.ndarray, np.ndarray]:
    scaled, shifts = np.empty(scores.shape), np.empty(rows)
    scale_rows(scores.reshape(rows, -1), scaled.reshape(rows, -1), shifts)
    return scaled, shifts


class _Grammar:
    def __init__(self, rules: np.ndarray) -> None:
        self.parents, self.symbols, _ = rules.shape
        self.scaled, self.shift = _scaled(rules, self.parents)
        wide = self.scaled[:, : self.parents, : self.parents]
        self.wide = np.ascontiguousarray(wide).reshape(self.parents, -1)

    def by_word(self, words: np.ndarray) -> WordRules:
        flat, shape = words.reshape(-1, self.symbols), (*words.shape[:2], self.parents, -1)
        on_left = (flat @ self.scaled[..., : self.parents]).transpose(1, 0, 2)
        on_right = flat @ self.scaled.reshape(-1, self.symbols).T
        return WordRules(np.ascontiguousarray(on_left).reshape(shape), on_right.reshape(shape))

    def from_words(
        self, words: np.ndarray, uses: WordRules, total: np.ndarray | None
    ) -> np.ndarray:
        """The backward pass of ``by_word``: marginals. Adds the rules' gradient to any total."""
        flat = words.reshape(-1, self.symbols)
        on_left = uses.on_left.reshape(len(flat), self.parents, -1).transpose(1, 0, 2)
        on_right = uses.on_right.reshape(len(flat), -1)
        if total is not None:
            total += (on_right.T @ flat).reshape(total.shape)
            total[..., : self.parents] += flat.T @ on_left
        gradient = on_right @ self.scaled.reshape(-1, self.symbols)
        gradient += (on_left @ self.scaled[..., : self.parents].mT).sum(0)
        return words * gradient.reshape(words.shape)


def _groups(rules: np.ndarray, batch: int, n: int) -> Iterator[tuple[_Grammar, list[slice]]]:
    """Each grammar, and the sentences that have it."""
    if rules.ndim == 4:
        yield from ((_Grammar(own), [slice(b, b + 1)]) for b, own in enumerate(rules))
    else:
        size = max(1, _GROUP_ELEMENTS // (n * rules[..., 0].size))
        yield _Grammar(rules), [slice(b, b + size) for b in range(0, batch, size)]


def forward(
    pcfg: DensePCFG, spans: Tensor, terminals: Tensor, given: Tensor, roots: Tensor
) -> tuple[Tensor, Backward]:
    (batch, n, symbols), parents = terminals.shape, given.shape[-3]
    rules, lengths = as_array(given), as_array(pcfg.lengths)
    words = as_array(pcfg._in_words(terminals.double() + spans.diagonal(1, 1, 2).mT))
    inside = np.array(spans[..., :parents].numpy(force=True), np.float64, order="C")
    spoiled = poison(pcfg, inside)
    spoiled[~(words.max((1, 2)) < np.inf) | ~(rules.max((-3, -2, -1)) < np.inf)] = np.nan
    scaled, word_shifts = _scaled(words, batch * n)
    chart = DenseChart(
        scaled, np.empty_like(inside), np.empty(spans.shape[:3]), np.empty_like(inside)
    )
    chart.shift[:, np.arange(n), np.arange(1, n + 1)] = word_shifts.reshape(batch, n)
    for grammar, groups in _groups(rules, batch, n):
        for group in groups:
            own = DenseChart(*(table[group] for table in chart))
            tables = grammar.wide, grammar.shift, grammar.by_word(own.words)
            if not dense_inside(inside[group], lengths[group], *tables, own):
                return pcfg._untuned_forward(spans, terminals, given, roots)
    whole, is_word = np.full((batch, symbols), -np.inf), lengths == 1
    whole[:, :parents] = inside[np.arange(batch), 0, lengths]
    whole[is_word] = words[is_word, 0]
    log_z, shares = pcfg._rooted(torch.from_numpy(whole), roots)

    def backward(upstream: Tensor, needed: Sequence[bool]) -> list[Tensor | None]:
        tops = shares * upstream[:, None]
        marginals, word_marginals = np.zeros_like(chart.sums), np.zeros_like(scaled)
        marginals[np.arange(batch), 0, lengths] = as_array(tops)[:, :parents]
        word_marginals[is_word, 0] = as_array(tops)[is_word]
        counts = np.empty(rules.shape if needed[2] else 0, rules.dtype)
        for index, (grammar, groups) in enumerate(_groups(rules, batch, n)):
            uses = np.zeros_like(grammar.scaled) if needed[2] else None
            wide_uses = np.zeros_like(grammar.wide)
            for group in groups:
                own = DenseChart(*(table[group] for table in chart))
                by_word = grammar.by_word(own.words)
                word_uses = WordRules(*map(np.zeros_like, by_word))
                found = marginals[group], word_marginals[group], lengths[group]
                dense_outside(*found, grammar.wide, by_word, own, wide_uses, word_uses)
                word_marginals[group] += grammar.from_words(own.words, word_uses, uses)
            if uses is not None:
                uses[:, :parents, :parents] += wide_uses.reshape(parents, parents, parents)
                np.multiply(uses, grammar.scaled, out=counts.reshape(-1, *uses.shape)[index])
        by_span = None
        if needed[0]:
            by_span = torch.nn.functional.pad(torch.from_numpy(marginals), (0, symbols - parents))
            by_span.diagonal(1, 1, 2).copy_(torch.from_numpy(word_marginals).mT)
        by_rule = torch.from_numpy(counts) if needed[2] else None
        return [by_span, torch.from_numpy(word_marginals), by_rule, tops.sum_to_size(roots.shape)]

    return log_z + torch.from_numpy(spoiled), backward


def argmax(
    pcfg: DensePCFG, spans: Tensor, terminals: Tensor, given: Tensor, roots: Tensor
) -> Tensor:
    (batch, n, symbols), parents = terminals.shape, given.shape[-3]
    rules, tops = as_array(given), as_array(roots.expand(batch, symbols))
    trees, halves = np.full(spans.shape[:3], -1), np.empty((n, parents, symbols), rules.dtype)
    for b, length in enumerate(pcfg.lengths.tolist()):
        own = spans[b, :length, : length + 1]
        chart = torch.nn.functional.pad(own[..., :parents], (0, symbols - parents), value=NEVER)
        chart = chart.clone(memory_format=torch.contiguous_format)
        chart.diagonal(1).copy_(own.diagonal(1) + terminals[b, :length].T)
        tree = np.full((length, length + 1), -1)
        best_derivation(
            as_array(chart), rules[b] if rules.ndim == 4 else rules, tops[b], halves, tree
        )
        trees[b, :length, : length + 1] = tree
    return torch.from_numpy(trees)
