"""The minimum of a quadratic model plus a proximal term, by the best method that the two allow."""

from collections import deque
from dataclasses import replace

import numpy as np

from ..._design import Array
from ...constraints import L2Ball
from ..solvers.anderson import anderson_mixture
from . import active_set
from .metric import MatrixMetric, Minimum, QuadraticModel
from .term import ProximalTerm

_FORCING = 0.05  # an inexact minimum may be out by this share of the step to it
_MOST_STEPS = 1500
_MEMORY = 20
# Of its columns' curvature: the least that a direction is assumed to have, with a matrix to show
# the others and without one.
_LEAST_SEEN, _LEAST_UNSEEN = 1e-10, 1e-5


def minimise(model: QuadraticModel, term: ProximalTerm, previous: Minimum | None) -> Minimum:
    """`previous` is the minimum of the last model, which is a good start."""
    if active_set.applies(model, term) and (exact := active_set.minimise(model, term)):
        return exact
    if not isinstance(model.metric, MatrixMetric):
        return _accelerated_gradient(model, term, previous)
    if term.kind is L2Ball and term.penalty is None and not term.positive:
        return _on_ball(model, model.metric, term, previous)
    return _splitting(model, model.metric, term, previous)


def _on_ball(
    model: QuadraticModel, metric: MatrixMetric, term: ProximalTerm, previous: Minimum | None
) -> Minimum:
    """Find the ridge penalty at which the norm is the radius. One over it is nearly linear."""
    is_slope = metric.is_slope
    stiffness = (previous.stiffness if previous else None) or 0.0
    for _ in range(100):
        solve = metric.solver(stiffness * is_slope)
        coef = model.origin - solve(model.gradient + stiffness * is_slope * model.origin)
        slopes = coef * is_slope
        excess = np.linalg.norm(slopes) / term.radius - 1
        if abs(excess) < 1e-13 or (excess < 0 and stiffness == 0):
            break
        change = excess * np.sum(slopes**2) / max(np.sum(slopes * solve(slopes)), 1e-300)
        if abs(change) < 1e-13 * stiffness:
            break
        stiffness = max(stiffness + change, 0) if slopes.any() else 0.0
    feasible = term.prox(coef, 0.0)
    return Minimum(feasible, stiffness * slopes, metric.norm(feasible - coef), stiffness)


def _splitting(
    model: QuadraticModel, metric: MatrixMetric, term: ProximalTerm, previous: Minimum | None
) -> Minimum:
    """Douglas–Rachford splitting, which needs only a projection, with Anderson's acceleration."""
    is_slope, origin = metric.is_slope, model.origin
    inverse = metric.solver(_LEAST_SEEN * metric.diagonal.min(axis=0))
    free = origin - inverse(model.gradient)
    if term.penalty is None and np.array_equal(term.prox(free, 0.0), free):
        return Minimum(free, np.zeros_like(free))
    stiffness = previous.stiffness if previous else None
    if stiffness is None:
        probe = np.cos(np.arange(origin.size) ** 2.0).reshape(origin.shape) * is_slope
        stiffness = metric.norm(probe) / np.sum(probe * inverse(probe)) ** 0.5
    start = last = best = Minimum(origin, previous.subgradient if previous else 0 * origin, np.inf)
    taken, window = 0, 30
    while taken < _MOST_STEPS:
        solve, mixer = metric.solver(stiffness * is_slope), _SafeMixer()
        v = (start.coef + start.subgradient / stiffness) * is_slope
        for count in range(1, window + 1):
            coef = term.prox(v, 1 / stiffness)
            subgradient = stiffness * (v - coef)
            smooth = origin + solve(
                stiffness * is_slope * (coef - origin) - model.gradient - subgradient
            )
            v = mixer.next(v, (smooth - coef) * is_slope)
            if count % 5 == 0:
                coef = np.where(is_slope, coef, smooth)
                residual = model.gradient_at(coef) + subgradient
                doubt = abs(np.sum(residual * inverse(residual))) ** 0.5
                last = Minimum(coef, subgradient, doubt, stiffness)
                best = min(best, last, key=lambda found: found.doubt)
                if doubt <= _FORCING * max(metric.norm(coef - origin), model.goal):
                    return last
        # Balance the two halves: whichever has moved more gets the longer step.
        dual = np.linalg.norm(last.subgradient - start.subgradient)
        primal = np.linalg.norm((last.coef - start.coef) * is_slope) * stiffness
        stiffness *= max(dual / max(primal, 1e-4 * dual, 1e-300), 1e-4) ** 0.5
        start, taken, window = last, taken + window, window + 10
    return replace(best, cut_off=True)


class _SafeMixer:
    """Extrapolates a fixed-point iteration, and takes back a jump that made the residual grow."""

    def __init__(self) -> None:
        self._past: deque[tuple[Array, Array]] = deque(maxlen=_MEMORY)

    def next(self, point: Array, residual: Array) -> Array:
        past = self._past
        if len(past) > 1 and np.linalg.norm(residual) > np.linalg.norm(past[-1][1]):
            plain = past[-1][0].reshape(point.shape)
            past.clear()
            return plain
        past.append(((point + residual).ravel(), residual.ravel()))
        iterates, steps = np.array(past).swapaxes(0, 1)
        return anderson_mixture(iterates, steps, steps).reshape(point.shape)


def _accelerated_gradient(
    model: QuadraticModel, term: ProximalTerm, previous: Minimum | None
) -> Minimum:
    """For a metric too large to factor. A step is a pass; momentum restarts when it hurts."""
    metric, origin = model.metric, model.origin
    scales = metric.diagonal
    if not term.takes_uneven_steps:  # its prox is right only if the slopes' steps are equal
        scales = np.where(metric.is_slope, scales[:, metric.is_slope].max(), scales)
    least = np.maximum(metric.penalty, _LEAST_UNSEEN * metric.diagonal)
    stiffness = ((previous.stiffness if previous else None) or 2.0) / 2
    coef = ahead = origin
    gradient = gradient_ahead = model.gradient
    age, found = 0, Minimum(origin, 0 * origin, np.inf)
    for _ in range(_MOST_STEPS):
        steps = 1 / (stiffness * scales)
        target = ahead - steps * gradient_ahead
        new = term.prox(target, steps)
        new_gradient, move = model.gradient_at(new), new - ahead
        bend, bound = np.sum(move * (new_gradient - gradient_ahead)), np.sum(move**2 / steps)
        if bend > bound > 1e-28 * np.sum(new**2 / steps):
            stiffness *= 1.2 * bend / bound
            continue
        subgradient = (target - new) / steps
        doubt = np.sum((new_gradient + subgradient) ** 2 / least) ** 0.5
        found = Minimum(new, subgradient, doubt, stiffness)
        length = abs(np.sum((new - origin) * (new_gradient - model.gradient))) ** 0.5
        # The doubt is a loose bound, but the line search must be able to take the whole step.
        downhill = np.sum((new_gradient + subgradient) * (new - origin)) <= length**2 / 4
        if doubt <= model.goal / 4 or (downhill and doubt <= 3 * length):
            return found
        age = 0 if np.sum(move * (new - coef) / steps) < 0 else age + 1
        momentum = age / (age + 3)
        ahead, coef = new + momentum * (new - coef), new
        gradient_ahead, gradient = new_gradient + momentum * (new_gradient - gradient), new_gradient
    return replace(found, cut_off=True)
