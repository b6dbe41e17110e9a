"""A sparse grammar's tuned CPU path: the parser's inside-outside, one sentence at a time."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..arrays import as_array, expectation
from ..sparse.rules import Words
from ..tuned import Backward
from .sparse import SparsePCFG


def _sentences(pcfg: SparsePCFG, terminals: Tensor) -> list[Words]:
    rows = zip(as_array(terminals), pcfg.lengths.tolist(), strict=True)
    # from_scores would take NaN for -inf, where the grammar refuses +inf.
    return [Words.from_scores(np.where(np.isnan(row[:n]), np.inf, row[:n])) for row, n in rows]


def forward(pcfg: SparsePCFG, spans: Tensor, *scores: Tensor) -> tuple[Tensor, Backward]:
    sentences = _sentences(pcfg, scores[0])
    log_z = np.array([pcfg._grammar.log_partition(words) for words in sentences])

    def backward(upstream: Tensor, needed: Sequence[bool]) -> list[Tensor | None]:
        marginals = np.zeros(spans.shape if needed[0] else 0)
        terminals, binary, unary = (np.zeros(part.shape) for part in scores)
        for b in np.flatnonzero(log_z > -np.inf):
            words, scale = sentences[b], float(upstream[b])
            sums, n = pcfg._grammar.inside_outside(words), len(words.offsets) - 1
            if needed[0]:
                marginals[b, :n, : n + 1] = scale * np.exp(sums.inside + sums.outside - log_z[b])
            positions = np.repeat(np.arange(n), np.diff(words.offsets))
            terminals[b, positions, words.symbols] = scale * np.exp(sums.lexical - log_z[b])
            binary += scale * np.exp(sums.binary - log_z[b])
            unary += scale * np.exp(sums.unary - log_z[b])
        gradients = zip((marginals, terminals, binary, unary), needed, strict=True)
        return [torch.from_numpy(gradient) if need else None for gradient, need in gradients]

    return torch.from_numpy(log_z), backward


def argmax(pcfg: SparsePCFG, spans: Tensor, terminals: Tensor, *rules: Tensor) -> Tensor:
    chains: dict[tuple[int, int, int], list[int]] = {}
    for b, words in enumerate(_sentences(pcfg, terminals)):
        best = pcfg._grammar.viterbi(words)
        for symbol, start, end in [] if best is None else best.nodes[::-1].tolist():
            chains.setdefault((b, start, end), []).append(symbol)
    found = np.full((*spans.shape[:3], max(map(len, chains.values()), default=1)), -1)
    for span, chain in chains.items():
        found[span][: len(chain)] = chain
    return torch.from_numpy(found).to(terminals.device)


def entropy(pcfg: SparsePCFG, spans: Tensor, terminals: Tensor, *rules: Tensor) -> Tensor:
    grammar, result = pcfg._grammar, np.zeros(len(terminals))
    for b, words in enumerate(_sentences(pcfg, terminals)):
        sums = grammar.inside_outside(words)
        if sums.log_partition > -np.inf:
            scores = np.concatenate([words.logp, grammar.binary_logp, grammar.unary_logp])
            uses = np.concatenate([sums.lexical, sums.binary, sums.unary])
            result[b] = sums.log_partition - expectation(scores, np.exp(uses - sums.log_partition))
    return torch.from_numpy(result)
