"""A penalised loss of a linear predictor, as the Newton-like solvers see it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..._common.loss_functions import SQUARED_ERROR
from ..._design import Array, Design, RowLoss, Rowwise, filled
from ..hessian import UNUSED, AnyHessian, Hessian, SoftmaxHessian
from ..penalty import QuadraticPenalty
from ..preconditioners.factors import EPSILON, dots
from .driver import Iterate

_FEW_OUTPUTS = 16


def _product(basis: Array, coef: Array) -> Array:
    """For a few outputs BLAS gains nothing, and would wake its threads."""
    return basis @ coef if len(basis) > _FEW_OUTPUTS else np.einsum("ak,kp->ap", basis, coef)


@dataclass(frozen=True)
class Point:
    """Flat coefficients (one row), and what one pass over the data says of them."""

    coef: Array
    value: float
    gradient: Array
    hessian: AnyHessian
    by_row: Array


class Objective:
    """``Σ weightᵢ · loss(Aᵢ coef, dataᵢ)`` plus the penalty, for a loss of one predictor.

    `baseline` is the best model without slopes, with a row for each output; the size of a fit is
    measured from it. Flat coefficients are coordinates in the rows of `basis`.
    """

    #: Parts of the flat coefficients that the loss does not couple.
    n_problems = 1

    def __init__(
        self,
        design: Design,
        loss: RowLoss,
        data: Array,
        weights: Array,
        penalty: QuadraticPenalty,
        baseline: Array,
        basis: Array | None = None,
        *,
        offset: Array = UNUSED,
    ) -> None:
        self.design, self.loss, self.data, self.weights = design, loss, data, weights
        self._basis = np.eye(len(baseline)) if basis is None else basis
        self.penalty, self.flat_penalty = penalty, self._flat(penalty)
        self.passes, self._unweighted = 0, bool(np.all(weights == 1))
        self.offset = offset
        self.baseline = self.at(self.flatten(baseline))

    def _flat(self, penalty: QuadraticPenalty) -> QuadraticPenalty:
        return penalty.repeated(len(self._basis))

    def _hessian(self, by_row: Array) -> AnyHessian:
        own = by_row[:, 0]
        return Hessian(self.design, own if self._unweighted else self.weights * own)

    @cached_property
    def least_weight(self) -> float:
        """Of the rows that have any."""
        return self.weights.min(where=self.weights > 0, initial=np.inf)

    def flatten(self, coef: Array) -> Array:
        return _product(self._basis, coef).reshape(1, -1)

    def by_output(self, flat: Array) -> Array:
        return _product(self._basis.T, flat.reshape(len(self._basis), -1))

    def at(self, coef: Array) -> Point:
        self.passes += 1
        rows = filled(self.weights, None, self._basis.shape[1])
        rowwise = Rowwise(self.loss, self.data, self.weights, rows, self.offset)
        value, gradient = self.design.sweep(self.by_output(coef), rowwise)
        pull = self.flat_penalty.diagonal * coef
        value += dots(coef, pull)[0] / 2
        return Point(coef, value, self.flatten(gradient) + pull, self._hessian(rows), rows)

    def magnitude(self, point: Point) -> float:
        """What the value's rounding error is a share of. A close fit's value is a difference."""
        return max(abs(point.value), abs(self.baseline.value))

    def sliding(self, before: Point, after: Point) -> bool:
        """Whether a step took much of some row's curvature away.

        The error is measured by the present curvature, which then cannot be relied on: one wild
        value in a column holds it high, and hides the rest of the column, until its row is fitted.
        """
        if before is after:
            return False
        fallen = (after.by_row < 0.7 * before.by_row) & (after.by_row > 0)
        return bool((fallen if self._unweighted else fallen & (self.weights[:, None] > 0)).any())

    def iterate(self, point: Point, error: Array) -> Iterate:
        """The point, with the size of its fit: the predictions' change, weighted by curvature."""
        move = point.coef - self.baseline.coef
        change = point.gradient - self.baseline.gradient - self.flat_penalty.diagonal * move
        size = min(abs(dots(move, change)[0]), 2 * self.magnitude(point)) ** 0.5
        return Iterate(point.coef, error, size, self.floor(point))

    def floor(self, point: Point) -> float:
        return 100 * EPSILON * self.reach(point)

    def reach(self, point: Point) -> float:
        """The size of the residuals in the problem's norm, which sets the gradient's rounding."""
        return self.magnitude(point) ** 0.5


class Regression(Objective):
    """Its targets may be far from zero, and then rounding in the predictor sets the floor."""

    #: The slopes' squares over the mean curvature. A wild target adds little to it, however much
    #: it adds to a robust loss.
    scatter = np.inf

    @cached_property
    def _largest_offset(self) -> float:
        return np.abs(self.offset).max(initial=0)

    def reach(self, point: Point) -> float:
        return min(self.magnitude(point), self.scatter) ** 0.5

    def floor(self, point: Point) -> float:
        level = 1 + abs(self.by_output(self.baseline.coef)[:, -1]).max()
        level += self._largest_offset
        return super().floor(point) + 8 * EPSILON * level * point.hessian.weights.sum() ** 0.5


class Classification(Objective):
    """The logistic loss, or for several outputs the softmax loss."""

    def _hessian(self, by_row: Array) -> AnyHessian:
        if by_row.shape[1] > 1:
            return SoftmaxHessian(self.design, self.weights, by_row)
        return super()._hessian(by_row)

    def magnitude(self, point: Point) -> float:
        # These losses keep their digits when they are small. Where little loss is left, the mean
        # curvature along the way also overstates that at the end, so this bounds the fit's size.
        return point.value


class LeastSquares(Objective):
    """Half the squared error of each column of y. Each has its own alpha, and its own rounding."""

    def __init__(
        self, hessian: Hessian, y: Array, penalty: QuadraticPenalty, alphas: Array, floors: Array
    ) -> None:
        self._floor = float(np.linalg.norm(floors))
        squares = hessian.weights @ y**2
        self._least_share = np.min(squares / (squares.sum() or 1), where=squares > 0, initial=1)
        self._constant, self._alphas, self.n_problems = hessian, alphas, y.shape[1]
        baseline = np.zeros((y.shape[1], hessian.design.n_columns))
        super().__init__(hessian.design, SQUARED_ERROR, y, hessian.weights, penalty, baseline)

    def _flat(self, penalty: QuadraticPenalty) -> QuadraticPenalty:
        return replace(
            super()._flat(penalty), diagonal=penalty.varied(self._alphas).diagonal.ravel()
        )

    def _hessian(self, by_row: Array) -> AnyHessian:
        return self._constant

    def iterate(self, point: Point, error: Array) -> Iterate:
        """The error is that of all targets, and might all be in the smallest."""
        whole = super().iterate(point, error)
        return replace(whole, size=whole.size * self._least_share**0.5)

    def floor(self, point: Point) -> float:
        return super().floor(point) + self._floor
