"""What `parsegym parse` writes for a sentence."""

import json
import math
from typing import TYPE_CHECKING, Any, NamedTuple

from .sentences import Sentence

if TYPE_CHECKING:
    from ..agents import Analysis


class Format(NamedTuple):
    as_json: bool
    phrases: bool
    kbest: int | None

    def text(self, analyses: list["Analysis"], sentence: Sentence) -> str:
        """One line; or, for several trees without JSON, a line for each and then a blank one."""
        if not self.as_json:
            lines = "".join(f"{line}\n" for line in map(_tree, analyses) if line)
            return lines if lines and self.kbest is None else f"{lines}\n"
        records = [self._record(analysis, sentence) for analysis in analyses]
        record = records[0] | {"pops": analyses[0].pops, "pushes": analyses[0].pushes}
        more = {"offsets": sentence.offsets, "file": sentence.file}
        record |= {name: value for name, value in more.items() if value is not None}
        return json.dumps(record if self.kbest is None else record | {"kbest": records}) + "\n"

    def _record(self, analysis: "Analysis", sentence: Sentence) -> dict[str, Any]:
        record = {
            "tree": _tree(analysis),
            "status": analysis.status,
            "logprob": analysis.logprob if math.isfinite(analysis.logprob) else None,
        }
        if not self.phrases:
            return record
        phrases = _phrases(analysis, sentence.offsets)
        return record | {"confidence": analysis.confidence, "phrases": phrases}


def _tree(analysis: "Analysis") -> str | None:
    from ..corpus import format_tree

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
