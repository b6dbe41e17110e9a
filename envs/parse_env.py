"""`AgendaParse-v0`."""

from typing import Any

import numpy as np
from gymnasium import spaces

from .base import AgendaEnv, Step, bounded_box, whole_action, whole_actions
from .episode import Item
from .window import CANDIDATE_FEATURES, LIMIT, LOOK, PROGRESS_FEATURES, View


class AgendaParseEnv(AgendaEnv):
    """Parse a sentence by choosing, one at a time, which agenda item to pop.

    ## Action space
    `Discrete(window + 1)`. Action k pops candidate k, and the last action stops once a parse
    exists. A masked action pops candidate 0. An `Item` from `episode.agenda()` pops that item.

    ## Observation space
    A dict of `candidates` (window, features), `progress` and `action_mask`. The columns are named
    by `CANDIDATE_FEATURES` and `PROGRESS_FEATURES`.

    ## Rewards
    Each step is charged α · (its pops + 0.1 · its pushes) / words. The last also earns the F1.

    ## Episode end
    Termination, when the agent stops, the agenda empties or the budget is spent. No truncation.
    """

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.action_space = spaces.Discrete(self.window + 1)
        self.observation_space = spaces.Dict(
            candidates=bounded_box((self.window, len(CANDIDATE_FEATURES)), LIMIT),
            progress=bounded_box((len(PROGRESS_FEATURES),), LIMIT),
            action_mask=spaces.MultiBinary(self.window + 1),
        )
        if self._observation is not None:
            self.observation_space = self._observation.space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        info = self._begin(seed, options)
        return self._observe(self.episode._act(LOOK)[0]), info

    def step(self, action: Any) -> Step:
        self._require_episode()
        if type(action) is not int or not 0 <= action <= self._config.window:
            action = self._code(action)
        view, has_ended, pops, pushes = self.episode._act(action)
        reward, info = self._settle() if has_ended else (self._charge(pops, pushes), {})
        return self._observe(view), reward, has_ended, False, info

    def pop(self, item: Item) -> Step:
        """A step that pops any item of `episode.agenda()`, in the window or not."""
        return self.step(item)

    def action_masks(self) -> np.ndarray:
        """bool (window + 1,), and never all false."""
        size = self.episode._window.tally["size"].item()
        mask = np.arange(self.window + 1) < size
        mask[-1] = size == 0 or self.episode.has_parse
        return mask

    def _code(self, action: Any) -> int:
        if isinstance(action, Item):
            self.episode._require_waiting(action)
            return -2 - action.id
        return whole_action(action, self._config.window)

    def _codes(self, actions: Any, count: int) -> np.ndarray:
        return whole_actions(actions, count, self._config.window)

    def _observe(self, view: View) -> Any:
        # In the order of the space's keys.
        seen = {"candidates": view[0], "progress": view[1], "action_mask": view[2]}
        return seen if self._observation is None else self._seen(seen)
