"""`Parser`: a grammar, a priority and a search, from words to trees."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, Literal, NamedTuple

from nltk import Tree
from nltk.parse import ParserI
from nltk.tag import TaggerI

from ...core import saving
from ...core.errors import InputError
from ...core.saving import Saved, StrPath
from ...corpus.trees import Sentences, collector_paused
from ...engine.chart import MAX_WORDS, Decoded
from ...grammar import Grammar
from ...grammar.pcfg import is_notation
from ..priority import Priority
from ..search.registry import make_search

DEFAULT_MAX_LENGTH = 500
_STREAM_SENTENCES = 256


class Analysis(NamedTuple):
    """One sentence's tree, and what it cost.

    The status is `ok` for a full parse, `fallback` for joined fragments, `too_long` for a flat
    tree over a sentence past the length limit, and `blank` for no words, and no tree.
    """

    tree: Tree | None
    status: Literal["ok", "fallback", "too_long", "blank"]
    logprob: float  # of the derivation; -inf if there is none, NaN if no grammar was used
    pops: int
    pushes: int


class Parser(ParserI):
    """A constituency parser. It always gives a tree; `analyse` says how good a one.

    Args:
        grammar: the grammar.
        priority: a trained or hand-written priority, if there is one.
        search: a name from docs/parsing.md; by default `learned` with a priority, or else `cky`.
        max_length: longer sentences get a flat tree.
        tagger: an NLTK tagger, whose tags are kept wherever none are given.
        options: the search's own, such as `effort` for `learned`.
    """

    def __init__(
        self,
        grammar: Grammar,
        priority: Priority | None = None,
        search: str | None = None,
        max_length: int = DEFAULT_MAX_LENGTH,
        *,
        tagger: TaggerI | None = None,
        **options: Any,
    ) -> None:
        self._grammar = grammar
        self.priority = priority
        self.search_name = search or ("cky" if priority is None else "learned")
        self.max_length = max_length
        self.tagger = tagger
        self._options = options
        self._search = make_search(self.search_name, grammar, priority, **options)

    @property
    def max_length(self) -> int:
        return self._max_length

    @max_length.setter
    def max_length(self, words: int) -> None:
        if not 1 <= words <= MAX_WORDS:
            raise InputError(f"max_length is {words}, but must be from 1 to {MAX_WORDS}")
        self._max_length = words

    @classmethod
    def load(
        cls,
        model: "StrPath | Grammar | Parser" = "english",
        search: str | None = None,
        max_length: int = DEFAULT_MAX_LENGTH,
        *,
        encoder: Any = None,
        **options: Any,
    ) -> "Parser":
        """Open a bundled model by name, a saved model, a saved grammar or a `.pcfg` file.

        A model that was trained on a `torch.nn.Module` of your own needs one like it as `encoder`.
        """
        return cls(*load_model(model, encoder), search, max_length, **options)

    def save(self, path: StrPath) -> None:
        """Write the grammar and the priority to one file."""
        saved = Saved("parser", {}, {}).with_part("grammar", self._grammar.to_saved())
        if self.priority is not None:
            saved = saved.with_part("priority", self.priority.to_saved())
        saving.save(path, saved)

    def with_search(self, search: str, **options: Any) -> "Parser":
        """The same model under another search, or other options."""
        return Parser(
            self._grammar, self.priority, search, self.max_length, tagger=self.tagger, **options
        )

    def grammar(self) -> Grammar:
        return self._grammar

    @property
    def alpha(self) -> float | None:
        """The α that the search in use was trained for, if any."""
        is_learned = self.priority is not None and self.search_name == "learned"
        return self.priority.origin.get("alpha") if self.priority and is_learned else None

    @property
    def setting(self) -> str:
        """What tells this parser from others with the same search, to label a curve's point."""
        shown = self._options or ({} if self.alpha is None else {"α": self.alpha})
        return ", ".join(f"{name}={value}" for name, value in shown.items())

    def analyse(self, sentences: Sentences, tags: Sentences | None = None) -> list[Analysis]:
        """Parse lists of words as one batch. `tags`, if given, fixes each word's tag."""
        _check(sentences, tags)
        chosen = [k for k, words in enumerate(sentences) if 0 < len(words) <= self.max_length]
        chosen_tags = None if tags is None else [tags[k] for k in chosen]
        if self.tagger is not None:
            tagged = self.tagger.tag_sents([sentences[k] for k in chosen])
            given = chosen_tags or [[""] * len(pairs) for pairs in tagged]
            chosen_tags = [
                [own or tag or "" for own, (_, tag) in zip(*row, strict=True)]
                for row in zip(given, tagged, strict=True)
            ]
        decoded = self._search.decode([sentences[k] for k in chosen], chosen_tags) if chosen else []
        found = dict(zip(chosen, decoded, strict=True))
        with collector_paused():
            return [self._analysis(words, found.get(k)) for k, words in enumerate(sentences)]

    def _analysis(self, words: Sequence[str], decoded: Decoded | None) -> Analysis:
        if not words:
            return Analysis(None, "blank", -math.inf, 0, 0)
        is_flat = decoded is None or len(decoded.nodes) == 0
        nodes = self._grammar.flat_nodes(words) if decoded is None or is_flat else decoded.nodes
        tree = self._grammar.tree(nodes, words)
        if decoded is None:
            return Analysis(tree, "too_long", -math.inf, 0, 0)
        return Analysis(tree, "fallback" if decoded.logprob == -math.inf else "ok", *decoded[1:4])

    def parse(self, sent: Sequence[str] | Sequence[tuple[str, str]]) -> Iterator[Tree]:
        """Yield the one best tree of a list of words, or of (word, tag) pairs."""
        return next(self.parse_sents([sent]))

    def parse_sents(
        self, sents: Iterable[Sequence[str] | Sequence[tuple[str, str]]]
    ) -> Iterator[Iterator[Tree]]:
        """As `parse` for each sentence, but in batches, which is faster."""
        remaining = iter(sents)
        while batch := list(islice(remaining, _STREAM_SENTENCES)):
            words, tags = zip(*map(_words_and_tags, batch), strict=True)
            for analysis in self.analyse(words, tags if any(map(any, tags)) else None):
                yield iter(() if analysis.tree is None else (analysis.tree,))

    def __repr__(self) -> str:
        return f"<Parser: {self.search_name} search on {self._grammar!r}>"


def load_model(
    model: StrPath | Grammar | Parser, encoder: Any = None
) -> tuple[Grammar, Priority | None]:
    if isinstance(model, Parser):
        return model.grammar(), model.priority
    if isinstance(model, Grammar):
        return model, None
    if is_notation(model):
        return Grammar.load(model), None
    build = partial(_from_saved, encoder=encoder)
    return saving.load(model, {"parser": build, "grammar": build})


def _from_saved(saved: Saved, encoder: Any) -> tuple[Grammar, Priority | None]:
    if saved.kind == "grammar":
        return Grammar.from_saved(saved), None
    grammar = Grammar.from_saved(saved.part("grammar"))
    if "priority" not in saved.fields:
        return grammar, None
    return grammar, Priority.from_saved(saved.part("priority"), grammar, encoder)


def _words_and_tags(sentence: Sequence[Any]) -> tuple[Sequence[str], Sequence[str]]:
    """The empty tag is no grammar's, so it leaves its word free."""
    if isinstance(sentence, str):
        return sentence, ()
    pairs = [token if isinstance(token, tuple | list) else (token, "") for token in sentence]
    return [word for word, _ in pairs], [tag for _, tag in pairs]


def _check(sentences: Sentences, tags: Sentences | None) -> None:
    if tags is not None and len(tags) != len(sentences):
        raise InputError(f"there are {len(tags)} lists of tags for {len(sentences)} sentences")
    for number, words in enumerate(sentences, 1):
        if isinstance(words, str):
            raise InputError(
                f"sentence {number} is the string {words[:40]!r}, not a list of words. "
                "Split it first."
            )
        if not all(isinstance(word, str) and word for word in words):
            raise InputError(f"sentence {number} has a word that is empty or not a string")
        if tags is not None and len(tags[number - 1]) != len(words):
            raise InputError(
                f"sentence {number} has {len(words)} words but {len(tags[number - 1])} tags"
            )
