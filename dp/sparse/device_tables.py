"""A sparse grammar's inside and outside tables, computed on a GPU and brought back to NumPy."""

import os
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np

from ...core.errors import InputError
from .rules import Lexical, Rules

_BATCH_CELLS = 1 << 26


class Tables(NamedTuple):
    """Log weights; the tables are float32 (n, n + 1, symbols)."""

    total: float
    inside: np.ndarray
    outside: np.ndarray


def require_gpu(device: str) -> None:
    import torch

    is_interpreted = device == "cpu:0" and os.environ.get("TRITON_INTERPRET") == "1"
    if not is_interpreted and device not in cuda_devices(torch.cuda.device_count()):
        choices = ", ".join(["cpu", *cuda_devices(torch.cuda.device_count())])
        raise InputError(f"there is no device {device!r} here; choose from {choices}")
    if not find_spec("triton"):
        raise InputError("a grammar's passes on a GPU need: pip install 'parsegym[triton]'")


def cuda_devices(count: int) -> list[str]:
    return ["cuda", *(f"cuda:{index}" for index in range(count))] if count else []


class DeviceTables:
    """Sums over derivations or, with `maximum`, the best of them."""

    def __init__(self, rules: Rules, device: str, maximum: bool) -> None:
        require_gpu(device)
        from .triton import DeviceGrammar

        self._grammar = DeviceGrammar(rules, device, maximum=maximum)

    def __call__(self, sentences: Sequence[Lexical]) -> Iterator[tuple[int, Tables]]:
        """Each sentence's index and tables, from the longest, in batches of like length."""
        import torch

        symbols = self._grammar.rules.symbols
        lengths = np.array([len(words.offsets) - 1 for words in sentences])
        waiting = np.argsort(-lengths, kind="stable").tolist()
        while waiting:
            longest = int(lengths[waiting[0]])
            count = max(1, _BATCH_CELLS // (longest * (longest + 1) * symbols))
            batch = [index for index in waiting[:count] if 2 * lengths[index] >= longest]
            del waiting[: len(batch)]
            terminals = np.full((len(batch), longest, symbols), -np.inf, np.float32)
            for scores, words in zip(terminals, (sentences[index] for index in batch), strict=True):
                positions = np.repeat(np.arange(len(words.offsets) - 1), np.diff(words.offsets))
                scores[positions, words.symbols] = words.logp
            found = self._grammar.inside_outside(
                torch.from_numpy(terminals), lengths[batch].tolist()
            )
            totals, *charts = (part.numpy(force=True) for part in found)
            for row, index in enumerate(batch):
                n = lengths[index]
                own = (np.ascontiguousarray(chart[row, :n, : n + 1]) for chart in charts)
                yield index, Tables(float(totals[row]), *own)
