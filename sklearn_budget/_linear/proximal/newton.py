"""The proximal Newton method: the gradient is exact, and the metric may be a sketch."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..._design import Array, serial_blas
from ..preconditioners.schedule import GRACE, Schedule, Verdict
from ..solvers.driver import Iterate
from ..solvers.line_search import line_search
from ..solvers.newton import moved
from ..solvers.objective import Objective, Point
from .metric import DRIFT, MatrixMetric, Metric, OperatorMetric, QuadraticModel
from .subproblem import minimise
from .term import ProximalTerm


def _metric(objective: Objective, point: Point, schedule: Schedule, penalty: Array) -> Metric:
    if schedule.current.kind == "diagonal":
        return OperatorMetric(point.hessian, penalty)
    gram, margin = schedule.gram(point.hessian, objective.penalty)
    return MatrixMetric(gram, point.hessian, penalty, margin)


def feasible_step(
    objective: Objective, feasible: Array, schedule: Schedule, term: ProximalTerm
) -> Array:
    """The minimum over the set of the model about the baseline, which is outside it.

    The `feasible` point nearest to the baseline ignores the columns' units, so its predictions may
    be so wild that the loss has no curvature there to steer by.
    """
    baseline = objective.baseline
    metric = _metric(objective, baseline, schedule, objective.flat_penalty.diagonal[None])
    for _ in range(2):  # The second time removes the rounding error of so long a step.
        gradient = baseline.gradient + metric.product(feasible - baseline.coef)
        model = QuadraticModel(metric, feasible, gradient, 1e-2 * objective.reach(baseline))
        with serial_blas():
            feasible = minimise(model, term, None).coef
    return feasible


def proximal_newton(
    objective: Objective,
    point: Point,
    schedule: Schedule,
    tol: float,
    *,
    term: ProximalTerm,
    fresh: bool,
) -> Iterator[tuple[Point, Iterate]]:
    """From a feasible point. With `fresh` every step has a new metric, and otherwise few do."""
    shape, minimum = (objective.n_problems, -1), None
    penalty = objective.flat_penalty.diagonal.reshape(shape)
    errors: list[Array] = []
    stalls = 0
    while True:
        metric, weights = _metric(objective, point, schedule, penalty), point.hessian.weights
        start = point
        while True:
            goal = tol * float(objective.iterate(point, np.zeros(1)).size) / metric.margin
            model = QuadraticModel(
                metric, point.coef.reshape(shape), point.gradient.reshape(shape), goal
            )
            with serial_blas():
                minimum = minimise(model, term, minimum)
                step = minimum.coef - model.origin
                errors.append(np.array([metric.margin * (metric.norm(step) + minimum.doubt)]))
            iterate, reach = objective.iterate(point, errors[-1]), objective.reach(point)
            # A step that a bound cuts short is small in a flat metric, however much it gains.
            pull = np.sum(term.terms(minimum.coef) - term.terms(model.origin))
            gain = -np.sum(model.gradient * step) - pull
            far = bool(gain > max(tol, 1e-8) * reach**2 + 1e-10 * abs(pull))
            # Near the end the model's minimum is the better point, and its zeros are exact.
            coef, floor = minimum.coef.reshape(1, -1), iterate.floor + DRIFT * reach
            iterate = replace(iterate, coef=coef, floor=floor, provisional=far)
            is_near = iterate.relative_error <= tol and not far
            yield point, iterate if is_near else replace(iterate, coef=point.coef)
            tilt = minimum.subgradient
            if far and gain > 100 * errors[-1] ** 2:
                tilt = step * (pull / np.sum(step**2))
            following = line_search(objective, point, step.reshape(1, -1), tilt.reshape(1, -1))
            if following is None:
                if schedule.review(stuck=True) is Verdict.EXHAUSTED and point is start:
                    if np.abs(step).max() <= 1e-12 * np.abs(point.coef).max():
                        yield point, iterate  # At a vertex, so no row is still moving.
                    return
                break
            step = (following.coef - point.coef).reshape(shape)
            with serial_blas():
                metric.learn(
                    step, following.gradient.reshape(shape) - model.gradient - penalty * step
                )
            point = following
            verdict = schedule.review(errors, GRACE * (1 if minimum.cut_off else 2))
            if verdict is not Verdict.KEPT:
                stalls = stalls + 1 if minimum.cut_off and errors[-1] > 0.9 * errors[0] else 0
                if verdict is Verdict.EXHAUSTED and stalls > 2:
                    return
                errors = []
                break
            if fresh or isinstance(metric, OperatorMetric) or moved(point, weights, iterate):
                break
