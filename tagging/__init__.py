"""Taggers with a speed/accuracy dial. PyTorch is imported only for the neural ones."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .crf.own_features import FeatureCRFTagger
from .crf.tagger import CRFTagger
from .entities import entity_spans
from .hmm.tagger import HMMTagger
from .loading import load_tagger
from .scoring import TaggingScores, evaluate_tagger
from .tagger import Tagger

if TYPE_CHECKING:
    from .induced.tagger import NeuralHMMTagger
    from .neural.bilstm_crf import BiLSTMCRFTagger

_HOMES = {"BiLSTMCRFTagger": "neural.bilstm_crf", "NeuralHMMTagger": "induced.tagger"}

__all__ = [
    "BiLSTMCRFTagger",
    "CRFTagger",
    "FeatureCRFTagger",
    "HMMTagger",
    "NeuralHMMTagger",
    "Tagger",
    "TaggingScores",
    "entity_spans",
    "evaluate_tagger",
    "load_tagger",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
