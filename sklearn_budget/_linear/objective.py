"""A penalised loss of a linear predictor, as the Newton-like solvers see it."""

from dataclasses import dataclass

import numpy as np

from .._design import Array, Design, RowLoss, Rowwise
from .curvature import AnyCurvature, Curvature, Penalty, SoftmaxCurvature, contrasts
from .driver import Iterate
from .factors import EPSILON, dots


@dataclass(frozen=True)
class Point:
    """Flat coefficients (one row), and what one pass over the data says of them."""

    coef: Array
    value: float
    gradient: Array
    curvature: AnyCurvature
    by_row: Array


class Objective:
    """``Σ weightᵢ · loss(Aᵢ coef, dataᵢ)`` plus the penalty.

    `baseline` is the best model without slopes, with a row for each output; the size of a fit is
    measured from it. Several outputs are the classes of a softmax.
    """

    def __init__(
        self,
        design: Design,
        loss: RowLoss,
        data: Array,
        weights: Array,
        penalty: Penalty,
        baseline: Array,
    ) -> None:
        self.design, self.loss, self.data, self.weights = design, loss, data, weights
        self._outputs = len(baseline)
        self._basis = contrasts(self._outputs) if self._outputs > 1 else np.ones((1, 1))
        self.penalty = penalty
        self.flat_penalty = penalty.repeated(len(self._basis))
        self.passes = 0
        self.baseline = self.at(self.flatten(baseline))

    def flatten(self, coef: Array) -> Array:
        return np.einsum("ak,kp->ap", self._basis, coef).reshape(1, -1)

    def by_output(self, flat: Array) -> Array:
        return np.einsum("ak,ap->kp", self._basis, flat.reshape(len(self._basis), -1))

    def at(self, coef: Array) -> Point:
        self.passes += 1
        rows = np.empty((self.design.n_rows, self._outputs))
        rowwise = Rowwise(self.loss, self.data, self.weights, rows)
        value, gradient = self.design.sweep(self.by_output(coef), rowwise)
        curvature: AnyCurvature
        if self._outputs > 1:
            curvature = SoftmaxCurvature(self.design, self.weights, rows)
        else:
            curvature = Curvature(self.design, self.weights * rows[:, 0])
        pull = self.flat_penalty.diagonal * coef
        return Point(
            coef, value + dots(coef, pull)[0] / 2, self.flatten(gradient) + pull, curvature, rows
        )

    def sliding(self, before: Point, after: Point) -> bool:
        """Whether a step took much of some row's curvature away.

        The error is measured by the present curvature, which then cannot be relied on: one wild
        value in a column holds it high, and hides the rest of the column, until its row is fitted.
        """
        fallen = (after.by_row < 0.7 * before.by_row) & (after.by_row > 0)
        return bool(fallen[self.weights > 0].any())

    def iterate(self, point: Point, error: Array) -> Iterate:
        """The point, with the size of its fit: the predictions' change, weighted by curvature."""
        move = point.coef - self.baseline.coef
        change = point.gradient - self.baseline.gradient - self.flat_penalty.diagonal * move
        # Where little loss is left, the mean curvature along the way overstates that at the end.
        size = min(abs(dots(move, change)[0]), 2 * point.value) ** 0.5
        return Iterate(point.coef, error, size, floor=100 * EPSILON * point.value**0.5)
