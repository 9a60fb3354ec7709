"""Proximal Newton steps for all splits of a path together.

The splits are the columns of one block, so a pass over X serves them all. Their Hessians come from
one reading of X too, and are kept from penalty to penalty until the rows' curvature has moved.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgError

from ..._design import Array, Splitwise, filled, per_row, serial_blas
from ..datafit import Datafit
from ..penalty import ElasticNet
from ..preconditioners.factors import Cholesky, Precision
from ..proximal.lasso_qp import LassoQP
from ..row_loss import row_loss
from ..solution import Solution
from ..solvers.anderson import anderson_mixture
from ..solvers.solver import Solver
from .follower import NEIGHBOURS, Follower, PathProblem, Trail, mixed
from .gram import NOISE, padded, split_grams

_MOST_PASSES = 30  # for one penalty, after which the general solver takes over
# A Hessian is stale once this share of the rows' curvature has moved (from `benchmarks.paths`), or
# one row has kept only so much of its own.
_STALE, _COLLAPSED = 0.15, 0.01
_MIXED_STEPS = 4
# A fit has not ended while its next step might move some row's predictor by this much. One wild
# value in a column holds the curvature high, and hides the rest of the column, until it is fitted.
SETTLED = 0.1
_SINGLE_PRECISION_WORK = 1e8  # multiplications in a Gram matrix


class _Evaluation(NamedTuple):
    """The loss at some coefficients, without the penalty."""

    coef: Array
    value: float
    gradient: Array
    drift: float  # the share of the curvature that has moved since the Hessian was made
    least_kept: float

    @property
    def is_stale(self) -> bool:
        return self.drift > _STALE or self.least_kept < _COLLAPSED


def _curvature(datafit: Datafit, weights: Array, z: Array) -> Array:
    """Of each row, for each column of predictors. It is positive, and finite."""
    z = np.where(weights > 0, z.T + datafit.shifts, 0)
    with np.errstate(over="ignore", invalid="ignore"):
        return np.nan_to_num(datafit.loss.derivatives(z, datafit.y)[2].T, nan=1, posinf=1) + 1e-300


class _Descent:
    """One split's way to its solution for one penalty. `trial` is the next point to evaluate."""

    def __init__(self, penalty: ElasticNet, baseline: _Evaluation, last: _Evaluation) -> None:
        self.penalty, self._baseline = penalty, baseline
        self.best = min(last, baseline, key=self._objective)
        self.trial = self.best.coef
        self.history: list[float] = []
        self.solution: Array | None = None
        self.solved_by: LassoQP | None = None  # The split's own may be renewed after it has ended.
        self._reach = abs(baseline.value) ** 0.5
        self._steps: list[tuple[Array, Array, Array]] = []

    def _objective(self, point: _Evaluation) -> float:
        return point.value + self.penalty.value(point.coef[:-1])

    def minimum(self, qp: LassoQP, coef: Array, gradient: Array) -> Array:
        return qp.minimise(coef, gradient, *padded(self.penalty), NOISE * self._reach)

    def accepts(self, point: _Evaluation) -> bool:
        """Whether the trial is no worse than the best. If it is, the next one is half as far."""
        best = self._objective(self.best)
        is_lower = self._objective(point) <= best + 1e-12 * max(abs(best), self._reach**2)
        if is_lower and np.isfinite(point.gradient).all():
            self.best = point
            return True
        self.trial, self._steps = (self.trial + self.best.coef) / 2, []
        return False

    def forget_steps(self) -> None:
        self._steps = []

    def step(self, qp: LassoQP, tol: float, reach_of_rows: tuple[Array, float]) -> None:
        """From the best point: either set `solution`, or the next `trial`."""
        point, baseline = self.best, self._baseline
        target = self.minimum(qp, point.coef, point.gradient)
        step = target - point.coef
        image = qp.gram @ step + padded(self.penalty)[1] * step
        # No row has lost more of its curvature than `least_kept` says, so this is a bound.
        error = (abs(step @ image) / np.clip(point.least_kept, 1e-300, 1)) ** 0.5
        move = point.coef - baseline.coef
        size = min(abs(move @ qp.gram @ move), 2 * abs(point.value)) ** 0.5
        excess = max(error - 100 * NOISE * self._reach, 0)
        self.history.append(excess and excess / max(size, 1e-300))
        scales, longest = reach_of_rows
        if self.history[-1] <= tol and longest * np.linalg.norm(step * scales) < SETTLED:
            self.solution, self.solved_by = target, qp
            return
        self._steps = [*self._steps, (target, step, image)][-_MIXED_STEPS:]
        self.trial = anderson_mixture(*map(np.array, zip(*self._steps, strict=True)))


class BlockFollower(Follower):
    """For a likelihood with one output, and few enough columns to factor their Hessian."""

    def __init__(self, problem: PathProblem, solver: Solver, start: Array | None = None) -> None:
        super().__init__(problem, solver, start)
        design, datafit, self._splits = self._design, problem.datafit, [*range(problem.n_splits)]
        self._row_loss = row_loss(datafit.loss, datafit.y)
        is_large = not design.is_sparse and (
            design.entries * design.n_columns > _SINGLE_PRECISION_WORK
        )
        self._precision: Precision = np.float32 if is_large else np.float64
        scales = np.sqrt(problem.rows.moments[1] / problem.rows.weights.sum())
        lengths = design.row_norms(np.where(scales > 0, scales, np.inf)[:-1] ** -2.0)
        self._reach_of_rows = (
            scales,
            (1 + lengths.max(where=problem.rows.weights > 0, initial=0)) ** 0.5,
        )
        constants = np.zeros((problem.n_splits, design.n_columns))
        if design.constant:
            constants[:, -1] = [datafit.best_constant(problem.weights(s)) for s in self._splits]
        # The curvature of each row in the Hessians: one column while all splits can share it.
        self._reference, self._is_shared = filled(datafit.y, 1.0, 1), True
        self._baselines = self._evaluate(self._splits, constants)
        first = self._baselines if start is None else self._evaluate(self._splits, start[None])
        self._trails, self._trail = [[point] for point in first], Trail()
        self._qps: dict[int, LassoQP] = {}

    def _evaluate(self, splits: list[int], coef: Array) -> list[_Evaluation]:
        problem, (loss, data) = self._problem, self._row_loss
        vectors = (
            data,
            problem.rows.weights,
            problem.datafit.offset,
            problem.counts,
            self._reference,
        )
        tally = self._design.sweep_splits(coef, Splitwise(loss, np.array(splits), *vectors))
        with np.errstate(invalid="ignore", divide="ignore"):
            values, drifts = tally.sums[0], tally.sums[2] / tally.sums[1]
        return list(map(_Evaluation, coef, values, tally.gradient, drifts, tally.least_kept))

    def _renew_hessians(self, stale: list[int], descents: list[_Descent]) -> None:
        """Make these splits' Hessians afresh, or all of them while they share their curvature."""
        problem, leader = self._problem, descents[-1].best
        if self._is_shared and self._qps and leader.drift < _STALE / 2 and not leader.is_stale:
            # The curvature still suits the split that it was taken from, so the splits differ.
            self._reference = per_row(partial(np.tile, reps=problem.n_splits), self._reference)
            self._is_shared = False
        sources = [problem.n_splits - 1] if self._is_shared else stale
        coef = np.array([descents[split].best.coef for split in sources])
        z = self._design.forward(coef)
        curvature = per_row(*problem.datafit.on_blocks(_curvature), problem.rows.weights, z)
        self._reference[:, [0] if self._is_shared else stale] = curvature
        renewed = self._splits if self._is_shared else stale
        for split, gram in zip(renewed, self._grams(renewed), strict=True):
            descent, old = descents[split], self._qps.get(split)
            self._qps[split] = LassoQP(gram, descent.best.coef if old is None else old.coef)
            if old is not None:
                self._qps[split].dependent = old.dependent
            descent.forget_steps()
            if split in sources:
                descent.best = descent.best._replace(drift=0.0, least_kept=1.0)
            else:  # Until its next pass, nothing is known of the curvature that it has kept.
                descent.best = descent.best._replace(drift=0.0, least_kept=_COLLAPSED)

    def _grams(self, splits: list[int]) -> list[Array]:
        problem, design, dtype = self._problem, self._design, self._precision
        if self._is_shared:
            weights = problem.rows.weights * self._reference[:, 0]
            grams = split_grams(design, weights, problem.counts, dtype)
        else:
            grams = [design.gram(problem.weights(s) * self._reference[:, s], dtype) for s in splits]
        if dtype is np.float32 and not all(_is_regular(gram, dtype) for gram in grams):
            self._precision = np.float64
            return self._grams(splits)
        return grams

    def follow(self, penalties: Sequence[ElasticNet]) -> Iterator[list[Solution]]:
        for penalty in penalties:
            with self._design.threads():
                solutions = self._solve(penalty)
            self.hessian = self._qps[self._splits[-1]].gram
            yield solutions

    def _solve(self, penalty: ElasticNet) -> list[Solution]:
        descents = [
            _Descent(self._problem.penalty(split, penalty), self._baselines[split], trail[-1])
            for split, trail in enumerate(self._trails)
        ]
        if not self._qps:
            self._renew_hessians([], descents)
        shares = self._trail.shares(penalty)
        running = [s for s in self._splits if self._began(s, descents[s], shares)]
        for _ in range(min(_MOST_PASSES, self._solver.stopping.max_iter)):
            if not running:
                break
            trials = np.array([descents[split].trial for split in running])
            points = zip(running, self._evaluate(running, trials), strict=True)
            moved = [split for split, point in points if descents[split].accepts(point)]
            if stale := [split for split in moved if descents[split].best.is_stale]:
                self._renew_hessians(stale, descents)
            running = [s for s in running if s not in moved or self._goes_on(s, descents[s])]
        return [self._ended(split, descent, penalty) for split, descent in enumerate(descents)]

    def _began(self, split: int, descent: _Descent, shares: Array) -> bool:
        """Set the first trial, without a pass.

        A quadratic's gradients mix as its points do, so the gradient is extrapolated as well.
        """
        trail = self._trails[split]
        shares = shares if len(shares) <= len(trail) else np.ones(1)
        points = trail if descent.best.coef is trail[-1].coef else [descent.best] * len(shares)
        coef = mixed(shares, [point.coef for point in points])
        gradient = mixed(shares, [point.gradient for point in points])
        try:
            with serial_blas():
                descent.trial = descent.minimum(self._qps[split], coef, gradient)
        except LinAlgError:
            return False
        return True

    def _goes_on(self, split: int, descent: _Descent) -> bool:
        try:
            with serial_blas():
                descent.step(self._qps[split], self._solver.tol, self._reach_of_rows)
        except LinAlgError:
            return False
        return descent.solution is None

    def _ended(self, split: int, descent: _Descent, penalty: ElasticNet) -> Solution:
        product = partial(self._product, split)
        qp = descent.solved_by
        if descent.solution is not None and qp is not None and qp.is_trusted(product):
            self._trails[split] = [*self._trails[split], descent.best][-NEIGHBOURS:]
            return self._solution(descent.solution, "proximal_newton", descent.history)
        solution = self._rescued(split, penalty, descent.best.coef)
        self._qps[split].coef = coef = self._coef(solution)
        self._trails[split] = self._evaluate([split], coef[None])
        return solution


def _is_regular(gram: Array, dtype: Precision) -> bool:
    """Whether the matrix, but for its empty columns, is far from singular in this precision."""
    try:
        Cholesky(gram, 1.0 * (gram.diagonal() == 0), dtype)
    except LinAlgError:
        return False
    return True
