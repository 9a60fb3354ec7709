"""The design matrix, and every operation on it in terms of tiles of rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property, partial, reduce
from operator import iadd
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from .rowwise import Array, Rowwise
from .threads import map_ranges

# A tile of this many doubles stays in a core's own cache between its two products.
TILE_ENTRIES = 2**16
# With fewer entries than this, a thread costs more to wake than it saves.
_THREAD_ENTRIES = 2**18
# Rows from which a typical value of each column is taken.
_TYPICAL_ROWS = 101


def spans(start: int, stop: int, step: int) -> Iterator[slice]:
    """Consecutive slices of at most `step` that cover ``range(start, stop)``."""
    return (slice(first, min(first + step, stop)) for first in range(start, stop, step))


def typical_rows(weights: Array) -> Array:
    """Row numbers spread evenly over the total weight."""
    total = np.cumsum(weights)
    return np.searchsorted(total, (np.arange(_TYPICAL_ROWS) + 0.5) / _TYPICAL_ROWS * total[-1])


class Design(ABC):
    """The matrix ``A = [X − shift, constant]``, which is never formed.

    `shift` is a typical value of each column. It is subtracted from an entry before any product,
    so that data far from zero loses no digits. The intercept absorbs it, and is the coefficient
    of the last column; a model without one has zeros for both `shift` and `constant`.

    Coefficients are arrays of shape (outputs, n_columns), and results are in double precision
    unless a `dtype` is asked for. Subclasses supply tiles, and may replace the private methods
    that work on a range of rows with faster ones.
    """

    is_sparse: bool
    compiled = False

    def __init__(self, X: Any, shift: Array, constant: float) -> None:
        self.X = X
        self.shift = shift
        self.constant = constant
        self.n_rows: int = X.shape[0]
        self.n_columns: int = X.shape[1] + 1
        self.entries: int = X.size
        self.itemsize: int = X.dtype.itemsize

    @abstractmethod
    def _shifted(self, rows: slice) -> Any:
        """These rows of ``X − shift`` in double precision, in X's kind of storage."""

    @abstractmethod
    def gram(self, weights: Array, dtype: DTypeLike) -> Array:
        """``Aᵀ diag(weights) A``, whose products may be taken in the precision `dtype`."""

    @abstractmethod
    def outer(self) -> Array:
        """``(X − shift)(X − shift)ᵀ``."""

    @abstractmethod
    def combine(self, mixing: sparse.csr_array, dtype: DTypeLike) -> Array:
        """``mixing @ A``, as a dense array."""

    def cheap_gram(self, weights: Array, columns: Array) -> tuple[Array, Array]:
        """The first of these columns, as many as have a Gram matrix for the cost of a few passes,
        and that matrix. Only sparse columns are so cheap."""
        return columns[:0], np.empty((0, 0))

    def columns(self, chosen: Array) -> "Design":
        """The design of a copy of these columns of X."""
        return type(self)(self.X[:, chosen], self.shift[chosen], self.constant)

    @property
    def _tile_rows(self) -> int:
        return max(16, TILE_ENTRIES // self.n_columns)

    @cached_property
    def _only_tile(self) -> Any:
        return self._shifted(slice(0, self.n_rows))

    def _tiles(self, start: int, stop: int, outputs: int = 1) -> Iterator[tuple[slice, Any]]:
        # Many outputs need enough rows to repay reading their coefficients, and few enough to hold.
        step = min(max(self._tile_rows, min(2 * outputs, 512)), max(2**21 // outputs, 16))
        if stop - start == self.n_rows <= step:
            yield slice(start, stop), self._only_tile
        else:
            for rows in spans(start, stop, step):
                yield rows, self._shifted(rows)

    @property
    def _useful_threads(self) -> int:
        return self.entries // _THREAD_ENTRIES

    def _sum_over_rows(self, task: Callable[[int, int], Array], result_size: int) -> Array:
        """Add up `task` over ranges of rows. The threads' results stay small beside X."""
        threads = min(self._useful_threads, max(2, self.entries // (16 * result_size)))
        return reduce(iadd, map_ranges(task, self.n_rows, at_most=threads))

    def dense_rows(self, rows: slice, scale: Array) -> Array:
        """These rows of ``diag(scale) A``, as a dense array."""
        tile = self._shifted(rows)
        out = np.empty((tile.shape[0], self.n_columns))
        out[:, :-1] = tile.toarray() if self.is_sparse else tile
        out[:, -1] = self.constant
        out *= scale[rows, None]
        return out

    def sketch(self, apply: Callable[["Design", int, Array], Array], scale: Array) -> Array:
        """``S diag(scale) A``: the sum of ``apply(block, first row number, its scale)``.

        Data in memory is a single block.
        """
        return apply(self, 0, scale)

    def forward(self, coef: Array) -> Array:
        """``A coefᵀ``, with a column for each output."""
        out = np.empty((self.n_rows, len(coef)))
        self.visit(coef, out.__setitem__)
        return out

    def visit(self, coef: Array, take: Callable[[slice, Array], None]) -> None:
        """Hand ``A coefᵀ`` to `take` a few rows at a time, from several threads."""
        slopes, offset = np.ascontiguousarray(coef[:, :-1].T), self.constant * coef[:, -1]

        def task(start: int, stop: int) -> None:
            for rows, tile in self._tiles(start, stop, len(coef)):
                product = tile @ slopes
                product += offset
                take(rows, product)

        map_ranges(task, self.n_rows, at_most=self._useful_threads)

    def backward(self, values: Array) -> Array:
        """``valuesᵀ A``, with a row for each output."""

        def task(start: int, stop: int) -> Array:
            tiles = self._tiles(start, stop)
            return reduce(iadd, (tile.T @ values[rows] for rows, tile in tiles))

        product = self._sum_over_rows(task, values.shape[1] * self.n_columns)
        return np.column_stack([product.T, self.constant * values.sum(axis=0)])

    def moments(self, weights: Array) -> Array:
        """The weighted sums of each column of A and of its square, as two rows."""
        sums = self._sum_over_rows(
            lambda start, stop: self._moments(weights, start, stop), self.n_columns
        )
        return np.column_stack([sums, np.full(2, self.constant * weights.sum())])

    def _moments(self, weights: Array, start: int, stop: int) -> Array:
        sums = np.zeros((2, self.n_columns - 1))
        # Data that is not finite is reported by the caller, from these sums.
        with np.errstate(invalid="ignore", over="ignore"):
            for rows, tile in self._tiles(start, stop):
                sums[0] += tile.T @ weights[rows]
                sums[1] += self._squared(tile).T @ weights[rows]
        return sums

    def _squared(self, tile: Any) -> Any:
        return tile * tile

    def row_norms(self, weights: Array) -> Array:
        """The sum of each row's squares in ``X − shift``, with a weight for each column."""
        out = np.empty(self.n_rows)
        task = partial(self._row_norms, weights, out)
        map_ranges(task, self.n_rows, at_most=self._useful_threads)
        return out

    def _row_norms(self, weights: Array, out: Array, start: int, stop: int) -> None:
        for rows, tile in self._tiles(start, stop):
            out[rows] = self._squared(tile) @ weights

    def sweep(self, coef: Array, rowwise: Rowwise) -> tuple[float, Array]:
        """The weighted loss of ``A coefᵀ`` and its gradient, from one reading of each row."""
        slopes, offset = coef[:, :-1], self.constant * coef[:, -1]
        values: dict[int, float] = {}

        def task(start: int, stop: int) -> Array:
            gradient = np.zeros(coef.shape)
            values[start] = self._sweep(slopes, offset, rowwise, start, stop, gradient)
            return gradient

        gradient = self._sum_over_rows(task, coef.size)
        gradient[:, -1] *= self.constant
        return sum(values[start] for start in sorted(values)), gradient

    def _sweep(
        self, slopes: Array, offset: Array, rowwise: Rowwise, start: int, stop: int, out: Array
    ) -> float:
        total = 0.0
        for rows, tile in self._tiles(start, stop, len(slopes)):
            value, slope, curvature = rowwise.loss(tile @ slopes.T + offset, rowwise.data[rows])
            if curvature is not None:
                rowwise.curvature[rows] = curvature
            weights = rowwise.weights[rows]
            slope = slope * weights[:, None]
            total += np.einsum("i,i", weights, value)
            out[:, :-1] += (tile.T @ slope).T
            out[:, -1] += slope.sum(axis=0)
        return float(total)
