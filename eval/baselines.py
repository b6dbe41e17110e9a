"""The lines of a standard curve: trained policies, and the baselines on their grammars."""

from collections.abc import Sequence
from typing import Any

from ..agents import Parser
from ..agents.scorers.cascade import EFFORTS, CascadeScorer
from ..core import InputError
from ..grammar import Grammar

# The searches that have a knob, and the settings of it that a curve shows.
KNOBS: dict[str, tuple[str, tuple[float, ...]]] = {
    "learned": ("effort", (-4, -2, 0, 2, 4)),
    "fom": ("overtime", (1, 2, 4, 8)),
    "beam": ("beam", (4, 8, 16, 32, 64)),
    "coarse-to-fine": ("threshold", (1e-1, 1e-2, 1e-3, 1e-4)),
}


def with_baselines(
    parsers: Sequence[Parser], searches: Sequence[str] | None = None
) -> dict[str, Parser | list[Parser]]:
    """Named lines for `curve`. Policies of one kind on one grammar make a line; a lone one
    makes a line of its own by varying its effort.
    """
    by_grammar: dict[tuple[str, float], list[Parser]] = {}
    for parser in parsers:
        by_grammar.setdefault(_identity(parser.grammar()), []).append(parser)
    lines: dict[str, Parser | list[Parser]] = {}
    for number, sharing in enumerate(by_grammar.values(), 1):
        suffix = f", grammar {number}" if len(by_grammar) > 1 else ""
        by_kind: dict[str, list[Parser]] = {}
        for parser in sharing:
            if parser.priority is not None:
                by_kind.setdefault(parser.priority.kind, []).append(parser)
        for kind, line in by_kind.items():
            line.sort(key=lambda parser: -(parser.alpha or 0.0))
            lines[kind + suffix] = line if len(line) > 1 else baseline(line[0], "learned")
        scored = [*by_kind.get("neural", []), *by_kind.get("linear", []), *sharing][0]
        for search in searches or _usual_searches(scored):
            lines[search + suffix] = baseline(scored, search)
    return lines


def _identity(grammar: Grammar) -> tuple[str, float]:
    """Each saved model holds its own copy of the grammar."""
    return str(grammar), float(grammar.binary_logp.sum() + grammar.lexicon.logp.sum())


def _usual_searches(parser: Parser) -> list[str]:
    is_latent = bool(parser.grammar().origin.get("splits"))
    searches = ["cky", *(["hastar", "coarse-to-fine"] if is_latent else ["ucs"]), "beam", "fom"]
    is_neural = parser.priority is not None and parser.priority.kind == "neural"
    return [*searches, "span-cky"] if is_neural else searches


def baseline(system: Any, search: str) -> Any:
    """A search on a parser's or an agent's grammar: a list of parsers if it has a knob."""
    if not hasattr(system, "grammar"):
        raise InputError("baselines need a grammar, so the first line must be a parser or an agent")
    parser = system if isinstance(system, Parser) else Parser(system.grammar())
    if search not in KNOBS:
        return parser.with_search(search)
    knob, values = KNOBS[search]
    scorer = None if parser.priority is None else parser.priority.scorer
    if search == "learned" and isinstance(scorer, CascadeScorer):
        values = tuple(EFFORTS.tolist())
    return [parser.with_search(search, **{knob: value}) for value in values]
