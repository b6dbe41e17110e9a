"""A tree's phrases, as spans of words and characters."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from nltk import Tree

from ...corpus.heads import HeadRules
from ...corpus.trees import ROOT


class Text(NamedTuple):
    """Where a sentence's words are in raw text."""

    starts: Sequence[int]
    ends: Sequence[int]
    typed: str  # from the first word to the last


class Phrase:
    """A node of a tree.

    Attributes:
        label: without function tags.
        function_tags: such as ("LOC", "PRD"), if the model predicts them.
        start: the position of its first word in the sentence.
        end: one past its last word.
        parent: None at the top.
        children: the phrases directly under it. Words are not among them.
        tree: its subtree.
    """

    __slots__ = (
        "_head",
        "_sentence",
        "children",
        "end",
        "function_tags",
        "label",
        "parent",
        "start",
        "tree",
    )

    def __init__(
        self, sentence: "Sentence", tree: Tree, start: int, parent: "Phrase | None"
    ) -> None:
        self._sentence, self._head = sentence, -1
        self.tree, self.parent = tree, parent
        self.start = self.end = start
        self.label: str = tree.label()
        self.function_tags: tuple[str, ...] = ()
        self.children: list[Phrase] = []

    @property
    def start_char(self) -> int | None:
        """Its first character in the text that `parse_text` was given; otherwise None."""
        text = self._sentence.text
        return None if text is None else text.starts[self.start]

    @property
    def end_char(self) -> int | None:
        """One past its last character."""
        text = self._sentence.text
        return None if text is None else text.ends[self.end - 1]

    @property
    def words(self) -> list[str]:
        return self._sentence.words[self.start : self.end]

    @property
    def text(self) -> str:
        """As it was typed; or, from a list of words, with spaces between them."""
        if (text := self._sentence.text) is None:
            return " ".join(self.words)
        first = text.starts[0]
        return text.typed[text.starts[self.start] - first : text.ends[self.end - 1] - first]

    @property
    def confidence(self) -> float | None:
        """The probability that the right tree has this label over these words."""
        return self._sentence.confidences().get((self.label, self.start, self.end))

    @property
    def head(self) -> int:
        """The position of its head word in the sentence."""
        if self._head < 0:
            self._sentence.find_heads()
        return self._head

    @property
    def head_word(self) -> str:
        return self._sentence.words[self.head]

    def _key(self) -> tuple[Any, ...]:
        return self.label, self.function_tags, self.start, self.end, self.start_char, self.text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Phrase) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        return f"<{self.tree.label()} {self.start}:{self.end} {self.text!r}>"


class Sentence:
    """What a tree's phrases share.

    Args:
        mark: what comes before each function tag of a label, if there are any.
        source: what gives the confidences, and this tree's index there.
    """

    def __init__(
        self,
        tree: Tree | None,
        heads: HeadRules,
        mark: str = "",
        text: Text | None = None,
        source: tuple[Any, int] | None = None,
    ) -> None:
        self.text, self._heads, self._source = text, heads, source
        self._confidences: dict[tuple[str, int, int], float] | None = None
        self.words: list[str] = []
        self.tags: list[str] = []
        self.phrases: list[Phrase] = []
        if tree is not None:
            self._walk(tree)
        for phrase in self.phrases if mark else ():
            if not phrase.label.startswith(mark):
                phrase.label, *tags = phrase.label.split(mark)
                phrase.function_tags = tuple(tags)

    def _walk(self, tree: Tree) -> None:
        words, tags, phrases = self.words, self.tags, self.phrases
        parent: Phrase | None = None
        stack = [iter(tree if tree.label() == ROOT else [tree])]
        while stack:
            for node in stack[-1]:
                if isinstance(node, str):  # a written grammar may put a word beside phrases
                    words.append(node)
                    tags.append((tree if parent is None else parent.tree).label())
                elif len(node) == 1 and isinstance(word := next(iter(node)), str):
                    words.append(word)
                    tags.append(node.label())
                else:
                    phrase = Phrase(self, node, len(words), parent)
                    phrases.append(phrase)
                    if parent is not None:
                        parent.children.append(phrase)
                    parent = phrase
                    stack.append(iter(node))
                    break
            else:
                stack.pop()
                if parent is not None:
                    parent.end, parent = len(words), parent.parent

    def confidences(self) -> dict[tuple[str, int, int], float]:
        if self._confidences is None:
            found = None if self._source is None else self._source[0].of(self._source[1])
            self._confidences = {} if found is None else found.phrases
        return self._confidences

    def parts(self, phrase: Phrase) -> tuple[list[str], list[int]]:
        """The label and head word of each child of a phrase, tags included."""
        labels: list[str] = []
        heads: list[int] = []
        position = phrase.start
        for child in phrase.children:
            labels += *self.tags[position : child.start], child.label
            heads += *range(position, child.start), child._head
            position = child.end
        return labels + self.tags[position : phrase.end], [*heads, *range(position, phrase.end)]

    def find_heads(self) -> None:
        for phrase in reversed(self.phrases):
            labels, heads = self.parts(phrase)
            phrase._head = heads[self._heads.head(phrase.label, labels)]
