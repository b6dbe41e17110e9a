"""Open addressing from 64-bit feature keys to rows of weights."""

from typing import Any, NamedTuple

import numpy as np

from .kernels import inline_kernel, kernel, uint64

_EMPTY, _MIXER = uint64(2**64 - 1), uint64(0x2545F4914F6CDD1D)


class KeyTable(NamedTuple):
    keys: np.ndarray  # uint64 (a power of two,)
    rows: np.ndarray  # int32, -1 where empty


def key_table(keys: np.ndarray) -> KeyTable:
    size = 2 << (len(keys) * 3 // 2).bit_length()
    table = KeyTable(np.full(size, _EMPTY), np.full(size, -1, np.int32))
    _insert(table, keys.view(np.uint64))
    return table


def find_rows(table: KeyTable, keys: np.ndarray) -> np.ndarray:
    """Each key's place among the known ones, or -1."""
    rows = np.empty(keys.shape, np.int32)
    _find(table, keys.ravel().view(np.uint64), rows.ravel())
    return rows


@inline_kernel
def _slot(table: KeyTable, key: Any) -> int:
    mask = uint64(len(table.keys) - 1)
    slot = key * _MIXER >> uint64(32) & mask
    while table.keys[slot] != key and table.keys[slot] != _EMPTY:
        slot = slot + uint64(1) & mask
    return slot


@inline_kernel
def row_of(table: KeyTable, key: Any) -> int:
    slot = _slot(table, key)
    return -1 if table.keys[slot] == _EMPTY else table.rows[slot]


@kernel
def _insert(table: KeyTable, keys: np.ndarray) -> None:
    for row in range(len(keys)):
        slot = _slot(table, keys[row])
        table.keys[slot], table.rows[slot] = keys[row], row


@kernel
def _find(table: KeyTable, keys: np.ndarray, rows: np.ndarray) -> None:
    for index in range(len(keys)):
        rows[index] = row_of(table, keys[index])
