"""Opening a saved tagger of any kind."""

from importlib import import_module

from ..core.saving import Saved, StrPath, load
from .tagger import Tagger

# By name, as the neural ones import torch, which the others do without.
_CLASSES = {
    "hmm-tagger": "HMMTagger",
    "crf-tagger": "CRFTagger",
    "feature-crf-tagger": "FeatureCRFTagger",
    "bilstm-crf-tagger": "BiLSTMCRFTagger",
    "neural-hmm-tagger": "NeuralHMMTagger",
}


def _build(saved: Saved) -> Tagger:
    tagger = getattr(import_module(".", __package__), _CLASSES[saved.kind])._from_saved(saved)
    return tagger.with_scheme(saved.fields.get("scheme"))


def load_tagger(path: StrPath) -> Tagger:
    """Open what a tagger's `save` wrote."""
    return load(path, dict.fromkeys(_CLASSES, _build))
