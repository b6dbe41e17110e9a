"""A CRF's features: what each word is like, placed at offsets around the word being tagged.

A feature is a 64-bit key. Saved models hold keys, so the hashes here must never change.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ...core.kernels import inline_kernel, kernel, vector_kernel
from ...core.key_table import KeyTable, row_of

# Attributes of a word; PREFIX + k and SUFFIX + k are affixes of k + 1 letters.
BIAS, WORD, LOWER, SHAPE, FLAGS, PREFIX, SUFFIX, PAIR = 0, 1, 2, 3, 4, 5, 10, 15
_AFFIX = 5
ATTRIBUTES = 15
REACH = 3
EDGE = ""  # the word beyond either end of a sentence, which has id 0

# Rows are (attribute, offset, 0), or (PAIR, offset, offset) for two lower-cased words.
_PAIRS = [(PAIR, -1, 0), (PAIR, 0, 1), (PAIR, -1, 1)]
TEMPLATES = {
    "rich": [
        *((attribute, 0, 0) for attribute in range(ATTRIBUTES)),
        *((LOWER, offset, 0) for offset in (-2, -1, 1, 2)),
        *((kind, offset, 0) for kind in (SHAPE, SUFFIX + 1, SUFFIX + 2) for offset in (-1, 1)),
        *_PAIRS,
    ],
    "basic": [  # those of Vieira, Cotterell and Eisner, which see only the identity of neighbours
        *((attribute, 0, 0) for attribute in (BIAS, SHAPE, FLAGS)),
        *((affix + k, 0, 0) for affix in (PREFIX, SUFFIX) for k in range(4)),
        *((LOWER, offset, 0) for offset in range(-3, 4)),
        *_PAIRS,
    ],
}


class _Translation(dict[int, str]):
    """A table for str.translate that works out each character once."""

    def __init__(self, convert: Callable[[str], str]) -> None:
        self.convert = convert

    def __missing__(self, code: int) -> str:
        self[code] = self.convert(chr(code))
        return self[code]


def _shape_of(letter: str) -> str:
    if letter.isalpha():
        return "X" if letter.isupper() else "x"
    return "d" if letter.isdigit() else letter


_LOWERED = _Translation(lambda letter: letter.lower()[0])
_SHAPES = _Translation(_shape_of)


def describe(words: Sequence[str]) -> np.ndarray:
    """uint64 (words, ATTRIBUTES) hashes; 0 for an affix longer than its word."""
    joined = "".join(words)
    spellings = joined + joined.translate(_LOWERED) + joined.translate(_SHAPES)
    letters = np.frombuffer(spellings.encode("utf-32-le", "surrogatepass"), np.uint32)
    ends = np.fromiter(map(len, words), np.int64, len(words)).cumsum()
    hashes = np.zeros((len(words), ATTRIBUTES), np.uint64)
    _describe(letters.reshape(3, len(joined)), ends, hashes)
    return hashes


@inline_kernel
def mix(state: np.uint64, value: int | np.uint64) -> np.uint64:
    mixed = (state ^ np.uint64(value)) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
    return mixed ^ (mixed >> np.uint64(29))


@kernel
def _describe(letters: np.ndarray, ends: np.ndarray, hashes: np.ndarray) -> None:
    seed = np.uint64(0xCBF29CE484222325)
    for i in range(len(ends)):
        start, end = ends[i - 1] if i else 0, ends[i]
        word = lower = shape = suffix = seed
        capitals = small = digit = hyphen = 0
        for k in range(end - start):
            kind = letters[2, start + k]
            word, lower = mix(word, letters[0, start + k]), mix(lower, letters[1, start + k])
            if k == 0 or kind != letters[2, start + k - 1]:
                shape = mix(shape, kind)
            capitals, small = capitals | (kind == ord("X")), small | (kind == ord("x"))
            digit, hyphen = digit | (kind == ord("d")), hyphen | (kind == ord("-"))
            if k < _AFFIX:
                suffix = mix(suffix, letters[1, end - 1 - k])
                hashes[i, PREFIX + k], hashes[i, SUFFIX + k] = lower, suffix
        hashes[i, BIAS], hashes[i, WORD], hashes[i, LOWER] = seed, word, lower
        hashes[i, SHAPE] = shape
        hashes[i, FLAGS] = mix(seed, capitals + 2 * small + 4 * digit + 8 * hyphen)


@inline_kernel
def _key(template: int, first: np.uint64, second: np.uint64) -> np.uint64:
    return mix(mix(first, template + 1), second) if first else np.uint64(0)


@inline_kernel
def _word_at(words: np.ndarray, position: int, start: int, end: int) -> int:
    return words[position] if start <= position < end else 0


@kernel
def token_keys(
    templates: np.ndarray,
    hashes: np.ndarray,
    words: np.ndarray,
    offsets: np.ndarray,
    keys: np.ndarray,
) -> None:
    """Write (templates, tokens) keys, 0 where a template does not apply."""
    for j in range(len(templates)):
        attribute, offset, other = templates[j, 0], templates[j, 1], templates[j, 2]
        for sentence in range(len(offsets) - 1):
            start, end = offsets[sentence], offsets[sentence + 1]
            for t in range(start, end):
                word = _word_at(words, t + offset, start, end)
                if attribute == PAIR:
                    partner = _word_at(words, t + other, start, end)
                    keys[j, t] = _key(j, hashes[word, LOWER], hashes[partner, LOWER])
                else:
                    keys[j, t] = _key(j, hashes[word, attribute], np.uint64(0))


class WordScores(NamedTuple):
    """Each word's whole contribution to the tag scores at each offset, so tagging only adds."""

    scores: np.ndarray  # float32 (words, 2 * reach + 1, tags)
    lower: np.ndarray  # uint64 (words,), for pairs


def score_words(
    words: Sequence[str], templates: np.ndarray, table: KeyTable, weights: np.ndarray
) -> WordScores:
    hashes, reach = describe(words), abs(templates[:, 1]).max()
    scores = np.zeros((len(words), 2 * reach + 1, weights.shape[1]), np.float32)
    _score_words(templates, hashes, table, weights, scores, np.empty(len(templates), np.int64))
    return WordScores(scores, hashes[:, LOWER].copy())


@vector_kernel
def _score_words(
    templates: np.ndarray,
    hashes: np.ndarray,
    table: KeyTable,
    weights: np.ndarray,
    scores: np.ndarray,
    rows: np.ndarray,
) -> None:
    reach = scores.shape[1] // 2
    for word in range(len(hashes)):
        # Looking all keys up first lets their cache misses overlap.
        for j in range(len(templates)):
            single = templates[j, 0] != PAIR
            key = _key(j, hashes[word, templates[j, 0]], np.uint64(0)) if single else np.uint64(0)
            rows[j] = row_of(table, key) if key else -1
        for j in range(len(templates)):
            if rows[j] >= 0:
                total, addend = scores[word, templates[j, 1] + reach], weights[rows[j]]
                for tag in range(len(total)):
                    total[tag] += addend[tag]


@vector_kernel
def score_tokens(
    templates: np.ndarray,
    table: KeyTable,
    weights: np.ndarray,
    known: WordScores,
    strangers: WordScores,
    words: np.ndarray,
    offsets: np.ndarray,
    emissions: np.ndarray,
) -> None:
    """Add to (tokens, tags) emissions. Ids past the known words are strangers'."""
    size, reach = len(known.lower), known.scores.shape[1] // 2
    for sentence in range(len(offsets) - 1):
        start, end = offsets[sentence], offsets[sentence + 1]
        for position in range(start - reach, end + reach):
            word = _word_at(words, position, start, end)
            scores = known.scores[word] if word < size else strangers.scores[word - size]
            for t in range(max(start, position - reach), min(end, position + reach + 1)):
                total, addend = emissions[t], scores[position - t + reach]
                for tag in range(len(total)):
                    total[tag] += addend[tag]
        for j in range(len(templates)):
            if templates[j, 0] != PAIR:
                continue
            for t in range(start, end):
                a = _word_at(words, t + templates[j, 1], start, end)
                b = _word_at(words, t + templates[j, 2], start, end)
                first = known.lower[a] if a < size else strangers.lower[a - size]
                second = known.lower[b] if b < size else strangers.lower[b - size]
                row = row_of(table, _key(j, first, second))
                if row >= 0:
                    total, addend = emissions[t], weights[row]
                    for tag in range(len(total)):
                        total[tag] += addend[tag]
