"""The spaCy component `parsegym`, with the span attributes of benepar's.

A document keeps its parses as plain lists in `user_data`, so that they survive `DocBin` and
`nlp.pipe(n_process=...)`.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby
from typing import Any

from nltk import Tree
from spacy.language import Language
from spacy.tokens import Doc, Span, Token
from spacy.util import minibatch

from ...core.errors import InputError
from ...corpus.trees import format_tree
from .analysis import Analysis
from .parser import DEFAULT_MAX_LENGTH, Parser
from .raw_text import splits_hyphens, tokenize

_KEY = "parsegym"
# A constituent's row. Rows are in pre-order, a word's has a tag, and a sentence's has no parent.
START, END, LABELS, PARENT, CONFIDENCE, HEAD, TAG = range(7)
_QUOTES = str.maketrans({"\u201c": "``", "\u201d": "''", "\u2018": "`", "\u2019": "'"})


class ParsegymComponent:
    """Parses the sentences of each document, and first marks them if nothing else has."""

    def __init__(self, parser: Parser) -> None:
        self.parser = parser

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], *, batch_size: int = 128) -> Iterator[Doc]:
        for batch in minibatch(docs, batch_size):
            spans = [(doc, span) for doc in batch for span in self._sentences(doc)]
            tokens = [[token for token in span if not token.is_space] for _, span in spans]
            analyses = self.parser.analyse([*map(_spelling, own)] for own in tokens)
            for doc in batch:
                doc.user_data[_KEY] = {"tokens": len(doc), "rows": []}
            for (doc, span), own, analysis in zip(spans, tokens, analyses, strict=True):
                _add_rows(doc.user_data[_KEY]["rows"], span, [token.i for token in own], analysis)
                for token, tag in zip(own, analysis.tags, strict=True):
                    token.tag_ = token.tag_ or tag
            yield from batch

    def _sentences(self, doc: Doc) -> Iterable[Span]:
        if not doc.has_annotation("SENT_START"):
            found = tokenize(doc.text, split_hyphens=splits_hyphens(self.parser.grammar()))
            starts = {sentence.starts[0] for sentence in found[1:]}
            for token in doc:
                token.is_sent_start = token.i == 0 or token.idx in starts
        return doc.sents if len(doc) else ()


@Language.factory(
    "parsegym",
    default_config={
        "model": "english",
        "search": None,
        "effort": None,
        "max_length": DEFAULT_MAX_LENGTH,
        "heads": None,
    },
)
def make_component(
    nlp: Language,
    name: str,
    model: str,
    search: str | None,
    effort: float | None,
    max_length: int,
    heads: str | None,
) -> ParsegymComponent:
    given: dict[str, Any] = {"effort": effort, "heads": heads}
    options = {key: value for key, value in given.items() if value is not None}
    return ParsegymComponent(Parser.load(model, search, max_length, **options))


def _spelling(token: Token) -> str:
    """With the treebank's quotes."""
    if (text := token.text) != '"':
        return text.translate(_QUOTES)
    before = token.doc[token.i - 1].text_with_ws[-1] if token.i else " "
    return "``" if before.isspace() or before in "([{" else "''"


def _add_rows(rows: list[Any], span: Span, places: list[int], analysis: Analysis) -> None:
    """A unary chain is one constituent. The first holds the whole sentence, white space and all."""
    chains = [[*own] for _, own in groupby(analysis.phrases, lambda one: (one.start, one.end))]
    found = {(own[0].start, own[0].end): own for own in chains}
    spans = {*found, (0, len(places)), *((word, word + 1) for word in range(len(places)))}
    around: list[tuple[int, int]] = []  # the end of each, and its row
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        while around and around[-1][0] <= start:
            around.pop()
        chain = found.get((start, end), [])
        labels = [phrase.tree.label() for phrase in chain]
        confidence = chain[0].confidence if chain else None
        tag = analysis.tags[start] if end == start + 1 else None
        head = places[chain[0].head] if chain else None if tag is None else places[start]
        tokens = (places[start], places[end - 1] + 1) if around else (span.start, span.end)
        parent = around[-1][1] if around else None
        around.append((end, len(rows)))
        rows.append([*tokens, labels, parent, confidence, head, tag])


def _rows(doc: Doc) -> Any:
    if _KEY not in doc.user_data:
        raise InputError("the document was not parsed; call nlp.add_pipe('parsegym') first")
    if doc.user_data[_KEY]["tokens"] != len(doc):
        raise InputError(
            "tokens were merged or split after parsing; put 'parsegym' after that step"
        )
    return doc.user_data[_KEY]["rows"]


def _find(span: Span) -> tuple[Any, int]:
    """The document's rows, and the span's place among them."""
    rows = _rows(span.doc)
    after = bisect_right(rows, (span.start, -span.end), key=lambda row: (row[START], -row[END]))
    row = rows[after - 1] if after else None
    if row is not None and (row[START], row[END]) == (span.start, span.end):
        return rows, after - 1
    # A sentence is also found without the white space at its ends.
    words = [token.i for token in span if not token.is_space]
    at = bisect_right(rows, span.start, key=lambda row: row[START]) - 1
    while rows[at][PARENT] is not None:
        at = rows[at][PARENT]
    if words and words == [
        t.i for t in span.doc[rows[at][START] : rows[at][END]] if not t.is_space
    ]:
        return rows, at
    raise InputError(f"{span.text[:60]!r} is not a constituent")


def _below(span: Span) -> Iterator[tuple[int, Any]]:
    """The span's row and those of its descendants, each with its place."""
    rows, first = _find(span)
    yield first, rows[first]
    for place in range(first + 1, len(rows)):
        if rows[place][START] >= rows[first][END]:
            return
        yield place, rows[place]


def _field(field: int, span: Span) -> Any:
    rows, place = _find(span)
    return rows[place][field]


def _labels(span: Span) -> tuple[str, ...]:
    return tuple(_field(LABELS, span))


def _constituents(span: Span) -> Iterator[Span]:
    return iter([span.doc[row[START] : row[END]] for _, row in _below(span)])


def _children(span: Span) -> Iterator[Span]:
    (top, _), *rest = _below(span)
    return iter([span.doc[row[START] : row[END]] for _, row in rest if row[PARENT] == top])


def _parent(span: Span) -> Span | None:
    rows, place = _find(span)
    parent = rows[place][PARENT]
    return None if parent is None else span.doc[rows[parent][START] : rows[parent][END]]


def _head(span: Span) -> Token | None:
    head = _field(HEAD, span)
    return None if head is None else span.doc[head]


def _parse_string(span: Span) -> str:
    outside = Tree("TOP", [])
    lowest: dict[int | None, Tree] = {}
    for place, row in _below(span):
        node = lowest.get(row[PARENT], outside)
        for label in [*row[LABELS], *([row[TAG]] if row[TAG] else [])]:
            node.append(node := Tree(label, []))
        if row[TAG]:
            node.append(span.doc[row[HEAD]].text)
        lowest[place] = node
    return format_tree(outside[0] if len(outside) == 1 else outside) if outside else ""


def _of_token(getter: Any, token: Token) -> Any:
    return getter(token.doc[token.i : token.i + 1])


_GETTERS: dict[str, Callable[[Span], Any]] = {
    "labels": _labels,
    "parse_string": _parse_string,
    "constituents": _constituents,
    "parent": _parent,
    "children": _children,
    "confidence": partial(_field, CONFIDENCE),
    "head": _head,
}
for _name, _getter in _GETTERS.items():
    Span.set_extension(_name, getter=_getter, force=True)
for _name in ("labels", "parse_string", "parent"):
    Token.set_extension(_name, getter=partial(_of_token, _GETTERS[_name]), force=True)
