"""Feature-based CRFs of order 0, 1 and 2, and of variable order."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core.key_table import key_table
from ...core.saving import Saved, StrPath, require, require_indices
from ..data import Corpus, Examples, Index, Progress, Text, load_tagged
from ..tagger import saved_strings
from . import features
from .histories import Histories
from .model import CRF, fit, saved_weights
from .steps import Encoded
from .training import CRFSettings, CRFTrainer, encode


class FeatureWeights(NamedTuple):
    templates: np.ndarray
    keys: np.ndarray  # uint64 (features,)
    weights: np.ndarray  # float32 (features, tags)


class CRFTagger(CRF):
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
        super().__init__(tags, words, histories, strings, made)
        self._features = weights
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
        histories = chosen.first_histories(len(examples.tags))
        tuning = None if dev is None else load_tagged(dev)
        words = Index([features.EDGE, *examples.text.words])
        templates = np.array(features.TEMPLATES[chosen.features], np.int64)
        keys, rows = encode(examples, words, templates)
        first, offsets = np.arange(len(rows) + 1) * len(templates), examples.text.offsets
        data = Encoded(rows.ravel(), np.zeros(0, np.float32), first, examples.gold, offsets)
        trainer = CRFTrainer(data, len(keys), histories, chosen)
        made = examples.origin | chosen.record()

        def build(weights: np.ndarray, strings: np.ndarray) -> "CRFTagger":
            used = weights.any(axis=1)
            kept = FeatureWeights(templates, keys[used], weights[used])
            tagger = cls(examples.tags, words, kept, trainer.histories, strings.copy(), made)
            return tagger.with_scheme(examples.scheme)

        identity = tuning, rows, examples.gold, offsets
        return fit(trainer, build, tuning, checkpoint, lambda: identity, progress)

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

    def _to_saved(self) -> Saved:
        templates, keys, weights = self._features
        return self._saved_with("crf-tagger", weights, templates=templates, keys=keys)

    @classmethod
    def _from_saved(cls, saved: Saved) -> "CRFTagger":
        tags, words = saved_strings(saved, "tags"), saved_strings(saved, "words")
        require(words[0] == features.EDGE, "the first word must be empty")
        templates, keys = saved.arrays["templates"], saved.arrays["keys"]
        require(templates.shape[1:] == (3,) and len(templates) > 0, "templates has a wrong shape")
        require_indices(templates[:, 0], features.PAIR + 1, "attributes")
        require_indices(templates[:, 1:] + features.REACH, 2 * features.REACH + 1, "offsets")
        require(keys.ndim == 1 and keys.dtype == np.uint64, "keys must be 64-bit")
        weights, histories, strings = saved_weights(saved, len(keys), len(tags))
        kept = FeatureWeights(templates.astype(np.int64), keys, weights)
        tagger = cls(tags, Index(words), kept, histories, strings, saved.fields["made"])
        return tagger.with_beam(saved.fields["beam"])
