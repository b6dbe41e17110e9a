"""Feature-based CRFs of order 0, 1 and 2, and of variable order."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from ...core.checkpoint import Checkpoint, fingerprint
from ...core.key_table import key_table
from ...core.saving import Saved, StrPath, require, require_indices
from ..automaton import checked_beam
from ..data import Corpus, Examples, Index, Progress, Tagged, Text, load_tagged
from ..scoring import evaluate_tagger
from ..tagger import Tagger, as_words, saved_scores, saved_strings
from . import features
from .histories import BEGIN, Histories, saved_histories
from .sums import failure_sum, machine, sum_work
from .training import CRFSettings, CRFTrainer, encode


class FeatureWeights(NamedTuple):
    templates: np.ndarray
    keys: np.ndarray  # uint64 (features,)
    weights: np.ndarray  # float32 (features, tags)


class CRFTagger(Tagger):
    """A CRF over word features and strings of tags."""

    def __init__(
        self,
        tags: Sequence[str],
        words: Index,
        weights: FeatureWeights,
        histories: Histories,
        strings: np.ndarray,
        made: dict[str, Any],
    ) -> None:
        super().__init__(tags, words, made)
        self.beam: float | None = None
        self._features, self._histories, self._strings = weights, histories, strings
        self._automaton = histories.automaton(strings)
        self._table = key_table(weights.keys)
        self._known = self._score_words(words.items)

    @classmethod
    def train(
        cls,
        corpus: Corpus,
        *,
        dev: Corpus | None = None,
        checkpoint: StrPath | None = None,
        progress: Progress | None = None,
        **settings: Any,
    ) -> "CRFTagger":
        """Train with the keywords of `CRFSettings`. With `dev`, keep the epoch best on it.

        Args:
            checkpoint: A file to keep the state in between epochs, and to go on from if it exists.
        """
        chosen, examples = CRFSettings(**settings), Examples.of(corpus)
        tuning = None if dev is None else load_tagged(dev)
        words = Index([features.EDGE, *examples.text.words])
        templates = np.array(features.TEMPLATES[chosen.features], np.int64)
        keys, data = encode(examples, words, templates)
        trainer = CRFTrainer(data, (len(keys), len(examples.tags)), chosen)
        made = examples.origin | asdict(chosen) | ({"order": None} if chosen.variable else {})

        def build(weights: np.ndarray, strings: np.ndarray) -> "CRFTagger":
            used = weights.any(axis=1)
            kept = FeatureWeights(templates, keys[used], weights[used])
            return cls(examples.tags, words, kept, trainer.histories, strings.copy(), made)

        def score(weights: np.ndarray, strings: np.ndarray) -> float:
            return evaluate_tagger(build(weights, strings), tuning or []).score

        run = fingerprint(asdict(chosen), tuning, *data) if checkpoint else ""
        stage = Checkpoint(checkpoint, "crf", run)
        return build(*trainer.run(None if tuning is None else score, stage, progress))

    @property
    def arcs(self) -> int:
        """States × tags: what exact decoding visits at each word."""
        return self._automaton.weights.size

    @property
    def histories(self) -> list[tuple[str, ...]]:
        """The tag histories that the model tells apart. "<s>" is the sentence's start."""
        names = dict(enumerate(self.tags)) | {BEGIN: "<s>"}
        return [tuple(names[tag] for tag in history) for history in self._histories.items]

    def with_beam(self, beam: float | None) -> "CRFTagger":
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

    def log_probability(self, tagged: Tagged) -> float:
        """log p(tags | words)."""
        emissions = self._emissions(Text.of([[word for word, _ in tagged]]))
        score = self._automaton.score(emissions, self._tag_ids(tagged))
        return score - self._automaton.log_partition(emissions)

    def _score_words(self, words: Sequence[str]) -> features.WordScores:
        templates, _, weights = self._features
        return features.score_words(words, templates, self._table, weights)

    def _emissions(self, text: Text) -> np.ndarray:
        ids, strangers = self._words.extended(text.words)
        emissions = np.zeros((len(ids), len(self.tags)), np.float32)
        templates, _, weights = self._features
        scores = self._known, self._score_words(strangers)
        features.score_tokens(
            templates, self._table, weights, *scores, ids, text.offsets, emissions
        )
        return emissions

    def _decode(self, text: Text) -> np.ndarray:
        return self._automaton.best(self._emissions(text), text.offsets, self.beam)

    def _to_saved(self) -> Saved:
        templates, keys, weights = self._features
        arrays = {
            "templates": templates,
            "keys": keys,
            "nonzero": np.packbits(weights != 0),
            "weights": weights[weights != 0],
            "strings": self._strings,
        }
        return Saved("crf-tagger", {"histories": self._histories.items, "beam": self.beam}, arrays)

    @classmethod
    def _from_saved(cls, saved: Saved) -> "CRFTagger":
        tags, words = saved_strings(saved, "tags"), saved_strings(saved, "words")
        require(words[0] == features.EDGE, "the first word must be empty")
        templates, keys, bits = (saved.arrays[name] for name in ("templates", "keys", "nonzero"))
        require(templates.shape[1:] == (3,) and len(templates) > 0, "templates has a wrong shape")
        require_indices(templates[:, 0], features.PAIR + 1, "attributes")
        require_indices(templates[:, 1:] + features.REACH, 2 * features.REACH + 1, "offsets")
        require(keys.ndim == 1 and keys.dtype == np.uint64, "keys must be 64-bit")
        cells = len(keys) * len(tags)
        require(bits.shape == (-(-cells // 8),), "nonzero must have a bit for each weight")
        nonzero = np.unpackbits(bits, count=cells).reshape(len(keys), len(tags)).view(bool)
        weights = np.zeros(nonzero.shape, np.float32)
        weights[nonzero] = saved_scores(saved, "weights", int(nonzero.sum()))

        histories = saved_histories(saved.fields["histories"], len(tags))
        strings = saved_scores(saved, "strings", len(histories), len(tags) + 1).astype(float)
        kept = FeatureWeights(templates.astype(np.int64), keys, weights)
        tagger = cls(tags, Index(words), kept, histories, strings, saved.fields["made"])
        return tagger.with_beam(saved.fields["beam"])
