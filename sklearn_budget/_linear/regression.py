"""Regression over arrays with any smooth convex loss of a linear predictor."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.optimize import brentq

from .. import _losses, losses
from .._design import Array, Fused
from .carryover import Carryover
from .curvature import Curvature
from .descent import Descent
from .driver import Stopping
from .objective import Regression
from .plan import Request
from .proximal.region import Region
from .solution import Solution, to_shifted

_FUSED = {losses.Poisson: Fused.POISSON, losses.Gamma: Fused.GAMMA}
# Where a loss has no curvature, it is given this share of the mean, lest the Hessian be singular.
_LEAST_CURVATURE = 1e-6
_NARROWING = 4  # of Huber's delta, from one stage to the next
_CHECKED_ROWS = 200
_BEYOND_BEND = 0.3
_STAGE_TOL, _STAGE_STEPS = 1e-2, 3


def _row_loss(loss: losses.Loss, least_curvature: float) -> _losses.Loss:
    def derivatives(z: Array, data: Array) -> _losses.Derivatives:
        value, slope, curvature = loss.derivatives(z[:, 0], data[:, 0])
        if type(loss) is losses.Huber:
            # Rows just beyond the bend get some curvature, or each step would trip over one.
            nearness = loss.delta / np.maximum(np.abs(z[:, 0] - data[:, 0]), loss.delta)
            curvature = np.maximum(curvature, _BEYOND_BEND * nearness**2)
        return value, slope[:, None], np.maximum(curvature, least_curvature)[:, None]

    return _losses.Loss(derivatives, _FUSED.get(type(loss)))


def _best_constant(loss: losses.Loss, y: Array, weights: Array) -> float:
    if type(loss) in _FUSED:
        if not (mean := np.average(y, weights=weights)):
            raise ValueError(
                "y is zero in every row that has weight, so its log has no finite fit."
            )
        return np.log(mean)

    def slope(z: float) -> float:
        return float(weights @ loss.derivatives(np.full(len(y), z), y)[1])

    near, far = 0.0, -float(np.sign(slope(0.0)))
    with np.errstate(over="ignore", invalid="ignore"):
        while slope(far) * far < 0 and abs(far) < 1e150:
            near, far = far, far * (2 if abs(far) < 1e3 else 100)
        if not slope(near) * slope(far) <= 0:
            raise ValueError(f"The loss {loss!r} has no finite minimum for these targets.")
    return brentq(slope, near, far, xtol=1e-300, rtol=1e-12, disp=False) if far else 0.0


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


def _stages(loss: losses.Loss, residuals: Array) -> Iterator[losses.Loss]:
    """A narrow Huber loss has too few curved rows for Newton's method to start on from afar."""
    if type(loss) is losses.Huber:
        delta = np.median(np.abs(residuals))
        while delta > _NARROWING * loss.delta:
            yield losses.Huber(delta)
            delta /= _NARROWING
    yield loss


def solve_regression(
    rows: Curvature,
    loss: losses.Loss,
    y: Array,
    alpha: float,
    *,
    start: tuple[Array, Array] | None,
    region: Region | None,
    request: Request,
    stopping: Stopping,
    rng: np.random.Generator,
    carryover: Carryover | None = None,
) -> Solution:
    """Minimise ``Σ weight·loss + alpha / 2 · ‖w‖²``."""
    design, weights = rows.design, rows.weights
    baseline = np.zeros((1, design.n_columns))
    baseline[0, -1] = level = _best_constant(loss, y, weights) if design.constant else 0.0
    data, bend = y[:, None].copy(), 0.0
    if type(loss) in _FUSED:
        data = np.column_stack([y, np.log(np.where(y > 0, y, 1))])
    else:
        curvature = np.average(loss.derivatives(np.full(len(y), level), y)[2], weights=weights)
        bend = curvature or 1 / len(y)
    coef, n_iter = None if start is None else to_shifted(design, *start), 0
    early = replace(stopping, tol=_STAGE_TOL, max_iter=_STAGE_STEPS, name="A wider Huber loss")
    # A fit on a path starts near its solution, and needs no wider loss first.
    for stage in [loss] if carryover and start else _stages(loss, y - level):
        descent = Descent(design, rows.moments, 1, alpha, region, request, rng, carryover)
        row_loss = _row_loss(stage, _LEAST_CURVATURE * bend)
        objective = Regression(design, row_loss, data, weights, descent.penalty, baseline)
        if type(loss) not in _FUSED:
            slope = stage.derivatives(np.full(len(y), level), y)[1]
            objective.scatter = weights @ slope**2 / bend or np.inf
        outcome = descent.run(objective, coef, stopping if stage is loss else early)
        coef, n_iter = outcome.coef, n_iter + outcome.n_iter
    endless = descent.unbounded and type(loss) is losses.Poisson
    outcome.warn_unless_converged(
        descent.name, "a category has only counts of 0" if endless else ""
    )
    return Solution.of(
        design,
        outcome.coef,
        np.array([n_iter]),
        descent.name,
        descent.ladder.sketch_size,
        outcome.history,
    )
