"""Probabilistic context-free grammars: induction, latent symbols, and saving and loading."""

from typing import TYPE_CHECKING

from ..core.exports import on_first_use
from .pcfg import Grammar

if TYPE_CHECKING:
    from .estimation.induction import induce

__all__ = ["Grammar", "induce"]

__getattr__, __dir__ = on_first_use(__name__, {"induce": "estimation.induction"})
