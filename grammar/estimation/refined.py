"""From a trained latent model to a sparse `Grammar` and its hierarchy of coarser ones."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..binarization import distinct
from ..lexicon import Lexicon, offsets_of
from ..pcfg import Grammar
from .emissions import WordTags, build_lexicon
from .expectation import Tallies
from .maximization import LatentModel

# Every rule costs a search time, so those that could hardly matter go.
MIN_RULE_COUNT = 0.3  # expected uses in the whole treebank, after smoothing
MIN_WORD_SHARE = 0.001  # p(symbol | entry), unless the two are expected together this often:
MIN_WORD_COUNT = 0.3


def latent_grammar(
    base: Grammar, model: LatentModel, pairs: WordTags, tallies: Tallies, origin: dict[str, Any]
) -> Grammar:
    lexical, counts = model.symbol_counts()
    rules, expected = model.frequent_rules(MIN_RULE_COUNT)
    shares = _frequent_shares(model, pairs)
    totals = np.bincount(rules[:, 0], expected, len(counts)) + lexical
    lexicon = build_lexicon(pairs, shares, model.first_symbol, lexical / totals.clip(1e-30))
    logp = np.log(expected / totals[rules[:, 0]])
    unary = rules[:, 2] < 0
    finest = replace(
        base,
        label_of=model.label_of,
        start=int(np.searchsorted(model.lineage[0], base.start)),
        binary=rules[~unary],
        binary_logp=logp[~unary],
        unary=np.ascontiguousarray(rules[unary, :2]),
        unary_logp=logp[unary],
        lexicon=lexicon,
        counts=counts,
        counts_by_previous_tag=tallies.by_previous_tag.astype(np.float32),
        counts_by_next_tag=tallies.by_next_tag.astype(np.float32),
    )
    grammar = base
    for cycle, ancestor in enumerate(model.lineage[1:], 1):
        descendant = np.unique(ancestor, return_index=True)[1]
        base_of = model.lineage[0][descendant]
        substate = np.arange(len(base_of)) - offsets_of(np.bincount(base_of))[base_of]
        names = [f"{base.symbols[old]}_{new}" for old, new in zip(base_of, substate, strict=True)]
        grammar = replace(
            _project(finest, ancestor),
            symbols=distinct(names),
            coarser=grammar,
            projection=model.lineage[cycle - 1][descendant],
            origin=base.origin | origin | {"level": cycle},
        )
    return grammar


def _frequent_shares(model: LatentModel, pairs: WordTags) -> np.ndarray:
    """Each pair of entry and tag keeps its best symbol, and each symbol its best pair."""
    shares = model.word_shares(seen_only=False)
    tag_given_entry = pairs.mass / np.bincount(pairs.entry, pairs.mass)[pairs.entry]
    rare = shares * tag_given_entry[:, None] < MIN_WORD_SHARE
    rare[: len(pairs.seen)] &= model.pair_counts < MIN_WORD_COUNT
    rare[np.arange(len(shares)), shares.argmax(1)] = False
    for tag in np.unique(pairs.tag):
        rows = np.flatnonzero(pairs.tag == tag)
        rare[rows[shares[rows].argmax(0)], np.arange(shares.shape[1])] = False
    shares[rare] = 0
    return shares


def _project(fine: Grammar, image: np.ndarray) -> Grammar:
    """The nearest grammar with fewer symbols: relative frequencies of the expected counts."""
    size = int(image.max()) + 1
    counts = np.bincount(image, fine.counts)

    def pool(keys: np.ndarray, parents: np.ndarray, logp: np.ndarray) -> tuple[np.ndarray, ...]:
        _, example, group = np.unique(keys, return_index=True, return_inverse=True)
        expected = np.bincount(group, np.exp(logp) * fine.counts[parents])
        return example, np.log(expected / counts[image[parents[example]]]).clip(max=0)

    def rules(table: np.ndarray, logp: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        keys = np.ravel_multi_index(tuple(image[table].T), (size,) * table.shape[1])
        example, pooled = pool(keys, table[:, 0], logp)
        return image[table[example]], pooled

    def columns(table: np.ndarray) -> np.ndarray:
        return np.add.reduceat(table, offsets_of(np.bincount(image))[:-1], axis=1)

    binary, binary_logp = rules(fine.binary, fine.binary_logp)
    unary, unary_logp = rules(fine.unary, fine.unary_logp)
    entries, symbols = fine.lexicon.entries, image[fine.lexicon.symbols]
    example, logp = pool(entries * size + symbols, fine.lexicon.symbols, fine.lexicon.logp)
    return replace(
        fine,
        label_of=fine.label_of[np.unique(image, return_index=True)[1]],
        start=int(image[fine.start]),
        binary=binary,
        binary_logp=binary_logp,
        unary=unary,
        unary_logp=unary_logp,
        lexicon=Lexicon.from_rules(
            fine.lexicon.vocabulary, entries[example], symbols[example], logp
        ),
        counts=counts,
        counts_by_previous_tag=columns(fine.counts_by_previous_tag),
        counts_by_next_tag=columns(fine.counts_by_next_tag),
    )
