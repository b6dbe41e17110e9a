"""Neural span scores for a priority. PyTorch is imported only by what needs it."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ....core.errors import InputError
from ....core.saving import Saved, require
from ....corpus.trees import Sentences
from ....engine.spans import SpanTables
from .compiled import CompiledNetwork
from .words import TEMPLATES, FeatureVocabulary

if TYPE_CHECKING:
    from torch import nn

    from .torch_scorer import TorchScorer
_SCALE = ".scale"


def _as_float32(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Undo `NeuralScorer.rounded`'s storage."""
    weights = {}
    for name, array in arrays.items():
        if not name.endswith(_SCALE):
            scale = arrays.get(name + _SCALE)
            if scale is not None or array.dtype == np.float16:
                array = array.astype(np.float32) * (
                    1 if scale is None else scale.astype(np.float32)
                )
            weights[name] = array
    return weights


class NeuralScorer:
    """A `SpanScorer` that is a network. Make one with `fit_neural` or `from_saved`.

    With the built-in encoder it scores in compiled code, and needs PyTorch only to learn.
    """

    kind = "neural"

    def __init__(
        self,
        fields: dict[str, Any],
        arrays: dict[str, np.ndarray],
        learner: "TorchScorer | None" = None,
    ) -> None:
        self._fields = fields
        self._arrays: dict[str, np.ndarray] | None = arrays  # None once the learner has moved on
        self._learner = learner
        self._compiled: CompiledNetwork | None = None
        self._vocabulary = None
        if "vocabulary" in fields and "pretrained" not in fields:
            require(len(fields["vocabulary"]) == TEMPLATES, "the vocabulary is incomplete")
            self._vocabulary = FeatureVocabulary(fields["vocabulary"])

    @classmethod
    def from_saved(cls, saved: Saved, encoder: "nn.Module | None" = None) -> "NeuralScorer":
        """`encoder` is needed if the model was trained on a module of your own: a file holds
        its weights but not its code. The weights are loaded into it.
        """
        module = saved.fields.get("module")
        if module and encoder is None:
            raise InputError(
                f"was trained with the encoder {module}, whose code it does not hold. "
                f"Load it in Python: Parser.load(path, encoder={module}(...))."
            )
        if encoder is not None and not module:
            raise InputError("holds its own encoder; load it without one")
        scorer = cls(saved.fields, saved.arrays)
        if scorer._vocabulary is None:
            scorer._learning(encoder)
        else:
            scorer._compile(scorer._vocabulary)
        return scorer

    @property
    def labels(self) -> list[str]:
        """The grammar labels that the tables' columns stand for."""
        return self._fields["labels"]

    def tables(self, sentences: Sentences) -> SpanTables:
        if self._vocabulary is None:
            return self._learning().tables(sentences)
        return self._compile(self._vocabulary).tables(sentences)

    def update(self, sentences: Sentences, spans: np.ndarray, gradient: np.ndarray) -> None:
        if np.any(gradient):
            self._learning().update(sentences, spans, gradient)
            self._arrays = self._compiled = None

    def snapshot(self) -> "NeuralScorer":
        learner = None if self._learner is None else self._learner.copy()
        return NeuralScorer(self._fields, self._stored(), learner)

    def to_saved(self) -> Saved:
        return Saved(self.kind, dict(self._fields), dict(self._stored()))

    def rounded(self) -> "NeuralScorer":
        """A copy that saves in a third of the space: 8-bit embeddings, and 16 bits for the rest."""
        weights = _as_float32(self._stored())
        arrays = {name: array.astype(np.float16) for name, array in weights.items()}
        name = "encoder.embedding"
        scale = (np.abs(weights[name]).max(axis=1, keepdims=True) / 127 + 1e-6).astype(np.float16)
        arrays[name] = np.round(weights[name] / scale).clip(-127, 127).astype(np.int8)
        return NeuralScorer(self._fields, arrays | {name + _SCALE: scale})

    def _stored(self) -> dict[str, np.ndarray]:
        if self._arrays is None:
            self._arrays = self._learning().weights()
        return self._arrays

    def _compile(self, vocabulary: FeatureVocabulary) -> CompiledNetwork:
        if self._compiled is None:
            weights, phrases = _as_float32(self._stored()), self._fields["phrases"]
            self._compiled = CompiledNetwork(vocabulary, weights, phrases, len(self.labels))
        return self._compiled

    def _learning(self, module: "nn.Module | None" = None) -> "TorchScorer":
        if self._learner is None:
            from .torch_scorer import TorchScorer

            self._learner = TorchScorer.restore(self._fields, _as_float32(self._stored()), module)
        return self._learner
