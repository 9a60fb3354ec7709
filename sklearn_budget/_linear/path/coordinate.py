"""An L1 path whose active columns are too many to factor, as in text.

Each proximal Newton step is found by coordinate descent over the columns that are active or want
to be, with Anderson's acceleration. It holds one copy of the training rows, by columns.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..._design import Array, TiledDesign, serial_blas
from ..penalty import ElasticNet
from ..solution import Solution
from ..solvers.anderson import anderson_mixture
from ..solvers.solver import Solver
from .block import SETTLED
from .follower import NEIGHBOURS, Follower, PathProblem, Trail, mixed
from .gram import NOISE

_EPOCHS = 5  # between two extrapolations
_MOST_CYCLES = 400  # of those, for one Newton step
_FORCING = 0.1  # a Newton step may be out by this share of its length
_ENTERING = 1000  # columns at once, or as many as are active


class _NewtonStep:
    """The quadratic model on some columns, whose rows have these slopes and curvatures."""

    def __init__(
        self, X: Any, slope: Array, curvature: Array, penalty: ElasticNet, constant: float
    ) -> None:
        from . import coordinate_kernel

        self._X, self._slope, self._curvature, self._penalty = X, slope, curvature, penalty
        unsigned = (part.view(f"u{part.itemsize}") for part in (X.indptr, X.indices))
        self._matrix, self._epoch = (*unsigned, X.data), coordinate_kernel.epoch
        moments = np.empty((2, X.shape[1]))
        coordinate_kernel.measure(*self._matrix, curvature, moments)
        self._inverse_total = constant / curvature.sum()
        spread = moments[1] - moments[0] ** 2 * self._inverse_total
        spread[spread <= 1e-13 * moments[1]] = 0  # a constant column, but for rounding
        ridge = penalty.l2 * penalty.factors
        self._columns = moments[0], spread, penalty.thresholds, ridge, self._inverse_total

    def _move(self, step: Array) -> tuple[Array, float]:
        """The change of the predictors apart from the intercept's, and its best change."""
        change = self._X @ step
        return change, -(self._slope.sum() + self._curvature @ change) * self._inverse_total

    def _value(self, x: Array, change: Array) -> float:
        rise = change @ (self._slope + self._curvature * change / 2)
        return rise + self._penalty.value(x)

    def solve(
        self, origin: Array, goal: float, positive: bool
    ) -> tuple[Array, float, Array, float]:
        """The minimum, the change of the intercept and of the predictors, and the error."""
        x, rows = origin.copy(), np.column_stack([self._slope, self._curvature])
        level, before, moves = -self._slope.sum() * self._inverse_total, np.zeros(1), []
        for _ in range(_MOST_CYCLES):
            iterates = [x.copy()]
            for _ in range(_EPOCHS):
                level = self._epoch(*self._matrix, rows, *self._columns, positive, x, level)
                iterates.append(x.copy())
            candidates = [(one, *self._move(one - origin)) for one in (x, self._beyond(iterates))]
            x, change, level = min(candidates, key=lambda c: self._value(c[0], c[1] + c[2]))
            rows[:, 0] = self._slope + self._curvature * change
            change += level
            moves.append((self._curvature @ (change - before) ** 2) ** 0.5)
            length, before = (self._curvature @ change**2) ** 0.5, change
            # What is left is the tail of a geometric series, at the slower of the latest rates.
            rates = np.divide(moves[1:], np.maximum(moves[:-1], 1e-300))[-2:]
            rate = np.clip(rates.max() if len(rates) else 0.5, 0.3, 0.98)
            if (left := moves[-1] * rate / (1 - rate)) <= max(_FORCING * length, goal / 2):
                break
        return x, level, change, length + left

    def _beyond(self, iterates: list[Array]) -> Array:
        steps = np.diff(iterates, axis=0)
        beyond = anderson_mixture(np.array(iterates[1:]), steps, steps * self._columns[1])
        return np.where(beyond * iterates[-1] > 0, beyond, 0)


class CoordinateFollower(Follower):
    """For one split and one output, of X in this process."""

    def __init__(self, problem: PathProblem, solver: Solver, start: Array | None = None) -> None:
        super().__init__(problem, solver, start)
        assert isinstance(self._design, TiledDesign)
        weights, datafit = problem.weights(0), problem.datafit
        rows = np.flatnonzero(weights)
        self._X, self._weights = self._design.by_columns(rows), weights[rows]
        self._y, self._shifts = datafit.y[rows], datafit.shifts[rows]
        constant = np.zeros(self._design.n_columns)
        constant[-1] = datafit.best_constant(weights) if self._design.constant else 0.0
        self._baseline = self._predictors(constant)
        self._reach = abs(float(self._weights @ self._derivatives(self._baseline)[0])) ** 0.5
        self._found, self._trail = [constant if start is None else start], Trail()

    def _predictors(self, coef: Array) -> Array:
        return self._X @ coef[:-1] + self._design.constant * coef[-1] + self._shifts

    def _derivatives(self, z: Array) -> tuple[Array, Array, Array]:
        with np.errstate(over="ignore", invalid="ignore"):
            return self._problem.datafit.loss.derivatives(z, self._y)

    def follow(self, penalties: Sequence[ElasticNet]) -> Iterator[list[Solution]]:
        for penalty in penalties:
            last, ahead = self._found[-1], mixed(self._trail.shares(penalty), self._found)
            ahead[:-1][ahead[:-1] * last[:-1] <= 0] = 0
            with serial_blas():
                solution = self._solve(penalty, [last, ahead])
            self._found = [*self._found, self._coef(solution)][-NEIGHBOURS:]
            yield [solution]

    def _solve(self, given: ElasticNet, starts: list[Array]) -> Solution:
        penalty, weights, tol = self._problem.penalty(0, given), self._weights, self._solver.tol

        def at(coef: Array, z: Array) -> tuple[float, Array, Array, Array, Array]:
            value, slope, curvature = self._derivatives(z)
            total = np.nan_to_num(weights @ value, nan=np.inf) + penalty.value(coef[:-1])
            return total, coef, z, weights * slope, weights * curvature

        point = min((at(coef, self._predictors(coef)) for coef in starts), key=lambda p: p[0])
        history: list[float] = []
        for _ in range(self._solver.stopping.max_iter):
            total, coef, z, slope, curvature = point
            working, is_complete = self._working_set(coef, slope, penalty)
            fit = z - self._baseline
            size, floor = float(curvature @ fit**2) ** 0.5, 100 * NOISE * self._reach
            narrow = self._X[:, working], slope, curvature, penalty.on(working)
            step = _NewtonStep(*narrow, self._design.constant)
            target = coef.copy()
            target[working], level, change, error = step.solve(
                coef[working], tol * size + floor, self._problem.positive
            )
            target[-1] += level
            history.append(max(error - floor, 0) / max(size, 1e-300))
            is_settled = not self._problem.datafit.is_likelihood or np.abs(change).max() < SETTLED
            if history[-1] <= tol and is_complete and is_settled:
                return self._solution(target, "coordinate_descent", history)
            for length in 0.5 ** np.arange(30):
                point = at(target + (1 - length) * (coef - target), z + length * change)
                if point[0] <= total + 1e-12 * max(abs(total), self._reach**2):
                    break
            else:
                break
        return self._rescued(0, given, coef)

    def _working_set(self, coef: Array, slope: Array, penalty: ElasticNet) -> tuple[Array, bool]:
        """The active columns and the most eager others, and whether no eager one is left out."""
        gradient = self._X.T @ slope
        pull = -gradient if self._problem.positive else np.abs(gradient)
        active = coef[:-1] != 0
        excess = np.where(active, 0, pull - penalty.thresholds)
        eager, most = np.flatnonzero(excess > 0), max(_ENTERING, int(active.sum()))
        active[eager[np.argsort(-excess[eager])[:most]]] = True
        return np.flatnonzero(active), len(eager) <= most
