"""Taggers with a speed/accuracy dial. PyTorch is imported only for the BiLSTM-CRF."""

from typing import TYPE_CHECKING, Any

from .crf.tagger import CRFTagger
from .hmm.tagger import HMMTagger
from .loading import load_tagger
from .scoring import TaggingScores, entity_spans, evaluate_tagger
from .tagger import Tagger

if TYPE_CHECKING:
    from .neural.bilstm_crf import BiLSTMCRFTagger

__all__ = [
    "BiLSTMCRFTagger",
    "CRFTagger",
    "HMMTagger",
    "Tagger",
    "TaggingScores",
    "entity_spans",
    "evaluate_tagger",
    "load_tagger",
]


def __getattr__(name: str) -> Any:
    if name != "BiLSTMCRFTagger":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .neural.bilstm_crf import BiLSTMCRFTagger

    return BiLSTMCRFTagger
