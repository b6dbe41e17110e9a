"""TIGER-XML (Mengel and Lezius 2000). Secondary edges are not read, and nor is any other file."""

import re
from collections.abc import Iterable, Iterator
from xml.parsers import expat

from ...core import InputError
from ...core.saving import StrPath
from ..conventions import MAX_DEPTH
from .graphs import Graph, Node, require_room

# Expat would drop such a reference in silence, if the file names a DTD.
_ENTITY = re.compile(r"<!ENTITY|&(?!(?:amp|lt|gt|quot|apos);)[^\W\d][\w.:-]*+;")
_VIRTUAL_ROOT = "VROOT"


def read_tiger(lines: Iterable[tuple[int, str]], file: StrPath) -> Iterator[Graph]:
    reader = _Reader(file)
    try:
        for number, text in lines:
            if entity := _ENTITY.search(text):
                cause = f"{entity[0][:40]} declares or uses an XML entity; they are not expanded"
                raise InputError(cause, file, number)
            reader.parser.Parse(f"{text}\n")
            yield from reader.finished
            reader.finished.clear()
        reader.parser.Parse("", True)
    except expat.ExpatError as error:
        cause = f"is not well-formed XML: {expat.ErrorString(error.code)}"
        raise InputError(cause, file, error.lineno) from error
    yield from reader.finished
    if not reader.has_graphs:
        raise InputError("is XML with no <graph>; the only XML that is read is TIGER-XML", file)


class _Reader:
    def __init__(self, file: StrPath) -> None:
        self.parser = expat.ParserCreate()
        self.parser.StartElementHandler, self.parser.EndElementHandler = self._start, self._end
        self.finished: list[Graph] = []
        self.has_graphs = False
        self._file, self._depth = file, 0
        self._graph: Graph | None = None
        self._edges: dict[str, tuple[str, str]] = {}  # a child's function and parent
        self._phrase: str | None = None

    def _refusal(self, cause: str) -> InputError:
        return InputError(cause, self._file, self.parser.CurrentLineNumber)

    def _start(self, element: str, attributes: dict[str, str]) -> None:
        def needed(name: str) -> str:
            if not (value := attributes.get(name, "").strip(" ")):
                raise self._refusal(f"<{element}> has no {name}, which TIGER-XML needs")
            return value

        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise self._refusal(f"elements are nested deeper than the limit of {MAX_DEPTH:,}")
        if element == "subcorpus" and "external" in attributes:
            raise self._refusal("the subcorpus is in another file; name that file itself")
        if element == "graph":
            self._graph, self._edges = Graph(self.parser.CurrentLineNumber, {}), {}
        elif self._graph is None:
            return
        elif element == "edge" and self._phrase:
            if (child := needed("idref")) in self._edges:
                raise self._refusal(f"the node {child} has two parents")
            self._edges[child] = attributes.get("label", ""), self._phrase
        elif element in ("t", "nt"):
            if (name := needed("id")) in self._graph.nodes:
                raise self._refusal(f"the sentence already has a node {name}")
            require_room(self._graph, self._file)
            is_word = element == "t"
            node = Node(needed("pos"), needed("word")) if is_word else Node(needed("cat"), None)
            self._graph.nodes[name], self._phrase = node, None if is_word else name

    def _end(self, element: str) -> None:
        self._depth -= 1
        if element != "graph" or self._graph is None:
            return
        line, nodes = self._graph
        if all(node.word is None for node in nodes.values()):
            raise InputError("the graph has no <t>, so it is not TIGER-XML", self._file, line)
        roots = {name for name, node in nodes.items() if node[:2] == (_VIRTUAL_ROOT, None)}
        for child, (function, parent) in self._edges.items():
            if child not in nodes:
                cause = f"an edge leads to {child}, which is not in the sentence"
                raise InputError(cause, self._file, line)
            above = None if parent in roots else parent
            nodes[child] = nodes[child]._replace(function=function, parent=above)
        self.finished.append(self._graph)
        self._graph, self._phrase, self.has_graphs = None, None, True
