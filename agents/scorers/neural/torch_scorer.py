"""The PyTorch side of a `NeuralScorer`: making its network, restoring it, and stepping it."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from itertools import chain
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import nn

from ....core.errors import InputError
from ....core.saving import require
from ....corpus.trees import Sentences
from ....engine.spans import SpanTables
from ....grammar import Grammar
from ....nn.devices import usable_device
from ....nn.loop import seeded
from .compiled import check_shapes
from .encoder import LstmEncoder
from .examples import IndexedSentences, Targets
from .network import BoundaryNetwork, DenseNetwork, Network, around_module
from .optimizers import sparse_tables
from .words import TEMPLATES, FeatureVocabulary

if TYPE_CHECKING:
    from .settings import Encoder, ScorerSettings

Fields = dict[str, Any]
Weights = dict[str, np.ndarray]

_UPDATE_RATE = 5e-6  # any faster, and it overfits the few sentences that it practises on


def _built_in(fields: Fields, weights: Weights, pretrained: nn.Module | None) -> BoundaryNetwork:
    """A network of the shape that `weights` have, not yet holding them."""
    require(len(fields["vocabulary"]) == TEMPLATES, "the vocabulary is incomplete")
    vocabulary = FeatureVocabulary(fields["vocabulary"])
    phrases, labels = fields["phrases"], len(fields["labels"])
    layers = check_shapes(weights, vocabulary.size, phrases, labels)
    _, features, span_hidden = weights["sides"].shape
    embedding = weights["encoder.embedding"].shape[1]
    encoder = LstmEncoder(vocabulary, embedding, features // 2, layers, pretrained)
    return BoundaryNetwork(encoder, features, span_hidden, phrases, labels)


def _load(network: Network, weights: Weights, strict: bool) -> None:
    try:
        network.load_state_dict({name: torch.tensor(w) for name, w in weights.items()}, strict)
    except RuntimeError as error:
        cause = " ".join(str(error).split())
        raise InputError(f"the saved weights do not fit the encoder: {cause}") from error


class TorchScorer:
    """A network, with the fields that say how to make it again."""

    def __init__(self, network: Network, fields: Fields) -> None:
        self.network = network.eval()
        self.fields = fields
        self._optimizers: list[torch.optim.Optimizer] = []

    @classmethod
    def create(
        cls,
        grammar: Grammar,
        sentences: IndexedSentences,
        targets: Targets,
        encoder: "Encoder",
        settings: "ScorerSettings",
        device: str,
        start: tuple[Fields, Weights] | None = None,
        vocabulary: FeatureVocabulary | None = None,
    ) -> "TorchScorer":
        place = usable_device(device)
        fields: Fields = {"labels": grammar.labels, "phrases": grammar.phrase_count}
        sizes = settings.span_hidden, grammar.phrase_count, len(grammar.labels)
        pretrained = None
        if isinstance(encoder, str | PathLike):
            from .pretrained import TransformerEncoder

            pretrained = TransformerEncoder.fetch(encoder, settings.tune_pretrained)
            fields["pretrained"] = pretrained.fields
        elif encoder is not None and (start or not isinstance(encoder, nn.Module)):
            raise ValueError(
                "encoder must be a name, a folder or, with no start, a torch.nn.Module."
            )

        network: Network
        if isinstance(encoder, nn.Module):
            fields["module"] = type(encoder).__name__
            network = around_module(encoder.to(place), sentences[:3], *sizes)
        elif start:
            fields["vocabulary"] = start[0]["vocabulary"]
            network = _built_in(*start, pretrained)
            _load(network, start[1], strict=False)
        else:
            vocabulary = vocabulary or FeatureVocabulary.of(chain.from_iterable(sentences))
            fields["vocabulary"] = vocabulary.values
            shape = settings.embedding, settings.hidden, settings.layers
            lstm = LstmEncoder(vocabulary, *shape, pretrained)
            network = BoundaryNetwork(lstm, 2 * settings.hidden, *sizes)
        if isinstance(network, BoundaryNetwork) and not start:
            network.start_from_counts(sentences.lengths, targets)
        return cls(network.to(place), fields)

    @classmethod
    def restore(cls, fields: Fields, weights: Weights, module: nn.Module | None) -> "TorchScorer":
        phrases, labels = fields["phrases"], len(fields["labels"])
        network: Network
        with seeded(0):  # the first weights are thrown away, and must not use up the caller's draws
            if module is None:
                from .pretrained import TransformerEncoder

                described = fields.get("pretrained")
                network = _built_in(
                    fields, weights, described and TransformerEncoder.blank(described)
                )
            elif "sides" in weights:
                _, features, hidden = weights["sides"].shape
                network = BoundaryNetwork(module.cpu(), features, hidden, phrases, labels)
            else:
                network = DenseNetwork(module.cpu(), phrases)
        _load(network, weights, strict=True)
        return cls(network, fields)

    def copy(self) -> "TorchScorer":
        """With no optimizer state, like one that is restored from a file."""
        return TorchScorer(deepcopy(self.network), self.fields)

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters(), torch.zeros(0)).device

    def to(self, device: str) -> "TorchScorer":
        self.network.to(usable_device(device))
        return self

    @contextmanager
    def fitting(self, sentences: Sentences, settings: "ScorerSettings") -> Iterator[Network]:
        """The network, made ready for many passes over text like these sentences."""
        encoder = self.network.encoder
        if not isinstance(encoder, LstmEncoder):
            yield self.network
            return
        encoder.regularize(sentences, settings)
        encoder.sparse = self.device.type == "cpu"  # finding the used rows would stall a GPU
        with encoder.pretrained.remembering() if encoder.pretrained else nullcontext():
            yield self.network
        encoder.sparse = True

    @torch.no_grad()
    def tables(self, sentences: Sentences) -> SpanTables:
        return self.network.tables(sentences)

    def weights(self) -> Weights:
        state = self.network.state_dict()
        return {name: tensor.cpu().numpy().copy() for name, tensor in state.items()}

    def update(self, sentences: Sentences, spans: np.ndarray, gradient: np.ndarray) -> None:
        if not self._optimizers:
            tables = sparse_tables(self.network)
            dense = [w for w in self.network.parameters() if w not in set(tables)]
            self._optimizers = [torch.optim.Adam(dense, _UPDATE_RATE, maximize=True)]
            if tables:
                self._optimizers.append(torch.optim.SparseAdam(tables, _UPDATE_RATE, maximize=True))
        scores = self.network.scores(sentences, spans)
        scores.backward(torch.tensor(gradient).to(scores))
        for optimizer in self._optimizers:
            optimizer.step()
        self.network.zero_grad()
