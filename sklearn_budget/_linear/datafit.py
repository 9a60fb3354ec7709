"""The data's part of an objective: a loss, its targets, and an offset of the linear predictor."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from scipy.optimize import brentq

from .. import losses
from .._common.loss_functions import SOFTMAX
from .._design import Array, Design, kept, per_row, summed, typical_rows, weighted_mean
from .penalty import ElasticNet
from .solution import Solution


def _total_slope(loss: losses.Loss, z: Array, y: Array, weights: Array) -> float:
    return float(weights @ loss.derivatives(np.where(weights > 0, z, 0), y)[1])


def where_counted(values: Array, weights: Array) -> Array:
    """0 for a row without weight, whose values may be wild."""
    is_counted = (weights > 0).reshape(len(weights), *[1] * (values.ndim - 1))
    return per_row(lambda part, own: np.where(own, part, 0.0), values, is_counted)


@dataclass(frozen=True)
class Datafit:
    """`offset` has a row for each row of X, and a column for each output or none at all."""

    loss: losses.Loss
    y: Array
    offset: Array

    #: Whether alpha weighs the penalty against the mean of the loss, or else against its sum.
    is_mean: ClassVar[bool] = True

    @property
    def n_outputs(self) -> int:
        return 1

    @property
    def is_likelihood(self) -> bool:
        """Whether it is a deviance of one output, with a log or a logit link."""
        is_linear = getattr(self.loss, "power", None) == 0
        return losses._is_deviance(self.loss) and not is_linear and self.n_outputs == 1

    @property
    def shifts(self) -> Array:
        """The offset of a single output, as a vector that holds no memory if there is none."""
        if self.offset.size:
            return self.offset[:, 0]
        return per_row(lambda y: np.broadcast_to(0.0, len(y)), self.y)

    def on_blocks(self, function: Callable[..., Any]) -> tuple[Callable[..., Any], Array, Array]:
        """Leading arguments for `per_row` and its like, which give the function a block's datafit.

        A function of a block's design gets that first.
        """
        blank = replace(self, y=np.empty(0), offset=np.empty((0, 0)))

        def call(*inputs: Any) -> Any:
            first = int(isinstance(inputs[0], Design))
            own = replace(blank, y=inputs[first], offset=inputs[first + 1])
            return function(*inputs[:first], own, *inputs[first + 2 :])

        return call, self.y, self.offset

    def plus_offset(self, z: Array, rows: Array | slice = slice(None)) -> Array:
        """These rows' predictors, which have a column for each output, with their offset."""
        return z + self.offset[rows] if self.offset.size else z

    def coef_shape(self, n_features: int) -> tuple[int, ...]:
        """The shape in which a constraint gets the slopes."""
        return (n_features,)

    def derivatives(
        self, z: Array, rows: Array | slice = slice(None)
    ) -> tuple[Array, Array, Array]:
        """The loss of these rows, whose predictors include the offset, and its derivatives.

        Predictors and derivatives have a column for each output.
        """
        value, slope, curvature = self.loss.derivatives(z[:, 0], self.y[rows])
        return value, slope[:, None], curvature[:, None]

    def derivative(self, order: int, z: Array) -> Array:
        """One of `derivatives`, for every row, wherever the rows are."""
        return per_row(*self.on_blocks(lambda own, part: own.derivatives(part)[order]), z)

    def penalty(self, given: ElasticNet, total_weight: float) -> ElasticNet:
        """The estimator's penalty, beside the sum of this loss over rows of so much weight."""
        scale = total_weight if self.is_mean else 1.0
        return replace(given, l1=scale * given.l1, l2=scale * given.l2)

    def restored(self, solution: Solution) -> Solution:
        """For y as the user gave it."""
        return solution

    def internal(self, slopes: Array, intercept: Array) -> tuple[Array, Array]:
        """The inverse of `restored`, for a warm start."""
        return slopes, intercept

    def best_constant(self, weights: Array) -> float:
        """The intercept of the best model without slopes."""
        loss, y, shifts = self.loss, self.y, self.shifts
        if losses._is_deviance(loss):
            with np.errstate(divide="ignore"):
                level = loss._link(weighted_mean(y, weights))
            if not np.isfinite(level):
                raise ValueError(
                    f"y is {'one' if level > 0 else 'zero'} in every row that has weight, so "
                    f"{loss!r} has no finite fit."
                )
            if not self.offset.size:
                return float(level)
        centre = float(np.median(shifts[typical_rows(weights)])) if self.offset.size else 0.0

        def slope(z: float) -> float:
            return float(summed(partial(_total_slope, loss), shifts - centre + z, y, weights))

        near, far = 0.0, -float(np.sign(slope(0.0)))
        with np.errstate(over="ignore", invalid="ignore"):
            while slope(far) * far < 0 and abs(far) < 1e150:
                near, far = far, far * (2 if abs(far) < 1e3 else 100)
            if not slope(near) * slope(far) <= 0:
                raise ValueError(f"The loss {loss!r} has no finite minimum for these targets.")
        root = brentq(slope, near, far, xtol=1e-300, rtol=1e-12, disp=False) if far else 0.0
        return root - centre


@dataclass(frozen=True)
class SquaredError(Datafit):
    """Its `y` is less the offset and `centre`, in a `unit` in which no square overflows."""

    centre: float
    unit: float

    @classmethod
    def of(cls, y: Array, offset: Array, weights: Array, *, intercept: bool) -> Self:
        y = where_counted(y - offset[:, 0] if offset.size else y, weights)
        centre = float(y @ (weights / weights.sum())) if intercept else 0.0
        y = where_counted(y - centre, weights)
        unit = float(np.ldexp(0.5, np.frexp(np.abs(y).max())[1]))
        return cls(losses.Tweedie(0), kept(y / unit), np.empty((len(y), 0)), centre, unit)

    def penalty(self, given: ElasticNet, total_weight: float) -> ElasticNet:
        return super().penalty(replace(given, l1=given.l1 / self.unit), total_weight)

    def restored(self, solution: Solution) -> Solution:
        intercept = solution.intercept * self.unit + self.centre
        return replace(solution, slopes=solution.slopes * self.unit, intercept=intercept)

    def internal(self, slopes: Array, intercept: Array) -> tuple[Array, Array]:
        return slopes / self.unit, (intercept - self.centre) / self.unit


@dataclass(frozen=True)
class LogLoss(Datafit):
    """Its `y` numbers the classes from zero. `loss` applies only if there are two."""

    n_classes: int
    is_mean: ClassVar[bool] = False

    @classmethod
    def of(cls, labels: Array, n_classes: int, offset: Array) -> Self:
        return cls(losses.Binomial(), labels, offset, n_classes)

    @property
    def n_outputs(self) -> int:
        return 1 if self.n_classes == 2 else self.n_classes

    def coef_shape(self, n_features: int) -> tuple[int, ...]:
        return self.n_outputs, n_features

    def derivatives(
        self, z: Array, rows: Array | slice = slice(None)
    ) -> tuple[Array, Array, Array]:
        """For three classes or more, the probabilities stand for the curvature."""
        if self.n_classes == 2:
            return super().derivatives(z, rows)
        value, slope, probabilities = SOFTMAX(z, self.y[rows, None])
        assert probabilities is not None
        return value, slope, probabilities
