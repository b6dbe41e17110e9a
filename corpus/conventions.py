"""What differs from one treebank to the next, besides its labels."""

from collections.abc import Collection
from dataclasses import dataclass

from ..core import InputError


@dataclass(frozen=True)
class Conventions:
    """How a treebank is read and scored. The defaults are the Penn Treebank's.

    Attributes:
        roots: Outer labels that become TOP, as an unlabelled outer bracket does.
        empty_tags: Tags whose words are not in the sentence.
        function_marks: A phrase label ends at the first of these characters; "" cuts nothing.
        punctuation: Tags whose words are parsed, but not scored.

    Labels come as a collection, or as one string with spaces between them.
    """

    roots: Collection[str] = ("ROOT",)
    empty_tags: Collection[str] = ("-NONE-",)
    function_marks: str = "-="
    punctuation: Collection[str] = ("''", ",", ".", ":", "``")

    def __post_init__(self) -> None:
        if not isinstance(self.function_marks, str):
            raise InputError(f"function_marks is {self.function_marks!r}, but must be a string")
        for name in ("roots", "empty_tags", "punctuation"):
            given = getattr(self, name)
            labels = given.split() if isinstance(given, str) else list(given)
            if not all(isinstance(label, str) for label in labels):
                raise InputError(f"{name} is {given!r}, but must hold only strings")
            object.__setattr__(self, name, tuple(sorted(set(labels))))


PENN = Conventions()
