"""Forwards to `pcfg.sparse_triton`, which the first release had here."""

from .pcfg.sparse_triton import argmax, forward

__all__ = ["argmax", "forward"]
