"""The built-in network's forward pass with 8-bit products.

Sentences go through in groups of similar length, so that each recurrent step multiplies many rows
and a group's activations stay in the cache. No number depends on a sentence's neighbours.
"""

from typing import NamedTuple

import numpy as np

from ....core.kernels import inline_kernel, kernel
from ....core.simd.int8 import QuantizedMatrix, QuantizedRows, multiply, quantize_row
from ....core.simd.vectors import aligned_empty
from ....corpus.trees import Sentences
from ....engine.spans import SpanTables
from .cell import HALVING, STATE_LEVELS, cell_step
from .lstm import GATES, side_by_side
from .storage import EMBEDDING, SCALE, Arrays, check_quantized
from .words import FeatureVocabulary

_GROUP = 32  # sentences


class _Weights(NamedTuple):
    embedding: np.ndarray
    embedding_scale: np.ndarray
    first: QuantizedMatrix  # the first layer's input weights, for both directions
    # These two are stacks, with an entry for each direction of each layer.
    later: QuantizedMatrix
    recurrent: QuantizedMatrix
    heads: tuple[QuantizedMatrix, ...]  # a span's two sides, and a word's two


class _Words(NamedTuple):
    rows: np.ndarray  # (distinct words, templates), of the embedding
    which: np.ndarray  # (words,) which distinct word each is
    starts: np.ndarray  # (sentences,) each one's first word
    lengths: np.ndarray
    order: np.ndarray  # the sentences, longest first


class _Buffers(NamedTuple):
    vector: np.ndarray  # one word's embedding
    # For the batch: by distinct word, then by boundary.
    embedded: QuantizedRows
    first_gates: np.ndarray
    vectors: QuantizedRows
    # For a group. A boundary has the rightward state of the word before it and the leftward one of
    # the word after, so the same memory, read from half a row on, has each word's two states.
    by_boundary: np.ndarray
    by_word: np.ndarray
    # The rest are packed as in `lstm`.
    x: QuantizedRows
    gates: np.ndarray
    steps: np.ndarray  # each position's first row
    words: np.ndarray  # each row's distinct word
    places: np.ndarray  # its row of `by_word`
    # For a step, by sentence.
    states: QuantizedRows
    cells: np.ndarray
    products: np.ndarray

    @classmethod
    def of(cls, weights: _Weights, words: _Words) -> "_Buffers":
        hidden = weights.recurrent.bias.shape[1] // GATES
        group = words.lengths[words.order[:_GROUP]]  # the first is the largest
        rows = int(group.sum()) + len(group) + 1
        by_boundary = aligned_empty(rows, 2 * hidden)
        steps, distinct, places = np.empty((3, rows), np.int64)
        states = QuantizedRows.empty(len(group), hidden)
        states.scale[:] = 1 / STATE_LEVELS
        return cls(
            aligned_empty(weights.embedding.shape[1]),
            QuantizedRows.empty(len(words.rows), weights.embedding.shape[1]),
            aligned_empty(len(words.rows), 2 * GATES * hidden),
            QuantizedRows.empty(len(words.which) + len(words.order), 2 * hidden),
            by_boundary,
            by_boundary.reshape(-1)[hidden:-hidden].reshape(-1, 2 * hidden),
            QuantizedRows.empty(rows, 2 * hidden),
            aligned_empty(rows, GATES * hidden),
            steps,
            distinct,
            places,
            states,
            aligned_empty(len(group), hidden),
            aligned_empty(len(group), GATES * hidden),
        )


@inline_kernel
def _clear(row: np.ndarray) -> None:
    for k in range(len(row)):
        row[k] = 0


@inline_kernel
def _embed(weights: _Weights, rows: np.ndarray, total: np.ndarray) -> None:
    _clear(total)
    for row in rows:
        vector, scale = weights.embedding[row], weights.embedding_scale[row]
        for k in range(len(total)):
            total[k] += scale * np.float32(vector[k])


@inline_kernel
def _pack(words: _Words, group: np.ndarray, buffers: _Buffers) -> int:
    """Lay out a group's rows, and return their number."""
    row = 0
    for position in range(words.lengths[group[0]] + 1):
        buffers.steps[position], start = row, 0
        for sentence in group:
            if position < words.lengths[sentence]:
                buffers.words[row] = words.which[words.starts[sentence] + position]
                buffers.places[row] = start + position
                row += 1
            start += words.lengths[sentence] + 1
    return row


@inline_kernel
def _run(weights: _Weights, buffers: _Buffers, positions: int, depth: int, side: int) -> None:
    """Add one direction's states to its half of `by_word`, where the leftward half comes first."""
    index, stack, steps = 2 * depth + side, weights.recurrent, buffers.steps
    recurrent = QuantizedMatrix(stack[0][index], stack[1][index], stack[2][index], stack[3][index])
    size, running = buffers.cells.shape[1], 0
    for time in range(positions):
        position = positions - 1 - time if side else time
        first, count = steps[position], steps[position + 1] - steps[position]
        multiply(buffers.states, min(count, running), recurrent, buffers.products)
        for k in range(count):
            if k >= running:
                _clear(buffers.products[k])
                _clear(buffers.cells[k])
            if depth:
                gates = buffers.gates[first + k]
            else:
                gates = buffers.first_gates[buffers.words[first + k]][side * GATES * size :][
                    : GATES * size
                ]
            total = buffers.by_word[buffers.places[first + k]][(1 - side) * size :][:size]
            cell_step(gates, buffers.products[k], buffers.cells[k], buffers.states.values[k], total)
        running = count


@kernel
def _forward(
    weights: _Weights, words: _Words, buffers: _Buffers, outputs: tuple[np.ndarray, ...]
) -> None:
    """The whole pass is one call, so that other threads can run all the while."""
    # The first layer's input depends on the word alone, so repeated words share it.
    for word in range(len(words.rows)):
        _embed(weights, words.rows[word], buffers.vector)
        quantize_row(buffers.vector, buffers.embedded, word)
    multiply(buffers.embedded, len(words.rows), weights.first, buffers.first_gates)
    for first in range(0, len(words.order), _GROUP):
        group = words.order[first : first + _GROUP]
        rows, stack = _pack(words, group, buffers), weights.later
        for boundary in range(rows + len(group)):
            _clear(buffers.by_boundary[boundary])
        for index in range(len(weights.recurrent.bias)):
            depth, side = divmod(index, 2)
            if depth:
                for row in range(0 if side else rows):
                    quantize_row(buffers.by_word[buffers.places[row]], buffers.x, row)
                k = index - 2
                inputs = QuantizedMatrix(stack[0][k], stack[1][k], stack[2][k], stack[3][k])
                multiply(buffers.x, rows, inputs, buffers.gates)
            _run(weights, buffers, words.lengths[group[0]], depth, side)
        boundary = 0
        for sentence in group:
            start = words.starts[sentence] + sentence
            for row in range(start, start + words.lengths[sentence] + 1):
                quantize_row(buffers.by_boundary[boundary], buffers.vectors, row)
                boundary += 1
    for k in range(len(weights.heads)):
        multiply(buffers.vectors, len(outputs[k]), weights.heads[k], outputs[k])


def _stack(matrices: list[QuantizedMatrix]) -> QuantizedMatrix:
    stacks = [
        np.stack(parts, out=aligned_empty(len(parts), *parts[0].shape, dtype=parts[0].dtype))
        for parts in zip(*matrices, strict=True)
    ]
    return QuantizedMatrix(*stacks)


def _packed(arrays: Arrays, layers: int) -> _Weights:
    def gates(depth: int, part: str, side: int | slice, shift: int = 0) -> QuantizedMatrix:
        name = f"encoder.layers.{depth}.{part}"
        values = np.roll(side_by_side(arrays[name][side]), shift, axis=0)
        scale = HALVING * arrays[name + SCALE][side][..., 0, :]
        bias = HALVING * arrays[f"encoder.layers.{depth}.bias"][side] * (part == "inputs")
        return QuantizedMatrix.of(values, scale.ravel(), bias.ravel())

    def head(name: str, side: int) -> QuantizedMatrix:
        bias = 0 if side else arrays[f"{name}_bias"]
        return QuantizedMatrix.of(arrays[name][side], arrays[name + SCALE][side, 0], bias)

    directions = [(depth, side) for depth in range(layers) for side in (0, 1)]
    swap = arrays["sides"].shape[1] // 2  # `by_word` has the directions in the other order
    later = [gates(depth, "inputs", side, swap) for depth, side in directions[2:]]
    recurrent = _stack([gates(depth, "recurrent", side) for depth, side in directions])
    return _Weights(
        np.require(arrays[EMBEDDING], requirements=["C", "W"]),
        arrays[EMBEDDING + SCALE][:, 0].astype(np.float32),
        gates(0, "inputs", slice(None)),
        _stack(later) if later else recurrent,  # never read, but it must have this type
        recurrent,
        tuple(head(name, side) for name in ("sides", "tagger") for side in (0, 1)),
    )


class QuantizedNetwork:
    """Computes what `CompiledNetwork` does, but for rounding, from `quantize_network`'s arrays."""

    def __init__(
        self, vocabulary: FeatureVocabulary, arrays: Arrays, phrases: int, labels: int
    ) -> None:
        self._weights = _packed(arrays, check_quantized(arrays, vocabulary.size, phrases, labels))
        self._vocabulary, self._phrases, self._tags = vocabulary, phrases, labels - phrases
        self._width = np.pad(arrays["width"], ((0, 0), (0, self._tags)))
        self._output = arrays["output"]

    def tables(self, sentences: Sentences) -> SpanTables:
        weights, lengths = self._weights, np.fromiter(map(len, sentences), np.int64, len(sentences))
        rows, which = self._vocabulary.encode(sentences)
        order = np.argsort(-lengths, kind="stable")
        words = _Words(rows, which, lengths.cumsum() - lengths, lengths, order)
        boundaries = len(which) + len(lengths)
        outputs = tuple(aligned_empty(boundaries, len(head.bias)) for head in weights.heads)
        _forward(weights, words, _Buffers.of(weights, words), outputs)
        left, right, opening, closing = outputs
        begin = np.zeros((boundaries, self._width.shape[1]), np.float32)
        tags = slice(self._tags)
        np.add(opening[:-1, tags], closing[1:, tags], out=begin[:-1, self._phrases :])
        return SpanTables(begin, width=self._width, left=left, right=right, output=self._output)
