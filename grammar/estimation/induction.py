"""From a treebank to a grammar."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from ...core.checkpoint import Checkpoint, fingerprint
from ...core.checks import whole
from ...core.errors import InputError
from ...core.saving import StrPath
from ...corpus.conventions import PENN, Conventions
from ...corpus.trees import Treebank, collector_paused, load_treebank, name_of_treebank
from ..binarization import binarize_treebank
from ..pcfg import Grammar
from .emissions import count_word_tags
from .latent import ROUNDS_PER_CYCLE, SplitMergeTrainer
from .markov import markovize, treebank_grammar
from .refined import latent_grammar

DEFAULT_VERTICAL = 2
DEFAULT_HORIZONTAL = 1
MAX_SPLITS = 6


def induce(
    treebank: Treebank,
    *,
    vertical: int | None = None,
    horizontal: int | None = None,
    splits: int = 0,
    conventions: Conventions = PENN,
    seed: int = 0,
    jobs: int | None = None,
    checkpoint: StrPath | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Grammar:
    """Estimate a grammar from trees.

    Args:
        treebank: A file, a folder, a name such as ``craft:train``, or NLTK trees.
        vertical: A phrase's symbol records this many labels: its own and its nearest ancestors'.
            The default is 2, or 1 with `splits`.
        horizontal: A symbol added by binarization records this many of its children.
            The default is 1, or 0 with `splits`. ``vertical=1, horizontal=0`` is plain X-bar.
        splits: Cycles of split-merge training, at most 6. Each makes 1.5 times the symbols.
        conventions: How to read the trees. The grammar keeps them, for training and evaluation.
        seed: Fixes the noise that tells the halves of a split symbol apart.
        jobs: Threads for training; by default one for each core. It never changes the result.
        checkpoint: A file to keep the state in between cycles, and to go on from if it exists.
        progress: Called with the rounds of EM done so far and their total.
    """
    if vertical is None:
        vertical = 1 if splits else DEFAULT_VERTICAL
    if horizontal is None:
        horizontal = 0 if splits else DEFAULT_HORIZONTAL
    vertical, horizontal = whole("vertical", vertical, 1), whole("horizontal", horizontal, 0)
    splits, seed = whole("splits", splits, 0), whole("seed", seed, 0)
    jobs = _cores() if jobs is None else whole("jobs", jobs, 1)
    if splits > MAX_SPLITS:
        raise InputError(
            f"splits is {splits}, but must be at most {MAX_SPLITS}: "
            "each cycle takes about three times the time and memory of the last"
        )

    with collector_paused():
        binarized = binarize_treebank(load_treebank(treebank, conventions=conventions))
    nodes = binarized.nodes
    pairs = count_word_tags(binarized.words, nodes.label[nodes.arity == 0], len(binarized.labels))
    origin: dict[str, Any] = {
        "treebank": name_of_treebank(treebank),
        "trees": int((nodes.parent < 0).sum()),
        "words": len(binarized.words),
    }
    if conventions != PENN:
        origin["conventions"] = conventions.to_saved()
    grammar = treebank_grammar(binarized, pairs, 1, 0, origin)
    if (vertical, horizontal) != (1, 0):
        grammar = treebank_grammar(binarized, pairs, vertical, horizontal, origin, grammar)
    if not splits:
        return grammar

    def after_round(rounds: int) -> None:
        if progress is not None:
            progress(rounds, splits * ROUNDS_PER_CYCLE)

    symbol, _ = markovize(binarized, vertical, horizontal)
    run = fingerprint(symbol, nodes.arity, pairs.token_pair, splits, seed)
    with ThreadPoolExecutor(jobs) as pool:
        trainer = SplitMergeTrainer(binarized, pairs, symbol, pool, after_round)
        trainer.run(splits, np.random.default_rng(seed), Checkpoint(checkpoint, "grammar", run))
        tallies = trainer.tally()
    return latent_grammar(grammar, trainer.model, pairs, tallies, {"splits": splits, "seed": seed})


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
