"""The exact minimum of a quadratic model over a polytope, with an L1 penalty.

Each round frees the coefficients that most want to move, and then descends on that face, fixing
coefficients as they reach a bound or zero. The conditioning has no bearing on the number of rounds.
"""

import numpy as np
from scipy.linalg import blas, lapack

from ..._design import Array
from ...constraints import Box, L1Ball, Simplex
from .metric import Minimum, QuadraticModel, upper_root
from .term import ProximalTerm

_MOST_ROUNDS = 300
_ENTERING = 20  # or as many as are free already, if that is more


def applies(model: QuadraticModel, term: ProximalTerm) -> bool:
    """A ball over several targets couples problems that this method solves one by one."""
    is_polytope = term.kind in (Box, Simplex) or (term.kind is L1Ball and len(model.origin) == 1)
    return is_polytope and term.is_separable


def minimise(model: QuadraticModel, term: ProximalTerm) -> Minimum | None:
    """None if a face is too large to factor, rounding defeats it, or the rounds run out."""
    lower, upper = (
        np.pad(bound, ((0, 0), (0, 1)), constant_values=free).reshape(model.origin.shape)
        for bound, free in ((term.lower, -np.inf), (term.upper, np.inf))
    )
    coef = np.clip(model.origin, lower, upper)
    if all(_solve_row(model, term, i, coef[i], lower[i], upper[i]) for i in range(len(coef))):
        return Minimum(coef, -model.gradient_at(coef))
    return None


def _solve_row(
    model: QuadraticModel, term: ProximalTerm, row: int, x: Array, lower: Array, upper: Array
) -> bool:
    metric, this = model.metric, slice(row, row + 1)
    is_slope, diagonal = metric.is_slope, metric.diagonal[row]
    thresholds = term.thresholds.reshape(model.origin.shape)[row]
    kinked = (thresholds > 0) | (is_slope & (term.kind is L1Ball))
    # The coefficients that share a sum: each class's for the simplex, and all for the ball.
    group = np.arange(len(x)) // (metric.width if term.kind is Simplex else len(x))
    travelled, was_tight = 0.0, None
    for count in range(_MOST_ROUNDS):
        gradient = model.gradient[row] + metric.product(x - model.origin[this], this)[0]
        inside = (lower < x) & (x < upper) & ~(kinked & (x == 0))
        signs = np.where(x == 0, np.where(lower < 0, -np.sign(gradient), 1), np.sign(x)) * is_slope
        pulled = gradient + thresholds * signs
        prices = _prices(term, x, pulled * signs, inside * is_slope / diagonal, group)
        tight = term.kind is Simplex or bool(prices.any())
        force = -(pulled + prices[group] * signs)
        eager = ~inside & np.where(force > 0, x < upper, x > lower)
        eager &= ~(kinked & (x == 0)) | (force * signs > 0)
        urge = np.where(eager, force**2 / diagonal, 0)
        entering = np.argsort(-urge)[: min(max(_ENTERING, inside.sum()), np.count_nonzero(urge))]
        if not len(entering) and tight == was_tight:
            return True
        free = np.union1d(np.flatnonzero(inside), entering)
        if not metric.can_factor(free):
            return False
        low = np.where(kinked & (signs > 0), np.maximum(lower, 0), lower)[free]
        high = np.where(kinked & (signs < 0), np.minimum(upper, 0), upper)[free]
        face = _Face(metric.block(row, free), -force[free])
        for shared in np.unique(group) if tight else ():
            face.hold((signs * (group == shared))[free])
        room = np.inf if tight else term.radius - np.abs(x[is_slope]).sum()
        x[free], progress = face.descend(x[free], low, high, signs[free], room)
        if not _restore_sums(term, x, is_slope, group):
            return False
        travelled, was_tight = travelled + progress, tight
        if count and progress <= 1e-10 * travelled + 1e-30 * (diagonal @ x**2):
            return True
    return False


def _prices(term: ProximalTerm, x: Array, outward: Array, weights: Array, group: Array) -> Array:
    """The multiplier of each sum, from the free coefficients, whose gradients it must cancel."""
    if term.kind is Box or not weights.any():
        return np.zeros(group[-1] + 1)
    prices = -np.bincount(group, outward * weights) / np.bincount(group, weights)
    if term.kind is Simplex:
        return prices
    return np.maximum(prices, 0) * (np.abs(x[weights > 0]).sum() >= term.radius * (1 - 1e-12))


def _restore_sums(term: ProximalTerm, x: Array, is_slope: Array, group: Array) -> bool:
    """Undo rounding by a rescaling, which unlike a projection keeps zeros exact.

    False if a sum is lost altogether, as it can be on a singular face.
    """
    sums = np.bincount(group, np.abs(x) * is_slope)
    if not np.isfinite(x).all() or (term.kind is Simplex and not sums.all()):
        return False
    if term.kind is Simplex:
        x[is_slope] /= sums[group[is_slope]]
    elif sums[0] > term.radius:
        x[is_slope] *= term.radius / sums[0]
    return True


class _Face:
    """Newton's step on some coefficients, kept in coordinates in which the metric is the identity.

    There, to hold a linear function of the coefficients still is to project out one direction.
    """

    def __init__(self, matrix: Array, gradient: Array) -> None:
        self._whitener = lapack.dtrtri(upper_root(matrix), overwrite_c=True)[0]
        self._step = -gradient @ self._whitener
        self._held, self._count = np.empty((len(matrix), len(matrix))), 0

    def hold(self, normal: Array) -> None:
        used = np.flatnonzero(normal)
        direction, held = normal[used] @ self._whitener[used], self._held[: self._count]
        before = np.linalg.norm(direction)
        for _ in range(2):
            direction -= held @ direction @ held
        if (norm := np.linalg.norm(direction)) > 1e-14 * before and self._count < len(normal):
            self._held[self._count], self._count = direction / norm, self._count + 1
            self._step -= direction * (direction @ self._step / norm**2)

    def descend(
        self, x: Array, low: Array, high: Array, signs: Array, room: float
    ) -> tuple[Array, float]:
        """The point reached, and twice the fall. ``signs @ x`` may grow by `room` at most."""
        moving, progress = np.ones(len(x), dtype=bool), 0.0
        while True:
            step = blas.dtrmv(self._whitener, self._step) * moving
            wall, outward = np.where(step > 0, high, low), signs @ step
            with np.errstate(over="ignore"):
                lengths = np.divide(wall - x, step, out=np.full(len(x), np.inf), where=step != 0)
            first, to_ball = lengths.argmin(), max(room, 0) / outward if outward > 0 else np.inf
            length = min(lengths[first], to_ball, 1)
            x = np.clip(x + length * step, low, high)
            progress += length * (2 - length) * (self._step @ self._step)
            if length == 1:
                return x, progress
            self._step *= 1 - length
            room -= length * outward
            if length == to_ball:
                room = np.inf
                self.hold(signs)
            else:
                x[first], moving[first] = wall[first], False
                self.hold(np.arange(len(x)) == first)
