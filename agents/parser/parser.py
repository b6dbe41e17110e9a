"""`Parser`: a grammar, a priority and a search, from words to trees."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any

from nltk import Tree
from nltk.parse import ParserI
from nltk.tag import TaggerI

from ...core.checks import whole
from ...core.errors import InputError
from ...core.saving import StrPath
from ...corpus.heads import COLLINS, HeadRules, HeadTable
from ...corpus.trees import Treebank, collector_paused, load_treebank
from ...engine.chart import MAX_WORDS, Decoded
from ...engine.constraints import Bracket
from ...grammar import Grammar
from ..priority import Priority
from ..search.base import Search
from ..search.fragments import with_brackets
from ..search.pool import SearchPool
from ..search.registry import make_search
from . import inputs
from .analysis import Analysis, Context
from .confidence import Confidences, Estimator, RankedConfidences
from .function_tags import FunctionTagger, with_whole_labels
from .inputs import Lists
from .model import Model
from .phrases import Sentence, Text

DEFAULT_MAX_LENGTH = 500
MAX_KBEST = 10_000
_STREAM_SENTENCES = 256

Tokens = Iterable[str | tuple[str, str]]


class Parser(ParserI):
    """A constituency parser. It always gives a tree; `analyse` says how good a one.

    Threads may share one, and then parse in parallel.

    Args:
        grammar: the grammar.
        priority: a trained or hand-written priority, if there is one.
        search: a name from docs/parsing.md; by default `learned` with a priority, or else `cky`.
        max_length: longer sentences get a flat tree.
        tagger: an NLTK tagger, whose tags are kept wherever none are given.
        heads: the rules for `Phrase.head`, or their table or file. The default is Collins's.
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
        heads: HeadRules | HeadTable | StrPath = COLLINS,
        **options: Any,
    ) -> None:
        self._grammar = grammar
        self.priority = priority
        self.search_name = search or ("cky" if priority is None else "learned")
        self.max_length = max_length
        self.tagger = tagger
        if not isinstance(heads, HeadRules):
            heads = HeadRules(heads) if isinstance(heads, Mapping) else HeadRules.load(heads)
        self.heads = heads
        self._options = options
        make = partial(make_search, self.search_name, grammar, priority, **options)
        self._searches = SearchPool(make)
        self._adopt(Model(grammar, priority))

    def _adopt(self, model: Model) -> "Parser":
        self._model = model
        scorer = None if model.priority is None else model.priority.scorer
        self._estimator = Estimator(model.grammar, scorer, model.calibration)
        return self

    @property
    def _search(self) -> Search:
        """The one that was last used, for tools that look into its chart."""
        with self._searches.borrowed() as search:
            return search

    @_search.setter
    def _search(self, search: Search) -> None:
        self._searches = SearchPool(lambda: search)

    @property
    def max_length(self) -> int:
        """Sentences of more words get a flat tree. It may be set."""
        return self._max_length

    @max_length.setter
    def max_length(self, words: int) -> None:
        if not 1 <= words <= MAX_WORDS:
            raise InputError(f"max_length is {words}, but must be from 1 to {MAX_WORDS}")
        self._max_length = words

    @classmethod
    def load(
        cls,
        model: "StrPath | Grammar | Parser | Model" = "english",
        search: str | None = None,
        max_length: int = DEFAULT_MAX_LENGTH,
        *,
        encoder: Any = None,
        **options: Any,
    ) -> "Parser":
        """Open a bundled model by name, a saved model, a saved grammar or a `.pcfg` file.

        A model that was trained on a `torch.nn.Module` of your own needs one like it as `encoder`.
        """
        opened = open_model(model, encoder)
        return cls(opened.grammar, opened.priority, search, max_length, **options)._adopt(opened)

    def save(self, path: StrPath) -> None:
        """Write the grammar, the priority, the calibration and any function tags to one file."""
        open_model(self).save(path)

    def with_search(self, search: str, **options: Any) -> "Parser":
        """The same model under another search, or other options."""
        kept = {"tagger": self.tagger, "heads": self.heads}
        return Parser.load(self, search, self.max_length, **kept | options)

    def grammar(self) -> Grammar:
        """A method, as NLTK's parsers have it."""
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

    def analyse(
        self,
        sentences: Lists,
        tags: Lists | None = None,
        *,
        brackets: Iterable[Iterable[Any] | None] | None = None,
    ) -> list[Analysis]:
        """Parse lists of words as one batch.

        Args:
            tags: a list for each sentence, which fixes each word's tag. None leaves a word free,
                and so does a tag that the model lacks, with a warning.
            brackets: for each sentence, the phrases that its tree must have: (start, end), or
                (start, end, label). The end is one past the last word.
        """
        words, given, required = self._checked(sentences, tags, brackets)
        trees = self._decode(words, given, required)
        context = self._context(Confidences(self._estimator, words, given, trees))
        return self._analyses(words, trees, context, required)

    def parse_text(self, text: str) -> list[Analysis]:
        """Split ordinary text into sentences and words, and give each sentence's analysis.

        The `start_char` and `end_char` of its phrases are offsets into `text`.
        """
        from .raw_text import splits_hyphens, tokenize

        if not isinstance(text, str):
            raise InputError(f"parse_text takes a string, not a {type(text).__name__}")
        sentences = tokenize(text, split_hyphens=splits_hyphens(self._grammar))
        analyses = self.analyse(words for words, _, _ in sentences)
        for analysis, (_, starts, ends) in zip(analyses, sentences, strict=True):
            analysis._text = Text(starts, ends, text[starts[0] : ends[-1]])
        return analyses

    def kbest(self, words: Tokens, k: int) -> list[Analysis]:
        """The analyses of the `k` best distinct trees, or of as many as there are, best first.

        The first is the one that `analyse` gives. Words may come as (word, tag) pairs.
        """
        return self.kbest_sents([words], k)[0]

    def kbest_sents(self, sents: Iterable[Tokens], k: int) -> list[list[Analysis]]:
        """As `kbest` for each sentence, but as one batch, which is faster."""
        k = whole("k", k, most=MAX_KBEST)
        sentences, tags, _ = self._checked(*_split_pairs(sents), None)
        chosen, ranked = self._parsable(sentences), dict[int, Sequence[Decoded | None]]()
        with self._searches.borrowed() as search:
            decode = self._method(search, "decode_kbest", "give more than one tree")
            for first in range(0, len(chosen), _STREAM_SENTENCES):  # each keeps its span scores
                part = chosen[first : first + _STREAM_SENTENCES]
                found = decode(_take(sentences, part), _take(tags, part), k)
                ranked.update(zip(part, found, strict=True))
        lists = []
        with collector_paused():
            for index, words in enumerate(sentences):
                trees, own_tags = ranked.get(index, [None]), _take(tags, [index])
                confidences = RankedConfidences(self._estimator, [words], own_tags, trees)
                lists.append(
                    self._analyses([words] * len(trees), trees, self._context(confidences))
                )
        return lists

    def parse(self, sent: Tokens) -> Iterator[Tree]:
        """Yield the one best tree of a list of words, or of (word, tag) pairs."""
        return next(self.parse_sents([sent]))

    def parse_sents(self, sents: Iterable[Tokens]) -> Iterator[Iterator[Tree]]:
        """As `parse` for each sentence, but in batches, which is faster."""
        remaining = iter(sents)
        while batch := list(islice(remaining, _STREAM_SENTENCES)):
            for analysis in self.analyse(*_split_pairs(batch)):
                yield iter(() if analysis.tree is None else (analysis.tree,))

    def calibrated(self, treebank: Treebank) -> "Parser":
        """A copy whose confidences are fitted to trees that the model was not trained on."""
        trees = load_treebank(treebank, self.max_length, conventions=self._grammar.conventions)
        golds = [Sentence(tree, self.heads) for tree in trees]
        words, tags, _ = self._checked((gold.words for gold in golds), None, None)
        confidences = Confidences(self._estimator, words, tags, self._decode(words, tags, None))
        scored, features = confidences.features(range(len(words)))
        if features is None:
            raise InputError("none of the treebank's sentences could be parsed")
        spans = [{(one.label, one.start, one.end) for one in golds[k].phrases} for k in scored]
        calibration = features.fit(spans, self._model.calibration)
        return copy.copy(self)._adopt(self._model._replace(calibration=calibration))

    def with_function_tags(self, treebank: Treebank) -> "Parser":
        """A copy that has learned a treebank's function tags, and gives labels such as NP-SBJ."""
        conventions = self._grammar.conventions
        tagger = FunctionTagger.fit(with_whole_labels(treebank, conventions), conventions)
        return copy.copy(self)._adopt(self._model._replace(function_tagger=tagger))

    def _checked(
        self, sentences: Lists, tags: Lists | None, brackets: Iterable[Any] | None
    ) -> tuple[list[list[str]], list[list[str]] | None, list[list[Bracket]] | None]:
        """The words, the tags from every source, and the required phrases."""
        words, required = inputs.checked_sentences(sentences), None
        if tags is None and brackets is None and self.tagger is None:
            return words, None, None
        given = inputs.checked_tags(tags, words)
        if brackets is not None:
            required = inputs.checked_brackets(brackets, words, given, self._grammar)
        if self.tagger is not None:
            chosen = self._parsable(words)
            for k, pairs in zip(chosen, self.tagger.tag_sents(_take(words, chosen)), strict=True):
                given[k] = [own or tag or "" for own, (_, tag) in zip(given[k], pairs, strict=True)]
        inputs.report_unknown_tags(given, self._grammar)
        return words, given if any(map(any, given)) else None, required

    def _parsable(self, sentences: list[list[str]]) -> list[int]:
        limit = self.max_length
        return [k for k, words in enumerate(sentences) if 0 < len(words) <= limit]

    def _method(self, search: Any, name: str, ability: str) -> Callable[..., Any]:
        if (method := getattr(search, name, None)) is None:
            raise InputError(
                f"the search {self.search_name!r} cannot {ability}, as it has no method {name}. "
                "Choose cky, ucs, astar, fom or, unless PPO trained the model, learned."
            )
        return method

    def _decode(
        self,
        sentences: list[list[str]],
        tags: list[list[str]] | None,
        brackets: list[list[Bracket]] | None,
    ) -> list[Decoded | None]:
        free, found = self._parsable(sentences), {}
        with self._searches.borrowed() as search:
            if brackets is not None and (bound := [k for k in free if brackets[k]]):
                decode = self._method(search, "decode_constrained", "obey brackets")
                free = [k for k in free if not brackets[k]]
                decoded = decode(*(_take(rows, bound) for rows in (sentences, tags, brackets)))
                for k, one in zip(bound, decoded, strict=True):
                    found[k] = self._obeying(one, sentences[k], brackets[k])
            if free:
                decoded = search.decode(_take(sentences, free), _take(tags, free))
                found.update(zip(free, decoded, strict=True))
        return [*map(found.get, range(len(sentences)))]

    def _obeying(self, decoded: Decoded, words: list[str], brackets: list[Bracket]) -> Decoded:
        nodes = decoded.nodes if len(decoded.nodes) else self._grammar.flat_nodes(words)
        if (changed := with_brackets(self._grammar, nodes, brackets)) is None:
            return decoded._replace(scores=None)  # the search raised those that were required
        return Decoded(changed, -math.inf, decoded.pops, decoded.pushes)

    def _context(self, confidences: Confidences) -> Context:
        tagger = self._model.function_tagger
        return Context(confidences, self.heads, "" if tagger is None else tagger.mark)

    def _analyses(
        self,
        sentences: list[list[str]],
        trees: Sequence[Decoded | None],
        context: Context,
        brackets: list[list[Bracket]] | None = None,
    ) -> list[Analysis]:
        grammar, analyses = self._grammar, []
        with collector_paused():
            for index, (words, decoded) in enumerate(zip(sentences, trees, strict=True)):
                if decoded is None:
                    analysis = self._unparsed(words, brackets[index] if brackets else [])
                else:
                    nodes, logprob, pops, pushes, _ = decoded
                    tree = grammar.tree(nodes if len(nodes) else grammar.flat_nodes(words), words)
                    is_ok = logprob != -math.inf
                    analysis = Analysis(tree, "ok" if is_ok else "fallback", logprob, pops, pushes)
                analysis._context, analysis._index = context, index
                analyses.append(analysis)
        if (tagger := self._model.function_tagger) is not None:
            tagger.add_to([each.tree for each in analyses if each.tree is not None])
        return analyses

    def _unparsed(self, words: list[str], brackets: list[Bracket]) -> Analysis:
        if not words:
            return Analysis(None, "blank", -math.inf, 0, 0)
        flat = Decoded(self._grammar.flat_nodes(words), -math.inf, 0, 0)
        nodes = self._obeying(flat, words, brackets).nodes if brackets else flat.nodes
        return Analysis(self._grammar.tree(nodes, words), "too_long", -math.inf, 0, 0)

    def __repr__(self) -> str:
        return f"<Parser: {self.search_name} search on {self._grammar!r}>"


def load_model(
    model: StrPath | Grammar | Parser, encoder: Any = None
) -> tuple[Grammar, Priority | None]:
    return open_model(model, encoder)[:2]


def open_model(model: StrPath | Grammar | Parser | Model, encoder: Any = None) -> Model:
    if isinstance(model, Model):
        return model
    if isinstance(model, Parser):
        return model._model._replace(priority=model.priority)
    return Model(model, None) if isinstance(model, Grammar) else Model.load(model, encoder)


def _split_pairs(sentences: Iterable[Tokens]) -> tuple[Lists, Lists | None]:
    pairs = [*map(inputs.words_and_tags, sentences)]
    has_tags = any(any(tags) for _, tags in pairs)
    return [words for words, _ in pairs], [tags for _, tags in pairs] if has_tags else None


def _take(rows: list[Any] | None, chosen: list[int]) -> Any:
    return None if rows is None else [rows[k] for k in chosen]
