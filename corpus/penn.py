"""Penn brackets to trees, in one pass that also drops empty elements and function tags."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from sys import intern

from nltk import Tree

from ..core import InputError
from ..core.saving import StrPath
from .conventions import PENN, Conventions

ROOT = "TOP"
MAX_DEPTH = 10_000

# A whole (TAG word), which is most of a treebank; an opening with its label; anything else.
_TOKEN = re.compile(
    r"\(\s*+([^\s()]++)\s++([^\s()]++)\s*+\)|(\()\s*+([^\s()]*+)|(\)|[^\s()]++)", re.ASCII
)
_LONG_LINE = 100_000


@lru_cache(maxsize=4096)
def bare_label(label: str, marks: str = PENN.function_marks) -> str:
    """NP-SBJ=1 is NP. A label that starts with a mark, such as -LRB-, has nothing to cut."""
    if not marks or label[:1] in marks:
        return intern(label)
    return intern(re.split(f"[{re.escape(marks)}]", label, maxsplit=1)[0])


def rooted(tree: Tree, conventions: Conventions) -> Tree:
    """The tree under exactly one TOP node, which replaces any outer wrappers."""
    children = [tree]
    while len(children) == 1 and _is_wrapper(children[0], conventions.roots):
        children = children[0]
    return Tree(ROOT, children)


def _is_wrapper(node: Tree, wrappers: Collection[str]) -> bool:
    if not node:
        return True
    return (node.label() in ("", ROOT) or node.label() in wrappers) and not isinstance(node[0], str)


def parse_trees(
    lines: Iterable[tuple[int, str]],
    file: StrPath | None = None,
    conventions: Conventions = PENN,
) -> Iterator[tuple[int, Tree]]:
    """Each tree, with its outer bracket as written, after the number of the line where it opens.

    A tree with no words is a node with no children.
    """
    empty_tags, function_marks = conventions.empty_tags, conventions.function_marks
    outer_labels = ("", ROOT, *conventions.roots)
    tree_openings = ("( (", "((", *(f"({label} " for label in outer_labels[1:]))
    # The innermost open bracket is in these four; those around it wait on the stack.
    label = ""
    children: list[Tree] = []
    words: list[str] = []
    has_brackets = False
    stack: list[tuple[str, list[Tree], list[str], bool]] = []
    opened = 0
    for number, text in lines:
        if not stack and text.lstrip().startswith("*x*"):
            continue
        if stack and has_brackets and text.startswith(tree_openings):
            raise _unclosed(file, opened, f"a new tree starts on line {number}")
        for tag, word, opening, name, other in _tokens(text):
            if tag:
                has_brackets = True
                if not stack:
                    yield number, Tree(tag, [] if tag in empty_tags else [word])
                elif tag not in empty_tags:
                    children.append(Tree(intern(tag), [intern(word)]))
            elif opening:
                if not stack:
                    opened = number
                elif len(stack) >= MAX_DEPTH:
                    cause = f"the tree is nested deeper than the limit of {MAX_DEPTH:,} phrases"
                    raise InputError(f"{cause}; is a closing bracket missing?", file, opened)
                stack.append((label, children, words, True))
                label, children, words, has_brackets = name, [], [], False
            elif not stack:
                if other == ")":
                    raise InputError("a closing bracket has no opening one", file, number)
                if other.strip("\ufeff"):
                    cause = f"{other[:40]!r} is outside any tree; expected Penn brackets"
                    raise InputError(cause, file, number)
            elif other != ")":
                if label or has_brackets or other.isspace():
                    words.append(other)
                else:
                    label = other
            else:
                if words and (lone := _only_word(label, words, has_brackets, file, number)):
                    node = Tree(label, [] if label in empty_tags else [lone])
                else:
                    if not (has_brackets or words or label in outer_labels):
                        raise InputError(f"({label[:40]}) needs a tag and a word", file, number)
                    node = Tree(bare_label(label, function_marks), children)
                unlabelled = not label
                label, children, words, has_brackets = stack.pop()
                if not stack:
                    yield opened, node
                elif node:
                    if unlabelled and (children or label not in outer_labels):
                        raise InputError("a bracket inside the tree has no label", file, number)
                    children.append(node)
    if stack:
        raise _unclosed(file, opened, "the file ends first")


def _tokens(text: str) -> Iterable[tuple[str, ...]]:
    if len(text) < _LONG_LINE:
        return _TOKEN.findall(text)
    return (token.groups("") for token in _TOKEN.finditer(text))  # slower, in constant memory


def _unclosed(file: StrPath | None, line: int, reason: str) -> InputError:
    return InputError(f"the tree that opens here lacks a closing bracket: {reason}", file, line)


def _only_word(
    label: str, words: list[str], has_brackets: bool, file: StrPath | None, line: int
) -> str | None:
    """The word under a tag, or None where the bare text is padding or an empty element."""
    if len(words) == 1 and not has_brackets:
        return words[0]
    # MASC pads some phrases with no-break spaces, and has one (NP-SBJ -NONE- *-1).
    if "".join(words).isspace() or (len(words) == 2 and words[0] in PENN.empty_tags):
        return None
    shown = " ".join(words)[:60]
    cause = f"{shown!r} is directly under {label[:40]!r}; each word needs its own (TAG word)"
    raise InputError(cause, file, line)
