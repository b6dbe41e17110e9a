"""Batched, differentiable dynamic programs. PyTorch is imported when one is first asked for."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .automaton import TagAutomaton
    from .chain import LinearChain
    from .pcfg_dense import DensePCFG
    from .pcfg_sparse import SparsePCFG
    from .proposals import StateSampler
    from .randomized_chains import RandomizedChain, RandomizedSemiMarkovChain
    from .randomized_trees import RandomizedPCFG, RandomizedSpanTree
    from .semi_markov import SemiMarkovChain
    from .span_tree import SpanTree

_HOMES = {
    "DensePCFG": "pcfg_dense",
    "LinearChain": "chain",
    "RandomizedChain": "randomized_chains",
    "RandomizedPCFG": "randomized_trees",
    "RandomizedSemiMarkovChain": "randomized_chains",
    "RandomizedSpanTree": "randomized_trees",
    "SemiMarkovChain": "semi_markov",
    "SpanTree": "span_tree",
    "SparsePCFG": "pcfg_sparse",
    "StateSampler": "proposals",
    "TagAutomaton": "automaton",
}

__all__ = [
    "DensePCFG",
    "LinearChain",
    "RandomizedChain",
    "RandomizedPCFG",
    "RandomizedSemiMarkovChain",
    "RandomizedSpanTree",
    "SemiMarkovChain",
    "SpanTree",
    "SparsePCFG",
    "StateSampler",
    "TagAutomaton",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
