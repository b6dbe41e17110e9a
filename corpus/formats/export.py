"""The NEGRA export format, versions 3 and 4 (Brants 1997). Secondary edges are not read."""

import re
from collections.abc import Iterable, Iterator

from ...core import InputError
from ...core.saving import StrPath
from ..lines import split_tokens
from .graphs import Graph, Node, require_room

_PHRASE = re.compile(r"#([5-9]\d\d|\d{4,})")
_FIELDS = 5  # word, tag, morphology, edge and parent; version 4 has a lemma after the word


def read_export(lines: Iterable[tuple[int, str]], file: StrPath) -> Iterator[Graph]:
    graph: Graph | None = None
    table = 0  # the line where one opened
    for number, text in lines:
        keyword = (text.lstrip()[:8].split() or ["%%"])[0]
        if table or keyword == "#BOT":
            table = 0 if keyword == "#EOT" else table or number
        elif keyword == "#BOS":
            if graph:
                raise InputError("the sentence that opens here has no #EOS", file, graph.line)
            graph = Graph(number, {})
        elif keyword == "#EOS" and graph:
            yield graph
            graph = None
        elif keyword.startswith("%%") or (keyword == "#FORMAT" and not graph):
            continue
        elif graph:
            require_room(graph, file)
            _add_row(graph, text, file, number)
        else:
            raise InputError(f"{text[:40]!r} is outside any #BOS and #EOS", file, number)
    if graph:
        raise InputError("the sentence that opens here has no #EOS", file, graph.line)
    if table:
        raise InputError("the table that opens here has no #EOT", file, table)


def _add_row(graph: Graph, text: str, file: StrPath, line: int) -> None:
    text = re.split(r"\s%%", text, maxsplit=1)[0] if "%%" in text else text
    fields = [bare for field in text.split("\t") if (bare := field.strip(" "))]
    if len(fields) < _FIELDS:
        fields = split_tokens(text)
    if len(fields) % 2 == 0:  # secondary edges come in pairs, so a lemma makes the number even
        del fields[1:2]
    if len(fields) < _FIELDS or not (fields[4].isascii() and fields[4].isdecimal()):
        cause = "a row needs a word, perhaps a lemma, a tag, morphology, an edge and a parent"
        raise InputError(f"{cause}'s number", file, line)
    word, label, _, function, parent = fields[:_FIELDS]
    above = f"#{parent}" if parent.strip("0") else None
    if not _PHRASE.fullmatch(word):
        graph.nodes[str(line)] = Node(label, word, function, above)
    elif word in graph.nodes:
        raise InputError(f"the sentence already has a phrase {word}", file, line)
    else:
        graph.nodes[word] = Node(label, None, function, above)
