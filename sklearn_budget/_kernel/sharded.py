"""The passes of `Tiles` over dask's blocks. Each block makes its own part of the kernel."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._design import Array, Partial, Shards, per_row
from .kernels import Kernel
from .tiles import Respond, Tiles


@dataclass(frozen=True)
class _Call:
    """The methods run on a worker. `folds` has one for each row of the block, or −1 to skip it."""

    make_tiles: Callable[[Any, Array, Array], Tiles]

    def _tiles(self, block: Any, folds: Array) -> Tiles:
        return self.make_tiles(block, np.flatnonzero(folds >= 0), folds[folds >= 0])

    def moments(self, whitener: Array, block: Any, start: int, folds: Array, *parts: Array) -> Any:
        used = (part[folds >= 0] for part in parts)
        gram, explained = self._tiles(block, folds).moments(whitener, *used)
        return Partial((gram,), {start: explained})

    def gram(self, whitener: Array, *inputs: Any) -> Array:
        return self.moments(whitener, *inputs).sums[0]

    def sweep(
        self, coef: Array, respond: Respond, block: Any, start: int, folds: Array, *parts: Array
    ) -> Partial:
        used = (part[folds >= 0] for part in parts)
        return Partial(self._tiles(block, folds).sweep(coef, respond, *used), {})

    def values(self, coef: Array, block: Any, folds: Array) -> Array:
        return self._tiles(block, folds).values(coef)


class PopulationTiles:
    """For all rows of X. A vector has an entry for each, and may be one that the workers hold."""

    def __init__(
        self, kernel: Kernel, landmarks: Any, dtype: DTypeLike, X: Shards, folds: Array
    ) -> None:
        self._X, self._folds = X, folds
        self._call = _Call(partial(Tiles, kernel, landmarks, dtype, keep=False))

    def gram(self, whitener: Array, weights: Array, Y: Array) -> Array:
        return self._X.total(partial(self._call.gram, whitener), self._folds, weights, Y)

    def sweep(
        self, coef: Array, respond: Respond, *vectors: Array, only: Array | None = None
    ) -> tuple[Array, Array]:
        folds = self._folds if only is None else per_row(_skipping, self._folds, only)
        return self._X.total(partial(self._call.sweep, coef, respond), folds, *vectors).sums


def _skipping(folds: Array, only: Array) -> Array:
    return np.where(only, folds, -1)


class ShardedTiles(PopulationTiles):
    """For these rows of X. A vector is in this process, and has an entry for each of them."""

    def __init__(
        self, kernel: Kernel, landmarks: Any, dtype: DTypeLike, X: Shards, rows: Array, folds: Array
    ) -> None:
        self._X, self._rows = X, rows
        super().__init__(kernel, landmarks, dtype, X, self._by_row(folds + 1) - 1)
        self._ranks = np.cumsum(self._folds >= 0)[rows] - 1

    def _by_row(self, vector: Array) -> Array:
        out = np.zeros((self._X.shape[0], *vector.shape[1:]), vector.dtype)
        out[self._rows] = vector
        return out

    def moments(self, whitener: Array, weights: Array, Y: Array) -> tuple[Array, Array]:
        task = partial(self._call.moments, whitener)
        found = self._X.total(task, self._folds, self._by_row(weights), self._by_row(Y))
        return found.sums[0], found.joined()[self._ranks]

    def sweep(
        self, coef: Array, respond: Respond, *vectors: Array, only: Array | None = None
    ) -> tuple[Array, Array]:
        only = None if only is None else self._by_row(only)
        return super().sweep(coef, respond, *map(self._by_row, vectors), only=only)

    def values(self, coef: Array) -> Array:
        parts = self._X.map(partial(self._call.values, coef), self._folds)
        return np.concatenate(parts)[self._ranks]
