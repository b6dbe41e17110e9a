"""The state of a training run between two epochs."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from nltk import Tree

from ..core import saving
from ..core.errors import InputError
from ..core.saving import Saved, StrPath
from ..corpus.trees import format_tree
from ..grammar import Grammar
from .policy_training import Epoch
from .priority import Priority

KIND = "checkpoint"


def fingerprint(trees: Sequence[Tree], grammar: Grammar, *settings: Any) -> str:
    """What tells one run from another."""
    digest = hashlib.sha256(json.dumps(settings).encode())
    digest.update(grammar.binary_logp.tobytes())
    for tree in trees:
        digest.update(format_tree(tree).encode())
    return digest.hexdigest()


class Checkpoint(NamedTuple):
    run: str  # its `fingerprint`
    current: Priority
    best: Priority
    history: list[Epoch]

    def after(self, current: Priority, line: Epoch) -> "Checkpoint":
        is_best = line.reward > max(earlier.reward for earlier in self.history)
        return Checkpoint(
            self.run, current, current if is_best else self.best, [*self.history, line]
        )

    def result(self) -> Priority:
        """The best so far, with the log in its origin."""
        log = [line._asdict() for line in self.history]
        return replace(self.best, origin=self.best.origin | {"log": log})

    def save(self, path: StrPath) -> None:
        saved = Saved(KIND, {"run": self.run, "history": self.history}, {})
        saved = saved.with_part("current", self.current.to_saved())
        saving.save(path, saved.with_part("best", self.best.to_saved()))

    @classmethod
    def load(cls, path: StrPath, grammar: Grammar, run: str, encoder: object) -> "Checkpoint":
        module = encoder if callable(encoder) else None

        def build(saved: Saved) -> Checkpoint:
            if saved.fields["run"] != run:
                raise InputError(
                    "is the checkpoint of a run with other trees, grammar or settings. "
                    "Give the same ones, or start afresh."
                )
            current, best = (
                Priority.from_saved(saved.part(name), grammar, module)
                for name in ("current", "best")
            )
            return cls(run, current, best, [Epoch(*line) for line in saved.fields["history"]])

        return saving.load(path, {KIND: build})
