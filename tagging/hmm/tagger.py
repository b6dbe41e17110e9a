"""Hidden Markov models whose distributions come from the smoothing language."""

from collections.abc import Iterable, Sequence
from copy import copy
from typing import Any

import numpy as np

from ...core.checks import require_setting
from ...core.saving import Saved, require, require_indices
from ...smoothing import END, START, UNKNOWN, Counts, Method, Model, parse_method
from ...smoothing.counts import Context
from ..automaton import Automaton, checked_beam
from ..data import Corpus, Examples, Index, Text, require_table
from ..tagger import Tagger, as_words, saved_scores, saved_strings
from .suffixes import classify, fit_classes

# Where every tagging is impossible, as under MLE, decode the one with the fewest impossible steps.
_IMPOSSIBLE_STEP = -1000.0
DEFAULT_BEAM = 6.0  # as accurate as 8 on the dev sets of ud/en and ud/eu


def require_order(order: int) -> None:
    require_setting(order in (1, 2), "order", order, "1 or 2 for an HMM")


class HMMTagger(Tagger):
    """A first- or second-order HMM, compiled to tables."""

    def __init__(
        self,
        tags: Sequence[str],
        words: Index,
        classes: Index,
        tables: dict[str, np.ndarray],
        made: dict[str, Any],
    ) -> None:
        super().__init__(tags, words, made)
        self.beam: float | None = DEFAULT_BEAM
        self._classes, self._tables = classes, tables
        # With the prior in the emissions, no total changes, but the beam prunes by p(tag|word).
        prior = tables["prior"]
        self._emissions = (tables["emissions"].clip(_IMPOSSIBLE_STEP) + prior).astype(np.float32)
        steps = tables["transitions"].clip(_IMPOSSIBLE_STEP) - np.append(prior, 0)
        self._automaton = Automaton(tables["next_state"], steps)

    @classmethod
    def train(
        cls,
        corpus: Corpus,
        *,
        order: int = 2,
        transitions: Method | str = "witten-bell",
        emissions: Method | str = "one-count(scale=0.05)",
        suffixes: Method | str = "witten-bell(scale=4)",
    ) -> "HMMTagger":
        """Count a corpus and smooth the counts.

        Args:
            order: How many earlier tags a tag depends on, 1 or 2.
            transitions: The method for p(tag | earlier tags).
            emissions: The method for p(word | tag). One outcome stands for all unknown words.
            suffixes: The method for p(tag | ending) among rare words, which divides that outcome.
        """
        require_order(order)
        methods = {
            "transitions": parse_method(transitions),
            "emissions": parse_method(emissions),
            "suffixes": parse_method(suffixes),
        }
        examples = Examples.of(corpus)
        size, words = len(examples.tags), Index(examples.text.words)
        sequences = (sequence.tolist() for sequence in examples.tag_sequences())
        grams = Counts.from_sequences(sequences, order + 1, [*range(size), END])
        require_table(max(len(grams.contexts), len(words)), size, float)
        next_state, steps = _compile_transitions(methods["transitions"].fit(grams))

        seen = np.zeros((len(words) + 1, size))
        np.add.at(seen, (words.known(examples.text.words), examples.gold), 1)
        pairs = Counts.from_table(seen.T, outcomes=[*words.items, UNKNOWN])
        emitted = methods["emissions"].fit(pairs).table(pairs.contexts).T
        classes, shares = fit_classes(words.items, seen[:-1], methods["suffixes"])
        with np.errstate(divide="ignore"):
            tables = {
                "transitions": np.log(steps),
                "emissions": np.log(np.vstack([emitted[:-1], emitted[-1] * shares])),
                "prior": np.log(seen.sum(axis=0) / seen.sum()),
            }
        tables = {name: table.astype(np.float32, order="C") for name, table in tables.items()}
        made = examples.origin | {"order": order} | {k: str(v) for k, v in methods.items()}
        tagger = cls(examples.tags, words, classes, tables | {"next_state": next_state}, made)
        return tagger.with_scheme(examples.scheme)

    def with_beam(self, beam: float | None) -> "HMMTagger":
        """The same model, dropping what falls `beam` nats behind the best; None is exact."""
        tagger = copy(self)
        tagger.beam = checked_beam(beam)
        return tagger

    def log_probability(self, words: Iterable[str]) -> float:
        """log p(words), summed over taggings. An unknown word counts as its class."""
        automaton = Automaton(self._tables["next_state"], self._tables["transitions"])
        return automaton.log_partition(self._tables["emissions"][self._rows(as_words(words))])

    def _rows(self, words: list[str]) -> np.ndarray:
        rows, strangers = self._words.extended(words)
        classes = np.array([classify(word, self._classes.ids) for word in strangers], np.int32)
        unknown = rows >= len(self._words)
        rows[unknown] = classes[rows[unknown] - len(self._words)] + len(self._words)
        return rows

    def _scores(self, text: Text) -> tuple[np.ndarray, Automaton]:
        return self._emissions.take(self._rows(text.words), axis=0), self._automaton

    def _decode(self, text: Text) -> np.ndarray:
        return self._automaton.best(self._scores(text)[0], text.offsets, self.beam)

    def _to_saved(self) -> Saved:
        return Saved(
            "hmm-tagger", {"classes": self._classes.items, "beam": self.beam}, self._tables
        )

    @classmethod
    def _from_saved(cls, saved: Saved) -> "HMMTagger":
        tags, words, classes = (saved_strings(saved, key) for key in ("tags", "words", "classes"))
        require("" in classes, "no class holds every unknown word")
        next_state, size = saved.arrays["next_state"], len(tags)
        states, rows = len(next_state), len(words) + len(classes)
        require(states > 0 and next_state.shape == (states, size), "next_state has a wrong shape")
        require_indices(next_state, states, "next_state")
        tables = {
            "next_state": next_state,
            "transitions": saved_scores(saved, "transitions", states, size + 1, forbidding=True),
            "emissions": saved_scores(saved, "emissions", rows, size, forbidding=True),
            "prior": saved_scores(saved, "prior", size),
        }
        tagger = cls(tags, Index(words), Index(classes), tables, saved.fields["made"])
        return tagger.with_beam(saved.fields["beam"])


def _compile_transitions(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """Next states and probabilities. Unseen histories that end in one tag share a state."""
    size, order = len(model.outcomes) - 1, model.counts.width
    histories: list[Context] = [(START,) * order, *model.counts.contexts]
    row_of = {history: row for row, history in enumerate(dict.fromkeys(histories))}
    after: dict[Context, list[int]] = {}
    for recent in dict.fromkeys(history[1:] for history in [*row_of]):
        after[recent] = [
            row_of.setdefault(y if y in row_of else (UNKNOWN, tag), len(row_of))
            for tag in range(size)
            for y in [(*recent, tag)]
        ]
    return np.array([after[y[1:]] for y in row_of], np.int32), model.table([*row_of])
