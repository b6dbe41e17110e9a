"""Where the training of a policy stands between two epochs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from nltk import Tree

from ...core.checkpoint import fingerprint
from ...core.distributed import process_group
from ...core.errors import InputError
from ...core.saving import Saved
from ...corpus.trees import format_tree
from ...grammar import Grammar
from ..priority import Priority
from .settings import Epoch


def run_of(trees: Sequence[Tree], grammar: Grammar, *settings: Any) -> str:
    """The fingerprint of a run, which every rank must share."""
    # Rounded, since logarithms differ in their last bit between processors.
    run = fingerprint(settings, grammar.binary_logp.round(4), [*map(format_tree, trees)])
    if len(set(process_group().all_gather(run))) > 1:
        raise InputError("the ranks differ in their trees, grammar or settings")
    return run


class Epochs(NamedTuple):
    current: Priority
    best: Priority
    history: list[Epoch]

    def after(self, current: Priority, line: Epoch) -> "Epochs":
        is_best = line.reward > max(earlier.reward for earlier in self.history)
        return Epochs(current, current if is_best else self.best, [*self.history, line])

    def result(self) -> Priority:
        """The best so far, with the log in its origin."""
        log = [line._asdict() for line in self.history]
        return replace(self.best, origin=self.best.origin | {"log": log})

    def state(self) -> dict[str, Any]:
        best = None if self.best is self.current else self.best.to_saved()
        return {"current": self.current.to_saved(), "best": best, "history": self.history}

    @classmethod
    def from_state(cls, state: dict[str, Any], grammar: Grammar, encoder: object) -> "Epochs":
        module = encoder if callable(encoder) else None
        current = best = Priority.from_saved(Saved(*state["current"]), grammar, module)
        if state["best"] is not None:
            best = Priority.from_saved(Saved(*state["best"]), grammar, module)
        return cls(current, best, [Epoch(*line) for line in state["history"]])
