"""Preconditioners that factor a Hessian, or a sketch of one, in as much precision as it needs."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from scipy.linalg import LinAlgError, blas, cho_solve, cholesky, eigh, lapack, qr, svd

from ..._design import Array, map_ranges, serial_blas, spans
from ..penalty import QuadraticPenalty

Precision = type[np.floating]
T = TypeVar("T")

EPSILON = float(np.finfo(np.float64).eps)

# A Gram matrix's eigenvalues below this share of the largest are not safely above its rounding.
_TRUSTED_EIGENVALUE = {np.float32: 1.2e-6, np.float64: 1e-12}
# Smaller factorisations gain less from BLAS's threads than ours then lose to them.
_THREADED_ORDER = 2500
_LONG, _SPAN = 2**19, 2**15  # entries of a vector


def _by_span(task: Callable[[slice], T], length: int) -> list[T]:
    """For arithmetic on long vectors: our threads share out spans that stay in the cache."""
    parts = map_ranges(lambda i, j: [*map(task, spans(i, j, _SPAN))], length, at_most=length)
    return [result for part in parts for result in part]


def dots(left: Array, right: Array) -> Array:
    """The inner product of each pair of rows. (BLAS would wake its threads for a long one.)"""
    if left.shape[1] < _LONG:
        return np.einsum("tp,tp->t", left, right)
    return np.sum(_by_span(lambda own: dots(left[:, own], right[:, own]), left.shape[1]), axis=0)


def plus(vectors: Array, factors: Array, others: Array) -> Array:
    """``vectors + factors * others``, in one new array rather than two."""
    if vectors.shape[1] < _LONG:
        out = factors * others
        out += vectors
        return out
    out, (factors, others) = np.empty(vectors.shape), np.broadcast_arrays(factors, others)

    def task(own: slice) -> None:
        np.multiply(factors[:, own], others[:, own], out=out[:, own])
        out[:, own] += vectors[:, own]

    _by_span(task, vectors.shape[1])
    return out


class Inverse(ABC):
    """A way to solve with one positive definite matrix P. It never changes once it is made."""

    #: About the factor by which a product with X magnifies rounding error.
    condition = 1e3
    #: Rows that span the directions that P takes to be flat, if there are any.
    flat: Array | None = None

    @abstractmethod
    def solve(self, gradient: Array) -> Array:
        """``P⁻¹ gradient``, for each row."""

    def error(self, gradient: Array, solved: Array) -> Array:
        """For each row, the distance to the minimum in P's norm, if P were the Hessian."""
        return np.sqrt(np.abs(dots(gradient, solved)))

    def assess(self, gradient: Array) -> tuple[Array, Array]:
        """The solve and the error."""
        solved = self.solve(gradient)
        return solved, self.error(gradient, solved)


@dataclass(frozen=True)
class Preconditioner:
    """The inverse of an approximation P of the Hessian H, and how far it can be trusted."""

    inverse: Inverse
    #: How far √(gᵀH⁻¹g) may exceed √(gᵀP⁻¹g).
    margin: float = 1.0
    #: Whether P is H but for rounding.
    exact: bool = False
    #: A sketch's dimension over its rows.
    crowding: float = 0.0
    #: A simpler inverse that gives better steps, where a sketch's correlations are only its noise.
    plainer: Inverse | None = None

    def solve(self, gradient: Array) -> Array:
        return self.inverse.solve(gradient)

    def error(self, gradient: Array, solved: Array) -> Array:
        """An upper estimate of the distance to the minimum, in H's norm, for each row."""
        return self.margin * self.inverse.error(gradient, solved)

    def assess(self, gradient: Array) -> tuple[Array, Array]:
        solved, error = self.inverse.assess(gradient)
        return solved, self.margin * error


def largest_eigenvalue(operator: Callable[[Array], Array], order: int) -> float:
    """A few power iterations, from a fixed start: right to a small factor."""
    vector = np.cos(np.arange(order) ** 2.0) + 0.1
    for _ in range(4):
        vector = operator(vector / np.linalg.norm(vector))
    return float(np.linalg.norm(vector))


class Cholesky(Inverse):
    """The factor of ``gram + diag(diagonal)``, scaled to a unit diagonal.

    Raises LinAlgError if the precision `dtype`, in which `gram` was summed, is too little for it.
    """

    def __init__(self, gram: Array, diagonal: Array, dtype: Precision) -> None:
        limits, total = np.finfo(dtype), gram.diagonal() + diagonal
        if not np.all((total > limits.tiny / limits.eps**2) & (total < limits.max)):
            raise LinAlgError("The matrix is out of this precision's range.")
        self._scale = 1 / np.sqrt(total)
        order, scale = len(total), self._scale.astype(gram.dtype)
        scaled = np.multiply(gram, scale, dtype=gram.dtype)
        scaled *= scale[:, None]
        scaled = scaled.astype(dtype, copy=False)
        np.fill_diagonal(scaled, 1)
        with serial_blas() if order < _THREADED_ORDER else nullcontext():
            largest = largest_eigenvalue(lambda v: scaled @ v.astype(dtype), order)
            factor = cholesky(scaled.T, lower=True, overwrite_a=True, check_finite=False)
            self._factor = factor.astype(np.float64, copy=False)
            with np.errstate(over="ignore", invalid="ignore"):
                inverse = largest_eigenvalue(self._solve_scaled, order)
        if not inverse * (largest + 4) * _TRUSTED_EIGENVALUE[dtype] < 1:
            raise LinAlgError("The matrix is too ill-conditioned for this precision.")
        self.condition = (largest * inverse) ** 0.5

    def _solve_scaled(self, columns: Array) -> Array:
        if columns.size > len(columns):
            with serial_blas():
                return cho_solve((self._factor, True), columns, check_finite=False)
        # For one vector this is several times faster, since it does not copy the factor in blocks.
        half = blas.dtrsv(self._factor, columns.ravel(), lower=True)
        return blas.dtrsv(self._factor, half, lower=True, trans=1).reshape(columns.shape)

    def solve(self, gradient: Array) -> Array:
        return self._solve_scaled((gradient * self._scale).T).T * self._scale

    @property
    def half(self) -> Array:
        """A matrix W with WᵀW the inverse."""
        return np.tril(lapack.dtrtri(self._factor, lower=True)[0]) * self._scale


def effective_dimension(rows: Array, strength: float) -> float:
    """``Σ σ²/(σ² + strength)`` over the singular values of a matrix that has few rows."""
    with np.errstate(over="ignore", invalid="ignore"):
        gram = rows @ rows.T
    try:
        half = Cholesky(gram, np.full(len(gram), strength), np.float64).half
    except LinAlgError:
        return len(gram)
    return len(gram) - strength * np.einsum("ij,ij", half, half)


def truncated_root(gram: Array) -> Array:
    """A matrix R with RᵀR = gram, but for the directions that rounding leaves in doubt."""
    scale = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
    values, vectors = eigh(gram / scale / scale[:, None], check_finite=False, driver="evd")
    kept = values > _TRUSTED_EIGENVALUE[np.float64] * values[-1]
    return (vectors[:, kept] * np.sqrt(values[kept])).T * scale


def thin_svd(matrix: Array, *, full_matrices: bool = False) -> tuple[Array, Array, int]:
    """The singular values, the right singular vectors as rows, and the numerical rank."""
    try:
        _, values, vectors = svd(matrix, full_matrices, check_finite=False)
    except LinAlgError:
        _, values, vectors = svd(matrix, full_matrices, check_finite=False, lapack_driver="gesvd")
    noise = 8 * EPSILON * max(matrix.shape) ** 0.5 * values[0]
    return values, vectors, int(np.count_nonzero(values > noise))


class Spectral(Inverse):
    """The pseudo-inverse of ``rootᵀroot`` plus the penalty, by an SVD that never squares it.

    The rank is decided with columns scaled alike, so that it does not depend on their units.
    Every solve is then orthogonal, in the original units, to the flat directions.
    """

    def __init__(self, root: Array, penalty: QuadraticPenalty) -> None:
        penalised = np.diag(np.sqrt(penalty.diagonal))[penalty.diagonal > 0]
        stacked = np.vstack([root, penalised])
        scale = np.abs(stacked).max(axis=0)
        scale[scale == 0] = 1
        stacked /= scale
        values, vectors, rank = thin_svd(stacked, full_matrices=len(stacked) < len(scale))
        self.half = vectors[:rank] / values[:rank, None] / scale
        self.condition = values[0] / values[rank - 1]
        if rank < len(scale):
            # Unscaling would magnify the rounding noise of a column that takes no part.
            flat = vectors[rank:]
            flat[:, np.linalg.norm(flat, axis=0) < min(100 * EPSILON * self.condition, 1e-9)] = 0
            self.flat = flat / scale
            self._remove_flat(self.flat, penalty.is_slope)

    def _remove_flat(self, flat: Array, is_slope: Array) -> None:
        basis, triangle = qr(flat[:, is_slope].T, mode="economic", check_finite=False)
        amounts = np.linalg.lstsq(triangle, basis.T @ self.half[:, is_slope].T)[0]
        self.half -= amounts.T @ flat

    def solve(self, gradient: Array) -> Array:
        return gradient @ self.half.T @ self.half
