"""The options that describe a treebank unlike Penn's."""

from dataclasses import fields
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from ...corpus import Conventions


def _option(meaning: str, default: str) -> typer.models.OptionInfo:
    return typer.Option(help=meaning, show_default=default, rich_help_panel="Other treebanks")


Roots = Annotated[str | None, _option("Outer labels that become TOP, with spaces between.", "ROOT")]
EmptyTags = Annotated[str | None, _option("Tags of empty elements, with spaces between.", "-NONE-")]
FunctionMarks = Annotated[
    str | None, _option("A phrase label ends at the first of these characters.", "-=")
]
Punctuation = Annotated[
    str | None, _option("Tags of words that are not scored, with spaces between.", ", : . `` ''")
]

EmptyWords = Annotated[
    str | None, _option("A regular expression for words that are empty elements.", "none")
]
DropLabels = Annotated[
    str | None, _option("Labels of nodes to drop with their words, with spaces between.", "none")
]
Terminals = Annotated[
    str | None,
    _option("Several words under a tag: word refuses, first drops a lemma, join unites.", "word"),
]
LemmaMark = Annotated[
    str | None, _option("What stands between a word and its lemma, as in dogs-dog.", "none")
]


def conventions_from(*values: str | None) -> "Conventions":
    """The options' values, in the order of the fields of `Conventions`."""
    from ...corpus import Conventions

    given = zip(fields(Conventions), values, strict=True)
    return Conventions(**{field.name: value for field, value in given if value is not None})
