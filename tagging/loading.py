"""Opening a saved tagger of any kind."""

from ..core.saving import Saved, StrPath, load
from .crf.tagger import CRFTagger
from .hmm.tagger import HMMTagger
from .tagger import Tagger


def _neural(saved: Saved) -> Tagger:
    from .neural.bilstm_crf import BiLSTMCRFTagger  # imports torch, which the others do without

    return BiLSTMCRFTagger._from_saved(saved)


def load_tagger(path: StrPath) -> Tagger:
    """Open what a tagger's `save` wrote."""
    return load(
        path,
        {
            "hmm-tagger": HMMTagger._from_saved,
            "crf-tagger": CRFTagger._from_saved,
            "bilstm-crf-tagger": _neural,
        },
    )
