"""Taggers with a speed/accuracy dial. PyTorch is imported only for the neural ones."""

from typing import TYPE_CHECKING

from ..core.exports import on_first_use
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

__getattr__, __dir__ = on_first_use(__name__, _HOMES)
