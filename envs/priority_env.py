"""`AgendaPriority-v0`."""

from typing import Any

import numpy as np

from ..core.checks import whole
from ..core.errors import InputError
from ..engine.weights import BEAM, NAMES, STOP_BIAS, STOP_EFFORT, STOP_PARSE
from .base import AgendaEnv, Step, bounded_box, numbers
from .window import LIMIT, PROGRESS_FEATURES

# How much an action of 1 adds to each weight of the order.
_REACH = {
    "prior": 0.5,
    "previous_tag": 0.5,
    "next_tag": 0.5,
    "width": 0.15,
    "log_width": 1.0,
    "relative_width": 2.0,
    "touches_beginning": 1.5,
    "touches_end": 1.5,
    "one_word": 1.5,
    "starts_with_punctuation": 1.5,
    "ends_with_punctuation": 1.5,
    "unbalanced_brackets": 3.0,
}
PRIORITY_ACTIONS = (*_REACH, "prune", "go_on")
_MOVED = [NAMES.index(name) for name in _REACH]
_SCALES = np.array(list(_REACH.values()))
_WIDEST_BEAM, _NARROWEST_BEAM = 12.0, 4.0


class AgendaPriorityEnv(AgendaEnv):
    """Parse a sentence by setting the priority's weights, which the engine follows for a while.

    ## Action space
    `Box(-1, 1)`, named by `PRIORITY_ACTIONS`. Most entries move a weight of the order. `prune`
    above 0 narrows the beam, and `go_on` above 0 keeps searching once a parse exists. All zeros
    is the order itself, stopping at the first parse.

    ## Observation space
    A `Box`, named by `PROGRESS_FEATURES`.

    ## Rewards and episode end
    As in `AgendaParse-v0`. A step makes at most `pops_a_word` pops for each word.
    """

    def __init__(self, *arguments: Any, pops_a_word: int = 16, **keywords: Any) -> None:
        self.pops_a_word = whole("pops_a_word", pops_a_word, 1, 2**30)
        super().__init__(*arguments, **keywords)
        self.action_space = bounded_box((len(PRIORITY_ACTIONS),), 1.0)
        self.observation_space = bounded_box((len(PROGRESS_FEATURES),), LIMIT)
        if self._observation is not None:
            self.observation_space = self._observation.space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        info = self._begin(seed, options)
        return self._seen(self.episode._progress()), info

    def step(self, action: Any) -> Step:
        self._require_episode()
        episode = self.episode
        has_ended = episode._follow(self._weights(action), self.pops_a_word * len(episode.words))
        reward, info = self._settle() if has_ended else (self._charge(*episode.costs[:2]), {})
        return self._seen(episode._progress()), reward, has_ended, False, info

    def _weights(self, action: Any) -> np.ndarray:
        values = numbers(action)
        if values.shape != (len(PRIORITY_ACTIONS),) or np.isnan(values).any():
            raise InputError(
                f"the action is {action!r}; give {len(PRIORITY_ACTIONS)} numbers from -1 to 1"
            )
        values = values.clip(-1, 1)
        prune, go_on = values[-2:]
        weights = self._config.weights.copy()
        weights[_MOVED] += _SCALES * values[:-2]
        if prune > 0:
            beam = _WIDEST_BEAM + prune * (_NARROWEST_BEAM - _WIDEST_BEAM)
            weights[BEAM] = min(weights[BEAM], beam)
        weights[STOP_PARSE : STOP_EFFORT + 1] = 0.0
        weights[STOP_BIAS] = -np.inf if go_on > 0 else np.inf
        return weights
