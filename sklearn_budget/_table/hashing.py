"""64 bits for each row, which are the same only for equal rows.

Fitted blends store hashes, so the value for a row must never change.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from .._design import Array, by_row, cast, like, namespace

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio, made odd


def _multipliers(n_columns: int) -> Array:
    bits = np.arange(1, n_columns + 1, dtype=np.uint64) * _GOLDEN
    for _ in range(3):
        bits = (bits ^ (bits >> 31)) * _GOLDEN
    return bits | 1


def _scrambled(values: Any, multipliers: Array) -> Any:
    # Adding 0 turns -0 into 0. NaN has many forms, so infinity stands for all of them.
    xp, values = namespace(values), cast(values, np.float64) + 0.0
    values[xp.isnan(values)] = np.inf
    bits = values.view(xp.int64)  # signed, since not every array library has unsigned sums
    for _ in range(2):
        bits ^= (bits >> 32) & 0xFFFFFFFF
        bits *= like(multipliers.view(np.int64), bits)
    return bits ^ ((bits >> 32) & 0xFFFFFFFF)


def entry_hashes(values: Array, columns: list[int]) -> Array:
    """What each of the values in these columns adds to its row's hash."""
    return _scrambled(values, _multipliers(max(columns, default=0) + 1)[columns]).view(np.uint64)


def row_hashes(X: Any, skipped: Sequence[int] = ()) -> Array:
    """Of all but the `skipped` columns. A sparse row has the hash of the same row made dense."""
    odd = _multipliers(X.shape[1])
    odd[list(skipped)] = 0

    def of(tile: Any) -> Any:
        if not sparse.issparse(tile):
            return _scrambled(tile, odd).sum(axis=1)
        running = np.zeros(tile.nnz + 1, np.int64)
        np.cumsum(_scrambled(tile.data, odd[tile.indices]), out=running[1:])
        return np.diff(running[tile.indptr])

    return by_row(of, X).view(np.uint64)


def joined(hashes: Array, others: Array) -> Array:
    """The hashes of two tables' rows, side by side."""
    return hashes * np.uint64(3) + others * _GOLDEN
