"""What CRFs share, whatever their features: weights on strings of tags, and their training."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from typing import Any, Self, TypeVar

import numpy as np

from ...core.checkpoint import Checkpoint, fingerprint
from ...core.saving import Saved, StrPath, require
from ..automaton import Automaton, checked_beam
from ..data import Index, Progress, Tagged, Text
from ..scoring import evaluate_tagger
from ..tagger import Tagger, as_words, saved_scores
from .histories import BEGIN, Histories, saved_histories
from .sums import failure_sum, machine, sum_work
from .training import CRFTrainer


class CRF(Tagger):
    """A subclass scores each word's tags."""

    def __init__(
        self,
        tags: Sequence[str],
        words: Index,
        histories: Histories,
        strings: np.ndarray,
        made: dict[str, Any],
    ) -> None:
        super().__init__(tags, words, made)
        self.beam: float | None = None
        self._histories, self._strings = histories, strings
        self._automaton = histories.automaton(strings)

    @property
    def arcs(self) -> int:
        """States × tags: what exact decoding visits at each word."""
        return self._automaton.weights.size

    @property
    def histories(self) -> list[tuple[str, ...]]:
        """The tag histories that the model tells apart. "<s>" is the sentence's start."""
        names = dict(enumerate(self.tags)) | {BEGIN: "<s>"}
        return [tuple(names[tag] for tag in history) for history in self._histories.items]

    def with_beam(self, beam: float | None) -> Self:
        """The same model, dropping what falls `beam` behind the best score; None is exact."""
        tagger = copy(self)
        tagger.beam = checked_beam(beam)
        return tagger

    def log_partition(self, words: Iterable[str], *, failure_arcs: bool = False) -> float:
        """The log of the total weight of all taggings, optionally summed by failure arcs."""
        emissions = self._emissions(Text.of([as_words(words)])).astype(float)
        if not failure_arcs:
            return self._automaton.log_partition(emissions)
        shift = emissions.max(axis=1, keepdims=True)
        arcs = machine(self._histories, self._strings != 0)
        weights = np.exp(self._histories.arc_scores(self._strings))
        work = sum_work(len(emissions), len(weights), len(self.tags))
        unused = np.empty_like(emissions), np.zeros_like(weights)
        return failure_sum(arcs, weights, np.exp(emissions - shift), work, *unused) + shift.sum()

    def log_probability(self, tagged: Iterable[tuple[str, str]]) -> float:
        """log p(tags | words), among all taggings, whether or not they keep the scheme."""
        tagged = list(tagged)
        emissions = self._emissions(Text.of([[word for word, _ in tagged]]))
        score = self._automaton.score(emissions, self._tag_ids(tagged))
        return score - self._automaton.log_partition(emissions)

    @abstractmethod
    def _emissions(self, text: Text) -> np.ndarray:
        """float32 (tokens, tags)."""

    def _scores(self, text: Text) -> tuple[np.ndarray, Automaton]:
        return self._emissions(text), self._automaton

    def _decode(self, text: Text) -> np.ndarray:
        return self._automaton.best(self._emissions(text), text.offsets, self.beam)

    def _saved_with(self, kind: str, weights: np.ndarray, **arrays: np.ndarray) -> Saved:
        arrays["nonzero"], arrays["weights"] = np.packbits(weights != 0), weights[weights != 0]
        fields = {"histories": self._histories.items, "beam": self.beam}
        return Saved(kind, fields, arrays | {"strings": self._strings})


def saved_weights(
    saved: Saved, features: int, tags: int
) -> tuple[np.ndarray, Histories, np.ndarray]:
    """The features' weights, the histories and the strings' weights."""
    bits, cells = saved.arrays["nonzero"], features * tags
    require(bits.shape == (-(-cells // 8),), "nonzero must have a bit for each weight")
    nonzero = np.unpackbits(bits, count=cells).reshape(features, tags).view(bool)
    weights = np.zeros(nonzero.shape, np.float32)
    weights[nonzero] = saved_scores(saved, "weights", int(nonzero.sum()))
    histories = saved_histories(saved.fields["histories"], tags)
    strings = saved_scores(saved, "strings", len(histories), tags + 1).astype(float)
    return weights, histories, strings


Built = TypeVar("Built", bound=CRF)


def fit(
    trainer: CRFTrainer,
    build: Callable[[np.ndarray, np.ndarray], Built],
    dev: list[Tagged] | None,
    checkpoint: StrPath | None,
    identity: Callable[[], Sequence[Any]],
    progress: Progress | None,
) -> Built:
    """`build` takes the two kinds of weights; `identity` gives what tells this run's data."""

    def score(weights: np.ndarray, strings: np.ndarray) -> float:
        return evaluate_tagger(build(weights, strings), dev or []).score

    run = fingerprint(trainer.settings.given(), *identity()) if checkpoint else ""
    stage = Checkpoint(checkpoint, "crf", run)
    return build(*trainer.run(None if dev is None else score, stage, progress))
