"""The built-in network's forward pass without PyTorch, which starts sooner and runs faster."""

from collections.abc import Collection, Mapping

import numpy as np

from ....core.kernels import vector_kernel
from ....core.saving import require
from ....core.simd.matmul import LANES, affine, multiply_add, pack, padded
from ....corpus.trees import Sentences
from ....engine.spans import SpanTables
from .lstm import GATES, Layer, Packing
from .words import FeatureVocabulary


@vector_kernel
def _embed(table: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    for word in range(len(rows)):
        total = out[word]
        for row in rows[word]:
            vector = table[row]
            for k in range(len(total)):
                total[k] += vector[k]


def check_shapes(
    weights: Mapping[str, np.ndarray],
    rows: int,
    phrases: int,
    labels: int,
    integers: Collection[str] = (),
) -> int:
    """Refuse weights that would lead compiled code out of bounds. Returns the number of layers."""
    features = weights["encoder.embedding"].shape[-1]
    hidden, spans = weights["encoder.layers.0.bias"].shape[-1], len(weights["output"])
    layers = sum(name.endswith(".recurrent") for name in weights)
    whole = all(size > 0 and size % LANES == 0 for size in (features, hidden, spans))
    require(whole and layers > 0, f"a layer's size is not a multiple of {LANES}")
    shapes = {
        "encoder.embedding": (rows, features),
        "sides": (2, 2 * hidden, spans),
        "sides_bias": (spans,),
        "output": (spans, phrases),
        "width": (len(weights["width"]), phrases),
        "tagger": (2, 2 * hidden, labels - phrases),
        "tagger_bias": (labels - phrases,),
    }
    for depth in range(layers):
        layer = f"encoder.layers.{depth}"
        shapes[f"{layer}.inputs"] = (2, GATES, 2 * hidden if depth else features, hidden)
        shapes[f"{layer}.recurrent"] = (2, GATES, hidden, hidden)
        shapes[f"{layer}.bias"] = (2, GATES, hidden)
    for name, shape in shapes.items():
        array = weights[name]
        require(array.shape == shape and array.size > 0, f"{name} must have shape {shape}")
        if name in integers:
            require(array.dtype == np.int8, f"{name} must be 8-bit integers")
        else:
            is_finite = array.dtype == np.float32 and np.isfinite(array).all()
            require(is_finite, f"{name} must be finite floats")
    return layers


class CompiledNetwork:
    """Computes what `BoundaryNetwork` over `LstmEncoder` does, from the same float32 weights."""

    def __init__(
        self,
        vocabulary: FeatureVocabulary,
        weights: Mapping[str, np.ndarray],
        phrases: int,
        labels: int,
    ) -> None:
        depths = range(check_shapes(weights, vocabulary.size, phrases, labels))
        self._vocabulary, self._phrases, self._tags = vocabulary, phrases, labels - phrases
        self._embedding, self._output = weights["encoder.embedding"], weights["output"]
        self._layers = [
            Layer.of(*(weights[f"encoder.layers.{d}.{n}"] for n in ("inputs", "recurrent", "bias")))
            for d in depths
        ]
        self._width = np.pad(weights["width"], ((0, 0), (0, self._tags)))
        self._left = pack(weights["sides"][0]), weights["sides_bias"]
        self._right = pack(weights["sides"][1]), np.zeros_like(weights["sides_bias"])
        bias = np.pad(weights["tagger_bias"], (0, padded(self._tags) - self._tags))
        self._tag_start = pack(weights["tagger"][0]), bias
        self._tag_end = pack(weights["tagger"][1])

    def tables(self, sentences: Sentences) -> SpanTables:
        packing = Packing.of(np.array([len(words) for words in sentences], np.int64))
        rows, which = self._vocabulary.encode(sentences)
        x = np.zeros((len(rows), self._embedding.shape[1]), np.float32)
        _embed(self._embedding, rows, x)
        first, *rest = self._layers
        # The first layer's input depends on the word alone, so repeated words share it.
        x, _ = first.run(first.project(x)[which[packing.words]], packing.steps)
        for layer in rest:
            x += layer.run(layer.project(x), packing.steps)[0]

        hidden, starts = x.shape[1] // 2, packing.starts[packing.words]
        vectors = np.zeros((packing.boundaries, 2 * hidden), np.float32)
        vectors[starts + 1, :hidden], vectors[starts, hidden:] = x[:, :hidden], x[:, hidden:]
        tags = affine(vectors, *self._tag_start)
        multiply_add(vectors, (1, 0), self._tag_end, tags, (0, 0), tags[1:].shape)
        begin = np.zeros((packing.boundaries, self._width.shape[1]), np.float32)
        begin[:, self._phrases :] = tags[:, : self._tags]
        left, right = affine(vectors, *self._left), affine(vectors, *self._right)
        return SpanTables(begin, width=self._width, left=left, right=right, output=self._output)
