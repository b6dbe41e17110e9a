"""The `Grammar` class: a binarized PCFG whose symbols refine plain labels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from pathlib import Path
from typing import Any

import numpy as np
from nltk import PCFG, Tree

from ..core import saving
from ..core.errors import InputError
from ..core.saving import Saved, StrPath
from ..corpus.conventions import Conventions
from ..dp.sparse.grammar import SparseGrammar
from . import storage
from .binarization import LabelKey, binarize, label_ids, unbinarize
from .gold import RulesByLabel, best_symbols, index_by_label
from .lexicon import Axioms, Lexicon, gather_runs, offsets_of
from .notation import read_pcfg
from .productions import compile_productions, read_nltk, write_nltk

# log p(word | tag) - log p(word), for a tag that is forced on a word that the lexicon denies it.
_FORCED_TAG = -7.0
MAX_CHART_CELLS = 250_000_000  # 2 GB


@dataclass(frozen=True, eq=False, repr=False)
class Grammar:
    """A probabilistic context-free grammar with binary, unary and lexical rules.

    A *label* is a node's plain name in a binarized tree, such as NP, @NP or NN. A *symbol* is a
    label with its Markov context or latent substate. Make a grammar with `induce`, `load` or
    `from_nltk`, and do not write to its arrays.
    """

    labels: list[str]  # phrase labels, then tags, which only ever rewrite as one word
    phrase_count: int
    hidden: np.ndarray  # bool (labels,), spliced out of trees
    symbols: list[str]
    label_of: np.ndarray  # int32 (symbols,), non-decreasing
    start: int
    binary: np.ndarray  # int32 (rules, 3): parent, left, right
    binary_logp: np.ndarray  # float64 (rules,)
    unary: np.ndarray  # int32 (rules, 2): parent, child; there may be cycles
    unary_logp: np.ndarray  # float64 (rules,)
    lexicon: Lexicon
    counts: np.ndarray  # float64 (symbols,), expected in the treebank
    # float32 (labels + 1, symbols): counts by the tag beside the span; the last row is no word.
    counts_by_previous_tag: np.ndarray
    counts_by_next_tag: np.ndarray
    coarser: "Grammar | None" = None
    # int32 (symbols,), to the symbols of `coarser`; empty where there is none.
    projection: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int32))
    origin: dict[str, Any] = field(default_factory=dict)  # the data and settings that made it

    def __repr__(self) -> str:
        return f"<Grammar of {self}>"

    def __str__(self) -> str:
        return (
            f"{len(self.symbols):,} symbols, {len(self.binary):,} binary, "
            f"{len(self.unary):,} unary and {len(self.lexicon.symbols):,} lexical rules"
        )

    def __deepcopy__(self, memo: dict[int, Any]) -> "Grammar":
        return self

    @cached_property
    def first_symbol(self) -> np.ndarray:
        """int32 (labels + 1,). Label a has the symbols from entry a up to entry a + 1."""
        return offsets_of(np.bincount(self.label_of, minlength=len(self.labels)))

    @cached_property
    def conventions(self) -> Conventions:
        """How its treebank was read, and so how others are read and scored for it."""
        return Conventions(**self.origin.get("conventions", {}))

    def log_probability(self, words: Iterable[str]) -> float:
        """The natural log of a sentence's probability, summed over all its derivations.

        It is -inf if there is none. An unknown word counts as its whole class of words.
        """
        words = _listed(words)
        if (cells := len(words) ** 2 // 2 * len(self.symbols)) > MAX_CHART_CELLS:
            raise InputError(
                f"{len(words):,} words and {len(self.symbols):,} symbols need a chart of "
                f"{cells:,} cells, and the limit is {MAX_CHART_CELLS:,}"
            )
        return self._sums.log_partition(self.axioms(words))

    def axioms(
        self, words: Sequence[str], tags: Sequence[str] | None = None, forget: int = 0
    ) -> Axioms:
        """The lexical items of some words, which may run across sentences.

        `tags` keeps each word to one tag, whether or not they were seen together; a tag that the
        grammar lacks leaves its word free. Words seen at most `forget` times count as unknown.
        """
        free = self.lexicon.axioms(self.lexicon.encode(words, forget))
        if tags is None:
            return free
        if len(tags) != len(words):
            raise InputError(f"there are {len(tags)} tags for {len(words)} words")
        tag_ids, tag_offsets, tag_symbols = self._tags
        wanted = np.array([tag_ids.get(tag, -1) for tag in tags], np.int32)
        word_of = np.repeat(np.arange(len(words)), np.diff(free.offsets))
        kept = (wanted[word_of] < 0) | (self.label_of[free.symbols] == wanted[word_of])
        bare = np.bincount(word_of[kept], minlength=len(words)) == 0
        forced = np.flatnonzero(bare & (wanted >= 0))
        offsets, added = gather_runs(tag_offsets, wanted[forced])
        forced_word = np.repeat(forced, np.diff(offsets))
        word_of = np.concatenate([word_of[kept], forced_word])
        order = np.argsort(word_of, kind="stable")
        return Axioms(
            offsets_of(np.bincount(word_of, minlength=len(words))),
            np.concatenate([free.symbols[kept], tag_symbols[added]])[order],
            np.concatenate([free.logp[kept], free.unigram[forced_word] + _FORCED_TAG])[order],
            free.unigram,
            np.where(wanted < 0, free.best_tag, wanted),
        )

    def labelled_spans(self, tree: Tree) -> np.ndarray:
        """int32 (nodes, 3): label, start and end of the binarized tree's nodes, in pre-order.

        Nodes whose label the grammar lacks are left out.
        """
        nodes, _ = binarize(tree, self._label_ids)
        return np.column_stack((nodes.label, nodes.start, nodes.end))[nodes.label >= 0]

    def gold_items(self, tree: Tree, forget: int = 0) -> np.ndarray:
        """As `labelled_spans`, with the symbols of the tree's best derivation for labels.

        If the grammar cannot derive the tree, the derivation has as few missing rules as it can.
        """
        nodes, words = binarize(tree, self._label_ids)
        axioms = self.axioms(words, forget=forget)
        symbols = best_symbols(nodes, axioms, self._rules_by_label, self.start)
        return np.column_stack((symbols, nodes.start, nodes.end))[symbols >= 0]

    def tree(self, nodes: np.ndarray, words: Sequence[str]) -> Tree:
        """The tree for rows of symbol, start and end in pre-order. Nodes may have any arity."""
        return unbinarize(nodes, self._visible_names, words)

    def flat_nodes(self, words: Sequence[str]) -> np.ndarray:
        """The rows of a tree with the start symbol directly over each word's best tag."""
        nodes = np.empty((len(words) + 1, 3), np.int32)
        nodes[0] = self.start, 0, len(words)
        nodes[1:, 0] = self.first_symbol[self.lexicon.best_tag[self.lexicon.encode(words)]]
        nodes[1:, 1] = np.arange(len(words))
        nodes[1:, 2] = nodes[1:, 1] + 1
        return nodes

    def save(self, path: StrPath) -> None:
        refuse_notation(path)
        saving.save(path, self.to_saved())

    @classmethod
    def load(cls, path: StrPath) -> "Grammar":
        """Read a saved grammar, the grammar of a saved parser, or a ``.pcfg`` file."""
        if is_notation(path):
            start, productions = read_pcfg(path)
            try:
                return cls(**compile_productions(start, productions))
            except InputError as error:
                raise InputError(error.cause, path) from error
        builders = {
            "grammar": cls.from_saved,
            "parser": lambda saved: cls.from_saved(saved.part("grammar")),
        }
        return saving.load(path, builders)

    @classmethod
    def from_nltk(cls, pcfg: PCFG) -> "Grammar":
        """A grammar that gives the same trees the same probabilities. No rule may be empty."""
        return cls(**compile_productions(*read_nltk(pcfg)))

    def to_nltk(self) -> PCFG:
        """The same distribution, for NLTK's parsers; give them `terminals(words)`.

        Written productions come back as they were. An induced grammar stays binarized, and has
        its symbols for nonterminals.
        """
        return write_nltk(self)

    def terminals(self, words: Iterable[str]) -> list[str]:
        """The words as `to_nltk` spells them: an unknown one becomes the name of its class."""
        names = self.lexicon.vocabulary.terminals
        return [names[entry] for entry in self.lexicon.encode(_listed(words))]

    def to_saved(self) -> Saved:
        levels = [self]
        while (coarser := levels[0].coarser) is not None:
            levels.insert(0, coarser)
        return storage.pack(levels)

    @classmethod
    def from_saved(cls, saved: Saved) -> "Grammar":
        coarsest, *finer = storage.unpack(saved)
        return reduce(lambda coarser, level: cls(coarser=coarser, **level), finer, cls(**coarsest))

    @cached_property
    def _sums(self) -> SparseGrammar:
        rules = self.binary, self.binary_logp, self.unary, self.unary_logp
        return SparseGrammar(len(self.symbols), self.start, *rules)

    @cached_property
    def _label_ids(self) -> dict[LabelKey, int]:
        return label_ids(self.labels, self.hidden)

    @cached_property
    def _visible_names(self) -> list[str | None]:
        return [None if self.hidden[label] else self.labels[label] for label in self.label_of]

    @cached_property
    def _tags(self) -> tuple[dict[str, int], np.ndarray, np.ndarray]:
        """The labels that can stand over a word, and the runs of their symbols that do."""
        symbols = np.unique(self.lexicon.symbols)
        sizes = np.bincount(self.label_of[symbols], minlength=len(self.labels))
        ids = {self.labels[label]: int(label) for label in np.flatnonzero(sizes * ~self.hidden)}
        return ids, offsets_of(sizes), symbols

    @cached_property
    def _rules_by_label(self) -> RulesByLabel:
        unary = np.pad(self.unary, ((0, 0), (0, 1)), constant_values=-1)
        rules = np.concatenate([self.binary, unary])
        logp = np.concatenate([self.binary_logp, self.unary_logp])
        return index_by_label(rules, logp, self.label_of, self.first_symbol, self.counts)


def _listed(words: Iterable[str]) -> list[str]:
    if isinstance(words, str):
        raise InputError(f"{words[:40]!r} is a string, not a list of words. Split it first.")
    return list(words)


def is_notation(path: StrPath) -> bool:
    return Path(path).name.lower().endswith((".pcfg", ".pcfg.gz"))


def refuse_notation(path: StrPath) -> None:
    """`load` goes by the file's name, so a saved grammar must not pass for text."""
    if is_notation(path):
        cause = "a .pcfg file holds text; save the grammar under another name, such as .grammar"
        raise InputError(cause, path)
