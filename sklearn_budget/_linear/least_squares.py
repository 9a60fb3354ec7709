"""Ridge regression over arrays: an iteration on the normal equations."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from .._design import Array, Design, Rowwise, serial_blas
from .._losses import SQUARED_ERROR
from ..sketches import Uniform
from .cg import Step, behind, conjugate_gradient, heavy_ball
from .curvature import UNUSED, Curvature, Penalty, hessian_product
from .driver import Iterate, Stopping, run
from .factors import EPSILON, Preconditioner, dots, effective_dimension
from .ladder import Ladder
from .objective import LeastSquares
from .plan import Request, for_region, plan_ridge, sample_first
from .proximal.newton import proximal_newton
from .proximal.region import Region
from .solution import Solution, to_shifted
from .wide import Diagonal

EXACT_SOLVERS = ("pcg", "ihs", "direct")
SOLVERS = (*EXACT_SOLVERS, "sketch_and_solve")

_REFINED_CONDITION = 300

Method = Callable[[Callable[[Array], Array], Preconditioner, Array, Array], Iterator[Step]]


@dataclass(frozen=True)
class Problem:
    """Targets (columns), their penalty or a row of it for each, and their rounding errors."""

    curvature: Curvature
    penalty: Penalty
    targets: Array
    floor: Array
    moment: Array | None = None  # the residual at zero, if it is known

    def residual(self, coef: Array) -> Array:
        """The negative gradient. Taken from the rows' residuals, it loses no digits to y."""
        rows = Rowwise(SQUARED_ERROR, self.targets, self.curvature.weights, UNUSED)
        return -self.curvature.design.sweep(coef, rows)[1] - self.penalty.diagonal * coef


class Preconditioners(Protocol):
    @property
    def patience(self) -> float: ...

    def climb(self) -> bool: ...

    def build(self, curvature: Curvature, penalty: Penalty) -> Preconditioner: ...


def iterates(
    problem: Problem, ladder: Preconditioners, start: Array, method: Method = conjugate_gradient
) -> Iterator[Iterate]:
    """Rounds of an iteration, each from a residual computed afresh.

    A round ends when its running residual is lost in rounding, which refines the solution, or
    when it falls behind, which calls for a better preconditioner.
    """
    curvature, penalty = problem.curvature, problem.penalty
    product = hessian_product(curvature, penalty)
    preconditioner = ladder.build(curvature, penalty)
    moment = problem.residual(0 * start) if problem.moment is None else problem.moment
    coef, residual = start, problem.residual(start) if start.any() else moment
    previous = np.full(len(start), np.inf)
    while True:
        drift = min(100 * EPSILON * preconditioner.condition, 1e-3)
        steps = method if preconditioner.crowding else conjugate_gradient  # if it is no sketch
        for count, step in enumerate(steps(product, preconditioner, coef, residual)):
            coef = step.x
            if count == 0:
                first, stalled = step.error, bool(np.all(step.error >= previous / 2))
            error = np.maximum(step.error, drift * first)
            held = dots(coef, penalty.diagonal * coef)
            size = np.sqrt(np.abs(dots(coef, moment) - dots(coef, step.residual) - held))
            if isinstance(preconditioner, Diagonal) and not penalty.least_norm:
                # Scaled steps stray from the span of the rows. The training predictions hide
                # that, but new rows would not, so the coefficients' own norm gets a say.
                size = np.clip(100 * np.sqrt(held), 1e-3 * size, size)
            # An exact factor's correction is free, and better than the error that it measures.
            polished = coef + step.solved if preconditioner.exact else coef
            # Where a pass is nothing, an exact factor goes on to refine from a fresh residual.
            cheap = preconditioner.exact and not curvature.design.compiled
            unrefined = cheap and count > 0 and preconditioner.condition > _REFINED_CONDITION
            yield Iterate(polished, error, size, problem.floor, provisional=unrefined)
            slow = behind(error, first, count, max(ladder.patience, 8))
            if stalled or slow or np.all(step.error <= drift * first):
                break
        previous = first
        if stalled or slow:
            if not ladder.climb():
                return
            preconditioner = ladder.build(curvature, penalty)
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
    def of(cls, y: Array, curvature: Curvature, *, rescale: bool = True) -> Self:
        weights = curvature.weights
        y = np.where(weights[:, None] > 0, y, 0.0)
        unit = np.ldexp(0.5, np.frexp(np.abs(y).max(axis=0))[1]) if rescale else np.ones(y.shape[1])
        y /= unit
        floor = 4 * EPSILON * np.sqrt(np.einsum("i,it,it->t", weights, y, y))
        centre = curvature.design.constant * np.einsum("i,it->t", weights, y) / weights.sum()
        y -= centre
        return cls(y, unit, centre, floor)

    def problem(self, curvature: Curvature, penalty: Penalty, columns: Array) -> Problem:
        return Problem(curvature, penalty, self.values.take(columns, axis=1), self.floor[columns])

    def start(self, design: Design, given: tuple[Array, Array] | None) -> Array:
        if given is None:
            return np.zeros((len(self.unit), design.n_columns))
        return to_shifted(design, given[0], given[1] - self.centre * self.unit) / self.unit[:, None]

    def restored(self, coef: Array) -> Array:
        """Coefficients, whose last two axes are targets and columns, for y as it was given."""
        coef = coef.copy()
        coef[..., -1] += self.centre
        return coef * self.unit[:, None]


def _low_dimension(curvature: Curvature, alpha: float, rng: np.random.Generator) -> float:
    """The effective dimension, if a small sample of the rows shows that it is low."""
    design = curvature.design
    size = min(design.n_columns // 4, design.n_rows // 32, 1024)
    if size < 64 or design.is_sparse or not alpha:
        return np.inf
    sample = Uniform()._draw(design, curvature.weights, size, int(rng.integers(2**63)), np.float64)
    with serial_blas():
        seen = effective_dimension(design.sketch(sample, np.sqrt(curvature.weights)), alpha)
    # A sample shows less than there is, and the more so the more of its rows that takes up.
    return 1 + seen / (1 - seen / size) if seen < size / 2 else np.inf


def solve_ridge(
    curvature: Curvature,
    y: Array,
    alphas: Array,
    *,
    start: tuple[Array, Array] | None,
    region: Region | None = None,
    request: Request,
    stopping: Stopping,
    rng: np.random.Generator,
) -> Solution:
    """Minimise ``Σ weight·(y − Xw − b)² + alpha·‖w‖²`` for each column of y and its alpha."""
    if region is not None:
        return _within(region, curvature, y, alphas, start, request, stopping, rng)
    targets = Targets.of(y, curvature)
    moment = curvature.free_product(targets.values)
    design, moments = curvature.design, curvature.moments
    coef, n_iter = targets.start(design, start), np.empty(y.shape[1], dtype=np.int32)
    groups = [np.flatnonzero(alphas == alpha) for alpha in np.unique(alphas)]
    adapt = request.solver != "direct" and request.sketch_size is None
    plan = plan_ridge(
        design,
        max(map(len, groups)),
        request,
        unpenalised=not alphas.all(),
        dimension=_low_dimension(curvature, alphas.min(), rng) if adapt else np.inf,
    )
    rungs = plan.rungs if request.sketch else sample_first(plan.rungs)
    ladder = Ladder(rungs, rng, moments, single=plan.single_precision)
    method = heavy_ball if plan.solver == "ihs" else conjugate_gradient
    for group in groups:
        penalty = Penalty.build(alphas[group[0]], moments, least_norm=True)
        if penalty.least_norm:
            coef[group] = 0  # A warm start may lie outside the span of the rows.
        problem = replace(targets.problem(curvature, penalty, group), moment=moment)
        with design.threads():
            outcome = run(iterates(problem, ladder, coef[group], method), stopping)
        outcome.warn_unless_converged(plan.solver)
        coef[group], n_iter[group] = outcome.coef, outcome.n_iter
    how = plan.solver, ladder.sketch_size, outcome.history
    return Solution.of(design, targets.restored(coef), n_iter, *how)


def _within(
    region: Region,
    curvature: Curvature,
    y: Array,
    alphas: Array,
    start: tuple[Array, Array] | None,
    request: Request,
    stopping: Stopping,
    rng: np.random.Generator,
) -> Solution:
    """The same over a set, which may tie the targets together, and is in the units of y."""
    design, moments = curvature.design, curvature.moments
    targets = Targets.of(y, curvature, rescale=False)
    plan = plan_ridge(design, y.shape[1], request, unpenalised=not alphas.all())
    ladder = Ladder(for_region(plan, design).rungs, rng, moments, single=plan.single_precision)
    penalty = Penalty.build(alphas.min(), moments, least_norm=False, tied=region.ties_columns)
    with design.threads():
        objective = LeastSquares(curvature, targets.values, penalty, alphas, targets.floor)
        first = objective.at(region.prox(targets.start(design, start), 0.0).reshape(1, -1))
        steps = proximal_newton(objective, first, ladder, stopping.tol, region=region, fresh=False)
        outcome = run((iterate for _, iterate in steps), stopping)
    outcome.warn_unless_converged(plan.solver)
    coef = targets.restored(outcome.coef.reshape(y.shape[1], -1))
    how = plan.solver, ladder.sketch_size, outcome.history
    return Solution.of(design, coef, np.full(len(coef), outcome.n_iter, np.int32), *how)
