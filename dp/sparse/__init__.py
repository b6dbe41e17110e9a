"""The parser's inside-outside, for a sparse grammar, in NumPy and Numba."""

from .grammar import InsideOutside, SparseGrammar
from .rules import Words
from .sweep import Derivation

__all__ = ["Derivation", "InsideOutside", "SparseGrammar", "Words"]
