"""Forwards to `distributed`, which the first release had here under other names."""

from .distributed import ProcessGroup as Team
from .distributed import process_group as team
from .distributed import using_group as working_in

__all__ = ["Team", "team", "working_in"]
