"""What every other folder shares: errors, saved files, checkpoints, teams and kernel options."""

from .errors import InputError

__all__ = ["InputError"]
