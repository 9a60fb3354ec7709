"""A design over a CSR matrix."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from .base import typical_rows
from .rowwise import Array
from .storage import over_tiles, spans
from .tiled import TILE_ENTRIES, TiledDesign

# Left unshifted, a column this many times its range from zero loses four digits of a Gram matrix.
_FAR_FROM_ZERO = 100
# Where over one entry in this many is stored, BLAS makes a small tile's Gram matrix sooner.
_DENSE_ENOUGH = 20


def csr_rows(X: Any, rows: slice) -> sparse.csr_array:
    """Consecutive rows of a CSR matrix, without scipy's search through them."""
    pointers = X.indptr[rows.start : rows.stop + 1]
    entries = slice(pointers[0], pointers[-1])
    return sparse.csr_array(
        (X.data[entries], X.indices[entries], pointers - pointers[0]),
        shape=(len(pointers) - 1, X.shape[1]),
    )


def rows_per_tile(X: Any) -> int:
    """Rows whose entries outweigh both scipy's overhead and a result as long as a row."""
    return max(1, max(4 * TILE_ENTRIES, 4 * X.shape[1]) * X.shape[0] // max(X.nnz, 1))


def without_duplicates(X: Any) -> sparse.csr_array:
    """X as CSR with one entry a position. A CSR matrix is copied only if it has duplicates."""
    X = X if isinstance(X, sparse.csr_array) else sparse.csr_array(X)
    if not X.has_canonical_format:
        for rows in spans(0, X.shape[0], rows_per_tile(X)):
            # Transposing sorts the entries, and sooner than sorting does.
            if not csr_rows(X, rows).tocsc().has_canonical_format:
                X = X.copy()
                X.sum_duplicates()
                break
    return X


def sparse_shift(X: Any, weights: Array) -> Array:
    """A typical value for each column that is far from zero and stored in every row that counts.

    Shifting those columns fills in nothing. Any other has a zero in it, which bounds its mean by
    √n standard deviations; double precision copes with that.
    """
    shift = np.zeros(X.shape[1])
    sample = X[np.unique(typical_rows(weights))]
    candidates = np.flatnonzero(np.bincount(sample.indices) == sample.shape[0])
    values = np.sort(sample[:, candidates].toarray(), axis=0)
    median = values[len(values) // 2]
    with np.errstate(invalid="ignore", over="ignore"):
        far = np.abs(median) > _FAR_FROM_ZERO * (values[-1] - values[0]) / len(values) ** 0.5
    if far.any():

        def stored(tile: sparse.csr_array, weights: Array) -> Array:
            return np.bincount(tile[weights > 0].indices, minlength=tile.shape[1])[candidates]

        full = far & (sum(over_tiles(stored, X, weights)) == (weights > 0).sum())
        shift[candidates[full]] = median[full]
    return shift


def cheap_columns(X: Any, columns: Array) -> Array:
    """The first of these, put in order, as many as have a Gram matrix for a few passes' cost."""
    # A row costs the square of its entries in these columns, and a pass costs its entries.
    sample = X[:: X.shape[0] // 256 + 1]
    density = np.bincount(sample.indices, minlength=X.shape[1])[columns] / sample.shape[0]
    return np.sort(columns[np.cumsum(density) ** 2 <= 32 * X.size / X.shape[0]])


class SparseDesign(TiledDesign):
    """A CSR matrix without duplicate entries, through scipy."""

    is_sparse = True

    @property
    def _tile_rows(self) -> int:
        return rows_per_tile(self.X)

    def _shifted(self, rows: slice | Array) -> sparse.csr_array:
        tile = csr_rows(self.X, rows) if isinstance(rows, slice) else self.X[rows]
        tile.data = tile.data.astype(np.float64, copy=False)
        if self.shift.any():
            tile.data = tile.data - self.shift[tile.indices]
        return tile

    def _sum_over_rows(
        self, task: Callable[[int, int], Array], result_size: int, n_rows: int = 0
    ) -> Array:
        """Each thread gets as many entries, since sorted rows often differ in length."""

        def edge(row: int) -> int:
            if row in (0, self.n_rows):
                return row
            entry = self.X.indptr.dtype.type(self.entries * row // self.n_rows)
            # A row costs something too, and no range is then empty.
            return (int(self.X.indptr.searchsorted(entry)) * 3 + row) // 4

        return super()._sum_over_rows(lambda *ends: task(*map(edge, ends)), result_size)

    def _squared(self, tile: sparse.csr_array) -> sparse.csr_array:
        return sparse.csr_array((tile.data**2, tile.indices, tile.indptr), shape=tile.shape)

    def gram(self, weights: Array, dtype: DTypeLike) -> Array:
        # Scattered sums gain nothing from single precision.
        return self._gram(weights, np.arange(self.n_columns - 1))

    def cheap_gram(self, weights: Array, columns: Array) -> tuple[Array, Array]:
        kept = cheap_columns(self.X, columns)
        return kept, self._gram(weights, kept)[:-1, :-1]

    def _gram(self, weights: Array, columns: Array) -> Array:
        """The Gram matrix of these columns, which are in order, and of the constant."""
        task = partial(self._half_gram, weights, columns)
        gram = self._sum_over_rows(task, (len(columns) + 1) ** 2)
        gram += gram.T
        return gram

    def _half_gram(self, weights: Array, columns: Array, start: int, stop: int) -> Array:
        """A matrix that gives the Gram matrix of these rows when added to its transpose."""
        half = np.zeros((len(columns) + 1, len(columns) + 1))
        for rows, tile in self._tiles(start, stop):
            if len(columns) < tile.shape[1]:
                tile = tile[:, columns]
            if _DENSE_ENOUGH * tile.nnz > np.prod(tile.shape) and tile.nnz < TILE_ENTRIES:
                scaled = np.column_stack([tile.toarray(), np.full(tile.shape[0], self.constant)])
                scaled *= np.sqrt(weights[rows, None] / 2)
                half += scaled.T @ scaled
                continue
            halved = np.repeat(weights[rows] / 2, np.diff(tile.indptr)) * tile.data
            weighted = sparse.csr_array((halved, tile.indices, tile.indptr), shape=tile.shape)
            half[:-1, :-1] += (tile.T @ weighted).toarray()
            half[-1, :-1] += self.constant * (tile.T @ weights[rows])
        half[-1, -1] = self.constant * weights[start:stop].sum() / 2
        return half

    def outer(self) -> Array:
        shifted = self._shifted(slice(0, self.n_rows))
        return (shifted @ shifted.T).toarray()

    def combine(self, mixing: sparse.csr_array, dtype: DTypeLike) -> Array:
        out = np.zeros((mixing.shape[0], self.n_columns), dtype)
        with np.errstate(over="ignore", invalid="ignore"):
            for rows, tile in self._tiles(0, self.n_rows):
                out[:, :-1] += (mixing[:, rows] @ tile).toarray()
            out[:, -1] = self.constant * mixing.sum(axis=1)
        return out
