"""A bidirectional LSTM layer in compiled code, with its backward pass.

The input gate is one minus the forget gate (Greff et al. 2017), which saves a quarter of the
work. Rows are packed as PyTorch packs them: every sentence's first word, longest sentence first,
then every second word, and so on. Columns hold the left-to-right half, then the right-to-left one.
"""

from typing import NamedTuple

import numpy as np

from ....core.kernels import kernel, vector_kernel
from ....core.simd.matmul import affine, multiply_add, pack
from ....core.simd.vectors import aligned_empty

GATES = 3  # forget, candidate, output


class Packing(NamedTuple):
    """Where a batch's words lie among the packed rows."""

    steps: np.ndarray  # (longest + 1,) the first row of each position
    rows: np.ndarray  # (words,) each word's row, with sentences following one another
    words: np.ndarray  # (words,) the inverse: each row's word
    starts: np.ndarray  # (words,) the boundary at which each word starts
    boundaries: int

    @classmethod
    def of(cls, lengths: np.ndarray) -> "Packing":
        sentence = np.repeat(np.arange(len(lengths)), lengths)
        word = np.arange(len(sentence))
        position = word - (np.cumsum(lengths) - lengths)[sentence]
        steps = np.concatenate([[0], np.cumsum(np.bincount(position))])
        rows = steps[position] + np.argsort(np.argsort(-lengths, kind="stable"))[sentence]
        words = np.empty_like(rows)
        words[rows] = word
        return cls(steps, rows, words, word + sentence, len(word) + len(lengths))


class Layer(NamedTuple):
    inputs: np.ndarray
    bias: np.ndarray
    recurrent: tuple[np.ndarray, np.ndarray]

    @classmethod
    def of(cls, inputs: np.ndarray, recurrent: np.ndarray, bias: np.ndarray) -> "Layer":
        """Pack weights of shape (2, GATES, features, hidden), and a bias (2, GATES, hidden)."""
        rightward, leftward = (pack(side_by_side(half)) for half in recurrent)
        return cls(pack(side_by_side(inputs)), bias.reshape(-1), (rightward, leftward))

    def project(self, x: np.ndarray) -> np.ndarray:
        """What the inputs add to the gates."""
        return affine(x, self.inputs, self.bias)

    def run(self, gates: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's state and cell. `gates` is overwritten with the gates' activations."""
        shape = len(gates), gates.shape[1] // GATES
        states, cells = aligned_empty(*shape), aligned_empty(*shape)
        blank = np.zeros(shape[1] // 2, np.float32)
        for side, recurrent in enumerate(self.recurrent):
            _forward(gates, recurrent, steps, side, states, cells, blank)
        return states, cells


def side_by_side(blocks: np.ndarray) -> np.ndarray:
    """(..., features, hidden) as one matrix with `features` rows."""
    return np.moveaxis(blocks, -2, 0).reshape(blocks.shape[-2], -1)


@vector_kernel
def _tanh(x: np.float32) -> np.float32:
    """A Padé approximant, within 1e-4. Unlike the C library's function, it vectorizes."""
    f = np.float32
    x = min(max(x, f(-4.97)), f(4.97))
    s = x * x
    above = f(135135) + s * (f(17325) + s * (f(378) + s))
    return x * above / (f(135135) + s * (f(62370) + s * (f(3150) + s * f(28))))


@vector_kernel
def _activate(gate: np.ndarray, before: np.ndarray, cell: np.ndarray, state: np.ndarray) -> None:
    half, size = np.float32(0.5), len(cell)
    forget, candidate, output = gate[:size], gate[size : 2 * size], gate[2 * size :]
    # A loop over few arrays vectorizes; one over all of them needs too many overlap checks.
    for k in range(size):
        forget[k] = half + half * _tanh(half * forget[k])
    for k in range(size):
        candidate[k] = _tanh(candidate[k])
    for k in range(size):
        output[k] = half + half * _tanh(half * output[k])
    for k in range(size):
        cell[k] = candidate[k] + forget[k] * (before[k] - candidate[k])
    for k in range(size):
        state[k] = output[k] * _tanh(cell[k])


@kernel
def _step(steps: np.ndarray, side: int, time: int) -> tuple[int, int, int, int]:
    """A step's first row and row count, the step before's first row, and the rows they share."""
    positions = len(steps) - 1
    position = positions - 1 - time if side else time
    first, count = steps[position], steps[position + 1] - steps[position]
    if time == 0:
        return first, count, 0, 0
    before = position + 1 if side else position - 1
    return first, count, steps[before], min(count, steps[before + 1] - steps[before])


@kernel
def _forward(
    gates: np.ndarray,
    recurrent: np.ndarray,
    steps: np.ndarray,
    side: int,
    states: np.ndarray,
    cells: np.ndarray,
    blank: np.ndarray,
) -> None:
    size = len(blank)
    low, high = side * size, (side + 1) * size
    for time in range(len(steps) - 1):
        first, count, before, shared = _step(steps, side, time)
        block = (shared, GATES * size)
        multiply_add(states, (before, low), recurrent, gates, (first, GATES * low), block)
        for k in range(count):
            _activate(
                gates[first + k][GATES * low : GATES * high],
                cells[before + k][low:high] if k < shared else blank,
                cells[first + k][low:high],
                states[first + k][low:high],
            )


@vector_kernel
def _differentiate(
    gate: np.ndarray, before: np.ndarray, cell: np.ndarray, by_state: np.ndarray, carry: np.ndarray
) -> None:
    one, size = np.float32(1), len(cell)
    forget, candidate, output = gate[:size], gate[size : 2 * size], gate[2 * size :]
    for k in range(size):
        squashed, opened, slope = _tanh(cell[k]), output[k], by_state[k]
        carry[k] += slope * opened * (one - squashed * squashed)
        output[k] = slope * squashed * opened * (one - opened)
    for k in range(size):
        kept, new, slope = forget[k], candidate[k], carry[k]
        forget[k] = slope * (before[k] - new) * kept * (one - kept)
        candidate[k] = slope * (one - kept) * (one - new * new)
        carry[k] = slope * kept


@kernel
def backward(
    gates: np.ndarray,
    transposed: np.ndarray,
    steps: np.ndarray,
    side: int,
    cells: np.ndarray,
    by_state: np.ndarray,
    carry: np.ndarray,
) -> None:
    """Replace one direction's gate activations by the derivatives by the gates' inputs.

    `transposed` is the packed transpose of the recurrent weights. `by_state` holds the derivatives
    by the states, and `carry` is zeros of shape (sentences + 1, hidden); both are overwritten.
    """
    size = carry.shape[1]
    low, high = side * size, (side + 1) * size
    for time in range(len(steps) - 2, -1, -1):
        first, count, before, shared = _step(steps, side, time)
        for k in range(count):
            _differentiate(
                gates[first + k][GATES * low : GATES * high],
                cells[before + k][low:high] if k < shared else carry[-1],
                cells[first + k][low:high],
                by_state[first + k][low:high],
                carry[k],
            )
        block = (shared, size)
        multiply_add(gates, (first, GATES * low), transposed, by_state, (before, low), block)
