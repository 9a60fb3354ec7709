"""Low-rank kernel ridge regression on each split of a batch, and the gradient of its test loss.

It stands in for boosting, which it resembles closely and which would cost far more to repeat.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from scipy.linalg import lapack

from ..._design import Array, map_ranges
from ..._table.spreads import as_dense
from ..kernels import OF_DISTANCE, Kernel
from .batches import Batch

T = TypeVar("T")

_JITTER = 1e-11  # of the mean diagonal, to begin with
_THREADED_ENTRIES = 2**16  # of the kernel: with fewer, threads cost more than they save


def _cholesky(A: Array) -> Array:
    jitter = _JITTER * A.diagonal().mean() + 1e-300
    while True:
        A.flat[:: len(A) + 1] += jitter
        upper, failed = lapack.dpotrf(A.T, clean=False)
        if not failed:
            return upper
        jitter *= 100


@dataclass(frozen=True)
class SplitFits:
    """A Cholesky factor and coefficients for each split.

    `predicted` are the values on all the test sides in turn, which are at `tested` in the batch.
    """

    ridge: float
    factors: list[Array]
    coefs: list[Array]
    tested: Array
    predicted: Array


@dataclass(frozen=True)
class KernelSlopes:
    """A loss's derivatives by the logarithms of the kernel's settings, and by its points."""

    ridge: float
    gamma: float
    nu: float
    by_point: Array
    by_landmark: Array


class BatchKernel:
    """The kernel between a batch and some landmarks, and the Gram matrix of each cell.

    With `single`, the entries and their derivatives are computed in single precision. The Gram
    matrices never are, since they square the kernel's condition number.
    """

    def __init__(
        self,
        kernel: Kernel,
        points: Any,
        landmark_points: Any,
        landmark_rows: Array,
        batch: Batch,
        Y: Array,
        weights: Array,
        *,
        single: bool,
    ) -> None:
        self._kernel, self._batch, self._Y, self._weights = kernel, batch, Y, weights[:, None]
        self._points, self._landmark_points = points, landmark_points
        self.rank = len(landmark_rows)
        self._threaded = len(Y) * self.rank >= _THREADED_ENTRIES and not callable(kernel.form)
        self._dtype = np.float32 if single and kernel.form in OF_DISTANCE else np.float64
        landmarks = kernel.landmarks(landmark_points, landmark_rows)
        block = kernel.against(landmarks, self._dtype)
        self._square = kernel.against(landmarks)(landmark_points)
        self._size = self._square.diagonal().mean()  # by which a ridge suits any kernel

        def summarise(number: int) -> tuple[Array, Array, Any, Any]:
            cell = batch.cells[number]
            entries, w = block(points[cell]), self._weights[cell]
            K = entries.astype(np.float64, copy=False)
            if not batch.train[:, number].any():
                return entries, K, None, None
            weighted = K if np.ptp(w) == 0 else K * np.sqrt(w / w.max())
            gram = weighted.T @ weighted
            gram *= w.max()
            return entries, K, gram, K.T @ (w * Y[cell])

        found = self._each(summarise, len(batch.cells))
        self._entries, self._blocks, self._grams, self._pulls = zip(*found, strict=True)

    def _each(self, task: Callable[[int], T], count: int) -> list[T]:
        parts = map_ranges(
            lambda start, stop: [task(number) for number in range(start, stop)],
            count,
            at_most=count if self._threaded else 1,
        )
        return [result for part in parts for result in part]

    def fit(self, ridge: float, rank: int | None = None) -> SplitFits:
        """With a `rank`, on the first so many landmarks."""
        batch, m = self._batch, rank or self.rank

        def solve(split: int) -> tuple[Array, Array]:
            A, pulls = ridge * self._size * self._square[:m, :m], np.zeros((m, self._Y.shape[1]))
            for number in np.flatnonzero(batch.train[split]):
                A += self._grams[number][:m, :m]
                pulls += self._pulls[number][:m]
            upper = _cholesky(A)
            return upper, lapack.dpotrs(upper, pulls)[0]

        factors, coefs = map(list, zip(*self._each(solve, len(batch.train)), strict=True))
        places, pairs = np.arange(len(self._Y)), np.argwhere(batch.test)
        tested = [places[:0], *(places[batch.cells[number]] for _, number in pairs)]
        predicted = [self._Y[:0], *(self._blocks[c][:, :m] @ coefs[s] for s, c in pairs)]
        return SplitFits(ridge, factors, coefs, np.concatenate(tested), np.concatenate(predicted))

    def magnification(self) -> float:
        """By how much whitening these landmarks would magnify rounding errors."""
        return float(1 / _cholesky(self._square.copy()).diagonal().min())

    def overfitting(self, fits: SplitFits) -> float:
        """The share by which the first split's squared error is less on its training rows."""
        coef = fits.coefs[0]
        errors = [
            self._weights[cell, 0] @ np.square(K[:, : len(coef)] @ coef - self._Y[cell]).sum(axis=1)
            for K, cell in zip(self._blocks, self._batch.cells, strict=True)
        ]
        masses = [self._weights[cell].sum() for cell in self._batch.cells]
        trained = self._batch.train[0] @ errors / (self._batch.train[0] @ masses + 1e-300)
        weights = self._weights[fits.tested, 0]
        tested = weights @ np.square(fits.predicted - self._Y[fits.tested]).sum(axis=1)
        return float(1 - trained * weights.sum() / (tested + 1e-300))

    def slopes(self, fits: SplitFits, by_prediction: Array, own: Array | slice) -> KernelSlopes:
        """Carry a loss's derivatives by `fits.predicted` back, for a hyperbolic or rbf kernel.

        Those by the points are for the coordinates `own`. Each split costs one more solve, with
        the factor that its fit left.
        """
        batch, k = self._batch, self._Y.shape[1]
        by_split = np.zeros((len(self._Y), len(batch.test), k))
        splits = [np.full(len(self._blocks[c]), s) for s, c in np.argwhere(batch.test)]
        by_split[fits.tested, np.concatenate([fits.tested[:0], *splits])] = by_prediction
        direct = by_split.reshape(len(by_split), -1)
        pulled = sum(K.T @ direct[cell] for K, cell in zip(self._blocks, batch.cells, strict=True))
        parts: Sequence[Array] = np.hsplit(pulled, len(fits.factors))
        adjoint = np.hstack(
            [lapack.dpotrs(*pair)[0] for pair in zip(fits.factors, parts, strict=True)]
        )
        coefs = np.hstack(fits.coefs)
        both, landmarks = np.hstack([coefs, adjoint]), as_dense(self._landmark_points[:, own])

        def through(number: int) -> tuple[Array, Array, Array]:
            cell, K = batch.cells[number], self._blocks[number]
            trained = self._weights[cell] * np.repeat(batch.train[:, number], k)
            fitted, moved = np.hsplit(K @ both, 2)
            residuals = np.tile(self._Y[cell], len(batch.train)) - fitted
            left = np.hstack([direct[cell] - trained * moved, trained * residuals])
            by_entry = left.astype(self._dtype) @ both.T.astype(self._dtype)
            points = as_dense(self._points[cell][:, own])
            return self._chain(by_entry, self._entries[number], points, landmarks)

        by_square = -fits.ridge * self._size * adjoint @ coefs.T
        by_ridge = np.vdot(by_square, self._square)
        settings, by_point, by_landmark = zip(*self._each(through, len(batch.cells)), strict=True)
        square = self._chain(by_square, self._square, landmarks, landmarks)
        by_gamma, by_nu = sum(settings) + square[0]
        return KernelSlopes(
            by_ridge, by_gamma, by_nu, np.vstack(by_point), sum(by_landmark) + square[1] + square[2]
        )

    def _chain(self, G: Array, K: Array, Z: Array, L: Array) -> tuple[Array, Array, Array]:
        """From derivatives G by the entries of K, to those by log gamma and log nu, Z and L.

        With q = gamma·r² and s = 1 − log(K)/nu, the derivative of K by q is −K/s.
        """
        nu, logs = self._kernel.nu, np.log(K)
        G *= K
        first = float(np.vdot(G, logs))
        if np.isfinite(nu):
            G /= 1 - logs / nu
        second = float(np.vdot(G, logs))
        # A column of ones makes the products give the sums of G's rows and columns too.
        ones_Z, ones_L = (np.c_[points, np.ones(len(points))].astype(G.dtype) for points in (Z, L))
        rows, columns, twice = G @ ones_L, G.T @ ones_Z, 2 * self._kernel.gamma
        return (
            np.array([first + second, first - second], np.float64) / 2,
            twice * (rows[:, :-1] - rows[:, -1:] * Z),
            twice * (columns[:, :-1] - columns[:, -1:] * L),
        )
