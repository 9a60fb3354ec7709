"""A design over a numpy array."""

from collections.abc import Callable
from functools import cached_property, reduce
from operator import iadd
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse
from scipy.linalg import blas

from .base import typical_rows
from .rowwise import Array, Rowwise
from .storage import spans
from .threads import map_ranges
from .tiled import TILE_ENTRIES, TiledDesign

_OUTER_COLUMNS = 384  # of a tile: as many as BLAS takes at once
_NEAR_ZERO = 30  # interquartile ranges


def dense_shift(X: Any, weights: Array) -> Array:
    """The median of some rows: unlike a mean it needs no pass, and is exact on a constant."""
    rows = np.unique(typical_rows(weights))
    return np.sort(X[rows], axis=0)[len(rows) // 2].astype(np.float64)


def gram_of(rows: Array) -> Array:
    """``rowsᵀ rows``, on our own threads where the rows are enough to share out."""

    def task(start: int, stop: int) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            return rows[start:stop].T @ rows[start:stop]

    threads = min(len(rows) // (2 * rows.shape[1]), rows.size // TILE_ENTRIES)
    return reduce(iadd, map_ranges(task, len(rows), at_most=threads))


class DenseDesign(TiledDesign):
    """Any two-dimensional array of numbers, through numpy."""

    is_sparse = False

    def _shifted(self, rows: slice | Array) -> Array:
        with np.errstate(invalid="ignore"):
            return self.X[rows] - self.shift

    @cached_property
    def _unshifted(self) -> "_Unshifted | None":
        """X itself, if BLAS can read it in place and no column is so far out as to lose digits."""
        X = self.X
        if self._kept or X.dtype != np.float64 or not (X.flags.forc and X.flags.aligned):
            return None
        sample = np.sort(X[:: len(X) // 16 + 1], axis=0)
        spread = sample[-1 - len(sample) // 4] - sample[len(sample) // 4]
        is_near = np.all(np.abs(self.shift) <= _NEAR_ZERO * spread)
        return _Unshifted(X, 0 * self.shift, self.constant) if is_near else None

    def _folded(self, coef: Array) -> Array:
        """Coefficients for X itself, with the shift in their intercepts."""
        return np.column_stack([coef[:, :-1], coef[:, -1] - np.vecdot(coef[:, :-1], self.shift)])

    def visit(
        self, coef: Array, respond: Callable[..., Array], tail: tuple[int, ...], *vectors: Array
    ) -> Array:
        if self._unshifted is None:
            return super().visit(coef, respond, tail, *vectors)
        return self._unshifted.visit(self._folded(coef), respond, tail, *vectors)

    def forward_on(self, chosen: Array, coef: Array) -> Array:
        if self._unshifted is None:
            return super().forward_on(chosen, coef)
        return self._unshifted.forward_on(chosen, self._folded(coef))

    def backward(self, values: Array) -> Array:
        if self._unshifted is None:
            return super().backward(values)

        def task(start: int, stop: int) -> Array:
            return values[start:stop].T @ self.X[start:stop]

        product, sums = self._sum_over_rows(task, values.shape[1] * self.n_columns), values.sum(0)
        product -= np.outer(sums, self.shift)
        return np.column_stack([product, self.constant * sums])

    def _sweep(
        self, slopes: Array, intercept: Array, rowwise: Rowwise, start: int, stop: int, out: Array
    ) -> float:
        if len(slopes) <= self.n_columns:
            return super()._sweep(slopes, intercept, rowwise, start, stop, out)
        # The predictors outweigh the rows. So they set a tile's height, and are touched least.
        coef, height = np.vstack([slopes.T, intercept]), max(TILE_ENTRIES // 2 // len(slopes), 32)
        total, gradient = 0.0, np.zeros(coef.shape)
        for rows, shifted in self._tiles(start, stop):
            tile = np.column_stack([shifted, np.ones(len(shifted))])
            weighted = tile * rowwise.weights[rows, None]
            for part in spans(0, len(tile), height):
                own = slice(rows.start + part.start, rows.start + part.stop)
                if rowwise.curvature.size or rowwise.weights[own].any():
                    value, slope = rowwise.respond(tile[part] @ coef, own)
                    total += value
                    gradient += weighted[part].T @ slope
        out += gradient.T
        return float(total)

    def _scaled_rows(self, rows: slice | Array, scale: Array, dtype: DTypeLike) -> Array:
        return self.dense_rows(rows, scale).astype(dtype, copy=False)

    def gram(self, weights: Array, dtype: DTypeLike) -> Array:
        root, counted = np.sqrt(weights), np.flatnonzero(weights)
        if not len(counted):
            return np.zeros((self.n_columns, self.n_columns))
        # Each product is added to the total, which only a tall tile makes cheap by comparison.
        step = max(2 * self._tile_rows, min(4 * self.n_columns, 4096, self.n_rows // 32 + 1024))

        def task(start: int, stop: int) -> Array:
            total = np.zeros((self.n_columns, self.n_columns))
            with np.errstate(over="ignore", invalid="ignore"):
                for rows in spans(start, stop, step):
                    chosen = rows if len(counted) == self.n_rows else counted[rows]
                    tile = self._scaled_rows(chosen, root, dtype)
                    total += tile.T @ tile
                    del tile  # before the next is made
            return total

        if self.n_rows < 32 * self.n_columns:
            # A total for each thread would rival X in size, so BLAS shares out each product.
            return task(0, len(counted))
        return self._sum_over_rows(task, self.n_columns**2, len(counted))

    def outer(self) -> Array:
        lower = np.zeros((self.n_rows, self.n_rows), order="F")
        for columns in spans(0, self.n_columns - 1, _OUTER_COLUMNS):
            tile = np.subtract(self.X[:, columns], self.shift[columns], order="C")
            lower = blas.dsyrk(1.0, tile.T, 1.0, lower, trans=1, lower=1, overwrite_c=1)
        total = lower + lower.T
        np.fill_diagonal(total, lower.diagonal())
        return total

    def combine(self, mixing: sparse.csr_array, dtype: DTypeLike) -> Array:
        out = np.empty((mixing.shape[0], self.n_columns), dtype)
        step = max(1, self._tile_rows * len(out) // max(mixing.nnz, 1))

        def task(start: int, stop: int) -> None:
            for rows in spans(start, stop, step):
                part = mixing[rows]
                gathered = self.X[part.indices] - self.shift
                renumbered = sparse.csr_array(
                    (part.data, np.arange(part.nnz), part.indptr), shape=(part.shape[0], part.nnz)
                )
                with np.errstate(over="ignore"):
                    out[rows, :-1] = renumbered @ gathered
                    out[rows, -1] = self.constant * part.sum(axis=1)

        map_ranges(task, len(out), at_most=self._useful_threads)
        return out


class _Unshifted(DenseDesign):
    """Its tiles are views, which need not fit in the cache."""

    _unshifted = None

    @property
    def _tile_rows(self) -> int:
        return max(64, 4 * super()._tile_rows)

    def _shifted(self, rows: slice | Array) -> Array:
        return self.X[rows]
