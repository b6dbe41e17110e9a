"""One search for each thread that is at work."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from .base import Search


class SearchPool:
    """A search owns its chart, so threads cannot share one. Idle ones are used again, which suits
    servers that start a thread for each request.
    """

    def __init__(self, make: Callable[[], Search]) -> None:
        self._make, self._idle = make, [make()]

    @contextmanager
    def borrowed(self) -> Iterator[Search]:
        """The search that was last in use, if it is free."""
        try:
            search = self._idle.pop()  # atomic, so there is no lock to hinder pickling
        except IndexError:
            search = self._make()
        try:
            yield search
        finally:
            self._idle.append(search)

    def __getstate__(self) -> dict[str, Any]:
        return {"_make": self._make, "_idle": []}
