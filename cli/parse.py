"""`parsegym parse`: sentences in, trees out, a line for a line."""

import json
import math
import sys
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..core import InputError
from ..core.distributed import ProcessGroup, process_group, using_group
from .launch import is_launched, together
from .options import (
    Code,
    Device,
    Effort,
    Jobs,
    Model,
    Resume,
    Search,
    SearchOptions,
    Tagger,
    open_parser,
)
from .resuming import resumable
from .sentences import Sentence, raw_sentences
from .user_code import IMPORTED, import_code
from .workers import in_order, over_ranks

if TYPE_CHECKING:
    from ..agents import Analysis, Parser

_Spread = Callable[[Iterator[list[Sentence]]], Iterator[tuple[bytes, Counter[str]]]]
_Parsed = Iterator[tuple[list[Sentence], bytes, Counter[str]]]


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
    jobs: Jobs = 1,
    out: Annotated[Path | None, typer.Option(help="Write here, once all is parsed.")] = None,
    resume: Resume = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="Write each tree with its status and cost.")
    ] = False,
    code: Code = None,
) -> None:
    """Parse sentences, and write one tree a line."""
    import_code(code)
    if resume and out is None:
        raise InputError("--resume needs the --out of the run that stopped")
    opening = partial(open_parser, model, search, settings, effort, device, tagger)
    make = partial(_Writer, opening, max_length, as_json)
    is_typed = file == "-" and sys.stdin.isatty()
    size = batch_size or (1 if is_typed else 256)

    def work() -> None:
        # Before any worker starts, so that a bad model is reported once.
        writer, ranks = make(), process_group()
        spread: _Spread = partial(map, writer)
        if ranks.world_size > 1:
            spread = partial(over_ranks, writer, ranks=ranks)
        elif jobs > 1 and not is_typed:
            spread = partial(in_order, make, jobs=jobs)
        if not ranks.is_main:
            deque(spread(iter(())), 0)
            return
        sentences = _read(file, raw, writer.parser)
        parsed = _parsed(sentences, size, spread)
        saving = (
            nullcontext() if out is None else resumable(out, resume, ["parse"], file, model, tagger)
        )
        with using_group(ProcessGroup()), saving as checkpoint:
            if out is None or checkpoint is None:
                statuses = _stream(parsed, out)
            else:
                from .parse_output import GrowingOutput

                run = _run(model, tagger, search, settings, effort, raw, max_length, as_json)
                output = GrowingOutput(out, checkpoint, run)
                output.skip_done(sentences, file)
                output.write_all(parsed)
                statuses = output.statuses
        _report(statuses, max_length)

    together(work, jobs if is_launched() else 1, device=device)


def _read(file: str, raw: bool, parser: "Parser") -> Iterator[Sentence]:
    from ..agents.parser.raw_text import splits_hyphens
    from ..corpus import read_text

    if raw:
        return raw_sentences(file, splits_hyphens(parser.grammar()))
    return map(Sentence, read_text(file))


def _parsed(sentences: Iterator[Sentence], size: int, spread: _Spread) -> _Parsed:
    """Each batch, with its lines and the counts of its statuses."""
    waiting: deque[list[Sentence]] = deque()

    def batches() -> Iterator[list[Sentence]]:
        while batch := list(islice(sentences, size)):
            waiting.append(batch)
            yield batch

    for lines, counts in spread(batches()):
        yield waiting.popleft(), lines, counts


def _stream(parsed: _Parsed, out: Path | None) -> Counter[str]:
    from ..corpus.lines import writing

    statuses: Counter[str] = Counter()
    with nullcontext(sys.stdout.buffer) if out is None else writing(out) as stream:
        for _, lines, counts in parsed:
            statuses += counts
            stream.write(lines)
            stream.flush()
    return statuses


def _run(model: str, tagger: str | None, *settings: object) -> str:
    from ..core.checkpoint import fingerprint
    from ..core.saving import BUNDLED

    files = [Path(BUNDLED.get(model, model)), *([Path(tagger)] if tagger else []), *IMPORTED]
    return fingerprint([sha256(file.read_bytes()).hexdigest() for file in files], settings)


def _report(statuses: Counter[str], max_length: int) -> None:
    if count := statuses["fallback"]:
        typer.echo(f"Sentences with no full parse, given joined fragments: {count:,}", err=True)
    if count := statuses["too_long"]:
        typer.echo(
            f"Sentences over --max-length {max_length}, given a flat tree: {count:,}", err=True
        )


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
