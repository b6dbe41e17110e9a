"""Telling the user why a first run is slow."""

import sys
from functools import cache

from ...core.numba_compat import event


class _Notice(event.Listener):
    """Loading a kernel from the cache raises no event."""

    has_spoken = False

    def on_start(self, _: event.Event) -> None:
        if not self.has_spoken:
            self.has_spoken = True
            print("Compiling for this machine. Later runs will skip this.", file=sys.stderr)

    def on_end(self, _: event.Event) -> None:
        pass


@cache
def announce_compiling() -> None:
    event.register("numba:compile", _Notice())
