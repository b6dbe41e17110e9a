"""`parsegym parse`: sentences in, trees out, a line for a line."""

import sys
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...core import InputError
from ...core.batching import may_wait, ready_batches
from ...core.distributed import ProcessGroup, process_group, using_group
from ..common.launch import is_launched, together
from ..common.options import (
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
from ..common.resuming import resumable
from ..common.user_code import IMPORTED, import_code
from ..common.workers import in_order, over_ranks
from .format import Format
from .sentences import Sentence, raw_sentences

if TYPE_CHECKING:
    from ...agents import Parser

_Spread = Callable[[Iterator[list[Sentence] | None]], Iterator[tuple[bytes, Counter[str]]]]
_Parsed = Iterator[tuple[list[Sentence], bytes, Counter[str]]]


class _Writer:
    """Turns a batch of sentences into its lines of output, and counts their statuses."""

    def __init__(self, opening: Callable[[], "Parser"], max_length: int, form: Format) -> None:
        self.parser, self._form = opening(), form
        self.parser.max_length = max_length

    def __call__(self, batch: list[Sentence]) -> tuple[bytes, Counter[str]]:
        limit, k = self.parser.max_length, self._form.kbest
        sentences = [sentence.words for sentence in batch if len(sentence.words) <= limit]
        if k is None:
            found = ([analysis] for analysis in self.parser.analyse(sentences))
        else:
            found = (analyses for analyses in self.parser.kbest_sents(sentences, k))
        texts, statuses = [], []
        for sentence in batch:
            if len(sentence.words) > limit:
                texts.append(self._form.too_long(self.parser.grammar(), sentence))
                statuses.append("too_long")
            else:
                texts.append(self._form.text(analyses := next(found), sentence))
                statuses.append(analyses[0].status)
        return "".join(texts).encode(), Counter(statuses)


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
        int, typer.Option(min=1, help="The most sentences to parse at once.")
    ] = 256,
    jobs: Jobs = 1,
    out: Annotated[Path | None, typer.Option(help="Write here, once all is parsed.")] = None,
    resume: Resume = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="Write each tree with its status and cost.")
    ] = False,
    phrases: Annotated[
        bool | None,
        typer.Option(
            help="With --json: add phrases, with their heads and confidence.",
            show_default="with --raw",
        ),
    ] = None,
    heads: Annotated[
        Path | None, typer.Option(help="A file of head rules for them.", show_default="Collins's")
    ] = None,
    kbest: Annotated[
        int | None, typer.Option(min=1, metavar="K", help="Write up to K trees, best first.")
    ] = None,
    code: Code = None,
) -> None:
    """Parse sentences, and write one tree a line."""
    import_code(code)
    if resume and out is None:
        raise InputError("--resume needs the --out of the run that stopped")
    form = Format(as_json, as_json and raw if phrases is None else phrases, kbest)
    if form.phrases and not as_json:
        raise InputError("--phrases needs --json")
    if heads is not None and not form.phrases:
        raise InputError("--heads needs --json --phrases, which writes the heads")
    opening = partial(open_parser, model, search, settings, effort, device, tagger, heads)
    make = partial(_Writer, opening, max_length, form)
    is_typed = file == "-" and sys.stdin.isatty()

    def work() -> None:
        # Before any worker starts, so that a bad model is reported once.
        writer, ranks = make(), process_group()
        # A search refuses --kbest here. And a pipe's first line need not wait for kernels to load.
        writer([Sentence(["Ready", "."])] if may_wait(file) and jobs == 1 else [])
        spread: _Spread = partial(_in_turn, writer)
        if ranks.world_size > 1:
            spread = partial(over_ranks, writer, ranks=ranks)
        elif jobs > 1 and not is_typed:
            spread = partial(in_order, make, jobs=jobs)
        if not ranks.is_main:
            deque(spread(iter(())), 0)
            return
        sentences = _read(file, raw, writer.parser)
        parsed = _parsed(ready_batches(sentences, batch_size, file, Sentence.is_huge), spread)
        saving = nullcontext() if out is None else resumable(out, resume, ["parse"])
        with using_group(ProcessGroup()), saving as checkpoint:
            if out is None or checkpoint is None:
                statuses = _stream(parsed, out)
            else:
                from .output import GrowingOutput

                shape = form if form.phrases or kbest else as_json  # as older checkpoints have it
                run = _run(model, [tagger, heads], search, settings, effort, raw, max_length, shape)
                output = GrowingOutput(out, checkpoint, run)
                output.skip_done(sentences, file)
                output.write_all(parsed)
                statuses = output.statuses
        _report(statuses, max_length)

    together(work, jobs if is_launched() else 1, device=device)


def _read(file: str, raw: bool, parser: "Parser") -> Iterator[Sentence]:
    from ...agents.parser.raw_text import splits_hyphens
    from ...corpus import read_text

    if raw:
        return raw_sentences(file, splits_hyphens(parser.grammar()))
    return map(Sentence, read_text(file))


def _in_turn(
    writer: _Writer, batches: Iterator[list[Sentence] | None]
) -> Iterator[tuple[bytes, Counter[str]]]:
    return map(writer, filter(None, batches))


def _parsed(batches: Iterator[list[Sentence]], spread: _Spread) -> _Parsed:
    """Each batch, with its lines and the counts of its statuses."""
    waiting: deque[list[Sentence]] = deque()

    def noted() -> Iterator[list[Sentence] | None]:
        for batch in batches:
            if batch:
                waiting.append(batch)
            yield batch or None

    for lines, counts in spread(noted()):
        yield waiting.popleft(), lines, counts


def _stream(parsed: _Parsed, out: Path | None) -> Counter[str]:
    from ...corpus.lines import writing

    statuses: Counter[str] = Counter()
    with nullcontext(sys.stdout.buffer) if out is None else writing(out) as stream:
        for _, lines, counts in parsed:
            statuses += counts
            stream.write(lines)
            stream.flush()
    return statuses


def _run(model: str, others: list[str | Path | None], *settings: object) -> str:
    from ...core.checkpoint import fingerprint
    from ...core.saving import BUNDLED

    files = [Path(BUNDLED.get(model, model)), *map(Path, filter(None, others)), *IMPORTED]
    return fingerprint([sha256(file.read_bytes()).hexdigest() for file in files], settings)


def _report(statuses: Counter[str], max_length: int) -> None:
    if count := statuses["fallback"]:
        typer.echo(f"Sentences with no full parse, given joined fragments: {count:,}", err=True)
    if count := statuses["too_long"]:
        typer.echo(
            f"Sentences over --max-length {max_length}, given a flat tree: {count:,}", err=True
        )
