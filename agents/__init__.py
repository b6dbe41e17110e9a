"""Priorities, the searches that use them, their trainers, and `Parser`."""

from .parser import Analysis, Parser
from .policy_training import Epoch, TrainingSettings
from .priority import Priority
from .training import train

__all__ = ["Analysis", "Epoch", "Parser", "Priority", "TrainingSettings", "train"]
