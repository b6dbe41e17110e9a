"""The sentences that `parsegym parse` reads."""

from collections.abc import Iterator
from typing import NamedTuple

_WINDOW = 100_000  # characters of raw text to split at once


class Sentence(NamedTuple):
    words: list[str]
    offsets: list[tuple[int, int]] | None = None  # each word's characters in raw text


def raw_sentences(file: str, split_hyphens: bool) -> Iterator[Sentence]:
    """Offsets count characters from the start of the input, with each line end as one."""
    from ..agents.parser.raw_text import split_raw
    from ..corpus.lines import read_lines

    position, text = 0, ""

    def split(is_ended: bool) -> Iterator[Sentence]:
        nonlocal position, text
        sentences, used = split_raw(text, split_hyphens=split_hyphens), len(text)
        if not is_ended and len(sentences) > 1:
            used = sentences.pop()[0].start  # it may go on in the next line
        for tokens in sentences:
            offsets = [(position + token.start, position + token.end) for token in tokens]
            yield Sentence([token.word for token in tokens], offsets)
        position, text = position + used, text[used:]

    for _, line in read_lines(file):
        text += line + "\n"
        if (is_blank := not line.strip()) or len(text) > _WINDOW:
            yield from split(is_blank)
    yield from split(True)
