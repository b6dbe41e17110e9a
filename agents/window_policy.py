"""A small network that chooses among the window's candidates, in compiled form.

MaskablePPO trains it, in `sb3`, but parsing with it needs neither PyTorch nor Stable-Baselines3.
"""

from typing import NamedTuple

import numpy as np

from ..core.kernels import float32, vector_kernel
from ..core.saving import Saved, require
from ..envs.config import MAX_WINDOW
from ..envs.window import (
    CANDIDATE_FEATURES,
    PROGRESS_FEATURES,
    View,
)


class WindowPolicy(NamedTuple):
    """A candidate x scores x @ direct + relu(x @ hidden + context) @ output.

    With the progress features p and a final 1, context is p @ context and stopping scores p @ stop.
    """

    window: int
    direct: np.ndarray  # float32 (candidate features,)
    hidden: np.ndarray  # (candidate features, units)
    context: np.ndarray  # (progress features + 1, units)
    output: np.ndarray  # (units,)
    stop: np.ndarray  # (progress features + 1,)

    def to_saved(self) -> Saved:
        arrays = self._asdict()
        return Saved("chooser", {"window": arrays.pop("window")}, arrays)

    @classmethod
    def from_saved(cls, saved: Saved) -> "WindowPolicy":
        arrays = [saved.arrays[name].astype(np.float32) for name in cls._fields[1:]]
        own, shared, units = len(CANDIDATE_FEATURES), len(PROGRESS_FEATURES) + 1, len(arrays[3])
        shapes = [(own,), (own, units), (shared, units), (units,), (shared,)]
        require([array.shape for array in arrays] == shapes, "the policy has the wrong shape")
        require(all(np.isfinite(array).all() for array in arrays), "a weight is not finite")
        require(1 <= saved.fields["window"] <= MAX_WINDOW, "the window has an impossible size")
        return cls(int(saved.fields["window"]), *arrays)


@vector_kernel
def choose(chooser: WindowPolicy, view: View, scratch: np.ndarray) -> int:
    context, units = scratch[0], scratch[1]
    best, best_score = len(view.candidates), chooser.stop[-1]
    for unit in range(len(units)):
        context[unit] = chooser.context[-1, unit]
    for feature in range(len(view.progress)):
        best_score += view.progress[feature] * chooser.stop[feature]
        for unit in range(len(units)):
            context[unit] += view.progress[feature] * chooser.context[feature, unit]
    is_first = not view.action_mask[best]
    for place in range(len(view.candidates)):
        if not view.action_mask[place]:
            break
        features, score = view.candidates[place], float32(0)
        for unit in range(len(units)):
            units[unit] = context[unit]
        for feature in range(len(features)):
            value, row = features[feature], chooser.hidden[feature]
            if value != 0:
                score += value * chooser.direct[feature]
                for unit in range(len(units)):
                    units[unit] += value * row[unit]
        for unit in range(len(units)):
            score += max(units[unit], float32(0)) * chooser.output[unit]
        if is_first or score > best_score:
            best, best_score, is_first = place, score, False
    return best
