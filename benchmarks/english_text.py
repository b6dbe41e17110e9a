"""Sentences for the bundled model's teacher to label: real text, and remixes of it.

A student has far fewer real sentences than it could learn from. So phrases are swapped between
sentences, and commands and questions are put together from them. None of that needs to make
sense, as the teacher labels the result afresh.
"""

import lzma
import random
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from parsegym.agents.scorers.neural.examples import IndexedSentences, Targets
from parsegym.corpus.trees import escape_word
from parsegym.grammar import Grammar
from parsegym.grammar.lexicon import gather_runs, offsets_of

HYPHEN = re.compile(r"(?<=\w)([-/–])(?=\w)")
QUOTES = [{}, {"``": '"', "''": '"'}, {"``": "“", "''": "”"}]
OPEN_TAGS = ["NN", "NNS", "NNP", "JJ", "RB", "CD", "VB", "VBD", "VBG", "VBN", "VBP", "VBZ"]
SWAPPED = ["NP", "NML", "VP", "PP", "S", "SBAR", "SQ", "ADJP", "ADVP", "PRN", "WHNP"]
LONGEST = 70


def read_text(file: Path, split_share: float, limit: int | None) -> list[list[str]]:
    """With hyphens split in a share of the sentences, and quotes in all three spellings."""
    rng, sentences = random.Random(file.name), []
    for line in lzma.decompress(file.read_bytes()).decode().split("\n")[:limit]:
        if rng.random() < split_share:
            line = HYPHEN.sub(r" \1 ", line)
        words = escape_word(line).split()
        if "``" in line or "''" in line:
            spelling = rng.choice(QUOTES)
            words = [spelling.get(word, word) for word in words]
        sentences += [words] * bool(words)
    return sentences


def one_after_another(parts: Sequence[IndexedSentences], types: list[str]) -> IndexedSentences:
    lengths = np.concatenate([part.lengths for part in parts])
    return IndexedSentences(types, np.concatenate([p.ids for p in parts]), offsets_of(lengths))


class Remixer:
    """Makes new sentences from labelled ones. A place counts words from the very first."""

    def __init__(self, sentences: IndexedSentences, targets: Targets, grammar: Grammar) -> None:
        self.source, self.rng = sentences, np.random.default_rng(0)
        self.types = list(sentences.types)
        self._numbers = {word: k for k, word in enumerate(self.types)}
        self._labels = grammar.labels
        sure = targets.probabilities > 0.5
        sentence, (label, start, end) = targets.sentence[sure], targets.spans[sure].T
        start, end = (sentences.offsets[sentence] + side for side in (start, end))
        is_tag = label >= grammar.phrase_count
        self.tags = np.zeros(len(sentences.ids), np.int64)
        self.tags[start[is_tag]] = label[is_tag]
        phrase = self._among(label, [*SWAPPED, "SBARQ"])
        self.sentence, self.label = sentence[phrase], label[phrase].astype(np.int64)
        self.start, self.end = start[phrase], end[phrase]
        self.is_first = np.zeros(len(sentences.ids) + 1, bool)
        self.is_first[sentences.offsets] = True
        self._lower, self._capital = map(self._respelling, (self._lowered, self._capitalized))

    @staticmethod
    def _lowered(word: str) -> str:
        return word if "RB-" in word else word.lower()

    @staticmethod
    def _capitalized(word: str) -> str:
        return word[0].upper() + word[1:]

    def _number(self, word: str) -> int:
        if word not in self._numbers:
            self._numbers[word] = len(self.types)
            self.types.append(word)
        return self._numbers[word]

    def _respelling(self, change: Callable[[str], str]) -> np.ndarray:
        return np.array([self._number(change(word)) for word in self.source.types], np.int32)

    def _among(self, labels: np.ndarray, names: Sequence[str]) -> np.ndarray:
        return np.isin(labels, [k for k, name in enumerate(self._labels) if name in names])

    def _alike(self, keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """For each wanted key, the index of a random one of `keys` that equals it."""
        order = np.argsort(keys, kind="stable")
        known, first, counts = np.unique(keys[order], return_index=True, return_counts=True)
        group = np.searchsorted(known, wanted).clip(max=len(known) - 1)
        return order[first[group] + self.rng.integers(counts[group])]

    def _runs(self, ids: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> IndexedSentences:
        offsets = offsets_of(ends - starts)
        places = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], ends - starts)
        return IndexedSentences(self.types, ids[places], offsets)

    def _joined(self, *parts: IndexedSentences) -> IndexedSentences:
        """Sentence k is the parts' sentences k, side by side."""
        every = one_after_another(parts, self.types)
        order = np.arange(len(every)).reshape(len(parts), -1).T.ravel()
        offsets, words = gather_runs(every.offsets, order)
        return IndexedSentences(self.types, every.ids[words], offsets[:: len(parts)])

    def _any_of(self, choices: str, count: int) -> IndexedSentences:
        """Random picks from texts with | between them."""
        texts = [[self._number(word) for word in text.split()] for text in choices.split("|")]
        ids = np.array([word for text in texts for word in text], np.int32)
        offered = IndexedSentences(self.types, ids, offsets_of(np.array([*map(len, texts)])))
        return offered.take(self.rng.integers(len(texts), size=count))

    def _flattened(self, places: np.ndarray) -> np.ndarray:
        """A sample of the places in which frequent words count for less."""
        ids = self.source.ids[places]
        return places[self.rng.random(len(ids)) < (20 / np.bincount(ids)[ids]) ** 0.5]

    def _respelled(self, ids: np.ndarray, table: np.ndarray) -> np.ndarray:
        return np.where(ids < len(table), table.take(ids, mode="clip"), ids)

    def _as_sentences(self, made: IndexedSentences, capitals: float) -> IndexedSentences:
        first = made.offsets[:-1][self.rng.random(len(made)) < capitals]
        made.ids[first] = self._respelled(made.ids[first], self._capital)
        return made

    def _phrases(self, allowed: np.ndarray, count: int) -> IndexedSentences:
        chosen = self.rng.choice(np.flatnonzero(allowed), count)
        return self._runs(self.source.ids, self.start[chosen], self.end[chosen])

    def swapped(self, among: np.ndarray, count: int) -> IndexedSentences:
        """Sentences with one phrase, and a few words, replaced by like ones from others."""
        rng, offsets = self.rng, self.source.offsets
        pool = np.flatnonzero(among[self.sentence])
        start, end, size = self.start[pool], self.end[pool], len(self._labels)
        keys = (self.label[pool] * size + self.tags[start]) * size + self.tags[end - 1]
        keys = 4 * keys + 2 * self.is_first[start] + self.is_first[end]
        # Replacing a whole sentence, or a word, makes little that is new.
        kept = self.source.lengths[self.sentence[pool]] - (end - start)
        weights = np.sqrt(np.minimum(end - start, kept - 1).clip(0)) + 1e-3
        chosen = rng.choice(len(pool), count, p=weights / weights.sum())
        donor, sentence = self._alike(keys, keys[chosen]), self.sentence[pool[chosen]]
        places = np.arange(len(self.tags), dtype=np.int32)
        made = self._joined(
            self._runs(places, offsets[sentence], start[chosen]),
            self._runs(places, start[donor], end[donor]),
            self._runs(places, end[chosen], offsets[sentence + 1]),
        )
        places = made.ids
        is_open, keys = self._among(self.tags, OPEN_TAGS), 2 * self.tags + self.is_first[:-1]
        donors = self._flattened(np.flatnonzero(is_open & among.repeat(self.source.lengths)))
        rates = rng.choice([0, 0.1, 0.3], count).repeat(made.lengths)
        changed = is_open[places] & (rng.random(len(places)) < rates)
        places[changed] = donors[self._alike(keys[donors], keys[places[changed]])]
        made = IndexedSentences(self.types, self.source.ids[places], made.offsets)
        return made.take(np.flatnonzero(made.lengths <= LONGEST))

    def carelessly(self, made: IndexedSentences, share: float) -> IndexedSentences:
        """With a share of the sentences in lower case, or with no last stop, or both."""
        draw = self.rng.random(len(made)) / share
        lowered = (draw < 0.7).repeat(made.lengths)
        ids = np.where(lowered, self._respelled(made.ids, self._lower), made.ids)
        stops = np.isin(ids[made.offsets[1:] - 1], [*map(self._number, ".?!")])
        cut = stops & (draw > 0.3) & (draw < 1) & (made.lengths > 1)
        return self._runs(ids, made.offsets[:-1], made.offsets[1:] - cut)

    def having(self, *labels: str) -> np.ndarray:
        """Which sentences have a phrase with one of these labels."""
        found = self.sentence[self._among(self.label, labels)]
        return np.bincount(found, minlength=len(self.source)) > 0

    def _infinitives(self, among: np.ndarray) -> np.ndarray:
        verb = self.source.ids[self.start]
        return (
            among[self.sentence]
            & self._among(self.label, ["VP"])
            & self._among(self.tags[self.start], ["VB"])
            & (self.end - self.start <= self.rng.integers(2, 13, len(verb)))
            & (self.rng.random(len(verb)) < (200 / np.bincount(verb)[verb]) ** 0.5)
        )

    def commands(self, among: np.ndarray, count: int) -> IndexedSentences:
        """Verb phrases as imperatives. Before an object, any verb will do, and many a noun."""
        allowed = np.flatnonzero(self._infinitives(among))
        chosen = self.rng.choice(allowed, count)
        start, end = self.start[chosen], self.end[chosen]
        made = self._runs(self.source.ids, start, end)
        has_object = (end > start + 2) & self._among(
            self.tags[np.minimum(start + 1, end - 1)], ["DT", "PRP$"]
        )
        for tag, share in (("VB", 0.5), ("NN", 0.15)):
            words = self._among(self.tags, [tag]) & among.repeat(self.source.lengths)
            donors = self.source.ids[self._flattened(np.flatnonzero(words))]
            first = made.offsets[:-1][has_object & (self.rng.random(count) < share)]
            made.ids[first] = self._lower[self.rng.choice(donors, len(first))]
        before = self._any_of("please|do not|do n't|now|then" + "|" * 25, count)
        second = self._phrases(self._infinitives(among), count)
        second = self._joined(self._any_of("and|and|, then", count), second)
        has_second = self.rng.random(count) < 0.12
        starts = second.offsets[:-1]
        second = self._runs(second.ids, starts, starts + second.lengths * has_second)
        stop = self._any_of(".|.|.|.|.|.|!||", count)
        return self._as_sentences(self._joined(before, made, second, stop), 0.85)

    def _nouns(self, among: np.ndarray, longest: int) -> np.ndarray:
        fits = (self.end - self.start <= longest) & ~self.is_first[self.start]
        return among[self.sentence] & self._among(self.label, ["NP"]) & fits

    def questions(self, among: np.ndarray, count: int) -> list[IndexedSentences]:
        """Subjects and predicates after an auxiliary, where only their order tells them apart."""
        subjects = self._nouns(among, 4) & self._among(self.tags[self.start], ["DT", "PRP$", "NNP"])
        subjects &= self._among(self.tags[self.end - 1], ["NN", "NNS", "NNP"])
        short = among[self.sentence] & (self.end - self.start <= 5)
        participles = self._among(self.label, ["VP"]) & self._among(self.tags[self.start], ["VBN"])
        made = []
        for auxiliaries, predicates, share in (
            ("does|does|did|did|do|can|will|should|would", self._infinitives(among), 2),
            ("is|are|was|were", short & self._among(self.label, ["ADJP", "PP"]), 4),
            ("has|have|was|is", short & participles, 8),
        ):
            size = count // share
            parts = [
                self._any_of("why|when|where|how||||", size),
                self._any_of(auxiliaries, size),
                self._phrases(subjects, size),
                self._phrases(predicates, size),
                self._any_of("?|?|?|?|?|?|", size),
            ]
            made.append(self._as_sentences(self._joined(*parts), 0.85))
        return made

    def headings(self, among: np.ndarray, count: int) -> IndexedSentences:
        return self._as_sentences(self._phrases(self._nouns(among, 12), count), 0.9)
