"""The neural HMM as a tagger and as a language model."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import chain
from os import PathLike
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...core.checkpoint import Checkpoint, fingerprint
from ...core.errors import InputError
from ...core.saving import Saved, StrPath, require
from ...corpus.retagging import read_words
from ...nn.loop import seeded
from ..automaton import Automaton
from ..data import Corpus, Examples, Index, Progress, Text, corpus_name
from ..neural.networks import inside
from ..neural.training import batches
from ..tagger import Tagger, as_words, saved_scores, saved_strings
from .model import NeuralHMM
from .settings import STEP_TOKENS, NeuralHMMSettings
from .training import cut, fit
from .vocabulary import END, RESERVED, choose_symbols, encode

Sentences = StrPath | Iterable[Iterable[str]]

_RIDGE = 1.0
_PRIOR_COUNT = 1.0  # what the guess from a state's vectors is worth, in tagged tokens
_LEAST_SHARE = 1e-3


class NeuralHMMTagger(Tagger):
    """An HMM learned from plain text. Its tags are its states' numbers, until `with_tags`.

    A word gets its likeliest tag, given the sentence, among the states that its proposal ranks
    first; or among all, if training was exact.
    """

    def __init__(
        self,
        tags: Sequence[str],
        symbols: Index,
        model: NeuralHMM,
        names: Tensor | None,
        settings: NeuralHMMSettings,
        made: dict[str, Any],
    ) -> None:
        """`names` is p(tag | state), or None where the tags are the states."""
        super().__init__(tags, symbols, made)
        self._model, self._names, self._settings = model, names, settings
        self._automaton = Automaton.without_history(len(self.tags))

    @classmethod
    def train(
        cls,
        text: Sentences,
        *,
        checkpoint: StrPath | None = None,
        progress: Progress | None = None,
        **settings: Any,
    ) -> "NeuralHMMTagger":
        """Train on tokenized sentences, with the keywords of `NeuralHMMSettings`.

        Args:
            checkpoint: A file to keep the state in between epochs, and to go on from if it exists.
        """
        chosen = NeuralHMMSettings(**settings)
        chosen.batch_tokens()  # refuses what cannot fit before the text is read
        plain = Text.of(load_sentences(text))
        symbols = choose_symbols(plain.words, chosen.vocabulary)
        encoded, offsets = encode(plain, symbols)
        made = {"sentences": len(offsets) - 1, "tokens": len(plain.words)} | asdict(chosen)
        if isinstance(text, str | PathLike):
            made["corpus"] = corpus_name(text)
        del plain
        with seeded(chosen.seed), torch.enable_grad():
            model = NeuralHMM(chosen.states, len(symbols), chosen.width)
            model.start_from_bigrams(encoded)
            stage = Checkpoint(checkpoint, "neural-hmm", fingerprint(asdict(chosen), encoded))
            fit(model, encoded, offsets, chosen, stage, progress)
        return cls([*map(str, range(chosen.states))], symbols, model, None, chosen, made)

    def with_tags(self, corpus: Corpus) -> "NeuralHMMTagger":
        """The same model, its states named by some tagged sentences."""
        examples, model = Examples.of(corpus), self._model
        counts = torch.zeros(len(examples.tags), len(model.source))
        for places, marginals in self._state_marginals(examples.text):
            counts.index_add_(0, torch.from_numpy(examples.gold[places]), marginals)
        counts, totals = counts.T.double(), counts.sum(0)[:, None].double()
        # A small sample misses most states, so a regression on their vectors fills in.
        vectors = torch.cat([model.source, model.target, model.emitter], 1).double()
        trust = totals / (totals + _PRIOR_COUNT)
        gram = vectors.T @ (trust * vectors) + _RIDGE * torch.eye(vectors.shape[1])
        guess = vectors @ torch.linalg.solve(gram, vectors.T @ (counts / (totals + _PRIOR_COUNT)))
        guess = torch.nn.functional.normalize(guess.clamp(min=_LEAST_SHARE), p=1)
        names = ((counts + _PRIOR_COUNT * guess) / (totals + _PRIOR_COUNT)).float()
        made = self.made | {"tagged": examples.origin}
        tagger = NeuralHMMTagger(examples.tags, self._words, model, names, self._settings, made)
        return tagger.with_scheme(examples.scheme)

    def log_probability(self, words: Iterable[str]) -> float:
        """log p(words and their end), summed over all states. A rare word counts as its class."""
        return float(self._log_likelihoods(Text.of([as_words(words)]))[0])

    def perplexity(self, text: Sentences) -> float:
        """Exactly, over all states, for each word and sentence end."""
        plain = Text.of(load_sentences(text))
        totals = self._log_likelihoods(plain)
        return float(np.exp(-totals.sum() / (len(plain.words) + len(totals))))

    def _log_likelihoods(self, text: Text) -> np.ndarray:
        symbols, offsets = encode(text, self._words)
        return self._model.log_likelihood(symbols, offsets, self._settings.scoring_sentences())

    def _state_marginals(self, text: Text) -> Iterator[tuple[np.ndarray, Tensor]]:
        """Places in the text, and their (places, states) marginals. Huge sentences are cut."""
        settings, (symbols, offsets) = self._settings, encode(text, self._words)
        sampler = None if settings.inference == "exact" else self._model.sampler(settings.slots, 0)
        is_word = symbols != END
        word_at = is_word.cumsum() - 1
        for _, places, lengths in batches(cut(offsets, STEP_TOKENS), settings.batch_tokens()):
            with torch.no_grad():
                read = torch.from_numpy(symbols)[places]
                marginals = self._model.chain(read, lengths, sampler).marginals()
            words = inside(lengths, places.shape[1]) & torch.from_numpy(is_word)[places]
            yield word_at[places[words].numpy()], marginals[words]

    def _tag_shares(self, text: Text) -> Iterator[tuple[np.ndarray, Tensor]]:
        for places, marginals in self._state_marginals(text):
            yield places, marginals if self._names is None else marginals @ self._names

    def _scores(self, text: Text) -> tuple[np.ndarray, Automaton]:
        scores = np.empty((len(text.words), len(self.tags)), np.float32)
        for places, shares in self._tag_shares(text):
            scores[places] = shares.clamp(min=1e-30).log().numpy()
        return scores, self._automaton

    def _decode(self, text: Text) -> np.ndarray:
        tags = np.empty(len(text.words), np.int64)
        for places, shares in self._tag_shares(text):
            tags[places] = shares.argmax(1).numpy()
        return tags

    def _batch_tokens(self) -> int:
        return min(50_000, 5_000_000 // len(self.tags))  # enough for batches of like length

    def _to_saved(self) -> Saved:
        arrays = {name: value.numpy() for name, value in self._model.state_dict().items()}
        arrays |= {} if self._names is None else {"names": self._names.numpy()}
        return Saved("neural-hmm-tagger", {"settings": asdict(self._settings)}, arrays)

    @classmethod
    def _from_saved(cls, saved: Saved) -> "NeuralHMMTagger":
        tags, symbols = saved_strings(saved, "tags"), saved_strings(saved, "words")
        require(symbols[: len(RESERVED)] == RESERVED, "the classes of rare words are missing")
        settings = NeuralHMMSettings(**saved.fields["settings"])
        saved_scores(saved, "source", settings.states, settings.width)
        model = NeuralHMM(settings.states, len(symbols), settings.width).requires_grad_(False)
        for name, value in model.state_dict().items():
            value.copy_(torch.tensor(saved_scores(saved, name, *value.shape)))
        names = None
        if "names" in saved.arrays:
            names = torch.tensor(saved_scores(saved, "names", settings.states, len(tags)))
        require(names is not None or len(tags) == settings.states, "each state needs a tag")
        return cls(tags, Index(symbols), model, names, settings, saved.fields["made"])


def load_sentences(text: Sentences) -> list[list[str]]:
    """The sentences that have words. A text with none is an error."""
    source = text if isinstance(text, str | PathLike) else None
    given: Any = text if source is None else read_words(source)
    sentences = [words for words in map(as_words, given) if words]
    if not sentences:
        raise InputError("there are no sentences", source)
    for word in chain.from_iterable(sentences):
        if not isinstance(word, str):
            raise InputError(f"A word is a string, unlike {word!r}.")
    return sentences
