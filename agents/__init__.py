"""Priorities, the searches that use them, their trainers, and `Parser`."""

from .parser.parser import Analysis, Parser
from .priority import Priority
from .training.settings import Epoch, TrainingSettings
from .training.train import train

__all__ = ["Analysis", "Epoch", "Parser", "Priority", "TrainingSettings", "train"]
