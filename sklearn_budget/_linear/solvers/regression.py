"""Regression over arrays with any smooth convex loss of a linear predictor."""

from collections.abc import Iterator

import numpy as np

from ... import losses
from ..._design import Array, per_row, weighted_mean
from ..problem import LinearProblem, Start
from ..row_loss import row_loss
from ..solution import Solution, to_shifted
from .descent import Descent
from .objective import Regression
from .solver import Solver

# Where a loss has no curvature, it is given this share of the mean, lest the Hessian be singular.
_LEAST_CURVATURE = 1e-6
_NARROWING = 4  # of Huber's delta, from one stage to the next
_CHECKED_ROWS, _MEDIAN_ROWS = 200, 10_000
_STAGE_TOL, _STAGE_STEPS = 1e-2, 3


def check_derivatives(loss: losses.Loss, y: Array) -> None:
    """Refuse a loss whose three results are malformed, or do not belong together."""
    y, name = y[:: len(y) // _CHECKED_ROWS + 1], f"{type(loss).__name__}.derivatives"
    z, step = np.random.default_rng(0).uniform(-1, 1, len(y)), 1e-3
    found = loss.derivatives(z, y)
    if not isinstance(found, tuple | list) or [np.shape(part) for part in found] != [z.shape] * 3:
        raise ValueError(f"{name} must return the value, slope and curvature, each shaped as z.")
    if not np.isfinite(found).all():
        raise ValueError(f"{name} returned NaN or infinity. Is y in the domain of the loss?")
    if np.min(found[2]) < 0:
        raise ValueError(f"{name} returned a negative curvature, but the loss must be convex.")
    low, high = (np.array(loss.derivatives(z + move, y)) for move in (-step, step))
    for order, part in enumerate(("slope", "curvature")):
        measured, claimed = (high[order] - low[order]) / (2 * step), found[order + 1]
        allowed = 0.05 * (abs(measured) + abs(claimed)) + 1e-9 * abs(found[order])
        if np.mean(abs(measured - claimed) > allowed) > 0.5:
            raise ValueError(f"The {part} from {name} does not match the change in its results.")


def _stages(loss: losses.Loss, y: Array, level: Array) -> Iterator[losses.Loss]:
    """A narrow Huber loss has too few curved rows for Newton's method to start on from afar."""
    if type(loss) is losses.Huber:
        delta = np.median(np.abs(y - level)[:: len(y) // _MEDIAN_ROWS + 1])
        while delta > _NARROWING * loss.delta:
            yield losses.Huber(delta)
            delta /= _NARROWING
    yield loss


def _derivative(loss: losses.Loss, order: int, z: Array, y: Array) -> Array:
    return per_row(lambda *parts: loss.derivatives(*parts)[order], z, y)


def solve_regression(problem: LinearProblem, solver: Solver, start: Start | None) -> Solution:
    design, weights, datafit = problem.rows.design, problem.rows.weights, problem.datafit
    loss, y, term = datafit.loss, datafit.y, problem.proximal_term()
    baseline = np.zeros((1, design.n_columns))
    baseline[0, -1] = datafit.best_constant(weights) if design.constant else 0.0
    level, bend = np.empty(0), 0.0
    if not datafit.is_likelihood:
        level = baseline[0, -1] + datafit.shifts
        bend = weighted_mean(_derivative(loss, 2, level, y), weights) or 1 / len(y)
    coef, n_iter = None if start is None else to_shifted(design, *start), 0
    early = solver.stopped_by(tol=_STAGE_TOL, max_iter=_STAGE_STEPS, name="A wider Huber loss")
    for stage in _stages(loss, y, level):
        descent = Descent(
            problem.rows, 1, problem.penalty, term, solver if stage is loss else early
        )
        by_row = row_loss(stage, y, _LEAST_CURVATURE * bend)
        objective = Regression(
            design, *by_row, weights, descent.quadratic, baseline, offset=datafit.offset
        )
        if bend:
            objective.scatter = weights @ _derivative(stage, 1, level, y) ** 2 / bend or np.inf
        outcome = descent.run(objective, coef)
        coef, n_iter = outcome.coef, n_iter + outcome.n_iter
    endless = descent.unbounded and datafit.is_likelihood and not y.all()
    outcome.warn_unless_converged(
        descent.name, "a category has only counts of 0" if endless else ""
    )
    how = descent.name, descent.schedule.sketch_size, outcome.history
    return Solution.of(design, outcome.coef, np.array([n_iter]), *how)
