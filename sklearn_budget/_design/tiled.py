"""Every operation on a design in terms of tiles of rows, shared out among threads."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property, partial, reduce
from itertools import starmap
from operator import add, iadd
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from .base import Design, triangular_root
from .rowwise import Array, Rowwise, Splitwise, Tally
from .selection import RowSelection
from .storage import on_disk, spans
from .threads import map_ranges

# A tile of this many doubles stays in a core's own cache between its two products.
TILE_ENTRIES = 2**16
# X of up to this many tiles is shifted once and kept, which is faster than cutting it each time.
_KEPT_TILES = 16  # from `benchmarks.shapes`
# With fewer entries than this, a thread costs more to wake than it saves.
_THREAD_ENTRIES = 2**18
# A sketch reads rows in no order, so a file is sketched in blocks that the system can cache.
_CACHED_BYTES = 2**27


class TiledDesign(Design):
    """Subclasses supply tiles, and may replace the private methods that work on a range of rows."""

    def __init__(self, X: Any, shift: Array, constant: float) -> None:
        super().__init__(X, shift, constant)
        if on_disk(X) and X.flags.c_contiguous:
            self.block_rows = min(self.n_rows, _CACHED_BYTES // X.strides[0] + 1)

    @abstractmethod
    def _shifted(self, rows: slice | Array) -> Any:
        """These rows of ``X − shift`` in double precision, in X's kind of storage."""

    @abstractmethod
    def combine(self, mixing: sparse.csr_array, dtype: DTypeLike) -> Array:
        """``mixing @ A``, as a dense array."""

    def columns(self, chosen: Array) -> Design:
        return type(self)(self._picked(chosen), self.shift[chosen], self.constant)

    def _picked(self, chosen: Array) -> Any:
        # Indexing the columns of an array in C order would read it across the rows.
        by_rows = not self.is_sparse and self.X.flags.c_contiguous
        return np.asarray(self.X).take(chosen, axis=1) if by_rows else self.X[:, chosen]

    def by_columns(self, rows: Array) -> sparse.csc_array:
        """A copy of these rows of ``X − shift``."""
        return sparse.csc_array(self._shifted(rows))

    def _dense(self, tile: Any) -> Array:
        return tile.toarray() if self.is_sparse else tile

    def root(self, scale: Array) -> Array:
        tiles = spans(0, self.n_rows, max(2 * self.n_columns, 2048))
        return triangular_root(self.dense_rows(rows, scale) for rows in tiles)

    @property
    def _tile_rows(self) -> int:
        return max(16, TILE_ENTRIES // self.n_columns)

    @property
    def _kept(self) -> bool:
        small = self.entries < _KEPT_TILES * TILE_ENTRIES
        return small and not self.compiled and not on_disk(self.X)

    @cached_property
    def _only_tile(self) -> Any:
        return self._shifted(slice(0, self.n_rows))

    def _tiles(self, start: int, stop: int, outputs: int = 1) -> Iterator[tuple[slice, Any]]:
        # Many outputs need enough rows to repay reading their coefficients, and few enough to hold.
        step = self.n_rows if self._kept else max(self._tile_rows, min(2 * outputs, 512))
        step = min(step, max(2**21 // outputs, 16))
        if stop - start == self.n_rows <= step:
            yield slice(start, stop), self._only_tile
        else:
            for rows in spans(start, stop, step):
                yield rows, self._shifted(rows)

    @property
    def _useful_threads(self) -> int:
        return 1 if self._kept else self.entries // _THREAD_ENTRIES

    def _sum_over_rows(
        self, task: Callable[[int, int], Array], result_size: int, n_rows: int = 0
    ) -> Array:
        """Add up `task` over ranges of rows. The threads' results stay small beside X."""
        threads = min(self._useful_threads, max(2, self.entries // (16 * result_size)))
        return reduce(iadd, map_ranges(task, n_rows or self.n_rows, at_most=threads))

    def dense_rows(self, rows: slice | Array, scale: Array) -> Array:
        whole = self._kept and isinstance(rows, slice) and rows == slice(0, self.n_rows)
        tile = self._only_tile if whole else self._shifted(rows)
        out = np.empty((tile.shape[0], self.n_columns))
        out[:, :-1] = self._dense(tile)
        out[:, -1] = self.constant
        out *= scale[rows, None]
        return out

    def sketch(self, apply: Callable[[Any, int, Array], Array], scale: Array) -> Array:
        if self.block_rows == self.n_rows or isinstance(apply, RowSelection):
            return apply(self, 0, scale)
        terms = (
            apply(type(self)(self.X[rows], self.shift, self.constant), rows.start, scale[rows])
            for rows in spans(0, self.n_rows, self.block_rows)
        )
        total = next(terms)
        while (term := next(terms, None)) is not None:
            total += term
            del term  # before the next is made
        return total

    def visit(
        self, coef: Array, respond: Callable[..., Array], tail: tuple[int, ...], *vectors: Array
    ) -> Array:
        slopes, intercept = np.ascontiguousarray(coef[:, :-1].T), self.constant * coef[:, -1]
        out = np.empty((self.n_rows, *tail))

        def task(start: int, stop: int) -> None:
            for rows, tile in self._tiles(start, stop, len(coef)):
                product = tile @ slopes
                product += intercept
                out[rows] = respond(product, *(vector[rows] for vector in vectors))

        map_ranges(task, self.n_rows, at_most=self._useful_threads)
        return out

    def forward_on(self, chosen: Array, coef: Array) -> Array:
        slopes, rows = np.ascontiguousarray(coef[:, :-1].T), np.flatnonzero(chosen)
        out = np.empty((len(rows), len(coef)))

        def task(start: int, stop: int) -> None:
            for part in spans(start, stop, max(self._tile_rows, min(2 * len(coef), 512))):
                out[part] = self._shifted(rows[part]) @ slopes

        map_ranges(task, len(rows), at_most=self._useful_threads)
        out += self.constant * coef[:, -1]
        return out

    def backward(self, values: Array) -> Array:

        def task(start: int, stop: int) -> Array:
            tiles = self._tiles(start, stop)
            return reduce(iadd, (tile.T @ values[rows] for rows, tile in tiles))

        product = self._sum_over_rows(task, values.shape[1] * self.n_columns)
        return np.column_stack([product.T, self.constant * values.sum(axis=0)])

    def moments(self, weights: Array, values: Array | None = None) -> Array:
        sums = self._sum_over_rows(partial(self._moments, weights, values), self.n_columns)
        totals = [weights.sum()] * 2 + ([] if values is None else [values.sum()])
        return np.column_stack([sums[: len(totals)], self.constant * np.array(totals)])

    def _moments(self, weights: Array, values: Array | None, start: int, stop: int) -> Array:
        sums = np.zeros((3, self.n_columns - 1))
        # Data that is not finite is reported by the caller, from these sums.
        with np.errstate(invalid="ignore", over="ignore"):
            for rows, tile in self._tiles(start, stop):
                sums[0] += tile.T @ weights[rows]
                sums[1] += self._squared(tile).T @ weights[rows]
                if values is not None:
                    sums[2] += tile.T @ values[rows]
        return sums

    def _squared(self, tile: Any) -> Any:
        return tile * tile

    def row_norms(self, weights: Array) -> Array:
        out = np.empty(self.n_rows)
        task = partial(self._row_norms, weights, out)
        map_ranges(task, self.n_rows, at_most=self._useful_threads)
        return out

    def _row_norms(self, weights: Array, out: Array, start: int, stop: int) -> None:
        for rows, tile in self._tiles(start, stop):
            out[rows] = self._squared(tile) @ weights

    def sweep(self, coef: Array, rowwise: Rowwise) -> tuple[float, Array]:
        slopes, intercept = coef[:, :-1], self.constant * coef[:, -1].astype(np.float64)
        values: dict[int, float] = {}

        def task(start: int, stop: int) -> Array:
            gradient = np.zeros(coef.shape)
            values[start] = self._sweep(slopes, intercept, rowwise, start, stop, gradient)
            return gradient

        gradient = self._sum_over_rows(task, coef.size)
        gradient[:, -1] *= self.constant
        return sum(values[start] for start in sorted(values)), gradient

    def _sweep(
        self, slopes: Array, intercept: Array, rowwise: Rowwise, start: int, stop: int, out: Array
    ) -> float:
        total = 0.0
        for rows, tile in self._tiles(start, stop, len(slopes)):
            value, slope = rowwise.respond(tile @ slopes.T + intercept, rows)
            slope, total = slope * rowwise.weights[rows, None], total + value
            out[:, :-1] += (tile.T @ slope).T
            out[:, -1] += slope.sum(axis=0)
        return float(total)

    def sweep_splits(self, coef: Array, splitwise: Splitwise) -> Tally:
        task = partial(self._sweep_splits, coef[:, :-1], self.constant * coef[:, -1], splitwise)
        tally = reduce(add, map_ranges(task, self.n_rows, at_most=self._useful_threads))
        tally.gradient[:, -1] *= self.constant
        return tally

    def _sweep_splits(
        self, slopes: Array, intercept: Array, splitwise: Splitwise, start: int, stop: int
    ) -> Tally:
        def of_tile(rows: slice, tile: Any) -> Tally:
            data, weights, offset, counts, reference = (part[rows] for part in splitwise.by_row)
            weights = counts.T[splitwise.splits] * weights
            reference = reference.T[splitwise.splits if reference.shape[1] > 1 else [0]]
            z = np.add((tile @ slopes.T).T, intercept[:, None], order="C")
            if offset.size:
                z += offset.T
            z[weights == 0] = 0  # or a loss that overflows would turn the sums into NaN
            with np.errstate(over="ignore", invalid="ignore"):
                found = splitwise.loss(z.reshape(-1, 1), np.tile(data, (len(z), 1)))
                value, slope, curvature = (np.reshape(cast(Array, f), z.shape) for f in found)
                parts = value, curvature, np.abs(curvature - reference)
                kept = np.where(weights > 0, (curvature + 1e-300) / reference, 1).min(axis=1)
                slope = slope * weights
                gradient = np.column_stack([(tile.T @ slope.T).T, slope.sum(axis=1)])
                return Tally(np.vecdot(parts, weights), kept, gradient)

        return reduce(add, starmap(of_tile, self._tiles(start, stop, len(slopes))))
