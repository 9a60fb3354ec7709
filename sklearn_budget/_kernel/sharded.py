"""The passes of `Tiles` over dask's blocks. Each block makes its own part of the kernel."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._design import Array, Partial, Shards
from .kernels import Kernel
from .tiles import Respond, Tiles


@dataclass(frozen=True)
class _Call:
    """The methods run on a worker, for the rows of a block that are `used`."""

    tiles: Callable[[Any, Array], Tiles]

    def moments(self, whitener: Array, block: Any, start: int, used: Array, *parts: Array) -> Any:
        tiles = self.tiles(block, np.flatnonzero(used))
        gram, explained = tiles.moments(whitener, *(part[used] for part in parts))
        return Partial((gram,), {start: explained})

    def sweep(
        self, coef: Array, respond: Respond, block: Any, start: int, used: Array, *parts: Array
    ) -> Partial:
        tiles = self.tiles(block, np.flatnonzero(used))
        return Partial(tiles.sweep(coef, respond, *(part[used] for part in parts)), {})

    def values(self, coef: Array, block: Any, used: Array) -> Array:
        return self.tiles(block, np.flatnonzero(used)).values(coef)


class ShardedTiles:
    def __init__(
        self, kernel: Kernel, landmarks: Any, dtype: DTypeLike, X: Shards, rows: Array
    ) -> None:
        self._X, self._rows = X, rows
        self._call = _Call(partial(Tiles, kernel, landmarks, dtype, keep=False))
        self._used = self._by_row(np.ones(len(rows), dtype=bool))
        self._ranks = np.cumsum(self._used)[rows] - 1

    def _by_row(self, vector: Array) -> Array:
        out = np.zeros((self._X.shape[0], *vector.shape[1:]), vector.dtype)
        out[self._rows] = vector
        return out

    def moments(self, whitener: Array, weights: Array, Y: Array) -> tuple[Array, Array]:
        task = partial(self._call.moments, whitener)
        found = self._X.total(task, self._used, self._by_row(weights), self._by_row(Y))
        return found.sums[0], found.joined()[self._ranks]

    def sweep(
        self, coef: Array, respond: Respond, *vectors: Array, only: Array | None = None
    ) -> tuple[Array, Array]:
        used = self._used if only is None else self._by_row(only != 0)
        task = partial(self._call.sweep, coef, respond)
        return self._X.total(task, used, *map(self._by_row, vectors)).sums

    def values(self, coef: Array) -> Array:
        parts = self._X.map(partial(self._call.values, coef), self._used)
        return np.concatenate(parts)[self._ranks]
