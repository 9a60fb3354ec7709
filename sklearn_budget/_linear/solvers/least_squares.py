"""Ridge regression over arrays: an iteration on the normal equations."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol, Self

import numpy as np

from ..._common.loss_functions import SQUARED_ERROR
from ..._design import Array, Design, Rowwise, kept, per_row, serial_blas, summed, weighted_mean
from ...sketches import Uniform
from ..datafit import where_counted
from ..hessian import UNUSED, Hessian, hessian_product
from ..penalty import QuadraticPenalty
from ..preconditioners.factors import EPSILON, Preconditioner, dots, effective_dimension
from ..preconditioners.schedule import Verdict
from ..preconditioners.wide import Diagonal
from ..problem import Start
from ..proximal.lasso_qp import lasso_from_root
from ..proximal.newton import proximal_newton
from ..proximal.term import ProximalTerm
from ..solution import Solution, to_shifted
from .cg import KrylovStep, conjugate_gradient, heavy_ball
from .driver import Iterate, run
from .objective import LeastSquares
from .plan import for_proximal, plan_ridge, sample_first
from .rough import MOST_LEFT, RoughProducts
from .solver import Solver

EXACT_SOLVERS = ("pcg", "ihs", "direct")
SOLVERS = (*EXACT_SOLVERS, "sketch_and_solve")

_REFINED_CONDITION = 300
_SMALL_QR = 2e7  # multiplications
_SIZE_SETTLED = 1e-2  # the relative error below which the size of the fit no longer changes

Method = Callable[[Callable[[Array], Array], Preconditioner, Array, Array], Iterator[KrylovStep]]


@dataclass(frozen=True)
class NormalEquations:
    """Targets (columns), their penalty or a row of it for each, and their rounding errors."""

    hessian: Hessian
    penalty: QuadraticPenalty
    targets: Array
    floor: Array
    moment: Array | None = None  # the residual at zero, if it is known

    def residual(self, coef: Array) -> Array:
        """The negative gradient. Taken from the rows' residuals, it loses no digits to y."""
        rows = Rowwise(SQUARED_ERROR, self.targets, self.hessian.weights, UNUSED)
        return -self.hessian.design.sweep(coef, rows)[1] - self.penalty.diagonal * coef


class Preconditioners(Protocol):
    @property
    def patience(self) -> float: ...

    def review(self, errors: Sequence[Array], grace: float, *, stuck: bool) -> Verdict: ...

    def build(self, hessian: Hessian, penalty: QuadraticPenalty) -> Preconditioner: ...


def _size(
    step: KrylovStep, moment: Array, penalty: QuadraticPenalty, preconditioner: Preconditioner
) -> Array:
    """The norm of each target's predictions, found without a pass."""
    held = dots(step.x, penalty.diagonal * step.x)
    size = np.sqrt(np.abs(dots(step.x, moment) - dots(step.x, step.residual) - held))
    if isinstance(preconditioner.inverse, Diagonal) and not penalty.least_norm:
        # Scaled steps stray from the span of the rows. The training predictions hide that, but new
        # rows would not, so the coefficients' own norm gets a say.
        return np.clip(100 * np.sqrt(held), 1e-3 * size, size)
    return size


def iterates(
    problem: NormalEquations,
    schedule: Preconditioners,
    start: Array,
    method: Method = conjugate_gradient,
    *,
    rounded: bool = False,
) -> Iterator[Iterate]:
    """Rounds of an iteration, each from a residual computed afresh.

    A round ends when its running residual is lost in rounding, which refines the solution, or
    when it falls behind, which calls for a better preconditioner. With `rounded`, rounds use
    rough products for as long as those serve.
    """
    hessian, penalty = problem.hessian, problem.penalty
    product = hessian_product(hessian, penalty)
    preconditioner = schedule.build(hessian, penalty)
    rough = RoughProducts.of(hessian, penalty, preconditioner) if rounded else None
    moment = problem.residual(0 * start) if problem.moment is None else problem.moment
    coef, residual = start, problem.residual(start) if start.any() else moment
    previous, size = np.full(len(start), np.inf), np.zeros(len(start))
    while True:
        drift = enough = min(100 * EPSILON * preconditioner.inverse.condition, 1e-3)
        if rough is not None:
            left = float(np.max(preconditioner.assess(residual)[1] / previous))
            if left < MOST_LEFT:
                # The first round is not trusted, and the others no further than it has earned.
                drift, enough = max(rough.worst, 3 * left) if left else 1.0, rough.drift / 8
            else:
                rough, previous = None, np.full(len(start), np.inf)
        multiply = product if rough is None else rough.product
        steps = method if preconditioner.crowding else conjugate_gradient  # if it is no sketch
        errors = []
        for count, step in enumerate(steps(multiply, preconditioner, coef, residual)):
            coef = step.x
            if count == 0:
                first, stalled = step.error, bool(np.all(step.error >= previous / 2))
            error = np.maximum(step.error, drift * first)
            if not np.all(error < _SIZE_SETTLED * size):
                size = _size(step, moment, penalty, preconditioner)
            # An exact factor's correction is free, and better than the error that it measures.
            polished = coef + step.solved if preconditioner.exact else coef
            # Where a pass is nothing, an exact factor goes on to refine from a fresh residual.
            cheap = preconditioner.exact and not hessian.design.compiled
            unrefined = (
                cheap and count > 0 and preconditioner.inverse.condition > _REFINED_CONDITION
            )
            yield Iterate(polished, error, size, problem.floor, provisional=unrefined)
            errors.append(np.maximum(step.error, enough * first))
            verdict = schedule.review(errors, max(schedule.patience, 8) + 1, stuck=stalled)
            if verdict is not Verdict.KEPT or np.all(step.error <= enough * first):
                break
        previous = first
        if verdict is Verdict.EXHAUSTED:
            return
        if verdict is Verdict.REPLACED:
            preconditioner, rough = schedule.build(hessian, penalty), None
            previous = np.full(len(start), np.inf)
        residual = problem.residual(coef)


@dataclass(frozen=True)
class Targets:
    """Columns of y, less their means, in a `unit` in which no square overflows or vanishes."""

    values: Array
    unit: Array
    centre: Array
    floor: Array

    @classmethod
    def of(cls, y: Array, hessian: Hessian, *, rescale: bool = True) -> Self:
        weights = hessian.weights
        y = where_counted(y, weights)
        unit = np.ldexp(0.5, np.frexp(np.abs(y).max(axis=0))[1]) if rescale else np.ones(y.shape[1])
        y /= unit
        floor = 4 * EPSILON * np.sqrt(summed(partial(np.einsum, "i,it,it->t"), weights, y, y))
        centre = hessian.design.constant * weighted_mean(y, weights)
        y -= centre
        return cls(kept(y), unit, centre, floor)

    def equations(
        self, hessian: Hessian, penalty: QuadraticPenalty, columns: Array
    ) -> NormalEquations:
        targets = per_row(lambda y: y.take(columns, axis=1), self.values)
        return NormalEquations(hessian, penalty, targets, self.floor[columns])

    def start(self, design: Design, given: Start | None) -> Array:
        if given is None:
            return np.zeros((len(self.unit), design.n_columns))
        return to_shifted(design, given[0], given[1] - self.centre * self.unit) / self.unit[:, None]

    def restored(self, coef: Array) -> Array:
        """Coefficients, whose last two axes are targets and columns, for y as it was given."""
        coef = coef.copy()
        coef[..., -1] += self.centre
        return coef * self.unit[:, None]


def _low_dimension(hessian: Hessian, alpha: float, rng: np.random.Generator) -> float:
    """The effective dimension, if a small sample of the rows shows that it is low."""
    design = hessian.design
    size = min(design.n_columns // 4, design.n_rows // 32, 1024)
    if size < 64 or design.is_sparse or not alpha:
        return np.inf
    sample = Uniform()._draw(design, hessian.weights, size, int(rng.integers(2**63)), np.float64)
    with serial_blas():
        seen = effective_dimension(design.sketch(sample, np.sqrt(hessian.weights)), alpha)
    # A sample shows less than there is, and the more so the more of its rows that takes up.
    return 1 + seen / (1 - seen / size) if seen < size / 2 else np.inf


def solve_ridge(
    hessian: Hessian,
    y: Array,
    alphas: Array,
    solver: Solver,
    start: Start | None = None,
    *,
    factors: Array | None = None,
    term: ProximalTerm | None = None,
) -> Solution:
    """Minimise ``Σ weight·(y − Xw − b)² + alpha·Σ factor·w²``, for each column of y and its alpha.

    Half of that is what `term` is added to.
    """
    if term is not None:
        n_rows, n_columns = hessian.design.n_rows, hessian.design.n_columns
        is_small = max(n_rows, n_columns) * n_columns**2 < _SMALL_QR
        if is_small and term.is_orthant and solver.is_automatic:
            return _non_negative(hessian, y, alphas, factors)
        return _with_term(term, hessian, y, alphas, solver, start, factors)
    targets = Targets.of(y, hessian)
    moment = hessian.free_product(targets.values)
    design, moments = hessian.design, hessian.moments
    coef, n_iter = targets.start(design, start), np.empty(y.shape[1], dtype=np.int32)
    groups = [np.flatnonzero(alphas == alpha) for alpha in np.unique(alphas)]
    penalties = [
        QuadraticPenalty.build(alphas[group[0]], moments, factors, least_norm=True)
        for group in groups
    ]
    dimension = np.inf
    if solver.name != "direct" and solver.sketch_size is None and penalties[0].is_uniform:
        dimension = _low_dimension(hessian, alphas.min(), solver.rng)
    plan = plan_ridge(design, max(map(len, groups)), solver, penalties[0], dimension)
    schedule = (plan if solver.sketch else sample_first(plan)).schedule(solver.rng, moments)
    method = heavy_ball if plan.solver == "ihs" else conjugate_gradient
    for group, penalty in zip(groups, penalties, strict=True):
        if penalty.least_norm:
            coef[group] = 0  # A warm start may lie outside the span of the rows.
        equations = replace(targets.equations(hessian, penalty, group), moment=moment)
        with design.threads():
            steps = iterates(equations, schedule, coef[group], method, rounded=plan.rough)
            outcome = run(steps, solver.stopping)
        outcome.warn_unless_converged(plan.solver)
        coef[group], n_iter[group] = outcome.coef, outcome.n_iter
    how = plan.solver, schedule.sketch_size, outcome.history
    return Solution.of(design, targets.restored(coef), n_iter, *how)


def _non_negative(hessian: Hessian, y: Array, alphas: Array, factors: Array | None) -> Solution:
    """From a QR decomposition, which no difference in the columns' units can slow down."""
    hessian.check_finite()
    design, targets, root = hessian.design, Targets.of(y, hessian), hessian.root()
    weighted = targets.values * hessian.weights[:, None]
    sizes, zeros = np.sqrt((weighted * targets.values).sum(axis=0)), np.zeros(design.n_columns)
    ridge = np.append(np.ones(design.n_columns - 1) if factors is None else factors, 0)
    coef = [
        lasso_from_root(root, moment, zeros, alpha * ridge, size, positive=True)
        for moment, alpha, size in zip(design.backward(weighted), alphas, sizes, strict=True)
    ]
    n_iter = np.ones(len(coef), np.int32)
    return Solution.of(design, targets.restored(np.array(coef)), n_iter, "active_set", 0, [0.0])


def _with_term(
    term: ProximalTerm,
    hessian: Hessian,
    y: Array,
    alphas: Array,
    solver: Solver,
    start: Start | None,
    factors: Array | None,
) -> Solution:
    """The term may tie the targets together, and is in the units of y."""
    design, moments, tied = hessian.design, hessian.moments, term.ties_columns
    targets = Targets.of(y, hessian, rescale=False)
    penalty = QuadraticPenalty.build(alphas.min(), moments, factors, least_norm=False, tied=tied)
    plan = for_proximal(plan_ridge(design, y.shape[1], solver, penalty), design)
    schedule = plan.schedule(solver.rng, moments)
    with design.threads():
        objective = LeastSquares(hessian, targets.values, penalty, alphas, targets.floor)
        coef, first = term.prox(targets.start(design, start), 0.0), objective.baseline
        first = objective.at(coef.reshape(1, -1)) if coef.any() else first
        steps = proximal_newton(objective, first, schedule, solver.tol, term=term, fresh=False)
        outcome = run((iterate for _, iterate in steps), solver.stopping)
    outcome.warn_unless_converged(plan.solver)
    coef = targets.restored(outcome.coef.reshape(y.shape[1], -1))
    how = plan.solver, schedule.sketch_size, outcome.history
    return Solution.of(design, coef, np.full(len(coef), outcome.n_iter, np.int32), *how)
