"""Treebank grammars: Markovize the binarized trees, then take relative frequencies."""

from typing import Any

import numpy as np

from ..binarization import Binarized, distinct
from ..lexicon import offsets_of
from ..pcfg import Grammar
from .emissions import SubstateShares, WordTags, build_lexicon


def neighbouring_tags(treebank: Binarized) -> tuple[np.ndarray, np.ndarray]:
    """The tags just before and just after each node; one past the last label at an edge."""
    nodes, edge = treebank.nodes, len(treebank.labels)
    tags = nodes.label[nodes.arity == 0]
    before, after = np.append(edge, tags), np.append(tags, edge)
    roots = nodes.parent < 0
    before[nodes.start[roots]] = after[nodes.end[roots]] = edge
    return before[nodes.start].astype(np.int32), after[nodes.end].astype(np.int32)


def markovize(treebank: Binarized, vertical: int, horizontal: int) -> tuple[np.ndarray, list[str]]:
    """Each node's symbol, and the symbols' names.

    A phrase records its nearest `vertical` - 1 ancestors. A node added by binarization records
    the same, and its last `horizontal` children. Naming the children that it covers, rather than
    the siblings that follow, means that two finished items fit few parents.
    """
    nodes, labels = treebank.nodes, treebank.labels
    index = np.arange(len(nodes.label))
    added = treebank.hidden[nodes.label] & (nodes.arity > 0)
    # Added nodes follow their phrase directly in pre-order.
    phrase = np.maximum.accumulate(np.where(added, 0, index))
    above = np.where(nodes.parent[phrase] < 0, -1, phrase[nodes.parent[phrase]])
    symbol, names = nodes.label.astype(np.int64), list(labels)

    def record(node: np.ndarray, mark: str) -> np.ndarray:
        nonlocal names
        context = np.where(node < 0, 0, nodes.label[node] + 1)
        keys, refined = np.unique(symbol * (len(labels) + 1) + context, return_inverse=True)
        pairs = (divmod(key, len(labels) + 1) for key in keys.tolist())
        names = [names[old] + (mark + labels[label - 1] if label else "") for old, label in pairs]
        return refined

    covering = np.where(added, index, -1)
    for _ in range(horizontal):
        if (covering < 0).all():
            break
        splits = (covering >= 0) & added[covering]
        symbol = record(np.where(splits, nodes.right[covering], covering), "<")
        covering = np.where(splits, covering + 1, -1)
    ancestor = np.where(nodes.arity > 0, above, -1)
    for _ in range(vertical - 1):
        if (ancestor < 0).all():
            break
        symbol = record(ancestor, "^")
        ancestor = np.where(ancestor < 0, -1, above[ancestor])
    return symbol, names


def treebank_grammar(
    treebank: Binarized,
    pairs: WordTags,
    vertical: int,
    horizontal: int,
    origin: dict[str, Any],
    xbar: Grammar | None = None,
) -> Grammar:
    nodes, label_count = treebank.nodes, len(treebank.labels)
    symbol, names = markovize(treebank, vertical, horizontal)
    size = len(names)
    counts = np.bincount(symbol, minlength=size).astype(float)
    label_of = np.empty(size, np.int32)
    label_of[symbol] = nodes.label
    first_symbol = offsets_of(np.bincount(label_of))

    def rules(*columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shape = (size,) * len(columns)
        keys = np.ravel_multi_index([symbol[column] for column in columns], shape)
        keys, seen = np.unique(keys, return_counts=True)
        table = np.column_stack(np.unravel_index(keys, shape)).astype(np.int32)
        return table, np.log(seen / counts[table[:, 0]])

    def counts_by(tag: np.ndarray) -> np.ndarray:
        table = np.bincount(tag * np.int64(size) + symbol, minlength=(label_count + 1) * size)
        return table.reshape(-1, size).astype(np.float32)

    leaves, unary, binary = (np.flatnonzero(nodes.arity == arity) for arity in range(3))
    substate = symbol[leaves] - first_symbol[nodes.label[leaves]]
    pair_counts = np.zeros((len(pairs.seen), substate.max() + 1))
    np.add.at(pair_counts, (pairs.token_pair, substate), 1)
    shares = SubstateShares(pairs, label_count)(pair_counts)
    lexical_share = np.bincount(symbol[leaves], minlength=size) / counts
    before, after = neighbouring_tags(treebank)
    return Grammar(
        treebank.labels,
        treebank.phrase_count,
        treebank.hidden,
        distinct(names),
        label_of,
        int(symbol[0]),
        *rules(binary, binary + 1, nodes.right[binary]),
        *rules(unary, unary + 1),
        build_lexicon(pairs, shares, first_symbol, lexical_share),
        counts,
        counts_by(before),
        counts_by(after),
        coarser=xbar,
        projection=label_of if xbar else label_of[:0],
        origin=origin | {"vertical": vertical, "horizontal": horizontal, "splits": 0},
    )
