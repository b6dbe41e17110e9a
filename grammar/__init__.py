"""Probabilistic context-free grammars: induction, latent symbols, and saving and loading."""

from .induction import induce
from .pcfg import Grammar

__all__ = ["Grammar", "induce"]
