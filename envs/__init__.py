"""The compiled chart and agenda, and the Gymnasium environments over them."""

from .base import Observation
from .episode import Episode, Item
from .parse_env import AgendaParseEnv
from .priority_env import PRIORITY_ACTIONS, AgendaPriorityEnv
from .reward import Costs, Reward
from .vector_env import AgendaParseVectorEnv
from .window import CANDIDATE_FEATURES, PROGRESS_FEATURES

__all__ = [
    "CANDIDATE_FEATURES",
    "PRIORITY_ACTIONS",
    "PROGRESS_FEATURES",
    "AgendaParseEnv",
    "AgendaParseVectorEnv",
    "AgendaPriorityEnv",
    "Costs",
    "Episode",
    "Item",
    "Observation",
    "Reward",
]
