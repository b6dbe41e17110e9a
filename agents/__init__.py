"""Priorities, the searches that use them, their trainers, and `Parser`."""

from typing import TYPE_CHECKING

from ..core.exports import on_first_use
from ..core.saving import Saved
from ..engine.chart import Decoded
from ..engine.spans import SpanTables
from ..engine.user_features import register_feature
from .parser.analysis import Analysis
from .parser.parser import Parser
from .parser.phrases import Phrase
from .priority import Priority
from .scorers.base import SpanScorer
from .scorers.registry import register_scorer
from .search.base import Search
from .search.registry import register_search

if TYPE_CHECKING:
    from .training.neural.distillation import distill
    from .training.settings import Epoch, Report, TrainingSettings
    from .training.train import train

__all__ = [
    "Analysis",
    "Decoded",
    "Epoch",
    "Parser",
    "Phrase",
    "Priority",
    "Report",
    "Saved",
    "Search",
    "SpanScorer",
    "SpanTables",
    "TrainingSettings",
    "distill",
    "register_feature",
    "register_scorer",
    "register_search",
    "train",
]

__getattr__, __dir__ = on_first_use(
    __name__,
    {
        "distill": "training.neural.distillation",
        "Epoch": "training.settings",
        "Report": "training.settings",
        "TrainingSettings": "training.settings",
        "train": "training.train",
    },
)
