"""Starting quickly, and saying why a first run cannot."""

import atexit
import gc
import sys
from functools import cache, wraps
from importlib import import_module
from typing import Any

from .reading import Command

# NLTK imports these if it can, for statistics and classifiers that no command uses.
_SLOW_EXTRAS = ("scipy", "sklearn")
_owns_process = False


def own_process() -> None:
    """Allow short cuts that a program which merely calls `main` might not want."""
    global _owns_process
    _owns_process = True
    gc.set_threshold(100_000)  # imports and the compiler make many objects, and little garbage
    atexit.register(_skip_last_collection)


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # whose bindings would list every object left as a leak
        gc.freeze()


def with_quick_start(command: Command) -> Command:
    @wraps(command)
    def run(**options: Any) -> None:
        if _owns_process and not options.get("code"):
            import_bare_nltk()
        _announce_compiling()
        command(**options)

    return run


def import_bare_nltk() -> None:
    """Not where a user's code runs, which may want all of it."""
    hidden: dict[str, Any] = {name: None for name in _SLOW_EXTRAS if name not in sys.modules}
    sys.modules.update(hidden)
    try:
        import_module("nltk")
    finally:
        for name in hidden:
            del sys.modules[name]


@cache
def _announce_compiling() -> None:
    from ...core.numba_compat import event

    class Notice(event.Listener):
        """Loading a kernel from the cache raises no event."""

        has_spoken = False

        def on_start(self, _: event.Event) -> None:
            if not self.has_spoken:
                self.has_spoken = True
                print("Compiling for this machine. Later runs will skip this.", file=sys.stderr)

        def on_end(self, _: event.Event) -> None:
            pass

    event.register("numba:compile", Notice())
