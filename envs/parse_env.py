"""`AgendaParse-v0`."""

from operator import index as as_index
from typing import Any

import numpy as np
from gymnasium import spaces

from ..core.errors import InputError
from .base import AgendaEnv, Step, bounded_box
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
        self.window = self._config.window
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
        view, has_ended, pops, pushes = self.episode._act(self._code(action))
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
            if not self.episode._is_waiting(action):
                raise InputError(f"{action} is not on the agenda; take one from episode.agenda()")
            return -2 - action.id
        try:
            if 0 <= (code := as_index(action)) <= self.window:
                return code
        except TypeError:
            pass
        raise InputError(f"the action is {action!r}; give a whole number from 0 to {self.window}")

    def _observe(self, view: View) -> Any:
        # In the order of the space's keys.
        return self._seen({"candidates": view[0], "progress": view[1], "action_mask": view[2]})
