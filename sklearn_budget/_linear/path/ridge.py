"""Ridge solutions for many penalties, and each row's error when it is left out."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ..._common.progress import Bar
from ..._design import Array, filled, random_like, spans
from ..hessian import Hessian
from ..penalty import QuadraticPenalty
from ..preconditioners.schedule import LARGEST_FACTOR, Approximation
from ..solution import Solution, predictions, to_shifted
from ..solvers.compress import compress
from ..solvers.driver import Run, run
from ..solvers.least_squares import Targets, iterates, solve_ridge
from ..solvers.plan import plan_ridge
from ..solvers.solver import Solver
from .dual import Dual
from .eigen import EigenSchedule, GeneralisedEigen

_BLOCK_ENTRIES = 2**23  # of the targets that are iterated on together
_DECOMPOSED_SPARSE = 2500  # columns: past that, iterating for each penalty costs less
_TRACE_PROBES = 8


class RidgePath:
    """With `exact`, the whole Gram matrix is decomposed, as leaving rows out requires."""

    def __init__(
        self,
        hessian: Hessian,
        y: Array,
        alphas: Array,
        solver: Solver,
        *,
        exact: bool,
    ) -> None:
        self._hessian, self._y, self._alphas = hessian, y, alphas
        self._design, self._targets = hessian.design, Targets.of(y, hessian)
        self._solver = solver
        design, outputs = self._design, len(alphas) * y.shape[1]
        side = min(design.n_rows, design.n_columns)
        if exact and side > LARGEST_FACTOR:
            raise ValueError(
                f"Exact leave-one-out would decompose a {side:,} × {side:,} matrix, and its limit "
                f"is {LARGEST_FACTOR:,} a side. Use cv='gcv', or a number of folds."
            )
        weakest = QuadraticPenalty.build(alphas.min(), hessian.moments, least_norm=False)
        plan = plan_ridge(design, outputs, solver, weakest)
        dear = design.is_sparse and side > _DECOMPOSED_SPARSE and solver.name != "direct"
        self._decomposed = exact or not (dear or plan.approximations[0].kind == "diagonal")
        self._by_rows = self._decomposed and design.n_rows <= design.n_columns
        if exact or plan.approximations[0].kind == "exact" or self._by_rows:
            plan = replace(
                plan,
                solver="direct",
                approximations=[Approximation("exact")],
                single_precision=False,
            )
        schedule = plan.schedule(solver.rng, hessian.moments)
        self._name, self._eigens = plan.solver, EigenSchedule(schedule, hessian, hessian.moments)

    @cached_property
    def _dual(self) -> Dual:
        return Dual(self._hessian, self._alphas.min())

    def solutions(self, alphas: Array) -> list[Solution]:
        """For these of the path's penalties, in their order."""
        if not self._decomposed or (self._by_rows and not self._dual.accurate):
            return self._one_by_one(self._y, alphas)
        t, size = self._y.shape[1], max(1, _BLOCK_ENTRIES // self._y.size)
        coef, n_iter = np.empty((len(alphas), t, self._design.n_columns)), np.ones(len(alphas), int)
        history = [0.0]
        if self._by_rows:
            coef = self._dual.coef(self._targets.values, alphas)
        for band, _ in () if self._by_rows else self._eigens.bands(alphas):
            for places in (band[part] for part in spans(0, len(band), size)):
                outcome = self._together(alphas[places])
                coef[places] = outcome.coef.reshape(len(places), t, -1)
                n_iter[places], history = outcome.n_iter, outcome.history
        how = self._name, self._eigens.schedule.sketch_size, history
        return [
            Solution.of(self._design, one, np.full(t, count, np.int32), *how)
            for one, count in zip(self._targets.restored(coef), n_iter, strict=True)
        ]

    @cached_property
    def _moment(self) -> Array:
        return self._design.backward(self._targets.values * self._hessian.weights[:, None])

    def _together(self, alphas: Array) -> Run:
        t, eigens = self._y.shape[1], self._eigens
        eigens.alphas, columns = np.repeat(alphas, t), np.tile(np.arange(t), len(alphas))
        penalty = eigens.penalty(alphas.min()).varied(eigens.alphas)
        problem = self._targets.equations(self._hessian, penalty, columns)
        problem = replace(problem, moment=self._moment[columns])
        start = np.zeros_like(penalty.diagonal)
        with self._design.threads():
            outcome = run(iterates(problem, eigens, start), self._solver.stopping)
        outcome.warn_unless_converged(self._name)
        return outcome

    def _one_by_one(self, y: Array, alphas: Array) -> list[Solution]:
        """From the strongest penalty down, each started where the last few point."""
        found: dict[float, Solution] = {}
        stopping, distinct = self._solver.stopping, np.unique(alphas)
        with Bar.of(stopping.name, stopping.verbose) as bar:
            for alpha in distinct[::-1]:
                start, every = _extrapolated(found, alpha), np.full(y.shape[1], alpha)
                found[alpha] = solve_ridge(self._hessian, y, every, self._solver.quiet, start)
                bar.show(len(found) / len(distinct), f"alpha {alpha:.3g}")
        return [found[alpha] for alpha in alphas]

    def residuals(self, *, generalised: bool) -> Array:
        """Of each row when it is left out, as (row, target, alpha).

        If `generalised`, every row is taken to have the mean leverage.
        """
        targets, alphas = self._targets, self._alphas
        if generalised and not self._by_rows:
            return self._generalised()
        with Bar.of("Leaving rows out", self._solver.stopping.verbose) as bar:
            if self._by_rows:
                out = self._dual.residuals(targets.values, alphas, generalised=generalised)
            else:
                out = filled(self._y, None, self._y.shape[1], len(alphas))
                for band, eigen in self._eigens.bands(alphas):
                    assert eigen is not None
                    bar.approach(1, 0.4, "decomposed")
                    out[:, :, band] = self._leave_out(eigen, band)
            bar.show(1, f"{len(alphas)} alphas")
        out *= targets.unit[:, None]
        return out

    def _leave_out(self, eigen: GeneralisedEigen, band: Array) -> Array:
        shrinkage = eigen.shrinkage(self._alphas[band]).T
        coordinates = (eigen.directions @ self._moment.T)[:, :, None] * shrinkage[:, None]

        def errors(Z: Array, y: Array, weights: Array) -> Array:
            seen = y[:, :, None] - np.tensordot(Z, coordinates, 1)
            unseen = 1 - weights[:, None] * (np.square(Z, out=Z) @ shrinkage)
            return seen / np.maximum(unseen, 1e-15)[:, None]

        vectors = self._targets.values, self._hessian.weights
        return self._design.visit(eigen.directions, errors, coordinates.shape[1:], *vectors)

    def _generalised(self) -> Array:
        n = (self._hessian.weights > 0).sum()
        out = predictions(self._design, self.solutions(self._alphas))
        out = np.subtract(self._y[:, :, None], out, out=out)
        out /= np.maximum(1 - self._freedom() / n, 1e-15)
        return out

    def _freedom(self) -> Array:
        """The trace of each hat matrix: from the decomposition, or else from fits to noise."""
        alphas, weights = self._alphas, self._hessian.weights
        if self._decomposed:
            freedom = np.empty(len(alphas))
            for band, eigen in self._eigens.bands(alphas):
                assert eigen is not None
                freedom[band] = eigen.freedom(alphas[band])
            return freedom
        noise = np.copysign(1, random_like(weights, self._solver.rng, _TRACE_PROBES) - 0.5)
        noise *= ((weights > 0) / np.sqrt(weights + (weights == 0)))[:, None]
        pulls = self._design.backward(noise * weights[:, None])
        fits = (
            to_shifted(self._design, s.slopes, s.intercept) for s in self._one_by_one(noise, alphas)
        )
        return np.array([np.sum(coef * pulls) / _TRACE_PROBES for coef in fits])


def _extrapolated(found: dict[float, Solution], alpha: float) -> tuple[Array, Array] | None:
    """Slopes and intercepts from a polynomial in log alpha, through the latest near ones."""
    known = [a for a in list(found)[-4:] if a < 3 * alpha] or list(found)[-1:]
    if not known:
        return None
    logs = np.log(np.array(known) / (alpha or 1))
    shares = [np.prod([b / (b - a) for b in logs if b != a]) for a in logs]
    slopes, intercepts = zip(*((found[a].slopes, found[a].intercept) for a in known), strict=True)
    return np.tensordot(shares, slopes, 1), np.tensordot(shares, intercepts, 1)


def solve_path(rows: Hessian, y: Array, alphas: Array, solver: Solver) -> list[Solution]:
    if solver.name != "sketch_and_solve":
        return RidgePath(rows, y, alphas, solver, exact=False).solutions(alphas)
    small = compress(rows, y, solver)
    path = solve_path(small.hessian, small.y, alphas, small.solver)
    return [small.restored(one) for one in path]
