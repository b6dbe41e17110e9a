"""Batched, differentiable dynamic programs. PyTorch is imported when one is first asked for."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .automaton import TagAutomaton
    from .chain import LinearChain

_HOMES = {
    "LinearChain": "chain",
    "TagAutomaton": "automaton",
}

__all__ = ["LinearChain", "TagAutomaton"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
