"""Learn in what order a chart parser should do its work."""

from .core import InputError

__version__ = "0.1.0"
__all__ = ["InputError"]
