"""What is not pushed: a sentence's thresholds, and how each span moves them."""

import numpy as np

from ..core.kernels import inline_kernel
from .batch import Batch
from .chart import Chart
from .features import squash, unigram
from .weights import BEAM, CUE_COUNT, FIRST_CUE, FIRST_RETRY, FLOOR, LABEL_BEAM, SPAN_FLOOR


@inline_kernel
def _slack(weights: np.ndarray, slack: float, threshold: int) -> float:
    return slack if slack == np.inf else slack * weights[FIRST_RETRY + threshold - FLOOR]


@inline_kernel
def set_thresholds(chart: Chart, weights: np.ndarray, slack: float) -> None:
    """Each is loosened by `slack` times its `retry_` weight."""
    status = chart.status[0]
    status.floor = weights[FLOOR] - _slack(weights, slack, FLOOR)
    status.span_floor = weights[SPAN_FLOOR] - _slack(weights, slack, SPAN_FLOOR)
    status.beam = weights[BEAM] + _slack(weights, slack, BEAM)
    status.label_beam = weights[LABEL_BEAM] + _slack(weights, slack, LABEL_BEAM)
    status.has_cues = 0
    for weight in range(FIRST_CUE, FIRST_RETRY):
        if weights[weight] != 0:
            status.has_cues = 1


@inline_kernel
def _shift(weights: np.ndarray, threshold: int, cues: tuple[float, ...]) -> float:
    total = 0.0
    for cue in range(CUE_COUNT):
        total += weights[FIRST_CUE + (threshold - FLOOR) * CUE_COUNT + cue] * cues[cue]
    return total


@inline_kernel
def adapt_thresholds(
    chart: Chart, batch: Batch, weights: np.ndarray, index: int, start: int, end: int
) -> None:
    """Move a scored cell's floors, and scale its beams.

    The cues are near 0 for a usual span, and level off where training sees few.
    """
    status, cell = chart.status[0], chart.cells[index]
    cell.floor_shift = cell.span_floor_shift = 0.0
    cell.beam_scale = cell.label_beam_scale = 1.0
    if status.has_cues:
        width = end - start
        cues = (
            np.log(min(width, 24) / 3),
            1.0 * (width == 1),
            squash(max(cell.best_score, -8.0)) / 2 + 0.5,
            np.log(min(status.length, 50) / 20),
            min(-unigram(batch, status.first, start, end) / width, 13.0) / 3 - 2,
        )
        cell.floor_shift = _shift(weights, FLOOR, cues)
        cell.span_floor_shift = _shift(weights, SPAN_FLOOR, cues)
        cell.beam_scale = np.exp(min(max(_shift(weights, BEAM, cues), -9.0), 9.0))
        cell.label_beam_scale = np.exp(min(max(_shift(weights, LABEL_BEAM, cues), -9.0), 9.0))
