"""A sparse grammar's inside and outside tables, computed on a GPU and brought back to NumPy."""

import os
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np

from ...core.errors import InputError
from ..self_check import passes
from .rules import Lexical, Rules, Words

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


def device_tables(rules: Rules, device: str, maximum: bool) -> "DeviceTables | None":
    """None if the CPU is to do the work: by choice, or as the kernels fail their self-check."""
    if device == "cpu":
        return None
    require_gpu(device)
    is_sound = passes(_check, "a grammar's bounds", device, maximum)
    return DeviceTables(rules, device, maximum) if is_sound else None


def _check(device: str, maximum: bool) -> None:
    """Under S -> S S | A, with every weight 1/2, derivations are counted by Catalan numbers."""
    half, n = np.log([0.5]), 4
    rules = Rules(2, 0, np.array([[0, 0, 0]]), half, np.array([[0, 1]]), half)
    words = Words.from_scores(np.tile([-np.inf, half[0]], (n, 1)))
    _, tables = next(DeviceTables(rules, device, maximum)([words]))
    trees = np.zeros(n) if maximum else np.log([1, 1, 2, 5])
    start, end = np.triu_indices(n, 1, n + 1)
    width = end - start
    have = tables.inside[start, end, 0], tables.outside[start, end, 0]
    want = trees[width - 1] + (3 * width - 1) * half, trees[n - width] + 3 * (n - width) * half
    np.testing.assert_allclose(have, want, atol=1e-4)


class DeviceTables:
    """Sums over derivations or, with `maximum`, the best of them."""

    def __init__(self, rules: Rules, device: str, maximum: bool) -> None:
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
