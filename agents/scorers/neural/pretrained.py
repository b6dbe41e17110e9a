"""Word vectors from a Hugging Face encoder."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import chain, pairwise
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from ....core.errors import InputError
from ....corpus.trees import Sentences
from ....grammar.lexicon import gather_runs, offsets_of
from ....nn.devices import has_bfloat16, upload
from .examples import IndexedSentences

_MOST_PIECES = 12  # of one word; the middle of a longer one is left out
_LONGEST_WINDOW = 512
_CPU_BATCH_PIECES, _GPU_BATCH_PIECES = 768, 16384
_MEMORY_BYTES = 2**31
# Not cuDNN's, which builds a plan for each shape, and few batches have the same one.
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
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
        # Tuning the table of sub-words gains nothing, and is a third of the optimizer's work.
        self.model.get_input_embeddings().requires_grad_(False)
        self.may_round = False  # to bfloat16, outside training too
        self.features = len(fields["depths"]) * model.config.hidden_size
        self._tokenizer = Tokenizer.from_str(fields["tokenizer"])
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        probe = self._tokenizer.encode("a")
        inner = np.flatnonzero(np.array(probe.special_tokens_mask) == 0)
        self._opening, self._closing = probe.ids[: inner[0]], probe.ids[inner[-1] + 1 :]
        self._memory: dict[tuple[str, ...], Tensor] | None = None
        self._room = 0
        self._looked_up: tuple[list[str], np.ndarray, np.ndarray] = [], np.zeros(0), np.zeros(0)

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
        # With no tokenizer's files, transformers makes one that knows only the special tokens.
        if not tokenizer.get_vocab().keys() - set(tokenizer.all_special_tokens):
            raise InputError("has no tokenizer; save one there with save_pretrained", name)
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
            return self._encode(sentences)
        keys = [tuple(words) for words in sentences]
        new = [key for key in dict.fromkeys(keys) if key not in self._memory]
        vectors = self._encode(new).half().split([*map(len, new)]) if new else ()
        found = dict(zip(new, vectors, strict=True))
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
        encoded = (e.ids for e in self._tokenizer.encode_batch(texts, add_special_tokens=False))
        return [ids[:half] + ids[half:][-half:] or [self.fields["unknown"]] for ids in encoded]

    def _pieces(self, sentences: IndexedSentences) -> tuple[np.ndarray, np.ndarray]:
        """Where each word's sub-words begin, and all of them."""
        if sentences.types is not self._looked_up[0]:
            split = self.split(sentences.types)
            offsets = offsets_of(np.fromiter(map(len, split), np.int64))
            self._looked_up = sentences.types, offsets, np.fromiter(chain(*split), np.int64)
        offsets, places = gather_runs(self._looked_up[1], sentences.ids)
        return offsets, self._looked_up[2][places]

    def _rows(self, offsets: np.ndarray) -> np.ndarray:
        """(4, rows): the first piece and length of each input, and the ends of its own part."""
        size = self.fields["window"] - len(self._opening) - len(self._closing)
        starts, counts = offsets[:-1], np.diff(offsets)
        rows = [np.stack([starts, counts, 0 * counts, counts], 1)[counts <= size]]
        for start, count in zip(starts[counts > size], counts[counts > size], strict=True):
            parts = windows(count, size)
            rows.append(np.array([(start + w.start, size, o.start, o.stop) for w, o in parts]))
        return np.concatenate(rows).T

    def _encode(self, sentences: Sentences) -> Tensor:
        indexed, device = IndexedSentences.of(sentences), self.model.device
        offsets, pieces = self._pieces(indexed)
        rows = self._rows(offsets[indexed.offsets])
        places, states, done = np.empty(len(pieces), np.int64), [], 0
        for batch in self._batches(rows[1] + len(self._opening) + len(self._closing)):
            first, count, low, high = rows[:, batch, None]
            column = np.arange(-len(self._opening), count.max() + len(self._closing))
            inside = (column >= 0) & (column < count)
            ids = np.where(inside, pieces.take(first + column, mode="clip"), 0)
            ids[:, : len(self._opening)] = self._opening
            closing = count + len(self._opening) + np.arange(len(self._closing))
            np.put_along_axis(ids, closing, np.array(self._closing, np.int64), 1)
            is_own = (low <= column) & (column < high)
            places[(first + column)[is_own]] = done + np.flatnonzero(is_own)
            states.append(self._read(ids, column < count + len(self._closing)))
            done += ids.size
        ends = upload(places[np.concatenate([offsets[:-1], offsets[1:] - 1])], device)
        chosen = torch.cat(states).index_select(0, ends).float()
        scaled = functional.layer_norm(chosen, chosen.shape[-1:])
        return scaled.view(2, -1, self.features).mean(0)

    def _batches(self, lengths: np.ndarray) -> Iterator[np.ndarray]:
        """Rows of like length go together, to pad little. A GPU minds padding less than calls."""
        on_cpu = self.model.device.type == "cpu"
        room, least = (_CPU_BATCH_PIECES, 0.8) if on_cpu else (_GPU_BATCH_PIECES, 0)
        waiting = np.argsort(-lengths, kind="stable")
        while len(waiting):
            batch = waiting[: room // lengths[waiting[0]] + 1]
            batch = batch[lengths[batch] >= least * lengths[batch[0]]]
            waiting = waiting[len(batch) :]
            yield batch

    def _read(self, ids: np.ndarray, mask: np.ndarray) -> Tensor:
        """(rows × padded pieces, depths, size)."""
        device = self.model.device
        rounds = (self.training or self.may_round) and has_bfloat16(device)
        rounding = torch.autocast(device.type, torch.bfloat16) if rounds else nullcontext()
        with rounding, sdpa_kernel(_ATTENTION):
            layers = self.model(
                input_ids=upload(ids, device),
                attention_mask=upload(mask, device).long(),
                output_hidden_states=True,
            ).hidden_states
        return torch.stack([layers[depth] for depth in self.fields["depths"]], 2).flatten(0, 1)
