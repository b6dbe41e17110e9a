"""Neural span scores for a priority. PyTorch is imported only by what needs it."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ....core.errors import InputError
from ....core.saving import Saved, require
from ....corpus.trees import Sentences
from ....engine.spans import SpanTables
from .compiled import CompiledNetwork
from .quantized import QuantizedNetwork
from .storage import SCALE, is_quantized, quantize_embedding, quantize_network
from .words import TEMPLATES, FeatureVocabulary

if TYPE_CHECKING:
    from torch import nn

    from .torch_scorer import TorchScorer


def _as_float32(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Undo the storage of `NeuralScorer.rounded` and `quantized`."""
    weights = {}
    for name, array in arrays.items():
        if not name.endswith(SCALE):
            scale = arrays.get(name + SCALE)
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
        vocabulary: FeatureVocabulary | None = None,
    ) -> None:
        """`vocabulary` may be another scorer's, if the fields list the same one."""
        self._fields = fields
        self._arrays: dict[str, np.ndarray] | None = arrays  # None once the learner has moved on
        self._learner, self._is_on_device = learner, False
        self._compiled: CompiledNetwork | QuantizedNetwork | None = None
        self._vocabulary = vocabulary
        if vocabulary is None and "vocabulary" in fields and "pretrained" not in fields:
            require(len(fields["vocabulary"]) == TEMPLATES, "the vocabulary is incomplete")
            self._vocabulary = FeatureVocabulary(fields["vocabulary"])

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_compiled": None}

    @classmethod
    def from_saved(
        cls,
        saved: Saved,
        encoder: "nn.Module | None" = None,
        vocabulary: FeatureVocabulary | None = None,
    ) -> "NeuralScorer":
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
        scorer = cls(saved.fields, saved.arrays, None, vocabulary)
        if scorer._vocabulary is None:
            scorer._learning(encoder)
        else:
            scorer._compile(scorer._vocabulary)
        return scorer

    @property
    def labels(self) -> list[str]:
        """The grammar labels that the tables' columns stand for."""
        return self._fields["labels"]

    @property
    def vocabulary(self) -> FeatureVocabulary | None:
        """None unless the built-in encoder is the only one."""
        return self._vocabulary

    @property
    def multiply_adds(self) -> int:
        """About how many a word takes: one for each weight outside the tables of embeddings."""
        return sum(array.size for name, array in self._stored().items() if "embedding" not in name)

    def tables(self, sentences: Sentences) -> SpanTables:
        if self._vocabulary is None or self._is_on_device:
            return self._learning().tables(sentences)
        return self._compile(self._vocabulary).tables(sentences)

    def update(self, sentences: Sentences, spans: np.ndarray, gradient: np.ndarray) -> None:
        if np.any(gradient):
            self._learning().update(sentences, spans, gradient)
            self._arrays = self._compiled = None

    def snapshot(self) -> "NeuralScorer":
        learner = None if self._learner is None else self._learner.copy()
        return NeuralScorer(self._fields, self._stored(), learner, self._vocabulary)

    def to(self, device: str) -> "NeuralScorer":
        """A copy that scores on a PyTorch device."""
        learner = self._learning().copy().to(device)
        scorer = NeuralScorer(self._fields, self._stored(), learner, self._vocabulary)
        scorer._is_on_device = not device.startswith("cpu")
        return scorer

    def to_saved(self) -> Saved:
        return Saved(self.kind, dict(self._fields), dict(self._stored()))

    def rounded(self) -> "NeuralScorer":
        """A copy that saves in a third of the space: 8-bit embeddings, and 16 bits for the rest."""
        weights = _as_float32(self._stored())
        arrays = {name: array.astype(np.float16) for name, array in weights.items()}
        return NeuralScorer(self._fields, arrays | quantize_embedding(weights))

    def quantized(self) -> "NeuralScorer":
        """A copy that is stored and multiplies in 8 bits, until it next learns.

        It takes a quarter of the space and about a third of the time. Any other encoder than the
        built-in one is left as it is.
        """
        if self._vocabulary is None or is_quantized(self._stored()):
            return self.snapshot()
        arrays = quantize_network(_as_float32(self._stored()))
        return NeuralScorer(self._fields, arrays, None, self._vocabulary)

    def _stored(self) -> dict[str, np.ndarray]:
        if self._arrays is None:
            self._arrays = self._learning().weights()
        return self._arrays

    def _compile(self, vocabulary: FeatureVocabulary) -> CompiledNetwork | QuantizedNetwork:
        if self._compiled is None:
            arrays, sizes = self._stored(), (self._fields["phrases"], len(self.labels))
            if is_quantized(arrays):
                self._compiled = QuantizedNetwork(vocabulary, arrays, *sizes)
            else:
                self._compiled = CompiledNetwork(vocabulary, _as_float32(arrays), *sizes)
        return self._compiled

    def _learning(self, module: "nn.Module | None" = None) -> "TorchScorer":
        if self._learner is None:
            from .torch_scorer import TorchScorer

            self._learner = TorchScorer.restore(self._fields, _as_float32(self._stored()), module)
        return self._learner
