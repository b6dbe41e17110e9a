"""Tuning the upper layers of the teacher's RoBERTa on a CPU, in bfloat16 where it has that.

Only attention sees padding, and the frozen layers read a sentence once.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from parsegym.agents.scorers.neural.encoder import LstmEncoder
from parsegym.agents.scorers.neural.examples import IndexedSentences
from parsegym.agents.scorers.neural.pretrained import TransformerEncoder
from parsegym.nn.devices import has_bfloat16

_ATTENTION_GROUPS = 4


class Rows:
    """Where the sub-words of sentences lie when they follow one another, longest first."""

    def __init__(self, lengths: np.ndarray) -> None:
        groups = [each for each in np.array_split(lengths, _ATTENTION_GROUPS) if len(each)]
        self.sizes = [int(each.sum()) for each in groups]
        self.masks = [torch.from_numpy(np.arange(each[0]) < each[:, None]) for each in groups]
        self.places = [mask.flatten().nonzero()[:, 0] for mask in self.masks]

    def attend(self, projected: Tensor, heads: int) -> Tensor:
        results = []
        for rows, mask, at in zip(
            projected.split(self.sizes), self.masks, self.places, strict=True
        ):
            padded = rows.new_zeros(mask.numel(), rows.shape[1]).index_copy_(0, at, rows)
            query, key, value = padded.view(*mask.shape, 3, heads, -1).permute(2, 0, 3, 1, 4)
            scores = query @ key.mT * query.shape[-1] ** -0.5
            mixed = scores.masked_fill_(~mask[:, None, None], -torch.inf).softmax(-1) @ value
            results.append(mixed.transpose(1, 2).reshape(mask.numel(), -1).index_select(0, at))
        return torch.cat(results)


def run_layer(layer: nn.Module, x: Tensor, rows: Rows) -> Tensor:
    heads, after = layer.attention.self, layer.attention.output
    rounded = x.bfloat16() if torch.is_autocast_enabled("cpu") else x
    projected = torch.cat([part(rounded) for part in (heads.query, heads.key, heads.value)], 1)
    x = after.LayerNorm(x + after.dense(rows.attend(projected, heads.num_attention_heads)))
    return layer.output.LayerNorm(x + layer.output.dense(layer.intermediate(x)))


class UpperLayers(nn.Module):
    """Stands in for the encoder, and gives the same vectors less `centre`."""

    def __init__(self, encoder: TransformerEncoder, frozen: int) -> None:
        super().__init__()
        self._encoder, self._frozen, self._depths = [encoder], frozen, encoder.fields["depths"]
        encoder.model.requires_grad_(False)
        self.layers = encoder.model.encoder.layer[frozen:].requires_grad_(True)
        self.centre = torch.zeros(encoder.features)
        self._memory: dict[bytes, Tensor] = {}

    @torch.no_grad()
    def _lower(self, inputs: list[np.ndarray]) -> Tensor:
        """(sub-words, depths, size): the frozen depths that are read, and the last frozen layer."""
        model = self._encoder[0].model
        if new := [ids for ids in inputs if ids.tobytes() not in self._memory]:
            lengths = np.array([*map(len, new)])
            positions = np.concatenate([np.arange(n) for n in lengths]) + model.config.pad_token_id
            x = model.embeddings(
                torch.from_numpy(np.concatenate(new))[:, None],
                position_ids=torch.from_numpy(positions + 1)[:, None],
            )[:, 0]
            rows, kept = Rows(lengths), []
            for depth, layer in enumerate(islice(model.encoder.layer, self._frozen), 1):
                x = run_layer(layer, x, rows)
                kept += [x.half()] * (depth in self._depths or depth == self._frozen)
            states = torch.from_numpy(np.stack(kept, 1)).split(lengths.tolist())
            self._memory.update(zip(map(np.ndarray.tobytes, new), states, strict=True))
        return torch.from_numpy(np.concatenate([self._memory[ids.tobytes()] for ids in inputs]))

    def forward(self, sentences: IndexedSentences) -> Tensor:
        encoder = self._encoder[0]
        offsets, pieces = encoder._pieces(sentences)
        bounds = offsets[sentences.offsets]
        own = np.split(pieces, bounds[1:-1])
        order = np.argsort(-np.diff(bounds), kind="stable")
        inputs = [np.r_[encoder._opening, own[k], encoder._closing] for k in order]
        lengths, first = np.array([*map(len, inputs)]), np.empty_like(order)
        first[order] = np.cumsum(lengths) - lengths + len(encoder._opening)
        shift = np.repeat(first - bounds[:-1], sentences.lengths)
        ends = torch.from_numpy(np.concatenate([offsets[:-1] + shift, offsets[1:] - 1 + shift]))
        with torch.autocast("cpu", torch.bfloat16, has_bfloat16(torch.device("cpu"))):
            lower, rows = self._lower(inputs).float(), Rows(lengths)
            x, read = lower[:, -1], sum(depth <= self._frozen for depth in self._depths)
            states = [lower[:, k] for k in range(read)]
            for depth, layer in enumerate(self.layers, self._frozen + 1):
                x = run_layer(layer, x, rows)
                states += [x] * (depth in self._depths)
        scaled = [functional.layer_norm(x, x.shape[1:]).index_select(0, ends) for x in states]
        return torch.cat([x.view(2, -1, x.shape[1]).mean(0) for x in scaled], 1) - self.centre


@contextmanager
def tuning(encoder: LstmEncoder, frozen: int, sample: IndexedSentences) -> Iterator[None]:
    """Train on the vectors less their first mean, and then move the mean into a bias.

    The mean is three quarters of a vector's square, so dropout on it would drown the rest.
    """
    real, upper = encoder.pretrained, UpperLayers(encoder.pretrained.eval(), frozen)
    with torch.no_grad():
        vectors = upper(sample)
        error = (vectors - real(sample)).norm() / vectors.norm()
    if error > 0.02:
        raise SystemExit(f"The unpadded layers differ from the encoder's own by {error:.1%}.")
    upper.centre, encoder.pretrained = vectors.mean(0), upper
    yield
    encoder.pretrained, first = real, encoder.layers[0]
    first.bias.data -= upper.centre @ encoder.adapter.data @ first.inputs.data
