"""The streaming readers. A source is a file, a `.gz`, a folder, `-`, or a name and split."""

from collections.abc import Iterator

from nltk import Tree

from ..core import InputError
from ..core.saving import StrPath
from .columns import Columns, Tagged, parse_tagged
from .conventions import PENN, Conventions
from .lines import split_tokens, suffix_of
from .penn import parse_trees, rooted
from .sources import Part, parts_of
from .tree_files import holds_trees, numbered_trees
from .walking import tagged_words, words_of


def read_trees(
    source: StrPath, conventions: Conventions = PENN, *, encoding: str | None = None
) -> Iterator[Tree]:
    """Trees, each rooted in TOP and without empty elements or function tags.

    A file holds Penn brackets, NEGRA export or TIGER-XML, in UTF-8 or else in `encoding`.
    A tree that has no words left is a TOP with no children, so that trees keep their places.
    """
    for part in tree_parts(source, encoding):
        for _, tree in numbered_trees(part.lines, part.name, conventions):
            yield rooted(tree, conventions)


def read_tagged(
    source: StrPath,
    column: int | str | None = None,
    *,
    word_column: int | str | None = None,
    comments: bool = False,
    encoding: str | None = None,
) -> Iterator[Tagged]:
    """Sentences of (word, tag) from CoNLL-U, a column file or a treebank.

    Args:
        column: The tag's column, counted from 1 (or back from -1), or a CoNLL-U field such as
            "xpos". The default is UPOS, a column file's last column, or a named data set's own.
        word_column: The same for the word; the default is FORM, or the first column.
        comments: Skip the lines of a column file that start with "# " or "##".
        encoding: Of a file that is not UTF-8.
    """
    for part in parts_of(source, encoding):
        has_trees, lines = holds_trees(part.lines, part.name)
        if has_trees or part.holds == "trees":
            if column is not None or word_column is not None:
                raise InputError("is a treebank, so it has no columns to choose from", source)
            yield from (tagged_words(tree) for _, tree in numbered_trees(lines, part.name) if tree)
        else:
            columns = Columns(
                part.columns.tag if column is None else column,
                part.columns.word if word_column is None else word_column,
                part.columns.comments or comments,
            )
            yield from parse_tagged(lines, part.name, columns)


def read_text(source: StrPath, *, encoding: str | None = None) -> Iterator[list[str]]:
    """The words of each line, [] for a blank one; or of each sentence of a named data set."""
    for part in parts_of(source, encoding):
        if part.holds == "trees":
            yield from (words_of(tree) for _, tree in parse_trees(part.lines, part.name))
        elif part.holds == "tags":
            yield from ([word for word, _ in sentence] for sentence in read_tagged(source))
        else:
            yield from (split_tokens(text) for _, text in part.lines)


def tree_parts(source: StrPath, encoding: str | None = None) -> Iterator[Part]:
    for part in parts_of(source, encoding):
        if part.holds == "tags":
            raise InputError("holds tagged sentences, not trees", source)
        # A treebank's folder often has an index of its documents, or their XML schema.
        if part.name == source or suffix_of(part.name) not in (".tsv", ".csv", ".dtd", ".xsd"):
            yield part
