"""The proximal Newton method: the gradient is exact, and the metric may be a sketch."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..._design import Array, serial_blas
from ..cg import behind
from ..driver import Iterate
from ..ladder import Ladder
from ..line_search import line_search
from ..newton import GRACE, moved
from ..objective import Objective, Point
from .metric import DRIFT, Explicit, Implicit, Metric, Model
from .region import Region
from .subproblem import minimise


def _metric(objective: Objective, point: Point, ladder: Ladder, penalty: Array) -> Metric:
    if ladder.rung.kind == "diagonal":
        return Implicit(point.curvature, penalty)
    gram, margin = ladder.gram(point.curvature, objective.penalty)
    return Explicit(gram, point.curvature, penalty, margin)


def feasible_step(objective: Objective, feasible: Array, ladder: Ladder, region: Region) -> Array:
    """The minimum over the region of the model about the baseline, which is outside it.

    The `feasible` point nearest to the baseline ignores the columns' units, so its predictions may
    be so wild that the loss has no curvature there to steer by.
    """
    baseline = objective.baseline
    metric = _metric(objective, baseline, ladder, objective.flat_penalty.diagonal[None])
    for _ in range(2):  # The second time removes the rounding error of so long a step.
        gradient = baseline.gradient + metric.product(feasible - baseline.coef)
        model = Model(metric, feasible, gradient, 1e-2 * objective.reach(baseline))
        with serial_blas():
            feasible = minimise(model, region, None).coef
    return feasible


def _l1_change(objective: Objective, region: Region, before: Array, after: Array) -> float:
    change = (np.abs(after).ravel() - np.abs(before).ravel()).reshape(
        -1, objective.design.n_columns
    )
    return region.l1 * change[:, :-1].sum()


def proximal_newton(
    objective: Objective, point: Point, ladder: Ladder, tol: float, *, region: Region, fresh: bool
) -> Iterator[tuple[Point, Iterate]]:
    """From a feasible point. With `fresh` every step has a new metric, and otherwise few do."""
    shape, minimum = (objective.n_problems, -1), None
    penalty = objective.flat_penalty.diagonal.reshape(shape)
    errors: list[Array] = []
    stalls = 0
    while True:
        metric, weights = _metric(objective, point, ladder, penalty), point.curvature.weights
        start = point
        while True:
            goal = tol * float(objective.iterate(point, np.zeros(1)).size) / metric.margin
            model = Model(metric, point.coef.reshape(shape), point.gradient.reshape(shape), goal)
            with serial_blas():
                minimum = minimise(model, region, minimum)
                step = minimum.coef - model.origin
                errors.append(np.array([metric.margin * (metric.norm(step) + minimum.doubt)]))
            iterate, reach = objective.iterate(point, errors[-1]), objective.reach(point)
            # A step that a bound cuts short is small in a flat metric, however much it gains.
            pull = _l1_change(objective, region, model.origin, minimum.coef)
            gain = -np.sum(model.gradient * step) - pull
            far = bool(gain > max(tol, 1e-8) * reach**2 + 1e-10 * abs(pull))
            # The model's minimum is the better point, and the one whose zeros are exact.
            coef, floor = minimum.coef.reshape(1, -1), iterate.floor + DRIFT * reach
            iterate = replace(iterate, coef=coef, floor=floor, provisional=far)
            yield point, iterate
            tilt = minimum.subgradient
            if far and gain > 100 * errors[-1] ** 2:
                tilt = step * (pull / np.sum(step**2))
            following = line_search(objective, point, step.reshape(1, -1), tilt.reshape(1, -1))
            if following is None:
                if not ladder.climb() and point is start:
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
            if behind(errors[-1], errors[0], len(errors), GRACE * (1 if minimum.cut_off else 2)):
                stalls = stalls + 1 if minimum.cut_off and errors[-1] > 0.9 * errors[0] else 0
                if not ladder.climb() and stalls > 2:
                    return
                errors = []
                break
            if fresh or isinstance(metric, Implicit) or moved(point, weights, iterate):
                break
