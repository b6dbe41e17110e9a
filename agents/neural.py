"""Neural span scores for a priority. PyTorch is imported only by what needs it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any, Union

import numpy as np

from ..core.checkpoint import NO_CHECKPOINT, Checkpoint
from ..core.errors import InputError
from ..core.saving import Saved, require
from ..corpus.trees import Treebank, load_treebank, words_of
from ..envs.spans import SpanTables
from ..grammar import Grammar
from .encoder_compiled import CompiledNetwork
from .encoder_matmul import LANES
from .encoder_words import TEMPLATES, Vocabulary
from .search import Sentences

if TYPE_CHECKING:
    from torch import nn

    from .neural_learner import Learner

Encoder = Union[str, PathLike[str], "nn.Module", None]
_SCALE = ".scale"


@dataclass(frozen=True)
class NeuralSettings:
    """The network's sizes and how it is fitted. The first four shape the built-in encoder."""

    embedding: int = 128
    hidden: int = 128  # in each direction
    layers: int = 3
    dropout: float = 0.2
    span_hidden: int = 192
    pace: float = 1.0  # scales every learning rate
    tune_pretrained: bool | None = None  # by default, tuned on a GPU and frozen on a CPU

    def __post_init__(self) -> None:
        for name in ("embedding", "hidden", "span_hidden"):
            size = getattr(self, name)
            if size < 1 or size % LANES:
                raise ValueError(f"{name} is {size}; it must be a positive multiple of {LANES}.")
        if self.layers < 1 or not 0 <= self.dropout <= 0.9 or not 0 < self.pace < np.inf:
            raise ValueError(f"Need layers ≥ 1, 0 ≤ dropout ≤ 0.9 and pace > 0, but got {self}.")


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
        learner: "Learner | None" = None,
    ) -> None:
        self._fields = fields
        self._arrays: dict[str, np.ndarray] | None = arrays  # None once the learner has moved on
        self._learner = learner
        self._compiled: CompiledNetwork | None = None
        self._vocabulary = None
        if "vocabulary" in fields and "pretrained" not in fields:
            require(len(fields["vocabulary"]) == TEMPLATES, "the vocabulary is incomplete")
            self._vocabulary = Vocabulary(fields["vocabulary"])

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

    def reinforce(self, sentences: Sentences, spans: np.ndarray, gradient: np.ndarray) -> None:
        if np.any(gradient):
            self._learning().reinforce(sentences, spans, gradient)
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

    def _compile(self, vocabulary: Vocabulary) -> CompiledNetwork:
        if self._compiled is None:
            weights, phrases = _as_float32(self._stored()), self._fields["phrases"]
            self._compiled = CompiledNetwork(vocabulary, weights, phrases, len(self.labels))
        return self._compiled

    def _learning(self, module: "nn.Module | None" = None) -> "Learner":
        if self._learner is None:
            from .neural_learner import Learner

            self._learner = Learner.restore(self._fields, _as_float32(self._stored()), module)
        return self._learner


def fit_neural(
    trees: Treebank,
    grammar: Grammar,
    *,
    encoder: Encoder = None,
    device: str = "cpu",
    seed: int = 0,
    epochs: int = 12,
    progress: Callable[[int, int], None] | None = None,
    settings: NeuralSettings | None = None,
    start: NeuralScorer | None = None,
    chances: Sequence[float] | None = None,
    after_epoch: Callable[[NeuralScorer, float], None] | None = None,
    checkpoint: Checkpoint = NO_CHECKPOINT,
) -> NeuralScorer:
    """Fit a network to say which labelled spans are in the binarized gold trees.

    Args:
        encoder: None for the built-in one; the name or folder of a Hugging Face encoder, whose
            vectors the built-in one then reads too; or a `torch.nn.Module`, trained in place. That
            takes a list of word lists, the longest of n words, and returns either boundary
            vectors, (batch, n + 1, features), or span scores, (batch, n, n + 1, labels).
        progress: called with the steps done and the steps in all.
        start: a scorer with the built-in encoder and the same labels, to go on from.
        chances: each tree's chance of being in an epoch, to weigh treebanks against each other.
        after_epoch: called with the scorer so far and the epoch's mean loss a word.
    """
    from .neural_learner import Learner
    from .neural_training import fit, seeded

    if epochs < 0:
        raise ValueError(f"epochs is {epochs}; it cannot be negative.")
    if start is not None and (start.labels != grammar.labels or start._vocabulary is None):
        raise ValueError("start needs the built-in encoder alone, and the grammar's labels.")
    settings = settings or NeuralSettings()
    trees = load_treebank(trees)
    if chances is not None and len(chances) != len(trees):
        raise ValueError(f"There are {len(chances)} chances for {len(trees)} trees.")
    sentences = [words_of(tree) for tree in trees]
    gold = [grammar.labelled_spans(tree) for tree in trees]
    shares = np.ones(len(trees)) if chances is None else np.array(chances, np.float64)
    origin = {"trees": len(trees), "epochs": epochs, "seed": seed, **vars(settings)}
    with seeded(seed):
        begun = None if start is None else (start._fields, _as_float32(start._stored()))
        learner = Learner.create(grammar, sentences, gold, encoder, settings, device, begun)
        fields = learner.fields | {"origin": origin | {"start": begun and begun[0]["origin"]}}
        with learner.fitting(sentences, settings.dropout) as network:
            for loss in fit(
                network, sentences, gold, shares, epochs, seed, settings.pace, progress, checkpoint
            ):
                if after_epoch:
                    after_epoch(NeuralScorer(fields, learner.weights(), learner), loss)
    return NeuralScorer(fields, learner.weights(), learner)
