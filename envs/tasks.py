"""The graded tasks: fixed sentences, grammars and settings, registered by name."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from nltk import Tree

from ..core.errors import InputError
from ..corpus.conventions import PENN
from ..corpus.trees import stream_treebank, words_of
from ..grammar import Grammar, induce
from ..grammar.vocabulary import RARE
from .items.environments import (
    AgendaPopEnv,
    AgendaPopVectorEnv,
    AgendaScoreEnv,
    AgendaScoreVectorEnv,
)
from .toy import arithmetic
from .treebanks import TreeTexts

_TOY_SPLITS = {"train": slice(2000), "dev": slice(2000, 2500), "test": slice(2500, 3000)}
_X_BAR = {"vertical": 1, "horizontal": 0}


@dataclass(frozen=True, eq=False)
class Task:
    """
    Attributes:
        corpus: the data set's name, or None for generated arithmetic.
        induction: the arguments of `induce`, which reads the whole train split.
        settings: the environment's keywords.
    """

    name: str
    corpus: str | None
    induction: Mapping[str, Any]
    settings: Mapping[str, Any]

    def trees(self, split: str) -> list[Tree]:
        """The gold trees of `train`, `dev` or `test`."""
        return list(_sentences(self, split))

    def grammar(self) -> Grammar:
        """A treebank's is induced on first use, and kept beside the downloaded data sets."""
        return _grammar(self)


TASKS = {
    task.name: task
    for task in (
        Task("toy", None, _X_BAR, {"max_length": 11, "window": 8, "budget": 8, "alpha": 0.01}),
        Task(
            "short",
            "craft",
            _X_BAR,
            {"min_length": 5, "max_length": 15, "window": 16, "budget": 25, "alpha": 0.01},
        ),
        Task("full", "craft", {"splits": 4}, {"max_length": 40, "budget": 100, "alpha": 0.001}),
    )
}


@cache
def _sentences(task: Task, split: str) -> TreeTexts:
    if split not in _TOY_SPLITS:
        raise InputError(f"split is {split!r}; choose from {', '.join(_TOY_SPLITS)}")
    if task.corpus is None:
        return TreeTexts(arithmetic(_TOY_SPLITS[split].stop)[_TOY_SPLITS[split]])
    trees = stream_treebank(f"{task.corpus}:{split}", PENN, task.settings["max_length"])
    least = task.settings.get("min_length", 1)
    return TreeTexts(tree for tree in trees if len(words_of(tree)) >= least)


@cache
def _grammar(task: Task) -> Grammar:
    if task.corpus is None:
        return induce(task.trees("train"), **task.induction)
    import pooch

    folder = Path(os.environ.get("PARSEGYM_CACHE") or pooch.os_cache("parsegym")).expanduser()
    path = folder / "tasks" / f"{task.name}.grammar"
    if path.is_file():
        return Grammar.load(path)
    pooch.get_logger().info(f"Inducing the grammar of the task {task.name}, to keep in {path}")
    grammar = induce(f"{task.corpus}:train", **task.induction)
    with suppress(OSError):  # the next process then induces it again
        grammar.save(path)
    return grammar


def _entry_point(environment: Callable[..., Any]) -> Callable[..., Any]:
    def make(task: str, split: str | None = None, **keywords: Any) -> Any:
        if task not in TASKS:
            raise InputError(f"task is {task!r}; choose from {', '.join(TASKS)}")
        if split is not None and "treebank" in keywords:
            raise InputError("split and treebank both name the sentences; give one")
        chosen = TASKS[task]
        settings = dict(chosen.settings)
        if "treebank" not in keywords:
            split = "train" if split is None else split
            settings["treebank"] = _sentences(chosen, split)
            settings["forget"] = RARE if split == "train" else 0
        if "reward" in keywords:
            del settings["alpha"]
        if "model" not in keywords:
            settings["model"] = chosen.grammar()
        return environment(**settings | keywords)

    make.metadata = AgendaPopEnv.metadata  # type: ignore[attr-defined]
    return make


pop_task, pop_tasks = map(_entry_point, (AgendaPopEnv, AgendaPopVectorEnv))
score_task, score_tasks = map(_entry_point, (AgendaScoreEnv, AgendaScoreVectorEnv))
