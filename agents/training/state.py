"""Where the training of a policy stands between two epochs."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from nltk import Tree

from ...core.checkpoint import NO_CHECKPOINT, Checkpoint, fingerprint
from ...core.distributed import process_group
from ...core.errors import InputError
from ...core.saving import Saved, StrPath
from ...corpus.trees import format_tree
from ...grammar import Grammar
from ..priority import Priority
from .settings import Epoch, as_released
from .start import Start

_RECIPE = 2  # keeps this loop's fingerprints apart from the first release's
_NOISE = 0.005  # the share by which held-out rewards wander from epoch to epoch


def fingerprint_of(trees: Sequence[Tree], grammar: Grammar, *settings: Any) -> str:
    # Rounded, since logarithms differ in their last bit between processors.
    return fingerprint(settings, grammar.binary_logp.round(4), [*map(format_tree, trees)])


def run_of(trees: Sequence[Tree], grammar: Grammar, *settings: Any) -> str:
    """The fingerprint of a run, which every rank must share."""
    run = fingerprint_of(trees, grammar, *settings)
    if len(set(process_group().all_gather(run))) > 1:
        raise InputError("the ranks differ in their trees, grammar or settings")
    return run


class Checkpoints(NamedTuple):
    """The two stages' places in one file."""

    scorer: Checkpoint
    policy: Checkpoint
    of_this_recipe: Checkpoint  # the policy's again, but it refuses the first release's

    def is_first_release(self) -> bool:
        try:
            self.of_this_recipe.load(bool)
        except InputError:
            return True
        return False


def open_checkpoints(
    path: StrPath | None,
    trees: Sequence[Tree],
    grammar: Grammar,
    origin: dict[str, Any],
    start: Start,
    given: Priority | None,
) -> Checkpoints:
    if path is None and process_group().world_size == 1:
        return Checkpoints(NO_CHECKPOINT, NO_CHECKPOINT, NO_CHECKPOINT)
    encoder = type(start.encoder).__name__ if callable(start.encoder) else start.encoder
    others = start.kind, start.bounds, encoder, given and given.origin, *start.features
    run = run_of(trees, grammar, origin, *others, _RECIPE)
    released = [origin | {"settings": each} for each in as_released(start.settings)]

    def former() -> list[str]:
        return [fingerprint_of(trees, grammar, each, *others) for each in released]

    scorer, policy = (Checkpoint(path, name, run, former=former) for name in ("scorer", "policy"))
    return Checkpoints(scorer, policy, Checkpoint(path, "policy", run))


class Epochs:
    """The latest priority, the best one on held-out sentences, and the log."""

    current: Priority
    _best: Priority

    def __init__(
        self, grammar: Grammar, encoder: object, log: Callable[[Epoch], None] | None
    ) -> None:
        module = encoder if callable(encoder) else None
        self._load = lambda saved: Priority.from_saved(Saved(*saved), grammar, module)
        self._log, self._history = log or (lambda _: None), list[Epoch]()
        self.optimizer: dict[str, Any] = {}  # what the trainer carries from one epoch to the next

    def add(self, current: Priority, line: Epoch) -> None:
        if all(line.reward > earlier.reward for earlier in self._history):
            self._best = current
        self.current = current
        self._history.append(line)
        self._log(line)

    def result(self) -> Priority:
        """The best, with the log in its origin. It warns if training did harm."""
        best, last = max(self._history, key=lambda line: line.reward), self._history[-1]
        if last.reward < best.reward - (_NOISE * abs(best.reward) if best.epoch else 0):
            warnings.warn(
                f"Training got worse: the held-out reward fell from {best.reward:.4f} to "
                f"{last.reward:.4f}. The result is its best epoch, "
                f"{best.epoch or 'the start'}.",
                stacklevel=3,
            )
        log = [line._asdict() for line in self._history]
        return replace(self._best, origin=self._best.origin | {"log": log})

    def capture(self, _: int) -> dict[str, Any]:
        best = None if self._best is self.current else self._best.to_saved()
        state = {"current": self.current.to_saved(), "best": best, "history": self._history}
        return state | {"optimizer": self.optimizer}

    def restore(self, state: dict[str, Any]) -> int:
        self.current = self._load(state["current"])
        self._best = self.current if state["best"] is None else self._load(state["best"])
        self.optimizer = state.get("optimizer", {})
        self._history = [Epoch(*line) for line in state["history"]]
        for line in self._history:
            self._log(line)
        return len(self._history)
