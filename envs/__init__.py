"""The Gymnasium environments over the compiled chart and agenda."""

from .base import Observation
from .episode import Episode, Item
from .items.environments import (
    AgendaPopEnv,
    AgendaPopVectorEnv,
    AgendaScoreEnv,
    AgendaScoreVectorEnv,
)
from .items.observation import ITEM_FEATURES, ITEM_FIELDS, ITEM_UNITS, SEARCH_FEATURES
from .parse_env import AgendaParseEnv
from .priority_env import PRIORITY_ACTIONS, AgendaPriorityEnv
from .reward import Costs, Reward
from .tasks import TASKS
from .vector_env import AgendaParseVectorEnv
from .window import CANDIDATE_FEATURES, PROGRESS_FEATURES

__all__ = [
    "CANDIDATE_FEATURES",
    "ITEM_FEATURES",
    "ITEM_FIELDS",
    "ITEM_UNITS",
    "PRIORITY_ACTIONS",
    "PROGRESS_FEATURES",
    "SEARCH_FEATURES",
    "TASKS",
    "AgendaParseEnv",
    "AgendaParseVectorEnv",
    "AgendaPopEnv",
    "AgendaPopVectorEnv",
    "AgendaPriorityEnv",
    "AgendaScoreEnv",
    "AgendaScoreVectorEnv",
    "Costs",
    "Episode",
    "Item",
    "Observation",
    "Reward",
]
