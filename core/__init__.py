"""What every other folder shares: errors, saved files, checkpoints, process groups and kernels."""

from .errors import InputError

__all__ = ["InputError"]
