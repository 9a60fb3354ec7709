"""Approximate leave-one-out (Rad and Maleki): one Newton step away from the fit on all rows.

Without row i, its predictor moves by ``q·slope / (1 − q·curvature)``, where q is the row's weight
times ``aᵀH⁻¹a``, and H is the Hessian on the active columns.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

import numpy as np
from scipy.linalg import LinAlgError, eigh

from ..._design import Array, DenseDesign, Design, kept, per_row, serial_blas
from ..datafit import Datafit, where_counted
from ..estimators.penalised import TrainingSet
from ..hessian import Hessian, SoftmaxHessian
from ..path.gram import padded
from ..path.routes import PathSolver
from ..penalty import ElasticNet, QuadraticPenalty
from ..preconditioners.factors import Cholesky, Spectral, truncated_root
from ..solution import Solution, to_shifted
from ..solvers.solver import Solver

_LARGEST_ORDER = 6000  # of the Hessian on the active columns
# With this many rows a column, leverages are small, and random probes estimate them well enough.
_TALL, _DEAR = 50, 1e9  # the second is multiplications, for exact leverages at one penalty
_PROBES = 8
_HIGH_LEVERAGE = 0.05  # a row that seems to have more gets its exact one
_TOGETHER = 6  # penalties whose probes share a pass
_PATH_TOL = 1e-2  # on tall data, for the point from which a fit takes its last Newton step


def _half_inverse(gram: Array, ridge: Array) -> Array:
    """W with WᵀW the inverse of ``gram + diag(ridge)``, or else its pseudo-inverse."""
    ridge = np.where(gram.diagonal() > 0, ridge, 1.0)
    try:
        return Cholesky(gram, ridge, np.float64).half
    except LinAlgError:
        nothing = QuadraticPenalty.build(0.0, np.ones((1, len(gram))), least_norm=False)
        return Spectral(truncated_root(gram + np.diag(ridge)), nothing).half


def _squared_norms(outputs: int, z: Array) -> Array:
    """``aᵀH⁻¹a`` as a matrix for each row, from the row times the half inverse."""
    z = z.reshape(len(z), outputs, -1)
    return z @ z.swapaxes(1, 2)


def _probed(n_penalties: int, z: Array) -> Array:
    """Each penalty's predictor, then the mean square of each one's probes."""
    probes = z[:, n_penalties:].reshape(len(z), n_penalties, -1)
    return np.hstack([z[:, :n_penalties], np.einsum("iar,iar->ia", probes, probes) / _PROBES])


def _moved(datafit: Datafit, weights: Array, z: Array, q: Array) -> Array:
    """The predictors z, which include the offset, once each row is left out."""
    _, slope, curvature = datafit.derivatives(where_counted(z, weights))
    q = q * weights[:, None, None]
    if (k := z.shape[1]) == 1:
        return z + q[:, 0] * slope / np.maximum(1 - q[:, 0] * curvature, 1e-12)
    hessians = curvature[:, :, None] * (np.eye(k) - curvature[:, None, :])
    remaining = (1 + 1e-12) * np.eye(k) - hessians @ q
    return z + (q @ np.linalg.solve(remaining, slope[:, :, None]))[:, :, 0]


def _moved_by_probes(
    probes: Array, halves: list[Array], design: Design, datafit: Datafit, weights: Array
) -> Array:
    """A column for each penalty. `probes` has their coefficients, and then each one's probes."""
    count = len(halves)
    found = design.visit(probes, partial(_probed, count), (2 * count,))
    for place, half in enumerate(halves):
        z, q = datafit.plus_offset(found[:, [place]]), found[:, count + place]
        curvature = datafit.derivatives(where_counted(z, weights))[2][:, 0]
        if (high := q * weights * curvature > _HIGH_LEVERAGE).any():
            q[high] = np.sum(design.forward_on(high, half) ** 2, axis=1)
        found[:, [place]] = _moved(datafit, weights, z, q[:, None, None])
    return found[:, :count]


class LeaveOneOut:
    def __init__(self, training: TrainingSet, solver: Solver) -> None:
        if training.constraint is not None:
            raise ValueError("cv='alo' does not apply under a constraint. Use a number of folds.")
        self._datafit = training.datafit
        self._design, self._weights = training.rows.design, training.rows.weights
        n, p = (self._weights > 0).sum(), self._design.n_columns
        is_tall = n >= _TALL * p and n * p * p > _DEAR and self._datafit.is_likelihood
        self._signs = solver.rng.choice([-1.0, 1.0], (_PROBES, p)) if is_tall else None
        solver = solver.stopped_by(tol=max(solver.tol, _PATH_TOL)) if is_tall else solver
        self._path = PathSolver(training.path_problem(training.every_row), solver)
        self._row_space: Design | None = None

    def follow(self, penalties: Sequence[ElasticNet]) -> Iterator[tuple[Solution, Array]]:
        """For each penalty: the fit on all rows, and each row's predictors when it is left out."""
        total, path = self._weights.sum(), self._path
        fits = (
            (solution, self._datafit.penalty(penalty, total), path.hessian)
            for penalty, (solution,) in zip(penalties, path.follow(penalties), strict=True)
        )
        while batch := list(islice(fits, _TOGETHER)):
            solutions, scaled, hessians = zip(*batch, strict=True)
            coef = np.array([to_shifted(self._design, s.slopes, s.intercept) for s in solutions])
            if self._signs is None or any(hessian is None for hessian in hessians):
                yield from zip(solutions, map(self._exactly, coef, scaled), strict=True)
            else:
                found = self._by_probes(coef[:, 0], scaled, hessians)
                yield from zip(solutions, found, strict=True)

    def _by_probes(
        self, coef: Array, penalties: Sequence[ElasticNet], hessians: Sequence[Array]
    ) -> Iterator[Array]:
        """The probes are the same for every penalty, so their noise hardly moves the best one."""
        assert self._signs is not None
        halves, design = [], self._design
        for own, penalty, hessian in zip(coef, penalties, hessians, strict=True):
            active = np.flatnonzero(np.append(_is_active(own[None], penalty)[0], True))
            ridge = padded(penalty)[1][active]
            with serial_blas():
                half = _half_inverse(hessian[np.ix_(active, active)], ridge)
            halves.append(np.zeros(hessian.shape))
            halves[-1][np.ix_(active[: len(half)], active)] = half
        probes = np.vstack([coef, *(self._signs @ half for half in halves)])
        on_block, *vectors = self._datafit.on_blocks(partial(_moved_by_probes, probes, halves))
        moved = design.by_row(on_block, (len(coef),), *vectors, self._weights)
        return (moved[:, [place]] for place in range(len(coef)))

    def _exactly(self, coef: Array, penalty: ElasticNet) -> Array:
        with self._design.threads():
            z, k = self._datafit.plus_offset(self._design.forward(coef)), len(coef)
            curvature = kept(self._datafit.derivative(2, where_counted(z, self._weights)))
            design, active, ridge = self._active_part(coef, penalty)
            if k == 1:
                gram = Hessian(design, self._weights * curvature[:, 0]).gram(np.float64)
            else:
                hessian = SoftmaxHessian(design, self._weights, curvature)
                gram = hessian.by_class(hessian.gram(np.float64))
            places = np.flatnonzero(active)
            narrow = _half_inverse(gram[np.ix_(places, places)], np.tile(ridge, k)[places])
            half = np.zeros((len(narrow), active.size))
            half[:, places] = narrow
            by_output = half.reshape(len(half), k, -1).swapaxes(0, 1).reshape(-1, design.n_columns)
            q = design.visit(by_output, partial(_squared_norms, k), (k, k))
        return kept(per_row(*self._datafit.on_blocks(_moved), self._weights, z, q))

    def _active_part(self, coef: Array, penalty: ElasticNet) -> tuple[Design, Array, Array]:
        """A design that spans the active columns, each output's among them, and their ridge."""
        design, active, factors = self._design, _is_active(coef, penalty), penalty.factors
        is_wide = design.n_rows < design.n_columns and design.n_rows * len(coef) <= _LARGEST_ORDER
        if is_wide and penalty.is_smooth and np.all(factors == 1):
            # A ridge penalty is the same in any orthonormal basis, such as one of the rows' span.
            if self._row_space is None:
                values, vectors = eigh(design.outer())
                rows = vectors * np.sqrt(np.maximum(values, 0))
                self._row_space = DenseDesign(rows, np.zeros(len(rows)), design.constant)
            design, factors = self._row_space, np.ones(design.n_rows)
            active = np.ones((len(coef), design.n_rows), dtype=bool)
        elif not (used := np.asarray(active.any(axis=0))).all():
            used[used.argmax()] = True  # A design needs a column.
            design = design.columns(np.flatnonzero(used))
            active, factors = active[:, used], factors[used]
        if (order := design.n_columns * len(coef)) > _LARGEST_ORDER:
            raise ValueError(
                f"cv='alo' would invert a {order:,} × {order:,} matrix, and its limit is "
                f"{_LARGEST_ORDER:,} a side. Use a number of folds."
            )
        intercepts = np.ones((len(coef), 1), dtype=bool)
        return design, np.hstack([active, intercepts]), np.append(penalty.l2 * factors, 0)


def _is_active(coef: Array, penalty: ElasticNet) -> Array:
    return (coef[:, :-1] != 0) | (penalty.thresholds == 0)
