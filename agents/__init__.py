"""Priorities, the searches that use them, their trainers, and `Parser`."""

from .parser import Analysis, Parser
from .priority import Priority

__all__ = ["Analysis", "Parser", "Priority"]
