"""The best derivation of a given tree: Viterbi over its nodes' symbols."""

from typing import NamedTuple

import numpy as np

from ..core.kernels import allocating_kernel
from .binarization import Nodes
from .lexicon import Axioms

# The score of a rule that the grammar lacks; far below that of any real choice.
MISSING_RULE = -1e4


class RulesByLabel(NamedTuple):
    """Binary and unary rules, sorted by the labels of parent, left child and right child."""

    keys: np.ndarray  # int64 (groups,)
    offsets: np.ndarray  # int64 (groups + 1,)
    substates: np.ndarray  # int32 (rules, 3), counted from each label's first symbol
    logp: np.ndarray  # float64 (rules,)
    first_symbol: np.ndarray
    log_counts: np.ndarray  # float64 (symbols,), to choose by where no rule does


def index_by_label(
    rules: np.ndarray,
    logp: np.ndarray,
    label_of: np.ndarray,
    first_symbol: np.ndarray,
    counts: np.ndarray,
) -> RulesByLabel:
    """`rules` is (rules, 3), with -1 as the right child of a unary rule."""
    base = len(first_symbol)
    labels = np.where(rules < 0, base - 1, label_of[rules]).astype(np.int64)
    keys = (labels[:, 0] * base + labels[:, 1]) * base + labels[:, 2]
    order = np.argsort(keys, kind="stable")
    groups, starts = np.unique(keys[order], return_index=True)
    substates = np.where(rules < 0, 0, rules - first_symbol[labels]).astype(np.int32)[order]
    offsets = np.append(starts, len(keys))
    log_counts = np.log(counts + 1e-9)
    return RulesByLabel(groups, offsets, substates, logp[order], first_symbol, log_counts)


@allocating_kernel
def best_symbols(nodes: Nodes, axioms: Axioms, rules: RulesByLabel, start: int) -> np.ndarray:
    """Each node's symbol in the best derivation; -1 where the grammar lacks its label."""
    count, first, base = len(nodes.label), rules.first_symbol, len(rules.first_symbol)
    row = np.empty(count + 1, np.int64)
    row[0] = 1  # cell 0 stands for a unary rule's absent right child
    for node in range(count):
        label = nodes.label[node]
        row[node + 1] = row[node] + (first[label + 1] - first[label] if label >= 0 else 0)
    inside = np.empty(row[count], np.float64)
    back = np.empty(row[count], np.int64)
    symbols = np.empty(count, np.int32)
    inside[0] = 0.0

    for node in range(count - 1, -1, -1):
        label, here, right = nodes.label[node], row[node], nodes.right[node]
        symbols[node] = -1
        if label < 0:
            continue
        for cell in range(here, row[node + 1]):
            inside[cell] = MISSING_RULE
            back[cell] = -1
        if nodes.arity[node] == 0:
            word = nodes.start[node]
            for item in range(axioms.offsets[word], axioms.offsets[word + 1]):
                if first[label] <= axioms.symbols[item] < first[label + 1]:
                    inside[here + axioms.symbols[item] - first[label]] = axioms.logp[item]
        elif nodes.label[node + 1] >= 0 and (right < 0 or nodes.label[right] >= 0):
            key = (label * base + nodes.label[node + 1]) * base
            key += base - 1 if right < 0 else nodes.label[right]
            group, high = 0, len(rules.keys)
            while group < high:
                middle = (group + high) // 2
                if rules.keys[middle] < key:
                    group = middle + 1
                else:
                    high = middle
            if group < len(rules.keys) and rules.keys[group] == key:
                left_row, right_row = row[node + 1], 0 if right < 0 else row[right]
                for rule in range(rules.offsets[group], rules.offsets[group + 1]):
                    score = rules.logp[rule] + inside[left_row + rules.substates[rule, 1]]
                    score += inside[right_row + rules.substates[rule, 2]]
                    cell = here + rules.substates[rule, 0]
                    if score > inside[cell]:
                        inside[cell] = score
                        back[cell] = rule
        # The symbol that this node takes if no rule of its parent's chooses one.
        best, best_inside = -np.inf, -np.inf
        for symbol in range(first[label], first[label + 1]):
            score = inside[here + symbol - first[label]]
            best_inside = max(best_inside, score)
            if score + rules.log_counts[symbol] > best:
                best = score + rules.log_counts[symbol]
                symbols[node] = symbol
        # Scores are relative to the node's best, so one penalty always means one missing rule.
        for cell in range(here, row[node + 1]):
            inside[cell] -= best_inside

    root = nodes.label[0]
    if root >= 0 and first[root] <= start < first[root + 1]:
        symbols[0] = start
    for node in range(count):
        if symbols[node] < 0:
            continue
        rule, right = back[row[node] + symbols[node] - first[nodes.label[node]]], nodes.right[node]
        if rule >= 0:
            symbols[node + 1] = first[nodes.label[node + 1]] + rules.substates[rule, 1]
            if right >= 0:
                symbols[right] = first[nodes.label[right]] + rules.substates[rule, 2]
    return symbols
