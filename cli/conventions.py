"""The options that describe a treebank unlike Penn's."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from ..corpus import Conventions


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


def conventions_from(
    roots: str | None, empty_tags: str | None, function_marks: str | None, punctuation: str | None
) -> "Conventions":
    from ..corpus import Conventions

    given = {
        "roots": roots,
        "empty_tags": empty_tags,
        "function_marks": function_marks,
        "punctuation": punctuation,
    }
    return Conventions(**{name: value for name, value in given.items() if value is not None})
