"""The factor F of K ≈ FFᵀ, whose rows are made when they are needed and not kept."""

from functools import cached_property
from typing import cast

import numpy as np

from .._design import Array, Shards, spans
from .kernels import OF_DISTANCE, Block, Kernel
from .pivots import Pivots, not_semidefinite, points_at
from .sample import Sample
from .sharded import PopulationTiles, ShardedTiles
from .tiles import Tiles

# Single precision is worth having from this many entries, and is safe while whitening magnifies
# the kernel's rounding by less than this.
_SINGLE_ENTRIES, SINGLE_MAGNIFICATION = 2**22, 300.0


class Factor:
    """``F = K(rows, landmarks) @ whitener``. A function is a vector of weights on the landmarks,
    with a constant as its last entry.
    """

    def __init__(self, kernel: Kernel, sample: Sample, pivots: Pivots) -> None:
        self.kernel, self.sample, self.pivots = kernel, sample, pivots
        points = points_at(kernel, sample, pivots.places)
        self.landmarks = kernel.landmarks(points, sample.rows[pivots.places])
        self.rank = len(pivots.places)
        self.dtype = self.precision(kernel, len(sample.rows), pivots)
        kind = ShardedTiles if isinstance(sample.X, Shards) else Tiles
        self.tiles = kind(kernel, self.landmarks, self.dtype, sample.X, sample.rows, sample.folds)

    @cached_property
    def trained_tiles(self) -> Tiles | PopulationTiles:
        """Of the rows over which boosting passes."""
        if (whole := self.sample.population) is None:
            return self.tiles
        return PopulationTiles(self.kernel, self.landmarks, self.dtype, whole.X, whole.folds)

    @staticmethod
    def precision(kernel: Kernel, n_rows: int, pivots: Pivots) -> np.dtype[np.floating]:
        single = (
            kernel.form in OF_DISTANCE
            and n_rows * len(pivots.places) >= _SINGLE_ENTRIES
            and np.linalg.norm(pivots.whitener, axis=0).max() <= SINGLE_MAGNIFICATION
        )
        return np.dtype(np.float32 if single else np.float64)

    def kernel_rows(self, places: Array) -> Array:
        """For a few rows, which are fetched."""
        if not self.rank:
            return np.empty((len(places), 0))
        return self._block(points_at(self.kernel, self.sample, places))

    def values_on(self, some: Sample, coef: Array) -> Array:
        """Of these functions, on a part of the sample that has been fetched."""
        values = np.tile(coef[-1], (len(some.rows), 1))
        for part in spans(0, len(values) if self.rank else 0, 1024):
            values[part] += self._block(points_at(self.kernel, some, part)) @ coef[:-1]
        return values

    @cached_property
    def _block(self) -> Block:
        return self.kernel.against(self.landmarks, self.dtype)

    def moments(self, weights: Array, Y: Array) -> tuple[Array, Array]:
        """The weighted second moments of the columns ``[F, 1, Y]``, and each row's ``‖F‖²``."""
        gram, explained = self.tiles.moments(self.pivots.whitener, weights / weights.max(), Y)
        return gram * (weights.max() / weights.sum()), explained

    def trained_moments(self, weights: Array, Y: Array) -> Array:
        """The same moments, of the rows over which boosting passes."""
        if self.sample.population is None:
            return self.moments(weights, Y)[0]
        tiles, largest = cast(PopulationTiles, self.trained_tiles), weights.max()
        return tiles.gram(self.pivots.whitener, weights / largest, Y) * (largest / weights.sum())

    def unexplained(self, explained: Array) -> Array:
        """What the landmarks leave of each row's diagonal entry."""
        diagonal = self.kernel.diagonal(self.sample.X, self.sample.rows, self.sample.folds)
        left = diagonal - explained
        if self.kernel.is_given and left.min() < -0.01 * np.abs(diagonal).max():
            row = self.sample.rows[left.argmin()]
            raise not_semidefinite(f"row {row} is more similar to others than it can be")
        return left
