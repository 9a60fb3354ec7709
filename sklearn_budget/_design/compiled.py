"""Designs whose passes run in compiled kernels. Importing this module imports numba."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from . import kernels
from .class_kernel import classes_sweep
from .dense import DenseDesign
from .rounded import RoundedRows
from .rowwise import Array, Fused, RowLoss, Rowwise, Splitwise, Tally
from .sparse import SparseDesign
from .storage import on_disk
from .threads import map_ranges
from .tiled import TILE_ENTRIES

# With more outputs a pass is a matrix product, at which BLAS is better: first on tiles that stay
# in the cache, which long rows repay sooner, and then on taller ones. See `benchmarks.linear`.
_MOST_FUSED_OUTPUTS, _MOST_BY_ROWS, _MOST_TILED_OUTPUTS = 16, 3, 64
_LONG_ROW = 16
# Up to this many outputs, a fused pass that is half wasted is still faster than shifting tiles.
_MOST_FOR_ONE_PRODUCT = 3
_PICKED_ENTRIES = 2**23  # With fewer, scipy picks columns as fast.
# With fewer, a row of bytes is too short to vectorise, or X is in the cache as it is.
_ROUNDED_COLUMNS, _ROUNDED_ENTRIES = 256, 2**23


def _frozen(array: Array) -> Array:
    """A read-only view, so that writable and read-only data share one specialisation."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def _unsigned(indices: Array) -> Array:
    """Unsigned indices spare the kernels a test for a negative one at every entry."""
    return _frozen(indices).view(f"u{indices.itemsize}")


def _fused_form(loss: RowLoss) -> tuple[int, float]:
    assert loss.fused is not None
    return int(loss.fused), float(loss.parameter)


def _loss_arguments(rowwise: Rowwise) -> tuple[Any, ...]:
    vectors = map(_frozen, (rowwise.data, rowwise.weights, rowwise.offset))
    return *_fused_form(rowwise.loss), *vectors, rowwise.curvature


def _by_split(
    sweep: Callable[..., float], slopes: Array, intercept: Array, splitwise: Splitwise, *rows: int
) -> Tally:
    """Run a design's fused pass over a range of rows, for the models of several splits."""
    data, weights, offset, counts, reference = splitwise.by_row
    vectors = map(_frozen, (data, weights, offset, counts.T, splitwise.splits, reference))
    tally, gradient = np.zeros((4, len(slopes))), np.zeros((len(slopes), slopes.shape[1] + 1))
    tally[3] = 1
    sweep(slopes, intercept, (*_fused_form(splitwise.loss), *vectors, tally), *rows, gradient)
    return Tally(tally[:3], tally[3], gradient)


def _mixing_arguments(places: Array, rows: Array, factors: Array) -> tuple[Array, Array, Array]:
    places, rows = places.astype(np.intp, copy=False), rows.astype(np.intp, copy=False)
    return _unsigned(places), _unsigned(rows), _frozen(factors)


@dataclass(frozen=True)
class _OnlyFused:
    fused: Fused
    parameter = 0.0

    def __call__(self, z: Array, data: Array) -> NoReturn:
        raise AssertionError("This loss has only a compiled form.")


class CompiledDenseDesign(DenseDesign):
    """An array that is contiguous by rows or by columns."""

    compiled = True

    def __init__(self, X: Array, shift: Array, constant: float) -> None:
        super().__init__(X, shift, constant)
        self._by_rows = X.flags.c_contiguous
        self._kernels = kernels.BY_ROWS if self._by_rows else kernels.BY_COLUMNS
        self._matrix = (_frozen(X if self._by_rows else X.T), shift)
        is_large = X.shape[1] >= _ROUNDED_COLUMNS and X.size >= _ROUNDED_ENTRIES
        self.can_round = is_large and X.itemsize == 8 and not on_disk(X)

    def rounded(self, scales: Array, weights: Array) -> RoundedRows:
        return RoundedRows(*self._matrix, scales, weights, by_rows=self._by_rows)

    def forward(self, coef: Array) -> Array:
        if len(coef) > _MOST_FOR_ONE_PRODUCT:
            return super().forward(coef)
        out, ones = np.empty((self.n_rows, len(coef))), np.ones(self.n_rows)
        self.sweep(coef, Rowwise(_OnlyFused(Fused.PREDICTOR), np.empty((0, 0)), ones, out))
        return out

    def backward(self, values: Array) -> Array:
        if values.shape[1] > _MOST_FOR_ONE_PRODUCT:
            return super().backward(values)
        loss, targets = _OnlyFused(Fused.SQUARED_ERROR), np.negative(values, dtype=np.float64)
        rowwise = Rowwise(loss, targets, np.ones(self.n_rows), np.empty((0, 0)))
        return self.sweep(np.zeros((values.shape[1], self.n_columns)), rowwise)[1]

    def _moments(self, weights: Array, values: Array | None, start: int, stop: int) -> Array:
        values = weights if values is None else values
        sums = np.zeros((3, self.n_columns - 1))
        self._kernels.moments(*self._matrix, _frozen(weights), _frozen(values), start, stop, sums)
        return sums

    def _sweep(
        self, slopes: Array, intercept: Array, rowwise: Rowwise, start: int, stop: int, out: Array
    ) -> float:
        is_softmax = rowwise.loss.fused in (Fused.SOFTMAX, Fused.SOFTMAX_QUADRATIC)
        if is_softmax and len(slopes) > max(self.n_columns, _MOST_FUSED_OUTPUTS):
            return self._classes_sweep(np.vstack([slopes.T, intercept]), rowwise, start, stop, out)
        most = _MOST_TILED_OUTPUTS if self._by_rows else _MOST_FUSED_OUTPUTS
        if rowwise.loss.fused is None or len(slopes) > most:
            return super()._sweep(slopes, intercept, rowwise, start, stop, out)
        return self._fused_sweep(slopes, intercept, _loss_arguments(rowwise), start, stop, out)

    def _classes_sweep(
        self, coef: Array, rowwise: Rowwise, start: int, stop: int, out: Array
    ) -> float:
        X, shift = self._matrix
        given = X if self._by_rows else X.T, shift, _frozen(coef), _loss_arguments(rowwise)

        def task(first: int, last: int) -> tuple[float, Array]:
            gradient = np.zeros(coef.shape)
            return classes_sweep(*given, start + first, start + last, gradient), gradient

        # X may have been too small to share out, though its predictors are not.
        threads = self.n_rows * coef.shape[1] // TILE_ENTRIES * (stop - start == self.n_rows)
        values, gradients = zip(*map_ranges(task, stop - start, at_most=threads), strict=True)
        out += np.sum(gradients, axis=0).T
        return sum(values)

    def _sweep_splits(
        self, slopes: Array, intercept: Array, splitwise: Splitwise, start: int, stop: int
    ) -> Tally:
        if splitwise.loss.fused is None:
            return super()._sweep_splits(slopes, intercept, splitwise, start, stop)
        return _by_split(self._fused_sweep, slopes, intercept, splitwise, start, stop)

    def _fused_sweep(
        self, slopes: Array, intercept: Array, loss: Any, start: int, stop: int, out: Array
    ) -> float:
        k, d = slopes.shape
        rest = intercept, loss, start, stop, out
        if not (self._by_rows and k > (_MOST_FUSED_OUTPUTS if d < _LONG_ROW else _MOST_BY_ROWS)):
            return self._kernels.sweep(
                *self._matrix, _frozen(slopes.astype(np.float64, copy=False)), *rest
            )
        # A pass that writes nothing for a row has no need of one without weight.
        wanted = loss[3] if not loss[-1].size else _frozen(np.empty(0))
        return kernels.tiles_sweep(*self._matrix, wanted, _frozen(slopes), *rest)

    def _row_norms(self, weights: Array, out: Array, start: int, stop: int) -> None:
        self._kernels.norms(*self._matrix, _frozen(weights), start, stop, out)

    def _mix(self, entries: tuple[Array, ...], size: int, dtype: DTypeLike, threads: int) -> Array:
        # The result is laid out as X is, and threads share out its contiguous lines.
        out = np.empty((size, self.n_columns)[:: 1 if self._by_rows else -1], dtype)
        arguments = (*self._matrix, self.constant, *entries)
        map_ranges(
            lambda start, stop: self._kernels.mix(*arguments, start, stop, out),
            len(out),
            at_most=threads,
        )
        return out if self._by_rows else out.T

    def _scaled_rows(self, rows: slice | Array, scale: Array, dtype: DTypeLike) -> Array:
        # With one entry a row, its pointers and its targets are the same numbers.
        chosen = np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows
        entries = _mixing_arguments(np.arange(len(chosen) + 1), chosen, scale[rows])
        return self._mix(entries, len(chosen), dtype, threads=1)

    def combine(self, mixing: sparse.csr_array, dtype: DTypeLike) -> Array:
        if self._by_rows:
            entries = _mixing_arguments(mixing.indptr, mixing.indices, mixing.data)
        else:
            listed = mixing.tocoo()
            order = np.argsort(listed.col, kind="stable")
            entries = _mixing_arguments(listed.row[order], listed.col[order], listed.data[order])
        return self._mix(entries, mixing.shape[0], dtype, self._useful_threads)


class CompiledSparseDesign(SparseDesign):
    """A CSR matrix without duplicate entries."""

    compiled = True

    def __init__(self, X: Any, shift: Array, constant: float) -> None:
        super().__init__(X, shift, constant)
        self._matrix = (_unsigned(X.indptr), _unsigned(X.indices), _frozen(X.data), shift)
        self._any_shift = bool(shift.any())

    def _moments(self, weights: Array, values: Array | None, start: int, stop: int) -> Array:
        values = weights if values is None else values
        sums = np.zeros((self.n_columns - 1, 3))
        vectors = _frozen(weights), _frozen(values)
        kernels.csr_moments(*self._matrix, self._any_shift, *vectors, start, stop, sums)
        return sums.T

    def _sweep(
        self, slopes: Array, intercept: Array, rowwise: Rowwise, start: int, stop: int, out: Array
    ) -> float:
        if rowwise.loss.fused is None:
            return super()._sweep(slopes, intercept, rowwise, start, stop, out)
        return self._fused_sweep(slopes, intercept, _loss_arguments(rowwise), start, stop, out)

    def _sweep_splits(
        self, slopes: Array, intercept: Array, splitwise: Splitwise, start: int, stop: int
    ) -> Tally:
        if splitwise.loss.fused is None:
            return super()._sweep_splits(slopes, intercept, splitwise, start, stop)
        return _by_split(self._fused_sweep, slopes, intercept, splitwise, start, stop)

    def _fused_sweep(
        self, slopes: Array, intercept: Array, loss: Any, start: int, stop: int, out: Array
    ) -> float:
        # An entry of X touches every output's coefficient, so those lie side by side.
        gradient = np.ascontiguousarray(out.T)
        arguments = (
            _frozen(slopes.T.astype(np.float64, order="C", copy=False)),
            intercept,
            loss,
            start,
            stop,
            gradient,
        )
        value = kernels.csr_sweep(*self._matrix, self._any_shift, *arguments)
        if len(out) > 1:
            out[:] = gradient.T
        return value

    def _positions(self, columns: Array) -> Array:
        """Each column's place among these, or −1."""
        positions = np.full(self.n_columns - 1, -1, dtype=np.int32)
        positions[columns] = np.arange(len(columns))
        return positions

    def _picked(self, chosen: Array) -> Any:
        if self.entries < _PICKED_ENTRIES:
            return super()._picked(chosen)
        X, positions = self.X, self._positions(chosen)
        pointers, out = np.zeros_like(X.indptr), (np.empty_like(X.indices), np.empty_like(X.data))
        kernels.csr_pick(*self._matrix[:3], positions, (pointers, *out))
        columns, values = (part[: pointers[-1]] for part in out)
        return sparse.csr_array((values, columns, pointers), (self.n_rows, len(chosen)))

    def _half_gram(self, weights: Array, columns: Array, start: int, stop: int) -> Array:
        half = np.zeros((len(columns) + 1, len(columns) + 1))
        arguments = (self.constant, self._positions(columns), _frozen(weights), start, stop, half)
        kernels.csr_half_gram(*self._matrix, self._any_shift, *arguments)
        return half

    def combine(self, mixing: sparse.csr_array, dtype: DTypeLike) -> Array:
        out = np.zeros((mixing.shape[0], self.n_columns), dtype)
        arguments = (self.constant, *_mixing_arguments(mixing.indptr, mixing.indices, mixing.data))
        map_ranges(
            lambda start, stop: kernels.csr_mix(*self._matrix, *arguments, start, stop, out),
            len(out),
            at_most=self._useful_threads,
        )
        return out
