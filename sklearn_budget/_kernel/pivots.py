"""Choosing landmarks by pivoted Cholesky: among all rows, or at random from a bounded pool."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import eigvalsh, lapack

from .._design import Array
from .kernels import Kernel
from .sample import Sample

# Of the kernel's diagonal: what is left of a row below this is not worth a landmark.
_EXACT_FLOOR, _RANDOM_FLOOR = 1e-13, 1e-11
_ROUNDING = 1e-5  # a user's kernel may have been computed in single precision
_PROPOSALS = 160


@dataclass(frozen=True)
class Pivots:
    """Places in the sample, and the inverse of their kernel's upper Cholesky factor."""

    places: Array
    whitener: Array


NO_PIVOTS = Pivots(np.empty(0, np.intp), np.empty((0, 0)))


def not_semidefinite(evidence: str) -> ValueError:
    return ValueError(
        f"The kernel is not positive semidefinite: {evidence}. A kernel must be a symmetric "
        "similarity, such as exp(-distance**2), and not a distance."
    )


def points_at(kernel: Kernel, sample: Sample, places: Array | slice) -> Any:
    """The kernel's points for a few places in the sample, whose rows are fetched."""
    return kernel.points(sample.X[sample.rows[places]], sample.folds[places])


def _square(kernel: Kernel, points: Any, rows: Array) -> Array:
    with np.errstate(over="ignore", invalid="ignore"):
        K = kernel.against(kernel.landmarks(points, rows))(points)
    if not np.abs(K).max() < 1e150:
        raise ValueError("The kernel's values overflow. Rescale X, or lower gamma or degree.")
    return K


def rounding_level(kernel: Kernel, sample: Sample, most_rows: int, is_exact: bool) -> float:
    """How far rounding has taken a user's kernel from a semidefinite one. More is an error."""
    if not kernel.is_given:
        return 0.0
    rows = sample.rows[:: -(-len(sample.rows) // most_rows)]
    K = _square(kernel, sample.X[rows], rows)
    size = np.abs(K).max()
    if (asymmetry := np.abs(K - K.T).max()) > 10 * _ROUNDING * size:
        raise not_semidefinite(f"it differs from its transpose by up to {asymmetry:.3g}")
    values = eigvalsh(K)
    if values[0] < -_ROUNDING * max(values[-1], size):
        raise not_semidefinite(f"its eigenvalues run from {values[0]:.3g} to {values[-1]:.3g}")
    rounding = float(max(-values[0], 0))
    diagonal = K.diagonal().mean()
    variation = (K.diagonal() - K.mean(axis=0)).mean()  # the rows' variance in the kernel's space
    floor = max(diagonal * (_EXACT_FLOOR if is_exact else _RANDOM_FLOOR), rounding)
    if np.ptp(K) > 0 and variation < min(10 * floor, _ROUNDING * diagonal):
        raise ValueError(
            f"The kernel's values are all near {diagonal:.3g}, and what tells its rows apart is "
            "lost in rounding. This happens if a column's mean is far larger than its spread. "
            "Centre the columns before computing the kernel, or give X itself and name the kernel."
        )
    return rounding


def _inverse(upper: Array) -> Array:
    return np.triu(lapack.dtrtri(upper)[0]) if len(upper) else upper


def all_pivots(kernel: Kernel, sample: Sample, rounding: float) -> Pivots:
    """The exact kernel: every row but those that the others explain to within rounding."""
    K = _square(kernel, points_at(kernel, sample, slice(None)), sample.rows)
    # Each row is judged against its own size, or one huge row would hide all the others.
    sizes = np.sqrt(np.maximum(K.diagonal(), max(rounding / _EXACT_FLOOR * 10, 1e-300)))
    K /= sizes
    K /= sizes[:, None]
    upper, order, rank, _ = lapack.dpstrf(K.T, tol=_EXACT_FLOOR, overwrite_a=True)
    places = order[:rank].astype(np.intp) - 1
    return Pivots(places, _inverse(upper[:rank, :rank]) / sizes[places, None])


def more_pivots(
    kernel: Kernel,
    sample: Sample,
    known: Pivots,
    unexplained: Array,
    rank: int,
    rounding: float,
    rng: np.random.Generator,
    importance: Array | None = None,
) -> Pivots:
    """Add landmarks up to `rank` by randomly pivoted Cholesky, or until the pool is explained.

    The pool is a random sample, by `importance` if there is one, and the rows of which the `known`
    landmarks explain least.
    """
    n, m = len(sample.rows), len(known.places)
    size, waits = 2 * (rank - m) + 1000, rng.exponential(size=n)
    if importance is not None:
        size, waits = 3 * (rank - m) // 2 + 100, waits / importance
        waits[known.places] = np.inf
    drawn = np.argpartition(waits, min(size, n - 1))[:size]
    worst = np.argsort(-unexplained, kind="stable")[: (rank - m) // 8 + 8] if m else drawn
    pool = np.union1d(drawn, worst)
    rows = sample.rows[pool]
    points = points_at(kernel, sample, pool)
    diagonal = kernel.diagonal(sample.X, rows, sample.folds[pool])

    def columns(chosen: Any, numbers: Array) -> Array:
        return kernel.against(kernel.landmarks(chosen, numbers))(points)

    F = np.empty((len(pool), rank), order="F")
    if m:
        found = columns(points_at(kernel, sample, known.places), sample.rows[known.places])
        F[:, :m] = found @ known.whitener
    left = diagonal - np.einsum("ij,ij->i", F[:, :m], F[:, :m])
    floor = np.maximum(_RANDOM_FLOOR * diagonal, 10 * rounding)
    taken: list[int] = []
    while (r := m + len(taken)) < rank and (left := np.where(left > floor, left, 0)).any():
        offered = rng.choice(len(pool), _PROPOSALS, p=left / left.sum())
        residual = (
            _square(kernel, points[offered], rows[offered]) - F[offered, :r] @ F[offered, :r].T
        )
        bars = np.maximum(left[offered] * rng.uniform(0.01, 1, _PROPOSALS), floor[offered])
        accepted, lower = _thin(residual, bars, rank - r)
        if len(new := offered[accepted]):
            added = (columns(points[new], rows[new]) - F[:, :r] @ F[new, :r].T) @ _inverse(lower.T)
            added[new] = lower
            F[:, r : r + len(new)] = added
            left -= np.einsum("ij,ij->i", added, added)
            taken += new.tolist()
        left[new if len(new) else offered] = 0
    corner = _inverse(F[taken, m:r].T)
    whitener = np.zeros((r, r))
    whitener[:m, :m], whitener[m:, m:] = known.whitener, corner
    whitener[:m, m:] = -known.whitener @ F[taken, :m].T @ corner
    return Pivots(np.concatenate([known.places, pool[taken]]), whitener)


def _thin(residual: Array, bars: Array, most: int) -> tuple[list[int], Array]:
    """Accept proposals by rejection sampling, as if drawn one by one; return their factor too."""
    accepted: list[int] = []
    lower = np.zeros_like(residual)
    for i, bar in enumerate(bars):
        k = len(accepted)
        column = residual[i:, i] - lower[i:, :k] @ lower[i, :k]
        if column[0] > bar and k < most:
            lower[i:, k] = column / np.sqrt(column[0])
            accepted.append(i)
    return accepted, lower[accepted, : len(accepted)]
