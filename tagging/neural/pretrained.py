"""Pretrained word vectors: a GloVe or word2vec text file, or a Hugging Face model's inputs."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ...core.errors import InputError
from ...core.saving import Saved, StrPath, require
from ...corpus.lines import read_lines, split_tokens
from ..tagger import saved_strings

_EXTRA = "Hugging Face embeddings need transformers: pip install 'parsegym[pretrained]'."
_FILE_ENDINGS = (".txt", ".vec", ".gz", ".bin")


class WordVectors:
    """A word's vector is the mean of its pieces' rows, or zero if it has none.

    Args:
        table: (pieces, dimensions).
        words: The word of each row, or else
        tokenizer: the JSON of the Hugging Face tokenizer that cuts words into pieces.
    """

    def __init__(
        self, table: np.ndarray, words: list[str] | None = None, tokenizer: str | None = None
    ) -> None:
        self.table, self.words, self.tokenizer = table, words, tokenizer
        self._row_of = {word: row for row, word in enumerate(words or ())}
        self._cutter = None if tokenizer is None else _cutter(tokenizer)

    def _pieces(self, word: str) -> list[int]:
        if self._cutter is not None:
            # The space marks a word's start for tokenizers that look for one.
            text = " " + word.encode(errors="replace").decode()
            return list(self._cutter.encode(text, add_special_tokens=False).ids)
        row = self._row_of.get(word, self._row_of.get(word.lower()))
        return [] if row is None else [row]

    def vectors(self, words: Sequence[str]) -> np.ndarray:
        pieces = [self._pieces(word) for word in words]
        sizes = np.array([len(own) for own in pieces], np.int64)
        used, columns = np.unique(np.fromiter(chain(*pieces), np.int64), return_inverse=True)
        shares = np.repeat(1 / sizes.clip(1), sizes).astype(np.float32)
        means = csr_array((shares, columns, np.append(0, sizes.cumsum())), (len(words), len(used)))
        return means @ self.table[used].astype(np.float32)

    def to_saved(self) -> Saved:
        fields = {"words": self.words, "tokenizer": self.tokenizer}
        return Saved("embeddings", fields, {"table": self.table})

    @classmethod
    def from_saved(cls, saved: Saved) -> "WordVectors":
        table, tokenizer = saved.arrays["table"], saved.fields["tokenizer"]
        require(table.ndim == 2 and np.isfinite(table).all(), "the embeddings must be a matrix")
        words = None if tokenizer else saved_strings(saved, "words")
        loaded = cls(table, words, tokenizer)
        needed = loaded._cutter.get_vocab_size() if loaded._cutter else len(words or ())
        require(needed <= len(table), "the embeddings have too few rows")
        return loaded


def _cutter(description: str) -> Any:
    try:
        from tokenizers import Tokenizer
    except ImportError as error:
        raise InputError(_EXTRA) from error
    try:
        cutter = Tokenizer.from_str(description)
    except Exception as error:  # the library raises nothing narrower
        raise InputError(f"the embeddings' tokenizer cannot be read: {error}") from error
    cutter.no_padding()
    cutter.no_truncation()
    return cutter


def load_embeddings(source: StrPath) -> WordVectors:
    """Read a text file of vectors, or the input embeddings of a model's name or folder."""
    path = Path(source)
    if path.is_dir() or not (path.exists() or path.suffix.lower() in _FILE_ENDINGS):
        return _from_model(str(source))
    rows: dict[str, np.ndarray] = {}
    width = 0
    for number, line in read_lines(path):
        fields = split_tokens(line)
        is_header = not width and len(fields) == 2 and all(map(str.isdecimal, fields))
        if not fields or is_header:
            continue
        width = width or len(fields) - 1
        try:
            vector = np.array(fields[-width:], np.float32)
        except ValueError:
            vector = np.array([np.nan])
        if not 0 < width < len(fields) or not np.isfinite(vector).all():
            wanted = f"a word and {width or 'some'} numbers, separated by spaces"
            raise InputError(f"a row of embeddings must be {wanted}", source, number)
        word = " ".join(fields[:-width])  # a few of GloVe's words hold spaces
        if " " in word and _is_number(fields[-width - 1]):
            raise InputError(
                f"this row has more than the first row's {width} numbers", source, number
            )
        rows.setdefault(word, vector)
    if not rows:
        raise InputError("holds no embeddings", source)
    return WordVectors(_standardized(np.stack([*rows.values()])), words=[*rows])


def _is_number(field: str) -> bool:
    return "." in field and field.lstrip("-").replace(".", "", 1).isdecimal()


def _from_model(name: str) -> WordVectors:
    try:
        from transformers import AutoModel, AutoTokenizer
    except ImportError as error:
        raise InputError(_EXTRA) from error
    try:
        tokenizer = AutoTokenizer.from_pretrained(name).backend_tokenizer.to_str()
        table = AutoModel.from_pretrained(name).get_input_embeddings().weight
    except (OSError, ValueError, AttributeError) as error:
        cause = str(error).splitlines()[0]
        problem = f"is neither a file of embeddings nor a model that loads ({cause})"
        raise InputError(problem, name) from error
    return WordVectors(_standardized(table.detach().float().numpy()), tokenizer=tokenizer)


def _standardized(table: np.ndarray) -> np.ndarray:
    """Centred and of unit variance, so that one learning rate suits every source."""
    centred = table - table.mean(axis=0)
    return (centred / (centred.std() or 1)).astype(np.float16)
