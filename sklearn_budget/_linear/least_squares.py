"""Ridge regression over arrays: conjugate gradients on the normal equations."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._design import Array, Design, Rowwise
from .._losses import SQUARED_ERROR
from .cg import behind, conjugate_gradient
from .curvature import UNUSED, Curvature, Penalty, hessian_product
from .driver import Iterate, Stopping, run
from .factors import EPSILON, dots
from .ladder import Ladder
from .plan import Request, plan_ridge
from .solution import Solution, to_shifted
from .wide import Diagonal

SOLVERS = ("pcg", "direct")


@dataclass(frozen=True)
class _Problem:
    """Targets (columns) that share a penalty, and the rounding error of each."""

    curvature: Curvature
    penalty: Penalty
    targets: Array
    floor: Array

    def residual(self, coef: Array) -> Array:
        """The negative gradient. Taken from the rows' residuals, it loses no digits to y."""
        rows = Rowwise(SQUARED_ERROR, self.targets, self.curvature.weights, UNUSED)
        return -self.curvature.design.sweep(coef, rows)[1] - self.penalty.diagonal * coef


def _iterates(problem: _Problem, ladder: Ladder, start: Array) -> Iterator[Iterate]:
    """Rounds of conjugate gradients, each from a residual computed afresh.

    A round ends when its running residual is lost in rounding, which refines the solution, or
    when it falls behind, which calls for a better preconditioner.
    """
    curvature, penalty = problem.curvature, problem.penalty
    product = hessian_product(curvature, penalty)
    preconditioner = ladder.build(curvature, penalty)
    moment = problem.residual(np.zeros_like(start))
    coef, residual = start, problem.residual(start) if start.any() else moment
    previous = np.full(len(start), np.inf)
    while True:
        drift = min(100 * EPSILON * preconditioner.condition, 1e-3)
        for count, step in enumerate(conjugate_gradient(product, preconditioner, coef, residual)):
            coef = step.x
            if count == 0:
                first, stalled = step.error, bool(np.all(step.error >= previous / 2))
            error = np.maximum(step.error, drift * first)
            size = np.sqrt(np.abs(dots(coef, moment - step.residual - penalty.diagonal * coef)))
            if isinstance(preconditioner, Diagonal) and not penalty.least_norm:
                # Scaled steps stray from the span of the rows. The training predictions hide
                # that, but new rows would not, so the coefficients' own norm gets a say.
                size = np.clip(
                    100 * np.sqrt(dots(coef, penalty.diagonal * coef)), 1e-3 * size, size
                )
            # An exact factor's correction is free, and better than the error that it measures.
            polished = coef + step.solved if preconditioner.exact else coef
            yield Iterate(polished, error, size, problem.floor)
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


def solve_ridge(
    design: Design,
    moments: Array,
    y: Array,
    weights: Array,
    alphas: Array,
    *,
    start: tuple[Array, Array] | None,
    request: Request,
    stopping: Stopping,
    rng: np.random.Generator,
) -> Solution:
    """Minimise ``Σ weight·(y − Xw − b)² + alpha·‖w‖²`` for each column of y and its alpha."""
    # In units of a power of two near its size, no square of y can overflow or vanish.
    y = np.where(weights[:, None] > 0, y, 0.0)
    unit = np.ldexp(0.5, np.frexp(np.abs(y).max(axis=0))[1])
    y /= unit
    floor = 4 * EPSILON * np.sqrt(np.einsum("i,it,it->t", weights, y, y))
    centre = design.constant * np.einsum("i,it->t", weights, y) / weights.sum()
    y -= centre

    coef = np.zeros((y.shape[1], design.n_columns))
    if start is not None:
        coef = to_shifted(design, start[0], start[1] - centre * unit) / unit[:, None]
    groups = [np.flatnonzero(alphas == alpha) for alpha in np.unique(alphas)]
    plan = plan_ridge(design, max(map(len, groups)), request, unpenalised=not alphas.all())
    ladder = Ladder(plan.rungs, rng, moments, single=plan.single_precision)
    curvature = Curvature(design, weights, moments)
    n_iter = np.empty(len(coef), dtype=np.int32)
    for group in groups:
        penalty = Penalty.build(alphas[group[0]], moments, least_norm=True)
        if penalty.least_norm:
            coef[group] = 0  # A warm start may lie outside the span of the rows.
        problem = _Problem(curvature, penalty, y.take(group, axis=1), floor[group])
        outcome = run(_iterates(problem, ladder, coef[group]), stopping)
        outcome.warn_unless_converged(plan.solver)
        coef[group], n_iter[group] = outcome.coef, outcome.n_iter
    coef[:, -1] += centre
    return Solution.of(design, coef * unit[:, None], n_iter, plan.solver, ladder.sketch_size)
