"""The streaming readers. A source is a file, a `.gz`, a folder, `-`, or a name and split."""

from collections.abc import Iterator

from nltk import Tree

from ..core import InputError
from ..core.saving import StrPath
from .columns import Columns, Tagged, parse_tagged
from .conventions import PENN, Conventions
from .lines import split_tokens
from .penn import parse_trees, rooted
from .sources import Part, parts_of
from .walking import tagged_words, words_of


def read_trees(source: StrPath, conventions: Conventions = PENN) -> Iterator[Tree]:
    """Penn trees, each rooted in TOP and without empty elements or function tags.

    A tree that has no words left is a TOP with no children, so that trees keep their places.
    """
    for part in tree_parts(source):
        for _, tree in parse_trees(part.lines, part.name, conventions):
            yield rooted(tree, conventions)


def read_tagged(
    source: StrPath,
    column: int | str | None = None,
    *,
    word_column: int | str | None = None,
    comments: bool = False,
) -> Iterator[Tagged]:
    """Sentences of (word, tag) from CoNLL-U, a column file or a named treebank.

    Args:
        column: The tag's column, counted from 1 (or back from -1), or a CoNLL-U field such as
            "xpos". The default is UPOS, a column file's last column, or a named data set's own.
        word_column: The same for the word; the default is FORM, or the first column.
        comments: Skip the lines of a column file that start with "# " or "##".
    """
    for part in parts_of(source):
        if part.holds == "trees":
            if column is not None or word_column is not None:
                raise InputError("is a treebank, so it has no columns to choose from", source)
            yield from (
                tagged_words(tree) for _, tree in parse_trees(part.lines, part.name) if tree
            )
        else:
            columns = Columns(
                part.columns.tag if column is None else column,
                part.columns.word if word_column is None else word_column,
                part.columns.comments or comments,
            )
            yield from parse_tagged(part.lines, part.name, columns)


def read_text(source: StrPath) -> Iterator[list[str]]:
    """The words of each line, [] for a blank one; or of each sentence of a named data set."""
    for part in parts_of(source):
        if part.holds == "trees":
            yield from (words_of(tree) for _, tree in parse_trees(part.lines, part.name))
        elif part.holds == "tags":
            yield from ([word for word, _ in sentence] for sentence in read_tagged(source))
        else:
            yield from (split_tokens(text) for _, text in part.lines)


def tree_parts(source: StrPath) -> Iterator[Part]:
    for part in parts_of(source):
        if part.holds == "tags":
            raise InputError("holds tagged sentences, not trees", source)
        # A treebank's folder often has an index of its documents.
        if part.name == source or not str(part.name).lower().endswith((".tsv", ".csv")):
            yield part
