"""Reading and writing trees, tagged sentences and text; the named data sets."""

from .conventions import Conventions
from .heads import HeadRules
from .readers import read_tagged, read_text, read_trees
from .trees import format_tree, write_trees

__all__ = [
    "Conventions",
    "HeadRules",
    "format_tree",
    "read_tagged",
    "read_text",
    "read_trees",
    "write_trees",
]
