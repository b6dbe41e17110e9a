"""`parsegym parse`: sentences in, trees out, a line for a line."""

import json
import math
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from .options import Device, Effort, Model, Search, SearchOptions, Tagger, open_parser
from .workers import in_order

if TYPE_CHECKING:
    from ..agents import Analysis, Parser


class Sentence(NamedTuple):
    words: list[str]
    offsets: list[tuple[int, int]] | None = None  # each word's characters in raw text


class _Writer:
    """Turns a batch of sentences into its lines of output, and counts their statuses."""

    def __init__(self, opening: Callable[[], "Parser"], max_length: int, as_json: bool) -> None:
        self.parser, self._line = opening(), _json_line if as_json else _tree_line
        self.parser.max_length = max_length

    def __call__(self, batch: list[Sentence]) -> tuple[bytes, Counter[str]]:
        analyses = self.parser.analyse([sentence.words for sentence in batch])
        text = "".join(f"{line}\n" for line in map(self._line, analyses, batch))
        return text.encode(), Counter(analysis.status for analysis in analyses)


def parse(
    file: Annotated[
        str, typer.Argument(help="One tokenized sentence a line; - is standard input.")
    ] = "-",
    model: Model = "english",
    search: Search = None,
    effort: Effort = None,
    settings: SearchOptions = None,
    device: Device = "cpu",
    tagger: Tagger = None,
    raw: Annotated[
        bool, typer.Option("--raw", help="Split ordinary text into sentences and tokens first.")
    ] = False,
    max_length: Annotated[int, typer.Option(help="Longer sentences get a flat tree.")] = 500,
    batch_size: Annotated[
        int | None,
        typer.Option(
            min=1,
            help="Sentences to read before answering.",
            show_default="256, or 1 at a terminal",
        ),
    ] = None,
    jobs: Annotated[int, typer.Option(min=1, max=1024, help="Processes to parse in.")] = 1,
    out: Annotated[Path | None, typer.Option(help="Write here, once all is parsed.")] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Write each tree with its status and cost.")
    ] = False,
) -> None:
    """Parse sentences, and write one tree a line."""
    from ..agents.raw_text import splits_hyphens
    from ..corpus import read_text
    from ..corpus.lines import STDIN, writing

    opening = partial(open_parser, model, search, settings, effort, device, tagger)
    make = partial(_Writer, opening, max_length, as_json)
    writer = make()  # before any worker, so that a bad model is reported once
    sentences: Iterator[Sentence] = map(Sentence, read_text(file))
    if raw:
        sentences = _raw_sentences(file, splits_hyphens(writer.parser.grammar()))
    is_typed = file == STDIN and sys.stdin.isatty()
    batches = iter(lambda: list(islice(sentences, batch_size or (1 if is_typed else 256))), [])
    results = map(writer, batches) if jobs == 1 or is_typed else in_order(make, batches, jobs)
    statuses: Counter[str] = Counter()
    with nullcontext(sys.stdout.buffer) if out is None else writing(out) as stream:
        for lines, counts in results:
            statuses += counts
            stream.write(lines)
            stream.flush()
    if count := statuses["fallback"]:
        typer.echo(f"Sentences with no full parse, given joined fragments: {count:,}", err=True)
    if count := statuses["too_long"]:
        typer.echo(
            f"Sentences over --max-length {max_length}, given a flat tree: {count:,}", err=True
        )


def _raw_sentences(file: str, split_hyphens: bool) -> Iterator[Sentence]:
    """Offsets count characters from the start of the input, with each line end as one."""
    from itertools import groupby

    from ..agents.raw_text import split_raw
    from ..corpus.lines import read_lines

    position = 0
    for _, lines in groupby((text for _, text in read_lines(file)), lambda text: not text.strip()):
        paragraph = "\n".join(lines)
        for tokens in split_raw(paragraph, split_hyphens=split_hyphens):
            offsets = [(position + token.start, position + token.end) for token in tokens]
            yield Sentence([token.word for token in tokens], offsets)
        position += len(paragraph) + 1


def _tree_line(analysis: "Analysis", _: Sentence) -> str:
    from ..corpus import format_tree

    return "" if analysis.tree is None else format_tree(analysis.tree)


def _json_line(analysis: "Analysis", sentence: Sentence) -> str:
    record = {
        "tree": _tree_line(analysis, sentence) or None,
        "status": analysis.status,
        "logprob": analysis.logprob if math.isfinite(analysis.logprob) else None,
        "pops": analysis.pops,
        "pushes": analysis.pushes,
    }
    return json.dumps(
        record if sentence.offsets is None else record | {"offsets": sentence.offsets}
    )
