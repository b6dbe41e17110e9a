"""Penn brackets to trees, in one pass that also drops empty elements and function tags."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sized
from sys import intern

from nltk import Tree

from ..core import InputError
from ..core.saving import StrPath
from .conventions import MAX_DEPTH as MAX_DEPTH
from .conventions import MAX_NODES, PENN, Conventions
from .conventions import ROOT as ROOT
from .formats.cleaning import EMPTY, Cleaner
from .formats.cleaning import bare_label as bare_label
from .formats.markup import Markup, may_hold_markup
from .lines import suffix_of

# A whole (TAG word), which is most of a treebank; an opening with its label; anything else.
_TOKEN = re.compile(
    r"\(\s*+([^\s()]++)\s++([^\s()]++)\s*+\)|(\()\s*+([^\s()]*+)|(\)|[^\s()]++)", re.ASCII
)
_LONG_LINE = 100_000
_FORMATS = "Penn brackets, NEGRA export or TIGER-XML"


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
    is_historical: bool = False,
    dropped: Counter[str] | None = None,
) -> Iterator[tuple[int, Tree]]:
    """Each tree, with its outer bracket as written, after the number of the line where it opens.

    A tree with no words is a node with no children. In a historical (`.psd`) file such a tree is
    a note, and is passed over. `dropped` counts what is left out.
    """
    cleaner, markup = Cleaner(conventions, is_historical, dropped), Markup(file)
    empty_tags, function_marks = conventions.empty_tags, conventions.function_marks
    goes_by_tag = cleaner.goes_by_tag
    outer_labels = ("", ROOT, *conventions.roots)
    tree_openings = ("( (", "((", *(f"({label} " for label in outer_labels[1:]))
    # The innermost open bracket is in these four; those around it wait on the stack.
    label = ""
    children: list[Tree] = []
    words: list[str] = []
    has_brackets = False
    stack: list[tuple[str, list[Tree], list[str], bool]] = []
    opened = size = 0
    dropping = 0  # the depth of an open node that is being left out
    for number, text in lines:
        if stack and has_brackets and text.startswith(tree_openings):
            raise _unclosed(file, opened, f"a new tree starts on line {number}")
        is_plain = len(text) < _LONG_LINE and not (markup.closing or may_hold_markup(text))
        tokens = _TOKEN.findall(text) if is_plain else _tokens(text, number, markup, stack)
        for tag, word, opening, name, other in tokens:
            size = size + (other != ")") if stack else 1
            if size > MAX_NODES:
                cause = f"the tree has more nodes than the limit of {MAX_NODES:,}"
                raise InputError(f"{cause}; is a closing bracket missing?", file, opened)
            if tag:
                has_brackets = True
                if goes_by_tag and stack and tag not in empty_tags:
                    children.append(Tree(intern(tag), [intern(word)]))
                elif not stack:
                    opened, kept = number, cleaner.word(tag, word)
                    if kept or not is_historical:
                        yield number, Tree(tag, [kept] if kept else [])
                elif not dropping and (kept := cleaner.word(tag, word)):
                    children.append(Tree(intern(tag), [kept]))
            elif opening:
                if not stack:
                    opened = number
                elif len(stack) >= MAX_DEPTH:
                    cause = f"the tree is nested deeper than the limit of {MAX_DEPTH:,} phrases"
                    raise InputError(f"{cause}; is a closing bracket missing?", file, opened)
                stack.append((label, children, words, True))
                label, children, words, has_brackets = name, [], [], False
                if not (goes_by_tag or dropping) and cleaner.drops(name):
                    dropping = len(stack)
            elif not stack:
                if other == ")":
                    raise InputError("a closing bracket has no opening one", file, number)
                if other.strip("\ufeff"):
                    cause = f"{other[:40]!r} is outside any tree; expected {_FORMATS}"
                    if text.count("\t") == 9 or suffix_of(file or "") == ".conllu":
                        cause += ". CoNLL-U has dependencies and tags, but no phrases"
                    raise InputError(cause, file, number)
            elif other != ")":
                if label or has_brackets or other.isspace():
                    words.append(other)
                else:
                    label = other
                    if not dropping and cleaner.drops(label):
                        dropping = len(stack)
            else:
                if dropping:
                    node, dropping = Tree(label, []), dropping * (dropping < len(stack))
                elif words and (lone := _word(label, words, has_brackets, cleaner, file, number)):
                    kept = cleaner.word(label, lone)
                    node = Tree(label, [kept] if kept else [])
                elif not (has_brackets or words or label in outer_labels):
                    raise InputError(f"({label[:40]}) needs a tag and a word", file, number)
                elif is_historical and len(children) == 1 and children[0].label() == "ORTHO":
                    node = Tree(label, children[0])  # the word, beside notes that were dropped
                else:
                    node = Tree(bare_label(label, function_marks), children)
                unlabelled = not label
                label, children, words, has_brackets = stack.pop()
                if not stack:
                    if node or not is_historical:
                        yield opened, node
                elif node:
                    if unlabelled and (children or label not in outer_labels):
                        raise InputError("a bracket inside the tree has no label", file, number)
                    children.append(node)
    if stack:
        raise _unclosed(file, opened, "the file ends first")
    markup.finish(has_trees=opened > 0)


def _tokens(text: str, line: int, markup: Markup, stack: Sized) -> Iterator[tuple[str, ...]]:
    """Slower, but in constant memory, and passing over markup whenever no bracket is open."""
    position = 0
    while token := _TOKEN.search(text, position if stack else markup.skip(text, position, line)):
        position = token.end()
        yield token.groups("")


def _unclosed(file: StrPath | None, line: int, reason: str) -> InputError:
    return InputError(f"the tree that opens here lacks a closing bracket: {reason}", file, line)


def _word(
    label: str,
    words: list[str],
    has_brackets: bool,
    cleaner: Cleaner,
    file: StrPath | None,
    line: int,
) -> str | None:
    """The word under a tag, or None where the bare text is padding or an empty element."""
    if len(words) == 1 and not has_brackets:
        return words[0]
    # MASC pads some phrases with no-break spaces, and has one (NP-SBJ -NONE- *-1).
    if "".join(words).isspace():
        return None
    if len(words) == 2 and words[0] in PENN.empty_tags:
        cleaner.dropped[EMPTY] += 1
        return None
    terminals = cleaner.conventions.terminals
    if terminals != "word" and not has_brackets:
        return words[0] if terminals == "first" else "\xa0".join(words)
    shown = " ".join(words)[:60]
    cause = f"{shown!r} is directly under {label[:40]!r}; each word needs its own (TAG word)"
    hint = ". For a word and its lemma give --terminals first, and for one term --terminals join"
    if label.isdecimal():
        hint = ". If CorpusSearch numbered the nodes, run it again without print_indices"
    raise InputError(cause + ("" if has_brackets else hint), file, line)
