"""Viterbi CKY, exhaustive or with a beam."""

from functools import cached_property

import numpy as np

from ...core.errors import InputError
from ...corpus.trees import Sentences
from ...dp.sparse.semirings import MaxPlus
from ...dp.sparse.sweep import SparseChart, Sweep, best_scores
from ...engine.chart import Decoded
from ...engine.constraints import Brackets
from ...engine.weights import UNIFORM_COST
from ...grammar.hierarchy import rules_of, sentence_axioms
from ...grammar.lexicon import Axioms
from ...grammar.pcfg import Grammar
from ..priority import Priority
from .agenda import AgendaSearch
from .beam import Beam
from .fragments import fragment_bonus, join_fragments
from .kbest import KBest


class Cky:
    """Fills the chart from short spans to long, and reads off the best derivation.

    Args:
        beam: how many items a span keeps, ranked by inside score plus the symbol's log prior.
            None keeps all, which is exact: the chart is float32, so derivations closer than about
            1e-5 nats tie, but the log probability reported is summed in float64.
    """

    def __init__(self, grammar: Grammar, beam: float | None = None) -> None:
        if beam is not None and not (beam >= 1 and beam % 1 == 0):
            raise InputError(f"beam is {beam!r}, but must be a whole number of items, 1 or more")
        self.grammar, self._bonus = grammar, fragment_bonus(grammar)
        self._beam = None if beam is None else Beam(grammar, int(beam))
        if beam is None:
            self._sweep = Sweep(rules_of(grammar), MaxPlus(), np.float32)

    def decode(self, sentences: Sentences, tags: Sentences | None = None) -> list[Decoded]:
        return self.decode_axioms(sentence_axioms(self.grammar, sentences, tags))

    def decode_axioms(self, sentences: list[Axioms]) -> list[Decoded]:
        if self._beam is not None:
            return self._beam.decode(sentences)
        decoded: dict[int, Decoded] = {}
        for group in self._sweep.groups([len(axioms.unigram) for axioms in sentences]):
            own = [sentences[index] for index in group]
            chart = SparseChart(self._sweep, own, [*map(best_scores, own)])
            decoded |= {
                index: self._read(chart, lane, own[lane]) for lane, index in enumerate(group)
            }
        return [decoded[index] for index in range(len(sentences))]

    def _read(self, chart: SparseChart, lane: int, axioms: Axioms) -> Decoded:
        items = int(chart.found[lane])
        if chart.root(lane) > -np.inf:
            best = chart.derivation(lane, self.grammar.start, 0, chart.lengths[lane])
            return Decoded(best.nodes, best.logprob, items, items)
        scores, symbols = chart.best_by_span(lane, self._bonus)

        def nodes_of(start: int, end: int) -> np.ndarray:
            return chart.derivation(lane, symbols[start, end], start, end).nodes

        return Decoded(
            join_fragments(self.grammar, axioms, scores, nodes_of), -np.inf, items, items
        )


class ExactCky(Cky):
    """With no beam, it can also give more trees, and obey brackets."""

    def decode_kbest(
        self, sentences: Sentences, tags: Sentences | None, k: int
    ) -> list[list[Decoded]]:
        self._kbest.require_charts(sentences, k)
        axioms = sentence_axioms(self.grammar, sentences, tags)
        pairs = zip(axioms, self.decode_axioms(axioms), strict=True)
        return [self._kbest.by_grammar(words, best, k) for words, best in pairs]

    def decode_constrained(
        self, sentences: Sentences, tags: Sentences | None, brackets: Brackets
    ) -> list[Decoded]:
        """The sweep would fill the spans that are ruled out too, and an exact agenda does not."""
        return self._uniform_cost.decode_constrained(sentences, tags, brackets)

    @cached_property
    def _kbest(self) -> KBest:
        return KBest(self.grammar)

    @cached_property
    def _uniform_cost(self) -> AgendaSearch:
        return AgendaSearch(self.grammar, Priority(UNIFORM_COST))
