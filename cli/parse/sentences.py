"""The sentences that `parsegym parse` reads."""

from collections.abc import Iterator
from typing import NamedTuple

_HUGE = 2000  # words


class Sentence(NamedTuple):
    words: list[str]
    offsets: list[tuple[int, int]] | None = None  # each word's characters in raw text
    file: str | None = None  # the one that the offsets are in, if a folder was read

    def is_huge(self) -> bool:
        return len(self.words) > _HUGE


def raw_sentences(source: str, split_hyphens: bool) -> Iterator[Sentence]:
    """Offsets count characters from the start of each file, with each line end as one."""
    from ...corpus.lines import files_in, read_lines
    from ...corpus.raw.sentences import stream_sentences

    for file in files_in(source, markdown=True):
        name = None if file == source else str(file)
        lines = (f"{line}\n" for _, line in read_lines(file))
        for words, starts, ends in stream_sentences(lines, split_hyphens):
            yield Sentence(words, list(zip(starts, ends, strict=True)), name)
