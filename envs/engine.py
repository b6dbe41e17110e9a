"""Forwards to `parsegym.engine.steps`, which the first release had here."""

from ..engine.steps import pop, reweigh, start_parse

__all__ = ["pop", "reweigh", "start_parse"]
