"""Reading and writing trees, tagged sentences and text; the named data sets."""

from .readers import read_tagged, read_text, read_trees
from .trees import format_tree, write_trees

__all__ = ["format_tree", "read_tagged", "read_text", "read_trees", "write_trees"]
