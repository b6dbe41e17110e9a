"""Coarse-to-fine pruning by posteriors, with Viterbi or max-rule decoding."""

from functools import cached_property

import numpy as np

from ...core.errors import InputError
from ...corpus.trees import Sentences
from ...dp.sparse.forest import Forest, LabelRules, Sums, prune
from ...dp.sparse.forest_passes import Refined, Refinement, best_product
from ...engine.chart import Decoded
from ...grammar.bounds import Posteriors
from ...grammar.hierarchy import rules_of, sentence_axioms
from ...grammar.lexicon import Axioms
from ...grammar.pcfg import Grammar
from .cky import Cky

_RETRY = 1e-2  # scales the threshold where pruning leaves no parse
_RETRIES = 3


class CoarseToFine:
    """Keeps the rule applications whose posterior in the grammar of labels is above a threshold.

    Args:
        max_rule: return the tree whose rules have the greatest product of posteriors, summed over
            symbols, in place of the best derivation.
    """

    def __init__(self, grammar: Grammar, threshold: float, max_rule: bool, device: str) -> None:
        if not 0 <= threshold < 1:
            raise InputError(f"threshold is {threshold}, but must be at least 0 and below 1")
        self.grammar, self.threshold, self.max_rule = grammar, threshold, max_rule
        self._coarse = Posteriors(grammar, device)
        labels = self._coarse.rules
        self._labels = LabelRules.of(labels)
        self._fine = Refinement.of(rules_of(grammar), labels, grammar.label_of)

    def decode(self, sentences: Sentences, tags: Sentences | None = None) -> list[Decoded]:
        axioms, decoded = sentence_axioms(self.grammar, sentences, tags), {}
        for index, sums in self._coarse.sums(axioms):
            decoded[index] = self._decode(axioms[index], sums)
        return [decoded[index] for index in range(len(sentences))]

    def _decode(self, axioms: Axioms, sums: Sums) -> Decoded:
        items = sums.items
        for retry in range(_RETRIES):
            forest = prune(self._labels, sums, self.threshold * _RETRY**retry)
            if forest is not None:
                best, finished = self._best(forest, axioms, sums.shift)
                items += finished
                if best is not None:
                    return Decoded(*best, items, items)
        (exact,) = self._exhaustive.decode_axioms([axioms])
        return exact._replace(pops=items + exact.pops, pushes=items + exact.pushes)

    def _best(
        self, forest: Forest, axioms: Axioms, shift: np.ndarray
    ) -> tuple[tuple[np.ndarray, float] | None, int]:
        refined = Refined(self._fine, forest, axioms, shift)
        if self.max_rule and (posteriors := refined.posteriors()) is not None:
            tree = Refined(self._fine, best_product(forest, posteriors), axioms, shift)
            # Rules that are each likely need not have a derivation together.
            if (best := tree.viterbi()) is not None:
                return best, refined.items
        return refined.viterbi(), refined.items

    @cached_property
    def _exhaustive(self) -> Cky:
        return Cky(self.grammar)
