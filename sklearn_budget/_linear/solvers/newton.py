"""Solvers for a smooth objective. Each yields iterates until rounding error stops it."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from ..._common.lbfgs import lbfgs_solve
from ..._design import Array, summed
from ..hessian import hessian_product
from ..preconditioners.factors import dots
from ..preconditioners.schedule import GRACE, Schedule, Verdict, behind
from .cg import conjugate_gradient
from .driver import Iterate
from .line_search import line_search
from .objective import Objective, Point

Method = Callable[[Objective, Point, Schedule, float], Iterator[tuple[Point, Iterate]]]

# The share of the rows' curvature that may move before the Hessian is approximated again.
_STALE = 0.25
# This near the end, a single row counts if it has fallen to this share of its curvature: it may be
# all that spans a direction, whose error would then go unseen.
_NEAR = 0.01
_COLLAPSED = 0.01
# Farther than this from the minimum, a sample is drawn again whenever it has repaid its cost.
_FAR = 0.1
# A step with a thinned Hessian is out by about this share, however well it is solved for.
_THINNED_FORCING = 0.07
_MEMORY = 20
_MOST_INNER_STEPS = 1000


def moved(point: Point, weights: Array, latest: Iterate) -> bool:
    """Whether the rows' curvature is no longer close to these weights."""
    is_near = latest.relative_error < _NEAR

    def sums(current: Array, earlier: Array) -> Array:
        change = current - earlier
        collapsed = is_near and np.any(current < _COLLAPSED * earlier)
        return np.array([collapsed, np.abs(change, out=change).sum(), current.sum()])

    collapsed, change, total = summed(sums, point.hessian.weights, weights)
    return bool(collapsed or change > _STALE * total)


def newton_sketch(
    objective: Objective, point: Point, schedule: Schedule, tol: float
) -> Iterator[tuple[Point, Iterate]]:
    """Newton's method with a fresh sketch at each step, or with the exact Hessian."""
    errors: list[Array] = []
    reusable = False
    while True:
        if not reusable:
            hessian, built = schedule.build(point.hessian, objective.penalty), point
        step = hessian.solve(point.gradient)
        errors.append(hessian.error(point.gradient, step))
        iterate = objective.iterate(point, errors[-1])
        if hessian.exact and iterate.relative_error < 1e-5:
            # This near the minimum a Newton step needs no check, and adds digits.
            iterate = replace(iterate, coef=point.coef - step)
        yield point, iterate
        # The inverse of a sketched Hessian is too large on average, by this much.
        crowding = min(step.size / schedule.current.size, 0.5) if schedule.current.size else 0
        following = line_search(objective, point, -((1 - crowding) ** 2) * step)
        verdict = schedule.review(errors, stuck=following is None)
        if verdict is Verdict.EXHAUSTED and following is None:
            return
        if verdict is not Verdict.KEPT:
            errors = []
        point = following or point
        # So short a step leaves an exact Hessian all but exact.
        short = bool(errors) and iterate.relative_error < _NEAR
        reusable = hessian.exact and short and not objective.sliding(built, point)


def sketch_lbfgs(
    objective: Objective, point: Point, schedule: Schedule, tol: float
) -> Iterator[tuple[Point, Iterate]]:
    """L-BFGS from a sketched Hessian, which is sketched again once the curvature has moved."""
    setbacks = wasted = 0
    pairs: deque[tuple[Array, Array]] = deque()
    while True:
        seed, weights = schedule.build(point.hessian, objective.penalty), point.hessian.weights
        earlier, pairs = list(pairs)[-1:], deque(maxlen=_MEMORY)
        errors: list[Array] = []
        while True:
            solved = lbfgs_solve(seed.solve, pairs, point.gradient)
            errors.append(seed.error(point.gradient, solved))
            iterate, before = objective.iterate(point, errors[-1]), objective.passes
            yield point, iterate
            if seed.plainer is not None and not setbacks:
                solved = lbfgs_solve(seed.plainer.solve, [*earlier, *pairs], point.gradient)
            following = line_search(objective, point, -solved)
            wasted += objective.passes - before - 1
            if following is not None:
                step, change = following.coef - point.coef, following.gradient - point.gradient
                pairs.append((step, change))
                point = following
            stale = following is not None and moved(point, weights, iterate)
            slow = not stale and behind(errors, GRACE / 2)
            # Far from the minimum, a stale sketch serves until it has repaid its cost.
            stale &= iterate.relative_error < _FAR or len(errors) >= schedule.current.passes / 4
            # The first setback is forgiven: the curvature of a few rows may have moved unnoticed.
            # Steps that overshoot again and again come from a sketch that misses some rows.
            judged = errors if slow and setbacks else []
            verdict = schedule.review(judged, GRACE / 2, wasted=wasted, stuck=following is None)
            if verdict is Verdict.EXHAUSTED and following is None and len(errors) == 1:
                return
            setbacks, wasted = setbacks + slow, wasted * (verdict is not Verdict.REPLACED)
            if stale or slow or verdict is not Verdict.KEPT:
                break


def newton_cg(
    objective: Objective, point: Point, schedule: Schedule, tol: float
) -> Iterator[tuple[Point, Iterate]]:
    """Newton's method with each step found by conjugate gradients, as far as it is worth."""
    weights, spent = None, 0
    errors: list[Array] = []
    while True:
        if weights is None:
            preconditioner = schedule.build(point.hessian, objective.penalty)
            weights, built = point.hessian.weights, spent
        hessian = schedule.for_products(point.hessian)
        product = hessian_product(hessian, objective.flat_penalty)
        origin = np.zeros_like(point.coef)
        steps = conjugate_gradient(product, preconditioner, origin, -point.gradient)
        first = step = next(steps)
        iterate = objective.iterate(point, first.error)
        yield point, iterate
        energy = first.energy[0]
        # Tighter near the minimum, where the quadratic model is good, but no tighter than tol.
        forcing = min(0.3, (abs(energy) / max(objective.magnitude(point), 1e-300)) ** 0.25)
        forcing = forcing if hessian is point.hessian else max(forcing, _THINNED_FORCING)
        enough = 0.5 * (tol * iterate.size + iterate.floor)
        for count, step in enumerate(steps, start=1):
            spent += 1
            if step.energy[0] <= forcing**2 * energy or step.error <= enough:
                break
            if count >= min(schedule.patience, _MOST_INNER_STEPS):
                break
        following = line_search(objective, point, step.x)
        if dots(first.residual, step.x) > 4 * first.error**2:
            # The step outran the estimate, so some row that matters has lost its curvature.
            weights = None
        errors.append(first.error)
        slow = behind(errors, 2 * GRACE)
        verdict = schedule.review(wasted=spent if slow else spent - built, stuck=following is None)
        if verdict is Verdict.EXHAUSTED:
            return
        if verdict is Verdict.REPLACED:
            weights, errors, spent = None, [], 0
        point = following or point
        # Far from the minimum, a stale preconditioner serves until it has repaid its cost.
        due = iterate.relative_error < _NEAR or spent - built >= schedule.current.passes
        # A sample ages sooner: it has left out the rows whose curvature is now rising.
        aged = schedule.current.kind == "sample" and iterate.relative_error > _FAR
        if weights is not None and due and (aged or moved(point, weights, iterate)):
            weights = None
            if schedule.current.kind == "diagonal":  # Making it again would be wasted too.
                schedule.review(wasted=spent + schedule.current.passes)


SOLVERS: dict[str, Method] = {
    "newton_sketch": newton_sketch,
    "sketch_lbfgs": sketch_lbfgs,
    "newton_cg": newton_cg,
    "newton": newton_sketch,
}
