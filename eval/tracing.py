"""One self-contained page that steps through the pops of several policies, side by side."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..agents import Parser
from ..core import InputError
from ..core.saving import StrPath, atomic_write
from ..corpus import format_tree

MAX_WORDS = 60
MAX_POPS = 50_000  # of each policy, on the page
_TEMPLATE = Path(__file__).with_name("trace.html")


def trace(parsers: Mapping[str, Parser], words: Sequence[str], path: StrPath) -> None:
    """Write the page. Each parser's search must be an agenda's: learned, fom, ucs or astar."""
    if not 1 <= len(words) <= MAX_WORDS:
        raise InputError(f"the sentence has {len(words)} words; a trace takes 1 to {MAX_WORDS}")
    policies = [_record(name, parser, words) for name, parser in parsers.items()]
    # With "<" escaped, no word can close the script element that holds the data.
    data = json.dumps({"words": list(words), "policies": policies}).replace("<", "\\u003c")
    with atomic_write(path) as page:
        page.write(_TEMPLATE.read_text(encoding="utf-8").replace("@DATA@", data).encode())


def _record(name: str, parser: Parser, words: Sequence[str]) -> dict[str, Any]:
    space = getattr(parser._search, "space", None)
    if space is None:
        raise InputError(
            f"the search {parser.search_name!r} has no agenda; use learned, fom, ucs or astar"
        )
    (found,) = parser.analyse([words])
    if found.tree is None or found.status == "too_long":
        raise InputError(f"the sentence is longer than the parser's limit of {parser.max_length}")
    chart, status = space.chart, space.chart.status[0]
    popped = chart.pushes[chart.popped[: min(status["pops"], MAX_POPS)]]
    used, symbols = np.unique(popped["symbol"], return_inverse=True)
    pushed = np.searchsorted(
        chart.pushes["born"][: status["pushes"]], range(len(popped) + 1), "right"
    )
    columns = symbols, popped["start"], popped["end"], popped["priority"].round(2)
    return {
        "name": name,
        "symbols": [parser.grammar().symbols[symbol] for symbol in used],
        "pops": list(zip(*(column.tolist() for column in columns), strict=True)),
        "pushes": pushed.tolist(),
        "total": found.pops,
        "parsed": found.status == "ok",
        "spans": chart.nodes[: status["nodes"], 1:].tolist(),
        "tree": format_tree(found.tree),
    }
