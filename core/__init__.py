"""What every other folder shares: the input error, the saved-file format and kernel options."""

from .errors import InputError

__all__ = ["InputError"]
