"""Stable-Baselines3 on parsegym's environments. It needs the extra `parsegym[sb3]`."""

from .item_policy import ItemPolicy
from .policy import CandidatePolicy
from .ppo import train_ppo
from .vec_env import AgendaVecEnv
from .warm_start import warm_start

__all__ = ["AgendaVecEnv", "CandidatePolicy", "ItemPolicy", "train_ppo", "warm_start"]
