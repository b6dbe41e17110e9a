"""Batched, differentiable dynamic programs. PyTorch is imported when one is first asked for."""

from typing import TYPE_CHECKING

from ..core.exports import on_first_use

if TYPE_CHECKING:
    from .automaton.tag_automaton import TagAutomaton
    from .chain.constraints import allowed_transitions
    from .chain.crf import CRF
    from .chain.linear import LinearChain
    from .chain.semi_markov import SemiMarkovChain
    from .pcfg.dense import DensePCFG
    from .pcfg.sparse import SparsePCFG
    from .randomized.chains import RandomizedChain, RandomizedSemiMarkovChain
    from .randomized.proposals import StateSampler
    from .randomized.trees import RandomizedPCFG, RandomizedSpanTree
    from .span_tree.tree import SpanTree

_HOMES = {
    "CRF": "chain.crf",
    "DensePCFG": "pcfg.dense",
    "LinearChain": "chain.linear",
    "RandomizedChain": "randomized.chains",
    "RandomizedPCFG": "randomized.trees",
    "RandomizedSemiMarkovChain": "randomized.chains",
    "RandomizedSpanTree": "randomized.trees",
    "SemiMarkovChain": "chain.semi_markov",
    "SpanTree": "span_tree.tree",
    "SparsePCFG": "pcfg.sparse",
    "StateSampler": "randomized.proposals",
    "TagAutomaton": "automaton.tag_automaton",
    "allowed_transitions": "chain.constraints",
}

__all__ = [
    "CRF",
    "DensePCFG",
    "LinearChain",
    "RandomizedChain",
    "RandomizedPCFG",
    "RandomizedSemiMarkovChain",
    "RandomizedSpanTree",
    "SemiMarkovChain",
    "SpanTree",
    "SparsePCFG",
    "StateSampler",
    "TagAutomaton",
    "allowed_transitions",
]

__getattr__, __dir__ = on_first_use(__name__, _HOMES)
