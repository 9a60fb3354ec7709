"""The kernel's eigenfunctions, in which any number of steps on the squared loss is one filter."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import blas, eigh, lapack

from .._design import Array
from .factor import Factor
from .kernels import OF_DISTANCE

_CONSTANT_MISSED = 1e-4
_ROUGH_RANK = 1500


def _upper_times(upper: Array, matrix: Array) -> Array:
    return blas.dtrmm(1.0, upper.T, matrix.T, side=1, lower=1).T if matrix.size else matrix


def _pull(_: Array, slopes: Array) -> tuple[Array, Array]:
    return np.zeros(1), slopes


def step_filter(rates: Array, steps: Array, *, average: bool) -> Array:
    """The share ``1 − (1 − rate)ᵗ`` of each component that is fitted, a row for each t.

    With `average`, its mean over steps 1 to t.
    """
    t = np.asarray(steps, dtype=np.float64)[:, None]
    gentle = rates < 0.5
    fitted = np.empty((len(t), len(rates)))
    fitted[:, gentle] = -np.expm1(t * np.log1p(-rates[gentle]))
    fitted[:, ~gentle] = 1 - (1 - rates[~gentle]) ** t
    if not average:
        return fitted
    # The closed form cancels to nothing where its series needs only two terms.
    series = rates * (t + 1) / 2 * (1 - rates * (t - 1) / 3)
    return np.where(rates * t < 1e-5, series, 1 - (1 - rates) * fitted / (t * rates))


@dataclass(frozen=True)
class Spectrum:
    """Eigenvalues of the weighted kernel, largest first, and the targets in its eigenbasis.

    Eigenfunction j has unit norm in the kernel's space and mean square `values[j]`. `pulls` are
    its mean products with the targets, whose mean squares are `energy`.
    """

    factor: Factor
    values: Array
    vectors: Array
    pulls: Array
    energy: Array

    @cached_property
    def basis(self) -> Array:
        """Each eigenfunction as weights on the landmarks, and a constant."""
        return np.vstack(
            [_upper_times(self.factor.pivots.whitener, self.vectors[:-1]), self.vectors[-1]]
        )

    def functions(self, places: Array) -> Array:
        """The eigenfunctions' values on these rows of the sample."""
        return self.factor.kernel_rows(places) @ self.basis[:-1] + self.basis[-1]

    def fitted(self, rate: float, steps: float) -> Array:
        """The values on all rows after so many steps on the squared loss."""
        (shares,) = step_filter(rate * self.values, np.array([steps]), average=False)
        return self.factor.tiles.values(self.basis @ ((shares / self.values)[:, None] * self.pulls))

    def with_targets(self, Y: Array) -> Self:
        weights, nothing = self.factor.sample.weights, np.zeros((self.factor.rank + 1, Y.shape[1]))
        pulled = self.factor.tiles.sweep(nothing, _pull, weights[:, None] * Y)[1]
        return replace(self, pulls=self.basis.T @ pulled, energy=weights @ Y**2)

    def residual_squares(self, filters: Array) -> Array:
        """The mean squared residual of each target, a row for each filter."""
        shares = self.pulls**2 / self.values[:, None]
        rounding = 8 * np.finfo(self.factor.dtype).eps * self.energy
        beyond = np.maximum(self.energy - shares.sum(axis=0), rounding)
        return beyond + (1 - filters) ** 2 @ shares


def _constant_missed(gram: Array) -> float:
    """The mean square that the other columns leave of the last, which is all ones."""
    upper, failed = lapack.dpotrf(gram + np.diag(1e-7 * gram.diagonal() + 1e-300))
    return 0.0 if failed else upper[-1, -1] ** 2


def _needs_centring(covariance: Array, means: Array) -> bool:
    """Whether a constant can be made of the features only by giving up some of their variation.

    That is so of a linear kernel, however far from zero its columns lie and however nearly
    constant that makes one feature.
    """
    variance, size = covariance.trace(), covariance.trace() + means @ means
    if variance <= 1e-13 * size:
        return False
    jitter = 1e-7 * np.maximum(covariance.diagonal(), 0) + 1e-15 * (means**2 + variance)
    upper, failed = lapack.dpotrf(covariance + np.diag(jitter))
    if failed:
        return False
    missed = 1 / (1 + means @ lapack.dpotrs(upper, means)[0])
    return missed > _CONSTANT_MISSED * variance / size


def decompose(factor: Factor, moments: Array, *, intercept: bool, rough: bool = False) -> Spectrum:
    """The spectrum, from the second moments of ``[F, 1, Y]``.

    Boosting starts from the best constant and leaves the rest to the kernel. A kernel that
    cannot make a constant, such as the linear one, is given one if there is to be an intercept.
    `rough` eigenvalues are good enough to precondition with, and come in half the time.
    """
    m, level = factor.rank, 0.0
    gram, centres = moments[: m + 1, : m + 1].copy(), np.zeros(m)
    if intercept and m and factor.kernel.form not in OF_DISTANCE:
        means = moments[m, :m]
        if _needs_centring(covariance := gram[:m, :m] - np.outer(means, means), means):
            centres, gram[:m, :m], gram[m, :m], gram[:m, m] = means, covariance, 0, 0
    if intercept and _constant_missed(gram) > _CONSTANT_MISSED:
        level = np.sqrt(gram.diagonal()[:m].mean()) if m else 1.0
    sizes = np.append(np.ones(m), level)
    gram[m] *= level
    gram[:, m] *= level
    gram = gram.astype(factor.dtype if rough and m > _ROUGH_RANK else np.float64, copy=False)
    values, vectors = eigh(gram.T, driver="evd", overwrite_a=True, check_finite=False)
    kept = np.flatnonzero(values > 1e-15 * max(values[-1], 0))[::-1]
    values, vectors = values[kept].astype(np.float64), vectors[:, kept] * sizes[:, None]
    vectors[m] -= centres @ vectors[:m]
    if not len(values):  # the kernel is 0, and so is every function
        values, vectors = np.ones(1), np.zeros((m + 1, 1))
    pulls = vectors.T @ moments[: m + 1, m + 1 :]
    return Spectrum(factor, values, vectors, pulls, moments.diagonal()[m + 1 :].copy())
