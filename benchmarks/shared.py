"""Grammars and policies that several benchmarks use, made once and kept under out/."""

import gc
import time
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

import numpy as np
from nltk import Tree

from parsegym import Parser
from parsegym.agents import TrainingSettings, train
from parsegym.corpus.trees import load_treebank
from parsegym.envs import Costs, Reward
from parsegym.eval import Evaluation, evaluate
from parsegym.grammar import Grammar, induce

TREEBANK_GRAMMARS = {"xbar": {"vertical": 1, "horizontal": 0}, "default": {}}
SEEDS = (0, 1, 2)


@cache
def trees(name: str, max_length: int | None = None) -> list[Tree]:
    loaded = load_treebank(name, max_length)
    gc.freeze()  # or every collection would walk them
    return loaded


def spread(some: list[Tree], count: int = 300) -> list[Tree]:
    """Evenly spaced, and at least `count` of them."""
    return some[:: max(1, len(some) // count)]


def grammar_settings(name: str) -> dict[str, int]:
    """A number stands for that many split-merge cycles."""
    return {"splits": int(name)} if name.isdigit() else TREEBANK_GRAMMARS[name]


@cache
def grammar(name: str) -> Grammar:
    path = Path("out/grammars", f"{name}.grammar")
    if not path.exists():
        induce("craft:train", **grammar_settings(name)).save(path)
    return Grammar.load(path)


def kept(name: str, make: Callable[[], Parser]) -> Parser:
    """Made once, so that tables share their runs. Its origin gains the CPU seconds that it took."""
    if not (path := Path("out/policies", f"{name}.model")).exists():
        began, parser = time.process_time(), make()
        parser.priority.origin["seconds"] = time.process_time() - began
        parser.save(path)
    return Parser.load(path)


def policy(name: str, features: str = "rich", alpha: float | None = None, seed: int = 0) -> Parser:
    """By the default recipe, or with no α the supervised start."""

    def make() -> Parser:
        start = grammar(name) if alpha is None else policy(name, features, None, seed)
        settings = TrainingSettings(epochs=0) if alpha is None else None
        keywords = {"features": features, "alpha": alpha, "seed": seed, "settings": settings}
        return train(trees("craft:train"), start, **keywords)

    return kept(f"{name}-{features}-{alpha or 'start'}-{seed}", make)


def measure(parser: Parser, golds: list[Tree], repeats: int = 3) -> Evaluation:
    return evaluate(parser, golds, clock=time.process_time, repeats=repeats)


def mean_reward(found: Evaluation, alpha: float) -> float:
    each = found.per_sentence
    brackets = each.gold + each.test
    f1 = np.where(brackets > 0, 2 * each.matched / np.maximum(brackets, 1), 1)
    return float(np.mean(f1 + alpha * Reward().speed(Costs(each.pops, each.pushes, each.lengths))))


def print_table(title: str, rows: Mapping[str, Evaluation]) -> None:
    print(f"\n{title}, {next(iter(rows.values())).sentences:,} sentences\n")
    print("| Search | F1 | Pops | Pushes | ms |\n|---|---|---|---|---|")
    for name, found in rows.items():
        pops, pushes, ms = (
            np.array([found.pops, found.pushes, 1e3 * found.seconds]) / found.sentences
        )
        print(f"| {name} | {found.f1:.1f} | {pops:,.0f} | {pushes:,.0f} | {ms:.2f} |", flush=True)


def with_range(values: list[float], digits: int) -> str:
    if len(values) == 1:
        return f"{values[0]:,.{digits}f}"
    return f"{np.mean(values):,.{digits}f} ({min(values):,.{digits}f}–{max(values):,.{digits}f})"
