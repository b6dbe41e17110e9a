"""The searches that `--search` names. Each takes a grammar, a priority and its own options."""

import math
from collections.abc import Callable
from inspect import signature
from numbers import Real

from ...core.checks import register
from ...core.errors import InputError
from ...dp.sparse.device_tables import require_gpu
from ...engine.weights import A_STAR, FIGURE_OF_MERIT, UNIFORM_COST
from ...grammar import Grammar
from ..priority import Priority
from ..scorers.cascade import CascadeScorer
from .agenda import AgendaSearch
from .base import Search
from .cascade import CascadeSearch
from .checked import CheckedSearch


def _learned(
    grammar: Grammar, priority: Priority | None, *, effort: float = 0.0, device: str = "cpu"
) -> Search:
    if priority is None:
        raise InputError(
            "the search 'learned' needs a model with a priority, and this is a grammar alone. "
            "Train one with `parsegym train`, or choose another search."
        )
    if isinstance(priority.scorer, CascadeScorer) and priority.chooser is None:
        return CascadeSearch(grammar, priority, priority.scorer, effort, device)
    priority = priority.with_effort(effort)
    if (chooser := priority.chooser) is not None:
        from ...envs.config import EnvConfig
        from .window import WindowSearch

        return WindowSearch(
            EnvConfig(grammar, priority, chooser.window, priority.budget, 0), chooser
        )
    return AgendaSearch(grammar, priority.to(device), device)


def _uniform_cost(grammar: Grammar, _: Priority | None) -> Search:
    return AgendaSearch(grammar, Priority(UNIFORM_COST))


def _a_star(
    grammar: Grammar, _: Priority | None, *, bounds: str = "context", device: str = "cpu"
) -> Search:
    if bounds not in ("context", "projected"):
        raise InputError(f"bounds is {bounds!r}; the admissible ones are context and projected")
    return AgendaSearch(grammar, Priority(A_STAR, bounds=bounds), device)


def _figure_of_merit(
    grammar: Grammar, _: Priority | None, *, overtime: float = 2.0, beam: float = math.inf
) -> Search:
    """Goes on to `overtime` times the pops of the first parse."""
    if not 1 <= overtime < math.inf:
        raise InputError(f"overtime is {overtime}, but must be a finite number, 1 or more")
    # So steep that stopping goes from last to first within one pop.
    steepness = 1e12
    stopping = {"stop_overtime": steepness, "stop_bias": steepness * (1e-7 - math.log(overtime))}
    return AgendaSearch(grammar, Priority(FIGURE_OF_MERIT | stopping | {"beam": beam}))


def _cky(grammar: Grammar, _: Priority | None) -> Search:
    from .cky import ExactCky

    return ExactCky(grammar)


def _beam_cky(grammar: Grammar, _: Priority | None, *, beam: float = 8.0) -> Search:
    from .cky import Cky

    return Cky(grammar, beam=beam)


def _hierarchical_a_star(grammar: Grammar, _: Priority | None, *, device: str = "cpu") -> Search:
    from .hastar import HierarchicalAStar

    return HierarchicalAStar(grammar, device=device)


def _coarse_to_fine(
    grammar: Grammar, _: Priority | None, *, threshold: float = 1e-4, device: str = "cpu"
) -> Search:
    from .coarse_to_fine import CoarseToFine

    return CoarseToFine(grammar, threshold, False, device)


def _max_rule(
    grammar: Grammar, _: Priority | None, *, threshold: float = 1e-5, device: str = "cpu"
) -> Search:
    from .coarse_to_fine import CoarseToFine

    return CoarseToFine(grammar, threshold, True, device)


def _span_cky(grammar: Grammar, priority: Priority | None, *, device: str = "cpu") -> Search:
    from .span_cky import SpanCky

    if priority is None or (scorer := priority.to(device).scorer) is None:
        raise InputError("the search 'span-cky' needs a model with a span scorer; this has none")
    return SpanCky(grammar, scorer)


SEARCHES: dict[str, Callable[..., Search]] = {}


def register_search(name: str, make: Callable[..., Search]) -> None:
    """Offer a search to `Parser` and `--search`, as `make(grammar, priority, **options)`.

    The priority is None for a grammar alone. The options are `make`'s further parameters.
    """
    register(SEARCHES, "search", name, make, __name__)


register_search("learned", _learned)
register_search("cky", _cky)
register_search("ucs", _uniform_cost)
register_search("astar", _a_star)
register_search("hastar", _hierarchical_a_star)
register_search("fom", _figure_of_merit)
register_search("beam", _beam_cky)
register_search("coarse-to-fine", _coarse_to_fine)
register_search("max-rule", _max_rule)
register_search("span-cky", _span_cky)


def make_search(
    name: str, grammar: Grammar, priority: Priority | None, /, **options: object
) -> Search:
    if name not in SEARCHES:
        raise InputError(
            f"there is no search {name!r}; choose from {', '.join(SEARCHES)}. If it is your own, "
            "call register_search first, or give --code FILE to a command."
        )
    make = SEARCHES[name]
    parameters = [*signature(make).parameters.values()]
    known = {each.name: each.default for each in parameters[2:]}
    takes_any = any(each.kind == each.VAR_KEYWORD for each in parameters)
    for option, value in options.items():
        if option not in known and not takes_any:
            offered = ", ".join(known) or "none"
            raise InputError(f"the search {name!r} has no option {option!r}; it has {offered}")
        if isinstance(known.get(option), float) and not isinstance(value, Real):
            raise InputError(f"{option} is {value!r}, but must be a number")
    if getattr(make, "__module__", None) != __name__:
        return CheckedSearch(name, make(grammar, priority, **options), grammar)
    if options.get("device", "cpu") != "cpu":
        require_gpu(str(options["device"]))
    return make(grammar, priority, **options)
