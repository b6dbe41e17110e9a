"""A line to Penn Treebank tokens. Every full stop is split off; `sentences` gives some back."""

import re
from functools import cache, lru_cache
from itertools import accumulate
from typing import NamedTuple

import regex

# Treebanks that split at hyphens leave these on their words.
_PREFIXES = (
    "anti|auto|bi|co|counter|cross|de|e|ex|extra|hetero|homo|hyper|inter|intra|macro|micro|mid|"
    "mini|mm|multi|neo|non|over|pan|post|pre|pro|pseudo|re|semi|sub|super|tri|uh|ultra|un"
)
_SUFFIXES = "esque|fold|ish|less|most|wise"
_DOMAINS = "com|org|net|edu|gov|int|mil|info|biz|io|ai|app|dev|co|uk|example"
# Written as one word and parsed as two; the number is the length of the first.
_FUSED = {"cannot": 3, "gonna": 3, "gotta": 3, "wanna": 3, "gimme": 3, "lemme": 3}
_FUSED |= {spelled(word): cut for word, cut in _FUSED.items() for spelled in (str.title, str.upper)}

_EMOJI = r"\p{Extended_Pictographic}\p{Regional_Indicator}\p{Emoji_Modifier}"
_LETTER = r"[\p{L}\p{N}_]"
_RUN = rf"{_LETTER}[\p{{L}}\p{{N}}\p{{M}}_\u200c\u200d]*+"
# Brackets belong to an address only in pairs, and the punctuation after it does not.
_PATH = rf"""(?: [^<>"\u201c\u201d«»()\[\]\u2014…。、\uff0c{_EMOJI}]
    | \([^()]{{0,200}}+\) | \[[^\[\]]{{0,200}}+\] ){{0,2000}} (?<![.,;:!?'\u2019*}}])"""
_HOST = r"(?:[\p{L}\p{N}][\p{L}\p{N}-]{0,62}+\.){1,8}"
_ADDRESS = rf"""(?i:
      (?: [a-z][a-z0-9+]{{1,15}}+:// | www\. | mailto: | doi: | 10\.\d{{4,5}}/ ) (?=[\w/]) {_PATH}
    | \w[\w.+%'-]{{0,63}}+ @ [\w-]++ (?:\.[\w-]++)*+
    | (?: {_HOST}[a-z]{{2,12}}+ | \d{{1,3}}(?:\.\d{{1,3}}){{3}} | localhost )
      (?: (?::\d{{2,5}})? (?=/|[?\#]\w) {_PATH} | :\d{{2,5}}\b )
    | {_HOST}(?:{_DOMAINS}|(?-i:[a-z]{{2}}))\b(?!\.?\w) )"""
# What joins two runs of letters. In "fell.Then" and "1.Mix", a space is missing.
_INSIDE = r"""(?!(?<=\p{Ll}{3}|^\d{1,3})\.\p{Lu}\p{Ll})\.(?!\p{No})
    | (?<=\d):(?=\d)
    | (?<=\d),(?=\d) | (?<=\b\d{1,4})/(?=\d) | (?<=\p{L})&(?=\p{L}) | (?<!')'(?=\p{L})"""
_HYPHEN = r"[-\u2010\u2011]"
_KEPT_HYPHEN = rf"""(?<=\b(?i:{_PREFIXES})){_HYPHEN} | {_HYPHEN}(?=(?i:{_SUFFIXES})\b)
    | (?<=\b\d{{1,4}})-(?=\d{{1,4}}-\d) | (?<=\d-\d{{1,4}})-(?=\d)"""

# Most text is plain words, some with a mark after them, and needs no more than this.
_MARKS = frozenset(",.;:)")
_CHUNKS = re.compile(
    r"([A-Za-z0-9]++(?=[,.;:)]?(?:\s|\Z))|(?<=[A-Za-z0-9])[,.;:)]|[^\s\x00-\x1f\x7f]++)"
).split
# Zero-width spaces, soft hyphens and marks of direction; and joiners that join nothing.
_INVISIBLE = regex.compile(
    r"[\u200b\u2060\ufeff\xad\u180e\u200e\u200f\u202a-\u202e\u2066-\u2069]"
    r"|^[\u200c\u200d]++|(?<![\u200c\u200d])[\u200c\u200d]++$"
)
_CLITIC = re.compile(r"(?<=.)(?:n't|'(?:s|re|ve|ll|d|m))$", re.IGNORECASE)
_QUOTES = {"\u201c": "``", "\u201e": "``", "\u201d": "''", "\u2018": "`"}
_BEFORE_QUOTATION = "([{<-/:=*_'`\u2014\u2013\u2018"
_LONGEST_CACHED = 60

Pieces = tuple[tuple[str, int, int], ...]


class Tokens(NamedTuple):
    """Word k was typed as text[starts[k]:ends[k]]."""

    words: list[str]
    starts: list[int]
    ends: list[int]


@cache
def _pattern(split_hyphens: bool) -> regex.Pattern[str]:
    joiner = _KEPT_HYPHEN if split_hyphens else rf"{_HYPHEN} | / | (?<=\p{{L}}\.\p{{L}})\.-"
    return regex.compile(
        rf"""{_ADDRESS}
        | \p{{Regional_Indicator}}{{1,2}} | (?=[{_EMOJI}]|[0-9\#*]\ufe0f?\u20e3) \X
        | ^[:;]-?[()DP]$ | ^\.(?:NET|[a-z]{{2,4}})\b
        | [A-Z]{{1,3}}\$(?!\p{{L}})
        | (?<!\w) [@\#]\p{{L}}\w*+
        | (?<!\w) '(?i: s|re|ve|ll|d|m|em|til|cause|\d\ds? )(?![\w']) | 'n'
        | (?<!\w) '[Tt](?=(?:is|was)\b)
        | (?P<word> (?: (?<![^(\[=])[-+](?=\.?\d) )? (?: (?<![\w.)\]])\.(?=\d) )?
            {_RUN} (?: (?: {_INSIDE} | {joiner} ) {_RUN} )*+
            (?: \++(?![\w/]) | (?<=\b[A-G])[\#♯♭](?!\w) )? )
        | °[CF]\b | [!?]++ | `` | '' | (?P<mark>[-.*=_~\#<>|&])(?P=mark)*+
        | .\p{{M}}*+""",
        regex.VERBOSE | regex.DOTALL,
    )


def add_tokens(tokens: Tokens, line: str, offset: int, split_hyphens: bool) -> None:
    """Append the tokens of a line that starts at `offset`. A quote with no side stays `"`."""
    parts = _CHUNKS(line.replace("\u02bc", "'"))  # gaps and chunks by turns
    edges = list(accumulate(map(len, parts), initial=offset))
    chunks, firsts, lasts = parts[1::2], edges[1:-1:2], edges[2::2]
    (words, starts, ends), done = tokens, 0
    for at in [
        at
        for at, chunk in enumerate(chunks)
        if not (chunk.isalnum() or chunk in _MARKS) or chunk in _FUSED
    ]:
        if done < at:
            words += chunks[done:at]
            starts += firsts[done:at]
            ends += lasts[done:at]
        chunk, start, done = chunks[at], firsts[at], at + 1
        split = _split_cached if len(chunk) <= _LONGEST_CACHED else _split
        for word, first, last in split(chunk, split_hyphens):
            words.append(word)
            starts.append(start + first)
            ends.append(start + last)
    words += chunks[done:]
    starts += firsts[done:]
    ends += lasts[done:]


def _split(chunk: str, split_hyphens: bool) -> Pieces:
    """The tokens of some text with no white space."""
    if chunk.isascii() or not _INVISIBLE.search(chunk):
        return _split_visible(chunk, split_hyphens)
    hidden = {at for found in _INVISIBLE.finditer(chunk) for at in range(*found.span())}
    places = [at for at in range(len(chunk)) if at not in hidden]
    pieces = _split_visible("".join(chunk[at] for at in places), split_hyphens)
    return tuple((word, places[first], places[last - 1] + 1) for word, first, last in pieces)


_split_cached = lru_cache(maxsize=1 << 15)(_split)


def _split_visible(chunk: str, split_hyphens: bool) -> Pieces:
    chunk = chunk.replace("\u2019", "'")
    pieces = []
    for found in _pattern(split_hyphens).finditer(chunk):
        word, (start, end) = found[0], found.span()
        if word == '"':
            pieces.append((_straight_quote(chunk, start), start, end))
        elif word in _FUSED or ("'" in word and found["word"]):
            cuts = [start + _FUSED[word]] if word in _FUSED else _clitics(chunk, start, end)
            spans = zip([start, *cuts], [*cuts, end], strict=True)
            pieces += [(chunk[first:last], first, last) for first, last in spans]
        else:
            pieces.append((_QUOTES.get(word, word), start, end))
    return tuple(pieces)


def _clitics(chunk: str, start: int, end: int) -> list[int]:
    """Where the endings of a word such as "shouldn't've" start."""
    cuts = []
    while clitic := _CLITIC.search(chunk, max(start + 1, end - 3), end):
        end = clitic.start()
        cuts.append(end)
    return cuts[::-1]


def _straight_quote(chunk: str, at: int) -> str:
    if len(chunk) == 1:
        return '"'
    after = chunk[at + 1 : at + 2]
    if at == 0:
        return "''" if chunk[1:] in (".", ",", ")", ";", ":", "?", "!") else "``"
    may_open = chunk[at - 1] in _BEFORE_QUOTATION and after not in ".,;:)]"
    return "``" if may_open or (chunk[at - 1] == "," and after.isalpha()) else "''"
