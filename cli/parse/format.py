"""What `parsegym parse` writes for a sentence."""

import json
import math
from typing import TYPE_CHECKING, Any, NamedTuple

from .sentences import Sentence

if TYPE_CHECKING:
    from ...agents import Analysis
    from ...grammar import Grammar

_FLAT_WORDS = 10_000  # to make nodes for at once


class Format(NamedTuple):
    as_json: bool
    phrases: bool
    kbest: int | None

    def text(self, analyses: list["Analysis"], sentence: Sentence) -> str:
        """One line; or, for several trees without JSON, a line for each and then a blank one."""
        return self._text(analyses, [*map(_tree, analyses)], sentence)

    def too_long(self, grammar: "Grammar", sentence: Sentence) -> str:
        """The same for a flat tree, which is never built: it could have millions of nodes."""
        from nltk import Tree

        from ...agents import Analysis
        from ...corpus import format_tree

        distinct, written = list(dict.fromkeys(sentence.words)), {}
        for first in range(0, len(distinct), _FLAT_WORDS):
            words = distinct[first : first + _FLAT_WORDS]
            flat = grammar.tree(grammar.flat_nodes(words), words)
            for word, node in zip(words, flat, strict=True):
                written[word] = format_tree(Tree("", [node]))[1:-1]
        opening = format_tree(Tree(flat.label(), []))[:-1]
        line = f"{opening}{''.join(map(written.__getitem__, sentence.words))})"
        return self._text([Analysis(None, "too_long", -math.inf, 0, 0)], [line], sentence)

    def _text(self, analyses: list["Analysis"], trees: list[str | None], sentence: Sentence) -> str:
        if not self.as_json:
            lines = "".join(f"{line}\n" for line in trees if line)
            return lines if lines and self.kbest is None else f"{lines}\n"
        records = [self._record(*pair, sentence) for pair in zip(analyses, trees, strict=True)]
        record = records[0] | {"pops": analyses[0].pops, "pushes": analyses[0].pushes}
        more = {"offsets": sentence.offsets, "file": sentence.file}
        record |= {name: value for name, value in more.items() if value is not None}
        return json.dumps(record if self.kbest is None else record | {"kbest": records}) + "\n"

    def _record(self, analysis: "Analysis", tree: str | None, sentence: Sentence) -> dict[str, Any]:
        record = {
            "tree": tree,
            "status": analysis.status,
            "logprob": analysis.logprob if math.isfinite(analysis.logprob) else None,
        }
        if not self.phrases:
            return record
        phrases = _phrases(analysis, sentence.offsets)
        return record | {"confidence": analysis.confidence, "phrases": phrases}


def _tree(analysis: "Analysis") -> str | None:
    from ...corpus import format_tree

    return None if analysis.tree is None else format_tree(analysis.tree)


def _phrases(analysis: "Analysis", offsets: list[tuple[int, int]] | None) -> list[dict[str, Any]]:
    places = {id(phrase): place for place, phrase in enumerate(analysis.phrases)}
    records = []
    for phrase in analysis.phrases:
        record: dict[str, Any] = {"label": phrase.label, "start": phrase.start, "end": phrase.end}
        if offsets is not None:
            record["start_char"] = offsets[phrase.start][0]
            record["end_char"] = offsets[phrase.end - 1][1]
        if phrase.function_tags:
            record["function_tags"] = phrase.function_tags
        record["confidence"], record["head"] = phrase.confidence, phrase.head
        record["parent"] = places.get(id(phrase.parent))
        record["children"] = [places[id(child)] for child in phrase.children]
        records.append(record)
    return records
