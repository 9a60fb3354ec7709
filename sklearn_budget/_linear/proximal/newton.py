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


def proximal_newton(
    objective: Objective, point: Point, ladder: Ladder, tol: float, *, region: Region, fresh: bool
) -> Iterator[tuple[Point, Iterate]]:
    """From a feasible point. With `fresh` every step has a new metric, and otherwise few do."""
    shape, minimum = (objective.n_problems, -1), None
    penalty = objective.flat_penalty.diagonal.reshape(shape)
    errors: list[Array] = []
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
            iterate = objective.iterate(point, errors[-1])
            iterate = replace(
                iterate, floor=iterate.floor + DRIFT * objective.magnitude(point) ** 0.5
            )
            # The model's minimum is the better point, and the one whose zeros are exact.
            yield point, replace(iterate, coef=minimum.coef.reshape(1, -1))
            tilt = minimum.subgradient.reshape(1, -1)
            following = line_search(objective, point, step.reshape(1, -1), tilt)
            if following is None:
                if not ladder.climb() and point is start:
                    return
                break
            step = (following.coef - point.coef).reshape(shape)
            with serial_blas():
                metric.learn(
                    step, following.gradient.reshape(shape) - model.gradient - penalty * step
                )
            point = following
            if behind(errors[-1], errors[0], len(errors), 2 * GRACE):
                ladder.climb()
                errors = []
                break
            if fresh or isinstance(metric, Implicit) or moved(point, weights, iterate):
                break
