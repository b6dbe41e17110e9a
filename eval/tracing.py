"""One self-contained page that steps through the pops of several policies, side by side."""

import heapq
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from nltk import Tree

from ..agents import Parser
from ..core import InputError
from ..core.saving import StrPath, atomic_write
from ..corpus import format_tree
from ..corpus.trees import words_of

MAX_WORDS = 60
MAX_POPS = 50_000  # of each policy, on the page
_LISTED = 8  # waiting items
_TEMPLATE = Path(__file__).with_name("trace.html")
_STAND_IN = (
    " This model parses by cky, which has no agenda. The search shown is exact too, so it finds "
    "the same tree, or one as probable."
)
_ABOUT = {
    "learned": "The priority that this model learned.",
    "fom": "Figure of merit: an item's probability, with a guess at how well it fits its context.",
    "ucs": "Uniform-cost search: the most probable item first.",
    "astar": "A*: an item's probability, with a bound on that of the rest of the tree.",
}


def trace(parsers: Mapping[str, Parser], words: Iterable[str], path: StrPath) -> None:
    """Write the page. Each parser's search must be an agenda's: learned, fom, ucs or astar.

    For cky, which has no agenda, the page shows ucs, which is also exact, and says so.
    """
    if isinstance(words, str):
        raise InputError(f"the sentence is the string {words[:40]!r}, not a list of words")
    words = list(words)
    if not 1 <= len(words) <= MAX_WORDS:
        raise InputError(f"the sentence has {len(words)} words; a trace takes 1 to {MAX_WORDS}")
    if not parsers:
        raise InputError("a trace needs at least one parser")
    policies = [_record(name, parser, words) for name, parser in parsers.items()]
    data = json.dumps(
        {"words": words, "listed": _LISTED, "policies": policies},
        separators=(",", ":"),
        allow_nan=False,
    )
    # With "<" escaped, no word can close the script element that holds the data.
    text = _TEMPLATE.read_text(encoding="utf-8").replace("@DATA@", data.replace("<", "\\u003c"))
    with atomic_write(path) as page:
        page.write(text.encode())


def _record(name: str, parser: Parser, words: list[str]) -> dict[str, Any]:
    stands_in = parser.search_name == "cky"
    parser = parser.with_search("ucs") if stands_in else parser
    space = getattr(parser._search, "space", None)
    if space is None:
        raise InputError(
            f"the search {parser.search_name!r} has no agenda; use learned, fom, ucs or astar"
        )
    (found,) = parser.analyse([words])
    if found.tree is None or found.status == "too_long":
        raise InputError(f"the sentence is longer than the parser's limit of {parser.max_length}")
    grammar, chart, status = parser.grammar(), space.chart, space.chart.status[0]
    steps = min(int(status["pops"]), MAX_POPS)
    pushes = chart.pushes[: status["pushes"]]
    pushes = pushes[: np.searchsorted(pushes["born"], steps, "right")]
    born, died = pushes["born"], np.minimum(pushes["died"], steps + 1)
    pushed, gone = (np.bincount(times, minlength=steps + 2).cumsum()[:-1] for times in (born, died))

    # Of what may be millions of pushes, the page gets those that it will show, best first.
    order = np.argsort(-pushes["priority"], kind="stable")
    rank, popped = np.argsort(order), chart.popped[:steps]
    shown = np.union1d(_ever_listed(rank, died, pushed), rank[popped])
    items = pushes[order[shown]]
    used, symbols = np.unique(items["symbol"], return_inverse=True)
    columns = symbols, items["start"], items["end"], items["born"], died[order[shown]]
    priorities = [f"{value:.2f}".replace("inf", "∞") for value in items["priority"].tolist()]
    labels = np.array(grammar.labels)[grammar.label_of[pushes["symbol"][popped]]]
    spans = labels, pushes["start"][popped], pushes["end"][popped]
    pops = list(enumerate(zip(*(column.tolist() for column in spans), strict=True), 1))
    return {
        "name": f"{name}, traced as ucs" if stands_in else name,
        "about": _ABOUT.get(parser.search_name, "") + _STAND_IN * stands_in,
        "symbols": [grammar.symbols[symbol] for symbol in used],
        "items": list(zip(*(column.tolist() for column in columns), priorities, strict=True)),
        "pops": np.searchsorted(shown, rank[popped]).tolist(),
        "pushes": pushed.tolist(),
        "waiting": (pushed - gone).tolist(),
        "busy": _busy_spans(pushes["start"], pushes["end"], born, died),
        "earlier": found.pops - int(status["pops"]),
        "total": int(status["pops"]),
        "firstParse": int(status["pops_at_first_parse"]) if found.status == "ok" else None,
        "nodes": _nodes(found.tree, {span: step for step, span in reversed(pops)}),
        "tree": format_tree(found.tree),
    }


def _ever_listed(rank: np.ndarray, died: np.ndarray, pushed: np.ndarray) -> np.ndarray:
    """The ranks of the pushes that are among the best waiting ones at some step."""
    heap: list[tuple[int, int]] = []
    listed: set[int] = set()
    for step, (first, last) in enumerate(zip([0, *pushed[:-1]], pushed, strict=True)):
        for entry in zip(rank[first:last].tolist(), died[first:last].tolist(), strict=True):
            heapq.heappush(heap, entry)
        best: list[tuple[int, int]] = []
        while heap and len(best) < _LISTED:
            if (entry := heapq.heappop(heap))[1] > step:
                best.append(entry)
        for entry in best:
            heapq.heappush(heap, entry)
            listed.add(entry[0])
    return np.fromiter(listed, np.int64)


def _busy_spans(
    start: np.ndarray, end: np.ndarray, born: np.ndarray, died: np.ndarray
) -> dict[str, list[int]]:
    """For each span, the steps at which it turns to having an item waiting, or to having none."""
    cells = start.astype(np.int64) * (MAX_WORDS + 1) + end
    events, at = np.unique(np.r_[cells << 32 | born, cells << 32 | died], return_inverse=True)
    # Each cell's count is back at zero by its last event, so one running sum serves them all.
    is_busy = np.bincount(at, np.repeat([1, -1], len(cells)), len(events)).cumsum() > 0
    turns: dict[str, list[int]] = {}
    for event in events[np.diff(is_busy, prepend=False)].tolist():
        first, last = divmod(event >> 32, MAX_WORDS + 1)
        turns.setdefault(f"{first}:{last}", []).append(event & 0xFFFFFFFF)
    return turns


def _nodes(tree: Tree, popped_at: dict[tuple[str, int, int], int]) -> list[dict[str, Any]]:
    """In pre-order. `step` is that of the first pop with the node's label and span."""
    nodes: list[dict[str, Any]] = []
    waiting = [(tree, -1, 0)]
    while waiting:
        node, parent, start = waiting.pop()
        end, children = start, []
        for child in node:
            if isinstance(child, Tree):
                children.append((child, len(nodes), end))
            end += len(words_of(child)) if isinstance(child, Tree) else 1
        place = {"label": node.label(), "start": start, "end": end, "parent": parent}
        step = popped_at.get((node.label(), start, end))
        nodes.append(place | {"step": step, "isTag": not children and end - start == 1})
        waiting += reversed(children)
    return nodes
