"""Logistic regression over arrays, binary and multinomial."""

import numpy as np

from .._classes import NEVER
from .._design import Array
from .._losses import LOGISTIC, SOFTMAX
from .carryover import Carryover
from .curvature import Curvature, contrasts
from .descent import Descent
from .driver import Stopping, warn
from .objective import Classification, Point
from .plan import Request
from .proximal.region import Region
from .separation import partly_separated, separated
from .solution import Solution, to_shifted


def solve_logistic(
    rows: Curvature,
    labels: Array,
    n_classes: int,
    alpha: float,
    *,
    start: tuple[Array, Array] | None,
    region: Region | None,
    request: Request,
    stopping: Stopping,
    rng: np.random.Generator,
    carryover: Carryover | None = None,
) -> Solution:
    """Minimise ``Σ weight·loss + alpha / 2 · ‖w‖²``, for labels numbered from zero."""
    design, weights, binary = rows.design, rows.weights, n_classes == 2
    totals = np.bincount(labels, weights, n_classes)
    # A class without weight has its optimum at an intercept of −∞, so it is left out of the fit.
    fitted = totals > 0 if design.constant else np.full(n_classes, True)
    numbers = np.maximum(np.cumsum(fitted) - 1.0, 0)
    outputs = np.array([True]) if binary else fitted
    coef, k = np.zeros((len(outputs), design.n_columns)), int(outputs.sum())
    if region is not None:
        coef, region = region.prox(coef, 0.0), region.of_outputs(outputs)
    descent = Descent(design, rows.moments, k, alpha, region, request, rng, carryover)

    baseline = np.zeros((k, design.n_columns))
    if design.constant:
        baseline[:, -1] = np.diff(np.log(totals)) if binary else np.log(totals[fitted])
    loss, data = (LOGISTIC, (2 * numbers - 1)[labels]) if binary else (SOFTMAX, numbers[labels])
    basis = contrasts(k) if k > 1 and region is None else None
    problem = design, loss, data[:, None], weights, descent.penalty, baseline, basis
    objective = Classification(*problem, evaluated=carryover.baseline if carryover else None)
    if carryover is not None:
        carryover.baseline = objective.baseline
    separable = False

    def has_no_minimum(point: Point, close: bool) -> bool:
        nonlocal separable
        separable = separated(objective, point) or (
            close and partly_separated(objective, point, descent.ladder)
        )
        return separable

    warm = None if start is None else to_shifted(design, *start)[outputs]
    outcome = descent.run(objective, warm, stopping, None if alpha or region else has_no_minimum)
    if separable:
        warn(
            "The classes are separable, wholly or in part, so without a penalty there is no finite "
            "solution, and the size of the coefficients is arbitrary. Use a finite C."
        )
    else:
        endless = "classes are separable" if descent.unbounded else ""
        outcome.warn_unless_converged(descent.name, endless)
    coef[outputs] = objective.by_output(outcome.coef)
    n_iter = np.array([outcome.n_iter], dtype=np.int32)
    solution = Solution.of(
        design, coef, n_iter, descent.name, descent.ladder.sketch_size, outcome.history
    )
    if not binary:
        solution.intercept[outputs] -= solution.intercept[outputs].mean()
    solution.intercept[~outputs] = NEVER
    return solution
