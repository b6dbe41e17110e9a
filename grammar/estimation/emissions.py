"""Estimate a lexicon from tagged words.

`WordTags` decides, once for a treebank, which tags each entry may take and how often.
`SubstateShares` then divides each such pair among the symbols of its tag.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ..lexicon import Lexicon
from ..vocabulary import ANY_WORD, Vocabulary, class_chain

# Classes learn from rare words: a word seen c times counts as 1 / c of an example.
MIN_CLASS_EXAMPLES = 2.0
CLASS_BACKOFF = 3.0  # examples' worth of trust in the next wider class
WORD_BACKOFF = 0.5  # tokens' worth of trust that a known word puts in its class
MIN_GUESSED_TAG = 0.004  # a tag never seen with an entry is dropped below this p(tag | entry)
SUBSTATE_CLASS_BACKOFF = 5.0
SUBSTATE_WORD_BACKOFF = 1.0


class WordTags(NamedTuple):
    """The pairs of entry and tag that the lexicon allows. Those seen in the treebank come first."""

    vocabulary: Vocabulary
    entry: np.ndarray  # (pairs,)
    tag: np.ndarray  # (pairs,)
    mass: np.ndarray  # (pairs,), the smoothed count
    seen: np.ndarray  # (seen pairs,), the count
    token_pair: np.ndarray  # (tokens,)
    shape_of: np.ndarray  # (classes,), the class just below `ANY_WORD` that holds each class


def count_word_tags(tokens: Sequence[str], tags: np.ndarray, label_count: int) -> WordTags:
    words = sorted(set(tokens))
    ids = {word: index for index, word in enumerate(words)}
    token_word = np.array([ids[word] for word in tokens])
    keys, token_pair, seen = np.unique(
        token_word * label_count + tags, return_inverse=True, return_counts=True
    )
    seen_word, seen_tag = np.divmod(keys, label_count)
    counts = np.zeros((len(words), label_count))
    counts[seen_word, seen_tag] = seen
    frequency = counts.sum(1)

    classes, wider, members, class_of = _classify(words, frequency, counts.argmax(1))
    class_tags = members @ (counts / frequency[:, None] ** 2)
    class_tags[0] /= class_tags[0].sum()
    shape_of = np.arange(len(classes))
    for index in range(1, len(classes)):
        class_tags[index] += CLASS_BACKOFF * class_tags[wider[index]]
        class_tags[index] /= class_tags[index].sum()
        shape_of[index] = shape_of[wider[index]] if wider[index] else index

    # As in Good-Turing, a class is as frequent as its words that were seen once.
    class_frequency = np.bincount(class_of[frequency == 1], minlength=len(classes)) + 0.1
    tag_given_word = (counts + WORD_BACKOFF * class_tags[class_of]) / (
        frequency[:, None] + WORD_BACKOFF
    )
    tag_given_entry = np.vstack([tag_given_word, class_tags])
    entry_frequency = np.concatenate([frequency, class_frequency])
    best_tag = tag_given_entry.argmax(1)

    guessed = tag_given_entry >= MIN_GUESSED_TAG
    guessed[np.arange(len(best_tag)), best_tag] = True
    guessed[seen_word, seen_tag] = False
    guessed_entry, guessed_tag = np.nonzero(guessed)
    entry = np.concatenate([seen_word, guessed_entry])
    tag = np.concatenate([seen_tag, guessed_tag])
    vocabulary = Vocabulary(
        words,
        classes,
        frequency.astype(np.int32),
        (class_of + len(words)).astype(np.int32),
        np.log(entry_frequency / entry_frequency.sum()),
        best_tag.astype(np.int32),
    )
    mass = tag_given_entry[entry, tag] * entry_frequency[entry]
    return WordTags(vocabulary, entry, tag, mass, seen, token_pair, shape_of)


def _classify(
    words: list[str], frequency: np.ndarray, usual_tag: np.ndarray
) -> tuple[list[str], np.ndarray, csr_array, np.ndarray]:
    """The classes with enough examples, wider ones first.

    Also returns each one's next wider class, their members (classes, words) and each word's
    narrowest class.
    """
    tag_of = dict(zip(words, usual_tag.tolist(), strict=True))
    chains = [class_chain(word, tag_of) for word in words]
    examples: Counter[str] = Counter()
    for chain, weight in zip(chains, (1 / frequency).tolist(), strict=True):
        for name in chain:
            examples[name] += weight
    ids, wider = {ANY_WORD: 0}, [0]
    rows, columns, narrowest = [], [], []
    for word, chain in enumerate(chains):
        index = 0
        for name in chain:
            if name not in ids:
                if examples[name] < MIN_CLASS_EXAMPLES:
                    break
                ids[name] = len(ids)
                wider.append(index)
            index = ids[name]
            rows.append(index)
            columns.append(word)
        narrowest.append(index)
    members = csr_array((np.ones(len(rows)), (rows, columns)), shape=(len(ids), len(words)))
    return list(ids), np.array(wider), members, np.array(narrowest)


class SubstateShares:
    """Estimates p(substate | entry, tag), backing off through class and shape to the tag."""

    def __init__(self, pairs: WordTags, label_count: int) -> None:
        self.pairs = pairs
        vocabulary, seen_count = pairs.vocabulary, len(pairs.seen)
        word_count = len(vocabulary.words)
        classes = np.arange(len(vocabulary.classes))
        class_of = np.concatenate([vocabulary.class_of - word_count, classes])[pairs.entry]
        weight = 1.0 / vocabulary.frequency[pairs.entry[:seen_count]].astype(float) ** 2
        # For each level: the group above each group, and the sum of rare words' counts by group.
        self._levels: list[tuple[np.ndarray, csr_array]] = []
        group = np.zeros(len(pairs.tag), int)
        for context in (0 * class_of, pairs.shape_of[class_of], class_of):
            _, first, narrower = np.unique(
                context * label_count + pairs.tag, return_index=True, return_inverse=True
            )
            places = (narrower[:seen_count], np.arange(seen_count))
            self._levels.append(
                (group[first], csr_array((weight, places), (len(first), seen_count)))
            )
            group = narrower
        self._group = group

    def __call__(self, counts: np.ndarray, *, seen_only: bool = False) -> np.ndarray:
        """Shares (pairs, substates) from expected counts (seen pairs, substates)."""
        shares = np.zeros((1, counts.shape[1]))
        for above, summing in self._levels:
            shares = summing @ counts + SUBSTATE_CLASS_BACKOFF * shares[above]
            shares /= shares.sum(1, keepdims=True)
        shares = shares[self._group[: len(counts)] if seen_only else self._group]
        seen = shares[: len(counts)]
        seen *= SUBSTATE_WORD_BACKOFF
        seen += counts
        seen /= (self.pairs.seen + SUBSTATE_WORD_BACKOFF)[:, None]
        return shares


def build_lexicon(
    pairs: WordTags, shares: np.ndarray, first_symbol: np.ndarray, lexical_share: np.ndarray
) -> Lexicon:
    """Make the rules that have a share. Each symbol's rules sum to its `lexical_share`."""
    pair, substate = np.nonzero(shares)
    symbols = first_symbol[pairs.tag[pair]] + substate
    mass = pairs.mass[pair] * shares[pair, substate]
    logp = np.log(mass / np.bincount(symbols, mass)[symbols] * lexical_share[symbols])
    return Lexicon.from_rules(pairs.vocabulary, pairs.entry[pair], symbols, logp)
