"""Word vectors from a Hugging Face encoder."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ....core.errors import InputError
from ....corpus.trees import Sentences

_MOST_PIECES = 12  # of one word; the middle of a longer one is left out
_LONGEST_WINDOW = 512
_CPU_BATCH_PIECES = 768
_MEMORY_BYTES = 2**31
_BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}


def _transformers() -> Any:
    try:
        import transformers
    except ImportError as error:
        remedy = "pip install 'parsegym[pretrained]'"
        raise InputError(f"a pretrained encoder needs transformers: {remedy}") from error
    return transformers


def _as_written(word: str) -> str:
    for escape, bracket in _BRACKETS.items():
        word = word.replace(escape, bracket)
    return '"' if word in ("``", "''") else word


def windows(pieces: int, size: int) -> Iterator[tuple[slice, slice]]:
    """Half-overlapping windows, each with its own part: the pieces that are most central in it."""
    starts = [*range(0, pieces - size, max(1, size // 2)), max(0, pieces - size)]
    cuts = [0, *((a + b + size) // 2 for a, b in pairwise(starts)), pieces]
    for index, start in enumerate(starts):
        yield slice(start, start + size), slice(cuts[index] - start, cuts[index + 1] - start)


class TransformerEncoder(nn.Module):
    """Gives each word the mean of its first and last sub-word's vectors, at three depths.

    `fields` holds the configuration and the tokenizer, so a saved model needs no download.
    """

    def __init__(self, model: Any, fields: dict[str, Any]) -> None:
        from tokenizers import Tokenizer

        super().__init__()
        self.fields = fields
        self.model = model.get_encoder() if model.config.is_encoder_decoder else model
        self.model.float().requires_grad_(fields["tuned"])
        self.features = len(fields["depths"]) * model.config.hidden_size
        self._tokenizer = Tokenizer.from_str(fields["tokenizer"])
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        probe = self._tokenizer.encode("a")
        inner = np.flatnonzero(np.array(probe.special_tokens_mask) == 0)
        self._opening, self._closing = probe.ids[: inner[0]], probe.ids[inner[-1] + 1 :]
        self._memory: dict[tuple[str, ...], Tensor] | None = None
        self._room = 0

    @classmethod
    def fetch(cls, name: str | PathLike[str], tuned: bool) -> "TransformerEncoder":
        transformers = _transformers()
        try:
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            model = transformers.AutoModel.from_pretrained(name, trust_remote_code=False)
            pieces = tokenizer.backend_tokenizer.to_str()
        except (OSError, ValueError, AttributeError) as error:
            cause = str(error).splitlines()[0]
            raise InputError(
                f"cannot load this as a Hugging Face encoder: {cause}", name
            ) from error
        config = json.loads(model.config.to_json_string(use_diff=False))
        config.pop("_name_or_path", None)
        layers = model.config.num_hidden_layers
        # RoBERTa and its kin spend two positions on padding.
        positions = config.get("max_position_embeddings", _LONGEST_WINDOW) - 2
        fields = {
            "name": Path(name).resolve().name if Path(name).is_dir() else str(name),
            "config": config,
            "tokenizer": pieces,
            "unknown": tokenizer.unk_token_id or 0,
            "window": min(positions, tokenizer.model_max_length, _LONGEST_WINDOW),
            "depths": sorted({-(-layers * third // 3) for third in (1, 2, 3)}),
            "tuned": tuned,
        }
        return cls(model, fields)

    @classmethod
    def blank(cls, fields: dict[str, Any]) -> "TransformerEncoder":
        """The encoder that `fields` describes, for saved weights to be loaded into."""
        transformers = _transformers()
        config = transformers.AutoConfig.for_model(**fields["config"])
        return cls(transformers.AutoModel.from_config(config, trust_remote_code=False), fields)

    def train(self, mode: bool = True) -> "TransformerEncoder":
        return super().train(mode and self.fields["tuned"])

    @contextmanager
    def remembering(self) -> Iterator[None]:
        """Within this block a frozen encoder reads a sentence only once, while 2 GB last."""
        self._memory, self._room = None if self.fields["tuned"] else {}, _MEMORY_BYTES
        try:
            yield
        finally:
            self._memory = None

    def forward(self, sentences: Sentences) -> Tensor:
        """(words, features), with sentences following one another."""
        if self._memory is None:
            return torch.cat(self._encode(sentences))
        keys = [tuple(words) for words in sentences]
        new = [key for key in dict.fromkeys(keys) if key not in self._memory]
        found = {key: v.half() for key, v in zip(new, self._encode(new), strict=True)}
        if self._room > 0:
            self._memory |= found
            self._room -= sum(vectors.nbytes for vectors in found.values())
        return torch.cat(
            [found[key] if key in found else self._memory[key] for key in keys]
        ).float()

    def split(self, words: Sequence[str]) -> list[list[int]]:
        """Each word's sub-words, of which there is at least one."""
        texts = [" " + _as_written(word) for word in words]  # byte-level tokenizers mark the space
        half = _MOST_PIECES // 2
        encoded = (self._tokenizer.encode(text, add_special_tokens=False).ids for text in texts)
        return [ids[:half] + ids[half:][-half:] or [self.fields["unknown"]] for ids in encoded]

    def _encode(self, sentences: Sentences) -> list[Tensor]:
        distinct = list({word for words in sentences for word in words})
        pieces_of = dict(zip(distinct, self.split(distinct), strict=True))
        size = self.fields["window"] - len(self._opening) - len(self._closing)
        rows, parts = [], []
        for index, words in enumerate(sentences):
            pieces = [piece for word in words for piece in pieces_of[word]]
            for window, own in windows(len(pieces), size):
                rows.append(self._opening + pieces[window] + self._closing)
                parts.append((index, own))
        kept: list[list[Tensor]] = [[] for _ in sentences]
        for (index, own), states in zip(parts, self._read(rows), strict=True):
            kept[index].append(states[len(self._opening) :][own])
        vectors = []
        for words, runs in zip(sentences, kept, strict=True):
            counts, states = np.array([len(pieces_of[word]) for word in words]), torch.cat(runs)
            vectors.append((states[counts.cumsum() - counts] + states[counts.cumsum() - 1]) / 2)
        return vectors

    def _read(self, rows: list[list[int]]) -> list[Tensor]:
        """Each row's (padded pieces, features). Rows of like length go together, to pad little."""
        device = self.model.device
        room = _CPU_BATCH_PIECES * (1 if device.type == "cpu" else 16)
        waiting = sorted(range(len(rows)), key=lambda row: -len(rows[row]))
        states: dict[int, Tensor] = {}
        while waiting:
            longest = len(rows[waiting[0]])
            batch = [k for k in waiting[: room // longest + 1] if len(rows[k]) >= 0.8 * longest]
            del waiting[: len(batch)]
            ids = [rows[k] + [0] * (longest - len(rows[k])) for k in batch]
            mask = [[place < len(rows[k]) for place in range(longest)] for k in batch]
            layers = self.model(
                input_ids=torch.tensor(ids, device=device),
                attention_mask=torch.tensor(mask, device=device).long(),
                output_hidden_states=True,
            ).hidden_states
            chosen = torch.stack([layers[depth] for depth in self.fields["depths"]], 2)
            scaled = functional.layer_norm(chosen, chosen.shape[-1:]).flatten(2)
            states.update(zip(batch, scaled, strict=True))
        return [states[row] for row in range(len(rows))]
