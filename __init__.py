"""Learn in what order a chart parser should do its work."""

import warnings
from importlib import import_module
from typing import TYPE_CHECKING, Any

from gymnasium import register

from .core import InputError

if TYPE_CHECKING:
    from . import agents, corpus, dp, envs, eval, grammar, oracles, smoothing, tagging
    from .agents import Parser

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "Parser",
    "agents",
    "corpus",
    "dp",
    "envs",
    "eval",
    "grammar",
    "oracles",
    "smoothing",
    "tagging",
]

register(
    "AgendaParse-v0",
    entry_point="parsegym.envs:AgendaParseEnv",
    vector_entry_point="parsegym.envs:AgendaParseVectorEnv",
)
# Gymnasium calls an id out of date once it has a successor, but this one stays, with other actions.
warnings.filterwarnings("ignore", ".*environment AgendaParse-v0 is out of date")
register("AgendaPriority-v0", entry_point="parsegym.envs:AgendaPriorityEnv")


def _register_with_tasks(name: str, version: str, kind: str) -> None:
    single, vector = (f"parsegym.envs:Agenda{kind.title()}{end}" for end in ("Env", "VectorEnv"))
    register(f"{name}-{version}", single, vector_entry_point=vector)
    for task in ("toy", "short", "full"):
        register(
            f"{name}-{task.title()}-{version}",
            f"parsegym.envs.tasks:{kind}_task",
            vector_entry_point=f"parsegym.envs.tasks:{kind}_tasks",
            kwargs={"task": task},
        )


_register_with_tasks("AgendaParse", "v1", "pop")
_register_with_tasks("AgendaScore", "v0", "score")


def __getattr__(name: str) -> Any:
    """Folders load on first use, since Numba, NLTK and PyTorch are slow to import."""
    if name == "Parser":
        return import_module(".agents", __name__).Parser
    if name in __all__:
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
