"""Inside-outside and the best derivation under a dense grammar, on NumPy arrays.

The sums are rescaled products in float64; see ``rescaling``. A child of one word can be any
symbol, so the rules are summed over each word's symbols beforehand. That leaves one product a width
for the children that are both *wide*, of more than a word, and so among the parents.
"""

from typing import NamedTuple

import numpy as np

from ...core.kernels import allocating_kernel, kernel, vector_kernel
from ..max_plus import best_source, first_largest, max_product
from ..rescaling import TRUSTED, fast_log, floored_exp, rescale

_FLOOR = 1e-100


class DenseChart(NamedTuple):
    """For sentences that share a grammar."""

    words: np.ndarray  # (batch, n, symbols), exp(inside - shift)
    scaled: np.ndarray  # (batch, n, n + 1, parents), the same for wide spans
    shift: np.ndarray  # (batch, n, n + 1), -inf for a span with no derivation
    sums: np.ndarray  # like scaled: over rules and splits, before the span's own score


class WordRules(NamedTuple):
    """Rules summed over one word's symbols, or the gradient of that."""

    on_left: np.ndarray  # (batch, n, parents, parents), by parent and right child
    on_right: np.ndarray  # (batch, n, parents, symbols), by parent and left child


@vector_kernel
def _scale(scores: np.ndarray, scaled: np.ndarray) -> float:
    shift, total = rescale(scores, scaled), 0.0
    for i in range(len(scaled)):
        total += scaled[i]
    return shift if total > 0 else -np.inf


@kernel
def scale_rows(scores: np.ndarray, scaled: np.ndarray, shifts: np.ndarray) -> None:
    """Each row's exp(scores - shift), where the shift is its maximum."""
    for row in range(len(scores)):
        shifts[row] = _scale(scores[row], scaled[row])


@vector_kernel
def _weigh(scaled: np.ndarray, factor: float, weighted: np.ndarray) -> None:
    """The product, floored so that it counts as one of a term's three factors."""
    for i in range(len(scaled)):
        product = scaled[i] * factor
        weighted[i] = max(product, _FLOOR) if product > 0 else 0.0


@kernel
def _children(
    chart: DenseChart, b: int, i: int, j: int, rights: np.ndarray, left: np.ndarray
) -> float:
    """Bring a span's splits to one scale, which is returned, by weighing one child of each.

    That is the right child, in rights[k - i - 1], but for the last split the left one.
    """
    top = -np.inf
    for k in range(i + 1, j):
        top = max(top, chart.shift[b, i, k] + chart.shift[b, k, j])
    for k in range(i + 1, j):
        below = chart.shift[b, i, k] + chart.shift[b, k, j]
        factor = floored_exp(below - top) if below > -np.inf else 0.0
        if k < j - 1:
            _weigh(chart.scaled[b, k, j], factor, rights[k - i - 1])
        else:
            _weigh(chart.words[b, i] if j == i + 2 else chart.scaled[b, i, k], factor, left)
    return top


@vector_kernel
def _add_word(rules: np.ndarray, sibling: np.ndarray, sums: np.ndarray) -> None:
    for p in range(len(sums)):
        total = 0.0
        for s in range(len(sibling)):
            total += rules[p, s] * sibling[s]
        sums[p] += total


@vector_kernel
def _share_word(
    rules: np.ndarray,
    sibling: np.ndarray,
    ratio: np.ndarray,
    uses: np.ndarray,
    marginal: np.ndarray,
) -> None:
    """The backward pass of ``_add_word``, into the rules' gradient and the sibling's marginal."""
    for p in range(len(ratio)):
        for s in range(len(sibling)):
            flow = ratio[p] * sibling[s]
            uses[p, s] += flow
            marginal[s] += flow * rules[p, s]


@vector_kernel
def _add_product(first: np.ndarray, second: np.ndarray, total: np.ndarray) -> None:
    for i in range(len(total)):
        total[i] += first[i] * second[i]


@allocating_kernel
def _spans(lengths: np.ndarray, width: int) -> list[tuple[int, int, int]]:
    return [(b, i, i + width) for b in range(len(lengths)) for i in range(lengths[b] - width + 1)]


@allocating_kernel
def dense_inside(
    inside: np.ndarray,
    lengths: np.ndarray,
    wide: np.ndarray,
    rule_shift: np.ndarray,
    by_word: WordRules,
    chart: DenseChart,
) -> bool:
    """Add to the wide spans' own scores all that is below them. False if a sum is doubtful.

    ``wide`` is the (parents, parents * parents) scaled rules of two wide children.
    """
    batch, n, _, parents = inside.shape
    rights, left = np.empty((n, parents)), np.empty(chart.words.shape[2])
    pairs, tops = np.empty((batch * n, parents, parents)), np.empty(batch * n)
    for width in range(2, lengths.max() + 1):
        spans = _spans(lengths, width)
        sums = np.zeros((len(spans), parents))
        for row, (b, i, j) in enumerate(spans):
            tops[row] = _children(chart, b, i, j, rights, left)
            _add_word(by_word.on_right[b, j - 1], left if width == 2 else left[:parents], sums[row])
            if width > 2:
                _add_word(by_word.on_left[b, i], rights[0], sums[row])
            if width > 3:
                np.dot(chart.scaled[b, i, i + 2 : j - 1].T, rights[1 : width - 2], pairs[row])
        built = np.zeros((len(spans), parents))
        if width > 3:
            np.dot(pairs[: len(spans)].reshape(len(spans), parents * parents), wide.T, built)
        for row, (b, i, j) in enumerate(spans):
            for p in range(parents):
                chart.sums[b, i, j, p] = total = sums[row, p] + built[row, p]
                if 0 < total < TRUSTED:
                    return False
                inside[b, i, j, p] += fast_log(total) + tops[row] + rule_shift[p]
            chart.shift[b, i, j] = _scale(inside[b, i, j], chart.scaled[b, i, j])
    return True


@allocating_kernel
def dense_outside(
    marginals: np.ndarray,
    word_marginals: np.ndarray,
    lengths: np.ndarray,
    wide: np.ndarray,
    by_word: WordRules,
    chart: DenseChart,
    wide_uses: np.ndarray,
    word_uses: WordRules,
) -> None:
    """Pass the roots' marginals down, and add the gradients of ``wide`` and ``by_word``.

    A word's marginal still lacks the part that goes through ``by_word``.
    """
    batch, n, _, parents = marginals.shape
    rights, left = np.empty((n, parents)), np.empty(chart.words.shape[2])
    flows = np.empty((n, parents))
    pairs, uses = np.empty((batch * n, parents, parents)), np.empty_like(wide)
    for width in range(lengths.max(), 1, -1):
        spans = _spans(lengths, width)
        ratios = np.zeros((len(spans), parents))
        for row, (b, i, j) in enumerate(spans):
            for p in range(parents):
                if chart.sums[b, i, j, p] > 0:
                    ratios[row, p] = marginals[b, i, j, p] / chart.sums[b, i, j, p]
        flat = pairs[: len(spans)].reshape(len(spans), parents * parents)
        if width > 3:
            np.dot(ratios, wide, flat)
        for row, (b, i, j) in enumerate(spans):
            _children(chart, b, i, j, rights, left)
            _share_word(
                by_word.on_right[b, j - 1],
                left if width == 2 else left[:parents],
                ratios[row],
                word_uses.on_right[b, j - 1],
                word_marginals[b, i] if width == 2 else marginals[b, i, j - 1],
            )
            if width > 2:
                on_left, used = by_word.on_left[b, i], word_uses.on_left[b, i]
                _share_word(on_left, rights[0], ratios[row], used, marginals[b, i + 1, j])
            if width > 3:
                lefts, weighted = chart.scaled[b, i, i + 2 : j - 1], rights[1 : width - 2]
                np.dot(weighted, pairs[row].T, flows[: width - 3])
                for k in range(width - 3):
                    _add_product(flows[k], lefts[k], marginals[b, i, i + 2 + k])
                np.dot(lefts, pairs[row], flows[: width - 3])
                for k in range(width - 3):
                    _add_product(flows[k], weighted[k], marginals[b, i + 2 + k, j])
                # The row's gradient has served, and its pairs are made again in its place.
                np.dot(lefts.T, weighted, pairs[row])
        if width > 3:
            np.dot(ratios.T, flat, uses)
            _add_all(uses.reshape(-1), wide_uses.reshape(-1))


@vector_kernel
def _add_all(terms: np.ndarray, total: np.ndarray) -> None:
    for i in range(len(total)):
        total[i] += terms[i]


@vector_kernel
def _best_pair(half: np.ndarray, right: np.ndarray) -> float:
    top = half[0] + right[0]
    for r in range(len(right)):
        top = max(top, half[r] + right[r])
    return top


@kernel
def best_derivation(
    chart: np.ndarray, rules: np.ndarray, roots: np.ndarray, halves: np.ndarray, tree: np.ndarray
) -> None:
    """Label one sentence's best derivation in ``tree``, which is (n, n + 1) and holds -1.

    ``chart`` holds the spans' own scores, -inf for a wide one past the parents. ``halves`` is
    (n, parents, symbols) scratch for one start: each parent's best rule and left child.
    """
    n, parents, symbols = len(tree), len(rules), len(roots)
    for i in range(n - 1, -1, -1):
        for j in range(i + 1, n + 1):
            for p in range(parents if j > i + 1 else 0):
                top = -np.inf
                for k in range(i + 1, j):
                    right = chart[k, j, : symbols if k == j - 1 else parents]
                    top = max(top, _best_pair(halves[k, p], right))
                chart[i, j, p] += top
            left = chart[i, j, : symbols if j == i + 1 else parents]
            for p in range(parents if j < n else 0):
                max_product(left, rules[p], halves[j, p])
    whole = halves[0, 0]
    for a in range(symbols):
        whole[a] = chart[0, n, a] + roots[a]
    if whole[first_largest(whole)] == -np.inf:
        return
    tree[0, n] = first_largest(whole)
    for i in range(n):
        for j in range(n, i + 1, -1):
            if tree[i, j] < 0:
                continue
            top, split, first, second, half = -np.inf, i + 1, 0, 0, halves[0, 0]
            for k in range(i + 1, j):
                left, own = chart[i, k, : symbols if k == i + 1 else parents], rules[tree[i, j]]
                max_product(left, own, half)
                for r in range(symbols):
                    half[r] += chart[k, j, r]
                r = first_largest(half)
                if half[r] > top:
                    top, split, first, second = half[r], k, best_source(left, own, r), r
            tree[i, split], tree[split, j] = first, second
